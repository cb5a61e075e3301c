//! Finds changes that no system call spells out, by comparing a file with how it was.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
};

use super::call::{Call, PAGE};
use crate::folder::{FileId, MOST_BYTES, Operation};

/// A file, and what it held when it was last looked at.
pub struct Watched {
    file: File,
    bytes: Vec<u8>,
}

impl Watched {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut watched = Self {
            file: File::open(path)?,
            bytes: Vec::new(),
        };
        watched.look().map(|_| watched)
    }

    /// Returns what it held before.
    pub fn look(&mut self) -> io::Result<Vec<u8>> {
        let size = self.file.metadata()?.len();
        if size > MOST_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, 0)?;
        Ok(std::mem::replace(&mut self.bytes, bytes))
    }

    /// What has happened to it since. In each page, that is one write from the first change to the last.
    pub fn changes(&mut self, file: FileId) -> io::Result<Vec<Operation>> {
        let mut old = self.look()?;
        let (old_length, length) = (old.len(), self.bytes.len());
        old.resize(length, 0);
        let pages = old
            .chunks(PAGE as usize)
            .zip(self.bytes.chunks(PAGE as usize))
            .zip((0..).step_by(PAGE as usize));
        let pieces = Vec::from_iter(pages.filter(|((old, new), _)| old != new).filter_map(
            |((old, new), start)| {
                let differs = |at: &usize| old[*at] != new[*at];
                let (first, last) = (
                    (0..new.len()).find(differs)?,
                    (0..new.len()).rfind(differs)?,
                );
                Some((start + first, new[first..=last].to_vec()))
            },
        ));
        let reach = pieces
            .last()
            .map_or(0, |(at, bytes)| at + bytes.len())
            .max(old_length);
        let write = (!pieces.is_empty()).then_some(Operation::Write { file, pieces });
        Ok(write
            .into_iter()
            .chain((reach != length).then_some(Operation::SetLength { file, length }))
            .collect())
    }
}

/// The files that a program has mapped for writing.
#[derive(Default)]
pub struct Mappings(pub BTreeMap<FileId, Watched>);

impl Mappings {
    pub fn changes(&mut self) -> io::Result<Vec<Operation>> {
        self.0
            .retain(|_, watched| watched.file.metadata().is_ok_and(|it| it.nlink() > 0));
        let changes = self
            .0
            .iter_mut()
            .map(|(file, watched)| watched.changes(*file));
        Ok(changes
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }
}

/// The device and inode of the file that a thread has mapped at `address`.
pub fn mapped_at(call: &Call, address: u64) -> Option<(u64, u64)> {
    let maps = fs::read(format!("/proc/{}/maps", call.thread)).ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let pair = |text: &str, between| {
            let (one, other) = text.split_once(between)?;
            u64::from_str_radix(one, 16)
                .ok()
                .zip(u64::from_str_radix(other, 16).ok())
        };
        let [range, _, _, device, inode] = Vec::from_iter(line.split_whitespace().take(5))[..]
        else {
            return None;
        };
        let ((start, end), (major, minor)) = (pair(range, '-')?, pair(device, ':')?);
        (start..end)
            .contains(&address)
            .then_some((nix::sys::stat::makedev(major, minor), inode.parse().ok()?))
    })
}
