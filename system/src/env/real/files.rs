//! The receipt directory, and the modes that keep every stored file private.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::worker::Worker;
use crate::env::{Files, LocalBoxFuture};

/// Opens for writing, creating with mode 0600.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

/// Creates whichever directories of an absolute path are missing, durably and with mode 0700.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    dir.ancestors().skip(1).take(missing).try_for_each(sync)
}

pub(super) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub(super) struct Directory {
    root: PathBuf,
    disk: Worker<()>,
}

type Pending<'a, T> = LocalBoxFuture<'a, io::Result<T>>;

impl Directory {
    pub fn new(root: PathBuf) -> io::Result<Self> {
        let disk = Worker::start(())?;
        Ok(Self { root, disk })
    }

    fn on<T: Send + 'static>(
        &self,
        path: &Path,
        job: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Pending<'_, T> {
        let path = self.root.join(path);
        self.disk.run(move |()| job(&path))
    }
}

impl Files for Directory {
    fn create_dir<'a>(&'a self, dir: &'a Path) -> Pending<'a, ()> {
        self.on(dir, create_private_dir)
    }

    fn list<'a>(&'a self, dir: &'a Path) -> Pending<'a, Vec<String>> {
        self.on(dir, |dir| {
            let mut names = fs::read_dir(dir)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<Vec<_>>>()?;
            names.sort();
            Ok(names)
        })
    }

    fn read<'a>(&'a self, file: &'a Path) -> Pending<'a, Vec<u8>> {
        self.on(file, |file| fs::read(file))
    }

    fn write<'a>(&'a self, file: &'a Path, data: &'a [u8]) -> Pending<'a, ()> {
        let data = data.to_vec();
        self.on(file, move |file| {
            private_file().truncate(true).open(file)?.write_all(&data)
        })
    }

    fn sync_file<'a>(&'a self, file: &'a Path) -> Pending<'a, ()> {
        self.on(file, sync)
    }

    fn rename<'a>(&'a self, from: &'a Path, to: &'a Path) -> Pending<'a, ()> {
        let to = self.root.join(to);
        self.on(from, |from| fs::rename(from, to))
    }

    fn remove<'a>(&'a self, file: &'a Path) -> Pending<'a, ()> {
        self.on(file, |file| fs::remove_file(file))
    }

    fn sync_dir<'a>(&'a self, dir: &'a Path) -> Pending<'a, ()> {
        self.on(dir, sync)
    }
}
