//! Edits in the journal. One never starts a turn: it can only change the text of one that waits.

use super::commands::Command;
use super::journal::{self, Lane, Row};
use super::{paste, rebind};
use crate::env::Tx;
use crate::ids::{Digest, Sequence, SessionId};
use crate::runtime::TxResult;
use crate::telegram::update::{Act, ActKind, first_word};

/// The message itself among its rows. After the `tombstones` limit it may have come twice.
fn original(versions: &[Row]) -> Option<(&Row, Act)> {
    let mut acts = versions.iter().filter_map(|row| Some((row, row.act()?)));
    acts.rfind(|(_, act)| act.kind == ActKind::Message)
}

/// Where an edit goes, unless its message is known to have no turn ahead of it.
pub(super) fn follows(tx: &Tx, earlier: &[Row], bot: &str) -> TxResult<Option<(SessionId, Lane)>> {
    let Some((row, act)) = original(earlier).filter(|(row, _)| row.awaited) else {
        return Ok(None);
    };
    let no_prompt = match Command::of(&act, bot).filter(|_| row.joined.is_none()) {
        Some((Command::Restore, rest)) => first_word(rest).1.is_empty(),
        command => command.is_some(),
    };
    // It may pass a full queue, but not its own message.
    let lane = match paste::first_part(tx, row)?.settled {
        true => Lane::Control,
        false => Lane::Queue,
    };
    Ok(row.session.clone().filter(|_| !no_prompt).zip(Some(lane)))
}

fn text_at(tx: &Tx, act: &Act, until: Sequence) -> TxResult<String> {
    let versions = journal::versions(tx, act)?;
    let edit = versions
        .iter()
        .rfind(|it| it.session.is_some() && it.sequence <= until);
    Ok(edit
        .and_then(Row::act)
        .map_or(act.text.clone(), |it| it.text))
}

/// The row of the turn that `act` is or edits, and its prompt as it reads after every edit so far.
pub(super) fn newest_prompt(tx: &Tx, row: &Row, act: &Act) -> TxResult<(Sequence, String)> {
    prompt_at(tx, row, act, Sequence(i64::MAX))
}

/// How the prompt read after the edit in `row`, and after each of the next few that its session got.
/// A turn that ran with any of these has used that edit.
pub(super) fn readings_since(tx: &Tx, row: &Row, act: &Act) -> TxResult<Vec<Digest>> {
    let later = "WHERE sequence >= ?1 AND sequence < ?1 + 64 AND session = ?2";
    let rows = Row::select(tx, later, (row.sequence, &row.session))?;
    let edits = rows
        .iter()
        .filter(|it| it.act().is_some_and(|it| it.kind == ActKind::Edit));
    edits
        .map(|edit| Ok(Digest::of_bytes(prompt_at(tx, row, act, edit.sequence)?.1)))
        .collect()
}

fn prompt_at(tx: &Tx, row: &Row, act: &Act, until: Sequence) -> TxResult<(Sequence, String)> {
    if act.kind == ActKind::Gesture {
        return Ok((row.sequence, act.text.clone()));
    }
    let versions = journal::versions(tx, act)?;
    let first = paste::first_part(tx, original(&versions).map_or(row, |(own, _)| own))?;
    let mut last = first.act().unwrap_or_else(|| act.clone());
    let mut text = text_at(tx, &last, until)?;
    for part in paste::later_parts(tx, first.sequence)?
        .iter()
        .filter_map(Row::act)
    {
        let more = text_at(tx, &part, until)?;
        // Most photos of an album have no caption.
        if !text.is_empty() && !more.is_empty() {
            text += paste::joint_after(&last);
        }
        text += &more;
        last = part;
    }
    let (word, rest) = first_word(&text);
    let restores = first.rebind == Some(rebind::restored_by(first.sequence));
    let prompt = match restores && word.starts_with("/restore") {
        true => first_word(rest).1.to_owned(),
        false => text,
    };
    Ok((first.sequence, prompt))
}

/// Once its prompt has reached the session, an edit need not wait for those in between. It must not
/// stay behind either, or a later edit of any part could overtake it. Says whether there was one.
pub(super) fn release(tx: &Tx, first: Sequence, act: &Act) -> TxResult<bool> {
    let later = paste::later_parts(tx, first)?;
    let later = later.iter().filter_map(Row::act).map(|it| it.message);
    let mut released = 0;
    for message in later.chain([act.message]) {
        released += tx.run(
            "UPDATE journal SET lane = 'control'
             WHERE chat = ? AND message = ? AND lane = 'queue' AND state != 'settled' AND NOT awaited",
            (act.chat, message),
        )?;
    }
    Ok(released > 0)
}
