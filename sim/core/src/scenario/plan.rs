//! A plan: one seed's run as a plain list of steps, with nothing left to draw or expand.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Draw, Format, Node, NodeName, Point, Span, StepId};

/// Everything that is to happen in one run. With the same seed, an equal plan gives an equal run.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan<S: Format> {
    /// No step fires after this. Faults then end, and the run winds down.
    pub duration: Duration,
    pub network: Network,
    pub setup: S::Setup,
    /// Steps due at the same instant fire in this order.
    pub steps: Vec<Step<S>>,
}

impl<S: Format> Plan<S> {
    pub fn nodes(&self) -> &[NodeName] {
        S::nodes(&self.setup)
    }

    pub fn step(&self, id: StepId) -> Option<&Step<S>> {
        self.steps.iter().find(|step| step.id == id)
    }
}

/// The network when nothing is wrong with it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    /// Drawn for each packet.
    pub latency: Span,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            latency: Span::millis(1, 10),
        }
    }
}

/// One action and its trigger. It fires at most once.
#[derive(Clone, Debug, PartialEq)]
pub struct Step<S: Format> {
    pub id: StepId,
    /// For people only: a run must not depend on it.
    pub name: Option<String>,
    pub trigger: Trigger,
    pub action: Action<S::Action>,
    pub expect: Option<S::Expect>,
    /// Whether a run may pass although the step never fires.
    pub optional: bool,
}

impl<S: Format> Step<S> {
    /// A step that must fire, and expects nothing.
    pub fn new(id: StepId, trigger: Trigger, action: impl Into<Action<S::Action>>) -> Self {
        Self {
            id,
            name: None,
            trigger,
            action: action.into(),
            expect: None,
            optional: false,
        }
    }

    /// A step that Pinfall made up, so it need not fire.
    pub fn generated(id: StepId, trigger: Trigger, action: impl Into<Action<S::Action>>) -> Self {
        Self {
            optional: true,
            ..Self::new(id, trigger, action)
        }
    }
}

/// When a step fires: as soon as it is armed or, given a `watch`, at a visit after that.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub armed: Armed,
    pub watch: Option<Watch>,
}

impl Trigger {
    pub fn at(time: Duration) -> Self {
        Self {
            armed: Armed::At(time),
            watch: None,
        }
    }

    /// Armed at a drawn moment of a run of this length, once that has had time to start.
    pub fn drawn(duration: Duration, watch: Option<Watch>, draw: &mut Draw) -> Self {
        let whole_run = Span {
            min: duration / 20,
            max: duration,
        };
        Self {
            watch,
            ..Self::at(draw.within(whole_run))
        }
    }

    pub fn after(step: StepId, delay: Duration) -> Self {
        Self {
            armed: Armed::After { step, delay },
            watch: None,
        }
    }

    /// Waits, once armed, for the first visit to `point` on any node.
    pub fn when(self, point: Point) -> Self {
        Self {
            watch: Some(Watch {
                point,
                nth: 1,
                on: None,
                fallback: None,
            }),
            ..self
        }
    }
}

/// The moment a step is armed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Armed {
    /// Since the start. A bare `when` is armed at zero, before any node boots.
    At(Duration),
    After {
        step: StepId,
        delay: Duration,
    },
}

/// A visit to wait for. The step fires while the process stands there.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub point: Point,
    /// Counts visits since arming, from 1.
    pub nth: u32,
    /// Counts only this node's visits, resolved at each one.
    pub on: Option<Node>,
    /// Fires anyway this long after arming, if the visit has not come.
    pub fallback: Option<Duration>,
}
