//! What ordinary tokio code can count on, shown with a small system whose node's name says what it does.

#![cfg(all(target_os = "linux", not(madsim)))]
#![expect(
    clippy::disallowed_macros,
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "these are what is tested"
)]

use std::collections::HashSet;
use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use pinfall_core::world::{Hosted, Options};
use pinfall_core::{
    Broken, Campaign, Context, Invariant, Report, Scenario, System, Verdict, engine::EngineKind,
};
use pinfall_seam::{
    fs, guard,
    net::{TcpListener, TcpStream},
    window,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
struct Toy;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Echo { bytes: usize },
    Hang,
}

impl System for Toy {
    type Action = Action;
    type Event = String;

    async fn node(node: Context<Self>) -> Result<(), Box<dyn Error>> {
        static BOOTS: AtomicU64 = AtomicU64::new(0);
        match node.name() {
            "sleeper" => {
                let (start, date) = (Instant::now(), SystemTime::now());
                tokio::spawn(sleep(3600 * SECOND)).await?;
                let tenths = |time: Duration| (time.as_millis() + 50) / 100;
                node.record(format!(
                    "{} {}",
                    tenths(start.elapsed()),
                    tenths(date.elapsed()?)
                ));
            }
            "ticker" => loop {
                sleep(SECOND).await;
                node.record("tick".into());
            },
            "hasher" => node.record(format!("{:?}", HashSet::<u8>::from_iter(0..9))),
            "chooser" => {
                for _ in 0..40 {
                    node.record(
                        tokio::select! { () = async {} => "left", () = async {} => "right" }.into(),
                    );
                }
            }
            "leaker" => node.record(BOOTS.fetch_add(1, Relaxed).to_string()),
            "panicker" => drop(tokio::spawn(async { panic!("planted") })),
            "blocker" => tokio::task::spawn_blocking(|| ()).await?,
            "spinner" => loop {
                tokio::task::yield_now().await;
            },
            "writer" => {
                node.record(format!("found {:?}", fs::list(".")?));
                fs::write("early", "")?;
                if guard!("stay-honest") {
                    window!("between");
                } else {
                    node.record("wrong".into());
                }
                fs::write("late", "")?;
                node.record("wrote".into());
            }
            _ => {
                let listener = TcpListener::bind("0.0.0.0:7").await?;
                loop {
                    let (mut from, mut to) = tokio::io::split(listener.accept().await?.0);
                    tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
                }
            }
        }
        std::future::pending().await
    }

    async fn act(action: Action, client: Context<Self>) {
        let Action::Echo { bytes } = action else {
            return std::future::pending().await;
        };
        let echo = async {
            let (mut stream, mut back) = (TcpStream::connect("echo:7").await?, Vec::new());
            stream.write_all(&vec![7; bytes]).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut back).await
        };
        client.record(format!("{:?}", echo.await.map_err(|error| error.kind())));
    }

    fn invariants() -> Vec<Invariant<Self>> {
        vec![Invariant::always(
            "never-wrong",
            "Nothing is wrong.",
            |history| match history.own().find(|(_, event)| *event == "wrong") {
                Some((index, _)) => Err(Broken::new("something was", [index])),
                None => Ok(()),
            },
        )]
    }
}

fn scenario(node: &str, duration: &str, steps: &str) -> Scenario<Toy> {
    let text = format!("duration = '{duration}'\ncluster.nodes = ['{node}']\nstep = [{steps}]");
    Scenario::parse("toy.toml", &text).unwrap()
}

fn events_on(engine: EngineKind, scenario: &Scenario<Toy>, seed: u64) -> Vec<String> {
    let run = Toy::run(
        &scenario.plan(seed),
        seed,
        &Options {
            engine,
            ..Options::default()
        },
    );
    assert_eq!(run.judgement.violations, []);
    run.ledger.own().map(|(_, event)| event.clone()).collect()
}

fn events(node: &str, duration: &str, steps: &str) -> Vec<String> {
    events_on(EngineKind::default(), &scenario(node, duration, steps), 0)
}

fn report(node: &str, steps: &str) -> Report {
    Campaign::new([scenario(node, "5s", steps)])
        .seeds(0..1)
        .run()
}

#[test]
fn tokios_timers_and_stds_clocks_follow_the_machines_clock() {
    assert_eq!(events("sleeper", "2h", ""), ["36000 36000"]);
    let jump = "{ at = '1s', clock = { node = 'all', jump = '10s', drift = 2.0 } }";
    assert_eq!(events("sleeper", "31m", jump), ["36000 36100"]);
}

#[test]
fn a_pause_freezes_tasks_and_a_kill_drops_them() {
    assert_eq!(events("ticker", "10500ms", "").len(), 12);
    assert_eq!(
        events(
            "ticker",
            "10500ms",
            "{ at = '2500ms', pause = { node = 'all', for = '5200ms' } }"
        )
        .len(),
        7
    );
    assert_eq!(
        events(
            "ticker",
            "10500ms",
            "{ at = '2500ms', crash = { node = 'all', down = '5200ms' } }"
        )
        .len(),
        6
    );
}

#[test]
fn nothing_has_any_effect_after_a_kill_in_the_middle_of_a_poll() {
    let crash = "{ when = 'between', crash = { node = 'here' } }";
    assert_eq!(
        events("writer", "5s", crash),
        ["found []", r#"found ["early"]"#, "wrote"]
    );
}

#[test]
fn a_node_that_gives_up_after_a_failed_write_starts_again() {
    let fail = "{ when = 'before:create', fail-write = {} }";
    assert_eq!(
        events("writer", "5s", fail),
        ["found []", "found []", "wrote"]
    );
}

#[test]
fn sockets_carry_much_and_refuse_when_the_node_is_down_on_both_engines() {
    let steps = "{ at = '1s', echo = { bytes = 300000 } },
        { at = '3s', crash = { node = 'all' } },
        { at = '3500ms', echo = { bytes = 1 } },
        { at = '5s', echo = { bytes = 2 } }";
    for engine in [EngineKind::TurmoilNet, EngineKind::Turmoil] {
        let seen = events_on(engine, &scenario("echo", "6s", steps), 0);
        assert_eq!(
            seen,
            ["Ok(300000)", "Err(ConnectionRefused)", "Ok(2)"],
            "{engine}"
        );
    }
}

#[test]
fn the_seed_decides_the_order_of_a_hash_set() {
    let order = |seed| events_on(EngineKind::default(), &scenario("hasher", "1s", ""), seed);
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn an_unbiased_select_is_seeded_where_tokio_allows_and_is_named_elsewhere() {
    let report = report("chooser", "");
    assert_eq!(
        report.verdict() == Verdict::Pass,
        cfg!(tokio_unstable),
        "{report}"
    );
    assert_eq!(
        report.to_string().contains("`biased;`"),
        !cfg!(tokio_unstable)
    );
}

#[test]
fn what_goes_wrong_is_named() {
    for (node, steps, words) in [
        ("leaker", "", r#"first run:  leaker: "0""#),
        ("leaker", "", "a static that outlives a run"),
        ("panicker", "", "panicker panicked: planted"),
        ("blocker", "", "use `pinfall_seam::fs`"),
        ("spinner", "", "last on node spinner"),
        (
            "echo",
            "{ at = '1s', hang = {} }",
            "1 of the steps never ended",
        ),
    ] {
        let report = report(node, steps);
        assert_ne!(report.verdict(), Verdict::Pass);
        assert!(report.to_string().contains(words), "{report}");
    }
}

#[test]
fn a_mistake_in_a_file_gets_its_line_and_the_nearest_name() {
    for (step, words) in [
        ("at = '1s', ecko = {}", "did you mean `echo`?"),
        ("when = 'betwen', hang = {}", "did you mean `between`?"),
        (
            "at = '1s', hang = {}, expect = { runs = 1 }",
            "take no `expect`",
        ),
    ] {
        let text = format!("cluster.nodes = ['a']\nstep = [{{ {step} }}]");
        let error = Scenario::<Toy>::parse("toy.toml", &text)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("toy.toml:2:") && error.contains(words),
            "{error}"
        );
    }
}

#[test]
fn the_gate_passes_once_the_window_is_crashed_in_and_the_guard_is_caught() {
    let gate = |steps| {
        Campaign::new([scenario("writer", "3s", steps)])
            .gate(tempfile::tempdir().unwrap())
            .unwrap()
    };
    assert_eq!(gate("").verdict(), Verdict::Inconclusive);
    gate("{ when = 'between', crash = { node = 'here' } }").assert_passed();
}
