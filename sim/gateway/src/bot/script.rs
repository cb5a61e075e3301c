//! Which parts of a scenario can be done to an ordinary bot. The rest is reported as skipped.

use super::Error;
use crate::scenario::{
    Action, Expect, FinalExpect, Network, Node, Party, Plan, Point, Scenario, Step,
};
use crate::scenario::{AnyAction as Any, FaultStep};
use crate::scenario::{TELEGRAM, node_of};
use crate::telegram::Method;

pub(super) struct Script {
    /// Without the steps that are skipped.
    pub plan: Plan,
    pub skipped: Vec<String>,
}

impl Script {
    pub fn of(scenario: &Scenario, seed: u64) -> Result<Self, Error> {
        let refuse = |cause| Err(Error::Unsuitable(format!("{}: {cause}", scenario.name())));
        if scenario.generates_steps() {
            return refuse(
                "`[traffic]` and `[chaos]` are for the gateway; use steps with `repeat`",
            );
        }
        let mut plan = scenario.plan(seed);
        if plan.setup.cluster.nodes.len() != 1 {
            return refuse("a bot is one process, so `cluster.nodes` takes one name");
        }
        let mut skipped = tables(&plan);
        plan.steps.retain(|step| {
            let mut skip = |what: &str| skipped.push(format!("{}: {what}", step.label()));
            match obstacle(step) {
                Some(obstacle) => skip(&obstacle),
                None => {
                    ignored_keys(step).for_each(|key| skip(&for_the_gateway(key)));
                    return true;
                }
            }
            false
        });
        Ok(Self { plan, skipped })
    }
}

/// The Bot API call that `point` is at, and whether it is past the effect.
pub(super) fn call_at(point: Point) -> Option<(Method, bool)> {
    let (op, after) = match point {
        Point::Before(op) => (op, false),
        Point::After(op) => (op, true),
        Point::Window(_) => return None,
    };
    Some((op.replace('-', "").parse().ok()?, after))
}

fn for_the_gateway(key: &str) -> String {
    format!("`{key}` is for the gateway")
}

fn tables(plan: &Plan) -> Vec<String> {
    let only_calls = FinalExpect {
        calls: plan.setup.expect.calls.clone(),
        ..FinalExpect::default()
    };
    let found = [
        (
            !plan.setup.gateway.is_empty(),
            "`[gateway]` is for the gateway",
        ),
        (
            plan.network != Network::default(),
            "`[network]`: latency is the real one",
        ),
        (
            plan.setup.expect != only_calls,
            "`[expect]`: only `calls` can be seen from outside a bot",
        ),
    ];
    let present = found.into_iter().filter(|(present, _)| *present);
    present.map(|(_, what)| what.into()).collect()
}

fn obstacle(step: &Step) -> Option<String> {
    if let Some(watch) = &step.trigger.watch {
        if call_at(watch.point).is_none() {
            return Some(format!("`{}` is inside the gateway", watch.point));
        }
        if watch.on == Some(Node::Follower) {
            return Some(for_the_gateway("follower"));
        }
    }
    let node = match &step.action {
        Any::Fault(FaultStep::Crash(crash)) if crash.power => {
            return Some("a real process cannot be made to lose `power`".into());
        }
        Any::Fault(FaultStep::Crash(crash)) if crash.returns.is_some() => {
            return Some("a crash with `returns` is for the gateway".into());
        }
        Any::Own(Action::Press(press)) if press.text.is_some() || press.question.is_some() => {
            return Some("a press with `text` or `question` is for the gateway".into());
        }
        Any::Own(Action::Start(start))
            if start.version.is_some() || start.bot != Default::default() =>
        {
            return Some("a start with `version` or `bot` is for the gateway".into());
        }
        Any::Fault(FaultStep::Partition(partition)) => {
            let apart = bot_side(&partition.between).is_some();
            return (!apart).then(|| "a partition must part the bot from `telegram`".into());
        }
        Any::Fault(FaultStep::Crash(crash)) => &crash.node,
        Any::Fault(FaultStep::Pause(pause)) => &pause.node,
        Any::Own(Action::Start(start)) => &start.node,
        Any::Own(Action::Stop(on)) | Any::Fault(FaultStep::Reset(on)) => &on.node,
        Any::Own(Action::Say(_))
        | Any::Own(Action::Edit(_))
        | Any::Own(Action::Press(_))
        | Any::Own(Action::Topic(_))
        | Any::Own(Action::RawUpdate(_))
        | Any::Own(Action::DuplicateUpdates(_))
        | Any::Own(Action::DropUpdates(_))
        | Any::Own(Action::UpdateIds(_))
        | Any::Own(Action::RivalPoller(_))
        | Any::Own(Action::Webhook(_))
        | Any::Own(Action::RevokeToken(_))
        | Any::Own(Action::BotRights(_))
        | Any::Own(Action::Api(_)) => return None,
        other => return Some(for_the_gateway(other.name())),
    };
    (*node == Node::Follower).then(|| for_the_gateway("follower"))
}

/// Which side of a partition the bot is on, if Telegram is on the other.
pub(super) fn bot_side(between: &[Vec<Party>; 2]) -> Option<usize> {
    let bot = |party: &Party| node_of(party).is_some_and(|node| *node != Node::Follower);
    let telegram = |party: &Party| *party == Party::named(TELEGRAM);
    let is_on = |side: usize, names: &dyn Fn(&Party) -> bool| {
        between[side].iter().any(names)
            || between[side].contains(&Party::Rest) && !between[1 - side].iter().any(names)
    };
    (0..2).find(|&side| is_on(side, &bot) && is_on(1 - side, &telegram))
}

fn ignored_keys(step: &Step) -> impl Iterator<Item = &'static str> {
    let Expect {
        runs,
        replies: _,
        repeats,
        notices,
        outcome,
        answer,
        within: _,
        after,
        buttons,
    } = step.expect.clone().unwrap_or_default();
    let say = match &step.action {
        Any::Own(Action::Say(say)) => Some(say),
        _ => None,
    };
    [
        ("agent", say.is_some_and(|it| it.agent.is_some())),
        ("chars", say.is_some_and(|it| it.chars.is_some())),
        ("as", say.is_some_and(|it| it.form != Default::default())),
        ("expect.runs", runs.is_some()),
        ("expect.repeats", repeats.is_some()),
        ("expect.notices", notices.is_some()),
        ("expect.outcome", outcome.is_some()),
        ("expect.answer", answer.is_some()),
        ("expect.after", after.is_some()),
        ("expect.buttons", buttons.is_some()),
    ]
    .into_iter()
    .filter_map(|(key, given)| given.then_some(key))
}
