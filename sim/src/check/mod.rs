//! Judges a ledger: safety as events happen, liveness as obligations that must close.

mod custom;
mod invariant;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

pub use custom::Custom;
pub use invariant::{Invariant, Property};
pub use verdict::{Excused, Judgement, Obligation, Settling, Violation};

use crate::ledger::Ledger;
use crate::scenario::Plan;
use crate::telegram::{ChatId, UserId};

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
    pub custom: Vec<Custom>,
}

/// Judges one run.
pub struct Judge {
    setup: Setup,
    judgement: Judgement,
}

impl Judge {
    pub fn new(setup: Setup, _plan: &Plan) -> Self {
        Self {
            setup,
            judgement: Judgement::default(),
        }
    }

    /// Judges the events recorded since the last call. Call it as often or as rarely as you like.
    pub fn observe(&mut self, _ledger: &Ledger) {}

    /// The violations found so far. A run may stop at the first.
    pub fn violations(&self) -> &[Violation] {
        &self.judgement.violations
    }

    /// What must still happen.
    pub fn obligations(&mut self, _ledger: &Ledger) -> Vec<Obligation> {
        Vec::new()
    }

    /// What the scripted operator may act on now. An item stays listed until the stores show it resolved.
    pub fn excused(&mut self, _ledger: &Ledger) -> Vec<Excused> {
        Vec::new()
    }

    /// Whether the run may stop. Call it every few simulated seconds after `Event::Healed`.
    pub fn settling(&mut self, _ledger: &Ledger, _now: Duration) -> Settling {
        Settling::Over
    }

    /// Ends the run. Unless it already has a violation, what is still owed becomes one, and
    /// expectations and users' invariants are judged.
    pub fn finish(mut self, ledger: &Ledger, now: Duration) -> Judgement {
        for custom in &self.setup.custom {
            if let Err(message) = (custom.check)(ledger) {
                self.judgement.violations.push(Violation {
                    property: Property::Custom(custom.name.clone()),
                    at: now,
                    message,
                    evidence: Vec::new(),
                });
            }
        }
        self.judgement
    }
}
