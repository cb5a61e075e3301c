//! `/stop` ends the turn that its sender meant: the oldest whose answer had not shown. It ends no other.

use pinfall_core::ledger::Quoted;
use pinfall_core::require;

use super::messages::Message;
use super::{End, Findings, Invariant, MessageKey, People, Run, Source};

/// What the answer to a `/stop` claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Taken,
    TooLate,
    NoTurn,
}

impl People {
    fn is_stop(&self, message: &Message) -> bool {
        matches!(self.command(&message.first().text), Some(("stop", _)))
            && message.extras.file.is_none()
    }

    /// The other messages of one's session. Where the chat has not named a topic's session, `perhaps` decides.
    fn in_session_with(
        &self,
        key: MessageKey,
        perhaps: bool,
    ) -> impl Iterator<Item = (MessageKey, &Message)> {
        let session = move |it: &Message| {
            self.topics
                .get(&it.place)
                .and_then(|it| it.session.as_ref())
        };
        let own = &self.messages[&key];
        let all = self.messages.iter().map(|(key, it)| (*key, it));
        all.filter(move |(other, it)| {
            let same = session(own)
                .zip(session(it))
                .map_or(perhaps, |(ours, theirs)| ours == theirs);
            *other != key && other.0 == key.0 && (it.place == own.place || same)
        })
    }

    /// Whether some `/stop` can have meant it, and has not been spent on another.
    pub(super) fn was_meant_by_a_stop(&self, key: MessageKey) -> bool {
        let answered_after = |stop: MessageKey| {
            self.in_session_with(key, false).any(|(earlier, it)| {
                let ran = !self.runs_of(&Source::Message(earlier)).is_empty();
                let in_turn = it.struck.is_none()
                    && !self.was_rejected(earlier)
                    && self.reply_to(earlier).is_none_or(|it| !it.refused);
                earlier < key && ran && in_turn && it.first_shown > Some(stop.1)
            })
        };
        let stops = || {
            self.in_session_with(key, true)
                .filter(|(_, it)| self.is_stop(it))
        };
        let spent = self
            .in_session_with(key, false)
            .filter(|(_, it)| it.was_stopped());
        stops().map(|(_, it)| 1 + it.forgotten).sum::<usize>() > spent.count()
            && stops().any(|(stop, it)| {
                it.from.is_none() || stop > key && self.is_authorised(it) && !answered_after(stop)
            })
    }

    /// The turn that has been running since before the gateway had a `/stop`.
    fn running_since_before(&self, stop: MessageKey) -> Option<MessageKey> {
        let handed = self.messages[&stop].first().handed.at;
        let mut earlier = self
            .in_session_with(stop, false)
            .filter(|(key, it)| *key < stop && it.from.is_some());
        let runs = |key| self.runs.get(&Source::Message(key)).into_iter().flatten();
        earlier.find_map(|(key, _)| {
            runs(key)
                .any(|it| it.began.at < handed && self.is_at_work(it))
                .then_some(key)
        })
    }

    pub(super) fn stop_is_true(&self, claim: Stop, stop: MessageKey) -> bool {
        let running = self.running_since_before(stop);
        let mut earlier = self
            .in_session_with(stop, true)
            .filter(|(key, it)| *key < stop || it.from.is_none());
        self.is_stop(&self.messages[&stop])
            && match claim {
                Stop::Taken => earlier.next().is_some(),
                Stop::TooLate => earlier.any(|(key, _)| running.is_none_or(|it| key != it)),
                Stop::NoTurn => running.is_none(),
            }
    }

    /// Its sender has read that the turn is being stopped.
    pub(super) fn stop_taken(&mut self, stop: MessageKey) {
        // A retry goes to the back of the queue, and is still the oldest.
        let awaits_retry = |key| {
            let last = self.runs_of(&Source::Message(key)).last();
            last.and_then(Run::ending) == Some(&End::Failure { earns_retry: true })
        };
        let meant = self.running_since_before(stop);
        let meant = meant.filter(|key| {
            !self
                .in_session_with(*key, true)
                .any(|(it, _)| awaits_retry(it))
        });
        let runs = meant.and_then(|key| self.runs.get_mut(&Source::Message(key)));
        if let Some(run) = runs.and_then(|it| it.last_mut()) {
            run.told_to_stop.get_or_insert(self.now);
        }
    }

    pub(super) fn ended_by_itself(&self, out: &mut Findings, run: &Run) {
        let outlasted = run.told_to_stop.filter(|told| {
            self.faults.calm_since().is_some_and(|it| it < told.time)
                && told.time + 4 * self.rules.slack < self.now.time
        });
        require!(
            out,
            NoticesAreTrue,
            outlasted.is_none(),
            [outlasted.map(|it| it.at)],
            "the agent worked on {} to its end, though the chat was told that it is being stopped",
            Quoted(&run.text)
        );
    }
}
