//! Everyone around the gateway: Telegram and its people, producers, session clients, the agent
//! and the operator.
//!
//! Actors use the gateway as outsiders do, over Telegram or a node's socket. They read the
//! authority only to learn what a scenario's names stand for.

mod agent;
mod client;
mod inspection;
mod operator;
mod people;
mod producers;
mod records;
mod recovery;
mod sessions;
mod setup;
mod telegram;
mod turns;

use std::cell::Cell;
use std::rc::Rc;

pub(super) use self::agent::{agent, end_agents, orphan_agents};
pub(super) use self::inspection::look_last;
pub(super) use self::records::RecordDamage;
pub(super) use self::setup::{config, judge_setup};
pub(super) use self::telegram::refuses_connection;
use self::turns::Turns;
use super::World;
use crate::ledger::Node;
use crate::scenario::{Action, Step};

/// What the actors remember. It holds no [`World`], which owns it.
#[derive(Default)]
pub(crate) struct Actors {
    telegram: telegram::Host,
    people: people::People,
    agent: agent::Memory,
    records: records::Originals,
    /// Session clients take their steps one at a time.
    clients: Turns,
    requests: Counter,
    tickets: Counter,
}

/// Counts from zero.
#[derive(Default)]
struct Counter(Cell<u32>);

impl Counter {
    fn next(&self) -> u32 {
        self.0.replace(self.0.get() + 1)
    }
}

/// One step being carried out.
#[derive(Clone)]
struct Doing {
    world: World,
    step: Rc<Step>,
    here: Option<Node>,
}

impl Doing {
    /// Carries on in a task of its own.
    fn spawn<T: Clone + 'static>(&self, action: &T, work: impl AsyncFnOnce(Doing, T) + 'static) {
        let (doing, action) = (self.clone(), action.clone());
        self.world.spawn(async move { work(doing, action).await });
    }

    fn nodes(&self, selector: &crate::scenario::Node) -> Vec<Node> {
        self.world.resolve(selector, self.here, self.step.id)
    }
}

pub(super) fn start(world: &World) {
    telegram::start(world);
    sessions::open_initial(world);
}

/// Carries out a step that does nothing to machines.
pub(super) fn perform(world: &World, step: &Step, action: &Action, here: Option<Node>) {
    let doing = Doing {
        world: world.clone(),
        step: Rc::new(step.clone()),
        here,
    };
    match action {
        Action::Say(say) => doing.say(say),
        Action::Write(write) => doing.write_elsewhere(write),
        Action::Edit(edit) => doing.edit(edit),
        Action::Topic(topic) => doing.change_topic(topic),
        Action::RawUpdate(update) => doing.raw_update(update),
        Action::RawRequest(request) => doing.spawn(request, Doing::raw_request),
        Action::Rebind(rebind) => doing.rebind(rebind),
        Action::Press(press) => doing.spawn(press, Doing::press),
        Action::Deliver(deliver) => doing.spawn(deliver, Doing::deliver),
        Action::Settle(settle) => doing.spawn(settle, Doing::settle),
        Action::Import(import) => doing.import(import),
        Action::LegacyConsumer(consumer) => doing.legacy_consumer(consumer),
        Action::Open(open) => doing.open(open),
        Action::Close(on) => doing.close(&on.session),
        Action::Detach(on) => doing.detach(&on.session),
        Action::Attach(on) => doing.attach(&on.session),
        Action::Retitle(retitle) => doing.retitle(retitle),
        Action::Relocate(relocate) => doing.spawn(relocate, Doing::relocate),
        Action::Drain(drain) => doing.spawn(drain, Doing::drain),
        Action::Operator(command) => doing.spawn(command, Doing::operate),
        Action::Check(check) => doing.check(check),
        fault => telegram::inflict(world, fault),
    }
}

/// The scenario's time is up: Telegram's faults end, and the operator comes on duty.
pub(super) fn heal(world: &World) {
    telegram::with(world, crate::telegram::Model::heal);
    world.spawn(recovery::tend(world.clone()));
}
