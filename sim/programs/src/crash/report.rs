//! What came of `crash`, as data. Text, JSON and JUnit are renderings of it.

use std::{
    fmt::{self, Formatter},
    fs,
    hash::Hash,
    path::Path,
    time::Duration,
};

use pinfall_core::{
    Verdict,
    cli::{Error, output::Rendered},
    report::{Count, junit, quoted_path},
};
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Job, causes::Cause, checking::Checked, recording::Recording, states::Fate};
use crate::{
    folder::{TEMPORARY, WORK},
    real_now,
};

/// The version of the JSON layout. Adding a key does not raise it.
const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    format: u32,
    version: &'static str,
    verdict: Verdict,
    seed: u64,
    points: usize,
    /// The distinct ones, each of which was checked once.
    states: usize,
    failed: usize,
    simulated_seconds: f64,
    wall_seconds: f64,
    /// Summed over the jobs.
    check_seconds: f64,
    failures: Vec<Cause>,
    inconclusive: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub(super) fn new(
        job: &Job,
        recording: &Recording,
        checked: &Checked,
        failures: Vec<Cause>,
    ) -> Self {
        let mut inconclusive = recording.doubts.clone();
        let points = Count(recording.points() as u64, "point");
        inconclusive.extend(
            checked
                .cut_short
                .map(|cause| format!("{cause}, after {} of {points}", checked.points)),
        );
        if points.0 == 0 {
            inconclusive.push(
                "the program changed no file in its working folder, so there was no crash to try"
                    .into(),
            );
        }
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            verdict: match (failures.is_empty(), inconclusive.is_empty()) {
                (false, _) => Verdict::Violated,
                (true, false) => Verdict::Inconclusive,
                (true, true) => Verdict::Pass,
            },
            seed: job.flags.seed,
            points: checked.points,
            states: checked.states.len(),
            failed: checked
                .states
                .iter()
                .filter(|(_, complaint)| complaint.is_some())
                .count(),
            simulated_seconds: recording.simulated.as_secs_f64(),
            wall_seconds: (real_now() - job.began).as_secs_f64(),
            check_seconds: checked.in_check.as_secs_f64(),
            failures,
            inconclusive,
            notes: recording.notes.clone(),
        }
    }

    /// The next run may go otherwise, so each example is kept as it was.
    pub fn save_folders(&mut self, out: &Path) -> Result<(), Error> {
        for cause in &mut self.failures {
            let ((files, printed), mut hasher) = (&cause.left, Xxh3Default::new());
            cause.left.hash(&mut hasher);
            let name = format!("crash-{:08x}", hasher.digest() as u32);
            let saved = out.join(&name);
            let keep = || {
                fs::create_dir_all(out)?;
                if saved.exists() {
                    fs::remove_dir_all(&saved)?;
                }
                files.write(&saved)?;
                fs::remove_dir(saved.join(TEMPORARY))?;
                fs::write(saved.join("printed"), printed)
            };
            keep().map_err(Error::writing(&saved))?;
            cause.rebuild = Some(format!(
                "cp -aT {} {name}",
                quoted_path(&saved.join(WORK).to_string_lossy())
            ));
            cause.printed = Some(saved.join("printed").to_string_lossy().into());
        }
        Ok(())
    }
}

impl Rendered for Report {
    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn to_junit(&self) -> String {
        let failures = self.failures.iter().map(|cause| {
            (
                &*cause.message,
                Verdict::Violated,
                &*cause.message,
                cause.to_string(),
            )
        });
        let doubts = self
            .inconclusive
            .iter()
            .map(|doubt| ("finished", Verdict::Inconclusive, &**doubt, String::new()));
        let pass = (self.verdict == Verdict::Pass)
            .then(|| ("every state", Verdict::Pass, "", String::new()));
        junit(
            "crash",
            Duration::from_secs_f64(self.wall_seconds),
            failures.chain(doubts).chain(pass),
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.failures
            .iter()
            .try_for_each(|cause| writeln!(f, "{cause}"))?;
        let unsorted = self.failed
            - self
                .failures
                .iter()
                .map(|cause| cause.states)
                .sum::<usize>();
        if unsorted > 0 {
            writeln!(
                f,
                "and {} of other kinds",
                Count(unsorted as u64, "more failing state")
            )?;
        }
        self.inconclusive
            .iter()
            .try_for_each(|doubt| writeln!(f, "in doubt: {doubt}"))?;
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "note:     of the program, {note}"))?;
        let (states, points) = (
            Count(self.states as u64, "state"),
            Count(self.points as u64, "point"),
        );
        writeln!(
            f,
            "{:<9} the check failed in {} of {states}, at {points}, in {:.1} s",
            format!("{}:", self.verdict),
            self.failed,
            self.wall_seconds
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let crash = if self.power {
            "the power fails"
        } else {
            "the program is killed"
        };
        writeln!(
            f,
            "{}\n  the check fails in {}. In the first:",
            self.message,
            Count(self.states as u64, "state")
        )?;
        for line in self.operations.iter().filter(|line| !line.after_crash) {
            let fate = match line.fate {
                None => "",
                Some(Fate::Lost) => "  <- lost",
                Some(Fate::CutShort) => "  <- torn: its second half is lost",
                Some(Fate::Holed) => "  <- torn: its first half is lost",
            };
            writeln!(f, "  {:>6}  {}{fate}", line.number, line.text)?;
        }
        let next = self.operations.iter().find(|line| line.after_crash);
        writeln!(
            f,
            "          {crash}{}",
            next.map_or(String::new(), |line| format!(
                ", before it can {}",
                line.text
            ))
        )?;
        writeln!(f, "  check:    {}", self.check)?;
        if self.is_untouched {
            writeln!(
                f,
                "  note:     that is the folder as it was before the program ran. Should the check allow it?"
            )?;
        }
        writeln!(f, "  again:    {}", self.came_back)?;
        self.rebuild
            .iter()
            .try_for_each(|command| writeln!(f, "  rebuild:  {command}"))?;
        self.printed
            .iter()
            .filter(|_| !self.left.1.is_empty())
            .try_for_each(|file| writeln!(f, "  input:    {file}"))
    }
}
