//! Routing, in journal order: service messages, then answers, then sessions.

use super::journal::{self, Lane, Route, Row, Settlement};
use super::{Job, Leader, Next, rebind};
use crate::decisions::answers;
use crate::env::{Guards, Op, Tx};
use crate::ids::{ChatId, RebindId, Sequence, SessionId};
use crate::registry::routing;
use crate::registry::service::{self, Creation};
use crate::runtime::{Result, TxResult};
use crate::telegram::update::{Act, Update};

const BATCH_ROWS: u32 = 64;

pub(super) async fn step(leader: &Leader) -> Result<Next> {
    let rows = leader
        .read(|tx| journal::oldest(tx, None, BATCH_ROWS))
        .await?;
    let full = rows.len() == BATCH_ROWS as usize;
    for row in rows {
        if let Some(reason) = route(leader, &row).await? {
            leader.settle(row.sequence, reason).await?;
        }
    }
    Ok(if full { Next::Again } else { Next::Done })
}

/// Returns why the row is to be settled, unless it was given a session.
async fn route(leader: &Leader, row: &Row) -> Result<Option<Settlement>> {
    let Ok(update) = serde_json::from_str::<Update>(&row.payload) else {
        return Ok(Some(Settlement::Undecodable));
    };
    if let Some(message) = update
        .message
        .as_ref()
        .filter(|message| message.is_service())
    {
        return service::apply(leader, message).await.map(Some);
    }
    if let Some(settlement) = answers::consume(leader, row.sequence, &update).await? {
        return Ok(Some(settlement));
    }
    let Some(act) = update.act() else {
        return Ok(Some(Settlement::Unroutable));
    };
    if !leader.node.config.allows(act.user, act.chat) {
        return Ok(Some(Settlement::Unauthorised));
    }
    // A message in a topic quotes its creation, which may be the only news of it.
    let quoted = update
        .message
        .as_ref()
        .and_then(|message| message.reply_to_message.as_deref());
    let creation = quoted.and_then(|quoted| Creation::shown_by(leader, quoted));
    let (sequence, forum, guards) = (row.sequence, leader.node.config.chat, leader.env().guards());
    let write = move |tx: &Tx| {
        let found = creation
            .map(|creation| creation.record(tx, guards))
            .transpose()?;
        Ok((found, store_route(tx, sequence, &act, forum, guards)?))
    };
    let (found, job) = leader.write(Op::Route, write).await?;
    found.into_iter().for_each(|found| found.follow_up(leader));
    job.into_iter().for_each(|job| leader.wake(job));
    Ok(None)
}

struct Chosen {
    session: SessionId,
    route: Route,
    rebind: Option<RebindId>,
}

fn store_route(
    tx: &Tx,
    sequence: Sequence,
    act: &Act,
    forum: ChatId,
    guards: Guards,
) -> TxResult<Option<Job>> {
    let chosen = match choose(tx, sequence, act, forum, guards)? {
        Ok(chosen) => chosen,
        Err(reason) => return journal::settle(tx, sequence, reason).map(|()| None),
    };
    let lane = if act.command("continue").is_some() {
        Lane::Control
    } else {
        Lane::Queue
    };
    tx.run(
        "UPDATE journal SET session = ?, route = ?, lane = ?, rebind = ?
         WHERE sequence = ? AND session ISNULL AND state != 'settled'",
        (&chosen.session, chosen.route, lane, chosen.rebind, sequence),
    )?;
    Ok(Some(Job::Forward(chosen.session, lane)))
}

fn choose(
    tx: &Tx,
    sequence: Sequence,
    act: &Act,
    forum: ChatId,
    guards: Guards,
) -> TxResult<Result<Chosen, Settlement>> {
    let plain = |session, route| {
        Ok(Ok(Chosen {
            session,
            route,
            rebind: None,
        }))
    };
    if let Some(topic) = act.topic {
        let restore = rebind::restore_command(act).filter(|_| act.chat == forum);
        if let Some((name, _)) = &restore {
            rebind::restore(tx, name, act.chat, topic, sequence)?;
        }
        if let Some((session, operation)) = rebind::intended_for(tx, act.chat, topic)? {
            if restore.is_some_and(|(_, prompt)| prompt.is_empty()) {
                return Ok(Err(Settlement::Rebind));
            }
            return Ok(Ok(Chosen {
                session,
                route: Route::Rebind,
                rebind: Some(operation),
            }));
        }
        if let Some(session) = routing::session_at(tx, act.chat, topic, guards)? {
            return plain(session, Route::Topic);
        }
    } else if act.refers_back {
        let owner = "SELECT session FROM messages WHERE chat = ? AND message = ?";
        if let Some(session) = tx.value(owner, (act.chat, act.message))? {
            return plain(session, Route::Message);
        }
    }
    Ok(Err(Settlement::Unroutable))
}
