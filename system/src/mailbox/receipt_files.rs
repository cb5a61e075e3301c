//! Reading and atomically writing a session's receipt files.

use std::io;
use std::path::{Path, PathBuf};

use super::locked::LockedMailbox;
use super::receipt::{FORMAT_VERSION, Receipt};
use crate::env::Recovery;
use crate::ids::{DeliveryId, json};
use crate::protocol::{DeliveryState, Refusal, Refused};
use crate::runtime::Result;

const TEMPORARY_EXTENSION: &str = "tmp";

pub(super) fn file_name(id: &DeliveryId) -> String {
    format!("{id}.json")
}

pub(super) fn id_of(file_name: &str) -> Option<DeliveryId> {
    file_name
        .strip_suffix(".json")
        .map(DeliveryId::from)
        .filter(DeliveryId::is_valid)
}

pub(super) fn disk_error(error: io::Error) -> Refused {
    Refusal::StoreUnavailable.because(format!("the receipt directory failed: {error}"))
}

fn decode(bytes: &[u8], id: &DeliveryId) -> Result<Receipt, String> {
    let receipt: Receipt = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    if receipt.version != FORMAT_VERSION {
        return Err(format!("its format is version {}", receipt.version));
    }
    if receipt.id != *id {
        return Err(format!("it is the receipt of {}", receipt.id));
    }
    Ok(receipt)
}

impl<'a> LockedMailbox<'a> {
    fn directory(&self) -> &'a Path {
        Path::new(self.session().as_str())
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }

    /// What a failed write or an earlier process left visible may not be durable yet.
    async fn trust(&mut self) -> Result<()> {
        if !self.state.trusted {
            let files = &self.env().files;
            files
                .create_dir(self.directory())
                .await
                .map_err(disk_error)?;
            files.sync_dir(Path::new("")).await.map_err(disk_error)?;
            files.sync_dir(self.directory()).await.map_err(disk_error)?;
            self.state.trusted = true;
        }
        Ok(())
    }

    async fn all_names(&mut self) -> Result<Vec<String>> {
        self.trust().await?;
        let listed = self.env().files.list(self.directory());
        listed.await.map_err(disk_error)
    }

    pub(super) async fn remove_all_files(&mut self) -> Result<()> {
        let names = self.all_names().await?;
        self.state.damaged.clear();
        self.remove_files(&names).await
    }

    /// Every file but the temporary ones.
    pub(super) async fn file_names(&mut self) -> Result<Vec<String>> {
        let mut names = self.all_names().await?;
        names.retain(|name| {
            Path::new(name)
                .extension()
                .is_none_or(|it| it != TEMPORARY_EXTENSION)
        });
        Ok(names)
    }

    /// Each file is replaced atomically, and all are durable at the end.
    pub(super) async fn write_files(&mut self, contents: &[(&str, &[u8])]) -> Result<()> {
        self.trust().await?;
        self.state.trusted = false;
        let files = &self.env().files;
        for (name, bytes) in contents {
            let path = self.path(name);
            let temporary = path.with_extension(TEMPORARY_EXTENSION);
            files.write(&temporary, bytes).await.map_err(disk_error)?;
            files.sync_file(&temporary).await.map_err(disk_error)?;
            files.rename(&temporary, &path).await.map_err(disk_error)?;
        }
        files.sync_dir(self.directory()).await.map_err(disk_error)?;
        self.state.trusted = true;
        Ok(())
    }

    pub(super) async fn remove_files(&mut self, names: &[String]) -> Result<()> {
        self.state.trusted = false;
        for name in names {
            self.env()
                .files
                .remove(&self.path(name))
                .await
                .map_err(disk_error)?;
        }
        self.env()
            .files
            .sync_dir(self.directory())
            .await
            .map_err(disk_error)?;
        self.state.trusted = true;
        Ok(())
    }

    /// A damaged receipt is an error: it never counts as absent.
    pub(super) async fn receipt(&mut self, id: &DeliveryId) -> Result<Option<Receipt>> {
        self.trust().await?;
        self.remove_leftovers().await?;
        self.state.unread.remove(id);
        let name = file_name(id);
        let read = match self.env().files.read(&self.path(&name)).await {
            Ok(bytes) => decode(&bytes, id).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(self.retired(id).await?),
            Err(error) => Err(error.to_string()),
        };
        match read {
            Ok(receipt) => {
                if self.state.damaged.remove(&name).is_some() {
                    // What could not be done for it meanwhile is due now.
                    self.track(id);
                    self.owner.wake_keeper.notify_one();
                }
                self.note_ticket(id, receipt.as_ref());
                Ok(receipt)
            }
            Err(problem) => {
                let detail = format!("receipt {id} is damaged: {problem}");
                if self.state.damaged.insert(name, problem).is_none() {
                    tracing::error!(session = %self.session(), detail);
                    self.env().probe.recovered(Recovery::ReceiptDamaged);
                }
                Refusal::StoreUnavailable.err(detail)
            }
        }
    }

    /// Replaces `previous`, which was read under this lock. Returns the receipt as it now stands.
    pub(super) async fn put(
        &mut self,
        previous: Option<&Receipt>,
        next: Receipt,
    ) -> Result<Receipt> {
        if previous == Some(&next) {
            return Ok(next);
        }
        self.check_fence()?;
        if previous.is_some_and(|previous| !previous.may_become(&next)) {
            return Refusal::StoreUnavailable
                .err(format!("receipt {} contradicts its admissions", next.id));
        }
        let next = Receipt {
            generation: self.row.generation,
            ..next
        };
        // First, since a write that fails may still have happened.
        self.track(&next.id);
        if next.ticket.is_some() {
            self.state.unread.insert(next.id.clone());
        }
        self.write_files(&[(&file_name(&next.id), json(&next).as_bytes())])
            .await?;
        self.state.unread.remove(&next.id);
        self.note_ticket(&next.id, Some(&next));
        if next.state.is_final() {
            self.owner.changed.notify_waiters();
        }
        Ok(next)
    }

    pub(super) async fn withdraw(&mut self, id: &DeliveryId) -> Result<()> {
        self.check_fence()?;
        self.remove_files(&[file_name(id)]).await?;
        self.state.unfinished.remove(id);
        Ok(())
    }

    pub(super) fn track(&mut self, id: &DeliveryId) {
        let now = self.env().now();
        self.state.unfinished.entry(id.clone()).or_insert(now);
    }

    fn note_ticket(&mut self, id: &DeliveryId, receipt: Option<&Receipt>) {
        self.state.tickets.remove(id);
        let Some(receipt) = receipt.filter(|it| it.session == *self.session()) else {
            return;
        };
        if let Some(ticket) = receipt
            .ticket
            .filter(|_| receipt.state <= DeliveryState::Pinned)
        {
            self.state.tickets.insert(id.clone(), ticket);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_id_names_a_receipt() {
        let id = "0123456789abcdef0123456789abcdef";
        assert_eq!(id_of(&format!("{id}.json")), Some(id.into()));
        for misnamed in ["short.json", id, &format!("{}.json", id.to_uppercase())] {
            assert_eq!(id_of(misnamed), None, "{misnamed}");
        }
    }
}
