//! `no-leaks`: where the bot token, the leader's secret and a question's subject may not go.

use memchr::memmem::Finder;
use pinfall_gateway::agent::TurnEnd;

use super::Setup;
use super::prelude::*;
use crate::ledger::FileChange;

pub(super) struct Leaks {
    secrets: Vec<Finder<'static>>,
    subjects: Vec<String>,
}

impl Leaks {
    pub fn new(setup: &Setup) -> Self {
        // The digits before the colon are the bot's public id.
        let token = setup
            .bot_token
            .rsplit(':')
            .next()
            .filter(|part| !part.is_empty());
        Self {
            secrets: token.into_iter().map(finder).collect(),
            subjects: Vec::new(),
        }
    }

    fn has_secret(&self, text: impl AsRef<[u8]>) -> bool {
        let mut secrets = self.secrets.iter();
        secrets.any(|secret| secret.find(text.as_ref()).is_some())
    }

    fn forbid(&self, out: &mut Findings, text: impl AsRef<[u8]>, place: &str) {
        require!(
            out,
            NoLeaks,
            !self.has_secret(text),
            [],
            "a secret appears in {place}"
        );
    }
}

impl Checker for Leaks {
    fn event(&mut self, _: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Telegram(telegram::Event::CallStarted(call)) => {
                for text in [&call.text, &call.markup].into_iter().flatten() {
                    self.forbid(out, &**text, "a message to Telegram");
                    let shown = self.subjects.iter().any(|subject| text.contains(subject));
                    require!(
                        out,
                        NoLeaks,
                        !shown,
                        [],
                        "a question's subject was sent to Telegram"
                    );
                }
            }
            // What a user pastes into the chat is theirs to leak.
            Event::Telegram(telegram::Event::UpdateQueued(update)) => {
                self.secrets
                    .retain(|secret| secret.find(update.json.as_bytes()).is_none());
            }
            Event::Invoked { turn, .. } => self.forbid(out, json(turn), "what the agent is given"),
            Event::InvocationEnded { result, .. } => {
                if let TurnEnd::Ask { question, .. } = &**result
                    && !question.subject.is_empty()
                    && json(question)
                        .matches(&json(&question.subject).trim_matches('"'))
                        .count()
                        == 1
                {
                    self.subjects.push(question.subject.clone());
                }
            }
            Event::Answered {
                answer: Some(answer),
                ..
            } => {
                self.forbid(out, json(answer), "an answer to a client");
            }
            Event::Exited {
                error: Some(text), ..
            }
            | Event::Panicked { message: text, .. } => {
                self.forbid(out, &**text, "a process's last words");
            }
            _ => {}
        }
    }

    fn commit(&mut self, _: &Facts, out: &mut Findings, tx: &Tx) {
        for (_, lease) in written(&tx.lease) {
            let secret = &lease.secret.0;
            if !secret.is_empty() && !self.has_secret(&**secret) {
                self.secrets.push(finder(secret));
            }
        }
        for row in &tx.rows {
            let clean = !row.any_text(&|text| self.has_secret(text));
            require!(
                out,
                NoLeaks,
                clean,
                [],
                "a secret is stored in the table {}",
                row.table()
            );
        }
    }

    fn file(&mut self, _: &Facts, out: &mut Findings, file: &FileDelta) {
        if let FileChange::Written(bytes) = &file.change {
            self.forbid(out, bytes, "a receipt");
        }
    }
}

fn finder(secret: &str) -> Finder<'static> {
    Finder::new(secret).into_owned()
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it came through JSON")
}
