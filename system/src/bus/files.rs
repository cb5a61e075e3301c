//! People's photos and documents. The leader stores them in the authority before it offers their
//! turn, so they are there for whichever node runs it.

use std::time::Duration;

use bytes::Bytes;

use super::calls::Transmitted;
use super::journal::Row;
use super::{Leader, paste};
use crate::agent;
use crate::env::{Guard, Op, Tx, Window};
use crate::ids::Sequence;
use crate::notice::Notice;
use crate::protocol::Refusal;
use crate::runtime::{LEAST_BACKOFF, Result, TxResult};
use crate::telegram::update::{Act, File};
use crate::telegram::{Method, Outcome};

/// The most that Telegram lets a bot download.
const LIMIT_BYTES: usize = 20 << 20;
/// A download may be this slow, on top of `call-timeout`.
const BYTES_PER_SECOND: usize = 100 << 10;

/// A message, or all the parts of its album.
fn parts(tx: &Tx, first: &Row) -> TxResult<Vec<(Sequence, Act)>> {
    let later = paste::later_parts(tx, first.sequence)?;
    let rows = [first].into_iter().chain(&later);
    Ok(rows
        .filter_map(|row| Some((row.sequence, row.act()?)))
        .collect())
}

/// Stores every file of a turn, and counts them. Otherwise gives the notice of why it cannot run.
pub(super) async fn fetch(leader: &Leader, first: &Row) -> Result<Result<usize, Notice<'static>>> {
    let (env, turn, first) = (leader.env(), first.sequence, first.clone());
    let stored = "SELECT sequence FROM files WHERE turn = ?";
    let read = move |tx: &Tx| Ok((parts(tx, &first)?, tx.values::<Sequence>(stored, [turn])?));
    let (parts, stored) = leader.read(read).await?;
    if let Some(kind) = parts.iter().find_map(|(_, act)| act.attachment) {
        return Ok(Err(Notice::Attachment(kind)));
    }
    let files = parts
        .into_iter()
        .filter_map(|(row, act)| Some((row, act.file?)));
    let files: Vec<_> = files.collect();
    if files
        .iter()
        .any(|(_, file)| file.file_size > Some(LIMIT_BYTES))
    {
        return Ok(Err(Notice::FileTooLarge));
    }
    for (sequence, file) in files
        .iter()
        .filter(|(row, _)| !stored.contains(row))
        .cloned()
    {
        let data = match download(leader, &file).await {
            Outcome::Done(data) => data,
            Outcome::Refused(error) if matches!(error.code, 400 | 404) => {
                return Ok(Err(Notice::FileWithheld(error.description)));
            }
            Outcome::Flood(wait) => {
                env.sleep(wait).await;
                return Refusal::Unavailable.err("Telegram asked for a wait");
            }
            failed => {
                env.sleep(LEAST_BACKOFF).await;
                return Refusal::Unavailable.err(failed.diagnostic());
            }
        };
        env.window(Window::BusFetchedNotStored).await;
        let name = file.file_name.unwrap_or("file".into());
        let media_type = file.mime_type.unwrap_or("application/octet-stream".into());
        let store = move |tx: &Tx| {
            let sql = "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?)";
            Ok(tx.run(sql, (sequence, turn, name, media_type, &*data))?)
        };
        leader.write(Op::StoreFile, store).await?;
    }
    env.window(Window::BusStoredNotOffered).await;
    Ok(Ok(files.len()))
}

async fn download(leader: &Leader, file: &File) -> Outcome<Bytes> {
    let (env, file_id) = (leader.env(), &file.file_id);
    let found = match leader.transmit::<File>(&Method::GetFile { file_id }).await {
        Transmitted::Answered(Outcome::Done(found)) => found,
        Transmitted::Answered(Outcome::Refused(error)) => return Outcome::Refused(error),
        Transmitted::Answered(Outcome::Flood(wait)) => return Outcome::Flood(wait),
        _ => return Outcome::Unknown,
    };
    let (size, path) = (
        found.file_size.or(file.file_size),
        found.file_path.unwrap_or_default(),
    );
    let seconds = size.unwrap_or(LIMIT_BYTES).min(LIMIT_BYTES) / BYTES_PER_SECOND;
    let limit = leader.node.tuning().call_timeout + Duration::from_secs(seconds as u64);
    // A connection that closes can pass for the end of the file.
    let is_cut = |data: &Bytes| size > Some(data.len()) && env.guard(Guard::CheckFileSize);
    match env
        .outward(Op::DownloadFile, leader.api().download(&path, limit))
        .await
    {
        Outcome::Done(data) if is_cut(&data) => Outcome::Unknown,
        outcome => outcome,
    }
}

/// In the order that they were sent, and as yet without paths.
pub(crate) fn of_turn(tx: &Tx, turn: Sequence) -> TxResult<Vec<agent::File>> {
    let sql = "SELECT sequence, name, type, data FROM files LEFT JOIN journal USING (sequence)
               WHERE turn = ? ORDER BY message, sequence";
    let file = |(sequence, name, media_type, data): (_, _, _, Vec<u8>)| agent::File {
        name,
        media_type,
        path: Default::default(),
        sequence,
        data: data.into(),
    };
    Ok(tx.all(sql, [turn])?.into_iter().map(file).collect())
}
