//! What a system adds to scenario files: its own tables, actions and expectations.

use std::{fmt::Debug, time::Duration};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::{Checked, Draw, Node, NodeName, Place, Plan, Scenario, Span, Step, Vocabulary};
use crate::ledger::{Party, StepId};

/// Something that a file holds.
pub trait Written: Serialize + DeserializeOwned + JsonSchema + Clone + Debug + Send + Sync {}

impl<T: Serialize + DeserializeOwned + JsonSchema + Clone + Debug + Send + Sync> Written for T {}

/// Something of a plan. Its file has ranges for its durations, and names for the steps that it
/// refers to.
pub trait Drawn: Clone + Debug + PartialEq + Send + Sync {
    type Written: Written;

    fn draw(
        written: Self::Written,
        time: &mut dyn FnMut(Span) -> Duration,
        step: &mut dyn FnMut(String) -> StepId,
    ) -> Self;

    fn write(self, name: &mut dyn FnMut(StepId) -> String) -> Self::Written;

    /// The same with each duration, and each reference to a step, converted.
    fn edit(
        self,
        time: &mut dyn FnMut(Duration) -> Duration,
        step: &mut dyn FnMut(StepId) -> StepId,
    ) -> Self {
        let written = self.write(&mut |id| step(id).to_string());
        let mut id = |name: String| StepId(name.parse().expect("it was just written"));
        Self::draw(written, &mut |span| time(span.min), &mut id)
    }
}

/// A system's own actions. As written, they are an enum whose variants are a step's keys. One that
/// has the key of a general fault takes its place.
pub trait OwnAction: Drawn {
    /// Its key in a file.
    fn name(&self) -> &'static str;

    /// Whether it is something going wrong, rather than work for the system.
    fn is_fault(&self) -> bool {
        false
    }

    /// Whether it asserts something, and so proves nothing unless it fires.
    fn asserts(&self) -> bool {
        false
    }

    /// Every node that it points at.
    fn nodes_mut(&mut self) -> Vec<&mut Node> {
        Vec::new()
    }
}

/// The part of a system that reading and writing its scenarios needs. It is implemented on a type
/// without fields.
pub trait Format: Clone + Debug + PartialEq + Send + Sync + 'static {
    /// Its own top-level keys, `cluster` among them.
    type Settings: Written;
    /// The settings as one seed has them.
    type Setup: Clone + Debug + PartialEq + Send + Sync;
    type Action: OwnAction;
    /// A step's `expect`. The default expects nothing.
    type Expect: Drawn + Default;

    /// What faults can name beside the nodes.
    const OUTSIDERS: &[(&str, Party)] = &[];
    /// What `new` writes.
    const STARTER: &str;

    fn vocabulary() -> Vocabulary;

    fn written_nodes(settings: &Self::Settings) -> &[NodeName];

    fn nodes(setup: &Self::Setup) -> &[NodeName];

    /// Checks what the shape of its own keys cannot. `steps` has the place of each step.
    fn check(scenario: &Scenario<Self>, file: Place, steps: &[Place]) -> Checked;

    /// The names that `owner:<name>` can have in this file.
    fn owned_names(_scenario: &Scenario<Self>) -> Vec<&str> {
        Vec::new()
    }

    fn draw(settings: &Self::Settings, draw: &mut Draw) -> Self::Setup;

    /// Settings from which every seed draws `setup`.
    fn write(setup: &Self::Setup) -> Self::Settings;

    fn generates_steps(settings: &Self::Settings) -> bool;

    /// Whether the file says which faults to make up. `explore` then uses no others.
    fn generates_faults(_settings: &Self::Settings) -> bool {
        false
    }

    /// Adds the steps that the seed makes up, with ids from [`super::FIRST_GENERATED_ID`] on.
    fn generate(settings: &Self::Settings, plan: &mut Plan<Self>, seed: u64);

    /// After steps or settings have gone, takes out what makes no sense without them.
    fn prune(_plan: &mut Plan<Self>) {}

    /// Takes out what the settings expect of a run.
    fn forget_expectations(_setup: &mut Self::Setup) {}

    /// What a step expects whatever faults are added, which sweeps and searches therefore keep.
    fn lasting(_expect: Self::Expect) -> Option<Self::Expect> {
        None
    }

    /// The scenarios that ship inside the program: each one's name and text.
    fn built_in() -> Vec<(String, &'static str)> {
        Vec::new()
    }
}

impl<S: Format> Step<S> {
    /// Its action, unless that is a general fault.
    pub fn own(&self) -> Option<&S::Action> {
        self.action.own()
    }
}

/// The outsider that `node` names, if it names one.
pub(crate) fn outsider<S: Format>(node: &Node) -> Option<Party> {
    let is_it = |name: &str| matches!(node, Node::Named(named) if named.as_str() == name);
    S::OUTSIDERS
        .iter()
        .find(|(name, _)| is_it(name))
        .map(|(_, party)| *party)
}
