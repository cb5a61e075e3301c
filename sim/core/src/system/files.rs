//! The seam's calls on a guest's machine. Each one that changes a file is a point for steps.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io::{self, ErrorKind},
    marker::PhantomData,
    panic::Location,
    path::{Component, Path},
    rc::Rc,
    time::Duration,
};

use pinfall_seam::{
    fs::Mode,
    simulation::{self, Listener, Machine, Pending, Stream},
};
use rand::{Rng, RngExt};

use super::{System, context::Guest, libc_calls::POLLS_LEFT};
use crate::ledger::{DiskFault, Point, Store};
use crate::world::{
    Process,
    disk::{self, Disk, FileOperation},
};

/// The size past which a simulated file's disk is full. Files are held in memory.
const LARGEST_FILE: u64 = 1 << 30;

pub(super) type OpenFiles = RefCell<BTreeMap<u64, disk::File>>;

/// A key of [`OpenFiles`], which unlike a file can be sent between tasks.
struct Handle<S: System> {
    key: u64,
    mode: Mode,
    system: PhantomData<S>,
}

fn killed() -> io::Error {
    io::Error::other("the process has been killed")
}

/// The working folder is the root.
fn on_disk(path: &Path) -> String {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::ParentDir => drop(parts.pop()),
            _ => {}
        }
    }
    parts.join("/")
}

impl<S: System> Guest<S> {
    fn owner_of_disk(&self) -> io::Result<&Process> {
        let process = self
            .process
            .as_deref()
            .ok_or_else(|| io::Error::other("a client has no disk"))?;
        self.is_alive().then_some(process).ok_or_else(killed)
    }

    fn with_disk<T>(&self, act: impl FnOnce(&mut Disk) -> io::Result<T>) -> io::Result<T> {
        let node = self.owner_of_disk()?.boot.node;
        act(&mut self.world.machine(node).disk.borrow_mut())
    }

    #[track_caller]
    fn change<T>(
        &self,
        operation: FileOperation,
        act: impl FnOnce(&mut Disk) -> io::Result<T>,
    ) -> io::Result<T> {
        let scripted = self.world.stand_before_write(
            self.owner_of_disk()?,
            operation.into(),
            Location::caller(),
        );
        self.stop_unless_running();
        let process = self.owner_of_disk()?;
        let syncs = matches!(operation, FileOperation::Sync | FileOperation::SyncDir);
        if syncs
            && self
                .world
                .faults
                .disk(Store::Local(process.boot.node), DiskFault::Slow)
        {
            let millis = process.scheduling.borrow_mut().random_range(50..=1000);
            self.stall
                .update(|stall| stall + Duration::from_millis(millis));
            POLLS_LEFT.set(0);
        }
        let outcome = self
            .world
            .change_files(process, scripted, syncs, || self.with_disk(act));
        self.stand_at(Point::After(operation.into()), Some(Location::caller()));
        self.owner_of_disk().and(outcome)
    }
}

impl<S: System> Machine for Guest<S> {
    fn random(&self) -> u64 {
        self.random.borrow_mut().next_u64()
    }

    fn window(&self, name: &'static str) {
        self.stand_at(Point::Window(name), Some(Location::caller()));
    }

    fn guard(&self, name: &'static str) -> bool {
        self.world.options.without != Some(name)
    }

    fn listen(self: Rc<Self>, address: &str) -> Pending<Box<dyn Listener>> {
        super::sockets::listen(self, address)
    }

    fn connect(self: Rc<Self>, address: &str) -> Pending<Box<dyn Stream>> {
        super::sockets::connect(self, address)
    }

    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn simulation::File>> {
        let path = on_disk(path);
        let file = match self.with_disk(|disk| disk.open(&path)) {
            Err(error) if error.kind() == ErrorKind::NotFound && mode != Mode::Read => {
                self.change(FileOperation::Create, |disk| disk.create(&path))
            }
            found => found,
        }?;
        let empties = mode == Mode::Truncate && file.size() > 0;
        let key = self
            .files
            .borrow()
            .last_key_value()
            .map_or(0, |(key, _)| key + 1);
        self.files.borrow_mut().insert(key, file);
        let handle: Box<dyn simulation::File> = Box::new(Handle::<S> {
            key,
            mode,
            system: PhantomData,
        });
        if empties {
            handle.set_len(0)?;
        }
        Ok(handle)
    }

    fn create_dir_all(&self, folder: &Path) -> io::Result<()> {
        let path = on_disk(folder);
        let mut ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        self.change(FileOperation::CreateDir, |disk| {
            ends.try_for_each(|end| disk.create_dir(&path[..end]))
        })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.with_disk(|disk| disk.list(&on_disk(folder)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change(FileOperation::Rename, |disk| {
            disk.rename(&on_disk(from), &on_disk(to))
        })
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.change(FileOperation::Remove, |disk| disk.remove(&on_disk(path)))
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        self.change(FileOperation::SyncDir, |disk| {
            disk.sync_dir(&on_disk(folder))
        })
    }
}

impl<S: System> Handle<S> {
    fn file(&self) -> io::Result<(Rc<Guest<S>>, disk::File)> {
        let guest = Guest::<S>::current().ok_or_else(killed)?;
        let file = guest
            .files
            .borrow()
            .get(&self.key)
            .cloned()
            .ok_or_else(killed)?;
        Ok((guest, file))
    }

    #[track_caller]
    fn change(
        &self,
        operation: FileOperation,
        end: u64,
        act: impl FnOnce(&disk::File),
    ) -> io::Result<()> {
        let (guest, file) = self.file()?;
        if self.mode == Mode::Read && operation != FileOperation::Sync {
            return Err(ErrorKind::PermissionDenied.into());
        } else if end > LARGEST_FILE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        guest.change(operation, |_| {
            act(&file);
            Ok(())
        })
    }
}

impl<S: System> simulation::File for Handle<S> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file()?.1.size() as u64)
    }

    fn read_exact_at(&self, bytes: &mut [u8], at: u64) -> io::Result<()> {
        self.file()?.1.read(|all| {
            io::Read::read_exact(&mut all.get(at as usize..).unwrap_or_default(), bytes)
        })
    }

    fn write_all_at(&self, bytes: &[u8], at: u64) -> io::Result<()> {
        let end = at.saturating_add(bytes.len() as u64);
        self.change(FileOperation::Write, end, |file| {
            file.write_at(at as usize, bytes)
        })
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.change(FileOperation::SetLen, length, |file| {
            file.set_len(length as usize)
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.change(FileOperation::Sync, 0, disk::File::sync)
    }
}

impl<S: System> Drop for Handle<S> {
    fn drop(&mut self) {
        if let Some(guest) = Guest::<S>::current() {
            guest.files.borrow_mut().remove(&self.key);
        }
    }
}
