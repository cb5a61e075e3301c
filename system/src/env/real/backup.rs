//! A copy of a whole cluster's stores, as a crash of every node at one instant would leave them.

use std::error::Error;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::database::BUSY_TIMEOUT;
use super::files::sync;
use super::{at, create_private_dir, private_file};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The stores as they stood, each under its path in the backup.
#[derive(Default)]
struct Frozen {
    /// Each holds a read transaction open, and so goes on seeing that instant.
    databases: Vec<(PathBuf, Connection)>,
    directories: Vec<PathBuf>,
    receipts: Vec<(PathBuf, Vec<u8>)>,
}

/// Fills `to`, which must be missing or empty, in the layout that `setup` uses. It gets that name
/// only once it is whole. Returns how many nodes it holds.
pub fn back_up(authority: &Path, to: &Path) -> Result<usize> {
    let to = std::path::absolute(to)?;
    if fs::read_dir(&to).map_or(to.exists(), |mut entries| entries.next().is_some()) {
        return Err(format!("{} exists, and is not an empty directory", to.display()).into());
    }
    let frozen = freeze(authority)?;
    let draft = to.with_added_extension(format!("{}.partial", std::process::id()));
    let written = (frozen.write(&draft)).and_then(|()| Ok(fs::rename(&draft, &to)?));
    if let Err(error) = written {
        drop(fs::remove_dir_all(&draft));
        return Err(format!("cannot write {}: {error}", to.display()).into());
    }
    to.parent().map_or(Ok(()), sync)?;
    Ok(frozen.databases.len() - 1)
}

fn begin(file: &Path, statements: &str) -> Result<Connection> {
    let open = || {
        let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch(statements).map(|()| connection)
    };
    open().map_err(|error| format!("{}: {error}", file.display()).into())
}

/// Holds every writer back, but only for as long as it takes to read the receipts.
fn freeze(authority: &Path) -> Result<Frozen> {
    let lock = |file: &Path| begin(file, "BEGIN IMMEDIATE");
    let view = |file: &Path| begin(file, "BEGIN; SELECT 1 FROM sqlite_schema WHERE 0");
    let (mut frozen, mut locks) = (Frozen::default(), vec![lock(authority)?]);
    let homes: Vec<(String, String)> = (locks[0].prepare("SELECT node, home FROM nodes"))
        .and_then(|mut nodes| nodes.query_map((), |row| row.try_into())?.collect())
        .or(Err("no node of this release has run on these stores yet"))?;
    for (node, home) in &homes {
        if home.is_empty() {
            return Err(format!("node {node} must start once on this release first").into());
        }
        locks.push(lock(&Path::new(home).join("local.db"))?);
    }
    frozen
        .databases
        .push(("authority.db".into(), view(authority)?));
    for (node, home) in &homes {
        let (home, copy) = (Path::new(home), Path::new("nodes").join(node));
        let local = view(&home.join("local.db"))?;
        frozen.databases.push((copy.join("local.db"), local));
        let receipts = home.join("receipts");
        (frozen.read(&receipts, copy.join("receipts"))).map_err(at(&receipts))?;
    }
    Ok(frozen)
}

impl Frozen {
    fn read(&mut self, dir: &Path, copy: PathBuf) -> io::Result<()> {
        self.directories.push(copy.clone());
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let (path, copy) = (entry.path(), copy.join(entry.file_name()));
            if path.is_dir() {
                self.read(&path, copy)?;
                continue;
            }
            match fs::read(path) {
                // A temporary file that has been renamed, or a receipt that was no longer needed.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                bytes => self.receipts.push((copy, bytes?)),
            }
        }
        Ok(())
    }

    fn write(&self, root: &Path) -> Result<()> {
        create_private_dir(root)?;
        for dir in &self.directories {
            create_private_dir(&root.join(dir))?;
        }
        for (path, bytes) in &self.receipts {
            let mut file = private_file().open(root.join(path))?;
            file.write_all(bytes).and_then(|()| file.sync_all())?;
        }
        for (path, source) in &self.databases {
            let path = root.join(path);
            private_file().open(&path)?;
            let mut copy = Connection::open(&path)?;
            if Backup::new(source, &mut copy)?.step(-1)? != StepResult::Done {
                return Err("a database could not be copied whole".into());
            }
            copy.close().map_err(|(_, error)| error)?;
            sync(&path)?;
            path.parent().map_or(Ok(()), sync)?;
        }
        let mut directories = self.directories.iter();
        Ok(directories.try_for_each(|dir| sync(&root.join(dir)))?)
    }
}
