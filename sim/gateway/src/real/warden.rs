//! Sees to it that nothing of a run outlives it.
//!
//! The warden leads the process group that all nodes join, and waits on a pipe from the harness.
//! However the harness ends, even by SIGKILL, the pipe closes.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::getpid;

use super::Role;

/// The harness's hold on a warden. Dropping it ends the run's processes, and removes its folder.
pub(crate) struct Warden {
    process: Child,
    pub folder: PathBuf,
}

impl Warden {
    pub fn start() -> io::Result<Self> {
        let mut process = Role::Warden
            .command()?
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(process.stdout.take().expect("it was piped"));
        let mut warden = Self {
            process,
            folder: PathBuf::new(),
        };
        let line = output.lines().next();
        let line = line.ok_or_else(|| io::Error::other("no temporary folder could be made"))??;
        warden.folder = serde_json::from_str(&line)?;
        Ok(warden)
    }

    pub fn group(&self) -> i32 {
        self.process.id().cast_signed()
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}

pub(super) fn keep() -> io::Result<()> {
    // If the harness dies while a node is paused, the whole group is sent SIGHUP. A supervisor
    // may signal every process that it finds. Neither must come before the cleaning up.
    SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]).thread_block()?;
    let folder = tempfile::Builder::new().prefix("pinfall-").tempdir()?;
    println!("{}", serde_json::to_string(folder.path())?);
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    drop(folder);
    Ok(killpg(getpid(), Signal::SIGKILL)?)
}
