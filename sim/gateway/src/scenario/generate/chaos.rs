//! Generated faults. Most are aimed at a moment that the traffic is about to reach.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{
    aim::{Activity, Aim, WEIGHTS},
    script::{Script, Stage},
};
use crate::{
    scenario::{
        AUTHORITY, Action, FaultStep, Jump, Node, Party, Point, TELEGRAM, Trigger, Window,
        action::*,
    },
    telegram::{ApiFault, Method},
};
use pinfall_core::scenario::{Draw, fault::Loss};

pub(in crate::scenario) type Chaos = pinfall_core::scenario::Chaos<Kind>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(in crate::scenario) enum Kind {
    #[default]
    All,
    Crash,
    Pause,
    Partition,
    Reset,
    Clock,
    Disk,
    FailWrite,
    DamageRecord,
    Stop,
    Disconnect,
    DuplicateUpdates,
    DropUpdates,
    UpdateIds,
    RivalPoller,
    Webhook,
    RevokeToken,
    BotRights,
    Api,
    LostNode,
    LostDisk,
}

type Fault = fn(&mut Script, Target);

/// Faults that meet the gateway in many ways are the commonest.
const FAULTS: [(Kind, u32, Fault); 18] = [
    (Kind::Crash, 24, crash),
    (Kind::Pause, 14, pause),
    (Kind::Partition, 14, partition),
    (Kind::Api, 18, api),
    (Kind::FailWrite, 10, fail_write),
    (Kind::Disk, 6, disk),
    (Kind::Reset, 4, reset),
    (Kind::DuplicateUpdates, 4, duplicate_updates),
    (Kind::Stop, 3, stop),
    (Kind::Disconnect, 3, disconnect),
    (Kind::Clock, 2, clock),
    (Kind::UpdateIds, 2, update_ids),
    (Kind::DamageRecord, 2, damage_record),
    (Kind::RivalPoller, 2, rival_poller),
    (Kind::BotRights, 2, bot_rights),
    (Kind::DropUpdates, 1, drop_updates),
    (Kind::Webhook, 1, webhook),
    (Kind::RevokeToken, 1, revoke_token),
];

/// Some work then waits for ever, so `all` leaves them out.
const LOSSES: [(Kind, u32, Fault); 2] = [
    (Kind::LostNode, 4, lost_node),
    (Kind::LostDisk, 8, lost_disk),
];

/// A window that the traffic will reach, and the episode that reaches it.
struct Target {
    window: Window,
    aim: Aim,
}

pub(super) fn add_faults(chaos: &Chaos, stage: &mut Stage, first_id: u64) {
    let (count, faults) = chaos.choose(
        &FAULTS,
        &LOSSES,
        stage.duration,
        &mut Draw::new(stage.seed, first_id),
    );
    for number in 1..=count {
        let mut script = stage.episode(first_id + number * super::EPISODE_IDS);
        let Some(fault) = script.draw.weighted(&faults) else {
            return;
        };
        let target = target(&mut script, |_| true).expect("every run starts with an election");
        fault(&mut script, target);
    }
}

/// Draws a window first, so that rare work is hit as often as common work.
fn target(s: &mut Script, suits: impl Fn(Activity) -> bool) -> Option<Target> {
    let aims = &s.stage.aims;
    let mut windows = WEIGHTS.clone();
    windows.retain(|&(_, window)| {
        let activity = Activity::reaching(window);
        suits(activity) && aims.iter().any(|aim| aim.activity == activity)
    });
    let window = s.draw.weighted(&windows)?;
    let activity = Activity::reaching(window);
    let aims: Vec<_> = aims.iter().filter(|aim| aim.activity == activity).collect();
    Some(Target {
        window,
        aim: s.draw.pick(&aims).clone(),
    })
}

/// When a fault strikes and at which node: in a window, beside a write, or just at some time.
fn strike(s: &mut Script, Target { window, aim }: Target) -> (Trigger, Node) {
    let write = s.draw.pick(aim.activity.writes());
    let point = match s.draw.number(0, 9) {
        0..=4 => Point::Window(window.into()),
        5 | 6 => Point::Before(write.into()),
        7 => Point::After(write.into()),
        _ => {
            foresee(s, Activity::Election);
            return (Trigger::at(s.now), s.draw.pick(&[Node::Leader, Node::Any]));
        }
    };
    s.now = aim.at;
    // Sometimes the victim is the other party: the leader, or the owner, of the work at hand.
    let victim = match (s.draw.number(0, 9), aim.session) {
        (0, _) => Node::Leader,
        (1, Some(session)) if s.stage.cluster.sessions.contains_key(&session) => {
            Node::Owner(session)
        }
        _ => Node::Here,
    };
    if matches!(aim.activity, Activity::Move | Activity::Hold) {
        foresee(s, Activity::Abort);
    }
    (s.at_next(point), victim)
}

/// Lets later faults aim at the recovery from this one.
fn foresee(s: &mut Script, activity: Activity) {
    s.stage.aims.push(Aim {
        activity,
        at: s.now,
        session: None,
    });
}

fn crash(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let node = if s.draw.percent(5) { Node::All } else { node };
    let (down, power) = (s.draw.outage(), s.draw.percent(50));
    s.add_on(trigger, Crash::of(node, down, power));
}

fn lost_node(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let loss = s.draw.loss(node, Loss::Never);
    s.add_on(trigger, loss);
}

fn lost_disk(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let loss = s.draw.pick(&[Loss::Empty, Loss::Older]);
    if loss == Loss::Older {
        let earlier = Trigger::at(s.now.saturating_sub(s.draw.outage()));
        s.add_on(earlier, FaultStep::BackUp(OnNode { node: Node::All }));
    }
    let loss = s.draw.loss(node, loss);
    s.add_on(trigger, loss);
}

fn pause(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let lasts = s.draw.outage();
    s.add_on(trigger, FaultStep::Pause(Pause { node, lasts }));
}

fn partition(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let others = match s.draw.number(0, 5) {
        0 | 1 => vec![Party::Rest],
        2 => vec![Party::named(AUTHORITY)],
        3 => vec![Party::named(TELEGRAM)],
        _ => vec![Party::Node(Node::All)],
    };
    let mut between = [vec![Party::Node(node)], others];
    if s.draw.percent(50) {
        between.reverse();
    }
    let (lasts, one_way) = (s.draw.outage(), s.draw.percent(30));
    s.add_on(
        trigger,
        FaultStep::Partition(Partition {
            between,
            lasts,
            one_way,
        }),
    );
}

fn reset(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    s.add_on(trigger, FaultStep::Reset(OnNode { node }));
}

fn disk(s: &mut Script, target: Target) {
    let (trigger, node) = strike(s, target);
    let fault = s.draw.pick(DiskFault::VARIANTS);
    let shared = fault != DiskFault::CorruptReceipt && s.draw.percent(40);
    let target = if shared {
        Party::named(AUTHORITY)
    } else {
        Party::Node(node)
    };
    let lasts = Some(s.draw.outage() / 2);
    s.add_on(
        trigger,
        Action::Disk(Disk {
            target,
            fault,
            lasts,
        }),
    );
}

fn fail_write(s: &mut Script, Target { aim, .. }: Target) {
    let point = Point::Before(s.draw.pick(aim.activity.writes()).into());
    let applied = s.draw.percent(45);
    let reappears = !applied && s.draw.percent(50);
    let fail = FaultStep::FailWrite(FailWrite { applied, reappears });
    let step = s.add_on(Trigger::at(aim.at).when(point), fail);
    // Only a restart brings such a commit back, and only until the next one.
    if reappears && s.draw.percent(60) {
        let (delay, down, power) = (s.draw.millis(1, 200), s.draw.outage(), s.draw.percent(30));
        let owner = aim
            .session
            .filter(|it| s.stage.cluster.sessions.contains_key(it));
        let node = owner
            .filter(|_| s.draw.percent(70))
            .map_or(Node::All, Node::Owner);
        s.add_on(Trigger::after(step, delay), Crash::of(node, down, power));
    }
}

fn api(s: &mut Script, _: Target) {
    let aim = target(s, |activity| !activity.methods().is_empty()).map(|target| target.aim);
    let method = s.draw.pick(
        aim.as_ref()
            .map_or(&[Method::GetUpdates], |aim| aim.activity.methods()),
    );
    s.now = aim.map_or(s.now, |aim| aim.at);
    let fault = s.draw.pick(&[
        ApiFault::Refused,
        ApiFault::Rejected,
        ApiFault::Hang,
        ApiFault::LostResponse,
        ApiFault::Truncated,
        ApiFault::LateEffect,
        ApiFault::ServerError,
        ApiFault::ServerErrorAfterEffect,
        ApiFault::Flood,
        ApiFault::FloodAfterEffect,
    ]);
    let floods = matches!(fault, ApiFault::Flood | ApiFault::FloodAfterEffect);
    let retry_after = floods.then(|| Duration::from_secs(s.draw.pick(&[1, 3, 8, 30])));
    let (skip, count) = (s.draw.pick(&[0, 0, 0, 1]), s.draw.pick(&[1, 1, 1, 2, 4]));
    s.add(Action::Api(Api {
        method,
        fault,
        skip,
        count,
        retry_after,
    }));
    if method == Method::GetUpdates && count > 1 {
        let after = s.draw.seconds(4, 12);
        look(s, after);
    }
}

/// An operator asks every node for its status.
fn look(s: &mut Script, after: Duration) {
    let (node, json) = (Node::All, r#"{"operator": "status"}"#.into());
    s.now += after;
    s.add(Action::RawRequest(RawRequest {
        node,
        from: None,
        json,
    }));
}

fn stop(s: &mut Script, Target { aim, .. }: Target) {
    let node = s.some_node();
    s.now = aim.at;
    s.wait_millis(0, 500);
    s.add(Action::Stop(OnNode { node: node.clone() }));
    s.wait_seconds(2, 35);
    s.add(Action::Start(Start {
        node,
        version: None,
        bot: Bot::Same,
    }));
}

/// Likeliest to bite while the node is looking for a leader, so it often follows an election.
fn disconnect(s: &mut Script, _: Target) {
    if s.draw.percent(60)
        && let Some(Target { aim, .. }) = target(s, |activity| activity == Activity::Election)
    {
        s.now = aim.at;
        s.wait_seconds(0, 10);
    }
    let node = Some(s.some_node());
    for command in [OperatorCommand::Disconnect, OperatorCommand::Connect] {
        s.add(Action::Operator(Operator {
            command,
            session: None,
            node: node.clone(),
            choice: None,
            text: None,
        }));
        let after = s.draw.seconds(3, 20);
        look(s, after / 2);
        s.now += after / 2;
    }
}

fn clock(s: &mut Script, _: Target) {
    let (jump, drift) = match s.draw.percent(60) {
        true => (
            Some(Jump {
                backward: s.draw.percent(50),
                by: s.draw.seconds(1, 3600),
            }),
            None,
        ),
        false => (None, Some(s.draw.pick(&[0.5, 0.9, 1.1, 2.0]))),
    };
    s.add(FaultStep::Clock(Clock {
        node: Node::Any,
        jump,
        drift,
    }));
}

fn damage_record(s: &mut Script, _: Target) {
    if s.stage.cluster.sessions.is_empty() {
        return;
    }
    let others: Vec<_> = s
        .stage
        .cluster
        .sessions
        .keys()
        .filter(|other| **other != s.session)
        .cloned()
        .collect();
    let (fault, with) = match !others.is_empty() && s.draw.percent(60) {
        true => (RecordFault::Collision, Some(s.draw.pick(&others))),
        false => (
            s.draw
                .pick(&[RecordFault::Unversioned, RecordFault::Malformed]),
            None,
        ),
    };
    let written_in = with.clone().unwrap_or_else(|| s.session.clone());
    s.add(Action::DamageRecord(DamageRecord {
        session: s.session.clone(),
        fault,
        with,
    }));
    s.session = written_in;
    s.wait_millis(0, 1500);
    s.say(None);
}

fn duplicate_updates(s: &mut Script, _: Target) {
    let count = s.draw.number(1, 8);
    s.add(Action::DuplicateUpdates(Updates { count }));
}

fn drop_updates(s: &mut Script, Target { aim, .. }: Target) {
    s.now = aim.at;
    let count = s.draw.number(1, 3);
    s.add(Action::DropUpdates(Updates { count }));
}

fn update_ids(s: &mut Script, _: Target) {
    let restart = s.draw.pick(IdRestart::VARIANTS);
    s.add(Action::UpdateIds(UpdateIds { restart }));
}

fn rival_poller(s: &mut Script, _: Target) {
    let (lasts, confirms) = (s.draw.outage(), s.draw.percent(30));
    s.add(Action::RivalPoller(RivalPoller { lasts, confirms }));
    look(s, lasts / 2);
}

fn webhook(s: &mut Script, _: Target) {
    let lasts = s.draw.outage();
    s.add(Action::Webhook(Lasting { lasts }));
    look(s, lasts / 2);
}

fn revoke_token(s: &mut Script, Target { aim, .. }: Target) {
    s.now = aim.at;
    let lasts = s.draw.outage();
    s.add(Action::RevokeToken(Lasting { lasts }));
    look(s, lasts / 2);
}

fn bot_rights(s: &mut Script, Target { aim, .. }: Target) {
    s.now = aim.at;
    let lost = s.draw.pick(&[
        LostRights::Admin,
        LostRights::Admin,
        LostRights::Send,
        LostRights::All,
    ]);
    let lasts = s.draw.outage();
    s.add(Action::BotRights(BotRights { lost, lasts }));
}
