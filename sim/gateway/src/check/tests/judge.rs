//! The judge's own duties: ending a run, expectations and processes.

use super::*;
use crate::check::Ending;
use crate::scenario::action::OnNode;
use crate::scenario::{self, Action, Count, Step, StepId, Trigger};

fn broken(stage: &Stage) -> Vec<String> {
    let violations = stage.finish().violations.into_iter();
    violations
        .map(|v| format!("{}: {}", v.property, v.message))
        .collect()
}

#[test]
fn the_unbroken_story_passes() {
    let judgement = whole().finish();
    assert_eq!(judgement.violations, []);
    let all = <crate::Gateway as pinfall_core::scenario::Format>::vocabulary().invariants;
    let idle = all
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| !judgement.judged.contains_key(name));
    assert_eq!(
        Vec::from_iter(idle),
        [
            "stopped-stays-stopped",
            "retry-after-honoured",
            "status-is-true"
        ]
    );
}

#[test]
fn the_story_reads_as_a_timeline() {
    let ledger = whole().ledger;
    let shown = (0..ledger.entries().len()).filter(|index| !ledger.is_routine(*index));
    let lines: Vec<_> = shown.map(|index| ledger.describe(index)).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn the_digest_covers_every_event_and_its_time() {
    let (one, mut other) = (before("say"), before("say"));
    assert_eq!(one.ledger.digest(), other.ledger.digest());
    assert_eq!(one.ledger.first_difference(&other.ledger), None);
    other.wait(1);
    play(&mut other, "say");
    let later = before("journal").ledger;
    assert_ne!(later.digest(), other.ledger.digest());
    assert_eq!(
        later.first_difference(&other.ledger),
        Some(one.ledger.entries().len())
    );
}

/// How long after faults end the run stops, while the leader goes on polling.
fn seconds_to_settle(mut stage: Stage) -> u64 {
    stage.event(Event::Healed);
    let mut judge = stage.judge();
    let over = (0..).step_by(5).find(|_| {
        stage.call(A, Method::GetUpdates, |_| {});
        let over = judge.ending(&stage.ledger, stage.now) == Ending::Over;
        stage.wait(5);
        over
    });
    over.unwrap()
}

#[test]
fn a_run_ends_after_a_quiet_minute_or_when_patience_runs_out() {
    assert_eq!(seconds_to_settle(whole()), 60);
    assert_eq!(seconds_to_settle(before("pin header")), 5 * 60);
    assert_eq!(seconds_to_settle(before("last chunk")), 15 * 60);
    let mut waiting = before("last chunk");
    waiting.setup.scripted_waits = Duration::from_secs(100);
    assert_eq!(seconds_to_settle(waiting), 15 * 60 + 100);
}

#[test]
fn a_step_is_held_to_what_it_expects() {
    let expecting = |expect: &str| {
        let mut s = before("say");
        let step = StepId(1);
        s.event(Event::StepFired {
            step,
            action: "say deploy".into(),
        });
        s.event(Event::StepSent {
            step,
            update: Serial(1),
        });
        let mut s = resume(s, "say");
        let action = Action::Stop(OnNode {
            node: scenario::Node::default(),
        });
        let mut step = Step::new(step, Trigger::at(Duration::ZERO), action);
        step.expect = Some(toml::from_str(expect).unwrap());
        s.plan.steps.push(step);
        broken(&s).concat()
    };
    let met =
        "runs = 1\nreplies = 2\nnotices = 0\nbuttons = 0\noutcome = 'yes'\nanswer = 'settled'";
    assert_eq!(expecting(met), "");
    for (expect, unmet) in [
        ("runs = 2", "runs: 2, but saw 1"),
        ("replies = 1", "replies: 1, but saw 2"),
        ("repeats = 1", "repeats: 1, but saw 0"),
        ("notices = [1, 2]", "notices: 1 to 2, but saw 0"),
        ("buttons = 1", "buttons: 1, but saw 0"),
        (
            "outcome = 'no'",
            r#"the outcome to be "no", but it is "yes""#,
        ),
        ("answer = 'failed'", r#"but it is "settled""#),
        (
            "within = { secs = 0, nanos = 1000000 }",
            "within 1ms, but it took",
        ),
        ("after = 2", "to start after"),
    ] {
        assert!(
            expecting(expect).contains(unmet),
            "{expect}: {}",
            expecting(expect)
        );
    }
}

#[test]
fn a_run_is_held_to_what_it_expects_at_the_end() {
    let expecting = |expect: &str| {
        let mut s = whole();
        s.plan.setup.expect = toml::from_str(expect).unwrap();
        broken(&s).len()
    };
    for (key, met, unmet) in [
        ("topics.alpha", "1", "2"),
        ("closed-topics.alpha", "1", "0"),
        ("owner.alpha", "'a'", "'b'"),
        ("title.alpha", "'Releases'", "'alpha'"),
        ("calls.sendMessage", "5", "4"),
        ("elections", "1", "2"),
        ("operator-actions", "0", "1"),
        ("operations.admit", "0", "1"),
        ("recoveries.deposed", "0", "1"),
    ] {
        assert_eq!(expecting(&format!("{key} = {met}")), 0, "{key}");
        assert_eq!(expecting(&format!("{key} = {unmet}")), 1, "{key}");
    }
    let mut stalled = before("last chunk");
    stalled.plan.setup.expect.elections = Some(Count::exactly(9));
    assert!(
        broken(&stalled)
            .iter()
            .all(|line| !line.starts_with("expect"))
    );
}

#[test]
fn a_panic_and_an_unasked_exit_are_violations() {
    let exit = Event::Exited {
        boot: B,
        error: None,
        must_refuse: false,
    };
    let mut s = whole();
    s.event(Event::Panicked {
        boot: B,
        message: "oops".into(),
    });
    s.event(exit.clone());
    assert_eq!(
        broken(&s),
        [
            "panic: b panicked: oops",
            "self-exit: b exited by itself: it gave no reason"
        ]
    );

    let mut s = whole();
    s.event(Event::ShutdownAsked(B));
    s.event(exit);
    assert_eq!(broken(&s), [""; 0]);
}

#[test]
fn a_lost_disk_excuses_a_refusal_to_start_and_no_later_exit() {
    use crate::ledger::{Fault, FaultId};
    let exits = |has_worked| {
        let (mut s, boot) = (whole(), Boot { number: 99, ..B });
        s.event(Event::Killed {
            boot: B,
            power: false,
        });
        let fault = Fault::Lost {
            node: B.node,
            loss: pinfall_core::ledger::Loss::Older,
        };
        s.event(Event::FaultBegan {
            id: FaultId(99),
            fault,
        });
        s.event(Event::Booted(boot));
        if has_worked {
            s.event(Event::Window {
                boot,
                name: scenario::Window::RegistryRecordedNotHeaded.into(),
            });
        }
        s.event(Event::Exited {
            boot,
            error: Some("no".into()),
            must_refuse: false,
        });
        broken(&s).contains(&"self-exit: b exited by itself: no".into())
    };
    assert_eq!([false, true].map(exits), [false, true]);
}
