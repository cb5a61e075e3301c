//! The `[gateway]` table, whose keys are the gateway's own.

use pinfall_gateway::config::Tuning;
use toml::{Table, Value};

use pinfall_core::scenario::{Draw, Place, Problem, Span};

/// The settings must work wherever their ranges land, which the ends of the ranges decide.
pub(super) fn check(overrides: &Table, place: Place) -> Result<(), Problem> {
    for (key, value) in overrides {
        let here = place.key(key);
        let alone = Table::from_iter([(key.clone(), value.clone())]);
        if let Err(error) = resolve(&alone, |_, span| span.min).try_into::<Tuning>() {
            let unknown = error.message().starts_with("unknown field");
            if !unknown
                && let Some(Err(cause)) = value
                    .as_str()
                    .filter(|text| text.contains(".."))
                    .map(str::parse::<Span>)
            {
                return Err(here.problem(cause));
            }
            return Err(Problem::from(error).at(if unknown {
                place.find(key)
            } else {
                here.span()
            }));
        }
    }
    for longest in overrides.keys().map(Some).chain([None]) {
        let table = resolve(overrides, |key, span| {
            if Some(key) == longest {
                span.max
            } else {
                span.min
            }
        });
        table
            .try_into::<Tuning>()?
            .validate()
            .map_err(|cause| place.problem(cause))?;
    }
    Ok(())
}

pub(super) fn drawn(overrides: &Table, draw: &mut Draw) -> Table {
    resolve(overrides, |_, span| draw.within(span))
}

/// Replaces each range with the duration that `choose` takes from it.
fn resolve(
    overrides: &Table,
    mut choose: impl FnMut(&String, Span) -> std::time::Duration,
) -> Table {
    let resolved =
        overrides.iter().map(
            |(key, value)| match value.as_str().map(str::parse::<Span>) {
                Some(Ok(span)) => (
                    key.clone(),
                    Value::String(Span::from(choose(key, span)).to_string()),
                ),
                _ => (key.clone(), value.clone()),
            },
        );
    resolved.collect()
}
