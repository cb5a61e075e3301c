//! Carries out a scenario's steps on the bot, its connections and Telegram.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::agenda::Agenda;
use super::host::Host;
use super::people::People;
use super::script::bot_side;
use super::supervisor::{BOT_NODE, Supervisor};
use crate::ledger::{Boot, Event, Fault, FaultId, Party};
use crate::scenario::OwnAction;
use crate::scenario::{Action, Plan, Step};
use crate::scenario::{AnyAction as Any, FaultStep};
use crate::telegram::{Clock, Method};

pub(super) struct Stage {
    pub host: Rc<Host>,
    pub bot: Supervisor,
    pub agenda: Agenda,
    pub connections: JoinSet<()>,
    /// When the bot first polled, which is when the scenario's clock starts.
    pub began: Option<Duration>,
    /// The newest boot that has polled.
    pub polled: Option<Boot>,
    people: People,
    /// Presses whose button does not show yet.
    waiting: Vec<Step>,
    /// Pauses and partitions, with their ends.
    faults: Vec<(FaultId, Fault, Duration)>,
    faults_begun: u32,
}

impl Stage {
    pub fn new(host: Rc<Host>, bot: Supervisor, people: People, plan: &Plan) -> Self {
        Self {
            host,
            bot,
            agenda: Agenda::new(plan.steps.as_slice().into()),
            connections: JoinSet::new(),
            began: None,
            polled: None,
            people,
            waiting: Vec::new(),
            faults: Vec::new(),
            faults_begun: 0,
        }
    }

    /// Does what has fallen due by `now`.
    pub fn advance(&mut self, now: Duration) {
        while self.connections.try_join_next().is_some() {}
        self.end_faults(|_, end| end <= now);
        for step in std::mem::take(&mut self.waiting) {
            self.fire(step);
        }
        while let Some(step) = self.agenda.take_due(now) {
            self.fire(step);
        }
    }

    /// The bot stands before, or `after`, a call.
    pub fn visit(&mut self, boot: Boot, method: Method, after: bool) {
        let now = self.host.clock.now();
        if !self.bot.is_alive(boot) {
            return;
        }
        if method == Method::GetUpdates {
            self.polled = Some(boot);
            if self.began.is_none() {
                self.began = Some(now);
                self.agenda.begin(now);
                let remark = "the first poll: the scenario's clock starts";
                self.host.log.remark(remark);
            }
        }
        let steps = self.agenda.visit(now, method, after);
        if !steps.is_empty() {
            let side = if after {
                "the answer to"
            } else {
                "the call of"
            };
            self.host.log.remark(&format!("{side} {method} is held"));
        }
        for step in steps {
            self.fire(step);
        }
    }

    /// Whether a fault holds back what is sent by `sender`.
    pub fn holds(&self, sender: Party) -> bool {
        self.faults.iter().any(|(_, fault, _)| match fault {
            Fault::Partition { from, one_way, .. } => !one_way || from.contains(&sender),
            _ => sender != Party::Service,
        })
    }

    /// Ends the steps and the faults, and brings the bot up.
    pub fn heal(&mut self) {
        self.agenda.end();
        self.waiting.clear();
        self.end_faults(|_, _| true);
        self.host.heal();
        if !self.bot.is_running() {
            self.bot.start_at(Duration::ZERO);
        }
        self.host.log.record(Event::Healed);
    }

    /// A step that finds nothing to act on, such as a crash of a bot that is down, has not fired.
    fn fire(&mut self, step: Step) {
        let (host, action) = (Rc::clone(&self.host), &step.action);
        if host.server.with(|model| {
            step.own()
                .is_some_and(|own| self.people.must_wait(model, own))
        }) {
            return self.waiting.push(step);
        }
        let possible = match action {
            Any::Fault(FaultStep::Crash(_))
            | Any::Fault(FaultStep::Pause(_))
            | Any::Fault(FaultStep::Reset(_)) => self.bot.is_up(),
            Any::Own(Action::Stop(_)) => self.bot.is_running(),
            Any::Own(Action::Start(_)) => !self.bot.is_running(),
            _ => true,
        };
        if !possible {
            return;
        }
        host.log.record(Event::StepFired {
            step: step.id,
            action: step.summary().into(),
        });
        if self.carry_out(&step) {
            self.agenda.has_fired(step.id, host.clock.now());
        }
    }

    fn carry_out(&mut self, step: &Step) -> bool {
        let now = self.host.clock.now();
        match &step.action {
            Any::Fault(FaultStep::Crash(crash)) => {
                self.bot.kill();
                self.bot.start_at(now + crash.down);
                self.end_faults(|fault, _| matches!(fault, Fault::Pause(_)));
            }
            Any::Own(Action::Stop(_)) => self.bot.stop(now),
            Any::Own(Action::Start(_)) => self.bot.start_at(now),
            Any::Fault(FaultStep::Pause(pause)) => {
                self.bot.freeze(true);
                self.begin_fault(Fault::Pause(BOT_NODE), now + pause.lasts);
            }
            Any::Fault(FaultStep::Reset(_)) => self.connections.abort_all(),
            Any::Fault(FaultStep::Partition(partition)) => {
                let mut sides = [vec![Party::Node(BOT_NODE)], vec![Party::Service]];
                sides.rotate_left(bot_side(&partition.between).unwrap_or_default());
                let ([from, to], one_way) = (sides, partition.one_way);
                let fault = Fault::Partition { from, to, one_way };
                self.begin_fault(fault, now + partition.lasts);
            }
            Any::Fault(_) => return false,
            Any::Own(fault) if fault.is_fault() => return self.host.inflict(fault),
            Any::Own(action) => {
                let acted = self.host.server.with(|it| self.people.act(it, action));
                if let Ok(Some(update)) = acted {
                    let step = step.id;
                    self.host.log.record(Event::StepSent { step, update });
                }
                return acted.is_ok();
            }
        }
        true
    }

    fn begin_fault(&mut self, fault: Fault, end: Duration) {
        self.faults_begun += 1;
        let id = FaultId(self.faults_begun);
        self.faults.push((id, fault.clone(), end));
        self.host.log.record(Event::FaultBegan { id, fault });
    }

    fn end_faults(&mut self, over: impl Fn(&Fault, Duration) -> bool) {
        let was_paused = self.is_paused();
        let ended = self.faults.extract_if(.., |(_, it, end)| over(it, *end));
        for (id, ..) in ended {
            self.host.log.record(Event::FaultEnded(id));
        }
        if was_paused && !self.is_paused() {
            self.bot.freeze(false);
        }
    }

    fn is_paused(&self) -> bool {
        let mut faults = self.faults.iter();
        faults.any(|(_, fault, _)| matches!(fault, Fault::Pause(_)))
    }
}
