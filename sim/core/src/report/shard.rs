//! Splits one command's work among machines, and joins their reports again.

use std::{collections::BTreeMap, fmt, num::NonZeroU16, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Report;
use crate::scenario::Vocabulary;

/// An error names this many missing shards, and counts the rest.
const MISSING_NAMED: usize = 20;

/// The `index`th of `of` equal shares, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Shard {
    pub index: NonZeroU16,
    pub of: NonZeroU16,
}

impl Shard {
    /// Whether the piece of work with this number is this shard's. It is exactly one shard's.
    pub fn owns(self, number: u64) -> bool {
        number % u64::from(self.of.get()) + 1 == u64::from(self.index.get())
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| part.trim().parse().ok();
        let numbers = text
            .split_once('/')
            .and_then(|(index, of)| number(index).zip(number(of)));
        match numbers {
            Some((index, of)) if index <= of => Ok(Self { index, of }),
            _ => Err(format!(
                "`{text}` is not a shard such as 2/4: they count from 1, and there are at most {}",
                u16::MAX
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// One shard of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Share {
    pub part: Shard,
    /// What all shards of one job agree on, such as `build`, `command` and `seeds`.
    pub job: BTreeMap<String, String>,
}

impl Report {
    /// Joins the reports of all a job's shards, each given beside the name of its file.
    pub(crate) fn merge(
        mut reports: Vec<(String, Self)>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, String> {
        let mut shares = Vec::new();
        for (file, report) in &mut reports {
            let share = report.shard.take();
            let share = share.ok_or_else(|| format!("{file} was not written with --shard"))?;
            shares.push((file.as_str(), share));
        }
        check_same_job(&shares)?;
        check_each_once(&shares)?;

        let mut merged = Self::new(None, vocabulary);
        for (_, report) in reports {
            // Shards run side by side.
            merged.wall = merged.wall.max(report.wall);
            merged.version = report.version.clone();
            merged.absorb(report);
        }
        Ok(merged.conclude())
    }
}

fn check_same_job(shares: &[(&str, Share)]) -> Result<(), String> {
    let (first_file, first) = shares.first().ok_or("there is nothing to merge")?;
    for (file, share) in shares {
        let differs = |what: &str, this: &dyn fmt::Display, that: &dyn fmt::Display| {
            Err(format!(
                "{file} and {first_file} differ in {what}: {this} against {that}"
            ))
        };
        for key in first.job.keys().chain(share.job.keys()) {
            let [this, that] = [share, first].map(|share| share.job.get(key).map_or("none", |v| v));
            if this != that {
                return differs(key, &this, &that);
            }
        }
        if share.part.of != first.part.of {
            return differs("the number of shards", &share.part, &first.part);
        }
    }
    Ok(())
}

fn check_each_once(shares: &[(&str, Share)]) -> Result<(), String> {
    let mut files = BTreeMap::new();
    for (file, Share { part, .. }) in shares {
        if let Some(earlier) = files.insert(part.index.get(), file) {
            return Err(format!("shard {part} is repeated: {earlier} and {file}"));
        }
    }
    let of = shares[0].1.part.of;
    let missing = (1..=of.get()).filter(|index| !files.contains_key(index));
    let mut missing: Vec<_> = missing.map(|index| format!("{index}/{of}")).collect();
    if missing.len() > MISSING_NAMED {
        let rest = missing.split_off(MISSING_NAMED);
        missing.push(format!("and {} more", rest.len()));
    }
    match &missing[..] {
        [] => Ok(()),
        [one] => Err(format!("shard {one} is missing")),
        many => Err(format!("shards {} are missing", many.join(", "))),
    }
}
