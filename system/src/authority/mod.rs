//! The store that all nodes share: its schema, its identity, and the fence on leaders' writes.

pub(crate) mod audit;
pub(crate) mod nodes;

use crate::env::{Guard, Guards, Tx};
use crate::ids::{Epoch, UserId};
use crate::protocol::Refusal;
use crate::runtime::TxResult;

/// One script per format version.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("version-2.sql"),
    include_str!("version-3.sql"),
];

/// Returns the authority's random identity, fixing it and the bot on first use.
pub(crate) fn identify(tx: &Tx, fresh: &str, bot: UserId) -> TxResult<String> {
    tx.run(
        "INSERT OR IGNORE INTO identity (id, random, bot) VALUES (1, ?, ?)",
        (fresh, bot),
    )?;
    let (random, stored): (String, UserId) = tx.one("SELECT random, bot FROM identity", ())?;
    if stored != bot {
        // Another bot's update ids would be mistaken for duplicates.
        return Refusal::Incompatible.err(format!(
            "these stores belong to bot {stored}, but the token is for bot {bot}; \
             use the first bot's token, or give the new bot stores of its own"
        ));
    }
    Ok(random)
}

/// Refuses a write by a leader that has been superseded.
pub(crate) fn check_epoch(tx: &Tx, epoch: Epoch, guards: Guards) -> TxResult<()> {
    let holds = tx.exists(
        "SELECT 1 FROM lease WHERE epoch = ? AND NOT released",
        [epoch],
    )?;
    if !holds && guards.on(Guard::EpochFencedWrite) {
        return Refusal::StaleEpoch.err(format!("epoch {epoch} is over"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rusqlite::{Connection, ffi};

    use crate::mailbox;

    const ROWS: &str = "
        INSERT INTO journal (update_id, digest, payload, state, session, reason, awaited)
            VALUES (1, '', '{}', 'settled', 'a.1', 'custody', 1);
        INSERT INTO calls VALUES ('r', 'a.1', '', 1, 1, 'issued', 1, 1, 1, NULL, NULL, NULL, 1, NULL);
        INSERT INTO sessions (session, name, incarnation, owner, title) VALUES ('a.1', 'a', 1, 'n', '');
        INSERT INTO topics (record, session, chat, topic, binding, origin, created_at, epoch,
            lifecycle, retired, title_owner) VALUES ('t', 'a.1', 1, 1, 1, '', 0, 1, '', 0, '');
        INSERT INTO claims VALUES ('c', 'a.1', 'n', 1, 1, '', 0, 'done', NULL);
        INSERT INTO decisions (decision, session, request, parts) VALUES ('d', 'a.1', '{}', '[]');
        INSERT INTO moves VALUES ('m', 'a.1', 'n', 'o', 1, 0, 5, 'open', 0, 0);
        INSERT INTO admissions VALUES ('a.1', 1, 'k', 'd', '', '', NULL, 'terminal', NULL, NULL, '1');
        INSERT INTO outbox VALUES ('a.1', 1, 'd', 0, 'reply', 'hi', 1, 'sent', 0, 7, NULL, NULL, NULL);";

    #[test]
    fn both_schemas_refuse_a_row_that_may_not_follow_the_last() {
        let store = Connection::open_in_memory().unwrap();
        let both_have = "DROP TABLE doubts;";
        let scripts = [
            super::MIGRATIONS,
            &[both_have],
            mailbox::MIGRATIONS,
            &[ROWS],
        ]
        .concat();
        store.execute_batch(&scripts.concat()).unwrap();
        for write in [
            "UPDATE journal SET state = 'pending'",
            "UPDATE journal SET session = 'b.1'",
            "DELETE FROM journal",
            "UPDATE calls SET doubted = 0",
            "DELETE FROM sessions",
            "DELETE FROM topics",
            "UPDATE claims SET state = 'open'",
            "UPDATE decisions SET parts = '[1]'",
            "UPDATE moves SET deadline = 6",
            "UPDATE moves SET activated = 1",
            "UPDATE admissions SET input = 'other'",
            "UPDATE admissions SET result = '2'",
            "UPDATE outbox SET state = 'pending'",
        ] {
            let refused = store.execute(write, []).expect_err(write);
            let code = refused.sqlite_error().map(|error| error.extended_code);
            assert_eq!(code, Some(ffi::SQLITE_CONSTRAINT_TRIGGER), "{write}");
        }
    }
}
