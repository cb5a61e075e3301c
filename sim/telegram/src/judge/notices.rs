//! `notices-are-true`: a notice is one that the manual lists, says what to do next, and is true.

use std::time::Duration;

use super::messages::Message;
use super::stops::Stop;
use super::{End, MessageKey, Moment, People, Run, Source, name_of};
use super::{Findings, Invariant};
use crate::{MessageId, Place};
use pinfall_core::ledger::Quoted;
use pinfall_core::require;

/// A notice can be this far behind what it tells of.
const NOTICE_LAG: Duration = Duration::from_secs(3);

/// What a notice claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notice {
    /// With the cause that it names, if that is something that happened to the session.
    DidNotRun(Option<Cause>),
    Failed,
    Interrupted,
    Stopped,
    /// A `/stop` ended its turn, or came before it.
    StoppedOnRequest {
        began: bool,
    },
    /// The answer to a `/stop`.
    Stop(Stop),
    Afresh,
    Lost,
    NotPosted,
    Waiting(Obstacle),
    EditNotUsed,
    Done,
    NotTaken,
    Status {
        is_idle: bool,
    },
    Help,
}

/// Why a session may turn a message away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A client closed or detached it.
    Closing,
    /// It was unsubscribed, or asked to another topic.
    Leaving,
    /// The harness damaged its record, or a receipt.
    Damage,
    /// More updates waited than the gateway keeps.
    Crowding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Obstacle {
    Question,
    Interruption,
    Node,
    Other,
}

impl Notice {
    /// Reads `Claim: reason`, with what to do next on a line of its own.
    pub fn read(words: &str) -> Option<Self> {
        let (said, _next) = words.rsplit_once('\n')?;
        let (claim, reason) = said.split_once(": ")?;
        let causes = [
            ("is closed", Cause::Closing),
            ("has left", Cause::Leaving),
            ("damaged", Cause::Damage),
            ("too many messages", Cause::Crowding),
        ];
        let obstacles = [
            ("question", Obstacle::Question),
            ("interrupted", Obstacle::Interruption),
            ("node", Obstacle::Node),
        ];
        let stops = [
            ("the turn is being stopped", Stop::Taken),
            ("nothing was stopped", Stop::TooLate),
            ("nothing that was asked", Stop::NoTurn),
        ];
        let stop = stops
            .into_iter()
            .find(|(words, _)| reason.starts_with(words));
        Some(match claim {
            "Did not run" | "Stopped" if reason.starts_with("/stop") => Self::StoppedOnRequest {
                began: claim == "Stopped",
            },
            "Afresh" => Self::Afresh,
            "Lost" => Self::Lost,
            "Did not run" => Self::DidNotRun(named_in(reason, causes)),
            "Not taken" => Self::NotTaken,
            "Failed" => Self::Failed,
            "Interrupted" => Self::Interrupted,
            "Stopped" => Self::Stopped,
            "Not posted" => Self::NotPosted,
            "Waiting" => Self::Waiting(named_in(reason, obstacles).unwrap_or(Obstacle::Other)),
            "Edit not used" => Self::EditNotUsed,
            "Done" => stop.map_or(Self::Done, |(_, it)| Self::Stop(it)),
            "Status" => Self::Status {
                is_idle: reason.contains("No turn is running"),
            },
            "Help" => Self::Help,
            _ => return None,
        })
    }

    /// Whether it says what became of the message.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Waiting(_) | Self::EditNotUsed | Self::Afresh)
    }
}

pub(super) fn names_afresh(words: &str, session: &str) -> bool {
    Notice::read(words) == Some(Notice::Afresh) && words.contains(&format!(" {session},"))
}

fn named_in<T, const N: usize>(reason: &str, names: [(&str, T); N]) -> Option<T> {
    let mut names = names.into_iter();
    names.find_map(|(words, named)| reason.contains(words).then_some(named))
}

impl People {
    pub(super) fn forgetful_runs(&self) -> impl Iterator<Item = (&Source, &Run)> {
        self.forgetful.iter().filter_map(|id| {
            let source = self.sources.get(id)?;
            Some((
                source,
                self.runs_of(source).iter().find(|run| run.id == *id)?,
            ))
        })
    }

    /// Whether a crash or a move can have taken an agent away from its turn.
    fn may_have_been_interrupted(&self) -> bool {
        self.faults.any_ended_since(Default::default())
            || self.moves_asked && self.runs.values().flatten().any(|it| it.waits)
    }

    pub(super) fn notice_shown(
        &mut self,
        out: &mut Findings,
        words: &str,
        (place, id): (Place, MessageId),
        about: Option<MessageKey>,
        is_late: bool,
    ) {
        out.saw("notices");
        let (notice, text) = (Notice::read(words), Quoted(words));
        let (Some(notice), Some(key)) = (notice, about) else {
            // A producer's turn has no message to quote, and a reaction none of a person's.
            self.output.unquoted.push((words.into(), self.now.time));
            let interrupted =
                notice == Some(Notice::Interrupted) && self.may_have_been_interrupted();
            let afresh = self
                .forgetful_runs()
                .any(|(_, run)| names_afresh(words, &run.session));
            return require!(
                out,
                NoticesAreTrue,
                interrupted || afresh || notice.is_some() && self.odd_input,
                [],
                "the notice {text} does not say what became of which message, and what to do next"
            );
        };
        let message = &self.messages[&key];
        let (sent, topic) = (message.first().handed.at, self.topics.get(&message.place));
        let shut = topic.is_some_and(|topic| topic.shut || topic.closed_by_bot);
        require!(
            out,
            RightRecipient,
            self.may_answer(key.1, message) && (place == message.place || shut)
                || message.from.is_none(),
            [sent],
            "the notice {text} shows in another place than its message, or that was not for the bot"
        );
        let last = self.runs_of(&Source::Message(key)).last();
        require!(
            out,
            NoticesAreTrue,
            message.from.is_none() || message.forgotten > 0 || self.is_true(notice, key, last),
            [sent, last.map(|run| run.began.at)],
            "{} got the notice {text}, which is not true of it",
            Quoted(&message.first().text)
        );
        if let Notice::Waiting(obstacle) = notice {
            // A word from the session shows that its node was back, so a later message may hear anew.
            let stands = |(told, it): (MessageKey, &Message)| {
                let word = self.output.last_word.get(&it.place);
                it.notices.iter().any(|(said, when)| {
                    let was_back = word.is_some_and(|word| when.at < word.at);
                    *said == notice && !(obstacle == Obstacle::Node && was_back && told < key)
                })
            };
            // One that a fault held up can land behind the notice that took its place.
            require!(
                out,
                NoticesAreTrue,
                !self.told_to_wait(message.place).any(stands)
                    || is_late && self.service(key).is_some()
                    || message.from.is_none()
                    || message.forgotten > 0,
                [sent],
                "the topic hears {text} again, while the last such notice stands"
            );
        }
        if notice == Notice::Stop(Stop::Taken) {
            self.stop_taken(key);
        }
        if let Some(message) = self.messages.get_mut(&key) {
            message.first_shown = message.first_shown.or(notice.is_final().then_some(id));
            if let Notice::Waiting(_) = notice {
                message.last_told_to_wait = Some(id);
            }
            message.notices.push((notice, self.now));
        }
    }

    /// Whether nothing has gone wrong, and one turn of the session has run from well before `since` on.
    fn has_been_at_work(&self, session: Option<&str>, since: Duration) -> bool {
        let is_it = |run: &Run| {
            session == Some(&*run.session)
                && run.end.is_none()
                && self.is_at_work(run)
                && run.began.time + NOTICE_LAG + 4 * self.rules.slack < since
        };
        self.faults.is_untroubled() && self.runs.values().flatten().any(is_it)
    }

    fn is_true(&self, notice: Notice, key: MessageKey, last: Option<&Run>) -> bool {
        let message = &self.messages[&key];
        let topic = self.topics.get(&message.place);
        let session = topic.and_then(|topic| topic.session.as_deref());
        let happened =
            |cause| session.is_none_or(|it| self.causes.contains(&(name_of(it).into(), cause)));
        let no_prompt = |text: &str| self.prompt(text).is_empty() && message.extras.file.is_none();
        // A command takes effect once.
        let is_first = !message.notices.iter().any(|(it, _)| {
            matches!(
                it,
                Notice::Done | Notice::Stop(_) | Notice::Status { .. } | Notice::Help
            )
        });
        let for_no_turn = message.answers || message.versions.iter().any(|it| no_prompt(&it.text));
        let is = |command| {
            let mut versions = message.versions.iter();
            versions.any(|it| {
                self.command(&it.text)
                    .is_some_and(|(name, _)| name == command)
            })
        };
        let asks_for_words =
            !message.answers && message.edits() == 0 && (is("status") || is("help"));
        let ending = last.and_then(Run::ending);
        match notice {
            Notice::NotTaken => !asks_for_words && self.is_true(Notice::DidNotRun(None), key, last),
            Notice::Help => is("help") && is_first,
            Notice::Status { is_idle } => {
                is("status")
                    && is_first
                    && !(is_idle && self.has_been_at_work(session, message.first().handed.time))
            }
            Notice::DidNotRun(Some(Cause::Crowding)) => {
                last.is_none() && self.was_crowded(message.first().handed)
            }
            Notice::Lost => self.faults.any_disk_lost(),
            Notice::DidNotRun(cause) => {
                let restores = matches!(self.command(&message.first().text), Some(("restore", _)));
                let unserved = session.is_none()
                    || topic.is_none_or(|it| it.served_from.is_none_or(|id| key.1 < id));
                let justified = for_no_turn
                    || self.cannot_be_given(message)
                    || restores
                    || unserved
                    || cause.is_some_and(happened);
                last.is_none() && justified
            }
            Notice::Failed => matches!(ending, Some(End::Failure { .. })),
            Notice::Interrupted => match (last, ending) {
                (Some(run), None | Some(End::Reply(_))) => {
                    self.faults.end_of(run.process).is_some()
                        && self.parts_shown(key).next().is_none()
                }
                (Some(run), Some(End::Question)) if run.waits && self.moves_asked => true,
                // It may have died between deciding to run the agent and doing so.
                _ => (self.faults)
                    .any_ended_since(last.map_or(message.first().handed, |it| it.began)),
            },
            Notice::Stopped => {
                matches!(ending, Some(End::Question | End::Failure { .. }))
                    && happened(Cause::Closing)
            }
            Notice::NotPosted => self.reply_to(key).is_some_and(|reply| reply.refused),
            Notice::Waiting(obstacle) => self.has_existed(obstacle, session),
            Notice::EditNotUsed => {
                let mut edits = message.versions.iter().rev().take(message.edits());
                // The same words that ran can also have come, later, with the message itself.
                let first = message.first();
                let unused = edits.any(|it| {
                    last.is_none_or(|run| !self.gave(run, &it.text))
                        || it.text == first.text && it.handed.at < first.handed.at
                });
                unused || message.struck.is_some() || self.is_beyond_recall(message)
            }
            Notice::StoppedOnRequest { began } => {
                (began == last.is_some()
                    || began && self.faults.any_ended_since(message.first().handed))
                    && self.parts_shown(key).next().is_none()
                    && self.was_meant_by_a_stop(key)
            }
            Notice::Stop(claim) => is_first && self.stop_is_true(claim, key),
            Notice::Afresh => self
                .forgetful_runs()
                .any(|(it, _)| *it == Source::Message(key)),
            Notice::Done => for_no_turn && is_first && !asks_for_words,
        }
    }

    /// Whether the updates that had not begun to run by then were more than the gateway keeps.
    pub(super) fn was_crowded(&self, then: Moment) -> bool {
        let had_run = |serial| {
            let runs = self
                .source_of(serial)
                .map_or(&[][..], |it| self.runs_of(&it));
            runs.first().is_some_and(|run| run.began.at < then.at)
        };
        let waiting = || {
            self.updates
                .iter()
                .filter(|(serial, (_, handed))| handed.is_some() && !had_run(**serial))
        };
        waiting().count() > self.rules.backlog_updates
            || waiting()
                .map(|(_, (update, _))| update.json.len())
                .sum::<usize>()
                > self.rules.backlog_bytes
    }

    fn has_existed(&self, obstacle: Obstacle, session: Option<&str>) -> bool {
        match obstacle {
            Obstacle::Question => self.runs.values().flatten().any(|run| {
                run.ending() == Some(&End::Question) && session.is_none_or(|it| *it == *run.session)
            }),
            Obstacle::Interruption => self.may_have_been_interrupted(),
            Obstacle::Node => !self.faults.is_untroubled(),
            Obstacle::Other => !self.has_been_at_work(session, self.now.time),
        }
    }

    /// A notice that a message did not run, or will not run again, stays true.
    pub(super) fn contradict_notices(&self, out: &mut Findings, key: MessageKey) {
        let Some(message) = self.messages.get(&key).filter(|it| it.forgotten == 0) else {
            return;
        };
        let told = message.notices.iter().find(|(notice, _)| notice.is_final());
        require!(
            out,
            NoticesAreTrue,
            told.is_none(),
            [told.map(|(_, when)| when.at)],
            "{} runs after a notice said that it would not",
            Quoted(&message.first().text)
        );
    }
}
