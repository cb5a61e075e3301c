//! A turn at work shows as one. A progress message belongs to a turn that ran, shows once, and does not outlast the truth.

use std::collections::BTreeMap;
use std::time::Duration;

use pinfall_core::judge::Obligation;
use pinfall_core::ledger::Quoted;
use pinfall_core::{owe, require};

use super::{Findings, Invariant, MessageKey, Moment, People, Run, Source};
use crate::Place;

pub(super) const PREFIX: &str = "[progress] ";

/// How late a sign of work may be: the typing indicator lasts 5 s.
const SIGN_WITHIN: Duration = Duration::from_secs(6);

#[derive(Default)]
pub(super) struct Progress {
    /// By the progress message itself.
    shown: BTreeMap<MessageKey, Standing>,
    /// When each place last showed that the bot is typing.
    pub typed: BTreeMap<Place, Duration>,
}

struct Standing {
    about: MessageKey,
    /// The edit since which it has said that the turn is running.
    at_work: Option<Moment>,
    /// It was deleted, or a fault refused an edit or may have held one up past the last.
    excused: bool,
}

impl Progress {
    pub fn excuse(&mut self, which: impl Fn(MessageKey) -> bool) {
        self.shown
            .iter_mut()
            .for_each(|(key, it)| it.excused |= which(*key));
    }

    pub fn has(&self, key: MessageKey) -> bool {
        self.shown.contains_key(&key)
    }

    pub fn owed(&self, owed: &mut Vec<Obligation>) {
        for since in self
            .shown
            .values()
            .filter(|it| !it.excused)
            .filter_map(|it| it.at_work)
        {
            owe!(
                owed,
                NoticesAreTrue,
                [since.at],
                "a progress message still says that its turn is running"
            );
        }
    }
}

impl People {
    /// As a person's turn ends, if nothing was wrong while it ran.
    pub(super) fn was_seen_at_work(&self, out: &mut Findings, source: &Source, run: &Run) {
        let Source::Message(key) = source else { return };
        let is_calm = self.faults.is_over_by(run.began.time, self.rules.patience);
        let Some(message) = self.messages.get(key).filter(|_| is_calm) else {
            return;
        };
        let due = (self.now.time).saturating_sub(SIGN_WITHIN + 4 * self.rules.slack);
        let typed = self.progress.typed.get(&message.place);
        require!(
            out,
            NoSilentWait,
            due < run.began.time || typed.is_some_and(|at| *at >= due),
            [run.began.at],
            "the agent was at work on {}, and the topic did not show typing",
            Quoted(&run.text)
        );
        let mut shown = self.progress.shown.values();
        require!(
            out,
            NoSilentWait,
            due < run.began.time + self.rules.progress_after
                || shown.any(|it| self.turn_of(it.about) == self.turn_of(*key)),
            [run.began.at],
            "the long turn of {} had no progress message",
            Quoted(&run.text)
        );
    }

    pub(super) fn progress_shown(
        &mut self,
        out: &mut Findings,
        own: MessageKey,
        about: Option<MessageKey>,
    ) {
        let about = about.filter(|key| !self.runs_of(&Source::Message(*key)).is_empty());
        require!(
            out,
            NoticesAreTrue,
            about.is_some(),
            [],
            "a progress message quotes no message that has run"
        );
        let standing = |about| {
            (
                own,
                Standing {
                    about,
                    at_work: None,
                    excused: false,
                },
            )
        };
        self.progress.shown.extend(about.map(standing));
    }

    /// Whether it says how long the turn has run, and rightly if nothing has gone wrong.
    fn tells_the_time(&self, text: &str, running: Option<&Run>) -> bool {
        let said = text
            .split_once("At work for ")
            .and_then(|(_, rest)| humantime::parse_duration(rest.split(['.', ':']).next()?).ok());
        let known = running.filter(|_| self.faults.is_untroubled());
        said.is_some_and(|said| {
            known.is_none_or(|run| {
                let lasted = self.now.time - run.began.time;
                said.abs_diff(lasted) <= SIGN_WITHIN + 4 * self.rules.slack
            })
        })
    }

    pub(super) fn progress_edited(&mut self, out: &mut Findings, own: MessageKey, text: &str) {
        let (about, ended) = (self.progress.shown[&own].about, text.contains("has ended"));
        let running = self
            .runs_of(&Source::Message(about))
            .iter()
            .find(|it| self.is_at_work(it));
        require!(
            out,
            NoticesAreTrue,
            text.starts_with(PREFIX)
                && (ended || self.tells_the_time(text, running))
                && (!ended || running.is_none() || self.messages[&about].forgotten > 0),
            [running.map(|it| it.began.at)],
            "a progress message was changed to {text:?}, which is not true"
        );
        let at_work = Some(self.now).filter(|_| !ended);
        self.progress
            .shown
            .entry(own)
            .and_modify(|it| it.at_work = at_work);
    }
}
