//! The harness's own machinery can fail, and says so. Its commands are tested in `tests/cli`.

use std::time::Duration;

use super::{Campaign, Seeds};
use crate::{
    ledger::Event,
    report::Verdict,
    scenario::{Plan, Scenario},
    world::{self, Options, Run},
};

fn short(rest: &str) -> Scenario {
    let header = "duration = '3s'\ncluster = { nodes = ['a'], sessions = { alpha = 'a' } }\n";
    Scenario::parse("short.toml", &format!("{header}{rest}")).unwrap()
}

/// A world with a classic leak: the order of a hash set decides the order of simultaneous steps.
#[expect(clippy::disallowed_types, reason = "its randomness is the point")]
fn world_with_a_hash_set(plan: &Plan, seed: u64, options: &Options) -> Run {
    let ids: std::collections::HashSet<_> = plan.steps.iter().map(|step| step.id).collect();
    let steps = ids
        .into_iter()
        .filter_map(|id| plan.step(id).cloned())
        .collect();
    world::run(
        &Plan {
            steps,
            ..plan.clone()
        },
        seed,
        options,
    )
}

#[test]
fn a_rerun_finds_planted_nondeterminism_and_shows_where_it_began() {
    let burst =
        "[[step]]\nat = '2s'\nrepeat = 20\nevery = '0s'\nsay = { session = 'alpha', text = 'hi' }";
    let mut campaign = Campaign::new([short(burst)]).seeds(0..1);
    campaign.run().assert_passed();

    campaign.rig.world = world_with_a_hash_set;
    let report = campaign.run();
    assert_eq!(report.verdict(), Verdict::Violated);
    let failure = &report.failures()[0];
    assert_eq!(
        (&*failure.invariant, failure.at),
        ("determinism", Duration::from_secs(2))
    );
    let story = failure.to_string();
    assert!(
        story.contains("first run:  step") && story.contains("second run: step"),
        "{story}"
    );
}

#[test]
fn a_users_invariant_is_judged_and_only_the_lowest_failing_seeds_are_kept() {
    let report = Campaign::new([short("")])
        .seeds(5..11)
        .invariant("nothing-boots", |ledger| {
            let booted = ledger
                .entries()
                .iter()
                .any(|entry| matches!(entry.event, Event::Booted(_)));
            if booted {
                Err("a node booted".into())
            } else {
                Ok(())
            }
        })
        .run();
    let kept: Vec<_> = report
        .failures()
        .iter()
        .map(|failure| (&*failure.invariant, failure.seed))
        .collect();
    assert_eq!(kept, [5, 6, 7].map(|seed| ("nothing-boots", seed)));
    assert!(
        report.to_string().contains("6 runs, 6 broke nothing-boots"),
        "{report}"
    );
}

#[test]
fn a_panic_in_an_invariant_names_its_seed() {
    let report = Campaign::new([short("")])
        .seeds(3..4)
        .invariant("careless", |_| panic!("oops"))
        .run();
    let failure = &report.failures()[0];
    assert_eq!((&*failure.invariant, failure.seed), ("panic", 3));
    assert!(failure.message.ends_with("oops"));
}

#[test]
fn a_campaign_that_runs_nothing_is_no_pass() {
    assert_eq!(Campaign::new([]).run().verdict(), Verdict::Inconclusive);
    assert_eq!(
        Campaign::new([short("")]).seeds(0..0).run().verdict(),
        Verdict::Inconclusive
    );
}

#[test]
fn a_scenarios_own_seed_comes_first_and_once_unless_seeds_are_exact() {
    let tried = |seeds: &str, own: u64| {
        let (seeds, scenario) = (
            seeds.parse::<Seeds>().unwrap(),
            short(&format!("seed = {own}")),
        );
        let tried: Vec<_> = seeds.of(&scenario).collect();
        assert_eq!(seeds.count(&scenario), tried.len() as u64);
        tried
    };
    assert_eq!(tried("3", 17), [17, 0, 1, 2]);
    assert_eq!(tried("3", 1), [1, 0, 2]);
    assert_eq!(tried("4..6", 17), [4, 5]);
}
