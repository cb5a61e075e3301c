//! What a session is doing: for the leader that asks why messages are unanswered, and for `/status`.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::admissions::{self, Progress};
use super::control::mark_applied;
use super::locked::LockedMailbox;
use crate::bus::Unanswered;
use crate::env::{Op, Tx};
use crate::ids::{DeliveryId, Sequence, SessionId};
use crate::notice::Notice;
use crate::runtime::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backlog {
    pub activity: Activity,
    /// The journal rows for which something may yet be sent.
    pub unfinished: BTreeSet<Sequence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activity {
    /// Each turn has its journal row, unless it is a producer's.
    Running(Option<Sequence>, Option<Work>),
    Asking(Option<Sequence>),
    Interrupted,
    Idle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub lasted: Duration,
    /// In the agent's words, if it has said.
    doing: String,
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lasted = humantime_serde::re::humantime::format_duration(Duration::from_secs(
            self.lasted.as_secs(),
        ));
        match &*self.doing {
            "" => write!(f, "At work for {lasted}."),
            doing => write!(f, "At work for {lasted}: {doing}"),
        }
    }
}

impl LockedMailbox<'_> {
    fn work(&self) -> Option<Work> {
        let (since, doing) = self.owner.work.borrow().clone()?;
        let lasted = self.env().now().since(since);
        Some(Work { lasted, doing })
    }

    /// A user's `/status`.
    pub(super) async fn tell_status(&self, id: DeliveryId, unanswered: Unanswered) -> Result<()> {
        let (work, node) = (self.work(), self.owner.node.id().clone());
        self.speak(Op::ApplyCommand, move |outbox| {
            let (tx, session) = (outbox.tx, outbox.session);
            if !mark_applied(tx, session, id.as_str())? {
                return Ok(());
            }
            let head = admissions::head(tx, session)?;
            let doing = match head.as_ref().map(|it| it.state) {
                Some(Progress::Started) => work.map_or("At work.".into(), |it| it.to_string()),
                Some(Progress::Parked) => "It waits for the answer to its question.".into(),
                Some(Progress::Unknown) => {
                    "An interrupted turn holds the queue, until /continue.".into()
                }
                _ => "No turn is running.".to_owned(),
            };
            let queued = unanswered.in_words(|it| admissions::is_still_to_run(tx, session, it))?;
            let doing = format!("{session} is on node {node}. {doing}");
            outbox.tell(&id, &Notice::Status(&doing, &queued))
        })
        .await
    }

    pub(super) async fn backlog(&self) -> Result<Backlog> {
        let read = |tx: &Tx, session: &SessionId| {
            let open: Vec<DeliveryId> = tx.values(
                "SELECT delivery FROM admissions INDEXED BY admissions_open
                 WHERE session = ?1 AND state != 'terminal'
                 UNION ALL SELECT delivery FROM outbox INDEXED BY outbox_open
                 WHERE session = ?1 AND state IN ('pending', 'sending')",
                [session],
            )?;
            Ok((admissions::head(tx, session)?, open))
        };
        let (head, open) = self.owner.read(read).await?;
        let activity = match head.map(|head| (head.state, head.delivery)) {
            Some((Progress::Started, turn)) => Activity::Running(turn.sequence(), self.work()),
            _ if self.row.closed => Activity::Idle,
            Some((Progress::Parked, asker)) => Activity::Asking(asker.sequence()),
            Some((Progress::Unknown, _)) => Activity::Interrupted,
            _ => Activity::Idle,
        };
        let unfinished = open.iter().chain(self.state.unfinished.keys());
        Ok(Backlog {
            activity,
            unfinished: unfinished.filter_map(DeliveryId::sequence).collect(),
        })
    }
}
