//! `status-is-true`, for what the chat must learn without asking: the commands, and why a queue stood still.

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

#[derive(Default)]
pub(super) struct Unasked {
    has_menu: bool,
}

impl Checker for Unasked {
    fn event(&mut self, _: &Facts, _: &mut Findings, event: &Event) {
        if let Event::Telegram(Said::CallAnswered { call, answer, .. }) = event {
            self.has_menu |= call.method == Method::SetMyCommands && *answer == Answer::Ok;
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for (session, owner) in facts.homes().filter(|(it, _)| !it.closed) {
            let (session, local) = (&session.session, facts.local(owner));
            let untold = of_session(&local.admissions, session).find(|turn| {
                (turn.state == Progress::Unknown
                    || matches!(turn.result.as_deref(), Some(Ending::Discarded)))
                    && !of_session(&local.outbox, session).any(|it| it.delivery == turn.delivery)
                    && sequence_in(&turn.delivery).is_none()
                    && facts
                        .clients
                        .history(session, &turn.delivery)
                        .damaged
                        .is_none()
            });
            if let Some(turn) = untold {
                owe!(
                    owed,
                    StatusIsTrue,
                    [turn.at],
                    "a producer's turn held {session}'s queue, and the chat was not told"
                );
            }
        }
        if !self.has_menu {
            owe!(owed, StatusIsTrue, [], "the group's menu has no commands");
        }
    }
}
