//! After a session is deleted, every node rewrites its database: any of them may once have held it.

use std::rc::Rc;

use super::Node;
use crate::env::{Op, Tx};
use crate::relocation;
use crate::runtime::Result;

impl Node {
    /// `deletions` is the authority's count of them.
    pub async fn scrub(&self, deletions: i64) -> Result<()> {
        let mut scrubbed = self.scrubbed.lock().await;
        relocation::drop_spent_staging(self).await?;
        self.env.local.scrub().await?;
        let sql = "UPDATE stamp SET scrubbed = max(scrubbed, ?)";
        let note = move |tx: &Tx| Ok(tx.run(sql, [deletions])?);
        self.env.local.commit(Op::Stamp, note).await?;
        *scrubbed = deletions.max(*scrubbed);
        Ok(())
    }

    /// If this fails, the next heartbeat calls it again.
    pub(super) fn scrub_if_due(self: &Rc<Self>, deletions: i64) {
        if self.scrubbed.try_lock().is_ok_and(|done| *done < deletions) {
            let node = self.clone();
            self.env.spawn(async move {
                if let Err(refused) = node.scrub(deletions).await {
                    tracing::warn!(%refused, "cannot scrub the local database");
                }
            });
        }
    }
}
