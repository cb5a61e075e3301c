//! Runs a [`System`] in a world.

use std::{
    cell::{Cell, OnceCell, RefCell},
    panic::resume_unwind,
    rc::Rc,
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tokio::sync::{Notify, mpsc};

use super::{
    Event, System, context::Guest, format::Own, invariant, libc_calls, runtime::Runtime,
    sockets::Ports,
};
use crate::engine::EngineKind;
use crate::judge::{Judgement, Property, Violation};
use crate::ledger::{Boot, General, Node, masked};
use crate::scenario::Plan;
use crate::world::{self, Firing, Hosted, Options, Process, Run, World};

/// How long after faults end something may still be owed.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const REVIEW_EVERY: Duration = Duration::from_secs(1);
/// How long a node may take to find that its disk is not its own.
const START_UP: Duration = Duration::from_secs(10);

/// A step for the clients, or else `after_healing`.
type Job<S> = Option<<S as System>::Action>;

pub struct State<S: System> {
    pub(super) ports: Ports,
    jobs: mpsc::UnboundedSender<Job<S>>,
    /// Taken when the run begins.
    unstarted: RefCell<Option<mpsc::UnboundedReceiver<Job<S>>>>,
    /// Wakes the clients' runtime.
    pub(super) stirred: Rc<Notify>,
    /// Jobs that have not ended.
    pub(super) busy: Cell<u32>,
    /// The first process to end with no fault to explain it.
    pub(super) wrongful_end: OnceCell<Violation>,
}

fn give_job<S: System>(world: &World<S>, job: Job<S>) {
    world.own.busy.update(|busy| busy + 1);
    drop(world.own.jobs.send(job));
    world.own.stirred.notify_one();
}

impl<S: System> Hosted for S {
    type Event = Event<<S as System>::Event>;
    type State = State<S>;
    type Options = ();

    fn accepts(engine: EngineKind) -> Result<(), &'static str> {
        match engine {
            _ if !libc_calls::AVAILABLE => {
                Err("hosting tokio code needs Linux, and a build without `--cfg madsim`")
            }
            EngineKind::TurmoilNet | EngineKind::Turmoil => Ok(()),
            _ => Err("this system runs on the engines `turmoil-net` and `turmoil`"),
        }
    }

    fn state(_: &Plan<S>, _: &Options<S>) -> State<S> {
        let (jobs, unstarted) = mpsc::unbounded_channel();
        State {
            ports: Ports::default(),
            jobs,
            unstarted: Some(unstarted).into(),
            stirred: Rc::default(),
            busy: Cell::new(0),
            wrongful_end: OnceCell::new(),
        }
    }

    /// On a new thread, so that no thread-local, such as std's hash keys, comes from an earlier run.
    #[expect(
        clippy::disallowed_methods,
        clippy::disallowed_types,
        reason = "the run still has one thread, and its hashes are seeded"
    )]
    fn run(plan: &Plan<S>, seed: u64, options: &Options<S>) -> Run<S> {
        S::accepts(options.engine).unwrap_or_else(|cause| panic!("{cause}"));
        let run = || {
            libc_calls::RANDOM.set(Some(ChaCha8Rng::seed_from_u64(seed)));
            // std draws its keys now, ahead of any library that draws once in a program's life.
            let _ = std::hash::RandomState::new();
            world::run(plan, seed, options, |_| {}).0
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(crate::explore::STACK_BYTES)
                .spawn_scoped(scope, run);
            thread
                .expect("the system has threads to spare")
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    fn begin(world: &World<S>) {
        let mut jobs = world.own.unstarted.take().expect("a run begins once");
        let guest = Guest::new(world, None);
        let (client, counter) = (guest.context(), world.clone());
        let main = async move {
            while let Some(job) = jobs.recv().await {
                let (client, world) = (client.clone(), counter.clone());
                tokio::task::spawn_local(async move {
                    match job {
                        Some(action) => S::act(action, client).await,
                        None => S::after_healing(client).await,
                    }
                    world.own.busy.update(|busy| busy - 1);
                });
            }
        };
        world.engine.spawn_driver(world.budgeted(async move {
            let message = Runtime::new(guest, main).drive().await;
            resume_unwind(Box::new(format!("in a client: {message}")))
        }));
    }

    fn boot(world: &World<S>, process: &Rc<Process>) {
        let (guest, boot) = (Guest::new(world, Some(process.clone())), process.boot);
        let end = {
            let (world, process) = (world.clone(), process.clone());
            move |how| world.process_ended(&process, how)
        };
        let (node, exit, leaving) = (guest.context(), end.clone(), guest.clone());
        let main = async move {
            let error = S::node(node)
                .await
                .err()
                .map(|error| error.to_string().into());
            exit(General::Exited {
                boot,
                error,
                must_refuse: false,
            });
            leaving.stop_unless_running();
        };
        let driver = async move {
            let message = Runtime::new(guest, main).drive().await.into();
            end(General::Panicked { boot, message });
        };
        world
            .engine
            .spawn_driver(world.tie_to(process, Box::pin(driver)));
    }

    fn after_end(world: &World<S>, boot: Boot, how: &General) {
        let has_failed_write = || world.has_failed_a_write(boot);
        let (property, verb, words) = match how {
            General::Panicked { message, .. } => (Property::Panic, "panicked", message),
            General::Exited {
                error: Some(error), ..
            } => (Property::SelfExit, "exited by itself", error),
            General::Exited { .. } if has_failed_write() => return world.supervise(boot),
            _ => return,
        };
        if has_failed_write() {
            return world.supervise(boot);
        }
        // Refusing a disk that is not its own is right.
        let has_just_started = || {
            let ledger = world.ledger();
            let mut recent = ledger
                .general()
                .rev()
                .take_while(|(index, _)| ledger.entries()[*index].at + START_UP >= world.now());
            recent.any(|(_, event)| event == General::Booted(boot))
        };
        if property == Property::Panic || !(world.has_lost(boot.node) && has_just_started()) {
            world.own.wrongful_end.get_or_init(|| Violation {
                property,
                at: world.now(),
                message: format!("{} {verb}: {}", world.name(boot.node), masked(words)),
                evidence: vec![world.ledger().entries().len() - 1],
            });
        }
    }

    fn perform(firing: &Firing<S>, Own(action): &Self::Action) -> bool {
        firing.announce();
        give_job(firing.world, Some(action.clone()));
        true
    }

    fn wind_down(world: &World<S>) -> LocalBoxFuture<'_, ()> {
        let invariants = S::invariants();
        let mut read_back = false;
        Box::pin(async move {
            let end = world.now() + PATIENCE;
            while world.now() < end && world.own.wrongful_end.get().is_none() {
                world.sleep(REVIEW_EVERY).await;
                if world.own.busy.get() > 0 {
                    continue;
                } else if !std::mem::replace(&mut read_back, true) {
                    give_job(world, None);
                } else if !invariants.iter().any(|it| it.is_owed(&world.ledger())) {
                    return;
                }
            }
        })
    }

    fn judge(world: &World<S>, finished: bool) -> Judgement {
        invariant::judge(world, finished)
    }

    fn leader(world: &World<S>) -> Option<Node> {
        world.node_named(<S as System>::leader(&world.ledger())?)
    }
}
