use pinfall_gateway::agent::{Failure, TurnEnd};
use serde_json::json;

use super::*;
use crate::ledger::FileChange;
use crate::telegram::USER;

const SECOND_ROW: &str = "b0b5b0b50000000011111111111111110000000000000002";

fn fail_transiently() -> Stage {
    let mut s = before("park");
    s.agent_returns(TurnEnd::Fail {
        kind: Failure::RateLimit,
        error: "slow down".into(),
    });
    s.local(B, r#"UPDATE admissions SET state = 'terminal', result = '{"failed":{"kind":"rate-limit","error":"slow down"}}'"#);
    s
}

#[test]
fn no_double_admission_one_update_in_two_journal_rows() {
    let mut s = before("start turn");
    s.journal(A, 1);
    route(&mut s, 2);
    s.receipt(B, &said(SECOND_ROW, "deploy"), "pinned", json!({}));
    s.admit(B, &said(SECOND_ROW, "deploy"), 2, "");
    assert_breaks(&s, NoDoubleAdmission, "update 501 a second time");
}

#[test]
fn no_double_admission_a_transient_failure_earns_one_retry() {
    let mut s = fail_transiently();
    s.receipt(B, &deploy(), "claimed", json!({"retry": "marked"}));
    s.admit(B, &deploy(), 2, ":retry");
    assert_safe(&s);
    s.admit(B, &deploy(), 3, ":retry:again");
    assert_breaks(&s, NoDoubleAdmission, "second retry");
}

#[test]
fn no_double_admission_a_success_is_retried() {
    let mut s = before("publish");
    s.admit(B, &deploy(), 2, ":retry");
    assert_breaks(&s, NoDoubleAdmission, "had not failed");
}

#[test]
fn no_lost_pins_admitted_before_the_pin_is_synced() {
    let mut s = before("pin");
    s.write_receipt(B, &deploy(), "pinned", json!({}));
    play(&mut s, "admit");
    assert_breaks(&s, NoLostPins, "before its pin was durable");
}

#[test]
fn no_lost_pins_only_an_unused_pin_is_withdrawn() {
    let mut s = before("admit");
    s.file(B, &deploy(), FileChange::Removed);
    assert_safe(&s);
    let mut s = before("link");
    s.file(B, &deploy(), FileChange::Removed);
    assert_breaks(&s, NoLostPins, "it had admitted");
}

#[test]
fn no_lost_pins_receipts_stay_behind_in_a_move() {
    assert_breaks(
        &skipping("install receipts", "activate"),
        NoLostPins,
        "without the receipt",
    );
}

#[test]
fn no_lost_pins_a_pin_is_never_resolved() {
    assert_stalls(&before("link"), NoLostPins, "still only pinned");
}

#[test]
fn custody_kept_a_bare_pin_is_acknowledged() {
    assert_breaks(&skipping("link", "settle"), CustodyKept, "only a pin");
}

#[test]
fn custody_kept_acknowledged_before_it_is_held() {
    let mut s = before("hold");
    let asked = s.request(B, Request::Deliver(delivery(&report())));
    s.answer(asked, answer(&report(), "held", None));
    assert_breaks(&s, CustodyKept, "no durable hold entry");
}

#[test]
fn custody_kept_a_move_commits_without_the_hold() {
    assert_breaks(
        &skipping("stage", "commit move"),
        CustodyKept,
        "lacks the held delivery",
    );
}

#[test]
fn custody_kept_a_message_never_runs() {
    assert_stalls(&before("start turn"), CustodyKept, "is still queued");
}

#[test]
fn custody_kept_damage_is_owed_a_repair() {
    let mut s = before("rename");
    s.file(B, &deploy(), FileChange::Damaged("{".into()));
    assert_stalls(&s, CustodyKept, "still damaged");
    assert!(matches!(
        s.judge().excused(&s.ledger)[..],
        [Excused::DamagedReceipt { .. }]
    ));
    s.wait(5);
    play(&mut s, "publish");
    assert_breaks(&s, CustodyKept, "no operator asked");
}

#[test]
fn custody_kept_only_a_pin_is_withdrawn_in_a_race_with_its_damage() {
    let removed = |beat, seconds| {
        let mut s = before(beat);
        s.file(B, &deploy(), FileChange::Damaged("{".into()));
        s.wait(seconds);
        s.file(B, &deploy(), FileChange::Removed);
        s
    };
    assert_safe(&removed("admit", 0));
    assert_breaks(&removed("admit", 5), CustodyKept, "nothing has replaced");
    assert_breaks(&removed("settle", 0), CustodyKept, "nothing has replaced");
    assert_breaks(&removed("link", 0), NoLostPins, "it had admitted");
}

#[test]
fn refused_never_runs_yet_is_admitted() {
    let mut s = before("rename");
    let asked = s.request(B, Request::Settle(delivery(&report())));
    s.receipt(B, &report(), "refused", json!({"reason": "not-sent"}));
    assert_safe(&s);
    s.event(Event::Answered {
        id: asked,
        answer: None,
    });
    s.admit(B, &report(), 2, "");
    assert_breaks(&s, RefusedNeverRuns, "which it had refused");
}

#[test]
fn refused_never_runs_nothing_bars_the_id() {
    let mut s = before("rename");
    let asked = s.request(B, Request::Settle(delivery(&report())));
    s.answer(asked, answer(&report(), "refused", None));
    assert_breaks(&s, RefusedNeverRuns, "no receipt bars it");
}

#[test]
fn answers_stable_a_final_answer_changes() {
    let mut s = before("archive");
    let asked = s.request(A, Request::Deliver(delivery(&report())));
    s.answer(asked, answer(&report(), "settled", Some("Unread.")));
    assert_breaks(&s, AnswersStable, "later differently");
}

#[test]
fn answers_stable_another_payload_gets_the_answer() {
    let mut s = before("archive");
    let asked = s.request(
        A,
        Request::Deliver(delivery(&produced(report().id, "other"))),
    );
    s.answer(asked, answer(&report(), "settled", Some("Read.")));
    assert_breaks(&s, AnswersStable, "first recorded as another message");
}

#[test]
fn answers_stable_the_reply_is_not_the_agents() {
    let mut s = before("finish");
    s.local(
        B,
        r#"UPDATE admissions SET state = 'terminal', result = '{"reply":{"text":"No."}}'"#,
    );
    assert_breaks(&s, AnswersStable, "its agent did not give");
    let mut s = before("publish");
    s.receipt(B, &deploy(), "settled", json!({"reply": "No."}));
    assert_breaks(&s, AnswersStable, "not how its last attempt ended");
}

/// Two messages are routed, and nothing is admitted.
fn two_messages() -> (Stage, Mail) {
    let (mut s, second) = (before("admit"), said(SECOND_ROW, "then this"));
    s.update(USER, words("then this", None));
    s.journal(A, 2);
    route(&mut s, 2);
    s.receipt(B, &second, "pinned", json!({}));
    (s, second)
}

#[test]
fn fifo_order_admitted_against_the_journal() {
    let (mut s, second) = two_messages();
    s.admit(B, &second, 1, "");
    s.admit(B, &deploy(), 2, "");
    assert_breaks(&s, FifoOrder, "journaled later");
}

#[test]
fn fifo_order_run_against_the_queue() {
    let (mut s, second) = two_messages();
    s.admit(B, &deploy(), 1, "");
    s.admit(B, &second, 2, "");
    s.local(
        B,
        "UPDATE admissions SET state = 'started' WHERE sequence = 2",
    );
    s.invoke(B, 1, &second, None);
    assert_breaks(&s, FifoOrder, "ahead of an earlier turn");
}

#[test]
fn fifo_order_an_arrival_passes_the_hold() {
    let mut s = before("admit hold");
    s.admit(
        A,
        &produced("dddddddddddddddddddddddddddddddd", "newer"),
        2,
        "",
    );
    assert_breaks(&s, FifoOrder, "into its hold earlier");
}

#[test]
fn fifo_order_a_message_passes_a_ticket() {
    let mut s = before("admit");
    s.receipt(
        B,
        &report(),
        "ticket",
        json!({"ticket": {"sequence": 1, "claimed": false}}),
    );
    play(&mut s, "admit");
    assert_breaks(&s, FifoOrder, "earlier ticket");
}

#[test]
fn single_owner_another_node_writes() {
    let mut s = before("pin");
    s.receipt(A, &deploy(), "pinned", json!({}));
    assert_breaks(&s, SingleOwner, "belongs to b");
}

#[test]
fn single_owner_a_sealed_session_admits() {
    let mut s = before("hold");
    s.admit(B, &report(), 2, "");
    assert_breaks(&s, SingleOwner, "while it was sealed");
}

#[test]
fn single_owner_unsealed_without_an_abort() {
    let mut s = before("hold");
    s.local(B, "UPDATE mailboxes SET fence = 'open'");
    assert_breaks(&s, SingleOwner, "has not aborted");
}

#[test]
fn single_owner_changes_without_a_move() {
    let mut s = before("say");
    s.revise(A, "UPDATE sessions SET owner = 'a'");
    assert_breaks(&s, SingleOwner, "without a committed move");
}

#[test]
fn single_owner_a_turn_starts_on_a_lapsed_lease() {
    let mut s = before("start turn");
    s.wait(21);
    play(&mut s, "start turn");
    assert_breaks(&s, SingleOwner, "lease had expired");
}

#[test]
fn custody_kept_an_unknown_turn_needs_a_death_while_it_ran() {
    let doubted = |beat, seconds, killed| {
        let mut s = before(beat);
        s.wait(seconds);
        if killed {
            s.event(Event::Killed {
                boot: B,
                power: true,
            });
        }
        s.local(B, "UPDATE admissions SET state = 'unknown'");
        s
    };
    let s = doubted("reply", 5, true);
    assert_safe(&s);
    assert!(matches!(
        s.judge().excused(&s.ledger)[..],
        [Excused::UnknownTurn { .. }]
    ));

    for s in [doubted("reply", 5, false), doubted("finish", 5, true)] {
        assert_breaks(&s, CustodyKept, "no fault ended its process");
        assert_eq!(s.judge().excused(&s.ledger), []);
    }
}

#[test]
fn old_data_goes_a_finished_turn_is_never_retired() {
    let is_owed = |turns| {
        let mut s = before("say");
        (s.plan.setup.gateway).insert("kept-settled".into(), 1.into());
        for turn in 1..=turns {
            let id = format!("{turn:032x}").leak();
            s.admit(B, &Mail { id, ..deploy() }, turn, "");
            let end = r#"state = 'terminal', result = '{"reply":{"text":""}}'"#;
            s.local(
                B,
                &format!("UPDATE admissions SET {end} WHERE sequence = {turn}"),
            );
        }
        let owed = s.judge().obligations(&s.ledger);
        owed.iter()
            .any(|it| it.invariant == <&str>::from(OldDataGoes))
    };
    assert_eq!((is_owed(8), is_owed(9)), (false, true));
}

#[test]
fn old_data_goes_only_once_it_is_old() {
    let mut s = before("publish");
    s.local(
        B,
        "INSERT INTO retired (session, delivery, digest, state)
         SELECT session, delivery, 'digest', 'settled' FROM admissions; DELETE FROM admissions",
    );
    assert_breaks(&s, OldDataGoes, "among its newest");
}
