//! What every search promises, shown with a small system whose node's name says what it does.

#![cfg(all(target_os = "linux", not(madsim)))]
#![expect(clippy::disallowed_methods, reason = "these are what is tested")]

use std::{error::Error, hint::black_box, time::Duration};

use pinfall_core::{
    Broken, Campaign, Context, History, Invariant, Limit, Report, Scenario, System, Verdict,
};
use pinfall_seam::{fs, random, window};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
struct Toy;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Say { word: String },
}

/// Makes the next of a row of files, and says which that was.
fn climb() -> std::io::Result<usize> {
    let rung = fs::list(".")?.len();
    fs::write(rung.to_string(), "")?;
    Ok(rung)
}

impl System for Toy {
    type Action = Action;
    type Event = String;

    async fn node(node: Context<Self>) -> Result<(), Box<dyn Error>> {
        let unlucky = random().is_multiple_of(4);
        match node.name() {
            "looper" if unlucky => loop {
                black_box(());
            },
            "blocker" if unlucky => std::thread::sleep(3600 * SECOND),
            "aborter" if unlucky => std::process::abort(),
            "glutton" => {
                let mut hoard = vec![black_box(vec![1_u8; 1100 << 20])];
                loop {
                    hoard.push(black_box(vec![0; 1 << 30]));
                }
            }
            "spinner" => {
                tokio::time::sleep(2 * SECOND).await;
                loop {
                    tokio::task::yield_now().await;
                }
            }
            "gambler" if unlucky => node.record("wrong".into()),
            "counter" => node.record(format!("boot {}", climb()?)),
            "queue" if node.limit("length") == 1 => node.record("wrong".into()),
            // Only a crash in the window leaves the file, late in a long run.
            "marathon" => {
                if fs::read("begun").is_ok() {
                    node.record("wrong".into());
                }
                for _ in 0..300 {
                    fs::write("steps", "")?;
                    node.record("step".into());
                }
                fs::write("begun", "")?;
                window!("finishing");
                fs::remove_file("begun")?;
            }
            _ => {}
        }
        std::future::pending().await
    }

    async fn act(Action::Say { word }: Action, client: Context<Self>) {
        client.record(word);
    }

    fn invariants() -> Vec<Invariant<Self>> {
        vec![
            Invariant::always("never-wrong", "Nothing is wrong.", |history| {
                let wrong =
                    find(history, "wrong").or(find(history, "match").and(find(history, "fuse")));
                wrong.map_or(Ok(()), |index| Err(Broken::new("something was", [index])))
            }),
            Invariant::eventually("second-boot", "What is awaited comes.", |history| {
                match (find(history, "await"), find(history, "boot 1")) {
                    (Some(index), None) => Err(Broken::new("it has not come", [index])),
                    _ => Ok(()),
                }
            }),
        ]
    }

    fn limits() -> Vec<Limit> {
        vec![Limit {
            name: "length",
            usual: 64,
            least: 1,
        }]
    }

    fn leader(_: &History<Self>) -> Option<&str> {
        Some("counter")
    }
}

fn find(history: &History<Toy>, word: &str) -> Option<usize> {
    history
        .own()
        .find(|(_, event)| *event == word)
        .map(|(index, _)| index)
}

fn scenario(node: &str, steps: &str) -> Scenario<Toy> {
    let text = format!("duration = '9s'\ncluster.nodes = ['{node}', 'other']\nstep = [{steps}]");
    Scenario::parse("toy.toml", &text).unwrap()
}

fn campaign(node: &str, steps: &str) -> Campaign<Toy> {
    Campaign::new([scenario(node, steps)]).seeds(0..1)
}

fn broken(report: &Report) -> Vec<(u64, &str)> {
    let failures = report.failures().iter();
    failures
        .map(|failure| (failure.seed, &*failure.invariant))
        .collect()
}

fn boots(steps: &str) -> Vec<String> {
    use pinfall_core::world::{Hosted, Options};
    let run = Toy::run(&scenario("counter", steps).plan(0), 0, &Options::default());
    run.ledger.own().map(|(_, event)| event.clone()).collect()
}

#[test]
fn a_run_that_hangs_or_aborts_fails_alone() {
    let gambled = campaign("gambler", "").seeds(0..8).run();
    let unlucky = Vec::from_iter(broken(&gambled).into_iter().map(|(seed, _)| seed));
    assert!((1..8).contains(&unlucky.len()), "{gambled}");
    for (node, name, words) in [
        ("looper", "hang", "without reaching an `await`"),
        ("blocker", "hang", "blocked the run's thread"),
        ("aborter", "abort", "aborted"),
    ] {
        let report = campaign(node, "")
            .seeds(0..8)
            .jobs(4)
            .hang_after(SECOND / 2)
            .run();
        assert_eq!(report.runs(), 8);
        assert_eq!(
            broken(&report),
            Vec::from_iter(unlucky.iter().map(|seed| (*seed, name)))
        );
        let failure = &report.failures()[0];
        assert!(failure.message.contains(words), "{report}");
        assert_eq!(
            failure.replay,
            format!("pinfall replay toy.toml --seed {}", unlucky[0])
        );
    }
}

#[test]
fn a_run_that_takes_all_memory_fails() {
    assert_eq!(
        broken(&campaign("glutton", "").seeds(1..2).run()),
        [(1, "memory")]
    );
}

#[test]
fn a_saved_failure_runs_first_and_counts_only_while_it_fails() {
    let folder = tempfile::tempdir().unwrap();
    let run = |node, seeds| campaign(node, "").seeds(seeds).saving(&folder).run();
    let first = run("gambler", 0..8);
    assert_eq!(
        std::fs::read_dir(&folder).unwrap().count(),
        first.failures().len()
    );
    assert_eq!(run("gambler", 0..8).digest(), first.digest());

    let lucky = (0..8)
        .find(|seed| first.failures().iter().all(|it| it.seed != *seed))
        .unwrap();
    let mut again = Vec::from_iter(
        run("gambler", lucky..lucky + 1)
            .failures()
            .iter()
            .map(|it| it.seed),
    );
    again.sort_unstable();
    assert_eq!(
        again,
        Vec::from_iter(first.failures().iter().map(|it| it.seed))
    );

    for file in std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let mended = std::fs::read_to_string(&file)
            .unwrap()
            .replace("\"gambler\"", "\"mended\"");
        std::fs::write(file, mended).unwrap();
    }
    let mended = run("gambler", lucky..lucky + 1);
    mended.assert_passed();
    assert_eq!(mended.runs(), 1);
    assert!(mended.to_string().contains("ran first"), "{mended}");

    let file = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap();
    std::fs::write(file.path(), "description = \"cut sh").unwrap();
    let damaged = run("gambler", lucky..lucky + 1).to_string();
    assert!(damaged.contains("no longer reads"), "{damaged}");
}

#[test]
fn a_failure_shows_the_steps_that_it_needs_and_where_its_evidence_was_recorded() {
    let steps = "{ at = '1s', say = { word = 'match' } },
        { at = '2s', repeat = 6, every = '500ms', reset = { node = 'other' } },
        { at = '8s', say = { word = 'fuse' } }";
    let text = campaign("idle", steps).run().to_string();
    assert!(
        text.contains(r#"* step 1: say = { word = "match" }"#),
        "{text}"
    );
    assert!(!text.contains("reset"), "{text}");
    assert!(text.contains(&format!("[{}:", file!())), "{text}");
}

#[test]
fn a_run_that_was_cut_short_is_not_run_again_to_explain_it() {
    let text = campaign("spinner", "{ at = '1s', say = { word = 'wrong' } }")
        .run()
        .to_string();
    assert!(text.contains("never-wrong broke"), "{text}");
    assert!(!text.contains("needs"), "{text}");
}

#[test]
fn a_sweep_forks_late_in_a_run_and_its_failures_replay_from_their_files() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = |campaign: Campaign<Toy>| campaign.sweep(&folder).unwrap();
    let forked = sweep(campaign("marathon", ""));
    let whole = sweep(campaign("marathon", "").hang_after(Duration::ZERO));
    assert_eq!(
        (forked.runs(), forked.digest()),
        (whole.runs(), whole.digest())
    );
    assert_eq!(forked.verdict(), Verdict::Violated);
    assert_eq!(broken(&forked), broken(&whole));
    let file = Scenario::<Toy>::parse("found.toml", &forked.failures()[0].plan).unwrap();
    assert_eq!(
        broken(&Campaign::new([file]).seeds(0..1).run()),
        [(0, "never-wrong")]
    );
}

#[test]
fn exploring_tightens_limits_and_does_not_depend_on_the_jobs() {
    let folder = tempfile::tempdir().unwrap();
    campaign("queue", "").seeds(0..20).run().assert_passed();
    let explore = |jobs| {
        campaign("queue", "")
            .jobs(jobs)
            .explore(400, &folder)
            .unwrap()
    };
    let (one, many) = (explore(1), explore(5));
    assert_eq!((one.runs(), one.digest()), (400, many.digest()));
    assert!(one.failures()[0].plan.contains("length = 1\n"), "{one}");
}

#[test]
fn exploring_keeps_steps_that_follow_each_other_together() {
    let steps = "{ name = 'first', at = '1s', crash = { node = 'counter' } },
        { name = 'second', after = 'first', delay = '2s', say = { word = 'hello' } },
        { after = 'second', repeat = 2, every = '1s', crash = { node = 'counter' } }";
    let report = campaign("counter", steps)
        .explore(1000, tempfile::tempdir().unwrap())
        .unwrap();
    report.assert_passed();
    assert_eq!(report.runs(), 1000);
}

#[test]
fn a_limit_must_be_known_and_large_enough() {
    for (limit, words) in [
        ("lenght = 2", "did you mean `length`?"),
        ("length = 0", "at least 1"),
    ] {
        let text = format!("cluster.nodes = ['a']\nlimits.{limit}");
        let error = Scenario::<Toy>::parse("toy.toml", &text)
            .unwrap_err()
            .to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_node_can_return_with_an_older_disk_an_empty_one_or_never() {
    let steps = "{ at = '1s', back-up = { node = 'leader' } },
        { at = '2s', crash = { node = 'leader' } },
        { at = '4s', crash = { node = 'leader', returns = 'older' } },
        { at = '6s', crash = { node = 'leader', returns = 'empty' } },
        { at = '8s', crash = { node = 'leader', returns = 'never' } }";
    assert_eq!(boots(steps), ["boot 0", "boot 1", "boot 1", "boot 0"]);
}

#[test]
fn what_is_owed_fails_a_run_unless_a_node_is_gone() {
    let run = |steps| {
        campaign(
            "counter",
            &format!("{{ at = '1s', say = {{ word = 'await' }} }}, {steps}"),
        )
        .run()
    };
    run("{ at = '2s', crash = { node = 'counter', down = '1h' } }").assert_passed();
    assert_eq!(broken(&run("")), [(0, "second-boot")]);
    let lost = run("{ at = '2s', crash = { node = 'counter', returns = 'never' } }");
    lost.assert_passed();
    assert!(
        lost.to_string().contains("waiting:  1 of second-boot"),
        "{lost}"
    );
}

#[test]
fn a_reseed_changes_only_what_comes_after_it() {
    use pinfall_core::world::{Hosted, Options};
    // The id of the crash keys which node it hits.
    let victims = |reseed: &str| {
        let steps = format!(
            "{reseed} {{ id = 7, at = '1s', repeat = 30, every = '250ms', crash = {{ node = 'any', down = '1ms' }} }}"
        );
        let run = Toy::run(&scenario("idle", &steps).plan(0), 0, &Options::default());
        let told = (0..run.ledger.entries().len()).map(|index| run.ledger.describe(index));
        Vec::from_iter(told.filter(|line| line.ends_with("crashes")))
    };
    let (plain, reseeded) = (victims(""), victims("{ at = '3400ms', reseed = {} },"));
    assert_eq!(plain[..10], reseeded[..10]);
    assert_ne!(plain[10..], reseeded[10..]);
}
