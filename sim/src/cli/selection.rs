//! Finds the scenarios that a command names.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Error, args};
use crate::scenario::Scenario;

/// A scenario that two paths lead to is run once.
pub(super) fn scenarios(paths: &[PathBuf]) -> Result<Vec<Scenario>, Error> {
    if paths.is_empty() {
        return Ok(Scenario::built_in());
    }
    let mut scenarios = paths
        .iter()
        .flat_map(Scenario::find_each)
        .collect::<Result<Vec<_>, _>>()?;
    let mut names = BTreeSet::new();
    scenarios.retain(|scenario| names.insert(scenario.name().to_owned()));
    Ok(scenarios)
}

/// The one scenario and seed of a `replay` or a `shrink`.
pub(super) fn case(case: &args::Case) -> Result<(Scenario, u64), Error> {
    let [scenario] = <[Scenario; 1]>::try_from(Scenario::find(&case.path)?).map_err(|found| {
        let (path, count) = (case.path.display(), found.len());
        Error::Usage(format!(
            "{path} holds {count} scenarios; name one, such as {}",
            found[0].name()
        ))
    })?;
    let seed = case.seed.or(scenario.seed()).unwrap_or(0);
    Ok((scenario, seed))
}
