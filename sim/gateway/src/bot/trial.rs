//! The course of a trial: start the bot, follow the scenario, end the faults, settle, and judge.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{Either, select};
use humantime::format_duration;
use tokio::task::spawn_local;

use super::host::{self, Host};
use super::link::{Link, TICK};
use super::people::People;
use super::report::Report;
use super::script::Script;
use super::stage::Stage;
use super::supervisor::Supervisor;
use super::{Error, Show, judge};
use crate::ledger::{Event, Index, Ledger};
use crate::scenario::Scenario;
use crate::telegram::{self, Answer, CallId, Clock, Method};

/// One bot, put through one seed of one scenario.
pub(crate) struct Trial {
    pub scenario: Scenario,
    pub seed: u64,
    pub address: SocketAddr,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// How long the bot must be idle, once faults have ended, to count as finished.
    pub settle: Duration,
    /// The longest wait for its first poll, and for it to finish.
    pub patience: Duration,
}

impl Trial {
    /// The bot is dead when this returns.
    pub fn run(self, show: Show) -> Result<Report, Error> {
        let script = Script::of(&self.scenario, self.seed)?;
        super::in_real_time(async {
            let interrupted = pin!(super::interruption()?);
            let (listener, url) = super::listen(self.address).await?;
            let (mut model, cluster) = (
                host::model(self.seed, script.plan.setup.rate_limit),
                &script.plan.setup.cluster,
            );
            let people = People::gather(&mut model, cluster.sessions.keys());
            let host = Host::start(model, &cluster.nodes[0], show);
            let (program, arguments) = (self.program.clone(), self.arguments.clone());
            let bot = Supervisor::new(program, arguments, url, Rc::clone(&host.log));
            let link = Link::new(Stage::new(Rc::clone(&host), bot, people, &script.plan));
            let door = Rc::clone(&link);
            spawn_local(host::accept(listener, move |stream| door.connect(stream)));

            let story = pin!(self.direct(&link, &host, script.plan.duration));
            let unfinished = match select(interrupted, story).await {
                Either::Left(_) => Ok(Some("the run was interrupted".into())),
                Either::Right((unfinished, _)) => unfinished,
            };
            link.stage.borrow_mut().bot.dismiss();
            let mut report = Report::new(self.scenario.name(), self.seed, host.clock.now());
            let lacking = host.unknown_methods.take().into_iter();
            report.inconclusive.extend(
                lacking.map(|name| format!("the bot called {name}, which the model lacks")),
            );
            let fired = &link.stage.borrow().agenda.fired;
            judge::fill(&mut report, &script, &host.log.ledger(), fired, unfinished?);
            Ok(report)
        })
    }

    /// Says why, if the bot did not finish.
    async fn direct(
        &self,
        link: &Link,
        host: &Host,
        duration: Duration,
    ) -> Result<Option<String>, Error> {
        let patience = format_duration(self.patience);
        let (mut healed, mut work) = (None, Work::default());
        loop {
            host.clock.sleep(TICK).await;
            let (now, mut stage) = (host.clock.now(), link.stage.borrow_mut());
            let exited = stage.bot.tend(now)?;
            let Some(began) = stage.began else {
                match exited {
                    Some(status) => {
                        return Err(Error::NeverPolled(format!("before it ended ({status})")));
                    }
                    None if now > self.patience => {
                        return Err(Error::NeverPolled(format!("within {patience}")));
                    }
                    None => continue,
                }
            };
            let Some(healed) = healed else {
                let end = began + duration;
                stage.advance(now.min(end));
                if now >= end {
                    stage.heal();
                    healed = Some(now);
                }
                continue;
            };
            work.follow(&host.log.ledger());
            let busy = if !stage.bot.is_running() || stage.polled != Some(stage.bot.boot) {
                Some("the bot was not polling")
            } else if host.server.with(|model| model.has_updates()) {
                Some("updates were still unconfirmed")
            } else if link.has_open_calls() || !work.unanswered.is_empty() {
                Some("a call was still open")
            } else {
                None
            };
            if busy.is_some() {
                work.until = work.until.max(now);
            } else if now >= work.until.saturating_add(self.settle) {
                return Ok(None);
            }
            if now - healed > self.patience.saturating_add(self.settle) {
                let busy = busy.unwrap_or("the bot was still busy");
                return Ok(Some(format!("{busy} {patience} after faults had ended")));
            }
        }
    }
}

/// What the ledger says of whether the bot may still have something to do.
#[derive(Default)]
struct Work {
    read: Index,
    /// The last sign of work, or the end of a wait that Telegram asked for.
    until: Duration,
    /// Calls whose effect is still to come.
    unanswered: BTreeSet<CallId>,
}

impl Work {
    fn follow(&mut self, ledger: &Ledger) {
        for (index, entry) in ledger.entries().iter().enumerate().skip(self.read) {
            if !ledger.is_routine(index) {
                self.until = self.until.max(entry.at);
            }
            match &entry.event {
                Event::Telegram(telegram::Event::CallStarted(call))
                    if call.method != Method::GetUpdates =>
                {
                    self.unanswered.insert(call.id);
                }
                Event::Telegram(telegram::Event::CallAnswered { call, answer, .. }) => {
                    self.unanswered.remove(&call.id);
                    if let Answer::Error { retry_after, .. } = answer {
                        self.until = self.until.max(entry.at + retry_after.unwrap_or_default());
                    }
                }
                _ => {}
            }
        }
        self.read = ledger.entries().len();
    }
}
