//! `[traffic]` and `[chaos]`: steps that the seed makes up.

use std::time::Duration;

use pinfall_core::{
    scenario::{
        self as core, Armed, Chaos, Count, Draw, FIRST_GENERATED_ID, Node, Point, Span, StepId,
        Trigger, Watch, general_chaos,
    },
    world::disk::FileOperation,
};
use pinfall_telegram::{
    ApiFault, Method,
    steps::{Api, Updates},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Plan, Step,
    format::{CALLS, Expect},
};
use crate::action::{Action, Say};

/// Generated faults have ids from here on, and traffic has those below.
const CHAOS_IDS: u64 = 2 * FIRST_GENERATED_ID;
/// How long a generated fault waits for the point that it aims at, before it fires anyway.
const PATIENCE: Duration = Duration::from_secs(10);

/// Messages at times that the seed draws. In their texts, `{n}` stands for each one's number.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    pub messages: u32,
    /// By default `message {n}`.
    text: Option<String>,
    /// As in a step's `expect`.
    replies: Option<Count>,
    contains: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    All,
    Crash,
    Pause,
    Partition,
    Reset,
    Api,
    DuplicateUpdates,
    Clock,
    Disk,
}

type MakeFault = fn(&mut Draw) -> core::Action<Action>;

const FAULTS: [(Kind, u32, MakeFault); 6] = [
    (Kind::Crash, 8, |draw| {
        general_chaos::Kind::Crash.make(Node::All, draw).into()
    }),
    (Kind::Pause, 2, |draw| {
        general_chaos::Kind::Pause.make(Node::All, draw).into()
    }),
    (Kind::Partition, 3, |draw| {
        general_chaos::Kind::Partition.make(Node::All, draw).into()
    }),
    (Kind::Reset, 2, |draw| {
        general_chaos::Kind::Reset.make(Node::All, draw).into()
    }),
    (Kind::Api, 5, |draw| {
        use ApiFault::*;
        let fault = draw.pick(&[
            Refused,
            Hang,
            LostResponse,
            Truncated,
            ServerError,
            ServerErrorAfterEffect,
            Flood,
        ]);
        let method = draw.pick(&[Method::GetUpdates, Method::SendMessage]);
        core::Action::Own(Action::Api(Api {
            method,
            fault,
            skip: 0,
            count: 1,
            retry_after: None,
        }))
    }),
    (Kind::DuplicateUpdates, 2, |draw| {
        core::Action::Own(Action::DuplicateUpdates(Updates {
            count: draw.number(1, 3),
        }))
    }),
];

/// Few bots promise to survive these, so `all` leaves them out.
const NAMED_ONLY: [(Kind, u32, MakeFault); 2] = [
    (Kind::Clock, 2, |draw| {
        general_chaos::Kind::Clock.make(Node::All, draw).into()
    }),
    (Kind::Disk, 2, |draw| {
        general_chaos::Kind::Disk.make(Node::All, draw).into()
    }),
];

pub fn add_steps(
    plan: &mut Plan,
    traffic: Option<&Traffic>,
    chaos: Option<&Chaos<Kind>>,
    seed: u64,
) {
    let whole_run = Span {
        min: plan.duration / 20,
        max: plan.duration,
    };
    let mut steps = Vec::new();
    let mut add = |id, at, watch, action, expect| {
        steps.push((
            at,
            Step {
                optional: true,
                expect,
                ..Step::new(
                    StepId(id),
                    Trigger {
                        armed: Armed::At(at),
                        watch,
                    },
                    action,
                )
            },
        ))
    };
    let sessions = Vec::from_iter(plan.setup.cluster.sessions.keys());
    for (traffic, number) in traffic
        .into_iter()
        .flat_map(|it| (1..=it.messages).map(move |number| (it, number)))
    {
        let id = FIRST_GENERATED_ID + u64::from(number);
        let (mut draw, numbered) = (Draw::new(seed, id), |text: &str| {
            text.replace("{n}", &number.to_string())
        });
        let say = Say {
            session: draw.pick(&sessions).clone(),
            text: numbered(traffic.text.as_deref().unwrap_or("message {n}")),
            from: None,
        };
        let expect = Expect {
            replies: traffic.replies,
            contains: Vec::from_iter(traffic.contains.as_deref().map(numbered)),
            within: None,
        };
        add(
            id,
            draw.within(whole_run),
            None,
            core::Action::Own(Action::Say(say)),
            Some(expect).filter(|it| !core::is_default(it)),
        );
    }
    if let Some(chaos) = chaos {
        let (count, faults) = chaos.choose(
            &FAULTS,
            &NAMED_ONLY,
            plan.duration,
            &mut Draw::new(seed, CHAOS_IDS),
        );
        let common = [
            CALLS[&Method::SendMessage].as_str(),
            CALLS[&Method::GetUpdates].as_str(),
            FileOperation::Write.into(),
            FileOperation::Sync.into(),
        ];
        for id in (1..=count).map(|number| CHAOS_IDS + number) {
            let mut draw = Draw::new(seed, id);
            let Some(fault) = draw.weighted(&faults) else {
                break;
            };
            let point = draw.pick(&[Point::Before, Point::After])(draw.pick(&common));
            let watch = draw.percent(70).then(|| Watch {
                point,
                nth: draw.number(1, 2),
                on: None,
                fallback: Some(PATIENCE),
            });
            add(id, draw.within(whole_run), watch, fault(&mut draw), None);
        }
    }
    steps.sort_by_key(|(at, _)| *at);
    plan.steps.extend(steps.into_iter().map(|(_, step)| step));
}
