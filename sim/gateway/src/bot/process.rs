//! One start of the bot's command, with everything that it starts in turn.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{TOKEN_VARIABLE, URL_VARIABLE};
use crate::telegram::TOKEN;

/// Its input ends when this program does, however that happens, SIGKILL included.
const WATCHDOG: &str = r#"read -r _; kill -s KILL -- "-$0""#;

/// Dropping it kills the whole process group.
pub(super) struct Process {
    bot: Group,
    _watchdog: Group,
}

struct Group(Child);

impl Group {
    fn start(command: &mut Command) -> io::Result<Self> {
        command.process_group(0).spawn().map(Self)
    }

    fn leader(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }

    fn signal(&self, signal: Signal) {
        // It fails only if nobody is left.
        let _ = killpg(self.leader(), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        // The leader may have left its group.
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Process {
    /// Both of the bot's output streams join standard error, since a report may need the other.
    pub fn start(program: &OsString, arguments: &[OsString], url: &str) -> io::Result<Self> {
        let bot = Group::start(
            Command::new(program)
                .args(arguments)
                .env(URL_VARIABLE, url)
                .env(TOKEN_VARIABLE, TOKEN)
                .stdin(Stdio::null())
                .stdout(io::stderr()),
        )?;
        let watchdog = Group::start(
            Command::new("/bin/sh")
                .args(["-c", WATCHDOG, &bot.leader().to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        )?;
        Ok(Self {
            bot,
            _watchdog: watchdog,
        })
    }

    pub fn freeze(&self, frozen: bool) {
        self.bot.signal(match frozen {
            true => Signal::SIGSTOP,
            false => Signal::SIGCONT,
        });
    }

    /// As a container runtime does it: only the command itself is told.
    pub fn ask_to_stop(&self) {
        let _ = kill(self.bot.leader(), Signal::SIGTERM);
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.bot.0.try_wait()
    }
}
