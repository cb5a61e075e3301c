//! One start of the bot, in step with the world's clock and disk.

use std::{io, pin::pin, rc::Rc, time::Duration};

use futures_util::future::select;
use pinfall_core::{
    ledger::{General, Point},
    world::{Process, disk::FileOperation},
};
use pinfall_telegram::TOKEN;

use super::{
    World,
    certificate::{self, CERTIFICATE},
    link,
};
use crate::{
    event::{BOT, Event},
    folder::{Mirror, Operation, ROOT, Snapshot},
    launch::{MOST_OUTPUT_BYTES, last_words, status_words},
    real_now,
    serve::{TOKEN_VARIABLE, URL_VARIABLE},
    trace::{Halt, Sandbox, Tracer, without_secrets},
};

/// From SIGTERM to SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// Some libraries take many seconds to load.
const HANG_AFTER: Duration = Duration::from_secs(60);

pub struct Running {
    tracer: Tracer,
    sandbox: Rc<Sandbox>,
    mirror: Mirror,
}

pub async fn run(world: World, process: Rc<Process>) {
    let error = match start(&world, &process) {
        Ok(running) => {
            let sandbox = running.sandbox.clone();
            world.own.running.replace(Some(running));
            match select(
                pin!(drive(&world, &process, &sandbox)),
                pin!(obey_stop(&world, &process)),
            )
            .await
            {
                futures_util::future::Either::Left((error, _)) => error,
                futures_util::future::Either::Right(_) => {
                    return world.process_ended(
                        &process,
                        General::Killed {
                            boot: process.boot,
                            power: false,
                        },
                    );
                }
            }
        }
        Err(cause) => Some(format!("it cannot be run under control: {cause}")),
    };
    world.process_ended(
        &process,
        General::Exited {
            boot: process.boot,
            error: error.map(Into::into),
            must_refuse: false,
        },
    );
}

fn start(world: &World, process: &Process) -> io::Result<Running> {
    let (options, sandbox) = (&world.options.own, world.own.sandbox(&world.options.own)?);
    if world.own.disk_has_changed.take() {
        sandbox.fill(&Snapshot::of_disk(&world.machine(BOT).disk.borrow()))?;
    }
    // What an earlier start left unaccepted.
    sandbox
        .listeners
        .iter()
        .for_each(|listener| listener.incoming().map_while(Result::ok).for_each(drop));
    let (mut command, authority) = (
        options.launch.command(),
        sandbox.provide("authority.pem", &CERTIFICATE.authority)?,
    );
    command
        .env(
            URL_VARIABLE,
            format!("http://{}", sandbox.listeners[0].local_addr()?),
        )
        .env(TOKEN_VARIABLE, TOKEN);
    command.envs(certificate::VARIABLES.map(|name| (name, &authority)));
    let mut tracer = Tracer::start(
        sandbox.clone(),
        command,
        world.rng("program", process.boot.number.into()),
    )?;
    tracer.certificates = Some(authority);
    Ok(Running {
        tracer,
        sandbox,
        mirror: Mirror::default(),
    })
}

/// Does something to the bot, and then takes in what that made it do.
fn with<T>(world: &World, act: impl FnOnce(&mut Tracer) -> T) -> T {
    let mut running = world.own.running.borrow_mut();
    let Running { tracer, mirror, .. } = running.as_mut().expect("its tasks end with it");
    let output = act(tracer);
    let print = |bytes: &[u8]| {
        without_secrets(bytes).lines().for_each(|line| {
            world.record(Event::Printed(line.into()));
        })
    };
    for operation in tracer.take_operations() {
        mirror.apply(&mut world.machine(BOT).disk.borrow_mut(), &operation, 0);
        match &operation {
            Operation::Print(bytes) => {
                print(bytes);
                world.own.printed.borrow_mut().extend(bytes);
            }
            Operation::Find { .. } => {}
            _ => drop(world.record(Event::Changed(mirror.describe(&operation).into()))),
        }
    }
    print(&tracer.errors.take());
    output
}

/// Returns once the bot has ended or hangs, with the error if nobody asked for that.
async fn drive(world: &World, process: &Rc<Process>, sandbox: &Sandbox) -> Option<String> {
    let (wires, patience) = (
        &world.own.wires,
        world
            .options
            .hang_after
            .filter(|it| !it.is_zero())
            .unwrap_or(HANG_AFTER),
    );
    let mut rested = real_now();
    loop {
        let now = world.monotonic(BOT);
        let epoch =
            Duration::from_millis((world.wall_ms(BOT) - now.as_millis() as i64).max(0) as u64);
        let (halt, own_time, deadline, errors) = with(world, |tracer| {
            tracer.set_time(now, epoch);
            (
                tracer.run(),
                tracer.now(),
                tracer.next_deadline(),
                tracer.errors.size(),
            )
        });
        if real_now() - rested > patience
            || errors + world.own.printed.borrow().len() as u64 > MOST_OUTPUT_BYTES
        {
            world.own.hangs.set(true);
            let words = format!(
                "it went {} without waiting for anything, or printed {} MiB",
                humantime::format_duration(patience),
                MOST_OUTPUT_BYTES >> 20
            );
            return Some(with(world, |tracer| last_words(&words, tracer)));
        }
        if world
            .options
            .own
            .interrupted
            .load(std::sync::atomic::Ordering::Relaxed)
        {
            return None;
        }
        let deadline = match halt {
            Halt::Ended(_) if process.stopping.get() => return None,
            Halt::Ended(status) => {
                return Some(with(world, |tracer| {
                    tracer.kill();
                    last_words(&status_words(status), tracer)
                }));
            }
            Halt::Change(operation) => {
                change(world, process, operation).await;
                continue;
            }
            Halt::Busy => Some(own_time),
            Halt::Idle => {
                rested = real_now();
                deadline
            }
        };
        link::accept(world, process, &sandbox.listeners);
        wires.wake_all();
        match deadline {
            Some(deadline) => {
                _ = select(
                    pin!(wires.stirred.notified()),
                    pin!(world.sleep_on(BOT, deadline)),
                )
                .await
            }
            None => wires.stirred.notified().await,
        }
        pinfall_core::world::yield_once().await;
    }
}

async fn change(world: &World, process: &Process, operation: FileOperation) {
    world.stand_at(process, Point::Before(operation.into()), None);
    process.running().await;
    let syncs = matches!(operation, FileOperation::Sync | FileOperation::SyncDir);
    let made = world.change_files(process, None, syncs, || {
        with(world, Tracer::make_change);
        Ok(())
    });
    if let Err(cause) = made {
        with(world, |tracer| tracer.fail_change(&cause));
    }
    world.stand_at(process, Point::After(operation.into()), None);
    process.running().await;
}

/// Returns once the bot has been asked to stop, and has had its time.
async fn obey_stop(world: &World, process: &Process) {
    process.shutdown.notified().await;
    process.running().await;
    with(world, |tracer| tracer.ask_to_stop());
    world.own.wires.stirred.notify_one();
    world.sleep(STOP_GRACE).await;
    process.running().await;
}

/// Kills the bot, if it runs, and makes sure that the node's disk has all that it did.
pub fn end(world: &World) {
    if world.own.running.borrow().is_none() {
        return;
    }
    with(world, Tracer::kill);
    let Some(Running {
        tracer, sandbox, ..
    }) = world.own.running.take()
    else {
        return;
    };
    let unseen =
        Snapshot::of_disk(&world.machine(BOT).disk.borrow()).unseen_change(&sandbox.reach(ROOT));
    world
        .own
        .doubts
        .borrow_mut()
        .extend(tracer.doubts().chain(unseen));
    world
        .own
        .notes
        .borrow_mut()
        .extend(crate::launch::hints(&tracer));
}
