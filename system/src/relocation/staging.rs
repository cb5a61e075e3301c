//! What a target has received of a move. Staging never executes.

use serde::de::DeserializeOwned;

use super::transfer::{Manifest, Part};
use crate::env::Tx;
use crate::ids::{MoveId, SessionId};
use crate::protocol::Refusal;
use crate::runtime::TxResult;

fn manifest(tx: &Tx, id: &MoveId, part: Part) -> TxResult<Option<Manifest>> {
    Ok(tx.first(
        "SELECT length, chunks, checksum FROM staging WHERE move = ? AND part = ?",
        (id, part),
    )?)
}

/// An identical repeat resumes.
pub(super) fn begin(
    tx: &Tx,
    id: &MoveId,
    session: &SessionId,
    part: Part,
    new: &Manifest,
) -> TxResult<()> {
    match manifest(tx, id, part)? {
        Some(earlier) if earlier == *new => Ok(()),
        Some(_) => Refusal::AdmissionConflict.err(format!("the {part}'s manifest has changed")),
        None => {
            let sql = "INSERT INTO staging VALUES (?, ?, ?, ?, ?, ?, 0)";
            tx.run(
                sql,
                (id, part, session, new.length, new.chunks, new.checksum),
            )?;
            Ok(())
        }
    }
}

/// Ignores a chunk that no unverified manifest announces.
pub(super) fn add(tx: &Tx, id: &MoveId, part: Part, position: u32, data: &[u8]) -> TxResult<()> {
    tx.run(
        "REPLACE INTO staged_chunks SELECT move, part, ?3, ?4 FROM staging
         WHERE move = ?1 AND part = ?2 AND ?3 < chunks AND NOT verified",
        (id, part, position, data),
    )?;
    Ok(())
}

/// The part, if all of it is here and matches its manifest.
pub(super) fn read<T: DeserializeOwned>(tx: &Tx, id: &MoveId, part: Part) -> TxResult<T> {
    let sql = "SELECT data FROM staged_chunks WHERE move = ? AND part = ? ORDER BY position";
    let chunks: Vec<Vec<u8>> = tx.values(sql, (id, part))?;
    let bytes = chunks.concat();
    if manifest(tx, id, part)? != Some(Manifest::of(&bytes, chunks.len())) {
        return Refusal::ProtocolError.err(format!("the {part} does not match its manifest"));
    }
    serde_json::from_slice(&bytes)
        .or_else(|_| Refusal::Incompatible.err(format!("the {part} cannot be read")))
}

pub(super) fn mark_verified(tx: &Tx, id: &MoveId, part: Part) -> TxResult<()> {
    tx.run(
        "UPDATE staging SET verified = 1 WHERE move = ? AND part = ? AND NOT verified",
        (id, part),
    )?;
    Ok(())
}

pub(super) fn is_verified(tx: &Tx, id: &MoveId, part: Part) -> TxResult<bool> {
    Ok(tx.exists(
        "SELECT 1 FROM staging WHERE move = ? AND part = ? AND verified",
        (id, part),
    )?)
}

pub(super) fn moves(tx: &Tx) -> TxResult<Vec<MoveId>> {
    Ok(tx.values("SELECT DISTINCT move FROM staging", ())?)
}

pub(super) fn delete(tx: &Tx, id: &MoveId) -> TxResult<()> {
    tx.run("DELETE FROM staged_chunks WHERE move = ?", [id])?;
    tx.run("DELETE FROM staging WHERE move = ?", [id])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::StoreError;

    fn refusal<T>(result: TxResult<T>) -> Option<Refusal> {
        match result {
            Err(StoreError::Refused(refused)) => Some(refused.refusal),
            _ => None,
        }
    }

    #[test]
    fn only_chunks_that_match_an_unchanged_manifest_are_read() {
        let sql = rusqlite::Connection::open_in_memory().unwrap();
        sql.execute_batch(crate::mailbox::MIGRATIONS[0]).unwrap();
        let (tx, id, session) = (
            &Tx {
                sql: &sql,
                now: Default::default(),
            },
            &"m".into(),
            &"a.1".into(),
        );
        let (part, manifest) = (Part::Hold, Manifest::of(b"[1,2]", 2));

        add(tx, id, part, 1, b"2]").unwrap();
        begin(tx, id, session, part, &manifest).unwrap();
        add(tx, id, part, 0, b"[1,").unwrap();
        assert_eq!(
            refusal(read::<Vec<u8>>(tx, id, part)),
            Some(Refusal::ProtocolError)
        );

        add(tx, id, part, 1, b"3]").unwrap();
        assert_eq!(
            refusal(read::<Vec<u8>>(tx, id, part)),
            Some(Refusal::ProtocolError)
        );

        let other = Manifest::of(b"[1,3]", 2);
        assert_eq!(
            refusal(begin(tx, id, session, part, &other)),
            Some(Refusal::AdmissionConflict)
        );
        begin(tx, id, session, part, &manifest).unwrap();
        add(tx, id, part, 1, b"2]").unwrap();
        assert_eq!(read::<Vec<u8>>(tx, id, part).unwrap(), [1, 2]);
    }
}
