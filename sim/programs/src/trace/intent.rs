//! What a system call is about to do to the files that are followed.

use std::{
    fs::{File, Metadata},
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use libc::*;
use pinfall_core::world::disk::FileOperation;

use super::{Sandbox, call::Call, files::Files, filter::SYS_FCHMODAT2, mappings::mapped_at};
use crate::folder::{FileId, ROOT};

const HERE: u64 = AT_FDCWD as u64;

/// Paths are below [`ROOT`].
pub enum Intent {
    /// Without a path, a file that has no name yet.
    Create(Option<String>),
    /// A further name for a file, or a symbolic link.
    Link(String),
    CreateDir(String),
    /// At this offset, or else at the descriptor's own. `flags` are those of `pwritev2`.
    Write {
        file: FileId,
        at: Option<u64>,
        flags: c_int,
    },
    /// Changes that are found by looking at the file, which is open under this descriptor.
    Rewrite(FileId, u64),
    SetLength(FileId, u64),
    SetMode(FileId, u32),
    Sync(FileId),
    SyncDir(String),
    SyncAll,
    Rename(String, String),
    Remove(String),
    Map(FileId),
    /// A call that may block, and that programs know how to do without.
    Splice,
    /// A change that the model of the disk lacks.
    Unmodelled(&'static str),
    /// A write to the machine's own files, which will fail.
    Outside(PathBuf),
}

impl Intent {
    /// What steps know it as.
    pub fn operation(&self) -> Option<FileOperation> {
        Some(match self {
            Self::Create(_) | Self::Link(_) => FileOperation::Create,
            Self::CreateDir(_) => FileOperation::CreateDir,
            Self::Write { .. } | Self::Rewrite(..) => FileOperation::Write,
            Self::SetLength(..) => FileOperation::SetLen,
            Self::Sync(_) | Self::SyncAll => FileOperation::Sync,
            Self::SyncDir(_) => FileOperation::SyncDir,
            Self::Rename(..) => FileOperation::Rename,
            Self::Remove(_) => FileOperation::Remove,
            _ => return None,
        })
    }

    pub fn of(call: &Call, files: &Files, sandbox: &Sandbox) -> Option<Self> {
        let [a, b, c, d, e, f] = call.arguments();
        let paths = Paths { call, sandbox };
        let opened = |descriptor| files.id(&call.descriptor(descriptor).metadata().ok()?);
        let named = |folder, path| files.id(&paths.target(folder, path)?);
        let write = |at, flags| {
            Some(Self::Write {
                file: opened(a)?,
                at,
                flags,
            })
        };
        let new = |folder, path, intent: fn(String) -> Self| {
            paths
                .target(folder, path)
                .is_none()
                .then(|| paths.name(folder, path))?
                .map(|name| inside(name).map_or_else(Self::Outside, intent))
        };
        let remove = |folder, path| {
            let name = inside(paths.name(folder, path)?).ok()?;
            sandbox
                .reach(ROOT)
                .join(&name)
                .symlink_metadata()
                .is_ok()
                .then_some(Self::Remove(name))
        };
        let rename = |from: PathBuf, to: PathBuf| {
            Some(match (inside(from), inside(to)) {
                (Ok(from), Ok(to)) if from == to => return None,
                (Ok(from), Ok(to)) => Self::Rename(from, to),
                (_, Err(path)) | (Err(path), _) => Self::Outside(path),
            })
        };
        let open = |folder, path, flags: c_int| match flags {
            _ if flags & O_TMPFILE == O_TMPFILE => {
                (paths.target(folder, path)?.dev() == files.device).then_some(Self::Create(None))
            }
            _ if flags & (O_CREAT | O_TRUNC | O_ACCMODE) == 0 => None,
            _ => match paths.target(folder, path) {
                Some(found) if found.is_file() && !sandbox.made(&found) => {
                    paths.name(folder, path).map(Self::Outside)
                }
                Some(found) => (flags & O_TRUNC != 0 && flags & O_EXCL == 0 && found.len() > 0)
                    .then_some(Self::SetLength(files.id(&found)?, 0)),
                None if flags & O_CREAT != 0 => new(folder, path, |name| Self::Create(Some(name))),
                None => None,
            },
        };
        match call.number() {
            SYS_open => open(HERE, a, b as c_int),
            SYS_openat => open(a, b, c as c_int),
            SYS_openat2 => open(a, b, call.read_words::<1>(c)?[0] as c_int),
            SYS_creat => open(HERE, a, O_CREAT | O_TRUNC | O_WRONLY),
            SYS_write | SYS_writev => write(None, 0),
            SYS_pwrite64 | SYS_pwritev => write(Some(d), 0),
            SYS_pwritev2 => write(Some(d).filter(|at| *at != u64::MAX), f as c_int),
            SYS_sendfile | SYS_fallocate => Some(Self::Rewrite(opened(a)?, a)),
            SYS_copy_file_range => Some(Self::Rewrite(opened(c)?, c)),
            SYS_splice => opened(c).map(|_| Self::Splice),
            SYS_truncate => Some(Self::SetLength(named(HERE, a)?, b)),
            SYS_ftruncate => Some(Self::SetLength(opened(a)?, b)),
            SYS_chmod => Some(Self::SetMode(named(HERE, a)?, b as u32)),
            SYS_fchmod => Some(Self::SetMode(opened(a)?, b as u32)),
            SYS_fchmodat | SYS_FCHMODAT2 => Some(Self::SetMode(named(a, b)?, c as u32)),
            SYS_fsync | SYS_fdatasync => match call.descriptor(a).metadata().ok()? {
                found if found.is_dir() => inside(call.descriptor(a).read_link().ok()?)
                    .ok()
                    .map(Self::SyncDir),
                found => files.id(&found).map(Self::Sync),
            },
            SYS_msync if c as c_int & MS_SYNC != 0 => {
                files.ids.get(&mapped_at(call, a)?).copied().map(Self::Sync)
            }
            SYS_sync => Some(Self::SyncAll),
            SYS_syncfs => {
                (call.descriptor(a).metadata().ok()?.dev() == files.device).then_some(Self::SyncAll)
            }
            SYS_rename => rename(paths.name(HERE, a)?, paths.name(HERE, b)?),
            SYS_renameat2 if e as c_uint & !RENAME_NOREPLACE != 0 => inside(paths.name(a, b)?)
                .ok()
                .map(|_| Self::Unmodelled("exchanges two names")),
            SYS_renameat | SYS_renameat2 => rename(paths.name(a, b)?, paths.name(c, d)?),
            SYS_unlink | SYS_rmdir => remove(HERE, a),
            SYS_unlinkat => remove(a, b),
            SYS_mkdir => new(HERE, a, Self::CreateDir),
            SYS_mkdirat => new(a, b, Self::CreateDir),
            SYS_link | SYS_symlink => new(HERE, b, Self::Link),
            SYS_linkat => new(c, d, Self::Link),
            SYS_symlinkat => new(b, c, Self::Link),
            SYS_mmap => opened(e).map(Self::Map),
            _ => None,
        }
    }
}

fn inside(path: PathBuf) -> Result<String, PathBuf> {
    match path.strip_prefix(ROOT) {
        Ok(rest) => Ok(rest.to_string_lossy().into_owned()),
        Err(_) => Err(path),
    }
}

/// Reads the paths of a call, each from a folder's descriptor and the address of a name.
struct Paths<'a> {
    call: &'a Call,
    sandbox: &'a Sandbox,
}

impl Paths<'_> {
    fn whole(&self, folder: u64, address: u64) -> Option<PathBuf> {
        let path = self.call.read_path(address)?;
        match path.is_absolute() {
            true => Some(path),
            false => Some(self.call.descriptor(folder).read_link().ok()?.join(path)),
        }
    }

    /// What the path leads to.
    fn target(&self, folder: u64, address: u64) -> Option<Metadata> {
        self.sandbox
            .resolve(&self.whole(folder, address)?)?
            .metadata()
            .ok()
    }

    /// The path with no link, `.` or `..` before its last part.
    fn name(&self, folder: u64, address: u64) -> Option<PathBuf> {
        let path = self.whole(folder, address)?;
        let parent: File = self.sandbox.resolve(path.parent()?)?;
        Some(
            Path::new(&format!("/proc/self/fd/{}", parent.as_raw_fd()))
                .read_link()
                .ok()?
                .join(path.file_name()?),
        )
    }
}
