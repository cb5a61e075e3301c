//! No process panics, or ends unless it is asked to.

use super::Property;
use super::prelude::*;
use crate::ledger::masked;

pub(super) struct Processes;

impl Checker for Processes {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Panicked { boot, message } => {
                let message = format!("{} panicked: {}", facts.name(boot.node), masked(message));
                out.violate(Property::Panic, &[], message);
            }
            Event::Exited {
                boot,
                error,
                must_refuse,
            } => {
                let life = facts.machines.life(*boot);
                let asked = life.and_then(|life| life.asked_to_stop);
                let is_starting = life.is_some_and(|life| !life.has_worked);
                let may_refuse = *must_refuse || is_starting && facts.machines.has_lost(boot.node);
                if asked.is_none() && !(may_refuse && error.is_some()) {
                    let why = masked(error.as_deref().unwrap_or("it gave no reason"));
                    let message = format!("{} exited by itself: {why}", facts.name(boot.node));
                    out.violate(Property::SelfExit, &[], message);
                }
            }
            Event::Operator(_) => out.saw("operator-actions"),
            _ => {}
        }
    }
}
