//! Watching a session whose messages are unanswered, to tell the chat once if something holds them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::call_log::{REQUEST_OF_NOTICE, SENDS_OUTPUT};
use super::{Job, Leader, Next, journal, lost, notices};
use crate::env::{Guard, Op, Tx};
use crate::ids::{ChatId, Sequence, SessionId, TopicId};
use crate::mailbox::{Activity, Backlog, Custody, Post};
use crate::notice::{Notice, Obstacle};
use crate::protocol::Refusal;
use crate::registry::ownership::Session;
use crate::runtime::{Result, Sightings, TxResult};
use crate::sql::row;

const INQUIRY_GAP: Duration = Duration::from_secs(5);

row! {
    struct Awaited {
        sequence: Sequence,
        chat: ChatId,
        topic: Option<TopicId>,
        /// The session has acknowledged it.
        taken: bool,
    }
}

row! {
    /// A notice to wait, about a message that is still awaited.
    struct Told {
        sequence: Sequence,
        topic: Option<TopicId>,
        obstacle: Obstacle,
        /// Telegram refused it until it was given up.
        failed: bool,
        /// It told of an absent node, and the session has posted in that topic since.
        is_over: bool,
    }
}

impl Told {
    fn covers(&self, row: Sequence, topic: Option<TopicId>) -> bool {
        // Once the session has been heard from, a later message needs its own word of an absent node.
        row == self.sequence
            || self.topic == topic && !self.failed && (row < self.sequence || !self.is_over)
    }
}

/// What the authority knows of a session's unanswered messages.
struct Unanswered {
    session: Session,
    rows: Vec<Awaited>,
    told: Vec<Told>,
    /// Its open question shows in the forum.
    question_shows: bool,
}

pub(super) fn due(tx: &Tx) -> TxResult<Vec<SessionId>> {
    let sql =
        "SELECT session FROM journal INDEXED BY journal_awaited WHERE awaited GROUP BY session";
    Ok(tx.values(sql, ())?)
}

fn unanswered(tx: &Tx, session: &SessionId, forum: ChatId) -> TxResult<Unanswered> {
    let told = format!(
        "SELECT sequence, j.topic, obstacle, done AND sent.result ISNULL, obstacle = 'node' AND EXISTS (
             SELECT 1 FROM calls WHERE {SENDS_OUTPUT} AND topic IS j.topic AND result > sent.result)
         FROM journal AS j INDEXED BY journal_awaited JOIN notices USING (sequence)
         LEFT JOIN calls AS sent ON sent.request = {REQUEST_OF_NOTICE}
         WHERE awaited AND j.session = ?1 AND obstacle NOTNULL AND progress ISNULL"
    );
    Ok(Unanswered {
        session: Session::load(tx, session)?,
        rows: tx.all(
            "SELECT sequence, chat, topic, reason IS 'custody' FROM journal
             INDEXED BY journal_awaited WHERE awaited AND session = ? ORDER BY sequence",
            [session],
        )?,
        told: tx.all(&told, [session])?,
        question_shows: tx.exists(
            "SELECT 1 FROM decisions JOIN decision_keyboards USING (decision)
             WHERE session = ? AND finished = 0 AND NOT handed AND chat = ?",
            (session, forum),
        )?,
    })
}

/// Runs until every message of the session is answered.
pub(super) async fn step(leader: &Leader, session: &SessionId) -> Result<Next> {
    let (env, tuning, forum) = (leader.env(), leader.node.tuning(), leader.node.config.chat);
    let (mut held, mut last) = (Sightings::default(), None);
    loop {
        env.sleep(INQUIRY_GAP.min(tuning.wait_notice)).await;
        let id = session.clone();
        let known = leader.read(move |tx| unanswered(tx, &id, forum)).await?;
        if known.rows.is_empty() {
            return Ok(Next::Done);
        }
        if known.session.lost {
            return lost::tell(leader, session).await;
        }
        let (obstacle, backlog) = inquire(leader, &known.session).await;
        // One refusal may only mean that the session was changing nodes just then.
        let is_unsure =
            std::mem::replace(&mut last, obstacle) != obstacle && obstacle == Some(Obstacle::Node);
        // A turn that chose to say nothing has ended without a send.
        let is_over = |row: &&Awaited| {
            row.taken
                && backlog
                    .as_ref()
                    .is_some_and(|it| !it.unfinished.contains(&row.sequence))
        };
        let (over, mut waiting): (Vec<_>, Vec<_>) = known.rows.iter().partition(is_over);
        let asker = match backlog.map(|it| it.activity) {
            Some(Activity::Asking(asker)) if known.question_shows => asker,
            _ => None,
        };
        // Under a flood wait or the rate limit replies are only late, and a notice would be too.
        let paced = obstacle == Some(Obstacle::Other) && leader.is_pacing(forum);
        let speaks = obstacle.is_some() && leader.wait_left(forum).is_none() && !paced;
        waiting.retain(|row| speaks && Some(row.sequence) != asker);
        // Once a topic has been told, another obstacle must last as long again.
        let told = |row, topic| known.told.iter().filter(move |it| it.covers(row, topic));
        let sighting = |row: &&Awaited| {
            let further = told(row.sequence, row.topic).next().and(obstacle);
            (row.sequence, row.topic, further)
        };
        held.observe(env.now(), waiting.iter().map(sighting));

        // The newest message of each topic is the last to be answered, and so stands for them all.
        let is_due = |&(&(row, topic, _), age): &(&(_, _, _), Duration)| {
            age >= tuning.wait_notice
                && told(row, topic).all(|told| Some(told.obstacle) != obstacle)
        };
        let due = held.ages(env.now()).filter(is_due);
        let mut newest = BTreeMap::from_iter(due.map(|(&(row, topic, _), _)| (topic, row)));
        if is_unsure || !env.guard(Guard::TellWaiting) {
            newest.clear();
        }
        if over.is_empty() && newest.is_empty() {
            continue;
        }
        let over: Vec<_> = over.iter().map(|row| row.sequence).collect();
        let write = move |tx: &Tx| {
            for (sequence, obstacle) in newest.into_values().zip(obstacle.into_iter().cycle()) {
                notices::add(tx, sequence, &Notice::Waiting(obstacle))?;
            }
            over.into_iter()
                .try_for_each(|row| journal::answered(tx, row, None))
        };
        leader.write(Op::ReviewWaiting, write).await?;
        leader.wake(Job::Notify(known.rows[0].chat));
    }
}

/// What holds the session up, unless it is at work, and what its owner has yet to finish.
async fn inquire(leader: &Leader, session: &Session) -> (Option<Obstacle>, Option<Backlog>) {
    match leader.offer(session, Post::Inquire).await {
        Ok(Custody::Backlog(backlog)) => {
            let obstacle = match backlog.activity {
                Activity::Running(..) => None,
                Activity::Asking(_) => Some(Obstacle::Question),
                Activity::Interrupted => Some(Obstacle::Interruption),
                Activity::Idle => Some(Obstacle::Other),
            };
            (obstacle, Some(backlog))
        }
        Err(refused) if refused.refusal != Refusal::Moving => (Some(Obstacle::Node), None),
        _ => (Some(Obstacle::Other), None),
    }
}
