//! Edits in the journal. One never starts a turn: it can only change the text of one that waits.

use super::journal::{self, Lane, Row};
use super::rebind;
use crate::env::Tx;
use crate::ids::{Sequence, SessionId};
use crate::runtime::TxResult;
use crate::telegram::update::{Act, ActKind, first_word};

/// The message itself among its rows. After the `tombstones` limit it may have come twice.
fn original(versions: &[Row]) -> Option<(&Row, Act)> {
    let mut acts = versions.iter().filter_map(|row| Some((row, row.act()?)));
    acts.rfind(|(_, act)| act.kind == ActKind::Message)
}

/// Where an edit goes, unless its message is known to have no turn ahead of it.
pub(super) fn follows(earlier: &[Row], bot: &str) -> Option<(SessionId, Lane)> {
    let (row, act) = original(earlier).filter(|(row, _)| row.awaited)?;
    let no_prompt = match act.command(bot) {
        Some(("restore", rest)) => first_word(rest).1.is_empty(),
        command => matches!(command, Some(("continue", _))),
    };
    // It may pass a full queue, but not its own message.
    let lane = if row.settled {
        Lane::Control
    } else {
        Lane::Queue
    };
    Some((row.session.clone().filter(|_| !no_prompt)?, lane))
}

/// The row of the message that `act` is or edits, and the prompt as it reads after every edit so far.
pub(super) fn newest_prompt(tx: &Tx, row: &Row, act: &Act) -> TxResult<(Sequence, String)> {
    let versions = match act.kind {
        ActKind::Gesture => Vec::new(),
        _ => journal::versions(tx, act)?,
    };
    let first = original(&versions).map_or(row, |(first, _)| first);
    let edit = versions.iter().rfind(|it| it.session.is_some());
    let text = edit
        .and_then(Row::act)
        .map_or(act.text.clone(), |it| it.text);
    let (word, rest) = first_word(&text);
    let restores = first.rebind == Some(rebind::restored_by(first.sequence));
    let prompt = match restores && word.starts_with("/restore") {
        true => first_word(rest).1.to_owned(),
        false => text,
    };
    Ok((first.sequence, prompt))
}

/// Once its message has reached the session, an edit need not wait for those in between.
pub(super) fn release(tx: &Tx, act: &Act) -> TxResult<()> {
    tx.run(
        "UPDATE journal SET lane = 'control'
         WHERE chat = ? AND message = ? AND lane = 'queue' AND state != 'settled' AND NOT awaited",
        (act.chat, act.message),
    )?;
    Ok(())
}
