//! `runs-once`: the agent gets what an authorised person wrote, once, in order, in the right session.

use super::InvocationId;
use super::messages::Arrival;
use super::output::Reply;
use super::{Excuse, MessageKey, Moment, People, Text, name_of};
use super::{Findings, Invariant};
use pinfall_core::ledger::Quoted;
use pinfall_core::require;

/// What a turn is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Message(MessageKey),
    /// A producer's, by session and id.
    Delivery(Text, Text),
}

/// One invocation of the agent.
pub struct Run {
    pub id: InvocationId,
    pub process: u32,
    pub session: Text,
    pub text: Text,
    /// The messages' texts that `text` was joined from, if it is a paste.
    pub parts: Vec<Text>,
    /// The fingerprints of its files.
    pub files: Vec<Text>,
    pub quote: Option<Text>,
    /// It asked a question, and waits for the answer in its process.
    pub waits: bool,
    /// When the chat showed that it is being stopped.
    pub told_to_stop: Option<Moment>,
    /// It continues a turn that asked a question.
    pub continues: bool,
    /// The text that answered that question.
    pub typed: Option<Text>,
    pub began: Moment,
    pub end: Option<(End, Moment)>,
}

#[derive(Clone, PartialEq)]
pub enum End {
    /// Empty if the agent chose to say nothing.
    Reply(Text),
    Failure {
        earns_retry: bool,
    },
    Question,
}

impl Run {
    pub fn ending(&self) -> Option<&End> {
        self.end.as_ref().map(|(end, _)| end)
    }
}

impl People {
    pub fn runs_of(&self, source: &Source) -> &[Run] {
        let runs = match source {
            Source::Message(key) => self.runs.get(&Source::Message(self.turn_of(*key))),
            delivery => self.runs.get(delivery),
        };
        runs.map_or(&[], Vec::as_slice)
    }

    pub fn run(&mut self, out: &mut Findings, source: Source, mut run: Run) {
        let beside = self
            .working
            .values()
            .find(|(session, _)| *session == run.session);
        require!(
            out,
            RunsOnce,
            beside.is_none(),
            [beside.map(|(_, began)| began.at)],
            "{}'s agent ran on {} while an earlier one was still at work",
            run.session,
            Quoted(&run.text)
        );
        self.working
            .insert(run.id, (run.session.clone(), run.began));
        if let Source::Message(key) = source
            && self.messages.contains_key(&key)
            && let Some(parts) = match run.files.is_empty() {
                true => self.parts_of(key, &run.text),
                false => self.parts_with_files(key, &run),
            }
        {
            for (part, _) in &parts[1..] {
                self.contradict_notices(out, *part);
                (self.messages.entry(*part)).and_modify(|it| it.ran_with = Some(key));
            }
            run.parts = parts.into_iter().map(|(_, text)| text).collect();
        }
        let earlier = self.runs_of(&source);
        let (last, first_run) = (earlier.last(), earlier.is_empty());
        let starts = earlier.iter().filter(|run| !run.continues).count();
        let earned = match last.and_then(Run::ending) {
            // An agent that waited in its process has gone with it.
            Some(End::Question) => {
                run.continues && last.is_none_or(|it| !it.waits || it.process == run.process)
            }
            Some(End::Failure { earns_retry }) => *earns_retry && starts == 1 && !run.continues,
            _ => first_run && !run.continues,
        };
        let before = last.map(|last| last.began.at);
        let mut allowed = earned && !self.refused.contains(&source);
        if let Source::Delivery(session, id) = &source {
            let delivery = [name_of(session).into(), id.clone(), run.text.clone()];
            allowed &= self.delivered.contains(&delivery);
        }
        if let Source::Message(key) = source {
            match self.messages.get_mut(&key) {
                Some(message) if !earned && starts <= 2 * message.forgotten => {
                    allowed = message.forgotten > 0;
                    message.marred = Some(Excuse::Tombstones);
                }
                Some(_) if first_run => self.first_run(out, key, &run),
                Some(_) => {}
                // Each reaction or press on one of the bot's messages is a turn of its own.
                None => allowed = self.odd_input,
            }
            self.contradict_notices(out, key);
        }
        require!(
            out,
            RunsOnce,
            allowed,
            [before],
            "{}'s agent ran on {}, which {}",
            run.session,
            Quoted(&run.text),
            match first_run {
                true => "nobody sent, or was refused",
                false => "had run already",
            }
        );
        self.sources.insert(run.id, source.clone());
        self.runs.entry(source).or_default().push(run);
    }

    fn first_run(&mut self, out: &mut Findings, key: MessageKey, run: &Run) {
        let message = &self.messages[&key];
        let (sent, text) = (message.first().handed.at, Quoted(&run.text));
        require!(
            out,
            RightRecipient,
            self.may_answer(key.1, message) && !message.answers,
            [sent],
            "{}'s agent ran on {text}, which is no authorised prompt",
            run.session
        );
        if message.from.is_none() {
            return;
        }
        self.given_with_its_extras(out, key, run);
        require!(
            out,
            RunsOnce,
            !self.is_torn_off(message, run),
            [sent],
            "{text} is part of a paste or an album, and ran as a turn of its own"
        );
        let given = |text: &str| self.gave(run, text);
        let (newest, slack) = (message.newest(), self.rules.slack);
        // One that a fault deleted can come back behind later ones, its own edit among them.
        let displaced = message.struck.is_some() || message.arrival != Arrival::First;
        // After a fault, at a full journal, or just before the turn, an edit may come too late.
        let in_time = newest.handed.time + 4 * slack < self.now.time
            && self.faults.is_over_by(self.now.time, self.rules.patience)
            && !displaced
            && !self.was_crowded(newest.handed);
        require!(
            out,
            RunsOnce,
            given(&newest.text) || !in_time && message.versions.iter().any(|it| given(&it.text)),
            [sent, newest.handed.at],
            "{}'s agent ran on {text}, but the message says {}",
            run.session,
            Quoted(&newest.text)
        );
        let (place, position) = (message.place, Some(message.first().update));
        let topic = self.topics.entry(place).or_default();
        require!(
            out,
            RunsOnce,
            topic.last_run < position || displaced,
            [sent],
            "{}'s agent ran on {text} after a message that was sent later",
            run.session
        );
        topic.last_run = topic.last_run.max(position);
        let session = topic.session.get_or_insert(run.session.clone());
        require!(
            out,
            RightRecipient,
            *session == run.session,
            [sent],
            "{text} was written to {session}, and ran in {}",
            run.session
        );
    }

    pub(super) fn is_at_work(&self, run: &Run) -> bool {
        self.working.contains_key(&run.id) && self.faults.end_of(run.process).is_none()
    }

    /// With `waits`, the agent stays for the answer to its question.
    pub fn ended(&mut self, out: &mut Findings, id: InvocationId, end: End, waits: bool) {
        self.working.remove(&id);
        let Some(source) = self.sources.get(&id) else {
            return;
        };
        (self.runs_of(source).iter().rfind(|run| run.id == id))
            .inspect(|run| self.ended_by_itself(out, run))
            .inspect(|run| self.was_seen_at_work(out, source, run));
        let mut runs = self.runs.get_mut(source).into_iter().flatten();
        let Some(run) = runs.rfind(|run| run.id == id) else {
            return;
        };
        if let End::Reply(text) = &end {
            let reply = Reply::new(source.clone(), run.session.clone(), text.clone());
            self.replies.push(reply);
        }
        (run.end, run.waits) = (Some((end, self.now)), waits);
    }

    pub(super) fn refuse(&mut self, out: &mut Findings, source: Source) {
        let ran = self.runs_of(&source).first();
        require!(
            out,
            RunsOnce,
            ran.is_none(),
            [ran.map(|run| run.began.at)],
            "a producer was told that a delivery is refused, but it has run"
        );
        self.refused.insert(source);
    }
}
