//! Finds the scenarios that a command names.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Error, Program, args};
use crate::scenario::Scenario;

/// A scenario that two paths lead to is run once.
pub(super) fn scenarios<S: Program>(paths: &[PathBuf]) -> Result<Vec<Scenario<S>>, Error> {
    if paths.is_empty() {
        let built_in = Scenario::built_in();
        return Ok(if built_in.is_empty() {
            Scenario::find("scenarios")?
        } else {
            built_in
        });
    }
    let mut scenarios = paths
        .iter()
        .flat_map(Scenario::find_each)
        .collect::<Result<Vec<_>, _>>()?;
    let mut names = BTreeSet::new();
    scenarios.retain(|scenario| names.insert(scenario.name().to_owned()));
    Ok(scenarios)
}

pub(super) fn selected<S: Program>(selection: &args::Selection) -> Result<Vec<Scenario<S>>, Error> {
    let mut named = scenarios(&selection.paths)?;
    if selection.built_in {
        let mut built_in = Scenario::built_in();
        built_in.retain(|scenario| named.iter().all(|it| it.name() != scenario.name()));
        named.append(&mut built_in);
    }
    Ok(named)
}

/// The one scenario and seed of a `replay` or a `shrink`.
pub(super) fn case<S: Program>(case: &args::Case) -> Result<(Scenario<S>, u64), Error> {
    let [scenario] =
        <[Scenario<S>; 1]>::try_from(Scenario::find(&case.path)?).map_err(|found| {
            let (path, count) = (case.path.display(), found.len());
            Error::Usage(format!(
                "{path} holds {count} scenarios; name one, such as {}",
                found[0].name()
            ))
        })?;
    let seed = case.seed.or(scenario.seed()).unwrap_or(0);
    Ok((scenario, seed))
}
