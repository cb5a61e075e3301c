//! A turn at work shows as one. A progress message belongs to a turn that ran, shows once, and does not outlast the truth.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use pinfall_core::judge::Obligation;
use pinfall_core::ledger::Quoted;
use pinfall_core::{owe, require};

use super::{Findings, Invariant, InvocationId, MessageKey, Moment, People, Run, Source};
use crate::Place;

pub(super) const PREFIX: &str = "[progress] ";

/// How late a sign of work may be: the typing indicator lasts 5 s.
const SIGN_WITHIN: Duration = Duration::from_secs(6);
/// How many times within that are far more than it takes.
const NEEDLESS_TYPING: usize = 5;
/// The manual says about 16 s.
const BETWEEN_EDITS: RangeInclusive<Duration> = Duration::from_secs(12)..=Duration::from_secs(21);

#[derive(Default)]
pub(super) struct Progress {
    /// By the progress message itself.
    shown: BTreeMap<MessageKey, Standing>,
    /// When each place showed that the bot is typing.
    typed: BTreeMap<Place, Vec<Duration>>,
    /// When the bot last posted in each place, which clears the indicator, or found it shut.
    pub cleared: BTreeMap<Place, Duration>,
    /// When each agent that never returned was ended.
    pub stopped: BTreeMap<InvocationId, Duration>,
}

struct Standing {
    about: MessageKey,
    says: Says,
    since: Moment,
    /// It was deleted, or a fault refused an edit or may have held one up past the last.
    excused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Says {
    /// Words that stay true.
    TakesAWhile,
    AtWork,
    Ended,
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

    pub fn owed(&self, owed: &mut Vec<Obligation>, is_untroubled: bool) {
        for standing in self.shown.values().filter(|it| !it.excused) {
            if standing.says == Says::AtWork || standing.says == Says::TakesAWhile && is_untroubled
            {
                owe!(
                    owed,
                    NoticesAreTrue,
                    [standing.since.at],
                    "a progress message does not say that its turn has ended"
                );
            }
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
        let typed = (self.progress.typed.get(&message.place)).and_then(|it| it.last());
        require!(
            out,
            NoSilentWait,
            due < run.began.time || typed.is_some_and(|at| *at >= due),
            [run.began.at],
            "the agent was at work on {}, and the topic did not show typing",
            Quoted(&run.text)
        );
        let mut shown = self.progress.shown.values();
        let shown = shown.find(|it| self.turn_of(it.about) == self.turn_of(*key));
        let is_fresh = |it: &Standing| {
            let since = it.since.time.max(run.began.time);
            it.excused || due < since + *BETWEEN_EDITS.end() || !self.faults.is_untroubled()
        };
        require!(
            out,
            NoSilentWait,
            due < run.began.time + self.rules.progress_after || shown.is_some_and(is_fresh),
            [run.began.at],
            "the long turn of {} had no progress message, or a stale one",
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
        let Some(about) = about else { return };
        let has_lasted = |run: &Run| {
            let until = run.end.as_ref().map_or(self.now, |(_, ended)| *ended);
            until.time + self.rules.slack >= run.began.time + self.rules.progress_after
        };
        require!(
            out,
            NoticesAreTrue,
            !self.faults.is_untroubled()
                || self.runs_of(&Source::Message(about)).iter().any(has_lasted),
            [],
            "a progress message comes before `progress-after`"
        );
        let standing = Standing {
            about,
            says: Says::TakesAWhile,
            since: self.now,
            excused: false,
        };
        self.progress.shown.insert(own, standing);
    }

    /// The bot types only for a turn that runs, and no more often than it takes to keep that showing.
    pub(super) fn typing_shown(&mut self, out: &mut Findings, place: Place, written: Duration) {
        let times = self.progress.typed.entry(place).or_default();
        times.push(written);
        let earlier = times.iter().nth_back(NEEDLESS_TYPING - 1).copied();
        let earlier = earlier.filter(|it| Some(it) > self.progress.cleared.get(&place));
        if !self.faults.is_untroubled() {
            return;
        }
        let slack = 4 * self.rules.slack;
        let runs = self.runs.iter().filter(|(source, _)| {
            matches!(source, Source::Message(key) if self.messages.get(key).is_none_or(|it| it.place == place))
        });
        let lately = |run: &&Run| {
            let stopped = self.progress.stopped.get(&run.id);
            let ended = run.end.as_ref().map(|(_, ended)| &ended.time).or(stopped);
            ended.is_none_or(|ended| *ended + slack >= written)
        };
        let began = runs
            .flat_map(|(_, runs)| runs)
            .filter(lately)
            .map(|it| it.began.time)
            .max();
        let is_needless = (earlier.zip(began))
            .is_some_and(|(earlier, began)| began < earlier && written < earlier + SIGN_WITHIN);
        require!(
            out,
            NoticesAreTrue,
            !is_needless && (began.is_some() || self.odd_input),
            [],
            "the bot shows typing where no turn is running, or far too often"
        );
    }

    /// Whether it says how long the turn has run, and rightly if nothing has gone wrong.
    fn tells_the_time(&self, text: &str, running: Option<&Run>) -> bool {
        let said = text
            .split_once("At work for ")
            .and_then(|(_, rest)| humantime::parse_duration(rest.split(['.', ':']).next()?).ok());
        // A retry may have begun since the gateway looked.
        let is_known = |run: &&Run| run.began.time + 4 * self.rules.slack < self.now.time;
        let known = running.filter(|it| is_known(it) && self.faults.is_untroubled());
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
        let Standing { says, since, .. } = self.progress.shown[&own];
        let gap = self.now.time - since.time + 4 * self.rules.slack;
        require!(
            out,
            NoticesAreTrue,
            ended
                || says != Says::AtWork
                || gap >= *BETWEEN_EDITS.start()
                || !self.faults.is_untroubled(),
            [since.at],
            "a progress message is edited far more often than the manual says"
        );
        let says = if ended { Says::Ended } else { Says::AtWork };
        (self.progress.shown.entry(own)).and_modify(|it| (it.says, it.since) = (says, self.now));
    }
}
