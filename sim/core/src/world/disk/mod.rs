//! A machine's files and folders, and what a power loss leaves of them.
//!
//! Data is durable once its file has been synced, and a name once its folder has. Paths have `/`
//! between their parts, and the root is the empty path.

mod file;
mod luck;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Bound;

use self::luck::UNSTAMPED;
pub use self::{
    file::File,
    luck::{Luck, Stamp},
};

/// The changes to files that steps can wait for.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum FileOperation {
    Create,
    CreateDir,
    Write,
    SetLen,
    Sync,
    SyncDir,
    Rename,
    Remove,
}

#[derive(Default)]
pub struct Disk {
    names: BTreeMap<String, Entry>,
    durable_names: BTreeMap<String, Entry>,
    /// Oldest first.
    unsynced: Vec<Renaming>,
}

/// What a name stands for.
#[derive(Clone)]
pub enum Entry {
    Folder,
    File(File),
}

/// Names that change as one: a creation, a removal, or both ends of a rename.
struct Renaming(Vec<(String, Option<Entry>)>, Stamp);

impl Renaming {
    fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(path, _)| path.as_str())
    }

    /// Whether it changes `path`, or a folder above it.
    fn underlies(&self, path: &str) -> bool {
        let mut rests = self.paths().filter_map(|own| path.strip_prefix(own));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Whether it can be on the disk only if `earlier` is.
    fn needs(&self, earlier: &Self) -> bool {
        self.paths().any(|path| earlier.underlies(path))
            || earlier.paths().any(|path| self.underlies(path))
    }

    fn apply(&self, names: &mut BTreeMap<String, Entry>) {
        for (path, entry) in &self.0 {
            match entry {
                Some(entry) => names.insert(path.clone(), entry.clone()),
                None => names.remove(path),
            };
        }
    }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Disk {
    pub fn open(&self, path: &str) -> io::Result<File> {
        match self.names.get(path).ok_or(ErrorKind::NotFound)? {
            Entry::File(file) => Ok(file.clone()),
            Entry::Folder => Err(ErrorKind::IsADirectory.into()),
        }
    }

    /// Opens a file, which is made empty if it is missing.
    pub fn create(&mut self, path: &str) -> io::Result<File> {
        self.add(path, Entry::File(File::default()))?;
        self.open(path)
    }

    /// Succeeds if the folder is there already.
    pub fn create_dir(&mut self, folder: &str) -> io::Result<()> {
        if !folder.is_empty() {
            self.add(folder, Entry::Folder)?;
        }
        self.require_folder(folder)
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.require_folder(folder)?;
        let from = self
            .names
            .range::<str, _>((Bound::Included(folder), Bound::Unbounded));
        let near = from
            .map(|(path, _)| path)
            .take_while(|path| path.starts_with(folder));
        let inside = near.filter(|path| folder_of(path) == folder);
        Ok(inside
            .map(|path| path[folder.len()..].trim_start_matches('/').to_owned())
            .collect())
    }

    /// Every file, by its path.
    pub fn files(&self) -> impl Iterator<Item = (&str, &File)> {
        self.names.iter().filter_map(|(path, entry)| match entry {
            Entry::File(file) => Some((path.as_str(), file)),
            Entry::Folder => None,
        })
    }

    /// Gives a file a further name, or its first.
    pub fn link(&mut self, path: &str, file: File) -> io::Result<()> {
        self.add(path, Entry::File(file))
    }

    /// Moves a file or a folder, over any other of its kind at `to`. A power loss keeps all of that or none.
    pub fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        let entry = self.names.get(from).ok_or(ErrorKind::NotFound)?;
        self.require_folder(folder_of(to))?;
        match (entry, self.names.get(to)) {
            (Entry::File(_), Some(Entry::Folder)) => return Err(ErrorKind::IsADirectory.into()),
            (Entry::Folder, Some(Entry::File(_))) => return Err(ErrorKind::NotADirectory.into()),
            _ => {}
        }
        let inside = format!("{from}/");
        let below = self
            .names
            .range(inside.clone()..)
            .map_while(|(path, entry)| {
                path.starts_with(&inside)
                    .then(|| (&path[from.len()..], entry))
            });
        let moves = [("", entry)].into_iter().chain(below);
        let moves = moves.flat_map(|(rest, entry)| {
            [
                (format!("{from}{rest}"), None),
                (format!("{to}{rest}"), Some(entry.clone())),
            ]
        });
        self.change(moves.collect());
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> io::Result<()> {
        self.open(path)?;
        self.change(vec![(path.into(), None)]);
        Ok(())
    }

    pub fn remove_dir(&mut self, folder: &str) -> io::Result<()> {
        if !self.list(folder)?.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.change(vec![(folder.into(), None)]);
        Ok(())
    }

    pub fn sync_all(&mut self) {
        self.unsynced.clear();
        self.durable_names = self.names.clone();
        self.files().for_each(|(_, file)| file.sync());
    }

    /// Every file and folder, by its path.
    pub fn names(&self) -> &BTreeMap<String, Entry> {
        &self.names
    }

    /// As [`File::stamp`], for the latest change of names.
    pub fn stamp(&mut self, stamp: Stamp) {
        if let Some(Renaming(_, unset @ UNSTAMPED)) = self.unsynced.last_mut() {
            *unset = stamp;
        }
    }

    /// The stamps of the changes of names that a power loss could take, oldest first.
    pub fn unsynced(&self) -> Vec<Stamp> {
        self.unsynced.iter().map(|change| change.1).collect()
    }

    /// Also makes the folder's own name durable, as ext4 does and POSIX does not promise.
    pub fn sync_dir(&mut self, folder: &str) -> io::Result<()> {
        self.require_folder(folder)?;
        let mut synced: Vec<Renaming> = Vec::new();
        for change in std::mem::take(&mut self.unsynced).into_iter().rev() {
            let here =
                change.underlies(folder) || change.paths().any(|path| folder_of(path) == folder);
            match here || synced.iter().any(|later| later.needs(&change)) {
                true => synced.push(change),
                false => self.unsynced.push(change),
            }
        }
        self.unsynced.reverse();
        for change in synced.iter().rev() {
            change.apply(&mut self.durable_names);
        }
        Ok(())
    }

    /// Whether what is at `path`, or its absence, would survive a power loss.
    pub fn is_durable(&self, path: &str) -> bool {
        let named = !self.unsynced.iter().any(|change| change.underlies(path));
        named && self.open(path).ok().is_none_or(|file| file.is_synced())
    }

    /// A disk of its own with what shows on this one, all of it durable.
    pub fn copy(&self) -> Self {
        let mut names = self.names.clone();
        for entry in names.values_mut() {
            if let Entry::File(file) = entry {
                let copy = File::default();
                file.read(|bytes| copy.write_at(0, bytes));
                copy.sync();
                copy.set_mode(file.mode());
                *file = copy;
            }
        }
        Self {
            durable_names: names.clone(),
            names,
            unsynced: Vec::new(),
        }
    }

    /// The names that a power loss would leave. What was synced survives, and each other change is lost or kept.
    pub fn names_left_by(&self, luck: &mut impl Luck) -> BTreeMap<String, Entry> {
        let (mut names, mut lost) = (self.durable_names.clone(), Vec::<&Renaming>::new());
        for change in &self.unsynced {
            match luck.loses_name(change.1) || lost.iter().any(|earlier| change.needs(earlier)) {
                true => lost.push(change),
                false => change.apply(&mut names),
            }
        }
        names
    }

    /// Leaves those names, and what [`File::left_by`] leaves of each file.
    pub fn lose_power(&mut self, luck: &mut impl Luck) {
        self.names = self.names_left_by(luck);
        self.files().for_each(|(_, file)| file.lose_power(luck));
        self.sync_all();
    }

    fn add(&mut self, path: &str, entry: Entry) -> io::Result<()> {
        self.require_folder(folder_of(path))?;
        if !self.names.contains_key(path) {
            self.change(vec![(path.into(), Some(entry))]);
        }
        Ok(())
    }

    fn change(&mut self, names: Vec<(String, Option<Entry>)>) {
        let change = Renaming(names, UNSTAMPED);
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    fn require_folder(&self, folder: &str) -> io::Result<()> {
        match self.names.get(folder) {
            Some(Entry::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None if !folder.is_empty() => Err(ErrorKind::NotFound.into()),
            _ => Ok(()),
        }
    }
}
