//! Has a program's changes to its files carried out, and writes down what each did.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Metadata},
    io,
    os::unix::{
        ffi::OsStringExt,
        fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use nix::errno::Errno;

use super::{
    Sandbox,
    call::{Call, field},
    family::Family,
    intent::Intent,
    mappings::{Mappings, Watched},
};
use crate::folder::{FileId, MOST_BYTES, Operation, ROOT, walk};

pub struct Files {
    /// That of the followed folders.
    pub device: u64,
    /// By device and inode.
    pub ids: BTreeMap<(u64, u64), FileId>,
    count: usize,
    root: PathBuf,
    mappings: Mappings,
    /// Those that nobody has taken yet.
    pub operations: Vec<Operation>,
    /// Why the operations may not be the whole story.
    pub doubts: BTreeSet<String>,
    /// The first file outside that it tried to change.
    pub outside: Option<PathBuf>,
}

impl Files {
    /// Its first operations say which files are there already.
    pub fn new(sandbox: &Sandbox) -> io::Result<Self> {
        let root = sandbox.reach(ROOT);
        let mut files = Self {
            device: root.metadata()?.dev(),
            ids: BTreeMap::new(),
            count: 0,
            root,
            mappings: Mappings::default(),
            operations: Vec::new(),
            doubts: BTreeSet::new(),
            outside: None,
        };
        for (path, found) in walk(&files.root, |_| true)? {
            if !found.is_dir() && files.id(&found).is_none() {
                let file = files.add(&found);
                files.operations.push(Operation::Find { file, path });
            }
        }
        Ok(files)
    }

    pub fn id(&self, file: &Metadata) -> Option<FileId> {
        self.ids.get(&(file.dev(), file.ino())).copied()
    }

    fn add(&mut self, found: &Metadata) -> FileId {
        let file = FileId(self.count);
        self.count += 1;
        self.ids.insert((found.dev(), found.ino()), file);
        file
    }

    pub fn has_mappings(&self) -> bool {
        !self.mappings.0.is_empty()
    }

    /// Writes down what the program has stored through its mappings.
    pub fn look_at_mappings(&mut self) {
        match self.mappings.changes() {
            Ok(changes) => self.operations.extend(changes),
            Err(cause) => self.doubt(cause),
        }
    }

    fn doubt(&mut self, cause: io::Error) {
        self.doubts
            .insert(format!("a change to a file could not be followed: {cause}"));
    }

    /// Leaves the thread standing, before the call or after it.
    pub fn carry_out(&mut self, call: &Call, intent: Intent, family: &mut Family) {
        let known = self.operations.len();
        if let Err(cause) = self.record(call, intent, family) {
            self.doubt(cause);
        }
        // What a call did to a mapped file must not be found again by looking.
        let changed = Vec::from_iter(
            self.operations[known..]
                .iter()
                .filter_map(Operation::changes),
        );
        for file in changed {
            if let Some(Err(cause)) = self.mappings.0.get_mut(&file).map(Watched::look) {
                self.doubt(cause);
            }
        }
    }

    fn record(&mut self, call: &Call, intent: Intent, family: &mut Family) -> io::Result<()> {
        let mut before = None;
        match &intent {
            Intent::Splice => {
                call.refuse(Errno::EINVAL);
                return Ok(());
            }
            Intent::Outside(path) => {
                let is_cache = path.starts_with("/tmp") && path.parent() == Some("/tmp".as_ref())
                    || ["/dev", "/proc"].iter().any(|it| path.starts_with(it))
                    || path.iter().any(|part| part == "__pycache__");
                self.outside = self.outside.take().or((!is_cache).then(|| path.clone()));
                return Ok(());
            }
            Intent::Map(file) => {
                if !self.mappings.0.contains_key(file) {
                    self.mappings
                        .0
                        .insert(*file, Watched::open(&call.descriptor(call.arguments()[4]))?);
                }
                return Ok(());
            }
            // The real one would wait for every disk of the machine.
            Intent::SyncAll => call.answer(0),
            Intent::Rewrite(_, descriptor) => {
                before = Some(Watched::open(&call.descriptor(*descriptor))?)
            }
            _ => {}
        }
        let Some(Ok(result)) = family
            .complete(call)
            .map(|done| u64::try_from(done.result()))
        else {
            return Ok(());
        };
        let operations = match intent {
            Intent::Create(path) => {
                let found = call.descriptor(result).metadata()?;
                vec![Operation::Create {
                    file: self.add(&found),
                    path,
                    mode: found.mode(),
                    target: Vec::new(),
                }]
            }
            Intent::Link(path) => vec![self.link(path)?],
            Intent::CreateDir(path) => vec![Operation::CreateDir(path)],
            Intent::Write { .. } if result == 0 => Vec::new(),
            Intent::Write { file, at, flags } => written(call, file, at, flags, result)?,
            Intent::Rewrite(file, _) => before.map_or(Ok(Vec::new()), |mut it| it.changes(file))?,
            Intent::SetLength(_, length) if length > MOST_BYTES => {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Intent::SetLength(file, length) => vec![Operation::SetLength {
                file,
                length: length as usize,
            }],
            Intent::SetMode(file, mode) => vec![Operation::SetMode {
                file,
                mode: libc::S_IFREG | mode & 0o7777,
            }],
            Intent::Sync(file) => vec![Operation::Sync(file)],
            Intent::SyncDir(path) => vec![Operation::SyncDir(path)],
            Intent::SyncAll => vec![Operation::SyncAll],
            Intent::Rename(from, to) => vec![Operation::Rename { from, to }],
            Intent::Remove(path) => vec![Operation::Remove(path)],
            Intent::Unmodelled(what) => {
                return Err(io::Error::other(format!(
                    "the program {what}, which the model of the disk cannot"
                )));
            }
            Intent::Splice | Intent::Outside(_) | Intent::Map(_) => Vec::new(),
        };
        self.operations.extend(operations);
        Ok(())
    }

    fn link(&mut self, path: String) -> io::Result<Operation> {
        let real = self.root.join(&path);
        let found = real.symlink_metadata()?;
        Ok(match self.id(&found) {
            Some(file) => Operation::Link { file, path },
            None => Operation::Create {
                target: real.read_link()?.into_os_string().into_vec(),
                file: self.add(&found),
                path: Some(path),
                mode: found.mode(),
            },
        })
    }
}

/// Reads back the `length` bytes that a call has just written.
fn written(
    call: &Call,
    file: FileId,
    at: Option<u64>,
    flags: i32,
    length: u64,
) -> io::Result<Vec<Operation>> {
    let descriptor = call.arguments()[0] as i32;
    let details = fs::read_to_string(
        Path::new("/proc").join(format!("{}/fdinfo/{descriptor}", call.thread)),
    )?;
    let number = |name, radix| {
        field(&details, name)
            .and_then(|it| u64::from_str_radix(it, radix).ok())
            .ok_or(io::ErrorKind::InvalidData)
    };
    let (real, mode) = (
        File::open(call.descriptor(descriptor as u64))?,
        number("flags:", 8)? as i32,
    );
    let end = match at {
        _ if mode & libc::O_APPEND != 0 || flags & libc::RWF_APPEND != 0 => real.metadata()?.len(),
        Some(at) => at + length,
        None => number("pos:", 10)?,
    };
    if end > MOST_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let (at, mut bytes) = (end.saturating_sub(length), vec![0; length as usize]);
    real.read_exact_at(&mut bytes, at)?;
    let syncs = mode & libc::O_DSYNC != 0 || flags & (libc::RWF_DSYNC | libc::RWF_SYNC) != 0;
    Ok([Operation::Write {
        file,
        pieces: vec![(at as usize, bytes)],
    }]
    .into_iter()
    .chain(syncs.then_some(Operation::Sync(file)))
    .collect())
}
