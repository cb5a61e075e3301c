//! The vocabulary that episodes are written in.

use std::time::Duration;

use super::aim::{Activity, Aim};
use crate::scenario::AnyAction;
use crate::scenario::{
    Action, Cluster, Count, Expect, Node, Person, Plan, Point, SessionName, Span, Step, StepId,
    Trigger, Watch, Window, action::*,
};
use crate::telegram::Form;
use pinfall_core::scenario::Draw;

/// What all the episodes of one plan share.
pub(super) struct Stage<'a> {
    pub cluster: &'a Cluster,
    pub duration: Duration,
    pub seed: u64,
    pub aims: Vec<Aim>,
    sessions: Vec<SessionName>,
    steps: Vec<Step>,
}

impl<'a> Stage<'a> {
    pub fn new(plan: &'a Plan, seed: u64) -> Self {
        let sessions: Vec<_> = plan.setup.cluster.sessions.keys().cloned().collect();
        let at_start = |activity, session| Aim {
            activity,
            at: Duration::ZERO,
            session,
        };
        let creations = sessions
            .iter()
            .map(|session| at_start(Activity::Creation, Some(session.clone())));
        let aims = creations
            .chain([at_start(Activity::Election, None)])
            .collect();
        Self {
            cluster: &plan.setup.cluster,
            duration: plan.duration,
            seed,
            aims,
            sessions,
            steps: Vec::new(),
        }
    }

    /// Begins an episode at a drawn time, in a drawn session. Its steps take the ids from `id` on.
    pub fn episode<'s>(&'s mut self, id: u64) -> Script<'s, 'a> {
        let mut draw = Draw::new(self.seed, id);
        let earliest = Duration::from_secs(1).min(self.duration / 10);
        let now = draw.within(Span {
            min: earliest,
            max: self.duration / 10 * 9,
        });
        // Only chaos runs without sessions, and it takes its sessions from its aims.
        let session = if self.sessions.is_empty() {
            "".into()
        } else {
            draw.pick(&self.sessions)
        };
        Script {
            stage: self,
            draw,
            now,
            session,
            next_id: id,
        }
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.steps
    }
}

/// Writes one episode's steps, in the order of time.
pub(super) struct Script<'s, 'a> {
    pub stage: &'s mut Stage<'a>,
    pub draw: Draw,
    pub now: Duration,
    pub session: SessionName,
    next_id: u64,
}

impl Script<'_, '_> {
    /// How long a step waits for the moment it aims at, before it fires anyway.
    const PATIENCE: Duration = Duration::from_secs(10);

    pub fn wait_millis(&mut self, min: u64, max: u64) {
        self.now += self.draw.millis(min, max);
    }

    pub fn wait_seconds(&mut self, min: u64, max: u64) {
        self.now += self.draw.seconds(min, max);
    }

    /// Adds a step, unless the run's time is up by now.
    pub fn add_on(&mut self, trigger: Trigger, action: impl Into<AnyAction>) -> StepId {
        let id = StepId(self.next_id);
        self.next_id += 1;
        if self.now <= self.stage.duration {
            self.stage.steps.push(Step::generated(id, trigger, action));
        }
        id
    }

    pub fn add(&mut self, action: impl Into<AnyAction>) -> StepId {
        self.add_on(Trigger::at(self.now), action)
    }

    /// A trigger for the next visit to `point`.
    pub fn at_next(&self, point: Point) -> Trigger {
        let watch = Watch {
            point,
            nth: 1,
            on: None,
            fallback: Some(Self::PATIENCE),
        };
        Trigger {
            watch: Some(watch),
            ..Trigger::at(self.now)
        }
    }

    /// Adds a step that races whatever next reaches `window`.
    pub fn add_in(&mut self, window: Window, action: Action) -> StepId {
        self.add_on(self.at_next(Point::Window(window.into())), action)
    }

    /// Tells chaos what the gateway is about to be busy with.
    pub fn causes(&mut self, activities: &[Activity]) {
        if self.now <= self.stage.duration {
            let aim = |&activity| Aim {
                activity,
                at: self.now,
                session: Some(self.session.clone()),
            };
            self.stage.aims.extend(activities.iter().map(aim));
        }
    }

    /// Words that no other step has.
    pub fn unique(&self, word: &str) -> String {
        format!("{word} {}", self.next_id)
    }

    /// Carries on in a session of the episode's own, which it is then free to ruin.
    pub fn switch_to_guest(&mut self) {
        self.session = format!("guest-{}", self.next_id).as_str().into();
    }

    pub fn open_guest(&mut self) {
        self.switch_to_guest();
        self.causes(&[Activity::Creation]);
        self.add(Action::Open(Open {
            session: self.session.clone(),
            node: Node::Any,
            by: Asker::Operator,
        }));
    }

    pub fn some_node(&mut self) -> Node {
        Node::Named(self.draw.pick(&self.stage.cluster.nodes))
    }

    pub fn owner(&self) -> Node {
        Node::Owner(self.session.clone())
    }

    pub fn on_session(&self) -> OnSession {
        OnSession {
            session: self.session.clone(),
        }
    }

    pub fn message(&self) -> Say {
        Say {
            session: self.session.clone(),
            text: self.unique("message"),
            from: None,
            chars: None,
            form: Form::Text,
            agent: None,
        }
    }

    /// A user writes, and the agent behaves as `agent` says.
    pub fn say(&mut self, agent: Option<Agent>) -> StepId {
        self.causes(&[Activity::Update, Activity::Turn, Activity::Reply]);
        self.add(Action::Say(Say {
            agent,
            ..self.message()
        }))
    }

    pub fn delivery(&self) -> Deliver {
        Deliver {
            session: self.session.clone(),
            id: format!("job-{}", self.next_id),
            text: self.unique("delivery"),
            from: None,
            node: None,
            create: false,
            agent: None,
        }
    }

    pub fn deliver(&mut self, delivery: &Deliver) -> StepId {
        self.causes(&[Activity::Turn]);
        self.add(Action::Deliver(delivery.clone()))
    }

    pub fn command(&self, command: OperatorCommand) -> Action {
        let session = Some(self.session.clone());
        Action::Operator(Operator {
            command,
            session,
            node: None,
            choice: None,
            text: None,
        })
    }

    pub fn slow_turn(&mut self, min_seconds: u64, max_seconds: u64) -> Option<Agent> {
        Some(Agent {
            takes: Some(self.draw.seconds(min_seconds, max_seconds)),
            ..Agent::default()
        })
    }

    /// A transient failure, which now and then outlasts the single retry.
    pub fn flaky_turn(&mut self) -> Option<Agent> {
        self.causes(&[Activity::Retry]);
        let fails_times = self.draw.percent(25).then_some(2);
        Some(Agent {
            fails: Some(AgentFailure::Transient),
            fails_times,
            ..Agent::default()
        })
    }
}

pub(super) fn stranger() -> Option<Person> {
    Some(Person::stranger())
}

/// With nothing else going on, a message has no excuse for anything but one run and one answer.
pub(super) fn expect_one_answer(step: &mut Step) {
    let once = Some(Count::exactly(1));
    step.optional = false;
    step.expect = Some(match step.own() {
        Some(Action::Say(_)) => Expect {
            runs: once,
            replies: once,
            ..Expect::default()
        },
        _ => Expect {
            runs: once,
            answer: Some("settled".into()),
            ..Expect::default()
        },
    });
}
