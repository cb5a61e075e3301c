//! Linearizability, by the checker in `todc-utils`.

use std::{fmt::Debug, hash::Hash, marker::PhantomData};

use todc_utils::linearizability::{
    WGLChecker,
    history::{Action, History},
};
pub use todc_utils::specifications::Specification;

use super::Broken;
use crate::ledger::Index;

/// An operation with its result, and the positions of the events at which it began and ended.
#[derive(Clone, Debug)]
pub struct Call<O> {
    pub operation: O,
    pub began: Index,
    /// Absent if its caller never learned the outcome: it may then take effect at any later time.
    pub ended: Option<Index>,
}

/// Whether the calls can be put in one order that keeps to real time, and that `M` allows.
///
/// The time that it takes grows steeply with the calls that overlap, so check each key alone.
pub fn holds<M: Specification>(calls: &[Call<M::Operation>]) -> bool {
    let mut moments = Vec::new();
    for (caller, call) in calls.iter().enumerate() {
        moments.push((call.began, caller, Action::Call(call.operation.clone())));
        moments.push((
            call.ended.unwrap_or(Index::MAX),
            caller,
            Action::Response(call.operation.clone()),
        ));
    }
    moments.sort_by_key(|(index, ..)| *index);
    let actions = moments
        .into_iter()
        .map(|(_, caller, action)| (caller, action));
    calls.is_empty() || WGLChecker::<M>::is_linearizable(History::from_actions(actions.collect()))
}

/// A use of one value, such as one key of a store.
#[derive(Clone, Debug, PartialEq)]
pub enum Register<V> {
    Write(V),
    /// What it returned. Before any write there is nothing.
    Read(Option<V>),
}

struct Model<V>(PhantomData<V>);

impl<V: Clone + Debug + Eq + Hash> Specification for Model<V> {
    type State = Option<V>;
    type Operation = Register<V>;

    fn init() -> Option<V> {
        None
    }

    fn apply(operation: &Register<V>, held: &Option<V>) -> (bool, Option<V>) {
        match operation {
            Register::Write(value) => (true, Some(value.clone())),
            Register::Read(value) => (value == held, held.clone()),
        }
    }
}

/// Checks the calls on one register, and names the first read that no order explains.
pub fn register<V: Clone + Debug + Eq + Hash>(calls: &[Call<Register<V>>]) -> Result<(), Broken> {
    let reads = || {
        calls
            .iter()
            .filter(|call| matches!(call.operation, Register::Read(_)))
    };
    let holds_until = |last: Index| {
        let answered = |call: &&Call<_>| call.ended.is_some_and(|ended| ended <= last);
        let was_read = |value| {
            reads()
                .filter(answered)
                .any(|read| read.operation == Register::Read(Some(V::clone(value))))
        };
        // A write in doubt that nobody read can come last, and would only slow the search.
        let open = calls
            .iter()
            .filter(|call| !answered(call) && call.began <= last);
        let seen = open
            .filter(|call| matches!(&call.operation, Register::Write(value) if was_read(value)));
        holds::<Model<V>>(&Vec::from_iter(
            calls.iter().filter(answered).chain(seen).cloned(),
        ))
    };
    if holds_until(Index::MAX) {
        return Ok(());
    }
    let mut answered = Vec::from_iter(reads().filter_map(|read| Some((read.ended?, read))));
    answered.sort_by_key(|(ended, _)| *ended);
    let first_wrong = answered.partition_point(|(ended, _)| holds_until(*ended));
    let (ended, read) = answered[first_wrong.min(answered.len() - 1)];
    let earlier = calls
        .iter()
        .filter_map(|call| call.ended.filter(|ended| *ended < read.began));
    let message = format!("no order of the calls explains {:?}", read.operation);
    Err(Broken::new(
        message,
        earlier.max().into_iter().chain([read.began, ended]),
    ))
}

#[cfg(test)]
mod tests {
    use super::{Register::*, *};

    fn check(calls: &[(Register<u8>, Index, Option<Index>)]) -> Result<(), Vec<Index>> {
        let call = |(operation, began, ended)| Call {
            operation,
            began,
            ended,
        };
        register(&Vec::from_iter(calls.iter().cloned().map(call))).map_err(|broken| broken.evidence)
    }

    #[test]
    fn a_read_may_miss_only_a_write_that_has_not_ended() {
        assert_eq!(check(&[]), Ok(()));
        assert_eq!(
            check(&[(Write(1), 0, Some(3)), (Read(None), 1, Some(2))]),
            Ok(())
        );
        assert_eq!(
            check(&[
                (Write(1), 0, Some(1)),
                (Read(None), 2, Some(3)),
                (Read(None), 4, Some(5))
            ]),
            Err(vec![1, 2, 3])
        );
    }

    #[test]
    fn a_write_in_doubt_may_land_late_but_not_come_and_go() {
        let mut calls = vec![
            (Write(1), 0, None),
            (Read(None), 1, Some(2)),
            (Read(Some(1)), 3, Some(4)),
        ];
        assert_eq!(check(&calls), Ok(()));
        calls.push((Read(None), 5, Some(6)));
        assert_eq!(check(&calls), Err(vec![4, 5, 6]));
    }
}
