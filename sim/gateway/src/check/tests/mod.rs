//! Each invariant on a small ledger that breaks it.
//!
//! `story` tells one sound life of a session, beat by beat. A test plays it up to some beat and
//! then does one thing wrong, or leaves a beat out.

mod bus;
mod clients;
mod decisions;
mod gaps;
mod judge;
mod limits;
mod mailbox;
mod people;
mod promptness;
mod registry;
mod relocation;
mod stage;
mod story;
mod windows;

use self::stage::*;
use self::story::*;
use super::Invariant::*;
use super::PeopleInvariant::*;
use super::prelude::*;
use super::{Judgement, Property};

/// Asserts that what has happened so far breaks `invariant`, and in the words given.
#[track_caller]
fn assert_breaks(stage: &Stage, invariant: impl Into<&'static str>, words: &str) {
    let invariant = invariant.into();
    let mut judge = stage.judge();
    judge.observe(&stage.ledger);
    let mut broken = judge.violations().iter();
    assert!(
        broken.any(|v| v.property == Property::Invariant(invariant) && v.message.contains(words)),
        "{:#?}",
        judge.violations()
    );
}

/// Asserts that nothing is broken yet, but that a run which ended here would break `invariant`.
#[track_caller]
fn assert_stalls(stage: &Stage, invariant: impl Into<&'static str>, words: &str) {
    let invariant = invariant.into();
    let mut judge = stage.judge();
    let owed = judge.obligations(&stage.ledger);
    assert_eq!(judge.violations(), []);
    let mut missing = owed.iter();
    assert!(
        missing.any(|owed| owed.invariant == invariant && owed.message.contains(words)),
        "{owed:#?}"
    );
    let mut broken = stage.finish().violations.into_iter();
    assert!(broken.any(|violation| violation.property == Property::Invariant(invariant)));
}

#[track_caller]
fn assert_safe(stage: &Stage) {
    let mut judge = stage.judge();
    judge.observe(&stage.ledger);
    assert_eq!(judge.violations(), []);
}
