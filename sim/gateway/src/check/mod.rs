//! Judges a ledger: safety as events happen, liveness as obligations that must close.
//!
//! There are two judges. That of `pinfall-telegram` reads only what the outside saw, and says whether anyone was
//! wronged. The checkers, in one folder for each part of the gateway, read the stores that `facts`
//! rebuilds from the ledger, and say which write was the first wrong one.

mod bus;
mod clients;
mod decisions;
mod expect;
mod facts;
mod findings;
mod leaks;
mod limits;
mod mailbox;
mod prelude;
mod processes;
mod promptness;
mod registry;
mod relocation;
mod status;
mod storage;
mod stores;
#[cfg(test)]
mod tests;
mod witness;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use crate::invariant::Invariant;
#[cfg(test)]
pub use crate::invariant::PeopleInvariant;
pub use crate::ledger::Excused;
pub use pinfall_core::judge::{Judgement, Obligation, Property, Violation};
use pinfall_telegram::judge as people;

use self::expect::Expectations;
use self::facts::Facts;
use self::findings::Findings;
use self::people::People;
use self::stores::Stores;
use crate::ledger::Ledger;
use crate::scenario::{Plan, StepId};
use crate::telegram::{ChatId, UserId};
use strum::IntoEnumIterator;

/// A run ends once nothing has been owed for this long.
const QUIET: Duration = Duration::from_secs(60);
/// How long after faults end something may still be owed, scripted waits aside.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// The same, for the registry's invariants.
const CONVERGENCE_BOUND: Duration = Duration::from_secs(5 * 60);

/// What the judge must know of the world beyond its ledger. It never learns which guard is off.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Must never leak.
    pub bot_token: Arc<str>,
    pub bot: UserId,
    /// The forum that holds the sessions' topics.
    pub chat: ChatId,
    pub allowed_users: Vec<UserId>,
    pub allowed_chats: Vec<ChatId>,
    pub allowed_principals: Vec<Arc<str>>,
    /// The longest time that the script makes anything wait (turns, deadlines, floods), summed.
    pub scripted_waits: Duration,
    /// Steps whose client takes any answer as its last.
    pub asked_once: BTreeSet<StepId>,
}

/// Whether a run whose faults have ended may stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Something is owed, or was too recently.
    Busy,
    /// Nothing is owed any more, and the quiet minute begins.
    AtRest,
    /// Nothing has been owed for a minute, or patience has run out: call [`super::Judge::finish`].
    Over,
}

/// Judges one run.
pub struct Judge {
    people: People,
    stores: Stores,
    expectations: Expectations,
    /// Has the violations of both judges, in the order found.
    findings: Findings,
    about_people: people::Findings,
    only_people: bool,
    observed: usize,
    quiet: Duration,
    quiet_since: Option<Duration>,
}

impl Judge {
    /// The plan supplies the nodes' names, the gateway's timers and what the scenario expects.
    pub fn new(setup: Setup, plan: &Plan) -> Self {
        let facts = Facts::new(setup, plan);
        Self {
            people: People::new(witness::rules(&facts.setup, &facts.tuning, facts.slack)),
            stores: Stores::new(facts),
            expectations: Expectations::new(plan),
            findings: Findings::default(),
            about_people: Default::default(),
            only_people: false,
            observed: 0,
            quiet: QUIET,
            quiet_since: None,
        }
    }

    /// Ends the run once nothing has been owed for `quiet`, instead of a minute.
    pub(crate) fn end_after(&mut self, quiet: Duration) {
        self.quiet = quiet;
    }

    /// Sets how long a healthy node may take over an exchange and the commit that follows it.
    pub(crate) fn allow(&mut self, slack: Duration) {
        (self.stores.facts.slack, self.people.rules.slack) = (slack, slack);
    }

    /// Lets only the people's judge find fault. The stores still say when the operator may act.
    pub(crate) fn judge_only_people(&mut self) {
        self.only_people = true;
    }

    /// Keeps only the checks that need no rows or receipts. Call it before any event.
    pub(crate) fn look_only_from_outside(&mut self) {
        self.stores.look_only_from_outside();
    }

    /// Judges the events recorded since the last call. Call it as often or as rarely as you like.
    pub fn observe(&mut self, ledger: &Ledger) {
        for (index, entry) in ledger.entries().iter().enumerate().skip(self.observed) {
            self.expectations.tally(&entry.event);
            if !self
                .stores
                .observe(&mut self.findings, ledger.entries(), index)
            {
                continue;
            }
            let seen = &mut self.about_people;
            (seen.now, seen.current) = (entry.at, Some(index));
            witness::testify(
                &mut self.people,
                seen,
                &self.stores.facts.setup,
                &entry.event,
            );
            self.join_findings();
            self.expectations.event(&mut self.findings, &entry.event);
        }
        self.observed = ledger.entries().len();
    }

    fn join_findings(&mut self) {
        let all = &mut self.findings.violations;
        for found in self.about_people.violations.drain(..) {
            if all.iter().all(|old| old.property != found.property) {
                all.push(found);
            }
        }
        if self.only_people {
            all.retain(|found| Invariant::iter().all(|it| found.property != it.into()));
        }
    }

    /// The violations found so far.
    pub fn violations(&self) -> &[Violation] {
        &self.findings.violations
    }

    /// What must still happen, with causes ahead of their likely symptoms.
    pub fn obligations(&mut self, ledger: &Ledger) -> Vec<Obligation> {
        self.observe(ledger);
        let mut owed = Vec::new();
        for checker in &self.stores.checkers {
            checker.owed(&self.stores.facts, &mut owed);
        }
        self.people.owed(&mut owed);
        owed
    }

    /// What the scripted operator may act on now. An item stays until it is resolved.
    pub fn excused(&mut self, ledger: &Ledger) -> Vec<Excused> {
        self.observe(ledger);
        let mut items = Vec::new();
        for checker in &self.stores.checkers {
            checker.excused(&self.stores.facts, &mut items);
        }
        items
    }

    /// Whether the run may stop. Call it every few simulated seconds after `Event::Healed`.
    pub fn ending(&mut self, ledger: &Ledger, now: Duration) -> Ending {
        self.observe(ledger);
        self.stores.facts.now = now;
        let Some(healed) = self.stores.facts.machines.healed else {
            return Ending::Busy;
        };
        let owed = self.obligations(ledger);
        let waited = now.saturating_sub(healed);
        let over = if !self.violations().is_empty() {
            // Long enough to see what else the same bug breaks.
            waited >= self.quiet
        } else if owed.is_empty() {
            let Some(since) = self.quiet_since else {
                self.quiet_since = Some(now);
                return Ending::AtRest;
            };
            self.stores.facts.has_rested = now - since >= self.quiet;
            self.stores.facts.has_rested
        } else {
            self.quiet_since = None;
            let scripted = healed + self.stores.facts.setup.scripted_waits;
            let waited = now.saturating_sub(scripted.max(self.stores.facts.last_deadline()));
            let lacking = self.stores.facts.machines.lacks_a_node() && waited >= CONVERGENCE_BOUND;
            lacking || owed.iter().any(|owed| waited >= patience(owed.invariant))
        };
        if over { Ending::Over } else { Ending::Busy }
    }

    /// A hash of what kinds of row and receipt each store holds.
    pub(crate) fn kinds_stored(&self) -> u64 {
        self.stores.facts.kinds_stored()
    }

    /// Whether the run is over because nothing was owed for long enough.
    pub(crate) fn has_rested(&self) -> bool {
        self.stores.facts.has_rested
    }

    /// Ends the run. Unless it already has a violation, what is still owed becomes one, or is listed
    /// as waiting if a node has been lost. Only a
    /// run that has broken nothing else is held to the scenario's expectations.
    pub fn finish(mut self, ledger: &Ledger, now: Duration) -> Judgement {
        self.observe(ledger);
        self.stores.facts.now = now;
        (self.findings.now, self.findings.current) = (now, None);
        (self.about_people.now, self.about_people.current) = (now, None);
        let mut judgement = Judgement::default();
        if self.stores.facts.machines.lacks_a_node() {
            judgement.waiting = self.obligations(ledger);
        } else if self.violations().is_empty() && !self.has_rested() {
            self.report_obligations(ledger);
        }
        self.people.report_silence(&mut self.about_people);
        self.join_findings();
        if self.violations().is_empty() {
            (self.expectations).finish(&self.stores.facts, &self.people, &mut self.findings);
        }
        self.people.count(&mut self.about_people, &mut judgement);
        self.findings.add_to(&mut judgement);
        self.about_people.add_to(&mut judgement);
        judgement
    }

    fn report_obligations(&mut self, ledger: &Ledger) {
        let healed = self
            .stores
            .facts
            .machines
            .healed
            .unwrap_or(self.stores.facts.now);
        let waited = self.stores.facts.now.saturating_sub(healed).as_secs();
        for owed in self.obligations(ledger) {
            let evidence: Vec<_> = owed.evidence.into_iter().map(Some).collect();
            let message = format!("{}, {waited} s after faults ended", owed.message);
            self.findings
                .violate(Property::Invariant(owed.invariant), &evidence, message);
        }
    }
}

fn patience(invariant: &str) -> Duration {
    let registry = Invariant::OneTopicPerSession..=Invariant::ArchiveConverges;
    if invariant
        .parse::<Invariant>()
        .is_ok_and(|it| registry.contains(&it))
    {
        CONVERGENCE_BOUND
    } else {
        PATIENCE
    }
}
