//! The `[chaos]` table: which kinds of fault a seed makes up, and how many.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Checked, Draw, Place, Span, at_most, limits, one_or_many};

/// Faults that the seed makes up. The default kind is the one that stands for all.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    default,
    bound(deserialize = "K: Deserialize<'de> + Default")
)]
#[schemars(bound = "K: JsonSchema + Default + Serialize")]
pub struct Chaos<K> {
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(schema_with = "super::schema::several::<K>")]
    faults: Vec<K>,
    /// The mean gap between faults.
    every: Span,
    /// Whether each seed uses its own subset of `faults`.
    swarm: bool,
}

impl<K: Default> Default for Chaos<K> {
    fn default() -> Self {
        Self {
            faults: vec![K::default()],
            every: Duration::from_secs(10).into(),
            swarm: true,
        }
    }
}

impl<K: Default + PartialEq> Chaos<K> {
    pub fn check(&self, duration: Span, file: Place) -> Checked {
        let every = file.key("chaos").key("every");
        if self.every.min.is_zero() {
            return Err(every.problem("`every` must be more than zero"));
        }
        let faults = duration.max.div_duration_f64(self.every.min) as u64;
        at_most(faults, limits::EPISODES, "generated faults", every)
    }

    /// How many faults this seed has, and what it may draw them from. `all` gives each kind a weight,
    /// and so does `extra` for those that are drawn only when the file names them.
    pub fn choose<T: Copy>(
        &self,
        all: &[(K, u32, T)],
        extra: &[(K, u32, T)],
        duration: Duration,
        draw: &mut Draw,
    ) -> (u64, Vec<(u32, T)>) {
        let allowed = |kind: &K| self.faults.contains(kind) || self.faults.contains(&K::default());
        let named = extra.iter().filter(|(kind, ..)| self.faults.contains(kind));
        let allowed = all.iter().filter(|(kind, ..)| allowed(kind)).chain(named);
        let mut faults: Vec<_> = allowed.map(|&(_, weight, fault)| (weight, fault)).collect();
        if self.swarm
            && let Some(kept) = draw.weighted(&faults)
        {
            faults.retain(|_| draw.percent(50));
            if faults.is_empty() {
                faults.push((1, kept));
            }
        }
        let mean = duration.div_duration_f64(draw.within(self.every));
        let count = draw.number((mean * 50.0) as u32, (mean * 150.0) as u32) + draw.number(0, 99);
        (u64::from(count / 100), faults)
    }
}
