//! A [`System`]'s scenario files: `[cluster]`, `[traffic]`, `[chaos]` and its actions.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use pinfall_seam::simulation::{Named, inventory};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{System, invariant::CLIENTS_FINISH, sockets::SEND};
use crate::{
    scenario::{general_chaos::*, *},
    world::disk::FileOperation,
};

/// Generated faults have ids from here on, and traffic has those below.
const CHAOS_IDS: u64 = 2 * FIRST_GENERATED_ID;
/// How long a generated fault waits for the point that it aims at, before it fires anyway.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    cluster: Cluster,
    /// Values of the system's limits, where they are not the usual ones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    limits: BTreeMap<String, u64>,
    traffic: Option<Traffic>,
    chaos: Option<Chaos<Kind>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    nodes: Vec<NodeName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    cluster: Cluster,
    pub(super) limits: BTreeMap<String, u64>,
}

/// Actions that the system makes up, at times that the seed draws.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Traffic {
    actions: u64,
}

/// An action that is the same in a file and in a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Own<A>(pub A);

impl<A: Written + PartialEq> Drawn for Own<A> {
    type Written = A;

    fn draw(
        written: A,
        _: &mut dyn FnMut(Span) -> Duration,
        _: &mut dyn FnMut(String) -> StepId,
    ) -> Self {
        Self(written)
    }

    fn write(self, _: &mut dyn FnMut(StepId) -> String) -> A {
        self.0
    }
}

impl<A: Written + PartialEq> OwnAction for Own<A> {
    fn name(&self) -> &'static str {
        let written = serde_json::to_value(&self.0).unwrap_or_default();
        let mut keys = keys_of::<A>().iter();
        keys.find(|key| written == **key || written.get(key).is_some())
            .expect("an action is an enum that serde writes under its variant's name")
    }
}

impl<A: Default> Default for Own<A> {
    fn default() -> Self {
        Self(A::default())
    }
}

/// Steps have no `expect`: invariants judge them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoExpect {}

impl<S: System> Format for S {
    type Settings = Settings;
    type Setup = Setup;
    type Action = Own<<S as System>::Action>;
    type Expect = Own<NoExpect>;

    const STARTER: &str = include_str!("starter.toml");

    fn vocabulary() -> Vocabulary {
        let (mut windows, mut guards) = (BTreeSet::new(), BTreeSet::new());
        for named in inventory::iter::<Named> {
            match *named {
                Named::Window(name) => windows.insert(name),
                Named::Guard(name) => guards.insert(name),
            };
        }
        let operations = FileOperation::VARIANTS.iter().copied().chain([SEND]);
        let invariants = S::invariants().into_iter().map(|it| (it.name, it.promise));
        Vocabulary {
            windows: Vec::from_iter(windows),
            operations: operations
                .map(|name| Operation {
                    name,
                    is_write: name != SEND,
                    is_routine: false,
                })
                .collect(),
            guards: guards
                .into_iter()
                .map(|name| Guard {
                    name,
                    purpose: None,
                })
                .collect(),
            invariants: invariants.chain([CLIENTS_FINISH]).collect(),
            ..Vocabulary::default()
        }
    }

    fn written_nodes(settings: &Settings) -> &[NodeName] {
        &settings.cluster.nodes
    }

    fn nodes(setup: &Setup) -> &[NodeName] {
        &setup.cluster.nodes
    }

    fn check(scenario: &Scenario<S>, file: Place, places: &[Place]) -> Checked {
        let Settings {
            cluster,
            limits: values,
            traffic,
            chaos,
        } = scenario.settings();
        let (known, table) = (S::limits(), file.key("limits"));
        for (name, value) in values {
            let Some(limit) = known.iter().find(|limit| limit.name == name) else {
                let names = known.iter().map(|limit| limit.name);
                return Err(Problem::unknown(table.find(name), "limit", name, names));
            };
            if *value < limit.least {
                return Err(table
                    .key(name)
                    .problem(format!("`{name}` must be at least {}", limit.least)));
            }
        }
        if let Some(traffic) = traffic {
            at_most(
                traffic.actions,
                limits::EPISODES,
                "actions",
                file.key("traffic"),
            )?;
            let generates = (1..=limits::EPISODES).any(|number| {
                S::traffic(number, &cluster.nodes, &mut Draw::new(0, number)).is_some()
            });
            file.require(
                generates,
                "traffic",
                "this system makes up no traffic: it needs `System::traffic`",
            )?;
        }
        for (step, place) in scenario.steps().iter().zip(places) {
            place.require(
                step.expect.is_none(),
                "expect",
                "this system's steps take no `expect`: its invariants judge them",
            )?;
        }
        chaos
            .iter()
            .try_for_each(|chaos| chaos.check(scenario.duration(), file))
    }

    fn draw(settings: &Settings, _: &mut Draw) -> Setup {
        Setup {
            cluster: settings.cluster.clone(),
            limits: settings.limits.clone(),
        }
    }

    fn write(setup: &Setup) -> Settings {
        let Setup { cluster, limits } = setup.clone();
        Settings {
            cluster,
            limits,
            traffic: None,
            chaos: None,
        }
    }

    fn generates_steps(settings: &Settings) -> bool {
        settings.traffic.is_some() || settings.chaos.is_some()
    }

    fn generates_faults(settings: &Settings) -> bool {
        settings.chaos.is_some()
    }

    fn generate(settings: &Settings, plan: &mut Plan<S>, seed: u64) {
        let mut steps = Vec::new();
        for number in 1..=settings
            .traffic
            .as_ref()
            .map_or(0, |traffic| traffic.actions)
        {
            let id = FIRST_GENERATED_ID + number;
            let mut draw = Draw::new(seed, id);
            if let Some(action) = S::traffic(number, plan.nodes(), &mut draw) {
                let trigger = Trigger::drawn(plan.duration, None, &mut draw);
                steps.push(Step::generated(
                    StepId(id),
                    trigger,
                    Action::Own(Own(action)),
                ));
            }
        }
        if let Some(chaos) = &settings.chaos {
            let (count, faults) = chaos.choose(
                &FAULTS,
                &LOSSES,
                plan.duration,
                &mut Draw::new(seed, CHAOS_IDS),
            );
            let vocabulary = S::vocabulary();
            let windows = vocabulary.windows.iter().copied().map(Point::Window);
            let common = [
                FileOperation::Write.into(),
                FileOperation::Sync.into(),
                SEND,
            ];
            let points = Vec::from_iter(
                windows.chain(
                    common
                        .into_iter()
                        .flat_map(|op| [Point::Before(op), Point::After(op)]),
                ),
            );
            for id in (1..=count).map(|number| CHAOS_IDS + number) {
                let mut draw = Draw::new(seed, id);
                let Some(fault) = draw.weighted(&faults) else {
                    break;
                };
                let watch = draw.percent(60).then(|| Watch {
                    point: draw.pick(&points),
                    nth: draw.number(1, 4),
                    on: None,
                    fallback: Some(PATIENCE),
                });
                let node = if watch.is_some() {
                    Node::Here
                } else {
                    Node::Any
                };
                let trigger = Trigger::drawn(plan.duration, watch, &mut draw);
                steps.push(Step::generated(StepId(id), trigger, fault(node, &mut draw)));
            }
        }
        plan.add_by_time(steps);
    }
}
