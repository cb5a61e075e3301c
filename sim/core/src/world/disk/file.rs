//! One file's bytes, and what a power loss leaves of them.

use std::{cell::RefCell, rc::Rc};

use rand::{Rng, RngExt};

/// A file, under whatever names it has. It lives as long as a name or a handle does.
#[derive(Clone, Default)]
pub struct File(Rc<RefCell<Content>>);

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    /// Oldest first.
    unsynced: Vec<Unsynced>,
}

struct Unsynced {
    change: Change,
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
            length,
            destroyed,
        });
    }

    /// Each change since the last sync is lost or kept by itself. A write may also be torn: cut
    /// short, or with a hole where the old bytes or zeros stay.
    pub(super) fn lose_power(&self, luck: &mut impl Rng) {
        let Content {
            bytes: file,
            unsynced,
        } = &mut *self.0.borrow_mut();
        for undone in unsynced.iter().rev() {
            file.resize(undone.length, 0);
            put(file, undone.change.start(), &undone.destroyed);
        }
        for Unsynced { change, length, .. } in unsynced.drain(..) {
            match change {
                Change::SetLength(length) if luck.random() => file.resize(length, 0),
                Change::SetLength(_) => {}
                Change::Write { at, mut bytes } => {
                    // A write inside the file does not bring back a length that was lost.
                    if at + bytes.len() <= length {
                        bytes.truncate(file.len().saturating_sub(at));
                    }
                    let mut cuts = [(); 2].map(|()| luck.random_range(0..=bytes.len()));
                    cuts.sort_unstable();
                    let [hole_start, hole_end] = match luck.random_range(0..6) {
                        0 | 1 => [0, bytes.len()],
                        2 => [cuts[1], bytes.len()],
                        3 => cuts,
                        _ => [0, 0],
                    };
                    put(file, at, &bytes[..hole_start]);
                    put(file, at + hole_end, &bytes[hole_end..]);
                }
            }
        }
    }
}

fn put(file: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        file.resize(file.len().max(at + bytes.len()), 0);
        file[at..at + bytes.len()].copy_from_slice(bytes);
    }
}
