//! `requests-honoured`, for a `wait`: it ends when its delivery does, and never denies one.

use crate::check::prelude::*;

pub(super) struct Waits;

impl Checker for Waits {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((asked, reply)) = facts.request_answered(event) else {
            return;
        };
        let Request::Wait {
            session,
            id,
            timeout,
        } = &*asked.request
        else {
            return;
        };
        let (history, sent) = (facts.clients.history(session, id), asked.sent);
        let ending = history.ending.as_ref().map(|(_, when)| *when);
        let is_upset = || facts.is_upset(sent.time);
        let is_due = facts.now + facts.slack >= sent.time + facts.tuning.wait_window.min(*timeout);
        let is_late = ending.is_some_and(|it| it.time.max(sent.time) + 2 * facts.slack < facts.now);
        let is_known = history.acknowledged.is_some_and(|at| at < sent.at)
            && history.damaged.is_none()
            && (facts.current_mailbox(asked.node, session)).is_some_and(|it| it.at < sent.at);
        let flaw = match reply {
            Ok(Response::Answer(it)) if it.id != *id => Some("with another delivery"),
            Ok(Response::Answer(it)) if !is_final(it.state) && !is_due && !is_upset() => {
                Some("early")
            }
            Err(it) if it.refusal == Refusal::NotFound && is_known => {
                Some("by denying a delivery that was acknowledged")
            }
            _ if is_late && !is_upset() => Some("long after its delivery had ended"),
            _ => None,
        };
        require!(
            out,
            RequestsHonoured,
            flaw.is_none(),
            [history.acknowledged, ending.map(|it| it.at), sent.at],
            "{} answered a wait {}",
            facts.name(asked.node),
            flaw.unwrap_or_default()
        );
    }
}
