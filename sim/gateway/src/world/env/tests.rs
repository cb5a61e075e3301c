//! What the simulated seam promises, shown with small programs in the gateway's place.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use pinfall_gateway::env::{Database, Env, Op, StoreError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::ledger::rows::{self, ChangeKind};
use crate::ledger::{DiskFault, Event, Fault, Node, Party, Store};
use crate::scenario::Scenario;
use crate::world::{Options, World};
use pinfall_core::{
    engine::EngineKind,
    world::{self as core, Launch, Unfinished},
};

const A: Node = Node(0);
const B: Node = Node(1);
const SECOND: Duration = Duration::from_secs(1);
const WINDOW: &str = "mailbox.pinned-not-admitted";

/// Tells a story in a world of nodes `a` and `b` that follows `steps`, but boots nothing by itself.
fn story<T: 'static>(seed: u64, steps: &str, tell: impl AsyncFnOnce(World) -> T + 'static) -> T {
    let text = format!("description = 'A test.'\ncluster.nodes = ['a', 'b']\nstep = [{steps}]");
    let plan = Scenario::parse("story", &text).unwrap().plan(seed);
    EngineKind::default().run(core::topology(&plan, seed), async move |engine| {
        let world = World(core::World::new(
            engine,
            plan,
            seed,
            Options::default(),
            None,
        ));
        let director = world.clone();
        world.engine.spawn(
            world.host(A),
            Box::pin(async move { director.follow_plan().await }),
        );
        world.sleep(SECOND).await;
        tell(world).await
    })
}

fn boot(world: &World, node: Node) -> Env {
    super::for_process(world, &world.new_process(node, Launch::Normal))
}

fn spawn(env: &Env, task: impl AsyncFnOnce(Env) + 'static) {
    let own = env.clone();
    env.tasks.spawn(Box::pin(async move { task(own).await }));
}

/// Counts tenths of a second for as long as the process runs.
fn ticker(env: &Env) -> Rc<Cell<u32>> {
    let ticks = Rc::new(Cell::new(0));
    let count = ticks.clone();
    spawn(env, async move |env| {
        loop {
            env.clock.sleep(SECOND / 10).await;
            count.set(count.get() + 1);
        }
    });
    ticks
}

/// Makes every reported table, with the few columns that the tests write.
async fn migrate(env: &Env) {
    let schema = |sql: &mut rusqlite::Connection| {
        for table in rows::tables(Store::Shared) {
            let (name, columns) = (table.name, table.columns.join("\", \""));
            sql.execute_batch(&format!(
                "CREATE TABLE IF NOT EXISTS {name} (\"{columns}\")"
            ))?;
        }
        Ok(sql.execute_batch("CREATE UNIQUE INDEX one ON chat_waits (chat)")?)
    };
    env.authority.migrate(Box::new(schema)).await.unwrap();
}

async fn write(database: &dyn Database, sql: &'static str) -> Result<(), StoreError> {
    let written = database.write(
        Op::RecordCall.into(),
        Box::new(move |tx| Ok(Box::new(tx.sql.execute_batch(sql)?))),
    );
    written.await.map(drop)
}

const PUT: &str = "REPLACE INTO chat_waits VALUES (1, 5, 0, 0)";

fn changes(world: &World) -> Vec<ChangeKind> {
    let ledger = world.ledger();
    let commits = ledger
        .entries()
        .iter()
        .filter_map(|entry| match &entry.event {
            Event::Commit(commit) => Some(&commit.changes),
            _ => None,
        });
    commits.flatten().map(|change| change.kind).collect()
}

fn last_event(world: &World) -> Event {
    world.ledger().entries().last().unwrap().event.clone()
}

#[test]
fn a_kill_in_a_window_stops_siblings_and_destructors_too() {
    struct WritesOnDrop(Env);
    impl Drop for WritesOnDrop {
        fn drop(&mut self) {
            spawn(&self.0, async |env| {
                drop(env.files.write(Path::new("late"), b"").await)
            });
        }
    }
    let crash = format!("{{ when = '{WINDOW}', crash = {{ node = 'here', down = '50s' }} }}");
    story(0, &crash, async |world| {
        let env = boot(&world, A);
        let ticks = ticker(&env);
        spawn(&env, async |env| {
            let _bomb = WritesOnDrop(env.clone());
            let window = async {
                env.probe.window(WINDOW.parse().unwrap()).await;
                unreachable!("the window returned");
            };
            let sibling = env.files.write(Path::new("sibling"), b"");
            let _ = futures_util::future::join(window, sibling).await;
        });
        world.sleep(SECOND).await;

        assert_eq!(ticks.get(), 0);
        assert_eq!(Rc::strong_count(&ticks), 1, "its tasks were dropped");
        assert!(matches!(last_event(&world), Event::Killed { .. }));
        let visits = world.coverage.borrow().windows[WINDOW];
        assert_eq!((visits.reached, visits.crashed), (1, 1));
    });
}

#[test]
fn a_pause_freezes_tasks_while_clocks_run() {
    story(
        0,
        "{ at = '2s', pause = { node = 'a', for = '10s' } }",
        async |world| {
            let env = boot(&world, A);
            let ticks = ticker(&env);
            world.sleep_until(3 * SECOND).await;
            let frozen_at = ticks.get();
            world.sleep_until(11 * SECOND).await;
            assert_eq!(ticks.get(), frozen_at);
            assert!(env.clock.now().0 > 9 * SECOND);
            world.sleep_until(13 * SECOND).await;
            assert!(ticks.get() > frozen_at);
        },
    );
}

#[test]
fn a_change_of_pace_reaches_a_sleep_that_has_begun() {
    story(
        0,
        "{ at = '2s', clock = { node = 'a', drift = 3.0 } }",
        async |world| {
            let (woke, when) = tokio::sync::oneshot::channel();
            spawn(&boot(&world, A), async |env| {
                env.clock.sleep(10 * SECOND).await;
                woke.send(()).unwrap();
            });
            when.await.unwrap();
            assert!(world.now().abs_diff(5 * SECOND) < SECOND / 100);
        },
    );
}

#[test]
fn a_panic_is_recorded_with_its_place_and_ends_the_process() {
    story(0, "", async |world| {
        spawn(&boot(&world, A), async |_| panic!("planted"));
        world.sleep(SECOND).await;
        let Event::Panicked { message, .. } = last_event(&world) else {
            panic!("no panic was recorded");
        };
        assert!(message.starts_with("planted") && message.contains("tests.rs"));
        assert!(!world.is_up(A));
    });
}

#[test]
fn a_task_that_never_lets_time_pass_exceeds_the_budget() {
    let overrun = story(0, "", async |world| {
        spawn(&boot(&world, B), async |env| {
            loop {
                env.clock.sleep(Duration::ZERO).await;
            }
        });
        world.budget.exceeded(|| false).await
    });
    assert_eq!(
        overrun,
        Unfinished::Spinning {
            node: Some("b".into())
        }
    );
}

#[test]
fn a_long_run_is_cut_short_only_once_it_has_failed() {
    let ending = |has_failed: bool| {
        story(0, "", async move |world| {
            (0..100_000).for_each(|_| _ = world.record(Event::Healed));
            (world.timeout(SECOND, world.budget.exceeded(|| has_failed))).await
        })
    };
    assert_eq!([false, true].map(ending), [None, Some(Unfinished::Runaway)]);
}

#[test]
fn a_crash_closes_sockets_and_a_power_loss_leaves_them_silent() {
    let heard = |power| {
        story(0, "", async move |world| {
            let (a, b) = (boot(&world, A), boot(&world, B));
            let mut listener = a.network.listen().await.unwrap();
            let address = listener.address();
            spawn(&a, async move |_| {
                let mut stream = listener.accept().await.unwrap();
                stream.write_all(b"x").await.unwrap();
                std::future::pending().await
            });
            let mut stream = b.network.connect(&address).await.unwrap();
            stream.read_u8().await.unwrap();
            world.kill(A, power);
            world.timeout(30 * SECOND, stream.read_u8()).await.is_some()
        })
    };
    assert!(heard(false));
    assert!(!heard(true));
}

#[test]
fn triggers_report_what_commits_and_nothing_else() {
    story(0, "", async |world| {
        let env = boot(&world, A);
        migrate(&env).await;
        write(&*env.authority, PUT).await.unwrap();
        write(&*env.authority, "DELETE FROM chat_waits; nonsense")
            .await
            .unwrap_err();
        write(&*env.authority, PUT).await.unwrap();
        let replaced = [ChangeKind::Insert, ChangeKind::Delete, ChangeKind::Insert];
        assert_eq!(changes(&world), replaced);
    });
}

#[test]
fn each_fault_fails_a_write_with_or_without_its_effect() {
    let cut = |from, to| Fault::Partition {
        from: vec![from],
        to: vec![to],
        one_way: true,
    };
    let disk = |fault| Fault::Disk {
        store: Store::Shared,
        fault,
    };
    let scripted = |applied| {
        format!("{{ when = 'before:record-call', fail-write = {{ applied = {applied} }} }}")
    };
    for (fault, steps, commits) in [
        (
            Some(cut(Party::Node(A), Party::SharedStore)),
            String::new(),
            0,
        ),
        (
            Some(cut(Party::SharedStore, Party::Node(A))),
            String::new(),
            1,
        ),
        (Some(disk(DiskFault::Full)), String::new(), 0),
        (Some(disk(DiskFault::LostAnswer)), String::new(), 1),
        (None, scripted(false), 0),
        (None, scripted(true), 1),
    ] {
        story(0, &steps, async move |world| {
            let env = boot(&world, A);
            migrate(&env).await;
            fault.map(|fault| world.begin_fault(fault));
            let outcome = write(&*env.authority, PUT).await;
            assert!(matches!(outcome, Err(StoreError::Unavailable(_))));

            world.end_faults(|_| true);
            world.sleep(30 * SECOND).await;
            assert_eq!(changes(&world).len(), commits, "and none comes later");
        });
    }
}

/// Leaves `a` with a write submitted and not yet applied.
async fn submit_a_write(world: &World) {
    let env = boot(world, A);
    migrate(&env).await;
    let mut writing = Box::pin(async move { drop(write(&*env.authority, PUT).await) });
    assert!(futures_util::FutureExt::now_or_never(&mut writing).is_none());
}

#[test]
fn a_write_in_flight_at_a_kill_commits_first_or_never() {
    let committed = (0..12).filter(|&seed| {
        story(seed, "", async |world| {
            submit_a_write(&world).await;
            world.kill(A, false);
            world.sleep(SECOND).await;
            assert!(matches!(last_event(&world), Event::Killed { .. }));
            !changes(&world).is_empty()
        })
    });
    assert!((1..12).contains(&committed.count()));
}

#[test]
fn a_paused_node_can_hold_the_write_lock_until_it_resumes() {
    let locked_out = (0..12).filter(|&seed| {
        story(seed, "", async |world| {
            submit_a_write(&world).await;
            let pause = world.begin_fault(Fault::Pause(A));
            world.sleep(SECOND).await;
            let other = boot(&world, B).authority;
            let locked_out = write(&*other, PUT).await.is_err();
            assert!(other.read(Box::new(|_| Ok(Box::new(())))).await.is_ok());
            world.end_fault(pause);
            write(&*other, PUT).await.unwrap();
            locked_out
        })
    });
    assert!((1..12).contains(&locked_out.count()));
}

#[test]
fn a_damaged_receipt_is_restored_when_its_time_is_up() {
    let damage = "{ at = '2s', disk = { target = 'a', fault = 'corrupt-receipt', for = '5s' } }";
    story(0, damage, async |world| {
        let (files, path) = (boot(&world, A).files, "s.1/d.json");
        world.plant_file(A, path, "[1, 2]".into());
        world.sleep_until(3 * SECOND).await;
        assert_eq!(files.read(Path::new(path)).await.unwrap(), b"[1,");
        world.sleep_until(8 * SECOND).await;
        assert_eq!(files.read(Path::new(path)).await.unwrap(), b"[1, 2]");
    });
}
