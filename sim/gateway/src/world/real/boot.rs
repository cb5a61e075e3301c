//! One boot's real process: starting it, listening to it, signalling it and seeing it end.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pinfall_gateway::env::{Env, Probe};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;

use super::{LOOK_EVERY, Real, config};
use crate::ledger::{Boot, Event, Node, Party, Store, StoreFailure};
use crate::real::Role;
use crate::real::link::{FileCall, Leg, Note, line};
use crate::world::{self, World};
use pinfall_core::ledger::General;
use pinfall_core::world::Process;

/// How a node ends when it panics.
const PANICKED: i32 = 101;
/// Enough for a panic's place, message and note.
const LAST_LINES: usize = 3;
/// An agent that is still running keeps its node's standard error open.
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it kills the process, and waits until it can do nothing more.
pub(super) struct Child {
    process: std::process::Child,
    /// The call that it has announced, and not yet reported on.
    changing: Option<FileCall>,
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A boot, and its view of the world.
#[derive(Clone)]
pub(super) struct StandIn {
    pub world: World,
    pub process: Rc<Process>,
    pub env: Env,
}

impl Real {
    pub fn set_paused(&self, node: Node, paused: bool) {
        match paused {
            true => self.signal(node, Signal::SIGSTOP),
            false => self.signal(node, Signal::SIGCONT),
        }
    }

    fn signal(&self, node: Node, signal: Signal) {
        if let Some(child) = &*self.child(node).borrow() {
            // It may be ending by itself. It has not been reaped, so the id is still its own.
            let _ = kill(Pid::from_raw(child.process.id().cast_signed()), signal);
        }
    }

    /// Kills the boot's process if it still runs, and records what it last did to its stores.
    pub fn end(&self, world: &World, boot: Boot) {
        let mut child = self.child(boot.node).take();
        let changing = child.as_mut().and_then(|child| child.changing.take());
        drop(child);
        if let Some(call) = changing {
            self.mirror(world, boot, &call, false);
        }
        self.catch_up(world);
    }
}

impl World {
    /// Stands in for a real process until that ends.
    pub(in crate::world) async fn real_main(self, process: Rc<Process>) {
        let stand_in = StandIn {
            env: world::env::for_process(&self, &process),
            world: self.clone(),
            process: process.clone(),
        };
        let boot = process.boot;
        let exited = |error: Option<String>| General::Exited {
            boot,
            error: error.map(Into::into),
            must_refuse: process.must_refuse.is_some(),
        };
        let how = match stand_in.live().await {
            Ok((status, _)) if status.success() => exited(None),
            Ok((status, words)) if status.code() == Some(PANICKED) => General::Panicked {
                boot,
                message: words.into(),
            },
            Ok((status, words)) => exited(Some(format!("{words} ({status})").trim().into())),
            Err(error) => exited(Some(format!("the harness could not run it: {error}"))),
        };
        self.process_ended(&process, how);
    }
}

impl StandIn {
    pub fn real(&self) -> &Real {
        self.world.real().expect("only a real run has stand-ins")
    }

    pub fn node(&self) -> Node {
        self.process.boot.node
    }

    /// The task freezes and dies with the boot.
    pub fn spawn<T>(&self, task: impl AsyncFnOnce(Self) -> T + 'static) {
        let this = self.clone();
        let task = async move { drop(task(this).await) };
        self.env.tasks.spawn(Box::pin(task));
    }

    /// Returns how the process ended, and its last words.
    async fn live(&self) -> io::Result<(ExitStatus, String)> {
        let (real, node) = (self.real(), self.node());
        while self.world.awaits_leader(node) {
            self.world.sleep(LOOK_EVERY).await;
        }
        let wiring = self.open_proxy().await?;
        let config = world::actors::config(&self.world, node, self.process.must_refuse.is_some());
        let config = config::write(&real.folder, node, &config, wiring)?;
        let mut process = self.command(config)?.spawn()?;
        let pipes = (
            process.stdin.take().expect("it was piped"),
            process.stdout.take().expect("it was piped"),
            process.stderr.take().expect("it was piped"),
        );
        let changing = None;
        real.child(node).replace(Some(Child { process, changing }));

        self.spawn(async |this| {
            this.process.shutdown.notified().await;
            this.real().signal(this.node(), Signal::SIGTERM);
        });
        let last_words = self.read_log(ChildStderr::from_std(pipes.2)?);
        let mut answers = ChildStdin::from_std(pipes.0)?;
        let mut notes = BufReader::new(ChildStdout::from_std(pipes.1)?).lines();
        while let Some(note) = notes.next_line().await? {
            if real.gateway.is_some() {
                continue;
            }
            let note = serde_json::from_str(&note)?;
            let answer = self.hear(&note).await?;
            // If it has just died, the next read says so.
            let _ = answers.write_all(line(&answer).as_bytes()).await;
            if let Note::Leaving(error) = note {
                // Nothing else runs meanwhile, so its end is recorded ahead of any effect of it.
                drop(answers);
                let status = self.with_child(|child| child.process.wait())?;
                return Ok((status, error.unwrap_or_default()));
            }
        }
        let words = self.world.timeout(LAST_WORDS_PATIENCE, last_words).await;
        let status = self.with_child(|child| child.process.wait())?;
        Ok((status, words.and_then(Result::ok).unwrap_or_default()))
    }

    fn command(&self, config: PathBuf) -> io::Result<Command> {
        let real = self.real();
        let mut command = match &real.gateway {
            Some(program) => {
                let mut command = Command::new(program);
                command.arg("run").arg("--config").arg(config);
                command
            }
            None => Role::Node {
                config,
                boot: self.process.boot.number,
                without: self.world.own.without,
            }
            .command()?,
        };
        command
            .process_group(real.group)
            .env("RUST_LOG", real.log_filter.as_deref().unwrap_or("off"))
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(command)
    }

    fn with_child<T>(&self, act: impl FnOnce(&mut Child) -> T) -> T {
        let mut child = self.real().child(self.node()).borrow_mut();
        act(child.as_mut().expect("a boot's tasks end with its process"))
    }

    /// Copies its standard error to the run's log, and yields the last few lines.
    fn read_log(&self, stderr: ChildStderr) -> oneshot::Receiver<String> {
        let (world, node) = (self.world.clone(), self.node());
        let (ended, last_words) = oneshot::channel();
        self.world.spawn(async move {
            let (mut lines, mut last) = (BufReader::new(stderr).lines(), VecDeque::new());
            while let Ok(Some(line)) = lines.next_line().await {
                if let Some(mut log) = world.log.clone() {
                    log.running(Some(node), world.now());
                    let _ = log.write_all(line.as_bytes());
                }
                last.push_back(line);
                if last.len() > LAST_LINES {
                    last.pop_front();
                }
            }
            let _ = ended.send(Vec::from(last).join(" "));
        });
        last_words
    }

    /// Returns once the process may go on: after a pause, and never after a kill.
    async fn hear(&self, note: &Note) -> io::Result<bool> {
        let (world, boot) = (&self.world, self.process.boot);
        let probe: &dyn Probe = &*self.env.probe;
        match *note {
            Note::Window(ref name) => probe.window(name.parse().map_err(io::Error::other)?).await,
            Note::Operation(op, edge) => probe.call(op, edge).await,
            Note::Recovered(branch) => probe.recovered(branch),
            Note::Changing(ref call) => {
                self.with_child(|child| child.changing = Some(call.clone()))
            }
            Note::Changed(succeeded) => {
                if let Some(call) = self.with_child(|child| child.changing.take()) {
                    self.real().mirror(world, boot, &call, succeeded);
                }
            }
            Note::IsCut(leg) => return Ok(self.is_cut(leg)),
            // A failure that no fault explains must excuse nothing.
            Note::AuthorityFailed(leg) if self.is_cut(leg) || world.is_anyone_paused() => {
                let failure = match leg {
                    Leg::There => StoreFailure::Failed,
                    Leg::Back => StoreFailure::AnswerLost,
                };
                world.record(Event::StoreFailed {
                    boot,
                    store: Store::Shared,
                    failure,
                });
            }
            Note::AuthorityFailed(_) | Note::Leaving(_) => {}
        }
        Ok(false)
    }

    fn is_cut(&self, leg: Leg) -> bool {
        let (faults, node) = (&self.world.faults, Party::Node(self.node()));
        match leg {
            Leg::There => faults.cuts(node, Party::SharedStore),
            Leg::Back => faults.cuts(Party::SharedStore, node),
        }
    }
}
