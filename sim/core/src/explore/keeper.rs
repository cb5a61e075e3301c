//! Saves each failure as soon as it is found, and finds those that earlier campaigns saved.

use std::{
    cell::LazyCell,
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use crate::{
    report::{FAILURES_KEPT, Failure, Report, saved_from},
    scenario::{Format, Scenario, ScenarioError},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Keeper {
    /// Without one, nothing is saved.
    folder: Option<PathBuf>,
    /// Whether to say what is found.
    loud: bool,
    /// By scenario, and by what broke.
    counts: Arc<Mutex<BTreeMap<(String, String), usize>>>,
}

/// Another process never sees half of the file.
pub(super) fn save(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    let name = file.file_name().unwrap_or_default().display();
    let thread = rayon::current_thread_index().unwrap_or_default();
    let draft = file.with_file_name(format!(".{name}.{}-{thread}", std::process::id()));
    fs::write(&draft, text)?;
    fs::rename(draft, file)
}

/// How the names of a scenario's files begin.
pub(super) fn prefix(scenario: &str) -> String {
    let stem = Path::new(scenario)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    format!("{}-", word(&stem))
}

pub(super) fn word(text: &str) -> String {
    let letters = text.chars().take(48);
    letters
        .map(|c| {
            if c.is_alphanumeric() || c == '_' {
                c
            } else {
                '-'
            }
        })
        .collect()
}

/// Named by `content`, so that no shard or later search overwrites another's file.
pub(super) fn file_in(folder: &Path, scenario: &str, label: &str, content: &str) -> PathBuf {
    let hash = xxhash_rust::xxh3::xxh3_64(content.as_bytes()) as u32;
    folder.join(format!(
        "{}{}-{hash:08x}.toml",
        prefix(scenario),
        word(label)
    ))
}

impl Keeper {
    pub fn new(folder: impl Into<PathBuf>, loud: bool) -> Self {
        Self {
            folder: Some(folder.into()),
            loud,
            ..Self::default()
        }
    }

    /// Where to save a plan that its scenario and seed alone do not lead to.
    pub fn file_for(&self, scenario: &str, label: &str, content: &str) -> Option<PathBuf> {
        Some(file_in(self.folder.as_ref()?, scenario, label, content))
    }

    /// Saves it, and returns what there is to say.
    pub fn found(&self, failure: &Failure) -> Option<String> {
        let Failure {
            scenario,
            invariant,
            seed,
            plan,
            replay,
            ..
        } = failure;
        let file = failure
            .file
            .clone()
            .or_else(|| self.file_for(scenario, invariant, plan))?;
        let mut counts = self.counts.lock().expect("nothing panics while holding it");
        let count = counts
            .entry((scenario.clone(), invariant.clone()))
            .or_default();
        *count += 1;
        if *count > FAILURES_KEPT {
            return None;
        }
        let found = format!("found: {invariant} broke in {scenario}, seed {seed}");
        if failure.file.is_none() && self.holds(scenario) {
            return self.loud.then(|| found + "\n");
        }
        match save(&file, plan) {
            Ok(()) => self
                .loud
                .then(|| format!("{found}, saved as {}\n", file.display())),
            Err(cause) => Some(format!(
                "{found}. Cannot write {}: {cause}. To see it: {replay}\n",
                file.display()
            )),
        }
    }

    /// Whether the scenario is itself a saved failure.
    fn holds(&self, scenario: &str) -> bool {
        let folder = self
            .folder
            .as_ref()
            .and_then(|folder| folder.canonicalize().ok());
        folder.is_some()
            && fs::canonicalize(scenario).is_ok_and(|file| file.parent() == folder.as_deref())
    }

    /// Writes every file that the report's commands name.
    pub fn save_named(report: &Report) -> io::Result<()> {
        report
            .plans_to_save()
            .try_for_each(|(file, plan)| save(file, plan))
    }

    /// The failures of each scenario that were saved with the same guard off, if any was. A file
    /// that no longer reads is an error in its place.
    pub fn earlier<S: Format>(
        &self,
        scenarios: &[Scenario<S>],
        without: Option<&str>,
    ) -> Vec<(usize, Result<Scenario<S>, ScenarioError>)> {
        let files = self
            .folder
            .iter()
            .flat_map(|folder| Scenario::<S>::files_below(folder).unwrap_or_default());
        let origins = Vec::from_iter(
            scenarios
                .iter()
                .map(|it| (prefix(it.name()), saved_from(it.name(), without))),
        );
        let saved = files.filter_map(|file| {
            let name = file.file_name()?.to_string_lossy();
            // One whose description cannot be read goes by its name alone, so that it is reported.
            let description = LazyCell::new(|| description_of(&file));
            let is_origin = |(prefix, origin): &(String, String)| {
                name.starts_with(prefix)
                    && description.as_ref().is_none_or(|it| it.contains(origin))
            };
            Some((origins.iter().position(is_origin)?, Scenario::load(&file)))
        });
        saved.collect()
    }
}

/// Read apart from the rest of the file, which may be a scenario of another system.
fn description_of(file: &Path) -> Option<String> {
    let table: toml::Table = fs::read_to_string(file).ok()?.parse().ok()?;
    let description = table.get("description").and_then(toml::Value::as_str);
    Some(description.unwrap_or_default().into())
}
