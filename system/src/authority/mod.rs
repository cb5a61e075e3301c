//! The store that all nodes share: its schema, its identity, and the fence on leaders' writes.

pub(crate) mod audit;
pub(crate) mod nodes;

use crate::env::{Guard, Guards, Tx};
use crate::ids::{Epoch, UserId};
use crate::protocol::Refusal;
use crate::runtime::TxResult;

/// One script per format version.
pub(crate) const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// Returns the authority's random identity, fixing it and the bot on first use.
pub(crate) fn identify(tx: &Tx, fresh: &str, bot: UserId) -> TxResult<String> {
    tx.run(
        "INSERT OR IGNORE INTO identity VALUES (1, ?, ?)",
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
