//! The judge of a `--gateway` run, shown simulated runs with their stores left out.

use crate::Gateway;
use crate::check::{Judge, PeopleInvariant as Invariant, Property};
use crate::ledger::{Event, Ledger};
use crate::scenario::Scenario;
use crate::world::{Options, actors};
use pinfall_core::world::Hosted;
use pinfall_gateway::env::Guard;

/// Telegram offers a message again, and then loses its answer to one send and fails the next.
const SCENARIO: &str = "
    duration = '10s'
    cluster = { nodes = ['a'], sessions = { alpha = 'a' } }
    step = [
        { at = '2s', say = { session = 'alpha', text = 'one' }, expect = { runs = 1, replies = 1 } },
        { at = '4s', duplicate-updates = {} },
        { at = '6s', api = { method = 'sendMessage', fault = 'lost-response' } },
        { at = '6s', api = { method = 'sendMessage', fault = '5xx' } },
        { at = '7s', say = { session = 'alpha', text = 'three' } },
        { at = '6s', say = { session = 'alpha', text = 'two' }, expect = { replies = REPLIES } },
    ]";

fn broken(replies: &str, without: Option<Guard>) -> Vec<Property> {
    let scenario = Scenario::parse("test", &SCENARIO.replace("REPLIES", replies));
    let plan = scenario.unwrap().plan(0);
    let options = Options {
        without: without.map(Into::into),
        ..Options::default()
    };
    let run = Gateway::run(&plan, 0, &options);
    let mut seen = Ledger::new(run.ledger.nodes().to_vec());
    for entry in run.ledger.entries() {
        if !matches!(entry.event, Event::Commit(_) | Event::File { .. }) {
            seen.record(entry.at, entry.event.clone());
        }
    }
    let mut judge = Judge::new(actors::judge_setup(&plan), &plan);
    judge.look_only_from_outside();
    let violations = judge.finish(&seen, run.simulated).violations.into_iter();
    violations.map(|violation| violation.property).collect()
}

#[test]
fn a_second_run_a_second_reply_a_lost_one_and_an_unmet_expectation_all_show_from_outside() {
    assert_eq!(broken("1", None), []);
    assert_eq!(broken("2", None), [Property::Expectation]);
    for (guard, invariant) in [
        (Guard::DurableUpdateDedupe, Invariant::RunsOnce),
        (Guard::NoResendOnUnknown, Invariant::NoDuplicateSend),
        (Guard::ResendInDoubt, Invariant::AnsweredOrTold),
    ] {
        assert_eq!(broken("1", Some(guard)), [invariant.into()]);
    }
}
