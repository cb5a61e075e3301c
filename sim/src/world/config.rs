//! The configuration that each simulated node starts with.

use std::collections::BTreeMap;

use pinfall_gateway::config::Config;
use pinfall_gateway::ids::{ChatId, UserId};

use super::{World, actors};
use crate::ledger::Node;
use crate::telegram::{CHAT, OTHER_TOKEN, SECOND_USER, TOKEN, USER};

pub(super) fn for_node(world: &World, node: Node, other_bot: bool) -> Config {
    let tuning = world.plan().gateway.clone().try_into();
    let mut config = Config {
        node: world.name(node).into(),
        version: world.machine(node).version.get(),
        token: TOKEN.into(),
        api_host: "telegram".to_owned(),
        cluster_key: "simulated-cluster-key".into(),
        chat: ChatId(CHAT.0),
        allowed_users: vec![UserId(USER.0), UserId(SECOND_USER.0)],
        allowed_chats: vec![ChatId(CHAT.0)],
        producers: BTreeMap::new(),
        audiences: BTreeMap::new(),
        tuning: tuning.expect("`[gateway]` was checked when the scenario was read"),
    };
    actors::configure(world, &mut config);
    if other_bot {
        config.token = OTHER_TOKEN.into();
    }
    config
}
