//! What lies on a disk, as turmoil-fs sees it. That matters only when power is lost, so calls are
//! kept until then.

use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use turmoil_fs::shim::std::fs;
use turmoil_fs::{FsConfig, FsState};

pub(super) struct Platter {
    state: Arc<Mutex<FsState>>,
    calls: Vec<Call>,
    inodes: u64,
}

/// turmoil-fs follows files by path, and confuses two files that had the same name between
/// directory syncs. So it is given `<path>#<inode>`, a name that no other file ever has.
#[derive(Clone)]
pub(super) struct Name {
    pub path: Rc<str>,
    inode: u64,
}

impl Name {
    fn on_disk(&self) -> String {
        format!("/{}#{}", self.path, self.inode)
    }
}

pub(super) enum Call {
    CreateDir(Box<str>),
    SyncDir(Box<str>),
    Write(Name, Bytes),
    SyncFile(Name),
    Rename(Name, Name),
    Remove(Name),
}

#[derive(Default)]
pub(super) struct Survivors {
    pub folders: BTreeSet<String>,
    pub files: Vec<(Name, Bytes)>,
}

impl Default for Platter {
    fn default() -> Self {
        Self {
            // No random failure is configured, so the seed is never used.
            state: Arc::new(Mutex::new(FsState::new(FsConfig::default(), 0))),
            calls: Vec::new(),
            inodes: 0,
        }
    }
}

impl Platter {
    pub fn new_name(&mut self, path: &str) -> Name {
        self.inodes += 1;
        Name {
            path: path.into(),
            inode: self.inodes,
        }
    }

    pub fn call(&mut self, call: Call) {
        self.calls.push(call);
    }

    pub fn lose_power(&mut self) -> io::Result<Survivors> {
        let _entered = turmoil_fs::enter(&self.state);
        for call in self.calls.drain(..) {
            match call {
                Call::CreateDir(folder) => fs::create_dir(format!("/{folder}")),
                Call::SyncDir(folder) => fs::sync_dir(format!("/{folder}")),
                Call::Write(name, content) => fs::write(name.on_disk(), content),
                Call::SyncFile(name) => fs::File::open(name.on_disk())?.sync_all(),
                Call::Rename(from, to) => fs::rename(from.on_disk(), to.on_disk()),
                Call::Remove(name) => fs::remove_file(name.on_disk()),
            }?;
        }
        self.state.lock().expect("one thread uses it").crash();
        let mut survivors = Survivors::default();
        survivors.mount("/")?;
        Ok(survivors)
    }
}

impl Survivors {
    fn mount(&mut self, folder: &str) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let on_disk = entry?.path().to_string_lossy().into_owned();
            if let Some((path, inode)) = on_disk[1..].rsplit_once('#') {
                let name = Name {
                    path: path.into(),
                    inode: inode.parse().map_err(io::Error::other)?,
                };
                self.files.push((name, fs::read(&on_disk)?.into()));
            } else {
                self.folders.insert(on_disk[1..].to_owned());
                self.mount(&on_disk)?;
            }
        }
        Ok(())
    }
}
