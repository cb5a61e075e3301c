//! Finds scenarios: in files, in folders, or among the built-in ones.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};

use super::{Scenario, ScenarioError, error::suggest, limits};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

impl Scenario {
    /// Reads and checks one file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let path = path.as_ref();
        let refuse = |cause: &dyn std::fmt::Display| ScenarioError::of_file(path.display(), cause);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| refuse(&cause))?;
        if bytes.len() as u64 > limits::FILE_BYTES {
            return Err(refuse(&format!(
                "the file is over the limit of {} MiB",
                limits::FILE_BYTES >> 20
            )));
        }
        let text = str::from_utf8(&bytes).map_err(|cause| {
            let line = bytes[..cause.valid_up_to()]
                .split(|byte| *byte == b'\n')
                .count();
            refuse(&format!(
                "line {line} is not UTF-8, which TOML requires: save the file as UTF-8"
            ))
        })?;
        Self::parse(&path.to_string_lossy(), text)
    }

    /// The scenarios that ship inside this build, each named by its path without `.toml`.
    pub fn built_in() -> Vec<Self> {
        built_in_files()
            .into_iter()
            .map(|(name, text)| parse_built_in(&name, text))
            .collect()
    }

    /// What a command's `PATH` means: a file, every `.toml` below a folder, or else the built-in
    /// scenario or folder of that name.
    pub fn find(path: impl AsRef<Path>) -> Result<Vec<Self>, ScenarioError> {
        let path = path.as_ref();
        if path.is_dir() {
            let files = files_below(path)?;
            if files.is_empty() {
                return Err(ScenarioError::of_file(
                    path.display(),
                    "this folder holds no .toml files",
                ));
            }
            return files.iter().map(Self::load).collect();
        }
        if path.exists() {
            return Ok(vec![Self::load(path)?]);
        }
        let files = built_in_files();
        let exact: Vec<_> = files
            .iter()
            .filter(|(name, _)| Path::new(name).starts_with(path))
            .collect();
        let by_last_part = files
            .iter()
            .filter(|(name, _)| Path::new(name).ends_with(path));
        let found = if exact.is_empty() {
            by_last_part.collect()
        } else {
            exact
        };
        if found.is_empty() || path.as_os_str().is_empty() {
            let help = suggest(
                &path.to_string_lossy(),
                files.iter().map(|(name, _)| name.as_str()),
            );
            let cause = format!(
                "no such file, folder or built-in scenario; {}",
                help.unwrap_or_default()
            );
            return Err(ScenarioError::of_file(path.display(), cause));
        }
        Ok(found
            .into_iter()
            .map(|(name, text)| parse_built_in(name, text))
            .collect())
    }
}

fn parse_built_in(name: &str, text: &str) -> Scenario {
    Scenario::parse(name, text).expect("a test reads every built-in scenario")
}

fn built_in_files() -> Vec<(String, &'static str)> {
    let mut files = Vec::new();
    let mut folders = vec![&BUILT_IN];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().filter_map(|file| {
            let name = file.path().to_str()?.strip_suffix(".toml")?;
            Some((name.to_owned(), file.contents_utf8()?))
        }));
    }
    files.sort();
    files
}

/// Hidden entries are skipped, as editors leave those behind. Links to folders are not followed.
fn files_below(root: &Path) -> Result<Vec<PathBuf>, ScenarioError> {
    let mut files = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let refuse = |cause| ScenarioError::of_file(folder.display(), cause);
        for entry in fs::read_dir(&folder).map_err(refuse)? {
            let entry = entry.map_err(refuse)?;
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type().map_err(refuse)?.is_dir() {
                folders.push(path);
            } else if path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}
