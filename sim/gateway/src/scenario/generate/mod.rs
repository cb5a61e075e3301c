//! `[traffic]` and `[chaos]`: steps that the seed makes up.
//!
//! Traffic comes as episodes, each a short story of a few steps, most of them awkward on purpose.
//! Every episode says what it will make the gateway do and when, and chaos aims its faults there.

mod aim;
mod chaos;
mod decisions;
mod deliveries;
mod messages;
mod moves;
mod script;
mod sessions;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::chaos::Chaos;
use self::script::{Script, Stage};
use super::{Armed, Plan};
use pinfall_core::scenario::{Draw, FIRST_GENERATED_ID};

/// Generated ids are `family * FIRST_ID + episode * 100 + part`, so that a count of one family can
/// change without disturbing any other episode.
const FIRST_ID: u64 = FIRST_GENERATED_ID;

pub(crate) const EPISODE_IDS: u64 = 100;

/// How many episodes of each family a run has.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(super) struct Traffic {
    pub messages: u32,
    pub deliveries: u32,
    pub decisions: u32,
    pub relocations: u32,
    pub session_changes: u32,
}

/// A kind of episode, and how common it is within its family.
type Story = (u32, fn(&mut Script));

impl Traffic {
    pub fn episodes(&self) -> u64 {
        self.families()
            .iter()
            .map(|(count, _)| u64::from(*count))
            .sum()
    }

    fn families(&self) -> [(u32, &'static [Story]); 5] {
        [
            (self.messages, messages::STORIES),
            (self.deliveries, deliveries::STORIES),
            (self.decisions, decisions::STORIES),
            (self.relocations, moves::STORIES),
            (self.session_changes, sessions::STORIES),
        ]
    }

    fn has_only_mail(&self) -> bool {
        self.decisions == 0 && self.relocations == 0 && self.session_changes == 0
    }
}

pub(super) fn add_steps(
    plan: &mut Plan,
    traffic: Option<&Traffic>,
    chaos: Option<&Chaos>,
    seed: u64,
) {
    let traffic = traffic.cloned().unwrap_or_default();
    let calm = chaos.is_none() && traffic.has_only_mail();
    let mut stage = Stage::new(plan, seed);

    for ((count, stories), family) in traffic.families().into_iter().zip(1..) {
        // Each seed favours some stories and leaves others out, which makes rare meetings common.
        let mut draw = Draw::new(seed, family * FIRST_ID);
        let mut stories = stories.to_vec();
        for (weight, _) in &mut stories[1..] {
            *weight *= if calm { 0 } else { draw.pick(&[0, 1, 1, 2]) };
        }
        for episode in 1..=u64::from(count) {
            let mut script = stage.episode(family * FIRST_ID + episode * EPISODE_IDS);
            let story = script
                .draw
                .weighted(&stories)
                .expect("the first story is always in");
            story(&mut script);
        }
    }
    if let Some(chaos) = chaos {
        chaos::add_faults(chaos, &mut stage, 6 * FIRST_ID);
    }

    let mut steps = stage.into_steps();
    if calm && plan.steps.is_empty() {
        steps.iter_mut().for_each(script::expect_one_answer);
    }
    let due = |step: &super::Step| match step.trigger.armed {
        Armed::At(at) => at,
        Armed::After { .. } => Duration::MAX,
    };
    steps.sort_by_key(due);
    plan.steps.append(&mut steps);
}
