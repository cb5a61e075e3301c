//! The scripted operator, on duty once faults have ended.
//!
//! It takes the documented recovery action on what the judge excuses, and on nothing else: an item
//! that no fault explains stays open, and fails the run.

use std::collections::BTreeMap;
use std::time::Duration;

use pinfall_gateway::ids::SessionId;
use pinfall_gateway::protocol::{Caller, Command, IssueKind, MailboxCommand};

use super::client::Client;
use super::{World, inspection, operator};
use crate::check::Excused;
use crate::ledger::Event;

const ROUND: Duration = Duration::from_secs(5);
/// Between two looks at status, for a claim that is not overdue yet.
const CLAIM_ROUND: Duration = Duration::from_secs(20);
/// An item that is still listed this long after its command is acted on again.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// Time for a healed cluster to deal with a press, before its question counts as unanswered.
const ANSWER_ALLOWANCE: Duration = Duration::from_secs(30);

pub(super) async fn tend(world: World) {
    let mut not_before: BTreeMap<Excused, Duration> = BTreeMap::new();
    loop {
        world.sleep(ROUND).await;
        if world.is_opaque() {
            // The judge then learns of `unknown` turns and open questions only from status.
            inspection::issues(&world).await;
        }
        let excused = world.judge(|judge, ledger| judge.excused(ledger));
        not_before.retain(|item, _| excused.contains(item));
        for item in excused {
            if not_before
                .get(&item)
                .is_some_and(|time| world.now() < *time)
            {
                continue;
            }
            let wait = match &item {
                Excused::OpenDecision { .. } if may_yet_be_answered(&world) => continue,
                Excused::StuckClaim { session } if !is_overdue(&world, session).await => {
                    CLAIM_ROUND
                }
                _ => {
                    act(&world, item.clone());
                    RETRY_AFTER
                }
            };
            not_before.insert(item, world.now() + wait);
        }
    }
}

/// People press as soon as they see their button, so only a recent press can still count.
fn may_yet_be_answered(world: &World) -> bool {
    let answering = world.actors().people.answering_until.get();
    let healed = world.healed_at().unwrap_or_default();
    !answering.is_zero() && world.now() < answering.max(healed) + ANSWER_ALLOWANCE
}

async fn is_overdue(world: &World, session: &str) -> bool {
    let issues = inspection::issues(world).await.unwrap_or_default();
    let session = Some(SessionId::from(session));
    issues
        .iter()
        .any(|issue| issue.kind == IssueKind::OverdueClaim && issue.session == session)
}

fn act(world: &World, item: Excused) {
    let mailbox = |session, command| Command::Mailbox {
        session: SessionId(session),
        command,
    };
    let command = match item.clone() {
        Excused::UnknownTurn { session, .. } => mailbox(session, MailboxCommand::Discard),
        Excused::DamagedReceipt {
            session, delivery, ..
        } => mailbox(
            session,
            MailboxCommand::RebuildReceipt {
                id: (*delivery).into(),
            },
        ),
        Excused::StuckClaim { session } => Command::ReleaseClaim {
            session: SessionId(session),
        },
        Excused::ExhaustedArchive { session, .. } => Command::RetryArchive {
            session: SessionId(session),
        },
        Excused::OpenDecision { decision, .. } => Command::CancelDecision {
            decision: (*decision).into(),
        },
        Excused::Quarantined { session } => operator::lift_quarantine(world, SessionId(session)),
    };
    world.record(Event::Operator(item));
    let mut client = Client::new(world, None, Caller::Operator);
    world.spawn(async move {
        operator::command(&mut client, command).await;
    });
}
