//! A progress message belongs to a turn that ran, shows once, and does not outlast the truth.

use std::collections::BTreeMap;

use pinfall_core::judge::Obligation;
use pinfall_core::{owe, require};

use super::{Findings, Invariant, MessageKey, Moment, People, Source};

pub(super) const PREFIX: &str = "[progress] ";

/// By the progress message itself.
#[derive(Default)]
pub(super) struct Progress(BTreeMap<MessageKey, Standing>);

struct Standing {
    about: MessageKey,
    /// The edit since which it has said that the turn is running.
    at_work: Option<Moment>,
    /// It was deleted, or a fault refused an edit or may have held one up past the last.
    excused: bool,
}

impl Progress {
    pub fn excuse(&mut self, which: impl Fn(MessageKey) -> bool) {
        self.0
            .iter_mut()
            .for_each(|(key, it)| it.excused |= which(*key));
    }

    pub fn has(&self, key: MessageKey) -> bool {
        self.0.contains_key(&key)
    }

    pub fn owed(&self, owed: &mut Vec<Obligation>) {
        for since in self
            .0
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
        self.progress.0.extend(about.map(standing));
    }

    pub(super) fn progress_edited(&mut self, out: &mut Findings, own: MessageKey, text: &str) {
        let (about, ended) = (self.progress.0[&own].about, text.contains("has ended"));
        let running = self
            .runs_of(&Source::Message(about))
            .iter()
            .find(|it| self.is_at_work(it));
        require!(
            out,
            NoticesAreTrue,
            text.starts_with(PREFIX)
                && (!ended || running.is_none() || self.messages[&about].forgotten > 0),
            [running.map(|it| it.began.at)],
            "a progress message was changed to {text:?}, which is not true"
        );
        let at_work = Some(self.now).filter(|_| !ended);
        self.progress
            .0
            .entry(own)
            .and_modify(|it| it.at_work = at_work);
    }
}
