//! Which seeds to try, and the other values that flags and `PINFALL_*` variables share.

use std::{fmt, ops::Range, str::FromStr, time::SystemTime};

use crate::scenario::{Format, Scenario};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Seeds {
    /// As many as each scenario asks for, and its own `seed`.
    #[default]
    AsWritten,
    /// This many from zero, and each scenario's own `seed`.
    First(u64),
    /// Each scenario's own `seed`, and then without end from this one.
    Onward(u64),
    Exactly(Range<u64>),
    One(u64),
}

impl Seeds {
    pub fn of<S: Format>(
        &self,
        scenario: &Scenario<S>,
    ) -> impl Iterator<Item = u64> + Send + use<S> {
        let (first, rest) = self.parts(scenario);
        first
            .into_iter()
            .chain(rest.filter(move |seed| Some(*seed) != first))
    }

    pub fn count<S: Format>(&self, scenario: &Scenario<S>) -> u64 {
        let (first, rest) = self.parts(scenario);
        let extra = first.is_some_and(|seed| !rest.contains(&seed));
        rest.end
            .saturating_sub(rest.start)
            .saturating_add(extra.into())
    }

    /// Whether a campaign that is not cut short comes to this seed.
    pub fn include<S: Format>(&self, scenario: &Scenario<S>, seed: u64) -> bool {
        let (first, rest) = self.parts(scenario);
        first == Some(seed) || rest.contains(&seed)
    }

    /// Gives each of the scenarios at `positions` its first seed before any has its second.
    pub fn in_turn<S: Format>(
        &self,
        positions: Vec<usize>,
        scenarios: &[Scenario<S>],
    ) -> impl Iterator<Item = (usize, u64)> + Send + use<S> {
        let mut queue: std::collections::VecDeque<_> = positions
            .into_iter()
            .map(|position| (position, self.of(&scenarios[position])))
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

    fn parts<S: Format>(&self, scenario: &Scenario<S>) -> (Option<u64>, Range<u64>) {
        match self {
            Self::AsWritten => (scenario.seed(), 0..scenario.seeds()),
            Self::First(count) => (scenario.seed(), 0..*count),
            Self::Onward(first) => (scenario.seed(), *first..u64::MAX),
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
            Self::Onward(_) => f.write_str("new ones"),
            Self::Exactly(range) => write!(f, "{range:?}"),
            Self::One(seed) => write!(f, "only {seed}"),
        }
    }
}

/// The time in microseconds, which passes faster than any campaign uses seeds up.
#[expect(
    clippy::disallowed_methods,
    reason = "real time picks the seeds, never how one goes"
)]
pub(crate) fn fresh_seed() -> u64 {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    now.unwrap_or_default().as_micros() as u64
}

/// Reads the value of `--seed`.
pub fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("`{text}` is not a whole number from 0 to {}", u64::MAX))
}

pub(crate) fn parse_guard<S: Format>(name: &str) -> Result<&'static str, String> {
    S::vocabulary().guard(name)
}

pub(crate) fn parse_log_filter(filter: &str) -> Result<String, String> {
    match tracing_subscriber::EnvFilter::try_new(filter) {
        Ok(_) => Ok(filter.to_owned()),
        Err(cause) => Err(format!(
            "`{filter}` is not a filter such as `debug`: {cause}"
        )),
    }
}
