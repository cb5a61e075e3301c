//! A node's receipt directory on its disk, and what the ledger is told of it.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use pinfall_core::world::disk::{Disk, folder_of};

use crate::ledger::FileChange;

/// The receipts whose latest change the ledger knows as not yet durable.
pub(in crate::world) type Volatile = BTreeSet<Arc<str>>;

pub(in crate::world) struct Directory<'a> {
    pub disk: &'a mut Disk,
    pub(super) volatile: &'a mut Volatile,
    /// What the ledger has yet to learn.
    pub(super) changes: Vec<(Arc<str>, FileChange)>,
}

pub(super) fn is_temporary(path: &str) -> bool {
    path.ends_with(".tmp")
}

impl Directory<'_> {
    pub fn create_dir(&mut self, folder: &str) -> io::Result<()> {
        self.disk.create_dir(folder)
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        Ok(self.disk.open(path)?.read(<[u8]>::to_vec))
    }

    pub fn write(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        let file = self.disk.create(path)?;
        file.set_len(0);
        file.write_at(0, content);
        self.report_visible(path);
        Ok(())
    }

    pub fn sync_file(&mut self, path: &str) -> io::Result<()> {
        self.disk.open(path)?.sync();
        self.report_durable();
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(from, to)?;
        self.report_visible(from);
        self.report_visible(to);
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> io::Result<()> {
        self.disk.remove(path)?;
        self.report_visible(path);
        Ok(())
    }

    pub fn sync_dir(&mut self, folder: &str) -> io::Result<()> {
        self.disk.sync_dir(folder)?;
        self.report_durable();
        Ok(())
    }

    /// Durably puts `content` at `path` from outside the gateway, reported as `change` alone.
    pub(super) fn overwrite(
        &mut self,
        path: &str,
        content: &[u8],
        change: FileChange,
    ) -> io::Result<()> {
        self.create_dir(folder_of(path))?;
        self.write(path, content)?;
        self.sync_file(path)?;
        self.sync_dir(folder_of(path))?;
        self.changes.retain(|(changed, _)| **changed != *path);
        self.changes.push((path.into(), change));
        Ok(())
    }

    /// Says what a power loss has left of each receipt that was not durable.
    pub fn report_reverted(&mut self) {
        for path in std::mem::take(self.volatile) {
            self.changes
                .push((path.clone(), FileChange::Reverted(self.content(&path))));
        }
    }

    fn content(&self, path: &str) -> Option<Bytes> {
        self.read(path).ok().map(Bytes::from)
    }

    fn report_visible(&mut self, path: &str) {
        if !is_temporary(path) {
            let change = self
                .content(path)
                .map_or(FileChange::Removed, FileChange::Written);
            self.volatile.insert(path.into());
            self.changes.push((path.into(), change));
        }
    }

    fn report_durable(&mut self) {
        let durable = self
            .volatile
            .extract_if(.., |path| self.disk.is_durable(path));
        self.changes
            .extend(durable.map(|path| (path, FileChange::Durable)));
    }
}
