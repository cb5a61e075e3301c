//! The gateway's steps that act on machines and stores. The rest are for the actors.

use std::time::Duration;

use pinfall_core::{scenario::fault, world::Launch};

use super::{World, actors};
use crate::{
    Gateway,
    ledger::{Node, Store},
    scenario::{
        Action,
        action::{self, Bot, DiskFault},
    },
};

type Firing<'a> = pinfall_core::world::Firing<'a, Gateway>;

pub(super) fn perform(world: &World, firing: &Firing, action: &Action) -> bool {
    match action {
        Action::Stop(stop) => firing.on_running(&stop.node, |node| world.stop(node)),
        Action::Start(step) => start(world, firing, step),
        Action::Disk(step) => disk(world, firing, step),
        Action::DamageRecord(damage) => {
            let damage = actors::RecordDamage::prepare(world, damage);
            firing.on_each(Vec::from_iter(damage), |damage| damage.inflict(world))
        }
        _ => {
            firing.announce();
            actors::perform(world, firing.step, action, firing.here);
            true
        }
    }
}

fn start(world: &World, firing: &Firing, start: &action::Start) -> bool {
    let down: Vec<Node> = world
        .nodes()
        .filter(|&node| world.can_start(node))
        .collect();
    let mut nodes = world.resolve_among(&down, &start.node, firing.here, firing.step.id);
    nodes.retain(|node| down.contains(node));
    let launch = match start.bot {
        Bot::Same => Launch::Normal,
        Bot::Other => Launch::ToBeRefused(firing.step.id),
    };
    firing.on_each(nodes, |node| {
        if let Some(version) = start.version {
            world.stores(node).version.set(version);
        }
        world.start(node, launch);
    })
}

fn disk(world: &World, firing: &Firing, disk: &action::Disk<Duration, DiskFault>) -> bool {
    let fault = match disk.fault {
        DiskFault::Full => fault::DiskFault::Full,
        DiskFault::Error => fault::DiskFault::Error,
        DiskFault::Slow => fault::DiskFault::Slow,
        DiskFault::LostAnswer => fault::DiskFault::LostAnswer,
        DiskFault::FailedSync => fault::DiskFault::FailedSync,
        DiskFault::CorruptReceipt => {
            return corrupt(world, firing, firing.stores(&disk.target), disk.lasts);
        }
    };
    firing.disk(&fault::Disk {
        target: disk.target.clone(),
        fault,
        lasts: disk.lasts,
    })
}

/// Without `lasts`, no backup comes, and the operator has to have the receipt rebuilt.
fn corrupt(world: &World, firing: &Firing, stores: Vec<Store>, lasts: Option<Duration>) -> bool {
    let victims = stores.into_iter().filter_map(|store| match store {
        Store::Local(node) => world.choose_damage(node, firing.step.id),
        Store::Shared => None,
    });
    firing.on_each(victims.collect(), |damage| {
        world.inflict(&damage);
        if let Some(lasts) = lasts {
            world.repair_later(lasts, move |world| World(world.clone()).restore(&damage));
        }
    })
}
