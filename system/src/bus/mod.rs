//! The bus: one elected node speaks to Telegram for all, and each update reaches its session once.

pub(crate) mod call_log;
mod calls;
mod commands;
mod edits;
pub(crate) mod files;
mod follower;
mod forward;
mod jobs;
pub(crate) mod journal;
pub(crate) mod lease;
mod lost;
mod membership;
pub(crate) mod notices;
mod pacing;
mod paste;
mod poller;
mod progress;
mod pruning;
pub(crate) mod rebind;
mod recovery;
mod roster;
mod router;
mod sweep;
mod tenure;
mod waiting;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::Mutex;

pub(crate) use self::commands::Unanswered;
pub(crate) use self::follower::Credentials;
pub(crate) use self::jobs::{Job, Next};
pub(crate) use self::journal::Settlement;

pub(crate) use self::membership::{connect, disconnect, start};
pub(crate) use self::roster::{LeaderRequest, Registration, answer_follower};
pub(crate) use self::tenure::Leader;
use crate::env::Moment;
use crate::ids::{Epoch, RequestId};
use crate::protocol::Role;

/// The version of what nodes say to each other.
const PROTOCOL_VERSION: u32 = 3;

/// A node's place on the bus.
#[derive(Default)]
pub(crate) struct Bus {
    standing: RefCell<Standing>,
    recovery: RefCell<recovery::Machine>,
    watch: RefCell<lease::Watch>,
    /// The slots that the last heartbeat reply listed.
    eligible: RefCell<Vec<u8>>,
    /// Held while this node asks for the lease, so that a disconnect can wait for the result.
    campaigning: Mutex<()>,
    /// After giving up the lease over conflicts, the node leaves it to others until then.
    sits_out_until: Cell<Moment>,
    /// Logged calls outlive the tenure that began them, to record what they learn.
    running_calls: RefCell<BTreeMap<RequestId, call_log::Running>>,
    pub highest_epoch: Cell<Epoch>,
}

#[derive(Clone, Default)]
enum Standing {
    #[default]
    Adrift,
    Following(Rc<follower::Link>),
    Leading(Rc<tenure::Tenure>),
}

impl Bus {
    fn standing(&self) -> Standing {
        self.standing.borrow().clone()
    }

    pub fn role(&self) -> Role {
        match self.standing() {
            Standing::Leading(_) => Role::Leader,
            Standing::Following(_) => Role::Follower,
            Standing::Adrift if self.recovery.borrow().is_stopped() => Role::Disconnected,
            Standing::Adrift => Role::Recovering,
        }
    }
}
