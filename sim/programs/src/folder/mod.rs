//! A program's files: on a real disk, as plain data, and in the core's model of a disk.

mod operation;
mod snapshot;

pub use self::{
    operation::{FileId, Mirror, Operation},
    snapshot::{Snapshot, walk},
};

/// Where a program's two folders are, inside its sandbox. The model's paths start here.
pub const ROOT: &str = "/dev/shm/pinfall";
pub const WORK: &str = "work";
pub const TEMPORARY: &str = "tmp";

/// Of a file, and of a folder that is copied.
pub const MOST_BYTES: u64 = 256 << 20;

/// A path of the model as its user knows it, in backquotes.
pub fn shown(path: &str) -> String {
    let known = match path.split_once('/') {
        Some((WORK, rest)) => rest.into(),
        Some((TEMPORARY, rest)) => format!("$TMPDIR/{rest}"),
        None if path == WORK => ".".into(),
        None if path == TEMPORARY => "$TMPDIR".into(),
        _ => format!("../{path}"),
    };
    let known: String = known;
    format!("`{}`", known.escape_debug())
}
