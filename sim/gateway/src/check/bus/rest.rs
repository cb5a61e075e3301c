//! `eventual-drain`, for repeated work: once there is nothing to do, the gateway does nothing.
//!
//! Work that is done over and over breaks no other promise, so nothing else would notice it.

use std::collections::VecDeque;

use crate::check::prelude::*;
use crate::scenario::Op;

const SPELL: Duration = Duration::from_secs(10);
/// Work in each sweep is busy. Retries at the end of their backoff, which an obstacle such as a
/// closed topic calls for, are not.
const BUSY_SECONDS: usize = 8;

/// The first write or outward call of each recent second, heartbeats and polls aside.
#[derive(Default)]
pub(super) struct Rest(VecDeque<(Moment, Boot, &'static str)>);

impl Checker for Rest {
    fn event(&mut self, facts: &Facts, _: &mut Findings, event: &Event) {
        if let Event::Operation { boot, name, .. } = *event
            && (self.0.front()).is_none_or(|(last, ..)| last.time.as_secs() < facts.now.as_secs())
            && name
                .parse()
                .is_ok_and(|op: Op| !op.is_routine() && op != Op::GetUpdates)
        {
            self.0.truncate(BUSY_SECONDS - 1);
            self.0.push_front((facts.moment(), boot, name));
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        if let Some((oldest, boot, name)) = self.0.get(BUSY_SECONDS - 1)
            && facts.now < oldest.time + SPELL
        {
            let node = facts.name(boot.node);
            owe!(
                owed,
                EventualDrain,
                [oldest.at],
                "the gateway never comes to rest: {node} is still at {name}"
            );
        }
    }
}
