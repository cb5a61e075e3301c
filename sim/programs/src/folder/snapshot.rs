//! The contents of folders, as plain data.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, DirBuilder, Metadata, Permissions},
    io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink},
    },
    path::Path,
};

use pinfall_core::world::disk::{Disk, Entry, File};

use super::{MOST_BYTES, TEMPORARY, WORK};

const MOST_ENTRIES: usize = 50_000;
const LINK: u32 = libc::S_IFLNK | 0o777;

/// By path. Sockets and pipes are left out.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Snapshot(pub BTreeMap<String, Item>);

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Item {
    Folder,
    /// The bytes of a symbolic link are its target.
    File {
        mode: u32,
        bytes: Vec<u8>,
    },
}

/// What is below `root`, within the limits. Only those folders that it `enters` are opened.
pub fn walk(root: &Path, enters: impl Fn(&Path) -> bool) -> io::Result<Vec<(String, Metadata)>> {
    let (mut found, mut folders, mut bytes) = (Vec::new(), vec![String::new()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).map_err(at(&folder))? {
            let entry = entry?;
            let name = entry
                .file_name()
                .into_string()
                .map_err(|name| io::Error::other(format!("the name {name:?} is not UTF-8")))?;
            let (path, details) = (format!("{folder}{name}"), entry.metadata()?);
            if details.is_dir() && enters(&entry.path()) {
                folders.push(format!("{path}/"));
            }
            bytes += if details.is_file() { details.len() } else { 0 };
            if bytes > MOST_BYTES || found.len() >= MOST_ENTRIES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {} MiB and {MOST_ENTRIES} files",
                    MOST_BYTES >> 20
                )));
            }
            if details.is_dir() || details.is_file() || details.is_symlink() {
                found.push((path, details));
            }
        }
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(found)
}

fn at(path: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| match path {
        "" => cause,
        _ => io::Error::new(cause.kind(), format!("{path}: {cause}")),
    }
}

impl Snapshot {
    /// A folder that it does not enter becomes a link to the real one.
    pub fn read(root: &Path, enters: impl Fn(&Path) -> bool) -> io::Result<Self> {
        let item = |(path, details): (String, Metadata)| {
            let real = root.join(&path);
            let link = |target: std::path::PathBuf| Item::File {
                mode: LINK,
                bytes: target.into_os_string().into_vec(),
            };
            let item = match details.file_type() {
                kind if kind.is_dir() && enters(&real) => Item::Folder,
                kind if kind.is_dir() => link(real),
                kind if kind.is_symlink() => link(real.read_link()?),
                _ => Item::File {
                    mode: details.mode(),
                    bytes: fs::read(real).map_err(at(&path))?,
                },
            };
            Ok((path, item))
        };
        walk(root, &enters)?
            .into_iter()
            .map(item)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// A program's two folders, with this as its working one.
    pub fn into_work(self) -> Self {
        let folders = [WORK, TEMPORARY].map(|folder| (folder.into(), Item::Folder));
        Self(
            self.0
                .into_iter()
                .map(|(path, item)| (format!("{WORK}/{path}"), item))
                .chain(folders)
                .collect(),
        )
    }

    /// `root` must not exist.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        // Some databases refuse a folder that others can read.
        let create = |folder: &Path| DirBuilder::new().mode(0o700).create(folder);
        create(root)?;
        self.0.iter().try_for_each(|(path, item)| {
            let real = root.join(path);
            match item {
                Item::Folder => create(&real),
                Item::File { mode: LINK, bytes } => symlink(OsStr::from_bytes(bytes), real),
                Item::File { mode, bytes } => fs::write(&real, bytes)
                    .and_then(|()| fs::set_permissions(real, Permissions::from_mode(*mode))),
            }
        })
    }

    /// What `names` stand for, where `bytes` says what each file holds.
    pub fn of<'a>(
        names: impl IntoIterator<Item = (&'a String, &'a Entry)>,
        mut bytes: impl FnMut(&File) -> Vec<u8>,
    ) -> Self {
        let items = names.into_iter().map(|(path, entry)| {
            (
                path.clone(),
                match entry {
                    Entry::Folder => Item::Folder,
                    Entry::File(file) => Item::File {
                        mode: file.mode(),
                        bytes: bytes(file),
                    },
                },
            )
        });
        let mut snapshot = Self(items.collect());
        snapshot.0.extend(Self::default().into_work().0);
        snapshot
    }

    pub fn of_disk(disk: &Disk) -> Self {
        Self::of(disk.names(), |file| file.read(<[u8]>::to_vec))
    }

    /// A disk on which all of it is durable.
    pub fn to_disk(&self) -> Disk {
        let mut disk = Disk::default();
        for (path, item) in &self.0 {
            let made = match item {
                Item::Folder => disk.create_dir(path),
                Item::File { mode, bytes } => disk.create(path).map(|file| {
                    file.write_at(0, bytes);
                    file.set_mode(*mode);
                }),
            };
            made.expect("a folder sorts before what it holds");
        }
        disk.sync_all();
        disk
    }

    /// The doubt, if the real files below `root` are not what the operations that were seen lead to.
    pub fn unseen_change(&self, root: &Path) -> Option<String> {
        let real = match Self::read(root, |_| true) {
            Ok(real) => real,
            Err(cause) => return Some(format!("the program's folder cannot be read: {cause}")),
        };
        let path = self
            .0
            .keys()
            .chain(real.0.keys())
            .find(|path| self.0.get(*path) != real.0.get(*path))?;
        Some(format!(
            "{} changed in a way that could not be followed",
            super::shown(path)
        ))
    }
}
