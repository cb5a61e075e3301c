//! One file's bytes, and what a power loss leaves of them.

use std::{cell::RefCell, rc::Rc};

use super::{Luck, Stamp, UNSTAMPED};

/// A file, under whatever names it has. It lives as long as a name or a handle does.
#[derive(Clone, Default)]
pub struct File(Rc<RefCell<Content>>);

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    /// Its type and permissions, for whoever needs them. No power loss changes them.
    mode: u32,
    /// Oldest first.
    unsynced: Vec<Unsynced>,
}

struct Unsynced {
    change: Change,
    stamp: Stamp,
    /// What undoes it: the length before, and the bytes from `Change::start` on that it destroyed.
    length: usize,
    destroyed: Vec<u8>,
}

enum Change {
    Write { at: usize, bytes: Vec<u8> },
    SetLength(usize),
}

impl Change {
    fn start(&self) -> usize {
        match *self {
            Self::Write { at, .. } | Self::SetLength(at) => at,
        }
    }
}

impl File {
    pub fn size(&self) -> usize {
        self.0.borrow().bytes.len()
    }

    pub fn read<T>(&self, look: impl FnOnce(&[u8]) -> T) -> T {
        look(&self.0.borrow().bytes)
    }

    pub fn write_at(&self, at: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.change(
                at + bytes.len(),
                Change::Write {
                    at,
                    bytes: bytes.to_vec(),
                },
            );
        }
    }

    pub fn set_len(&self, length: usize) {
        if length != self.size() {
            self.change(usize::MAX, Change::SetLength(length));
        }
    }

    pub fn sync(&self) {
        self.0.borrow_mut().unsynced.clear();
    }

    pub fn mode(&self) -> u32 {
        self.0.borrow().mode
    }

    pub fn set_mode(&self, mode: u32) {
        self.0.borrow_mut().mode = mode;
    }

    /// Labels the changes since the last call, by which [`Luck`] then knows them.
    pub fn stamp(&self, stamp: Stamp) {
        let unsynced = &mut self.0.borrow_mut().unsynced;
        let newest = unsynced
            .iter_mut()
            .rev()
            .take_while(|it| it.stamp == UNSTAMPED);
        newest.for_each(|it| it.stamp = stamp);
    }

    /// The stamps of the changes that a power loss could take, oldest first.
    pub fn unsynced(&self) -> Vec<Stamp> {
        let mut stamps = Vec::from_iter(self.0.borrow().unsynced.iter().map(|it| it.stamp));
        stamps.dedup();
        stamps
    }

    pub(super) fn is_synced(&self) -> bool {
        self.0.borrow().unsynced.is_empty()
    }

    fn change(&self, end: usize, change: Change) {
        let content = &mut *self.0.borrow_mut();
        let length = content.bytes.len();
        let destroyed = content.bytes[change.start().min(length)..end.min(length)].to_vec();
        match &change {
            Change::Write { at, bytes } => put(&mut content.bytes, *at, bytes),
            Change::SetLength(length) => content.bytes.resize(*length, 0),
        }
        content.unsynced.push(Unsynced {
            change,
            stamp: UNSTAMPED,
            length,
            destroyed,
        });
    }

    /// What a power loss would leave. Each change since the last sync is lost or kept by itself. A
    /// write may also be torn: cut short, or with a hole where the old bytes or zeros stay.
    pub fn left_by(&self, luck: &mut impl Luck) -> Vec<u8> {
        let Content {
            bytes, unsynced, ..
        } = &*self.0.borrow();
        let mut file = bytes.clone();
        for undone in unsynced.iter().rev() {
            file.resize(undone.length, 0);
            put(&mut file, undone.change.start(), &undone.destroyed);
        }
        for Unsynced {
            change,
            stamp,
            length,
            ..
        } in unsynced
        {
            match change {
                Change::SetLength(length) if luck.keeps_length(*stamp) => file.resize(*length, 0),
                Change::SetLength(_) => {}
                Change::Write { at, bytes } => {
                    // A write inside the file does not bring back a length that was lost.
                    let bytes = match at + bytes.len() <= *length {
                        true => &bytes[..bytes.len().min(file.len().saturating_sub(*at))],
                        false => bytes,
                    };
                    let hole = luck.hole(*stamp, bytes.len());
                    put(&mut file, *at, &bytes[..hole.start]);
                    put(&mut file, at + hole.end, &bytes[hole.end..]);
                }
            }
        }
        file
    }

    pub(super) fn lose_power(&self, luck: &mut impl Luck) {
        if !self.is_synced() {
            let left = self.left_by(luck);
            self.0.borrow_mut().bytes = left;
            self.sync();
        }
    }
}

fn put(file: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        file.resize(file.len().max(at + bytes.len()), 0);
        file[at..at + bytes.len()].copy_from_slice(bytes);
    }
}
