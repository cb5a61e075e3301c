//! The leader's work on one session's topic: creation, then header, then title.

use super::record::{Header, Record};
use super::{Entry, claims, creation, header, title};
use crate::bus::call_log::Place;
use crate::bus::{Leader, Next};
use crate::env::{Guard, Guards, Op, Recovery, Tx};
use crate::ids::SessionId;
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::telegram::Outcome;

/// Sessions for which [`step`] has something to do.
pub(crate) fn due(tx: &Tx, guards: Guards) -> TxResult<Vec<SessionId>> {
    Ok(tx.values(
        "SELECT s.session FROM sessions AS s
         LEFT JOIN topics AS t ON t.session = s.session AND retired = 0
         WHERE NOT closed AND subscribed AND CASE
             WHEN lifecycle ISNULL OR lifecycle NOT IN ('active', 'grace', 'quarantined') THEN 1
             ELSE ?1 AND lifecycle IN ('active', 'grace') AND NOT missing AND (header != 'pinned'
                 OR problem NOTNULL OR reassert > reasserted
                 OR title_owner = 'gateway' AND t.title IS NOT s.title)
         END
         UNION ALL SELECT session FROM claims WHERE state = 'open'",
        [guards.on(Guard::ResumeHeaderWork)],
    )?)
}

pub(crate) async fn step(leader: &Leader, session: &SessionId) -> Result<Next> {
    let id = session.clone();
    let read = move |tx: &Tx| {
        let entry = Entry::load(tx, &id)?;
        Ok((
            entry.usable(tx)?.cloned(),
            claims::open_for(tx, &id)?,
            entry,
        ))
    };
    let (record, claim, entry) = leader.read(read).await?;
    if let Some(claim) = claim {
        return creation::resume(leader, claim).await;
    }
    if entry.wants_topic() {
        return creation::claim(leader, session).await;
    }
    let Some(record) = record.filter(|record| !record.missing) else {
        return Ok(Next::Done);
    };
    let header = match record.header {
        Header::Owed => header::send(leader, &entry, &record).await,
        Header::Sent => header::pin(leader, &entry, &record).await,
        Header::Pinned => return title::apply(leader, &entry, &record).await,
    };
    // Without the right to pin, the header never finishes, and the title must not wait for it.
    if header.is_err() {
        title::apply(leader, &entry, &record).await?;
    }
    header
}

/// Applies `change` to a record that was read before a call to Telegram. If the revision has moved
/// meanwhile, it applies to the fresh record instead, provided that is still live.
pub(super) async fn revise(
    leader: &Leader,
    op: Op,
    read: &Entry,
    change: impl FnOnce(&mut Record) + Send + 'static,
) -> Result<()> {
    let (mut entry, guards) = (read.clone(), leader.env().guards());
    let write = move |tx: &Tx| {
        let id = entry.record.as_ref().map(|record| record.id.clone());
        let fresh = Entry::load(tx, &entry.session.id)?;
        let stale = fresh.session.revision != entry.session.revision;
        if guards.on(Guard::RevisionCompare) {
            entry = fresh;
        }
        if let Some(record) = entry
            .live_mut()
            .filter(|record| Some(&record.id) == id.as_ref())
        {
            change(record);
            entry.store(tx)?;
        }
        Ok(stale)
    };
    if leader.write(op, write).await? {
        leader.env().probe.recovered(Recovery::RevisionConflict);
    }
    Ok(())
}

/// What follows a retry-safe call that did not succeed.
pub(super) async fn setback<T>(
    leader: &Leader,
    op: Op,
    read: &Entry,
    outcome: Outcome<T>,
) -> Result<Next> {
    match &outcome {
        Outcome::Flood(wait) => return Ok(Next::After(*wait)),
        Outcome::Refused(error) => {
            let (missing, problem) = (error.is_missing_topic(), Some(error.description.clone()));
            let note = move |record: &mut Record| {
                record.missing |= missing;
                record.problem = problem;
            };
            revise(leader, op, read, note).await?;
        }
        _ => {}
    }
    Refusal::Unavailable.err(outcome.diagnostic())
}

/// Telegram says that the topic at `place` does not exist.
pub(crate) fn flag_missing(tx: &Tx, session: &SessionId, place: Place) -> TxResult<()> {
    let mut entry = Entry::load(tx, session)?;
    match entry.live_mut() {
        Some(record) if record.place() == place && !record.missing => {
            record.missing = true;
            entry.store(tx)
        }
        _ => Ok(()),
    }
}
