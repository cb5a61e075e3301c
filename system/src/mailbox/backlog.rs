//! What an owner tells the leader that asks why a session's messages are unanswered.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::admissions::{self, Progress};
use super::locked::LockedMailbox;
use crate::env::Tx;
use crate::ids::{DeliveryId, Sequence, SessionId};
use crate::runtime::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backlog {
    pub activity: Activity,
    /// The journal rows for which something may yet be sent.
    pub unfinished: BTreeSet<Sequence>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activity {
    Running,
    /// With the journal row whose turn asked, unless that was a producer's.
    Asking(Option<Sequence>),
    Interrupted,
    Idle,
}

impl LockedMailbox<'_> {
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
            Some((Progress::Started, _)) => Activity::Running,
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
