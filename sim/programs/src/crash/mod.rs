//! `pinfall crash`: records a program once, and checks every folder that a crash could have left.

mod causes;
mod checking;
mod recording;
mod report;
mod states;
mod story;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use pinfall_core::cli::{Error, Outcome, interrupt, output::Output};

use self::{recording::Recording, report::Report};
use crate::{
    cli::Crash,
    folder::Snapshot,
    launch::{Checker, Launch},
    real_now,
};

/// One use of the command.
struct Job {
    flags: Crash,
    launch: Launch,
    began: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Job {
    fn checker(&self) -> io::Result<Checker<'_>> {
        Checker::new(
            self.launch.check.as_deref().unwrap_or_default(),
            self.flags.hang_after,
        )
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

pub fn crash(flags: Crash) -> Outcome {
    if flags.check.trim().is_empty() {
        return Err(Error::Usage(
            "--check is empty, so nothing could fail".into(),
        ));
    }
    let output = Output::to(flags.json.clone(), flags.junit.clone(), None)?;
    let work = match &flags.data {
        Some(data) => Snapshot::read(data, |_| true)
            .map_err(Error::doing(format!("copy {}", data.display())))?,
        None => Snapshot::default(),
    };
    let job = Job {
        launch: Launch::new(work, &flags.command, Some(&flags.check)),
        flags,
        began: real_now(),
        interrupted: interrupt::watch().map_err(Error::doing("listen for Ctrl-C"))?,
    };
    let recording = Recording::make(&job)?;
    let checking = || Error::doing("run the check");
    let mut checker = job.checker().map_err(checking())?;
    if let Some(complaint) = checker
        .check(&recording.left, &recording.printed)
        .map_err(checking())?
    {
        let notes = String::from_iter(
            recording
                .notes
                .iter()
                .map(|note| format!("\n  note: of the program, {note}")),
        );
        return Err(Error::Usage(format!(
            "the check fails with no crash at all: {complaint}{notes}"
        )));
    }
    let checked = checking::check_all(&job, &recording).map_err(checking())?;
    let causes = causes::find(&job, &recording, &checked, &mut checker).map_err(checking())?;
    let mut report = Report::new(&job, &recording, &checked, causes);
    let saved = report.save_folders(&job.flags.out);
    let verdict = output.write(&report);
    saved.and(verdict)
}
