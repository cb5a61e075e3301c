//! A [`System`]'s scenario files: `[cluster]`, `[traffic]`, `[chaos]` and its actions.

use std::{collections::BTreeSet, time::Duration};

use pinfall_seam::simulation::{Named, inventory};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{VariantArray, VariantNames};

use super::{System, files::FileOperation, invariant::CLIENTS_FINISH, sockets::SEND};
use crate::scenario::{fault::*, *};

/// Generated faults have ids from here on, and traffic has those below.
const CHAOS_IDS: u64 = 2 * FIRST_GENERATED_ID;
/// How long a generated fault waits for the point that it aims at, before it fires anyway.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    cluster: Cluster,
    traffic: Option<Traffic>,
    chaos: Option<Chaos<Kind>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    nodes: Vec<NodeName>,
}

/// Actions that the system makes up, at times that the seed draws.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Traffic {
    actions: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[default]
    All,
    Crash,
    Pause,
    Partition,
    Reset,
    Clock,
    Disk,
}

/// Makes up a fault that hits a node.
type MakeFault = fn(Node, &mut Draw) -> FaultStep;

const FAULTS: [(Kind, u32, MakeFault); 6] = [
    (Kind::Crash, 8, |node, draw| {
        let node = if draw.percent(15) { Node::All } else { node };
        FaultStep::Crash(Crash {
            node,
            down: draw.outage(),
            power: draw.percent(60),
        })
    }),
    (Kind::Pause, 3, |node, draw| {
        FaultStep::Pause(Pause {
            node,
            lasts: draw.outage(),
        })
    }),
    (Kind::Partition, 6, |node, draw| {
        let mut between = [vec![Party::Node(node)], vec![Party::Rest]];
        between.rotate_left(draw.pick(&[0, 1]));
        FaultStep::Partition(Partition {
            between,
            lasts: draw.outage(),
            one_way: draw.percent(30),
        })
    }),
    (Kind::Reset, 2, |node, _| FaultStep::Reset(OnNode { node })),
    (Kind::Clock, 1, |node, draw| {
        let jump = Jump {
            backward: draw.percent(50),
            by: draw.seconds(1, 3600),
        };
        let drift = draw.percent(40).then(|| draw.pick(&[0.5, 0.9, 1.1, 2.0]));
        FaultStep::Clock(Clock {
            node,
            jump: drift.is_none().then_some(jump),
            drift,
        })
    }),
    (Kind::Disk, 2, |node, draw| {
        FaultStep::Disk(Disk {
            target: Party::Node(node),
            fault: draw.pick(DiskFault::VARIANTS),
            lasts: Some(draw.outage() / 2),
        })
    }),
];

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
    type Setup = Cluster;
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

    fn nodes(cluster: &Cluster) -> &[NodeName] {
        &cluster.nodes
    }

    fn check(scenario: &Scenario<S>, file: Place, places: &[Place]) -> Checked {
        let Settings {
            cluster,
            traffic,
            chaos,
        } = scenario.settings();
        if let Some(traffic) = traffic {
            at_most(
                traffic.actions,
                limits::EPISODES,
                "actions",
                file.key("traffic"),
            )?;
            let generates = S::traffic(1, &cluster.nodes, &mut Draw::new(0, 0)).is_some();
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

    fn draw(settings: &Settings, _: &mut Draw) -> Cluster {
        settings.cluster.clone()
    }

    fn write(cluster: &Cluster) -> Settings {
        Settings {
            cluster: cluster.clone(),
            traffic: None,
            chaos: None,
        }
    }

    fn generates_steps(settings: &Settings) -> bool {
        settings.traffic.is_some() || settings.chaos.is_some()
    }

    fn generate(settings: &Settings, plan: &mut Plan<S>, seed: u64) {
        let whole_run = Span {
            min: plan.duration / 20,
            max: plan.duration,
        };
        let mut steps = Vec::new();
        let mut add = |id, at, watch, action| {
            let step = Step::new(
                StepId(id),
                Trigger {
                    armed: Armed::At(at),
                    watch,
                },
                action,
            );
            steps.push((
                at,
                Step {
                    optional: true,
                    ..step
                },
            ));
        };
        for number in 1..=settings
            .traffic
            .as_ref()
            .map_or(0, |traffic| traffic.actions)
        {
            let mut draw = Draw::new(seed, FIRST_GENERATED_ID + number);
            if let Some(action) = S::traffic(number, plan.nodes(), &mut draw) {
                add(
                    FIRST_GENERATED_ID + number,
                    draw.within(whole_run),
                    None,
                    Action::Own(Own(action)),
                );
            }
        }
        if let Some(chaos) = &settings.chaos {
            let (count, faults) =
                chaos.choose(&FAULTS, plan.duration, &mut Draw::new(seed, CHAOS_IDS));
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
                add(
                    id,
                    draw.within(whole_run),
                    watch,
                    fault(node, &mut draw).into(),
                );
            }
        }
        steps.sort_by_key(|(at, _)| *at);
        plan.steps.extend(steps.into_iter().map(|(_, step)| step));
    }
}
