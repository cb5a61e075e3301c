//! Finds scenarios: in files, in folders, or among the built-in ones.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::{Format, Scenario, ScenarioError, error::suggest, limits};

impl<S: Format> Scenario<S> {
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
        S::built_in()
            .into_iter()
            .map(|(name, text)| Self::parse(&name, text).expect("a test reads every one"))
            .collect()
    }

    /// What a command's `PATH` means: a file, every `.toml` below a folder, or else the built-in
    /// scenario or folder of that name.
    pub fn find(path: impl AsRef<Path>) -> Result<Vec<Self>, ScenarioError> {
        Self::find_each(path).into_iter().collect()
    }

    /// As [`Scenario::find`], but one bad file does not hide the others.
    pub(crate) fn find_each(path: impl AsRef<Path>) -> Vec<Result<Self, ScenarioError>> {
        let path = path.as_ref();
        let refuse = |cause: &str| vec![Err(ScenarioError::of_file(path.display(), cause))];
        if path.is_dir() {
            return match Self::files_below(path) {
                Ok(files) if files.is_empty() => refuse("this folder holds no .toml files"),
                Ok(files) => files.iter().map(Self::load).collect(),
                Err(error) => vec![Err(error)],
            };
        }
        if path.exists() {
            return vec![Self::load(path)];
        }
        let files = S::built_in();
        let matching = |matches: &dyn Fn(&Path) -> bool| -> Vec<_> {
            let found = files.iter().filter(|(name, _)| matches(Path::new(name)));
            found.map(|(name, text)| Self::parse(name, text)).collect()
        };
        let mut found = matching(&|name| name.starts_with(path));
        if found.is_empty() {
            found = matching(&|name| name.ends_with(path));
        }
        if found.is_empty() {
            let names = files.iter().map(|(name, _)| name.as_str());
            let Some(help) = suggest(&path.to_string_lossy(), names) else {
                return refuse("no such file or folder");
            };
            return refuse(&format!(
                "no such file, folder or built-in scenario; {help}"
            ));
        }
        found
    }

    /// Every `.toml` below a folder. Hidden entries, which editors leave behind, are skipped, as are
    /// saved failures. Links to folders are not followed.
    pub fn files_below(root: &Path) -> Result<Vec<PathBuf>, ScenarioError> {
        let mut files = Vec::new();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            let refuse = |cause| ScenarioError::of_file(folder.display(), cause);
            for entry in fs::read_dir(&folder).map_err(refuse)? {
                let entry = entry.map_err(refuse)?;
                let path = entry.path();
                let name = entry.file_name();
                if name.as_encoded_bytes().starts_with(b".") || name == super::FAILURES {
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
}
