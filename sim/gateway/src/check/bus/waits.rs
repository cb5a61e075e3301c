//! `retry-after-honoured`: a 429's wait is recorded, and nobody calls that chat during it.

use pinfall_gateway::config::Tuning;

use crate::check::prelude::*;
use crate::telegram::{Answer, ApiFault};

#[derive(Default)]
pub(super) struct Waits {
    /// Deleting the row does not end a wait. Only time does, on the clock of whoever timed it.
    recorded: Vec<(ChatWait, Moment)>,
    /// The furthest that each node's wall clock has been ahead of the run's, in milliseconds.
    clocks: BTreeMap<Node, i64>,
    /// What each boot was last told about a chat. It binds that boot whether or not it is stored.
    told: BTreeMap<(Boot, ChatId), Told>,
}

struct Told {
    /// When the refused request was written. From then on, a fault can lose its answer.
    asked: Duration,
    answered: Moment,
    length: Duration,
}

impl Waits {
    /// The earliest that a node's clocks can show a wait to be over.
    fn end(&self, facts: &Facts, node: Node, (wait, began): &(ChatWait, Moment)) -> Duration {
        let length = Duration::from_secs(wait.seconds.unsigned_abs());
        let by_wall = wait.until - self.clocks.get(&node).unwrap_or(&0);
        let left =
            Duration::from_millis(by_wall.try_into().unwrap_or(0)).saturating_sub(began.time);
        began.time + facts.machines.at_least(node, length.min(left))
    }
}

/// A leader cannot count what another sent, or what a fault hid from it.
fn may_meet_the_limit(facts: &Facts) -> bool {
    facts.tenures.len() > 1
        || facts.machines.troubled_since(Duration::ZERO)
        || (facts.chat.calls.values()).any(|it| it.call.fault.is_some())
        || facts.tuning.group_sends_per_minute > Tuning::default().group_sends_per_minute
}

impl Checker for Waits {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let ahead = self.clocks.entry(tx.by.node).or_default();
        *ahead = (*ahead).max(tx.wall_ms - facts.now.as_millis() as i64);
        for (old, wait) in written(&tx.waits) {
            if old.is_none_or(|old| *old.row != *wait) {
                out.saw("flood-waits");
                self.recorded.push((wait.clone(), facts.moment()));
            }
        }
        for gone in deleted(&tx.waits) {
            // A wrong clock ends a wait early for later leaders too, who never learn of it.
            let mut recorded = std::mem::take(&mut self.recorded);
            recorded
                .retain(|it| it.0.chat != gone.chat || facts.now < self.end(facts, tx.by.node, it));
            self.recorded = recorded;
        }
        for call in became(&tx.calls, |call| call.state == CallState::RetryWait) {
            let arrived = facts.last_arrival(&call.request);
            if let Some((
                Answer::Error {
                    retry_after: Some(asked),
                    ..
                },
                answered,
            )) = arrived.and_then(|arrived| arrived.answer.as_ref())
            {
                let stored = facts.authority.waits.get(&call.chat);
                let covered =
                    stored.is_some_and(|wait| wait.seconds.unsigned_abs() >= asked.as_secs());
                require!(
                    out,
                    RetryAfterHonoured,
                    covered,
                    [answered.at],
                    "Telegram asked for a wait of {asked:?}, which was not stored with the result"
                );
            }
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Event::Telegram(telegram::Event::CallAnswered { call, answer, .. }) = event
            && let Answer::Error {
                retry_after: Some(length),
                ..
            } = answer
            // Such an answer comes after its caller has stopped listening.
            && call.fault != Some(ApiFault::LateEffect)
            && let Some(key) = facts.machines.caller(call.caller).zip(call.chat)
        {
            let told = Told {
                asked: facts.chat.calls[&call.id].written,
                answered: facts.moment(),
                length: *length,
            };
            self.told.insert(key, told);
            require!(
                out,
                RetryAfterHonoured,
                may_meet_the_limit(facts),
                [],
                "{} went past the group's rate limit, though it has led all along",
                facts.name(key.0.node)
            );
        }
        let Event::Telegram(telegram::Event::CallStarted(call)) = event else {
            return;
        };
        let Some(boot) = facts.machines.caller(call.caller) else {
            return;
        };
        let written = facts.chat.calls[&call.id].written;
        let flight = facts
            .sends
            .behind(call.id)
            .and_then(|(_, send)| send.flights.last());
        if let Some(Told {
            asked,
            answered: told,
            length,
        }) = call.chat.and_then(|chat| self.told.get(&(boot, chat)))
        {
            let heard = told.time + facts.slack;
            let same_tenure = facts
                .leader()
                .is_some_and(|t| t.boot == boot && t.began.at < told.at);
            let during =
                (heard..told.time + facts.machines.at_least(boot.node, *length)).contains(&written);
            let lost = || {
                facts
                    .machines
                    .hit(boot, &[Path::Telegram], *asked..=heard)
                    .is_some()
            };
            require!(
                out,
                RetryAfterHonoured,
                !(during && same_tenure) || lost(),
                [told.at],
                "{} called {} before the {length:?} that Telegram had asked it to wait",
                facts.name(boot.node),
                call.method
            );
        }
        for recorded @ (wait, began) in &self.recorded {
            let over = self.end(facts, boot.node, recorded);
            if call.chat != Some(wait.chat) || written >= over + facts.slack {
                continue;
            }
            // A call starts some time before it is written: its connection must open first.
            let started_before = match flight {
                Some(flight) => flight.issued.at < began.at,
                None => {
                    let paths = [Path::Telegram, Path::Authority, Path::AuthorityLock];
                    let then = began.time..=began.time + facts.slack;
                    written <= *then.end() || facts.machines.hit(boot, &paths, then).is_some()
                }
            };
            require!(
                out,
                RetryAfterHonoured,
                started_before || written >= over,
                [began.at],
                "{} called {} {:?} into a wait of {} s",
                facts.name(boot.node),
                call.method,
                written.saturating_sub(began.time),
                wait.seconds
            );
        }
    }
}
