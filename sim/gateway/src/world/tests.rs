//! Whole runs of the real gateway: how the director carries out a plan, and that it repeats.

use std::time::Duration;

use super::{Options, Run};
use crate::Gateway;
use crate::ledger::{Event, Fault, Node, Party};
use crate::scenario::Scenario;
use pinfall_core::world::Hosted;

fn play(steps: &str, seed: u64, options: &Options) -> Run {
    let text = format!(
        "description = 'A test.'
         duration = '20s'
         cluster = {{ nodes = ['a', 'b', 'c'], sessions = {{ alpha = 'b' }}, leader = 'a' }}
         step = [{steps}]"
    );
    let plan = Scenario::parse("test", &text).unwrap().plan(seed);
    Gateway::run(&plan, seed, options)
}

fn passing(steps: &str) -> Run {
    let run = play(steps, 0, &Options::default());
    assert_eq!(run.judgement.violations, []);
    assert_eq!(run.unfinished, None);
    run
}

/// The seconds at which a node booted.
fn boots(run: &Run, node: Node) -> Vec<u64> {
    let entries = run.ledger.entries().iter();
    let boots =
        entries.filter(|entry| matches!(entry.event, Event::Booted(boot) if boot.node == node));
    boots.map(|entry| entry.at.as_secs()).collect()
}

#[test]
fn a_seed_repeats_exactly_whether_or_not_it_logs() {
    let steps = "{ at = '3s', say = { session = 'alpha', text = 'hello' } },
                 { when = 'mailbox.pinned-not-admitted', crash = { node = 'all', power = true } }";
    let logging = Options {
        log: Some("trace".to_owned()),
        ..Options::default()
    };
    let (quiet, logged) = (
        play(steps, 1, &Options::default()),
        play(steps, 1, &logging),
    );
    assert_eq!(quiet.ledger.first_difference(&logged.ledger), None);
    assert_eq!(quiet.digest, logged.digest);
    assert_ne!(quiet.digest, play(steps, 2, &Options::default()).digest);

    assert!(quiet.log.is_empty());
    let after_the_crash = Duration::from_secs(4);
    assert!(
        logged
            .log
            .iter()
            .any(|line| line.node.is_some() && line.at > after_the_crash)
    );
}

#[test]
fn a_finished_run_frees_its_world() {
    passing("{ at = '3s', say = { session = 'alpha', text = 'hello' } }");
    assert_eq!(
        super::disk::Sqlite::spares(),
        4,
        "something still holds the world"
    );
}

#[test]
fn only_nodes_that_are_down_start_when_time_is_up() {
    let run = passing(
        "{ at = '5s', crash = { node = 'leader', down = '1h' } },
         { at = '5s', stop = { node = 'owner:alpha' } },
         { at = '5s', pause = { node = 'c', for = '1h' } }",
    );
    assert_eq!(boots(&run, Node(0)), [0, 20]);
    assert_eq!(boots(&run, Node(1)), [0, 20]);
    assert_eq!(boots(&run, Node(2)), [0]);
}

#[test]
fn a_step_with_nothing_to_act_on_does_not_fire() {
    let run = passing(
        "{ at = '5s', crash = { node = 'c', down = '5s' } },
         { at = '6s', name = 'again', crash = { node = 'c' } },
         { after = 'again', reset = { node = 'a' } }",
    );
    assert_eq!(run.fired.len(), 1);
    assert_eq!(boots(&run, Node(2)), [0, 10]);
}

#[test]
fn a_node_on_both_sides_of_a_partition_stays_on_the_smaller() {
    let run = passing("{ at = '5s', partition = { between = [['all'], ['b']], for = '1s' } }");
    let [a, b, c] = [0, 1, 2].map(|node| Party::Node(Node(node)));
    let expected = Fault::Partition {
        from: vec![a, c],
        to: vec![b],
        one_way: false,
    };
    let mut entries = run.ledger.entries().iter();
    assert!(entries.any(
        |entry| matches!(&entry.event, Event::FaultBegan { fault, .. } if *fault == expected)
    ));
}
