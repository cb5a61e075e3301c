//! `[traffic]` and `[chaos]`: steps that the seed makes up.

use std::time::Duration;

use pinfall_core::{
    scenario::{
        self as core, Chaos, Count, Draw, FIRST_GENERATED_ID, Node, Point, StepId, Trigger, Watch,
        general_chaos::Kind as General,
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

fn general(kind: General, draw: &mut Draw) -> core::Action<Action> {
    kind.make(Node::All, draw).into()
}

const FAULTS: [(Kind, u32, MakeFault); 6] = [
    (Kind::Crash, 8, |draw| general(General::Crash, draw)),
    (Kind::Pause, 2, |draw| general(General::Pause, draw)),
    (Kind::Partition, 3, |draw| general(General::Partition, draw)),
    (Kind::Reset, 2, |draw| general(General::Reset, draw)),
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
    (Kind::Clock, 2, |draw| general(General::Clock, draw)),
    (Kind::Disk, 2, |draw| general(General::Disk, draw)),
];

pub fn add_steps(
    plan: &mut Plan,
    traffic: Option<&Traffic>,
    chaos: Option<&Chaos<Kind>>,
    seed: u64,
) {
    let mut steps = Vec::new();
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
        let trigger = Trigger::drawn(plan.duration, None, &mut draw);
        steps.push(Step {
            expect: Some(expect).filter(|it| !core::is_default(it)),
            ..Step::generated(StepId(id), trigger, core::Action::Own(Action::Say(say)))
        });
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
            let trigger = Trigger::drawn(plan.duration, watch, &mut draw);
            steps.push(Step::generated(StepId(id), trigger, fault(&mut draw)));
        }
    }
    plan.add_by_time(steps);
}
