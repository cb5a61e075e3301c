//! One run, event by event, in simulated time.

use std::{collections::BTreeSet, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    ledger::{Evidence, General, Index, Quoted},
    scenario::{Plan, Step},
    world::{Hosted, Run},
};

/// One line of a timeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Moment {
    #[serde(rename = "at_seconds", with = "super::json::seconds")]
    pub at: Duration,
    pub text: String,
    /// Whether a violation rests on it.
    pub evidence: bool,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.evidence { '!' } else { ' ' };
        write!(f, "{:>8.3} {mark} {}", self.at.as_secs_f64(), self.text)
    }
}

/// A run's events, with its log lines among them.
pub(crate) struct Timeline<'a, S: Hosted> {
    plan: &'a Plan<S>,
    run: &'a Run<S>,
    routine: bool,
}

impl<'a, S: Hosted> Timeline<'a, S> {
    pub fn new(plan: &'a Plan<S>, run: &'a Run<S>) -> Self {
        Self {
            plan,
            run,
            routine: false,
        }
    }

    /// Whether to show heartbeats, polls, windows and every labelled operation too.
    pub fn with_routine(self, routine: bool) -> Self {
        Self { routine, ..self }
    }

    pub(super) fn moment(&self, index: Index, evidence: bool) -> Moment {
        let entry = &self.run.ledger.entries()[index];
        let step = match entry.event.general() {
            Some(General::StepFired { step, .. }) => self.plan.step(step),
            _ => None,
        };
        let text = step.map_or_else(
            || self.run.ledger.describe(index),
            |step| self.firing(index, step),
        );
        Moment {
            at: entry.at,
            text,
            evidence,
        }
    }

    fn firing(&self, index: Index, step: &Step<S>) -> String {
        let mut text = step.label();
        if let Some(watch) = &step.trigger.watch {
            // After a fallback, nobody stands there.
            let ledger = &self.run.ledger;
            let (before, now) = (&ledger.entries()[..index], ledger.entries()[index].at);
            let mut this_instant = before.iter().rev().take_while(|entry| entry.at == now);
            let visitor = this_instant.find_map(|entry| {
                entry
                    .event
                    .general()?
                    .visit()
                    .filter(|(_, point)| *point == watch.point)
            });
            if let Some((boot, point)) = visitor {
                text += &format!(", with {} at {point}", ledger.name(boot.node));
            }
        }
        format!("{text}: {}", step.summary())
    }
}

impl<S: Hosted> fmt::Display for Timeline<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ledger = &self.run.ledger;
        let violations = self.run.judgement.violations.iter();
        let evidence: BTreeSet<_> = violations
            .flat_map(|violation| &violation.evidence)
            .collect();
        let mut log = self.run.log.iter().peekable();
        for index in 0..=ledger.entries().len() {
            while let Some(line) = log.next_if(|line| line.position <= index) {
                let node = line.node.map_or("-", |node| ledger.name(node));
                writeln!(
                    f,
                    "{:>8.3}     [{node}] {}",
                    line.at.as_secs_f64(),
                    line.text
                )?;
            }
            let excused = self.run.judgement.excused.iter();
            for (cause, _, text) in excused.filter(|(_, at, _)| *at == index) {
                let at = ledger.entries()[index].at.as_secs_f64();
                writeln!(f, "{at:>8.3} ? {} ends up excused: {cause}", Quoted(text))?;
            }
            let marked = evidence.contains(&index);
            if index < ledger.entries().len()
                && (marked || self.routine || !ledger.is_routine(index))
            {
                writeln!(f, "{}", self.moment(index, marked))?;
            }
        }
        Ok(())
    }
}
