//! `answered-or-told` and `no-silent-wait`: what became of each message, and how soon its sender heard.

use std::time::Duration;

use super::messages::{Arrival, Message};
use super::notices::{Notice, Obstacle};
use super::{End, MessageKey, People, Run, Shown, Source};
use super::{Findings, Invariant};
use crate::{Content, Place, Serial};
use pinfall_core::judge::{Fared, Judgement, Obligation};
use pinfall_core::ledger::Quoted;
use pinfall_core::{owe, require};

const REVIEW_EVERY: Duration = Duration::from_secs(5);
/// The manual promises that a notice is tried this often.
const NOTICE_TRIES: u32 = 8;

/// The fault, or the limit, that paid for a message not being served as promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Excuse {
    /// A rival poller confirmed it away before the gateway had kept it.
    Rival,
    /// Telegram dropped it after a day, before the gateway had kept it.
    Expired,
    /// Telegram gave it an id that a poll under way confirmed, before it was ever handed over.
    ReusedId,
    /// Telegram refused its notice for good, or a part that an operator then resent.
    Rejected,
    /// A fault held a part up until later output had shown.
    LateCopy,
    /// Telegram posted something and answered 429, so it shows twice, unmarked.
    FloodAfterEffect,
    /// Telegram repeated it after the gateway's `tombstones` limit had let it be forgotten.
    Tombstones,
}

pub(super) enum Fate {
    Answered,
    Told,
    Excused(Excuse),
}

impl People {
    /// The messages that are owed something.
    fn addressed(&self) -> impl Iterator<Item = (MessageKey, &Message)> {
        let messages = self.messages.iter().map(|(key, message)| (*key, message));
        messages.filter(|(key, message)| {
            let ran = message.from.is_some() && !self.runs_of(&Source::Message(*key)).is_empty();
            ran || self.is_addressed(key.1, message)
        })
    }

    /// What its sender has had so far.
    pub(super) fn service(&self, key: MessageKey) -> Option<Fate> {
        (self.speaking_for(key)).find_map(|(part, message)| self.own_service(part, message))
    }

    fn own_service(&self, key: MessageKey, message: &Message) -> Option<Fate> {
        let typed = |run: &Run| run.typed.as_ref() == Some(&message.first().text);
        let runs = self.runs_of(&Source::Message(key));
        let says_all = |(notice, _): &(Notice, _)| {
            // An edit may be all that the gateway ever had of it.
            let only_an_edit = message.arrival != Arrival::First || !self.may_run(message);
            notice.is_final() || *notice == Notice::EditNotUsed && runs.is_empty() && only_an_edit
        };
        if self.reply_to(key).is_some_and(|reply| reply.is_whole())
            || message.answers && self.runs.values().flatten().any(typed)
        {
            return Some(Fate::Answered);
        }
        message.notices.iter().any(says_all).then_some(Fate::Told)
    }

    /// Whether Telegram refused its notice for good. That of a paste or an album quotes only the first part.
    pub(super) fn was_rejected(&self, key: MessageKey) -> bool {
        (self.speaking_for(key)).any(|(_, part)| part.rejected && part.refusals >= NOTICE_TRIES)
    }

    fn may_run(&self, message: &Message) -> bool {
        (self.topics.get(&message.place)).is_some_and(|topic| topic.served_from.is_some())
    }

    fn fate(&self, key: MessageKey, message: &Message) -> Option<Fate> {
        let ran = !self.runs_of(&Source::Message(key)).is_empty();
        match self.service(key) {
            Some(served) => Some(message.marred.map_or(served, Fate::Excused)),
            None if self.was_rejected(key) => Some(Fate::Excused(Excuse::Rejected)),
            // One that ran was kept, whoever else confirmed it.
            None => message.struck.filter(|_| !ran).map(Fate::Excused),
        }
    }

    pub(super) fn gave(&self, run: &Run, text: &str) -> bool {
        self.prompt(text) == run.text.trim() || run.parts.iter().any(|part| **part == *text)
    }

    /// Whether so many updates have followed that the gateway need not know its text any more.
    pub(super) fn is_beyond_recall(&self, message: &Message) -> bool {
        self.handed - message.position >= self.rules.tombstones
    }

    /// Whether its newest text ran, or got a word of its own.
    fn edit_is_served(&self, key: MessageKey, message: &Message) -> bool {
        let edit = message.newest();
        let tells = |(notice, when): &(Notice, super::Moment)| {
            use Notice::*;
            when.at > edit.handed.at
                && matches!(
                    notice,
                    EditNotUsed
                        | DidNotRun(_)
                        | NotTaken
                        | Interrupted
                        | Lost
                        | StoppedOnRequest { .. }
                )
        };
        message.edits() == 0
            || (self.runs_of(&Source::Message(key)).iter()).any(|run| self.gave(run, &edit.text))
            || (self.speaking_for(key)).any(|(_, part)| part.notices.iter().any(tells))
    }

    pub fn owed(&self, owed: &mut Vec<Obligation>) {
        self.progress.owed(owed, self.faults.is_untroubled());
        self.fresh_starts_owed(owed);
        for (key, message) in self.addressed() {
            let (first, newest) = (message.first(), message.newest());
            let last = self.runs_of(&Source::Message(key)).last();
            if self.fate(key, message).is_none() {
                owe!(
                    owed,
                    AnsweredOrTold,
                    [first.handed.at, last.map(|run| run.began.at)],
                    "{} {}, and its sender was not told",
                    Quoted(&first.text),
                    match last.and_then(Run::ending) {
                        Some(End::Reply(_)) => "has a reply that does not show whole",
                        _ if last.is_some() => "ran without a reply",
                        _ => "never ran",
                    }
                );
            } else if !self.edit_is_served(key, message)
                && message.struck.is_none()
                && !self.was_rejected(key)
            {
                owe!(
                    owed,
                    AnsweredOrTold,
                    [first.handed.at, newest.handed.at],
                    "the edit to {} was not used, and its sender was not told",
                    Quoted(&newest.text)
                );
            }
        }
    }

    /// Whoever gets a reply from an agent that has forgotten them is told so.
    fn fresh_starts_owed(&self, owed: &mut Vec<Obligation>) {
        for (source, run) in self.forgetful_runs() {
            let Source::Message(key) = source else {
                continue;
            };
            let told = |(notice, when): &(Notice, super::Moment)| {
                *notice == Notice::Afresh && when.at > run.began.at
            };
            let message = self.messages.get(key).filter(|_| !self.was_rejected(*key));
            if self.parts_shown(*key).next().is_some()
                && message.is_some_and(|it| !it.notices.iter().any(told))
            {
                owe!(
                    owed,
                    AnsweredOrTold,
                    [run.began.at],
                    "{}'s agent started afresh, and the chat was not told",
                    run.session
                );
            }
        }
    }

    /// Counts the fates, and names each excused message so that a reader can judge it too.
    pub fn count(&self, out: &mut Findings, judgement: &mut Judgement) {
        let mut fared = Fared::default();
        for (key, message) in self.addressed() {
            out.judged(Invariant::AnsweredOrTold);
            let fate = self.fate(key, message);
            fared.messages += u64::from(fate.is_some());
            *match fate {
                Some(Fate::Answered) => &mut fared.answered,
                Some(Fate::Told) => &mut fared.told,
                Some(Fate::Excused(excuse)) => {
                    let excuse: &str = excuse.into();
                    judgement.excused.push((
                        excuse,
                        message.first().handed.at,
                        message.first().text.clone(),
                    ));
                    fared.excused.entry(excuse.into()).or_default()
                }
                None => &mut fared.unserved,
            } += 1;
        }
        judgement.people = Some(fared);
    }

    /// The messages in `place` that were told to wait, and still do.
    pub(super) fn told_to_wait(
        &self,
        place: Place,
    ) -> impl Iterator<Item = (MessageKey, &Message)> {
        let messages = self.messages.iter().map(|(key, message)| (*key, message));
        messages.filter(move |(key, message)| {
            message.place == place
                && message.last_told_to_wait.is_some()
                && self.service(*key).is_none()
        })
    }

    fn ended_in_silence(&self, key: MessageKey) -> bool {
        self.reply_to(key).is_some_and(|reply| reply.is_whole())
            && self.parts_shown(key).next().is_none()
    }

    /// Whether a later message was told to wait, and its agent chose to say nothing. The chat then
    /// shows no sign that the wait is over.
    fn notice_outlasts_silence(&self, key: MessageKey, place: Place) -> bool {
        self.messages.range(key..).any(|(later, message)| {
            message.place == place
                && message.last_told_to_wait.is_some()
                && self.ended_in_silence(*later)
        })
    }

    /// Whether a notice to wait quotes a message whose turn is over, and no turn has been answered
    /// there since. The gateway cannot know of an ending that was in doubt when its node went.
    fn notice_outlasts_answer(&self, place: Place) -> bool {
        let here = || self.messages.iter().filter(|(_, it)| it.place == place);
        let node_is_away = |it: &Message| {
            matches!(
                it.notices.last(),
                Some((Notice::Waiting(Obstacle::Node), _))
            )
        };
        let told = here()
            .filter(|(key, it)| {
                it.first_shown.is_some() || node_is_away(it) && self.ended_in_silence(**key)
            })
            .filter_map(|(_, it)| it.last_told_to_wait)
            .max();
        let ran = here().filter(|(key, _)| !self.runs_of(&Source::Message(**key)).is_empty());
        told.is_some() && told > ran.filter_map(|(_, it)| it.first_shown).max()
    }

    /// Once nothing has gone wrong for a while, whoever still waits must be able to see why.
    pub(super) fn review_waits(&mut self, out: &mut Findings) {
        let now = self.now.time;
        if now < self.reviewed + REVIEW_EVERY || self.silence.is_some() {
            return;
        }
        // A full journal takes a minute to give way.
        let bytes = self.updates.values().map(|(it, _)| it.json.len());
        let has_room = bytes.len() <= self.rules.backlog_updates
            && bytes.sum::<usize>() <= self.rules.backlog_bytes;
        let patience = match has_room && self.faults.is_untroubled() {
            true => self.rules.untroubled_patience + 4 * self.rules.slack,
            false => self.rules.patience,
        };
        self.reviewed = now;
        let Some(since) = now.checked_sub(patience) else {
            return;
        };
        if self.faults.calm_since().is_none_or(|calm| calm > since) {
            return;
        }
        let mut waiting = self.addressed().filter(|(key, message)| {
            message.first().handed.time <= since && self.fate(*key, message).is_none()
        });
        let unheard = waiting.find(|&(key, message)| {
            let session = self
                .topics
                .get(&message.place)
                .and_then(|it| it.session.as_ref());
            let at_work = self.runs.values().flatten().any(|run| {
                let recent = match &run.end {
                    Some((_, ended)) => ended.time > since,
                    None => self.faults.end_of(run.process).is_none(),
                };
                recent && session.is_none_or(|it| *it == run.session)
            });
            let last = self.runs_of(&Source::Message(key)).last();
            let asking = last.is_some_and(|run| {
                run.ending() == Some(&End::Question)
                    && self.output.buttons.is_some_and(|it| it.at > run.began.at)
            });
            out.judged(Invariant::NoSilentWait);
            let told = self.told_to_wait(message.place).next().is_some()
                || self.notice_outlasts_silence(key, message.place)
                || self.notice_outlasts_answer(message.place);
            !(at_work || asking || told)
        });
        let silence = unheard.map(|(key, _)| (key, self.now));
        drop(waiting);
        self.silence = silence;
    }

    /// Reported once the run has ended, so that a message that is never served is named for that.
    pub fn report_silence(&self, out: &mut Findings) {
        if let Some((key, until)) = self.silence {
            let sent = self.messages[&key].first();
            require!(
                out,
                NoSilentWait,
                false,
                [sent.handed.at, until.at],
                "{} waited {} s without a word, though the gateway could have spoken",
                Quoted(&sent.text),
                (until.time - sent.handed.time).as_secs()
            );
        }
    }

    /// The message that an update brings, and not one that it edits.
    pub fn source_of(&self, serial: Serial) -> Option<Source> {
        let edit = matches!(self.updates.get(&serial)?.0.content, Content::Edit { .. });
        self.message_in(serial)
            .filter(|_| !edit)
            .map(Source::Message)
    }

    /// What the chat showed for an update. An edit has only the notices that came before the next.
    pub fn shown_for(&self, serial: Serial) -> Shown {
        let key = self.message_in(serial);
        let Some((key, message)) = key.and_then(|key| Some((key, self.messages.get(&key)?))) else {
            return Shown::default();
        };
        let mut versions = message.versions.iter().skip_while(|it| it.update != serial);
        let (own, next) = (versions.next(), versions.next());
        let edit = self.source_of(serial).is_none();
        let notices = message
            .notices
            .iter()
            .filter(|(notice, when)| match notice {
                Notice::EditNotUsed => {
                    edit && own.is_some_and(|it| it.handed.at < when.at)
                        && next.is_none_or(|it| when.at < it.handed.at)
                }
                _ => !edit,
            });
        Shown {
            replies: self.parts_shown(key).filter(|_| !edit).collect(),
            notices: notices.map(|(_, when)| when.time).collect(),
            repeats: if edit { 0 } else { message.repeats },
        }
    }

    /// When each notice showed that names a producer's delivery.
    pub fn notices_naming(&self, delivery: &str) -> impl Iterator<Item = Duration> {
        let unquoted = self.output.unquoted.iter();
        unquoted.filter_map(move |(text, time)| text.contains(delivery).then_some(*time))
    }
}
