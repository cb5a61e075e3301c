//! Hosts the Telegram model in a run, and inflicts the faults that steps ask of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use pinfall_gateway::env::Op;
use rand::RngExt;
use tokio::sync::Notify;

use super::World;
use crate::ledger::Event;

use crate::scenario::{Action, OwnAction};
use crate::telegram::{self, Answer, Caller, Clock, Condition, Method, Model, Server, Setup};

/// A process still counts as polling for this long after an answer: more than its error delay.
const BETWEEN_POLLS: Duration = Duration::from_secs(4);
/// And for this long after a poll that is never answered.
const POLL_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Default)]
pub(super) struct Host {
    server: RefCell<Option<Server>>,
    /// When the request now being handed to the model was written.
    written: Cell<Option<Duration>>,
    /// By boot number: its latest poll, and until when that makes it a poller.
    pollers: RefCell<BTreeMap<u32, (telegram::CallId, Duration)>>,

    /// Something that people can see has changed.
    pub changed: Notify,
}

impl Clock for World {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        self.0.sleep_until(deadline)
    }
}

/// The server and the world refer to each other. Dropping this, with its task, frees both.
struct Running(World);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.actors().telegram.server.take();
    }
}

pub(super) fn start(world: &World) {
    let setup = Setup::limited(world.plan().setup.rate_limit);
    let model = Model::new(setup, world.rng("telegram", 0).random());
    let observer = world.clone();
    let server = Server::new(model, world.clone(), move |event| observe(&observer, event));
    world.actors().telegram.server.replace(Some(server.clone()));
    world.spawn_telegram(server.clone().run_timers());
    let running = Running(world.clone());
    world.spawn_telegram(async move { accept(&running, server).await });
}

async fn accept(Running(world): &Running, server: Server) {
    let mut listener = world.listen_telegram().await;
    while let Ok((stream, peer)) = listener.accept().await {
        let watcher = world.clone();
        world.spawn_telegram(server.clone().serve_each(stream, move || {
            let writer = watcher
                .writer(peer)
                .expect("only nodes connect to Telegram");
            watcher.actors().telegram.written.set(Some(writer.at));
            Caller::Client(writer.boot.number)
        }));
    }
}

fn observe(world: &World, event: telegram::Event) {
    use telegram::Event::{CallAnswered, CallStarted, MessageEdited, MessagePosted, TopicCreated};
    let host = &world.actors().telegram;
    match &event {
        CallStarted(call) => {
            if let Caller::Client(boot) = call.caller {
                if let Some(at) = host.written.take() {
                    world.record(Event::CallWritten { at });
                }
                if call.method == Method::GetUpdates {
                    host.pollers
                        .borrow_mut()
                        .insert(boot, (call.id, world.now() + POLL_PATIENCE));
                }
            }
        }
        CallAnswered { call, answer, .. } if *answer != Answer::Lost => {
            let mut pollers = host.pollers.borrow_mut();
            if let Some((_, until)) = pollers.values_mut().find(|(latest, _)| *latest == call.id) {
                *until = world.now() + BETWEEN_POLLS;
            }
        }
        MessagePosted { .. } | MessageEdited { .. } | TopicCreated { .. } => {
            host.changed.notify_waiters()
        }
        _ => {}
    }
    world.record(Event::Telegram(event));
}

pub(super) fn with<T>(world: &World, act: impl FnOnce(&mut Model) -> T) -> T {
    let server = world.actors().telegram.server.borrow().clone();
    server
        .expect("Telegram starts before anything else")
        .with(act)
}

/// How many living processes are polling.
pub(super) fn pollers(world: &World) -> usize {
    let pollers = world.actors().telegram.pollers.borrow();
    let boots = world.nodes().filter_map(|node| world.boot_of(node));
    boots
        .filter(|boot| {
            pollers
                .get(&boot.number)
                .is_some_and(|(_, until)| *until > world.now())
        })
        .count()
}

/// Whether a `refused` fault hits the connection that a node opens for the call labelled `op`.
pub(in crate::world) fn refuses_connection(world: &World, op: Op) -> bool {
    let method = <&str>::from(op).replace('-', "").parse();
    method.is_ok_and(|method| with(world, |model| model.refuses_connection(method)))
}

pub(super) fn inflict(world: &World, fault: &Action) {
    with(world, |model| match fault {
        Action::Api(api) => api.inflict(model),
        Action::DuplicateUpdates(updates) => _ = model.duplicate_updates(updates.count as usize),
        Action::DropUpdates(updates) => model.drop_updates(updates.count),
        Action::UpdateIds(ids) => ids.inflict(model),
        Action::RivalPoller(rival) => rival.inflict(model),
        Action::Webhook(webhook) => model.impose(Condition::Webhook, webhook.lasts),
        Action::RevokeToken(token) => model.impose(Condition::TokenRevoked, token.lasts),
        Action::BotRights(rights) => rights.inflict(model),
        _ => unreachable!("`{}` is not a fault of Telegram's", fault.name()),
    });
}
