use pinfall_gateway::protocol::{Blocked, DrainReport};

use super::*;
use crate::ledger::FileChange;

#[test]
fn state_carried_a_row_changes_on_the_way() {
    let mut s = before("install rows");
    install(&mut s, "pending");
    assert_breaks(&s, StateCarried, "outbox on a is not as it was sealed");
}

#[test]
fn state_carried_a_receipt_stays_behind() {
    assert_breaks(
        &skipping("install receipts", "activate"),
        StateCarried,
        "without its receipt",
    );
}

#[test]
fn state_carried_the_source_purges_too_soon() {
    assert_breaks(
        &skipping("activate", "purge"),
        StateCarried,
        "b erased rows",
    );
}

#[test]
fn state_carried_cleanup_hits_the_owner() {
    let mut s = before("drained");
    s.local(A, "DELETE FROM outbox");
    assert_breaks(&s, StateCarried, "a erased rows");
    let mut s = before("drained");
    s.file(A, &deploy(), FileChange::Removed);
    assert_breaks(&s, StateCarried, "removed its receipt");
}

#[test]
fn one_settlement_a_commit_overrides_an_abort() {
    let mut s = before("commit move");
    s.authority(B, "UPDATE moves SET phase = 'aborted'");
    play(&mut s, "commit move");
    assert_breaks(&s, OneSettlement, "was aborted, and is now committed");
}

#[test]
fn one_settlement_an_abort_raises_the_generation() {
    let mut s = before("commit move");
    s.revise(
        B,
        "UPDATE moves SET phase = 'aborted'; UPDATE sessions SET generation = 2",
    );
    assert_breaks(&s, OneSettlement, "without a committed move");
}

#[test]
fn honest_drain_relocated_with_a_session_left() {
    let mut s = before("seal");
    play(&mut s, "drained");
    assert_breaks(&s, HonestDrain, "alpha.1 is not active elsewhere");
}

#[test]
fn honest_drain_a_failed_move_is_not_listed() {
    let mut s = before("seal");
    s.authority(B, "UPDATE moves SET phase = 'aborted'");
    s.authority(B, "UPDATE nodes SET state = 'serving'");
    let report = DrainReport {
        blocked: Some(Blocked::RelocationFailed),
        moves: Vec::new(),
    };
    s.answer(drain(&s), Ok(Response::Drained(report)));
    assert_breaks(&s, HonestDrain, "does not list");
}

#[test]
fn move_terminates_something_is_left_over() {
    assert_stalls(
        &before("seal"),
        MoveTerminates,
        "is open and goes no further",
    );
    assert_stalls(&before("open fence"), MoveTerminates, "still has staging");
    assert_stalls(&before("purge"), MoveTerminates, "still sealed on b");
    assert_stalls(&before("drained"), MoveTerminates, "still waits");
}
