//! `limits-hold`, for the journal: it reads past its limits only late, and then stops growing.

use crate::check::prelude::*;

/// How long the manual leaves updates with Telegram while the journal is full.
const FULL_PATIENCE: Duration = Duration::from_secs(60);
/// A message that is longer may be the first part of a paste.
const LONG_BYTES: usize = 2048;

#[derive(Default)]
pub(super) struct Room {
    /// The latest batch left the journal past its limit.
    overflows: bool,
    /// Since when every batch has, with no paste that needed the room.
    past_since: Option<Moment>,
}

impl Checker for Room {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        if facts.has_new_leader() {
            self.past_since = None;
        }
        if inserted(&tx.journal).next().is_some() {
            self.batch(facts, out, tx);
        }
        if let Some(since) = self.past_since {
            became(&tx.journal, |it| it.route == Some(Route::Topic))
                .filter(|it| is_plain(facts, it))
                .for_each(|row| routed_past_the_limit(facts, out, tx, row, since));
        }
    }
}

impl Room {
    fn batch(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let rows = facts.authority.journal.values();
        let open = Vec::from_iter(rows.filter(|it| it.state != JournalState::Settled));
        let bytes: usize = open.iter().map(|it| it.payload.len()).sum();
        let overflows =
            open.len() > facts.tuning.journal_entries || bytes > facts.tuning.journal_bytes;
        let overflowed = std::mem::replace(&mut self.overflows, overflows);
        let mut earlier = open.iter().filter(|it| it.born.at < facts.index).peekable();
        let patience = facts.machines.at_least(tx.by.node, FULL_PATIENCE);
        let oldest = earlier.peek().map(|it| it.born);
        let is_past =
            overflows && oldest.is_some() && !earlier.any(|it| !it.whole && may_go_on(it));
        self.past_since = is_past.then(|| self.past_since.unwrap_or(facts.moment()));
        require!(
            out,
            LimitsHold,
            !is_past || overflowed || oldest.is_some_and(|it| it.time + patience <= facts.now),
            [oldest.map(|it| it.at)],
            "the journal takes updates past its limit, though it has not been full for a minute"
        );
    }
}

/// Nothing else bounds the journal, while a session's node stays away.
fn routed_past_the_limit(
    facts: &Facts,
    out: &mut Findings,
    tx: &Tx,
    row: &JournalEntry,
    past: Moment,
) {
    let tuning = &facts.tuning;
    let span = |span| facts.machines.at_most(tx.by.node, span);
    // By then the leader has offered the oldest message, and heard that it was not taken.
    let patience = span(tuning.backoff_limit + tuning.offer_timeout) + facts.slack;
    let since = facts.now.saturating_sub(patience);
    let queue = || {
        let rows = facts.authority.journal.values();
        rows.filter(|it| it.session == row.session && it.lane == Some(Lane::Queue))
    };
    let oldest = queue().find(|it| it.state != JournalState::Settled);
    let takes_none = oldest.is_some_and(|it| it.born.time < since && is_plain(facts, it))
        && queue().all(|it| it.state != JournalState::Settled || it.time < since);
    let period = since.saturating_sub(span(tuning.backoff_limit))..=facts.now;
    let paths = [Path::Authority, Path::AuthorityLock];
    let leader_knows = past.time + facts.slack < facts.now
        && tx.leader.is_some_and(|it| it.began.time < since)
        && facts.machines.hit(tx.by, &paths, period).is_none();
    require!(
        out,
        LimitsHold,
        !(takes_none && leader_knows),
        [oldest.map(|it| it.born.at), past.at],
        "the journal is past its limit, yet keeps update {} for a session that is taking none",
        row.update_id
    );
}

fn may_go_on(row: &JournalEntry) -> bool {
    row.payload.len() > LONG_BYTES || row.payload.contains("media_group_id")
}

/// A message of words alone, which is whole in itself.
fn is_plain(facts: &Facts, row: &JournalEntry) -> bool {
    let update = facts.chat.journaled(row.sequence);
    update.is_some_and(|it| matches!(it.update.content, Content::Message { .. }))
        && row.lane == Some(Lane::Queue)
        && row.joined.is_none()
        && !may_go_on(row)
        && !row.payload.contains("file_id")
}
