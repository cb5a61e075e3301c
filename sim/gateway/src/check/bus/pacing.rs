//! `limits-hold`, for the group's rate limit: it is shared out as the manual says.

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

/// A little under the minute, so that whatever counts here has counted for the gateway too.
const MINUTE: Duration = Duration::from_secs(59);

#[derive(Default)]
pub(super) struct Pacing {
    /// When the latest post from the last quarter of the limit was written, and by which leader.
    from_reserve: Option<(Duration, Index, i64)>,
    /// Each session's turns to post.
    turns: Vec<(Moment, SessionId)>,
}

impl Checker for Pacing {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Telegram(Said::CallAnswered {
            call,
            answer: Answer::Ok,
            ..
        }) = event
        else {
            return;
        };
        let is_progress = call.method == Method::EditMessageText
            && (call.text.as_ref()).is_some_and(|it| it.starts_with("[progress]"));
        let Some(tenure) = facts.leader().filter(|it| {
            (call.method.posts() || is_progress)
                && (call.chat, call.fault) == (Some(facts.setup.chat), None)
                && facts.machines.caller(call.caller) == Some(it.boot)
        }) else {
            return;
        };
        let (limit, own) = (
            facts.tuning.group_sends_per_minute,
            &facts.chat.calls[&call.id],
        );
        let earlier = facts.chat.posts_since(own.written.saturating_sub(MINUTE));
        let earlier = earlier.filter(|it| {
            it.call.method.posts()
                && (it.call.chat, it.call.caller, it.call.fault) == (call.chat, call.caller, None)
                && it.written > tenure.began.time
                && matches!(it.answer, Some((Answer::Ok, when)) if when.time + facts.slack < own.written)
        });
        if earlier.count() < limit - limit / 4 || facts.is_upset(own.written) {
            return;
        }
        let request = facts.sends.behind(call.id).map(|(request, _)| request);
        require!(
            out,
            LimitsHold,
            matches!(call.method, Method::SendMessage | Method::SendDocument)
                && request.is_none_or(|it| kind_of(it) != "header"),
            [own.at],
            "{} was made from the last quarter of the rate limit, which is kept for people",
            call.method
        );
        let last = self
            .from_reserve
            .replace((own.written, own.at, tenure.epoch));
        let last = last.filter(|(.., epoch)| *epoch == tenure.epoch);
        require!(
            out,
            LimitsHold,
            last.is_none_or(|(then, ..)| {
                own.written + 2 * facts.slack >= then + reserve_gap(&facts.tuning)
            }),
            [last.map(|(_, at, _)| at), own.at],
            "the last quarter of the rate limit is not handed out evenly"
        );
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for call in inserted(&tx.calls).filter(|it| {
            it.chat == facts.setup.chat && matches!(kind_of(&it.request), "out" | "part" | "note")
        }) {
            let favoured = self.favoured_over(facts, call);
            require!(
                out,
                LimitsHold,
                favoured.is_none(),
                [favoured.map(|(first, _)| first.at)],
                "{} had two turns to post while {} waited for one",
                favoured.map_or("", |(_, session)| session.as_str()),
                call.session
            );
            self.turns.push((facts.moment(), call.session.clone()));
        }
    }
}

impl Pacing {
    /// Who went twice while a reply had nothing but its turn to wait for.
    fn favoured_over(&self, facts: &Facts, call: &CallRecord) -> Option<&(Moment, SessionId)> {
        let session = &call.session;
        let outbox = &facts.local(facts.owner(session)?).outbox;
        let entry = outbox.get(&(session.clone(), call.entry?))?;
        let recent =
            (self.turns.iter().rev()).take_while(|it| it.0.time + facts.slack > entry.time);
        let mut served = BTreeSet::new();
        let twice = recent.clone().find(|(when, other)| {
            entry.time + facts.slack < when.time
                && when.time + facts.slack < facts.now
                && !served.insert(other)
        })?;
        let record = facts.live_record(session)?;
        let header = (facts.chat.messages).get(&(record.chat, record.header_message?))?;
        let was_free = header.at < entry.at
            && (facts.authority.moves.values()).all(|it| it.session != *session)
            && recent
                .filter(|it| it.0.at > entry.at)
                .all(|it| it.1 != *session);
        (was_free && facts.is_calm(entry.time)).then_some(twice)
    }
}
