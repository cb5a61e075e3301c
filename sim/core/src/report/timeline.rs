//! One run, event by event, in simulated time.

use std::{collections::BTreeSet, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    ledger::{Boot, Evidence, General, Index, Quoted},
    scenario::{Plan, Step, is_default},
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
    /// Whether it is a step without which the failure does not come, or what that step hit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needed: bool,
    /// The file and line of the window or the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match (self.evidence, self.needed) {
            (true, _) => '!',
            (false, true) => '*',
            (false, false) => ' ',
        };
        write!(f, "{:>8.3} {mark} {}", self.at.as_secs_f64(), self.text)?;
        self.source
            .iter()
            .try_for_each(|source| write!(f, "  [{source}]"))
    }
}

/// A run's events, with its log lines among them.
pub struct Timeline<'a, S: Hosted> {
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
        let step = self.step_at(index);
        let text = step.map_or_else(
            || self.run.ledger.describe(index),
            |step| self.firing(index, step),
        );
        Moment {
            at: entry.at,
            text,
            evidence,
            needed: false,
            source: None,
        }
    }

    /// As [`Self::moment`], with its source. That of a step is the point at which it fired.
    pub(super) fn sourced(&self, index: Index, evidence: bool) -> Moment {
        let cause = self
            .step_at(index)
            .and_then(|step| self.visit_behind(index, step));
        let source = self
            .run
            .ledger
            .source(cause.map_or(index, |(visit, _)| visit));
        Moment {
            source: source.map(|it| format!("{}:{}", it.file(), it.line())),
            ..self.moment(index, evidence)
        }
    }

    pub(super) fn step_at(&self, index: Index) -> Option<&'a Step<S>> {
        match self.run.ledger.entries()[index].event.general()? {
            General::StepFired { step, .. } => self.plan.step(step),
            _ => None,
        }
    }

    /// Where a process stood as the step fired. After a fallback, none did.
    fn visit_behind(&self, index: Index, step: &Step<S>) -> Option<(Index, Boot)> {
        let (entries, watch) = (self.run.ledger.entries(), step.trigger.watch.as_ref()?);
        let mut this_instant = (0..index)
            .rev()
            .take_while(|&it| entries[it].at == entries[index].at);
        this_instant.find_map(|visit| {
            let (boot, point) = entries[visit].event.general()?.visit()?;
            (point == watch.point).then_some((visit, boot))
        })
    }

    fn firing(&self, index: Index, step: &Step<S>) -> String {
        let mut text = step.label();
        if let Some(((_, boot), watch)) = self
            .visit_behind(index, step)
            .zip(step.trigger.watch.as_ref())
        {
            text += &format!(
                ", with {} at {}",
                self.run.ledger.name(boot.node),
                watch.point
            );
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
