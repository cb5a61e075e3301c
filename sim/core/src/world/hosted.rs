//! What a world needs from the system that it hosts.

use std::{fmt::Debug, rc::Rc, time::Duration};

use futures_util::future::LocalBoxFuture;

use super::{Firing, Options, Process, Run, World};
use crate::engine::EngineKind;
use crate::judge::Judgement;
use crate::ledger::{Boot, Evidence, General, Loss, Node};
use crate::scenario::{Format, Plan};

/// A system that a world can run. Most users implement [`System`](crate::System), which does this
/// for them. This is for one that brings its own executor, stores or judge.
pub trait Hosted: Format {
    type Event: Evidence;
    /// What it keeps during one run. It must hold no [`World`], which owns it.
    type State: 'static;
    /// Its own options for a run.
    type Options: Clone + Debug + Default + Send + Sync;

    /// Whether a seed gives the same run every time. If not, each run is taken to be slow and to have
    /// processes of its own, and a failure is run again to see how often it comes back.
    const REPLAYS: bool = true;

    /// Refuses an engine that it cannot run on.
    fn accepts(engine: EngineKind) -> Result<(), &'static str>;

    fn state(plan: &Plan<Self>, options: &Options<Self>) -> Self::State;

    /// Runs `plan` once. In simulation, equal arguments give an equal run.
    fn run(plan: &Plan<Self>, seed: u64, options: &Options<Self>) -> Run<Self> {
        super::run(plan, seed, options, |_| {}).0
    }

    /// The flags that give a command these options, each after a space. They end the command.
    fn flags(_options: &Self::Options) -> String {
        String::new()
    }

    /// Starts whatever surrounds the nodes, before any of them boots.
    fn begin(world: &World<Self>);

    /// The node that boots ahead of the others. Otherwise they race.
    fn first_to_boot(_world: &World<Self>) -> Option<Node> {
        None
    }

    /// How long the plan's clock waits for [`World::start_clock`], before it starts anyway.
    fn start_up_patience(_options: &Self::Options) -> Duration {
        Duration::ZERO
    }

    /// Starts the tasks of a new process.
    fn boot(world: &World<Self>, process: &Rc<Process>);

    /// Carries out one of its own steps, after [`Firing::announce`]. False if the step found nothing
    /// to act on.
    fn perform(firing: &Firing<Self>, action: &Self::Action) -> bool;

    /// The scenario's time is up, and the general faults have ended. Nodes that are down start next.
    fn heal(_world: &World<Self>) {}

    /// Ends when nothing more is owed, or patience has run out.
    fn wind_down(world: &World<Self>) -> LocalBoxFuture<'_, ()>;

    /// Judges the run so far, and says whether an invariant is broken. A very long run then ends early.
    fn has_failed(_world: &World<Self>) -> bool {
        false
    }

    /// A chance to do once what each branch of a sweep would do again, such as judging the run so far.
    fn before_fork(_world: &World<Self>) {}

    /// A run that has not `finished` is judged on safety alone.
    fn judge(world: &World<Self>, finished: bool) -> Judgement;

    /// What `leader` means in a step.
    fn leader(_world: &World<Self>) -> Option<Node> {
        None
    }

    /// What `owner:<name>` means in a step.
    fn owner(_world: &World<Self>, _name: &str) -> Option<Node> {
        None
    }

    /// A chance to [`World::append`] what has happened unseen.
    fn before_record(_world: &World<Self>) {}

    /// The node's process has been paused or resumed.
    fn paused(_world: &World<Self>, _node: Node, _paused: bool) {}

    /// The node's connections have been reset.
    fn reset(_world: &World<Self>, _node: Node) {}

    /// A chance for writes that are under way to land.
    fn before_kill(_world: &World<Self>, _boot: Boot, _power: bool) {}

    /// The process is about to end, for whatever reason.
    fn before_end(_world: &World<Self>, _boot: Boot) {}

    /// Its end has been recorded.
    fn after_end(_world: &World<Self>, _boot: Boot, _how: &General) {}

    /// The node's disk has lost what a power loss takes.
    fn after_power_loss(_world: &World<Self>, _node: Node) {}

    /// Copies what the node keeps outside its [`Disk`](super::disk::Disk).
    fn back_up(_world: &World<Self>, _node: Node) {}

    /// Empties that, or puts the copy back.
    fn replace_disk(_world: &World<Self>, _node: Node, _loss: Loss) {}
}
