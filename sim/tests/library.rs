//! The documented library names. The commands are tested in `cli/`.

use pinfall::{Campaign, Scenario, Verdict, ledger::Event};

fn short(rest: &str) -> Scenario {
    let header = "duration = '3s'\ncluster = { nodes = ['a'], sessions = { alpha = 'a' } }\n";
    Scenario::parse("short.toml", &format!("{header}{rest}")).unwrap()
}

#[test]
fn a_users_invariant_is_judged_and_its_failing_seeds_are_kept_in_order() {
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
    assert_eq!(
        kept,
        [5, 6, 7, 8, 9, 10].map(|seed| ("nothing-boots", seed))
    );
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
fn a_scenarios_own_seed_is_tried_once_unless_seeds_are_exact() {
    let tried = |campaign: Campaign| {
        let report = campaign.invariant("never", |_| Err("so".into())).run();
        (report.runs(), report.failures().last().unwrap().seed)
    };
    assert_eq!(
        tried(Campaign::new([short("seeds = 2\nseed = 17")])),
        (3, 17)
    );
    assert_eq!(tried(Campaign::new([short("seeds = 2\nseed = 1")])), (2, 1));
    assert_eq!(
        tried(Campaign::new([short("seed = 17")]).seeds(4..6)),
        (2, 5)
    );
}

#[test]
fn a_users_invariant_works_in_a_sweep_and_in_shrinking() {
    let say = "step = [{ at = '2s', say = { session = 'alpha', text = 'hi' } }]";
    let campaign = Campaign::new([short(say)]).invariant("never-dark", |ledger| {
        let mut events = ledger.entries().iter().map(|entry| &entry.event);
        match events.any(|event| matches!(event, Event::Killed { power: true, .. })) {
            true => Err("the power went".into()),
            false => Ok(()),
        }
    });
    campaign.run().assert_passed();
    let out = tempfile::tempdir().unwrap();
    let report = campaign.sweep(out.path()).unwrap();
    assert_eq!(report.failures()[0].invariant, "never-dark");
    let shrunk = campaign.shrink(&report.failures()[0]).unwrap();
    assert!(
        shrunk.contains("power = true") && !shrunk.contains("say ="),
        "{shrunk}"
    );
}
