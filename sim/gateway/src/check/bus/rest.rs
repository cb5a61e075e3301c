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

/// More than any write, call or request needs, and than a second of watching one session or turn does.
const READS_EACH: usize = 10;

#[derive(Default)]
pub(super) struct Rest {
    /// The first write or outward call of each recent second, heartbeats aside.
    work: VecDeque<(Moment, Boot, &'static str)>,
    /// Since a process last read unusually often: when that was, and its writes, calls and clients' requests.
    readers: BTreeMap<Boot, (Moment, usize)>,
}

impl Checker for Rest {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match *event {
            Event::Operation { boot, .. } => {
                self.readers.entry(boot).and_modify(|it| it.1 += 1);
            }
            // One node's answer can take a word from every other, as status does.
            Event::Requested { .. } | Event::Answered { .. } => {
                self.readers.values_mut().for_each(|it| it.1 += 1);
            }
            Event::ReadOften { boot, times } => {
                let last = self.readers.insert(boot, (facts.moment(), 0));
                let kept = facts.authority.sessions.len() + facts.local(boot.node).admissions.len();
                require!(
                    out,
                    EventualDrain,
                    last.is_none_or(|(_, work)| times as usize <= READS_EACH * (work + kept + 20)),
                    [last.map(|it| it.0.at)],
                    "{} spins: it reads its stores {times} times a second, with little to show for it",
                    facts.name(boot.node)
                );
            }
            _ => {}
        }
        if let Event::Operation { boot, name, .. } = *event
            && (self.work.front())
                .is_none_or(|(last, ..)| last.time.as_secs() < facts.now.as_secs())
            && name.parse().is_ok_and(|op: Op| {
                !op.is_routine() && (op != Op::GetUpdates || facts.tuning.poll_timeout >= SPELL)
            })
        {
            self.work.truncate(BUSY_SECONDS - 1);
            self.work.push_front((facts.moment(), boot, name));
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        if let Some((oldest, boot, name)) = self.work.get(BUSY_SECONDS - 1)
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
