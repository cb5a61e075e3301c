//! Makes a new plan of a kept one, by changing it near the moment that made it worth keeping.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Candidate,
    corpus::Corpus,
    draft::{Draft, millis},
    episodes::{Episode, Stock, shift, start_of},
    reach::{Feature, Spot, scale},
    timing::{SECOND, fit_duration, linger, longest_time, stretch},
};
use crate::{
    explore::Suite,
    scenario::{
        Action, Armed, Draw, FaultStep, Node, Plan, Point, Scenario, Span, Step, StepId, Trigger,
        Vocabulary, Watch, fault::Reseed,
    },
};

/// How often a step that is added is also made more awkward.
pub(super) const AWKWARD_PERCENT: u32 = 20;
/// A plan with more steps is always trimmed.
const MOST_STEPS: usize = 120;

#[derive(Clone, Copy)]
enum Mutation {
    AddFault,
    AddWork,
    Splice,
    Move,
    Aim,
    Stretch,
    Linger,
    Entangle,
    Vary,
    Drop,
    Tighten,
    Reseed,
}

pub(super) struct Mutator<'a, S: Suite> {
    pub starts: &'a [Scenario<S>],
    pub stocks: Vec<Stock<S>>,
    /// How often each kind of step has been made to linger in a new plan.
    pub lingered: BTreeMap<&'static str, u32>,
    vocabulary: Vocabulary,
    points: Vec<Point>,
    /// How often each kind and length of step has been aimed at each kind of spot.
    aimed: BTreeMap<(Feature, (&'static str, u64)), u32>,
}

pub(super) fn vary<S: Suite>(step: &mut Step<S>, draw: &mut Draw) {
    if let Action::Own(action) = &mut step.action {
        S::vary(action, draw);
    }
}

/// A slow network leaves less time, as a tighter timer does.
pub(super) fn tighten<S: Suite>(plan: &mut Plan<S>, draw: &mut Draw) {
    match draw.percent(4) {
        true => plan.network.latency = Span::millis(1, draw.pick(&[50, 200])),
        false => S::tighten(plan, draw),
    }
}

impl<'a, S: Suite> Mutator<'a, S> {
    pub fn new(starts: &'a [Scenario<S>]) -> Self {
        let vocabulary = S::vocabulary();
        Self {
            starts,
            stocks: Vec::new(),
            lingered: BTreeMap::new(),
            points: vocabulary.points().collect(),
            vocabulary,
            aimed: BTreeMap::new(),
        }
    }

    /// The stock for plans with the settings of this one.
    pub fn stock_for(&mut self, start: usize, plan: &Plan<S>) -> usize {
        let is_it = |stock: &Stock<S>| stock.start == start && stock.blank.setup == plan.setup;
        self.stocks.iter().position(is_it).unwrap_or_else(|| {
            self.stocks.push(Stock::new(start, plan.clone()));
            self.stocks.len() - 1
        })
    }

    pub fn child(&mut self, corpus: &mut Corpus<S>, draw: &mut Draw) -> Option<Candidate<S>> {
        let (entry, focus) = corpus.pick(draw)?;
        let trims = draw.percent(35) || entry.candidate.plan.steps.len() > MOST_STEPS;
        let lead = trims.then(|| draw.pick(&[1, 4, 12, 40]) * SECOND);
        let mut draft = Draft::of(entry, focus, lead, draw.pick(&[0, 0, 3, 15]) * SECOND);
        let seed = entry.candidate.seed;
        let mutations = [
            (40, Mutation::AddFault),
            (25, Mutation::AddWork),
            (12, Mutation::Splice),
            (6, Mutation::Move),
            (4, Mutation::Aim),
            (8, Mutation::Stretch),
            (4, Mutation::Linger),
            (6, Mutation::Entangle),
            (15, Mutation::Vary),
            (4, Mutation::Drop),
            (5, Mutation::Tighten),
            (2, Mutation::Reseed),
        ];
        for _ in 0..draw.number(1, 5) {
            self.mutate(draw.weighted(&mutations)?, &mut draft, corpus, draw);
        }
        fit_duration(&mut draft.plan, draft.lasts, draw);
        Some(Candidate::new(
            draft.plan.without(|_| false),
            seed,
            draft.stock,
        ))
    }

    /// Nothing, if the plan gives the mutation nothing to act on.
    fn mutate(
        &mut self,
        mutation: Mutation,
        draft: &mut Draft<S>,
        corpus: &mut Corpus<S>,
        draw: &mut Draw,
    ) -> Option<()> {
        match mutation {
            Mutation::AddFault => {
                let fault = self.stocks[draft.stock].fault(self.starts, draw)?;
                self.add_aimed(fault, draft, draw)?;
            }
            Mutation::AddWork => {
                let mut work = self.stocks[draft.stock].work(self.starts, draw)?;
                if work.0.len() == 1 && draw.percent(40) {
                    return self.add_aimed(work, draft, draw);
                }
                for step in &mut work.0 {
                    if draw.percent(AWKWARD_PERCENT) {
                        vary(step, draw);
                    }
                }
                let (from, to) = (
                    start_of(&draw.pick(&work.0)).max(work.start()),
                    draft.nearby(draw),
                );
                let to = to.max(from - work.start());
                work.add_to(&mut draft.plan, from, to);
            }
            Mutation::Splice => {
                let nodes = draft.plan.nodes().len();
                let other = (0..6).find_map(|_| {
                    let (entry, focus) = corpus.pick(draw)?;
                    let lead = draw.pick(&[1, 4, 12]) * SECOND;
                    (entry.candidate.plan.nodes().len() <= nodes)
                        .then(|| Draft::of(entry, focus, Some(lead), Duration::ZERO))
                })?;
                let to = draft.nearby(draw).max(other.focus.saturating_sub(SECOND));
                for episode in Episode::all_of(&other.plan.steps) {
                    episode.add_to(&mut draft.plan, other.focus, to);
                }
            }
            Mutation::Move => {
                let moved = draft.plan.steps[draft.some_step(draw, |_| true)?].clone();
                let (from, to) = (start_of(&moved), draft.nearby(draw));
                shift(
                    draft
                        .plan
                        .steps
                        .iter_mut()
                        .filter(|step| S::episode(step.id) == S::episode(moved.id)),
                    from,
                    to,
                );
            }
            Mutation::Aim => {
                let position = draft.some_step(draw, |step| step.action.is_fault())?;
                let mut step = draft.plan.steps[position].clone();
                self.aim(&mut step, draft, draw)?;
                draft.plan.steps[position] = step;
            }
            Mutation::Stretch => {
                let position = draft.some_step(draw, |step| !longest_time(step).is_zero())?;
                stretch(&mut draft.plan.steps[position], draw);
            }
            Mutation::Linger => {
                let position = draft.some_step(draw, |step| !longest_time(step).is_zero())?;
                draft.lasts = linger(&mut draft.plan, position, draw);
            }
            Mutation::Entangle => S::entangle(&mut draft.plan, draw),
            Mutation::Vary => {
                let position = draft.some_step(draw, |step| step.own().is_some())?;
                vary(&mut draft.plan.steps[position], draw);
            }
            Mutation::Drop => {
                let dropped = S::episode(draft.plan.steps[draft.some_step(draw, |_| true)?].id);
                draft.plan = draft.plan.without(|step| S::episode(step.id) == dropped);
            }
            Mutation::Tighten => tighten(&mut draft.plan, draw),
            Mutation::Reseed => {
                let id = StepId(u64::from(draw.number(1, 999_999)) * 1000);
                let step = Step::generated(
                    id,
                    Trigger::at(Duration::ZERO),
                    FaultStep::Reseed(Reseed {}),
                );
                let at = draft.nearby(draw);
                Episode(vec![step]).add_to(&mut draft.plan, Duration::ZERO, at);
            }
        }
        Some(())
    }

    fn add_aimed(
        &mut self,
        mut episode: Episode<S>,
        draft: &mut Draft<S>,
        draw: &mut Draw,
    ) -> Option<()> {
        let mut first = episode.0[0].clone();
        if draw.percent(AWKWARD_PERCENT) {
            vary(&mut first, draw);
        }
        if draw.percent(AWKWARD_PERCENT) {
            stretch(&mut first, draw);
        }
        let from = start_of(&first);
        let at = self.aim(&mut first, draft, draw)?;
        first.trigger.armed = episode.0[0].trigger.armed;
        episode.0[0] = first;
        episode.add_to(&mut draft.plan, from, at);
        Some(())
    }

    /// Aims the step at a visit near the focus, of a kind at which few such steps have fired. Returns
    /// when it is armed.
    fn aim(&mut self, step: &mut Step<S>, draft: &Draft<S>, draw: &mut Draw) -> Option<Duration> {
        let needs_write = matches!(step.action.fault(), Some(FaultStep::FailWrite(_)));
        // No visit marks the middle of a wait.
        if !needs_write && draw.percent(20) {
            let at = draft.nearby(draw);
            step.trigger = Trigger::at(at);
            for node in step
                .action
                .nodes_mut()
                .into_iter()
                .filter(|node| **node == Node::Here)
            {
                *node = Node::Named(draw.pick(draft.plan.nodes()));
            }
            return Some(at);
        }
        let mut fits = |spot: &&Spot| match &mut step.action {
            Action::Own(action) => S::fit(action, self.points[usize::from(spot.1)]),
            Action::Fault(_) => {
                !needs_write
                    || self
                        .vocabulary
                        .precedes_write(self.points[usize::from(spot.1)])
            }
        };
        let (past, coming) = draft.spots.split_at(
            draft
                .spots
                .partition_point(|spot| spot.0 < millis(draft.focus)),
        );
        let (back, ahead) = draw.pick(&[(0, 6), (0, 6), (0, 30), (0, 100), (10, 0), (60, 0)]);
        let mut near = Vec::from_iter(coming.iter().filter(&mut fits).take(ahead));
        near.extend(past.iter().rev().filter(&mut fits).take(back));
        let kind = (step.action.name(), scale(millis(longest_time(step))));
        let weight = |spot: &Spot| {
            1 + 10_000 / (1 + self.aimed.get(&(spot.3, kind)).unwrap_or(&0)).saturating_pow(2)
        };
        let Spot(at, point, node, path) = draw.weighted(&Vec::from_iter(
            near.into_iter().map(|spot| (weight(spot), *spot)),
        ))?;
        *self.aimed.entry((path, kind)).or_default() += 1;
        let point = self.points[usize::from(point)];
        if let Action::Own(action) = &mut step.action {
            S::fit(action, point);
        }
        let name = &draft.plan.nodes()[usize::from(node)];
        let on = draw.percent(50).then(|| Node::Named(name.clone()));
        let watch = Watch {
            point,
            nth: 1,
            on,
            fallback: (!needs_write).then_some(10 * SECOND),
        };
        let at = Duration::from_millis(at.saturating_sub(1));
        step.trigger = Trigger {
            armed: Armed::At(at),
            watch: Some(watch),
        };
        Some(at)
    }
}
