//! Deleting a closed session: its prompts and replies leave every store, and its ids stay barred.

use std::time::Duration;

use super::locked::LockedMailbox;
use super::receipt_files::{disk_error, id_of};
use super::{Owner, outbox, retirement};
use crate::env::Op;
use crate::protocol::{Reason, Refusal};
use crate::runtime::Result;
use crate::sql::Json;

const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Owner {
    /// Every step may be repeated. It waits a while for what the session still has to say.
    pub(super) async fn delete(&self) -> Result<()> {
        let env = self.env();
        let patience = env.now() + self.node.tuning().proxied_call_timeout;
        if !self.lock_open().await?.row.closed || self.invoking.get() {
            return Refusal::SessionBusy
                .err("only a closed session with no running turn can be deleted");
        }
        let deletions = loop {
            match self.erase().await {
                Err(busy)
                    if matches!(busy.refusal, Refusal::SessionBusy | Refusal::StaleEpoch)
                        && env.now() < patience =>
                {
                    env.sleep(LOOK_EVERY).await;
                }
                erased => break erased?,
            }
        };
        self.node.scrub(deletions).await?;
        Ok(env.authority.scrub().await?)
    }

    /// Returns the cluster's count of deletions.
    async fn erase(&self) -> Result<i64> {
        self.lock_open().await?.wind_up().await?;
        let deletions = self.node.erase_from_authority(self.session.clone()).await?;
        self.lock_open().await?.erase().await.map(|()| deletions)
    }
}

impl LockedMailbox<'_> {
    /// Succeeds once nobody is owed anything.
    async fn wind_up(&mut self) -> Result<()> {
        self.tend(true).await?;
        if !self.state.unfinished.is_empty() || self.owner.read(outbox::head).await?.is_some() {
            return Refusal::SessionBusy.err("its last replies and notices are still being sent");
        }
        Ok(())
    }

    async fn erase(&mut self) -> Result<()> {
        self.wind_up().await?;
        let mut receipts = Vec::new();
        for id in self.file_names().await?.iter().filter_map(|it| id_of(it)) {
            let receipt = self.receipt(&id).await?;
            receipts.extend(receipt.filter(|it| it.session == *self.session()));
        }
        self.state.no_leftovers = false;
        self.change_row(Op::ChangeMailbox, move |tx, session, row| {
            row.deleted = true;
            receipts
                .iter()
                .try_for_each(|it| retirement::insert(tx, it))?;
            tx.run(
                "UPDATE retired SET reply = NULL, error = NULL, reason = coalesce(reason, ?)
                 WHERE session = ? AND coalesce(reply, error) NOTNULL",
                (Json(Reason::SessionDeleted), session),
            )?;
            for table in [
                "admissions",
                "transcript",
                "outcomes",
                "outbox",
                "conversations",
            ] {
                tx.run(&format!("DELETE FROM {table} WHERE session = ?"), [session])?;
            }
            Ok(())
        })
        .await?;
        self.env()
            .agent
            .erase(self.session())
            .await
            .map_err(disk_error)?;
        self.remove_all_files().await
    }
}
