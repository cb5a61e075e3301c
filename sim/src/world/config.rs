//! The configuration that each simulated node starts with.

use pinfall_gateway::config::Config;

use super::{World, actors};
use crate::ledger::Node;
use crate::telegram::{OTHER_TOKEN, TOKEN};

pub(super) fn for_node(world: &World, node: Node, other_bot: bool) -> Config {
    let tuning = world.plan().gateway.clone().try_into();
    Config {
        version: world.machine(node).version.get(),
        token: if other_bot { OTHER_TOKEN } else { TOKEN }.into(),
        tuning: tuning.expect("`[gateway]` was checked when the scenario was read"),
        ..actors::config(world, node)
    }
}
