//! Showing that a turn runs: the typing indicator, and for a long turn one message that is edited.
//!
//! The message is posted as a notice, so a failover makes no second. Its edits take only what
//! nobody else is waiting for.

use std::time::Duration;

use super::call_log::{Place, REQUEST_OF_NOTICE};
use super::{Job, Leader, Next, journal};
use crate::env::{Op, Tx, Window};
use crate::ids::{ChatId, MessageId, Sequence, SessionId};
use crate::mailbox::{Activity, Backlog, Custody, Post, Work};
use crate::registry::ownership::Session;
use crate::runtime::{Result, TxResult};
use crate::sql::row;
use crate::telegram::{Method, Outcome};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Telegram shows the indicator for five seconds.
const TYPE_EVERY: Duration = Duration::from_secs(4);
const EDIT_EVERY: Duration = Duration::from_secs(15);
/// A copy whose answer was lost is never edited, so this must stay true.
const FIRST: &str = "[progress] This takes a while. /stop ends a turn that is running.";
const LAST: &str = "[progress] This turn has ended.";

row! {
    /// A progress message that has not had its last edit.
    struct Open {
        id: i64,
        sequence: Sequence,
        chat: ChatId,
        message: Option<MessageId>,
        /// It has been sent or given up, and its turn has been answered.
        is_over: bool,
    }
}

/// Those that are still awaited are found by `waiting::due`.
pub(super) fn due(tx: &Tx) -> TxResult<Vec<SessionId>> {
    let sql = "SELECT session FROM notices INDEXED BY notices_progress
               CROSS JOIN journal USING (sequence) WHERE progress";
    Ok(tx.values(sql, ())?)
}

fn open(tx: &Tx, session: &SessionId) -> TxResult<Vec<Open>> {
    let sql = format!(
        "SELECT id, sequence, n.chat, (SELECT result FROM calls WHERE request = {REQUEST_OF_NOTICE}),
             done AND NOT awaited
         FROM notices AS n INDEXED BY notices_progress CROSS JOIN journal USING (sequence)
         WHERE progress AND session = ?"
    );
    Ok(tx.all(&sql, [session])?)
}

/// Runs until every message of the session is answered, and every progress message says so.
pub(super) async fn step(leader: &Leader, session: &SessionId) -> Result<Next> {
    let env = leader.env();
    let (mut asked, mut edited, mut may_end) = (None, env.now(), env.now());
    loop {
        let id = session.clone();
        let oldest = "SELECT sequence FROM journal INDEXED BY journal_awaited
                      WHERE awaited AND session = ? AND reason = 'custody' ORDER BY sequence";
        let read = move |tx: &Tx| Ok((tx.value::<Sequence>(oldest, [&id])?, open(tx, &id)?));
        let (oldest, open) = leader.read(read).await?;
        if oldest.is_none() && open.is_empty() {
            return Ok(Next::Done);
        }
        if let Some(over) = open.iter().find(|it| it.is_over && env.now() >= may_end)
            && !end(leader, over).await?
        {
            may_end = env.now() + EDIT_EVERY;
        }
        let is_fresh =
            asked.is_some_and(|(row, at)| row == oldest && env.now().since(at) < TYPE_EVERY);
        if oldest.is_some() && !is_fresh {
            asked = Some((oldest, env.now()));
            if let Some((row, work)) = inquire(leader, session).await? {
                type_in(leader, row).await?;
                match open.iter().find(|it| it.sequence == row) {
                    None if work.lasted >= leader.node.tuning().progress_after => {
                        begin(leader, row).await?;
                        edited = env.now();
                    }
                    Some(shown) if env.now().since(edited) >= EDIT_EVERY => {
                        edit(leader, shown, &format!("[progress] {work}\n/stop ends it.")).await;
                        edited = env.now();
                    }
                    _ => {}
                }
            }
        }
        env.sleep(LOOK_EVERY).await;
    }
}

/// The running turn, if it is for a message in the chat.
async fn inquire(leader: &Leader, session: &SessionId) -> Result<Option<(Sequence, Work)>> {
    let id = session.clone();
    let session = leader.read(move |tx| Session::load(tx, &id)).await?;
    Ok(match leader.offer(&session, Post::Inquire).await {
        Ok(Custody::Backlog(Backlog {
            activity: Activity::Running(row, work),
            ..
        })) => row.zip(work),
        _ => None,
    })
}

async fn type_in(leader: &Leader, row: Sequence) -> Result<()> {
    let found = leader.read(move |tx| journal::location(tx, row)).await?;
    if let Some((Place { chat, topic }, _)) =
        found.filter(|(at, _)| leader.wait_left(at.chat).is_none())
    {
        let caller = leader.clone();
        leader.spawn(async move {
            let typing = Method::SendChatAction {
                chat_id: chat,
                message_thread_id: topic,
                action: "typing",
            };
            caller.call_once(&typing).await;
        });
    }
    Ok(())
}

async fn begin(leader: &Leader, row: Sequence) -> Result<()> {
    let add = move |tx: &Tx| {
        tx.run(
            "INSERT OR IGNORE INTO notices (sequence, obstacle, chat, topic, message, text, progress)
             SELECT sequence, 'progress', chat, topic, message, ?, 1 FROM journal
             WHERE sequence = ? AND awaited",
            (FIRST, row),
        )?;
        journal::location(tx, row)
    };
    if let Some((place, _)) = leader.write(Op::RecordProgress, add).await? {
        leader.wake(Job::Notify(place.chat));
    }
    Ok(())
}

/// Says whether another try would be of no use.
async fn edit(leader: &Leader, shown: &Open, text: &str) -> bool {
    let (chat_id, Some(message_id)) = (shown.chat, shown.message) else {
        return true;
    };
    let slot = leader.spare_slot(chat_id).ok();
    let Some(slot) = slot.filter(|_| leader.wait_left(chat_id).is_none()) else {
        return false;
    };
    let outcome = leader
        .call_once(&Method::EditMessageText {
            chat_id,
            message_id,
            text,
        })
        .await;
    if !matches!(outcome, Outcome::NotWritten) {
        slot.spend();
    }
    match outcome {
        Outcome::Done(_) | Outcome::Unchanged => true,
        Outcome::Refused(error) => !error.is_bad_token(),
        _ => false,
    }
}

/// Says whether it could.
async fn end(leader: &Leader, shown: &Open) -> Result<bool> {
    if !edit(leader, shown, LAST).await {
        return Ok(false);
    }
    if shown.message.is_some() {
        leader
            .env()
            .window(Window::BusProgressEndedNotRecorded)
            .await;
    }
    let id = shown.id;
    let record = move |tx: &Tx| Ok(tx.run("UPDATE notices SET progress = 0 WHERE id = ?", [id])?);
    leader.write(Op::RecordProgress, record).await.map(|_| true)
}
