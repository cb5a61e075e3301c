//! Relocation: moving an open session to another node, and emptying whole nodes.
//!
//! The source seals and sends; only the target commits; commit and abort compete for one record in
//! the authority, and both sides obey it.

mod drain;
pub(crate) mod moves;
mod reconcile;
mod source;
mod staging;
mod target;
mod targets;
mod transfer;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::Notify;

pub(crate) use self::drain::drain;
pub(crate) use self::reconcile::{drop_spent_staging, reconcile};
pub(crate) use self::source::relocate;
pub(crate) use self::target::receive;
pub(crate) use self::transfer::Transfer;
use crate::env::Moment;
use crate::ids::MoveId;

/// A node's moves in progress.
#[derive(Default)]
pub(crate) struct Relocation {
    /// Moves that a task of this node is working on, so that no second one starts.
    busy: RefCell<BTreeSet<MoveId>>,
    /// Moves leaving this node.
    outgoing: Cell<usize>,
    outgoing_ended: Notify,
    /// Staging has been found empty, and nothing has been staged since.
    staging_is_empty: Cell<bool>,
    /// When each incoming move was first heard of.
    incoming_since: RefCell<BTreeMap<MoveId, Moment>>,
    draining: RefCell<Option<drain::Operation>>,
}
