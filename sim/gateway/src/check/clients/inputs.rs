//! `requests-honoured`, for messages: an unfit one is not taken, and an earned retry is not withheld.

use pinfall_gateway::agent::Origin;

use crate::check::prelude::*;
use crate::ledger::Retry;

pub(super) struct Inputs;

impl Checker for Inputs {
    fn commit(&mut self, _: &Facts, out: &mut Findings, tx: &Tx) {
        let is_plain = |name: &str| !name.trim().is_empty() && !name.contains(char::is_control);
        for turn in tx.admitted() {
            let Origin::Api { author, .. } = &turn.input.origin else {
                continue;
            };
            require!(
                out,
                RequestsHonoured,
                !turn.input.text.trim().is_empty()
                    && is_plain(&turn.input.category)
                    && author
                        .iter()
                        .all(|it| is_plain(&it.id) && is_plain(&it.name)),
                [],
                "{} admitted a delivery that is blank, or whose author or category is no plain name",
                turn.session
            );
        }
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        let is_declined = |it: &Receipt| it.retry == Some(Retry::Declined);
        if !file.new.receipt().is_some_and(is_declined)
            || file.old.receipt().is_none_or(is_declined)
        {
            return;
        }
        let (session, delivery) = &file.key;
        let last = of_session(&facts.local(file.node).transcript, session).next_back();
        let mut turns = of_session(&facts.local(file.node).admissions, session);
        let follows_an_unanswered_input = last.is_some_and(|it| &*it.role == "input")
            && turns.all(|it| it.state != Progress::Started);
        require!(
            out,
            RequestsHonoured,
            follows_an_unanswered_input
                || facts.is_closed(session)
                || facts
                    .clients
                    .history(session, delivery)
                    .ending
                    .as_ref()
                    .is_some_and(|it| it.1.at < facts.index)
                || facts.clients.history(session, delivery).damaged.is_some(),
            [file.old.at()],
            "{session} withheld the retry that a transient failure had earned"
        );
    }
}
