//! The leader's sweep: finds unfinished work in the authority, whoever left it there.

use super::{Job, Leader, journal, notices, progress, waiting};
use crate::decisions;
use crate::env::{Guard, Guards, Tx};
use crate::ids::{ChatId, MoveId, SessionId};
use crate::registry::{archive, attachment, closing, quarantine, upkeep};
use crate::relocation::moves;
use crate::runtime::{Sightings, TxResult};

struct Found {
    due: Vec<Job>,
    detached: Vec<(SessionId, i64)>,
    /// With whether the deadline has started, and the milliseconds allowed from then.
    open_moves: Vec<(MoveId, bool, i64)>,
}

pub(super) async fn keep_sweeping(leader: Leader) {
    let (env, tuning) = (leader.env(), leader.node.tuning());
    let (mut detached, mut open_moves) = (Sightings::default(), Sightings::default());
    loop {
        leader.forget_the_silent();
        let (guards, chat) = (env.guards(), leader.node.config.chat);
        if let Ok(found) = leader.read(move |tx| find(tx, chat, guards)).await {
            let now = env.now();
            found.due.into_iter().for_each(|job| leader.ensure(job));
            detached.observe(now, found.detached);
            for ((session, which), age) in detached.ages(now) {
                if age >= tuning.grace {
                    leader.ensure(Job::ExpireGrace(session.clone(), *which));
                }
            }
            open_moves.observe(now, found.open_moves);
            for ((id, _, allowed), age) in open_moves.ages(now) {
                if age.as_millis() >= allowed.unsigned_abs().into() {
                    leader.ensure(Job::AbortMove(id.clone()));
                }
            }
        }
        env.sleep(tuning.sweep_interval).await;
    }
}

fn find(tx: &Tx, chat: ChatId, guards: Guards) -> TxResult<Found> {
    let mut due = journal::due(tx)?;
    due.extend(notices::due(tx)?.into_iter().map(Job::Notify));
    let unanswered = waiting::due(tx)?;
    due.extend(unanswered.iter().cloned().map(Job::WatchWaiting));
    due.extend(
        unanswered
            .into_iter()
            .chain(progress::due(tx)?)
            .map(Job::ShowProgress),
    );
    due.extend(upkeep::due(tx, guards)?.into_iter().map(Job::Topic));
    due.extend(
        archive::no_longer_deferred(tx)?
            .into_iter()
            .map(Job::ApplyDeferred),
    );
    due.extend(closing::due(tx, chat)?.into_iter().map(Job::CloseTopic));
    if !quarantine::suspects(tx, guards)?.is_empty() {
        due.push(Job::Quarantine);
    }
    if guards.on(Guard::DecisionTakeoverSweep) {
        due.extend(decisions::due(tx)?);
    }
    Ok(Found {
        due,
        detached: attachment::detached(tx)?,
        open_moves: moves::open(tx)?,
    })
}
