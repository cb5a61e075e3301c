//! A node's receipt directory, as its processes see it, and what the ledger is told of it.
//!
//! This type says when a change is durable. [`Platter`] decides what a power loss takes, and each
//! power loss checks the one against the other.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use rand::{Rng, RngExt};

use super::platter::{Call, Name, Platter};
use crate::ledger::FileChange;

pub(in crate::world) struct Directory {
    platter: Platter,
    /// The root is the empty path, and holds these.
    folders: BTreeSet<String>,
    files: BTreeMap<String, File>,
    /// Paths that a power loss would change, and whether their folder has been synced since.
    volatile: BTreeMap<String, bool>,
    changes: Vec<(Arc<str>, FileChange)>,
}

struct File {
    name: Name,
    content: Bytes,
    synced: bool,
}

impl File {
    /// Data that was not synced may be cut short anywhere, or have a hole of zeros.
    fn remains(&self, luck: &mut impl Rng) -> Vec<u8> {
        let mut bytes = self.content.to_vec();
        let mut ends = [(); 2].map(|()| luck.random_range(0..=bytes.len()));
        ends.sort();
        match luck.random_range(0..3) {
            0 if !self.synced => bytes.truncate(ends[1]),
            1 if !self.synced => bytes[ends[0]..ends[1]].fill(0),
            _ => {}
        }
        bytes
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_temporary(path: &str) -> bool {
    path.ends_with(".tmp")
}

impl Directory {
    pub fn new() -> Self {
        Self {
            platter: Platter::default(),
            folders: BTreeSet::new(),
            files: BTreeMap::new(),
            volatile: BTreeMap::new(),
            changes: Vec::new(),
        }
    }

    /// What the ledger has yet to learn.
    pub fn take_changes(&mut self) -> Vec<(Arc<str>, FileChange)> {
        std::mem::take(&mut self.changes)
    }

    /// Every file but the temporary ones.
    pub fn receipts(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        let files = self
            .files
            .iter()
            .map(|(path, file)| (path.as_str(), &file.content));
        files.filter(|(path, _)| !is_temporary(path))
    }

    pub fn create_dir(&mut self, folder: &str) -> io::Result<()> {
        self.require(folder_of(folder))?;
        if !folder.is_empty() && self.folders.insert(folder.to_owned()) {
            self.platter.call(Call::CreateDir(folder.into()));
        }
        Ok(())
    }

    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.require(folder)?;
        let from = (Bound::Included(folder), Bound::Unbounded);
        let near = |path: &&String| path.starts_with(folder);
        let folders = self.folders.range::<str, _>(from).take_while(near);
        let files = self.files.range::<str, _>(from).map(|(path, _)| path);
        let paths = folders.chain(files.take_while(near));
        let inside = paths.filter(|path| folder_of(path) == folder);
        let name = |path: &String| path[folder.len()..].trim_start_matches('/').to_owned();
        let mut names: Vec<String> = inside.map(name).collect();
        names.sort();
        Ok(names)
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let file = self.files.get(path).ok_or(ErrorKind::NotFound)?;
        Ok(file.content.to_vec())
    }

    pub fn write(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        self.require(folder_of(path))?;
        let existing = self.files.get(path).map(|file| file.name.clone());
        let entry_synced = existing.is_some() && self.volatile.get(path) != Some(&false);
        if let (Some(name), false) = (&existing, entry_synced) {
            // turmoil-fs would let an unsynced rename put the old content back.
            self.platter.call(Call::Remove(name.clone()));
        }
        let kept = existing.filter(|_| entry_synced);
        let file = File {
            name: kept.unwrap_or_else(|| self.platter.new_name(path)),
            content: Bytes::copy_from_slice(content),
            synced: false,
        };
        self.platter
            .call(Call::Write(file.name.clone(), file.content.clone()));
        self.show(path, file, entry_synced);
        Ok(())
    }

    pub fn sync_file(&mut self, path: &str) -> io::Result<()> {
        let file = self.files.get_mut(path).ok_or(ErrorKind::NotFound)?;
        if !std::mem::replace(&mut file.synced, true) {
            self.platter.call(Call::SyncFile(file.name.clone()));
        }
        self.report_durable();
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        if folder_of(from) != folder_of(to) {
            return Err(ErrorKind::CrossesDevices.into());
        }
        let mut file = self.hide(from)?;
        if let Some(replaced) = self.files.get(to) {
            self.platter.call(Call::Remove(replaced.name.clone()));
        }
        let name = self.platter.new_name(to);
        let old_name = std::mem::replace(&mut file.name, name.clone());
        if file.synced {
            self.platter.call(Call::Rename(old_name, name));
        } else {
            // turmoil-fs would leave the unsynced data behind under the old name.
            self.platter.call(Call::Remove(old_name));
            self.platter.call(Call::Write(name, file.content.clone()));
        }
        self.show(to, file, false);
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> io::Result<()> {
        let file = self.hide(path)?;
        self.platter.call(Call::Remove(file.name));
        Ok(())
    }

    /// Also makes the folder's own entry durable, as ext4 does and POSIX does not promise.
    pub fn sync_dir(&mut self, folder: &str) -> io::Result<()> {
        self.require(folder)?;
        self.platter.call(Call::SyncDir(folder.into()));
        for (path, entry_synced) in &mut self.volatile {
            *entry_synced |= folder_of(path) == folder;
        }
        self.report_durable();
        Ok(())
    }

    /// Durably puts `content` at `path` from outside the gateway, reported as `change` alone.
    pub fn overwrite(&mut self, path: &str, content: &[u8], change: FileChange) -> io::Result<()> {
        self.create_dir(folder_of(path))?;
        self.write(path, content)?;
        self.sync_file(path)?;
        self.sync_dir(folder_of(path))?;
        self.changes.retain(|(changed, _)| **changed != *path);
        self.report(path, change);
        Ok(())
    }

    /// What was synced survives. Each other change is lost, or kept, or kept with its data torn.
    pub fn lose_power(&mut self, luck: &mut impl Rng) -> io::Result<()> {
        let survivors = self.platter.lose_power()?;
        let files = survivors.files.into_iter().map(|(name, content)| {
            let file = File {
                name,
                content,
                synced: true,
            };
            (file.name.path.to_string(), file)
        });
        let before = std::mem::replace(&mut self.files, files.collect());
        self.folders = survivors.folders;
        let content = |files: &BTreeMap<String, File>, path: &str| {
            files.get(path).map(|file| file.content.clone())
        };
        for path in before.keys().chain(self.files.keys()) {
            let intact = content(&before, path) == content(&self.files, path);
            let reported_durable = !self.volatile.contains_key(path);
            assert!(
                intact || !reported_durable,
                "{path} was wrongly reported durable"
            );
        }
        let untold = self.take_changes();
        let volatile = std::mem::take(&mut self.volatile);
        for path in volatile.keys() {
            if luck.random() || self.require(folder_of(path)).is_err() {
                continue;
            }
            match before.get(path) {
                Some(file) => self.overwrite(path, &file.remains(luck), FileChange::Durable)?,
                None if self.files.contains_key(path) => {
                    self.remove(path)?;
                    self.sync_dir(folder_of(path))?;
                }
                None => {}
            }
        }
        self.changes = untold;
        for path in volatile.keys() {
            self.report(path, FileChange::Reverted(content(&self.files, path)));
        }
        Ok(())
    }

    fn require(&self, folder: &str) -> io::Result<()> {
        let exists = folder.is_empty() || self.folders.contains(folder);
        exists.then_some(()).ok_or(ErrorKind::NotFound.into())
    }

    fn show(&mut self, path: &str, file: File, entry_synced: bool) {
        self.report(path, FileChange::Written(file.content.clone()));
        self.files.insert(path.to_owned(), file);
        self.volatile.insert(path.to_owned(), entry_synced);
    }

    fn hide(&mut self, path: &str) -> io::Result<File> {
        let file = self.files.remove(path).ok_or(ErrorKind::NotFound)?;
        self.report(path, FileChange::Removed);
        self.volatile.insert(path.to_owned(), false);
        Ok(file)
    }

    fn report_durable(&mut self) {
        let durable = self.volatile.extract_if(.., |path, entry_synced| {
            *entry_synced && self.files.get(path).is_none_or(|file| file.synced)
        });
        for (path, _) in durable.collect::<Vec<_>>() {
            self.report(&path, FileChange::Durable);
        }
    }

    fn report(&mut self, path: &str, change: FileChange) {
        if !is_temporary(path) {
            self.changes.push((path.into(), change));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::seq::IndexedRandom;
    use rand_chacha::ChaCha8Rng;

    use super::FileChange::{Durable, Reverted, Written};
    use super::*;

    fn changes(files: &mut Directory) -> Vec<FileChange> {
        files
            .take_changes()
            .into_iter()
            .map(|(_, change)| change)
            .collect()
    }

    /// Replaces a durable "old" with "new", syncing only what is asked, and cuts the power.
    fn replace(sync_file: bool, sync_dir: bool, seed: u64) -> io::Result<Vec<u8>> {
        let mut files = Directory::new();
        files.overwrite("s/r.json", b"old", Durable)?;
        files.take_changes();
        files.write("s/r.tmp", b"new")?;
        if sync_file {
            files.sync_file("s/r.tmp")?;
        }
        files.rename("s/r.tmp", "s/r.json")?;
        if sync_dir {
            files.sync_dir("s")?;
        }
        assert_eq!(files.read("s/r.json")?, b"new");
        files.lose_power(&mut ChaCha8Rng::seed_from_u64(seed))?;
        let left = files.read("s/r.json")?;
        let last = match sync_file && sync_dir {
            true => Durable,
            false => Reverted(Some(left.clone().into())),
        };
        assert_eq!(changes(&mut files), [Written("new".into()), last]);
        Ok(left)
    }

    #[test]
    fn a_replacement_is_certain_only_with_both_syncs_and_whole_only_with_its_own() {
        let outcomes = |sync_file, sync_dir| -> BTreeSet<String> {
            let left = (0..200).map(|seed| replace(sync_file, sync_dir, seed).unwrap());
            left.map(|bytes| String::from_utf8(bytes).unwrap())
                .collect()
        };
        assert_eq!(Vec::from_iter(outcomes(true, true)), ["new"]);
        assert_eq!(Vec::from_iter(outcomes(true, false)), ["new", "old"]);
        for sync_dir in [true, false] {
            let left = outcomes(false, sync_dir);
            assert!(
                ["", "ne", "n\0w", "new"]
                    .iter()
                    .all(|it| left.contains(*it)),
                "{left:?}"
            );
            assert_eq!(left.contains("old"), !sync_dir);
        }
    }

    /// `lose_power` asserts that whatever was reported durable is what turmoil-fs kept.
    #[test]
    fn reports_of_durability_hold_for_any_order_of_calls() {
        let paths = ["s/a.json", "s/a.tmp", "s/b.json", "t/a.json"];
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut files = Directory::new();
        let mut durable = 0;
        for call in 0..20_000_u32 {
            let [path, other] = [(); 2].map(|()| *paths.choose(&mut rng).unwrap());
            let outcome = match rng.random_range(0..12) {
                0 => files.create_dir(folder_of(path)),
                1..=3 => files.write(path, call.to_string().as_bytes()),
                4 | 5 => files.sync_file(path),
                6 | 7 => files.rename(path, other),
                8 => files.remove(path),
                9 | 10 => files.sync_dir(folder_of(path)),
                _ => files.lose_power(&mut rng),
            };
            if let Err(error) = outcome {
                let kind = error.kind();
                assert!(
                    matches!(kind, ErrorKind::NotFound | ErrorKind::CrossesDevices),
                    "{error}"
                );
            }
            durable += changes(&mut files)
                .iter()
                .filter(|change| **change == Durable)
                .count();
        }
        assert!(durable > 500, "only {durable} changes became durable");
    }
}
