//! Plans are what their files say, and print as files that say the same.

use std::{collections::BTreeSet, time::Duration};

use strum::{VariantArray, VariantNames};

use super::*;

const CLUSTER: &str =
    "[cluster]\nnodes = ['a', 'b', 'c']\nsessions = { alpha = 'a', beta = 'b' }\n";
const EVERYTHING: &str = "
    [traffic]
    messages = 30
    deliveries = 15
    decisions = 10
    relocations = 8
    session-changes = 10
    [chaos]
    faults = 'all'
    every = '3s'
";

fn scenario(rest: &str) -> Scenario {
    Scenario::parse("test.toml", &format!("{CLUSTER}{rest}")).unwrap()
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn without_names(mut plan: Plan) -> Plan {
    plan.steps.iter_mut().for_each(|step| step.name = None);
    plan
}

#[test]
fn a_printed_plan_reads_back_as_the_same_plan_under_any_seed() {
    for scenario in Scenario::built_in()
        .into_iter()
        .chain([scenario(EVERYTHING)])
    {
        for seed in 0..if scenario.generates_steps() { 20 } else { 1 } {
            let plan = scenario.plan(seed);
            let file = plan.to_scenario_file("a \"printed\"\nplan", u64::MAX);
            let read = Scenario::parse(scenario.name(), &file).unwrap();
            assert_eq!(read.seed(), Some(u64::MAX));
            assert_eq!(
                without_names(read.plan(seed + 1)),
                without_names(plan),
                "{file}"
            );
        }
    }
}

#[test]
fn repeats_follow_each_other() {
    let plan = scenario(
        "[[step]]
         at = '5s'
         repeat = 3
         every = '2s'
         reset = { node = 'a' }
         [[step]]
         when = 'mailbox.pinned-not-admitted'
         repeat = 2
         crash = { node = 'here' }",
    )
    .plan(0);
    let armed: Vec<_> = plan.steps.iter().map(|step| step.trigger.armed).collect();
    let rearmed = Armed::After {
        step: StepId(2),
        delay: Duration::ZERO,
    };
    let at = |count| Armed::At(seconds(count));
    assert_eq!(armed, [at(5), at(7), at(9), at(0), rearmed]);
    assert_eq!(plan.steps[3].trigger.watch, plan.steps[4].trigger.watch);
}

#[test]
fn ranges_are_drawn_from_the_seed_and_stay_in_bounds() {
    let scenario =
        scenario("[gateway]\ngrace = '1s..9s'\n[[step]]\nat = '2s..8s'\nreset = { node = 'a' }");
    let (mut times, mut graces) = (BTreeSet::new(), BTreeSet::new());
    for plan in (0..50).map(|seed| scenario.plan(seed)) {
        let Armed::At(at) = plan.steps[0].trigger.armed else {
            panic!("the step has a time")
        };
        assert!((seconds(2)..=seconds(8)).contains(&at));
        times.insert(at);
        graces.insert(plan.setup.gateway["grace"].to_string());
    }
    assert!(times.len() > 40 && graces.len() > 40);
}

#[test]
fn more_traffic_leaves_the_earlier_episodes_alone() {
    let few = scenario("[traffic]\nmessages = 5\ndecisions = 3").plan(7);
    let many = scenario("[traffic]\nmessages = 9\ndecisions = 3\ndeliveries = 4").plan(7);
    assert!(few.steps.iter().all(|step| many.steps.contains(step)));
    assert!(many.steps.len() > few.steps.len());
}

#[test]
fn mail_without_chaos_is_plain_and_expects_its_answer() {
    let plan = scenario("[traffic]\nmessages = 20\ndeliveries = 10").plan(3);
    assert_eq!(plan.steps.len(), 30);
    for step in plan.steps {
        assert_eq!(step.expect.unwrap().runs, Some(Count::exactly(1)));
    }
}

#[test]
fn chaos_keeps_to_the_named_faults_and_their_pace() {
    let scenario = scenario("[chaos]\nfaults = ['pause', 'reset']\nevery = '2s'");
    let plans: Vec<_> = (0..100).map(|seed| scenario.plan(seed)).collect();
    let used = |plan: &Plan| {
        plan.steps
            .iter()
            .map(|step| step.action.name())
            .collect::<BTreeSet<_>>()
    };
    let subsets: BTreeSet<_> = plans.iter().map(used).collect();
    assert_eq!(
        subsets,
        [
            ["pause"].into(),
            ["reset"].into(),
            ["pause", "reset"].into()
        ]
        .into()
    );
    let faults: usize = plans.iter().map(|plan| plan.steps.len()).sum();
    assert!(
        (2700..3300).contains(&faults),
        "{faults} faults in 100 minutes"
    );
}

#[test]
fn generated_steps_use_every_action_and_aim_crashes_at_every_window() {
    let scenario = scenario(EVERYTHING);
    let mut actions: BTreeSet<_> = [<Action>::VARIANTS, <FaultStep>::VARIANTS]
        .concat()
        .into_iter()
        .collect();
    let mut windows: BTreeSet<_> = Window::VARIANTS
        .iter()
        .map(|&window| Point::Window(window.into()))
        .collect();
    for step in (0..1500).flat_map(|seed| scenario.plan(seed).steps) {
        actions.remove(step.action.name());
        if let (Some(FaultStep::Crash(_)), Some(watch)) = (step.action.fault(), step.trigger.watch)
        {
            windows.remove(&watch.point);
        }
    }
    assert_eq!(actions, ["back-up", "check", "reseed"].into());
    assert_eq!(windows, [].into());
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = format!(
        "{CLUSTER}[[step]]\nat = '1s'\n[step.say]\nsession = 'alpha'\ntext = '''two\nlines'''\n"
    );
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let plan = |text| Scenario::parse("test.toml", text).unwrap().plan(0);
    assert_eq!(plan(&saved), plan(&clean));
}

#[test]
fn surplus_inline_steps_are_refused_before_the_file_is_parsed() {
    // The array is never closed, which parsing would complain of first.
    let step = "{ a = { b = [{}] }, c = '{' }, # {\n";
    let text = format!(
        "step = [\n{}",
        step.repeat(core::limits::STEPS as usize + 1)
    );
    let error = Scenario::parse("long.toml", &text).unwrap_err().to_string();
    let cause = "long.toml:100002:1: this step is past the limit";
    assert!(error.starts_with(cause), "{error}");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_mangled_file_gives_a_plan_or_a_line_number(at in 0..2000_usize, cut in 0..6_usize, put in "[\\[\\]\"=,.{}\n0-9aé-]{0,3}") {
        let mut file = scenario("[traffic]\ndecisions = 3\n[chaos]").plan(1).to_scenario_file("", 1);
        let at = at % (file.len() - cut);
        file.replace_range(at..at + cut, &put);
        match Scenario::parse("test.toml", &file) {
            Ok(scenario) => drop(scenario.plan(0)),
            Err(error) => {
                let message = error.to_string();
                assert!(message.split(':').nth(1).unwrap().parse::<u32>().is_ok(), "{message}");
            }
        }
    }
}
