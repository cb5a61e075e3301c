//! `eventual-drain`, for polling: in the end one node polls, and keeps its lead.

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

/// A new leader is not yet proof of a stable one. Longer than the gap between two looks.
const PROBATION: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Polling {
    last_poll: BTreeMap<Boot, CallId>,
    /// The leader's last answered poll, if it was refused.
    refused: Option<Index>,
}

impl Checker for Polling {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let (call, answer) = match event {
            Event::Telegram(Said::CallStarted(call)) => (call, None),
            Event::Telegram(Said::CallAnswered { call, answer, .. }) => (call, Some(answer)),
            _ => return,
        };
        let Some(boot) = facts.machines.caller(call.caller) else {
            return;
        };
        match answer {
            _ if call.method != Method::GetUpdates => {}
            None => {
                out.judged(Invariant::EventualDrain);
                self.last_poll.insert(boot, call.id);
            }
            Some(answer) if self.last_poll.get(&boot) == Some(&call.id) => {
                if facts.leader().is_some_and(|leader| leader.boot == boot) {
                    self.refused = (*answer != Answer::Ok).then_some(facts.index);
                }
            }
            Some(_) => {}
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        let alive = |boot: Boot| facts.machines.death(boot).is_none();
        let Some(leader) = facts.leader().filter(|leader| alive(leader.boot)) else {
            let last = facts.tenures.last().map(|tenure| tenure.began.at);
            return owe!(owed, EventualDrain, [last], "no running node leads");
        };
        let (name, began) = (facts.name(leader.boot.node), leader.began);
        if facts
            .machines
            .healed
            .is_some_and(|healed| began.time > healed)
            && facts.now < began.time + PROBATION
        {
            owe!(
                owed,
                EventualDrain,
                [began.at],
                "the lead is still changing hands, lately to {name}"
            );
        }
        let recently = facts
            .now
            .saturating_sub(facts.tuning.poll_timeout + facts.slack);
        let polls = |boot: Boot| {
            let last = &facts.chat.calls[self.last_poll.get(&boot)?];
            (last.written >= recently.max(began.time)).then_some(last.at)
        };
        if polls(leader.boot).is_none() {
            owe!(
                owed,
                EventualDrain,
                [began.at],
                "{name} leads, but does not poll"
            );
        } else if let Some(refused) = self.refused.filter(|refused| *refused > began.at) {
            // A poll that has parked for a while has been accepted, though not yet answered.
            let last = &facts.chat.calls[&self.last_poll[&leader.boot]];
            if last.answer.is_some() || facts.now < last.written + PROBATION {
                owe!(owed, EventualDrain, [refused], "{name}'s polls still fail");
            }
        }
        for &boot in self
            .last_poll
            .keys()
            .filter(|boot| **boot != leader.boot && alive(**boot))
        {
            if let Some(poll) = polls(boot) {
                owe!(
                    owed,
                    EventualDrain,
                    [began.at, poll],
                    "{} polls as well as the leader, {name}",
                    facts.name(boot.node)
                );
            }
        }
    }
}
