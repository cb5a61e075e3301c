//! What a program did, and how that changes the core's disk.

use std::collections::BTreeMap;

use pinfall_core::{
    ledger::Quoted,
    report::Count,
    world::disk::{Disk, File, Stamp},
};

use super::shown;

/// A file, under whatever names it has. They are numbered as one start of a program meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(pub usize);

#[derive(Clone, Debug)]
pub enum Operation {
    /// It was there at the start.
    Find {
        file: FileId,
        path: String,
    },
    /// `target` is that of a symbolic link.
    Create {
        file: FileId,
        path: Option<String>,
        mode: u32,
        target: Vec<u8>,
    },
    Link {
        file: FileId,
        path: String,
    },
    CreateDir(String),
    /// Each piece is an offset and its bytes.
    Write {
        file: FileId,
        pieces: Vec<(usize, Vec<u8>)>,
    },
    SetLength {
        file: FileId,
        length: usize,
    },
    SetMode {
        file: FileId,
        mode: u32,
    },
    Sync(FileId),
    SyncDir(String),
    SyncAll,
    Rename {
        from: String,
        to: String,
    },
    Remove(String),
    /// To standard output.
    Print(Vec<u8>),
}

impl Operation {
    /// The file whose contents it changes.
    pub fn changes(&self) -> Option<FileId> {
        match *self {
            Self::Write { file, .. } | Self::SetLength { file, .. } => Some(file),
            _ => None,
        }
    }

    /// Whether a crash is tried after it.
    pub fn is_point(&self) -> bool {
        !matches!(self, Self::Find { .. } | Self::Print(_))
    }

    /// The bytes that it keeps in memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Write { pieces, .. } => pieces.iter().map(|(_, bytes)| bytes.len()).sum(),
            Self::Print(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

/// Follows one start of a program on a disk.
#[derive(Default)]
pub struct Mirror {
    /// By id, each with its latest name.
    files: Vec<(File, String)>,
    ids: BTreeMap<String, FileId>,
}

impl Mirror {
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().map(|(file, _)| file)
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id.0].0
    }

    pub fn path(&self, id: FileId) -> &str {
        &self.files[id.0].1
    }

    pub fn file_at(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    fn name(&mut self, file: FileId, path: &str) {
        self.files[file.0].1 = path.into();
        self.ids.insert(path.into(), file);
    }

    fn add(&mut self, file: File) {
        self.files.push((file, "tmp/(no name)".into()));
    }

    /// The disk refuses only what is about a socket or a pipe, which it does not hold.
    pub fn apply(&mut self, disk: &mut Disk, operation: &Operation, stamp: Stamp) {
        match operation {
            Operation::Find { file, path } => {
                self.add(disk.open(path).unwrap_or_default());
                self.name(*file, path);
            }
            Operation::Create {
                file,
                path,
                mode,
                target,
            } => {
                let new = File::default();
                new.set_mode(*mode);
                new.write_at(0, target);
                new.sync();
                self.add(new);
                if let Some(path) = path.clone() {
                    self.apply(disk, &Operation::Link { file: *file, path }, stamp);
                }
            }
            Operation::Link { file, path } => {
                drop(disk.link(path, self.file(*file).clone()));
                self.name(*file, path);
            }
            Operation::CreateDir(path) => drop(disk.create_dir(path)),
            Operation::Write { file, pieces } => pieces
                .iter()
                .for_each(|(at, bytes)| self.file(*file).write_at(*at, bytes)),
            Operation::SetLength { file, length } => self.file(*file).set_len(*length),
            Operation::SetMode { file, mode } => self.file(*file).set_mode(*mode),
            Operation::Sync(file) => self.file(*file).sync(),
            Operation::SyncDir(path) => drop(disk.sync_dir(path)),
            Operation::SyncAll => {
                disk.sync_all();
                self.files().for_each(File::sync);
            }
            Operation::Rename { from, to } => {
                drop(disk.rename(from, to));
                let moves = |path: &String, _: &mut FileId| {
                    path.strip_prefix(from)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                };
                // `0` is the character after `/`.
                for (path, file) in
                    Vec::from_iter(self.ids.extract_if(from.clone()..format!("{from}0"), moves))
                {
                    self.name(file, &format!("{to}{}", &path[from.len()..]));
                }
            }
            Operation::Remove(path) => {
                drop(disk.remove(path).or_else(|_| disk.remove_dir(path)));
                self.ids.remove(path);
            }
            Operation::Print(_) => {}
        }
        disk.stamp(stamp);
        if let Some(file) = operation.changes() {
            self.file(file).stamp(stamp);
        }
    }

    /// Says what an operation does that has just been applied.
    pub fn describe(&self, operation: &Operation) -> String {
        let name = |file: &FileId| shown(self.path(*file));
        match operation {
            Operation::Find { file, .. } => format!("find {}", name(file)),
            Operation::Create { file, .. } | Operation::Link { file, .. } => {
                format!("create {}", name(file))
            }
            Operation::CreateDir(path) => format!("create the folder {}", shown(path)),
            Operation::Write { file, pieces } => format!(
                "write {} to {} at offset {}",
                Count(operation.size() as u64, "byte"),
                name(file),
                pieces[0].0
            ),
            Operation::SetLength { file, length: 0 } => format!("empty {}", name(file)),
            Operation::SetLength { file, length } => {
                format!("make {} {} long", name(file), Count(*length as u64, "byte"))
            }
            Operation::SetMode { file, .. } => format!("set the permissions of {}", name(file)),
            Operation::Sync(file) => format!("sync {}", name(file)),
            Operation::SyncDir(path) => format!("sync the folder {}", shown(path)),
            Operation::SyncAll => "sync everything".into(),
            Operation::Rename { from, to } => format!("rename {} to {}", shown(from), shown(to)),
            Operation::Remove(path) => format!("remove {}", shown(path)),
            Operation::Print(bytes) => format!(
                "print {}",
                Quoted(
                    String::from_utf8_lossy(bytes)
                        .trim_end()
                        .lines()
                        .last()
                        .unwrap_or_default()
                )
            ),
        }
    }
}
