//! Archive jobs: closing a topic in Telegram, within a budget.

use std::time::Duration;

use super::archive::{JobState, set_lifecycle};
use super::ownership::Session;
use super::record::{Lifecycle, Party, Record};
use super::routing;
use crate::bus::{Leader, Next};
use crate::env::{Guard, Op, Recovery, Tx, Window};
use crate::ids::{ChatId, RecordId, TopicId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::sql::row;
use crate::telegram::{Method, Outcome};

row! {
    struct ArchiveJob {
        record: RecordId,
        chat: ChatId,
        topic: TopicId,
        epoch: i64,
        attempts: u32,
    }
}

pub(crate) fn due(tx: &Tx, chat: ChatId) -> TxResult<Vec<RecordId>> {
    Ok(tx.values(
        "SELECT record FROM archive_jobs WHERE state = 'pending' AND chat = ?",
        [chat],
    )?)
}

/// The job, if everything that it rests on still holds.
fn runnable(tx: &Tx, id: &RecordId, chat: ChatId) -> TxResult<Option<ArchiveJob>> {
    let job: Option<ArchiveJob> = tx.first(
        "SELECT record, chat, topic, epoch, attempts FROM archive_jobs
         WHERE record = ? AND state = 'pending'",
        [id],
    )?;
    let Some(job) = job else { return Ok(None) };
    let record = Record::load(tx, id)?;
    let session = Session::load(tx, &record.session)?;
    session.check_fence()?;
    let sound = (record.lifecycle, record.origin) == (Lifecycle::ArchivePending, Party::Gateway)
        && (job.chat, job.topic) == (chat, record.topic)
        && job.epoch <= session.fence
        && record.is_sound()
        && !routing::is_contested(tx, &record)?;
    Ok(sound.then_some(job))
}

/// `age` is how long this leader has worked on the job.
pub(crate) async fn step(leader: &Leader, record: &RecordId, age: Duration) -> Result<Next> {
    let (env, tuning) = (leader.env(), leader.node.tuning());
    let (id, chat) = (record.clone(), leader.node.config.chat);
    let Some(job) = leader.read(move |tx| runnable(tx, &id, chat)).await? else {
        return Ok(Next::Done);
    };
    env.window(Window::RegistryFencedNotClosed).await;
    let method = Method::CloseForumTopic {
        chat_id: job.chat,
        message_thread_id: job.topic,
    };
    let diagnostic = match leader.call_safely(&method).await {
        Outcome::Flood(wait) => return Ok(Next::After(wait)),
        Outcome::Done(_) | Outcome::Unchanged => None,
        Outcome::Refused(error) if error.is_missing_topic() => None,
        Outcome::Unknown if !env.guard(Guard::SettleOnlyDefinite) => None,
        failed => Some(failed.diagnostic()),
    };
    let spent =
        job.attempts as usize >= tuning.archive_retries || age >= tuning.archive_time_budget;
    let state = match diagnostic {
        None => {
            env.window(Window::RegistryClosedNotSettled).await;
            JobState::Settled
        }
        Some(_) if spent => JobState::Exhausted,
        Some(_) => JobState::Pending,
    };
    let write = move |tx: &Tx| {
        if runnable(tx, &job.record, chat)?.as_ref() == Some(&job) {
            tx.run(
                "UPDATE archive_jobs SET state = ?, attempts = attempts + 1, diagnostic = ?
                 WHERE record = ?",
                (state, diagnostic, &job.record),
            )?;
            set_lifecycle(tx, &job.record, state.lifecycle())?;
        }
        Ok(())
    };
    leader.write(Op::RecordArchive, write).await?;
    if state != JobState::Pending {
        return Ok(Next::Done);
    }
    env.probe.recovered(Recovery::ArchiveRetried);
    Refusal::Unavailable.err("the topic is not closed yet")
}
