//! A process's receipt directory: each call takes time, and can fail with or without its effect.

use std::io;
use std::panic::Location;
use std::path::Path;

use pinfall_gateway::env::{self, LocalBoxFuture, Op};

use super::Seam;
use crate::ledger::Store;
use crate::scenario::Point;
use crate::world::disk::Directory;

impl Seam {
    fn inspect<'a, T: 'a>(
        &'a self,
        look: impl FnOnce(&mut Directory) -> io::Result<T> + 'a,
    ) -> LocalBoxFuture<'a, io::Result<T>> {
        Box::pin(async {
            self.disk_delay(Store::Local(self.node())).await;
            self.process.running().await;
            self.world.with_files(self.node(), None, look)
        })
    }

    #[track_caller]
    fn change<'a>(
        &'a self,
        op: Op,
        effect: impl FnOnce(&mut Directory) -> io::Result<()> + 'a,
    ) -> LocalBoxFuture<'a, io::Result<()>> {
        let source = Location::caller();
        Box::pin(async move {
            let (store, boot) = (Store::Local(self.node()), self.process.boot);
            let scripted = self.stand_before_write(op, source).await;
            self.disk_delay(store).await;
            self.process.running().await;
            let syncs = matches!(op, Op::SyncFile | Op::SyncDir);
            let change = || self.world.with_files(boot.node, Some(boot), effect);
            let change = || self.world.record_from(Some(source), change);
            let outcome = self
                .world
                .change_files(&self.process, scripted, syncs, change);
            self.stand_at(Point::After(op.into()), Some(source)).await;
            outcome
        })
    }
}

fn text(path: &Path) -> &str {
    path.to_str().expect("receipt paths are made of strings")
}

impl env::Files for Seam {
    fn create_dir<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::CreateDir, |files| files.create_dir(text(dir)))
    }

    fn list<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<Vec<String>>> {
        self.inspect(|files| files.disk.list(text(dir)))
    }

    fn read<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<Vec<u8>>> {
        self.inspect(|files| files.read(text(file)))
    }

    fn write<'a>(&'a self, file: &'a Path, data: &'a [u8]) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::WriteFile, |files| files.write(text(file), data))
    }

    fn sync_file<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::SyncFile, |files| files.sync_file(text(file)))
    }

    fn rename<'a>(&'a self, from: &'a Path, to: &'a Path) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::RenameFile, |files| files.rename(text(from), text(to)))
    }

    fn remove<'a>(&'a self, file: &'a Path) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::RemoveFile, |files| files.remove(text(file)))
    }

    fn sync_dir<'a>(&'a self, dir: &'a Path) -> LocalBoxFuture<'a, io::Result<()>> {
        self.change(Op::SyncDir, |files| files.sync_dir(text(dir)))
    }
}
