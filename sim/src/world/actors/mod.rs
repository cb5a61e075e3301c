//! People, producers, the agent and the operator.

use std::time::Duration;

use super::World;
use crate::check::{Custom, Setup};
use crate::ledger::Node;
use crate::scenario::{Plan, Step};

pub(crate) struct Actors;

impl Actors {
    pub fn new(_plan: &Plan, _seed: u64) -> Self {
        Self
    }
}

pub(super) fn judge_setup(_plan: &Plan, custom: Vec<Custom>) -> Setup {
    Setup {
        bot_token: "".into(),
        bot: crate::telegram::UserId(0),
        chat: crate::telegram::ChatId(0),
        allowed_users: Vec::new(),
        allowed_chats: Vec::new(),
        allowed_principals: Vec::new(),
        scripted_waits: Duration::ZERO,
        custom,
    }
}

pub(super) fn start(_world: &World) {}

pub(super) fn perform(_world: &World, _step: &Step, _here: Option<Node>) {}

pub(super) fn heal(_world: &World) {}

pub(super) fn finish(_world: &World) {}

pub(super) fn configure(_world: &World, _config: &mut pinfall_gateway::config::Config) {}

pub(super) fn refuses_connection(_world: &World, _op: pinfall_gateway::env::Op) -> bool {
    false
}

pub(super) fn agent(
    _world: &World,
    _boot: crate::ledger::Boot,
) -> std::rc::Rc<dyn pinfall_gateway::env::Agent> {
    use pinfall_gateway::agent::{Invocation, TurnEnd};
    struct Mute;
    impl pinfall_gateway::env::Agent for Mute {
        fn invoke(&self, _: Invocation) -> pinfall_gateway::env::LocalBoxFuture<'_, TurnEnd> {
            Box::pin(std::future::pending())
        }
    }
    std::rc::Rc::new(Mute)
}
