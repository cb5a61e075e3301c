//! Keeps the bot up, down or frozen as the steps say, and starts it again if it exits by itself.

use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use super::Error;
use super::host::Log;
use super::process::Process;
use crate::ledger::{Boot, Event, Node};

pub(super) const BOT_NODE: Node = Node(0);
/// From SIGTERM to SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(10);
const RESTART_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Supervisor {
    program: OsString,
    arguments: Vec<OsString>,
    url: String,
    log: Rc<Log>,
    /// The newest, alive or not.
    pub boot: Boot,
    process: Option<Process>,
    /// Set while it has been asked to stop.
    kill_at: Option<Duration>,
    start_at: Option<Duration>,
}

impl Supervisor {
    /// The first [`tend`](Self::tend) starts it.
    pub fn new(program: OsString, arguments: Vec<OsString>, url: String, log: Rc<Log>) -> Self {
        Self {
            program,
            arguments,
            url,
            log,
            boot: Boot {
                number: 0,
                node: BOT_NODE,
            },
            process: None,
            kill_at: None,
            start_at: Some(Duration::ZERO),
        }
    }

    pub fn is_alive(&self, boot: Boot) -> bool {
        self.process.is_some() && self.boot == boot
    }

    pub fn is_up(&self) -> bool {
        self.process.is_some()
    }

    /// Up, and not on its way down.
    pub fn is_running(&self) -> bool {
        self.is_up() && self.kill_at.is_none()
    }

    /// Does what has fallen due. If the bot has exited unasked, says how.
    pub fn tend(&mut self, now: Duration) -> Result<Option<String>, Error> {
        if let Some(process) = &mut self.process
            && let Some(status) = process.exit_status()?
        {
            self.process = None;
            let unasked = self.kill_at.take().is_none().then(|| status.to_string());
            self.log.record(Event::Exited {
                boot: self.boot,
                error: unasked.as_deref().map(Into::into),
                must_refuse: false,
            });
            if unasked.is_some() {
                self.start_at = Some(now + RESTART_DELAY);
            }
            return Ok(unasked);
        }
        if self.kill_at.is_some_and(|due| due <= now) {
            self.kill();
        }
        if !self.is_up() && self.start_at.take_if(|due| *due <= now).is_some() {
            let started = Process::start(&self.program, &self.arguments, &self.url);
            let refuse = |cause| Error::Start(self.program.to_string_lossy().into(), cause);
            self.process = Some(started.map_err(refuse)?);
            self.boot.number += 1;
            self.log.record(Event::Booted(self.boot));
        }
        Ok(None)
    }

    /// Returns only once the process is dead.
    pub fn kill(&mut self) {
        (self.process, self.kill_at) = (None, None);
        let (boot, power) = (self.boot, false);
        self.log.record(Event::Killed { boot, power });
    }

    /// Kills it off the record, before it can see the model go away.
    pub fn dismiss(&mut self) {
        self.process = None;
    }

    pub fn stop(&mut self, now: Duration) {
        self.process.iter().for_each(Process::ask_to_stop);
        self.kill_at = Some(now + STOP_GRACE);
        self.log.record(Event::ShutdownAsked(self.boot));
    }

    /// A process that is still stopping goes first.
    pub fn start_at(&mut self, time: Duration) {
        self.start_at = Some(time);
    }

    pub fn freeze(&self, frozen: bool) {
        self.process
            .iter()
            .for_each(|process| process.freeze(frozen));
    }
}
