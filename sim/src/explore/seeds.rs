//! Which seeds to try, and the other values that flags and `PINFALL_*` variables share.

use std::{fmt, ops::Range, str::FromStr};

use strum::VariantArray;

use crate::{
    scenario::{Scenario, suggest},
    world::Guard,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Seeds {
    /// As many as each scenario asks for, and its own `seed`.
    #[default]
    AsWritten,
    /// This many from zero, and each scenario's own `seed`.
    First(u64),
    Exactly(Range<u64>),
    One(u64),
}

impl Seeds {
    pub fn of(&self, scenario: &Scenario) -> impl Iterator<Item = u64> + Send + use<> {
        let (first, rest) = self.parts(scenario);
        first
            .into_iter()
            .chain(rest.filter(move |seed| Some(*seed) != first))
    }

    pub fn count(&self, scenario: &Scenario) -> u64 {
        let (first, rest) = self.parts(scenario);
        let extra = first.is_some_and(|seed| !rest.contains(&seed));
        rest.end
            .saturating_sub(rest.start)
            .saturating_add(extra.into())
    }

    /// Gives every scenario its first seed before any has its second.
    pub fn in_turn<'a>(
        &self,
        scenarios: Vec<&'a Scenario>,
    ) -> impl Iterator<Item = (&'a Scenario, u64)> + Send + use<'a> {
        let mut queue: std::collections::VecDeque<_> = scenarios
            .into_iter()
            .map(|scenario| (scenario, self.of(scenario)))
            .collect();
        std::iter::from_fn(move || {
            loop {
                let (scenario, mut seeds) = queue.pop_front()?;
                if let Some(seed) = seeds.next() {
                    queue.push_back((scenario, seeds));
                    return Some((scenario, seed));
                }
            }
        })
    }

    fn parts(&self, scenario: &Scenario) -> (Option<u64>, Range<u64>) {
        match self {
            Self::AsWritten => (scenario.seed(), 0..scenario.seeds()),
            Self::First(count) => (scenario.seed(), 0..*count),
            Self::Exactly(range) => (None, range.clone()),
            Self::One(seed) => (Some(*seed), 0..0),
        }
    }
}

impl FromStr for Seeds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            parse_seed(part).map_err(|_| {
                format!("`{text}` is neither a count such as 100 nor a range such as 100..200")
            })
        };
        let (seeds, any) = match text.split_once("..") {
            Some((start, end)) => {
                let range = number(start)?..number(end)?;
                (Self::Exactly(range.clone()), !range.is_empty())
            }
            None => (Self::First(number(text)?), number(text)? > 0),
        };
        any.then_some(seeds)
            .ok_or_else(|| format!("`{text}` holds no seeds; a range stops short of its end"))
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AsWritten => f.write_str("as written"),
            Self::First(count) => write!(f, "the first {count}"),
            Self::Exactly(range) => write!(f, "{range:?}"),
            Self::One(seed) => write!(f, "only {seed}"),
        }
    }
}

pub(crate) fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("`{text}` is not a whole number from 0 to {}", u64::MAX))
}

pub(crate) fn parse_guard(name: &str) -> Result<Guard, String> {
    name.parse().map_err(|_| {
        let help = suggest(name, Guard::VARIANTS.iter().map(<&str>::from));
        format!("unknown guard `{name}`; {}", help.unwrap_or_default())
    })
}

pub(crate) fn parse_log_filter(filter: &str) -> Result<String, String> {
    match tracing_subscriber::EnvFilter::try_new(filter) {
        Ok(_) => Ok(filter.to_owned()),
        Err(cause) => Err(format!(
            "`{filter}` is not a filter such as `debug`: {cause}"
        )),
    }
}
