//! Synchronous files. Data is durable once [`File::sync`] returns, and a name once [`sync_dir`] has.

use std::{fmt, io, os::unix::fs::FileExt, path::Path};

/// What opening does about a file that is missing, or that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only for reading. It must be there.
    Read,
    /// Makes it if it is missing, and keeps what it holds.
    Keep,
    /// Makes it if it is missing, and empties it.
    Truncate,
}

/// An open file. It has no position: each call says where.
pub struct File(Opened);

enum Opened {
    Real(std::fs::File),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn crate::simulation::File>),
}

macro_rules! either {
    ($this:expr, $file:ident, $real:expr, $simulated:expr) => {
        match &$this.0 {
            Opened::Real($file) => $real,
            #[cfg(feature = "simulation")]
            Opened::Simulated($file) => $simulated,
        }
    };
}

impl File {
    #[track_caller]
    pub fn open(path: impl AsRef<Path>, mode: Mode) -> io::Result<Self> {
        if_simulated!(|machine| machine
            .open(path.as_ref(), mode)
            .map(Opened::Simulated)
            .map(Self));
        let writes = mode != Mode::Read;
        let mut options = std::fs::File::options();
        options
            .read(true)
            .write(writes)
            .create(writes)
            .truncate(mode == Mode::Truncate);
        options.open(path).map(Opened::Real).map(Self)
    }

    pub fn size(&self) -> io::Result<u64> {
        either!(self, file, Ok(file.metadata()?.len()), file.size())
    }

    pub fn read_exact_at(&self, bytes: &mut [u8], at: u64) -> io::Result<()> {
        either!(
            self,
            file,
            file.read_exact_at(bytes, at),
            file.read_exact_at(bytes, at)
        )
    }

    #[track_caller]
    pub fn write_all_at(&self, bytes: &[u8], at: u64) -> io::Result<()> {
        either!(
            self,
            file,
            file.write_all_at(bytes, at),
            file.write_all_at(bytes, at)
        )
    }

    /// Writes at the end. Two threads that do so at once need a lock.
    #[track_caller]
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, self.size()?)
    }

    #[track_caller]
    pub fn set_len(&self, length: u64) -> io::Result<()> {
        either!(self, file, file.set_len(length), file.set_len(length))
    }

    #[track_caller]
    pub fn sync(&self) -> io::Result<()> {
        either!(self, file, file.sync_all(), file.sync())
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").finish_non_exhaustive()
    }
}

pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let file = File::open(path, Mode::Read)?;
    let mut bytes = vec![0; file.size()? as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

/// Replaces what the file holds, and syncs nothing.
#[track_caller]
pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    File::open(path, Mode::Truncate)?.write_all_at(bytes.as_ref(), 0)
}

#[track_caller]
pub fn create_dir_all(folder: impl AsRef<Path>) -> io::Result<()> {
    if_simulated!(|machine| machine.create_dir_all(folder.as_ref()));
    std::fs::create_dir_all(folder)
}

/// The names in a folder, sorted.
pub fn list(folder: impl AsRef<Path>) -> io::Result<Vec<String>> {
    if_simulated!(|machine| machine.list(folder.as_ref()));
    let names = std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

#[track_caller]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    if_simulated!(|machine| machine.rename(from.as_ref(), to.as_ref()));
    std::fs::rename(from, to)
}

#[track_caller]
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    if_simulated!(|machine| machine.remove_file(path.as_ref()));
    std::fs::remove_file(path)
}

/// Makes the names in a folder durable: those made, renamed and removed.
#[track_caller]
pub fn sync_dir(folder: impl AsRef<Path>) -> io::Result<()> {
    if_simulated!(|machine| machine.sync_dir(folder.as_ref()));
    std::fs::File::open(folder)?.sync_all()
}
