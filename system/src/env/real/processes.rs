//! Starting an agent's processes, and the two ways in which they are kept from outliving their node.
//!
//! They share a process group, which a watchdog kills when the node dies. And they inherit a mark
//! in their environment, by which Linux finds even those that have left the group.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use tokio::process::{Child, Command};

use crate::ids::{Digest, SessionId};

const MARK_VARIABLE: &str = "PINFALL_TURN";
/// Its input ends when the node's process does, however that comes about.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// The `[agent]` table, whichever protocol it speaks.
pub(crate) struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    /// For each invocation.
    pub timeout: Duration,
    /// Variables that contain any of these are left out of the environment.
    pub secrets: Vec<SecretString>,
    /// Tells this node's agents from those of others on the machine.
    pub data_dir: PathBuf,
}

impl Program {
    pub(super) fn mark(&self, session: &SessionId, part: impl Serialize) -> Digest {
        Digest::of(&(&self.data_dir, session, part))
    }

    pub(super) fn command(&self, dir: Option<&PathBuf>) -> io::Result<Command> {
        // A relative path is the node's, wherever the session works.
        let mut command = Command::new(match self.name.contains('/') {
            true => std::path::absolute(&self.name)?,
            false => self.name.clone().into(),
        });
        command
            .args(&self.arguments)
            .env_clear()
            .envs(std::env::vars_os().filter(|(_, value)| !self.reveals_secret(value)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        if let Some(dir) = dir {
            dir.read_dir().map_err(super::at(dir))?;
            command.current_dir(dir).env("PWD", dir);
        }
        Ok(command)
    }

    fn reveals_secret(&self, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        let mut secrets = self.secrets.iter();
        secrets.any(|secret| value.contains(secret.expose_secret()))
    }

    pub(super) fn without_secrets(&self, text: &str) -> String {
        let secrets = self.secrets.iter();
        secrets.fold(text.into(), |text, it| {
            text.replace(it.expose_secret(), "<secret>")
        })
    }
}

/// Dropping it kills the group.
pub(super) struct Group {
    watchdog: Child,
}

impl Group {
    /// Ctrl-C then reaches only the node, which lets running turns finish.
    pub fn start(command: &mut Command, mark: &str) -> io::Result<(Self, Child)> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = Self { watchdog };
        let id = group.id().expect("it has not been reaped");
        let child = command.env(MARK_VARIABLE, mark).process_group(id).spawn()?;
        Ok((group, child))
    }

    fn id(&self) -> Option<i32> {
        self.watchdog.id().map(u32::cast_signed)
    }

    /// Lets whatever the turn left behind on purpose, such as a server, go on running.
    pub async fn release(mut self) {
        // Waiting would close its input, which must outlast it.
        let _input = self.watchdog.stdin.take();
        drop(self.watchdog.kill().await);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The watchdog is not yet reaped, so the group's id is still ours.
        self.id().into_iter().for_each(|id| kill(-id));
    }
}

/// Returns once no process bears the mark.
pub(super) async fn end_marked(mark: &str) {
    loop {
        let entry = format!("{MARK_VARIABLE}={mark}");
        let sweep = move || marked(&entry).map(kill).count();
        if tokio::task::spawn_blocking(sweep).await.unwrap_or(0) == 0 {
            return;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn marked(entry: &str) -> impl Iterator<Item = i32> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(|process| {
        let id = process.file_name().to_str()?.parse().ok()?;
        let environment = fs::read(process.path().join("environ")).ok()?;
        let mut entries = environment.split(|byte| *byte == 0);
        entries.any(|it| it == entry.as_bytes()).then_some(id)
    })
}

#[expect(
    unsafe_code,
    reason = "std can signal only its own children, and no group"
)]
fn kill(id: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(id, libc::SIGKILL) };
}
