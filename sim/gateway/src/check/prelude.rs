//! The vocabulary that every checker uses.

pub(super) use std::collections::{BTreeMap, BTreeSet};
pub(super) use std::sync::Arc;
pub(super) use std::time::Duration;

pub(super) use pinfall_gateway::ids::{
    DecisionId, DeliveryId, MoveId, NodeId, RecordId, SessionId, SessionName,
};
pub(super) use pinfall_gateway::protocol::{
    Command, DeliveryState, MailboxCommand, Refusal, Request, Response,
};

pub(super) use super::facts::*;
pub(super) use super::findings::{Checker, Findings};
pub(super) use super::{Excused, Invariant, Obligation};
pub(super) use crate::ledger::rows::*;
pub(super) use crate::ledger::{Boot, Event, Index, Node, Quoted, Receipt, Short, Store};
pub(super) use crate::telegram::{
    self, Actor, Call, CallId, ChatId, Content, MessageId, Method, Place, Serial, Update,
};
pub(super) use pinfall_core::{judge::Moment, owe, require};
