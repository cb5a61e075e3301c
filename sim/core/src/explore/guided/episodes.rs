//! Steps that belong together, and the system's own generator as a source of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use xxhash_rust::xxh3::xxh3_64;

use super::timing::SECOND;
use crate::{
    explore::Suite,
    ledger::mix,
    scenario::{
        Action, Armed, Draw, Drawn, Node, Plan, Scenario, Step, StepId, Trigger,
        general_chaos::FAULTS,
    },
};

/// How often one generated plan is drawn from.
const USES: u32 = 12;
/// The least tried of this many episodes is drawn.
const RIVALS: u32 = 3;
/// Above every id that a generator gives, and a multiple of any episode's length.
const COPY_STRIDE: u64 = 1_000_000_000;

/// Never empty.
#[derive(Clone)]
pub(super) struct Episode<S: Suite>(pub Vec<Step<S>>);

fn armed_at<S: Suite>(step: &Step<S>) -> Option<Duration> {
    match step.trigger.armed {
        Armed::At(at) => Some(at),
        Armed::After { .. } => None,
    }
}

/// Zero for a step that follows another.
pub(super) fn start_of<S: Suite>(step: &Step<S>) -> Duration {
    armed_at(step).unwrap_or_default()
}

/// When the first and the last of these steps are armed.
pub(super) fn span<S: Suite>(steps: &[Step<S>]) -> (Duration, Duration) {
    let times = || steps.iter().filter_map(armed_at);
    (
        times().min().unwrap_or_default(),
        times().max().unwrap_or_default(),
    )
}

/// Moves what is armed at `from` to `to`, and all else with it.
pub(super) fn shift<'a, S: Suite>(
    steps: impl IntoIterator<Item = &'a mut Step<S>>,
    from: Duration,
    to: Duration,
) {
    for step in steps {
        if let Armed::At(at) = &mut step.trigger.armed {
            *at = (*at + to).saturating_sub(from);
        }
    }
}

impl<S: Suite> Episode<S> {
    pub fn all_of(steps: &[Step<S>]) -> Vec<Self> {
        let mut episodes: BTreeMap<u64, Vec<_>> = BTreeMap::new();
        for step in steps {
            episodes
                .entry(S::episode(step.id))
                .or_default()
                .push(step.clone());
        }
        episodes.into_values().map(Self).collect()
    }

    pub fn start(&self) -> Duration {
        span(&self.0).0
    }

    /// What its steps do, without the numbers in them, and however often.
    fn kind(&self) -> u64 {
        let kind = |step: &Step<S>| {
            let text = format!("{:?}", step.action).replace(|it: char| it.is_ascii_digit(), "");
            xxh3_64(text.as_bytes())
        };
        let kinds = BTreeSet::from_iter(self.0.iter().map(kind));
        kinds.into_iter().fold(0, mix)
    }

    pub fn is_fault(&self) -> bool {
        self.0[0].action.is_fault()
    }

    /// Adds it, with what it has at `from` moved to `to`. A generator makes words unique by their
    /// step's id, so work whose id is taken is left out. So is a step that follows one which is not there.
    pub fn add_to(mut self, plan: &mut Plan<S>, from: Duration, to: Duration) {
        let is_taken = |id| {
            plan.steps
                .iter()
                .any(|step| S::episode(step.id) == S::episode(id))
        };
        let (first, mut offset) = (self.0[0].id.0, 0);
        while is_taken(StepId(first + offset)) {
            if !self.0.iter().all(|step| step.action.is_fault()) {
                return;
            }
            offset += COPY_STRIDE;
        }
        let own = Vec::from_iter(self.0.iter().map(|step| step.id));
        let mut renumber = |id: StepId| StepId(id.0 + if own.contains(&id) { offset } else { 0 });
        for step in &mut self.0 {
            (step.id, step.name) = (renumber(step.id), None);
            if let Armed::After { step, .. } = &mut step.trigger.armed {
                *step = renumber(*step);
            }
            if offset > 0
                && let Action::Own(action) = &mut step.action
            {
                *action = action.clone().edit(&mut |time| time, &mut renumber);
            }
        }
        shift(&mut self.0, from, to);
        for step in self.0 {
            if !matches!(step.trigger.armed, Armed::After { step, .. } if plan.step(step).is_none())
            {
                plan.steps.push(step);
            }
        }
    }
}

/// The episodes that a scenario generates for one cluster.
pub(super) struct Stock<S: Suite> {
    /// The scenario's position.
    pub start: usize,
    /// It has no steps.
    pub blank: Plan<S>,
    episodes: Vec<Episode<S>>,
    uses_left: u32,
    /// How often each kind of episode has been drawn.
    drawn: BTreeMap<u64, u32>,
}

impl<S: Suite> Stock<S> {
    pub fn new(start: usize, plan: Plan<S>) -> Self {
        Self {
            start,
            blank: Plan {
                steps: Vec::new(),
                ..plan
            },
            episodes: Vec::new(),
            uses_left: 0,
            drawn: BTreeMap::new(),
        }
    }

    pub fn episodes(&mut self, starts: &[Scenario<S>], draw: &mut Draw) -> &[Episode<S>] {
        if self.uses_left == 0 {
            let mut plan = self.blank.clone();
            S::generate(
                starts[self.start].settings(),
                &mut plan,
                draw.number(0, u32::MAX).into(),
            );
            self.episodes = Episode::all_of(&plan.without_expectations().steps);
            self.uses_left = USES;
        }
        self.uses_left -= 1;
        &self.episodes
    }

    /// Prefers a kind of episode that has seldom been drawn.
    pub fn work(&mut self, starts: &[Scenario<S>], draw: &mut Draw) -> Option<Episode<S>> {
        self.episodes(starts, draw);
        let work = self.episodes.iter().filter(|it| !it.is_fault());
        let work = Vec::from_iter(work.map(|it| (1, it)));
        let rivals = (0..RIVALS).filter_map(|_| draw.weighted(&work));
        let winner = rivals.min_by_key(|it| self.drawn.get(&it.kind()))?;
        *self.drawn.entry(winner.kind()).or_default() += 1;
        Some(winner.clone())
    }

    /// Those that the generator put beside the episode that `work` gave last, or aimed at it.
    pub fn faults_during(
        &self,
        work: &Episode<S>,
    ) -> impl Iterator<Item = &Episode<S>> + use<'_, S> {
        let (first, last) = span(&work.0);
        let during = first..=last.min(first + 10 * SECOND) + SECOND;
        (self.episodes.iter()).filter(move |it| it.is_fault() && during.contains(&it.start()))
    }

    /// One of the scenario's own kinds. If it generates none, one that suits any system.
    pub fn fault(&mut self, starts: &[Scenario<S>], draw: &mut Draw) -> Option<Episode<S>> {
        if !S::generates_faults(starts[self.start].settings()) {
            let make = draw.weighted(&FAULTS.map(|(_, weight, make)| (weight, make)))?;
            let step = Step::generated(
                StepId(COPY_STRIDE),
                Trigger::at(Duration::ZERO),
                make(Node::Here, draw),
            );
            return Some(Episode(vec![step]));
        }
        let episodes = self.episodes(starts, draw);
        let faults = Vec::from_iter(episodes.iter().filter(|it| it.is_fault()).map(|it| (1, it)));
        draw.weighted(&faults).cloned()
    }
}
