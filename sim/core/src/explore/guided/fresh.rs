//! Makes a plan that descends from no other.

use std::time::Duration;

use super::{
    Candidate,
    draft::WARM,
    episodes::Stock,
    mutate::{AWKWARD_PERCENT, Mutator, tighten, vary},
    timing::{SECOND, fit_duration, linger, longest_time, stretch},
};
use crate::{
    explore::Suite,
    scenario::{Draw, Plan, Scenario, Span},
};

/// The others cost several times as much.
const MEETING_PERCENT: u32 = 85;
const LINGER_PERCENT: u32 = 20;

impl<S: Suite> Mutator<'_, S> {
    pub fn fresh(&mut self, stock: usize, draw: &mut Draw) -> Candidate<S> {
        let seed = draw.number(0, u32::MAX).into();
        let start = &self.starts[self.stocks[stock].start];
        if !start.generates_steps() || !start.steps().is_empty() {
            return Candidate::new(start.plan(seed).without_expectations(), seed, stock);
        }
        let mut plan = match draw.percent(MEETING_PERCENT) {
            true => meeting(&mut self.stocks[stock], self.starts, draw),
            false => stretches(&mut self.stocks[stock], self.starts, draw),
        };
        for _ in 0..draw.pick(&[0, 1, 4]) {
            S::entangle(&mut plan, draw);
        }
        for _ in 0..draw.pick(&[0, 2, 8, 20]) {
            tighten(&mut plan, draw);
        }
        let awkward = draw.pick(&[0, AWKWARD_PERCENT, 2 * AWKWARD_PERCENT]);
        for step in &mut plan.steps {
            while draw.percent(awkward) {
                vary(step, draw);
            }
            if draw.percent(awkward) {
                stretch(step, draw);
            }
        }
        let lingers = draw.percent(LINGER_PERCENT);
        let end = lingers.then(|| self.least_lingered(&plan)).flatten();
        let end = end.map(|position| linger(&mut plan, position, draw));
        fit_duration(&mut plan, end.unwrap_or_default(), draw);
        Candidate::new(plan.without(|_| false), seed, stock)
    }

    /// Of the steps that take time, one of the kind that has least often been made to linger.
    fn least_lingered(&mut self, plan: &Plan<S>) -> Option<usize> {
        let lasting = (plan.steps.iter().enumerate()).filter(|it| !longest_time(it.1).is_zero());
        let (position, step) = lasting.min_by_key(|it| self.lingered.get(it.1.action.name()))?;
        *self.lingered.entry(step.action.name()).or_default() += 1;
        Some(position)
    }
}

/// A few episodes of kinds that have seldom been tried, at about the same time.
fn meeting<S: Suite>(stock: &mut Stock<S>, starts: &[Scenario<S>], draw: &mut Draw) -> Plan<S> {
    let mut plan = stock.blank.clone();
    let spread = draw.pick(&[300, 2000, 2000, 8000]);
    let fault_percent = draw.pick(&[0, 50, 100, 100]);
    for _ in 0..draw.number(2, 6) {
        let Some(work) = stock.work(starts, draw) else {
            break;
        };
        let (from, to) = (work.start(), WARM + draw.millis(0, spread));
        for fault in stock.faults_during(&work) {
            if draw.percent(fault_percent) {
                fault.clone().add_to(&mut plan, from, to);
            }
        }
        work.add_to(&mut plan, from, to);
    }
    plan
}

/// A few short stretches of a generated plan, laid over each other.
fn stretches<S: Suite>(stock: &mut Stock<S>, starts: &[Scenario<S>], draw: &mut Draw) -> Plan<S> {
    let mut plan = stock.blank.clone();
    let length = plan.duration.min(draw.pick(&[10, 20, 40]) * SECOND);
    let whole = Span {
        min: Duration::ZERO,
        max: plan.duration,
    };
    let episodes = stock.episodes(starts, draw);
    let calm = draw.pick(&[0, 0, 70]);
    for _ in 0..draw.number(1, 6) {
        let from = draw.within(whole).saturating_sub(length);
        let is_in = |at: Duration| (from..=from + length).contains(&at);
        for episode in episodes.iter().filter(|it| is_in(it.start())) {
            if !(episode.is_fault() && draw.percent(calm)) {
                episode.clone().add_to(&mut plan, from, WARM.min(from));
            }
        }
    }
    plan
}
