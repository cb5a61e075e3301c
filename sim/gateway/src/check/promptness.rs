//! `no-needless-wait`, for work: while nothing is wrong, each step follows the last at once.
//!
//! Sweeps and retries find whatever was forgotten, so only the time shows that something was.

use crate::check::prelude::*;

/// How much later a paste or an album may start.
const PASTE_WAIT: Duration = Duration::from_secs(3);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Promptness {
    sessions: BTreeMap<SessionId, Watch>,
    /// A client's latest request.
    asked: Duration,
    /// When a node last joined the bus.
    joined: Duration,
    /// The leader takes each of these in turn.
    journaled: Moment,
    routed: Moment,
    told: Moment,
}

#[derive(Default)]
struct Watch {
    /// The latest thing that happened to the session.
    active: Moment,
    is_held: bool,
    held_since: Duration,
    /// What was held up may be backing off until then.
    free_from: Duration,
}

impl Watch {
    fn is_free(&self, now: Duration) -> bool {
        !self.is_held && now >= self.free_from
    }

    fn set_held(&mut self, facts: &Facts, is_held: bool) {
        // A backoff goes on doubling through a hold that soon follows another.
        if self.is_free(facts.now) {
            self.held_since = facts.now;
        } else if self.is_held && !is_held {
            let backoff = facts.now - self.held_since + FIRST_BACKOFF;
            self.free_from = facts.now + backoff.min(facts.tuning.backoff_limit) + facts.slack;
        }
        self.is_held = is_held;
    }
}

#[derive(Clone, Copy)]
struct Step {
    what: &'static str,
    way: Way,
    /// It is what a session that is held waits for.
    ends_a_hold: bool,
}

#[derive(Clone, Copy)]
enum Way {
    /// Within the cluster.
    Inner,
    /// Like `Inner`, but a journal that has been full since this time can hold it up.
    Intake(Duration),
    /// Through Telegram, and so subject to its rate limit.
    Post,
    /// Like `Post`, but it takes only what nobody is waiting for.
    Chore,
}

impl Way {
    fn to(self, what: &'static str) -> Step {
        Step {
            what,
            way: self,
            ends_a_hold: false,
        }
    }

    fn to_free(self, what: &'static str) -> Step {
        Step {
            ends_a_hold: true,
            ..self.to(what)
        }
    }
}

impl Checker for Promptness {
    fn event(&mut self, facts: &Facts, _: &mut Findings, event: &Event) {
        match event {
            Event::Requested { .. } => self.asked = facts.now,
            Event::Invoked { id, .. }
            | Event::InvocationEnded { id, .. }
            | Event::AgentGone(id) => {
                if let Some(turn) = facts.clients.turns.get(id) {
                    self.touch(facts, &turn.turn.session);
                }
            }
            _ => {}
        }
    }

    fn file(&mut self, facts: &Facts, _: &mut Findings, file: &FileDelta) {
        self.touch(facts, &file.key.0);
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        if updated(&tx.nodes).any(|(old, new)| old.registration != new.registration)
            || facts.has_new_leader()
        {
            self.joined = facts.now;
        }
        self.judge_the_leader(facts, out, tx);
        for (session, step) in steps(facts, tx) {
            if let Some(watch) = self.sessions.get(session)
                && (watch.is_free(facts.now) || step.ends_a_hold)
            {
                self.judge(facts, out, watch.active, step);
            }
        }
        self.judge_offers(facts, out, tx);
        let changes_place = tx.topics.len() + tx.moves.len() + tx.rebinds.len() > 0
            || tx.sessions.len() + tx.mailboxes.len() > 0;
        for session in tx.rows.iter().filter_map(|row| session_of(facts, row)) {
            let watch = self.touch(facts, session);
            if changes_place {
                watch.set_held(facts, is_held(facts, session));
            }
        }
    }
}

impl Promptness {
    fn touch(&mut self, facts: &Facts, session: &SessionId) -> &mut Watch {
        let watch = self.sessions.entry(session.clone()).or_default();
        watch.active = facts.moment();
        watch
    }

    /// Whether nothing can have held up what became due at `since`.
    fn has_had_its_way(&self, facts: &Facts, since: Duration) -> bool {
        let leader = facts.leader().map(|it| facts.name(it.boot.node));
        let has_joined = |node| {
            let record = facts.authority.nodes.get(facts.name(node));
            record.is_some_and(|it| it.registration != 0 || Some(&it.node) == leader)
        };
        self.joined + facts.slack < since && facts.nodes().all(has_joined) && facts.is_calm(since)
    }

    fn judge(&self, facts: &Facts, out: &mut Findings, due: Moment, step: Step) {
        let bound = bound(facts);
        let since = due.time.max(self.asked);
        let is_paced = || facts.chat.is_near_the_limit(&facts.tuning, facts.now);
        let had_its_turn = || {
            let last = facts.chat.last_post().unwrap_or_default();
            facts.now <= last + reserve_gap(&facts.tuning) + bound
        };
        require!(
            out,
            NoNeedlessWait,
            facts.now <= since + bound
                || !self.has_had_its_way(facts, due.time)
                || match step.way {
                    Way::Inner => false,
                    Way::Intake(since) => may_have_been_crowded(facts, since),
                    Way::Post => is_paced() && had_its_turn(),
                    Way::Chore => is_paced(),
                },
            [due.at],
            "nothing was wrong, but the gateway waited {:?} to {}",
            facts.now - since,
            step.what
        );
    }

    fn judge_the_leader(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let later = |one: Moment, other: Moment| if one.at > other.at { one } else { other };
        if let Some(row) = inserted(&tx.journal).next() {
            if let Some(update) = facts.chat.journaled(row.sequence) {
                let due = later(update.queued, self.journaled);
                let way = Way::Intake(update.queued.time);
                self.judge(facts, out, due, way.to("take an update"));
            }
            self.journaled = facts.moment();
        }
        let is_routed =
            |row: &JournalEntry| row.session.is_some() || row.state == JournalState::Settled;
        for (old, _) in updated(&tx.journal).filter(|(old, new)| !is_routed(old) && is_routed(new))
        {
            let due = later(old.born, self.routed);
            self.judge(facts, out, due, Way::Inner.to("route an update"));
            self.routed = facts.moment();
        }
        for row in became(&tx.journal, |it| it.whole) {
            if let Some(watch) = row.session.as_ref().and_then(|it| self.sessions.get(it)) {
                let mut due = later(watch.active, self.routed);
                due.time += PASTE_WAIT;
                let way = Way::Intake(watch.active.time);
                self.judge(facts, out, due, way.to("find a paste whole"));
            }
        }
        for call in inserted(&tx.calls) {
            if let Some(notice) =
                notice_in(&call.request).and_then(|id| facts.authority.notices.get(&id))
            {
                let due = later(notice.born, self.told);
                self.judge(facts, out, due, Way::Post.to("send a notice"));
            }
        }
        if became(&tx.notices, |it| it.done).next().is_some() {
            self.told = facts.moment();
        }
    }

    fn judge_offers(&self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, row) in updated(&tx.journal).filter(|(old, new)| new.attempts > old.attempts) {
            let (Some(session), since) = (&row.session, facts.now.saturating_sub(facts.slack))
            else {
                continue;
            };
            let has_room = facts.owner(session).is_some_and(|owner| {
                (facts.mailbox(owner, session)).is_some_and(|it| it.time < since)
                    && !facts.may_have_been_full(owner, session, since)
            });
            let is_free = (self.sessions.get(session)).is_some_and(|it| it.is_free(facts.now));
            require!(
                out,
                NoNeedlessWait,
                !(has_room && is_free && self.has_had_its_way(facts, since)),
                [old.born.at],
                "nothing was wrong, but {session} did not take a message"
            );
        }
    }
}

/// A step can take two exchanges.
fn bound(facts: &Facts) -> Duration {
    (2 * facts.slack).saturating_sub(LEAST_SLACK)
}

/// Whether so many updates may have waited since then that the journal took no more.
fn may_have_been_crowded(facts: &Facts, since: Duration) -> bool {
    let since = since.saturating_sub(facts.tuning.poll_error_delay + facts.slack);
    let updates = facts.chat.updates.values();
    let waited = updates.filter(|update| {
        let row = update
            .sequence
            .and_then(|it| facts.authority.journal.get(&it));
        row.is_none_or(|it| it.state != JournalState::Settled || it.time >= since)
    });
    let (count, bytes) = waited.fold((0, 0), |(count, bytes), it| {
        (count + 1, bytes + it.update.json.len())
    });
    count > facts.tuning.journal_entries || bytes > facts.tuning.journal_bytes
}

/// The steps that a transaction takes for sessions, among those that need no timer.
fn steps<'a>(facts: &'a Facts, tx: &'a Tx) -> Vec<(&'a SessionId, Step)> {
    use Way::*;
    let mut steps = Vec::new();
    for turn in tx.admitted().filter(|it| !it.is_retry()) {
        let row = sequence_in(&turn.delivery).and_then(|it| facts.authority.journal.get(&it));
        if row.is_some_and(|it| it.attempts == 0) {
            steps.push((&turn.session, Inner.to("admit a message")));
        }
    }
    for (_, turn) in tx.progressed() {
        steps.push((&turn.session, Inner.to("take a turn further")));
    }
    for entry in written(&tx.outbox).map(|(_, new)| new) {
        if entry.state != EntryState::Sent && !tx.installs(&entry.session) {
            steps.push((&entry.session, Inner.to("pass a reply on")));
        }
    }
    for call in inserted(&tx.calls) {
        steps.extend(match kind_of(&call.request) {
            "out" => Some((&call.session, Post.to("send a reply"))),
            "part" | "note" => Some((&call.session, Post.to("send a question"))),
            "header" => Some((&call.session, Chore.to_free("send a header"))),
            _ => None,
        });
    }
    for (old, new) in written(&tx.decisions) {
        if old.is_none_or(|old| old.parts != new.parts) && !new.handed {
            steps.push((&new.session, Inner.to("put a question")));
        }
    }
    for outcome in inserted(&tx.outcomes).filter(|it| !tx.installs(&it.session)) {
        steps.push((&outcome.session, Inner.to("hand an answer over")));
    }
    let cleared =
        became(&tx.keyboards, |it| it.cleared).filter_map(|it| asker(facts, &it.decision));
    steps.extend(cleared.map(|session| (session, Chore.to("clear the buttons"))));
    for (old, new) in updated(&tx.topics) {
        if old.header != new.header {
            steps.push((&new.session, Chore.to_free("pin a header")));
        } else if old.title != new.title && new.title_owner == Maker::Gateway {
            steps.push((&new.session, Chore.to("set a title")));
        }
    }
    for (old, new) in updated(&tx.moves).filter(|(_, new)| new.phase != Phase::Aborted) {
        let was_open_to_it = facts
            .node(&new.target)
            .is_some_and(|it| !facts.was_drained(it));
        if old.finished == new.finished && was_open_to_it {
            steps.push((&new.session, Inner.to_free("take a move further")));
        }
    }
    let arrived = became(&tx.mailboxes, |it| it.fence == Fence::Installing);
    steps.extend(arrived.map(|it| (&it.session, Inner.to_free("install a session"))));
    steps
}

fn session_of<'a>(facts: &'a Facts, row: &'a Row) -> Option<&'a SessionId> {
    match row {
        Row::JournalEntry(it) => it.session.as_ref(),
        Row::StoredFile(it) => facts.authority.journal.get(&it.turn)?.session.as_ref(),
        Row::StagedChunk(it) => Some(&facts.authority.moves.get(&it.id)?.session),
        Row::Part(it) => asker(facts, &it.decision),
        Row::Note(it) => asker(facts, &it.decision),
        Row::Keyboard(it) => asker(facts, &it.decision),
        Row::Resolution(it) => asker(facts, &it.decision),
        Row::CallRecord(it) => Some(&it.session),
        Row::Rebind(it) => Some(&it.session),
        Row::Session(it) => Some(&it.session),
        Row::Topic(it) => Some(&it.session),
        Row::Decision(it) => Some(&it.session),
        Row::Move(it) => Some(&it.session),
        Row::Mailbox(it) => Some(&it.session),
        Row::Admission(it) => Some(&it.session),
        Row::StoredOutcome(it) => Some(&it.session),
        Row::AppliedCommand(it) => Some(&it.session),
        Row::OutboxEntry(it) => Some(&it.session),
        Row::Staging(it) => Some(&it.session),
        _ => None,
    }
}

fn asker<'a>(facts: &'a Facts, id: &DecisionId) -> Option<&'a SessionId> {
    Some(&facts.authority.decisions.get(id)?.session)
}
