//! Makes generated steps more awkward than their generator does, for `explore`.

use std::time::Duration;

use pinfall_core::scenario::Draw;
use strum::VariantArray;

use super::{AnyAction, EPISODE_IDS, Node, Person, Plan, Point, SessionName, action::*, edit};
use crate::telegram::{Form, Method};

const COMMANDS: &[&str] = &[
    "/stop",
    "/stop@bot",
    "/status",
    "/continue",
    "/help",
    "/new",
    "/new ../up",
    "/restore",
    "/restore nobody",
];

pub(crate) fn vary(action: &mut Action, draw: &mut Draw) {
    match action {
        Action::Deliver(deliver) if draw.percent(25) => match draw.number(0, 3) {
            0 => deliver.id = awkward(&deliver.id, draw),
            1 => deliver.text = awkward(&deliver.text, draw),
            2 => deliver.create = true,
            _ => deliver.from = Some("other-producer".into()),
        },
        Action::Say(say) if say.text.starts_with('/') => say.text = draw.pick(COMMANDS).into(),
        Action::Write(write) => match draw.percent(50) {
            true => write.text = draw.pick(COMMANDS).into(),
            false => (write.place, write.from) = (draw.pick(Elsewhere::VARIANTS), None),
        },
        // Without its photo, one that has no caption would be a message that nobody can send.
        Action::Say(say) if !say.text.is_empty() && draw.percent(30) => match draw.number(0, 3) {
            0 => say.from = Some(Person::from("colleague")),
            1 => say.chars = Some(draw.pick(&[2049, 4096, 4097])),
            _ => say.form = draw.pick(Form::VARIANTS),
        },
        Action::Say(Say { agent, .. }) | Action::Deliver(Deliver { agent, .. }) => {
            vary_agent(agent.get_or_insert_default(), draw)
        }
        Action::Retitle(retitle) if draw.percent(60) => {
            retitle.title = awkward(&retitle.title, draw)
        }
        Action::Press(press) => match draw.number(0, 3) {
            0 => press.times = draw.number(1, 3),
            1 => press.from = Some(Person::from("colleague")),
            2 => press.text = press.text.as_deref().map(|text| awkward(text, draw)),
            _ => press.stale = !press.stale,
        },
        Action::Import(import) => {
            import.count += draw.number(0, 4);
            import.claimed = draw.pick(&[0, 1, import.count]);
        }
        Action::Drain(drain) => match draw.percent(50) {
            true => drain.version = Some(draw.number(1, 2)),
            false => drain.then_restart = false,
        },
        Action::Start(start) => start.version = Some(2),
        Action::Api(api) => {
            api.count = draw.pick(&[1, 2, 3, 10]);
            api.retry_after = api
                .retry_after
                .map(|_| Duration::from_secs(draw.pick(&[2, 20, 60, 120])));
        }
        Action::BotRights(rights) => rights.lost = draw.pick(LostRights::VARIANTS),
        Action::Retitle(Retitle { session, .. })
        | Action::Topic(Topic { session, .. })
        | Action::Close(OnSession { session })
        | Action::Detach(OnSession { session })
        | Action::Attach(OnSession { session })
        | Action::Operator(Operator {
            session: Some(session),
            ..
        }) => *action = meddling(session.clone(), draw),
        _ => {}
    }
}

/// Anything that a user can do to a session's topic, or an operator to the session.
fn meddling(session: SessionName, draw: &mut Draw) -> Action {
    use OperatorCommand::*;
    if draw.percent(50) {
        let change = draw.pick(TopicChange::VARIANTS);
        let title = (change == TopicChange::Rename).then(|| format!("mine {}", draw.number(0, 99)));
        return Action::Topic(Topic {
            session,
            change,
            title,
            from: None,
        });
    }
    Action::Operator(Operator {
        command: draw.pick(&[
            Discard,
            Resend,
            Cancel,
            Answer,
            RebuildReceipt,
            ReleaseClaim,
            RetryArchive,
            LiftQuarantine,
            Delete,
            Unsubscribe,
            Subscribe,
        ]),
        session: Some(session),
        node: None,
        choice: None,
        text: None,
    })
}

fn vary_agent(agent: &mut Agent, draw: &mut Draw) {
    if let Some(asks) = agent.asks.as_mut().filter(|_| draw.percent(70)) {
        return vary_question(asks, draw);
    }
    match draw.number(0, 9) {
        0..=2 => agent.takes = Some(draw.outage()),
        3 => agent.reply_chars = Some(draw.pick(&[0, 4097, 9000, 20_000])),
        4 => agent.conversation = Some(draw.pick(Conversation::VARIANTS)),
        5 => agent.markdown = true,
        // Nobody answers it, and the gateway must refuse the last two.
        6 => {
            let choices: &[&str] = draw.pick(&[&["yes", "no"][..], &["yes"], &["yes", "yes"], &[]]);
            agent.asks.get_or_insert(Asks {
                choices: choices.iter().map(|&it| it.into()).collect(),
                ..Asks::default()
            });
        }
        _ => {
            agent.fails = Some(draw.pick(&[
                AgentFailure::Transient,
                AgentFailure::Transient,
                AgentFailure::Permanent,
            ]));
            agent.fails_times = Some(draw.number(1, 2));
            agent.takes.get_or_insert(draw.millis(10, 3000));
        }
    }
}

fn vary_question(asks: &mut Asks, draw: &mut Draw) {
    match draw.number(0, 6) {
        0 => asks.deadline = Some(draw.outage()),
        1 => asks.default = asks.choices.last().cloned(),
        2 => asks.typed = asks.choices.last().cloned(),
        3 => asks.chars = Some(draw.pick(&[4000, 4096, 9000])),
        4 => asks.audience = Some("on-call".into()),
        5 => asks.again = 1,
        _ => asks.live = !asks.live,
    }
}

/// Moves one episode into another's session. Generated episodes that ruin a session each have their own.
pub(crate) fn entangle(plan: &mut Plan, draw: &mut Draw) {
    let named = plan.steps.iter().flat_map(|step| {
        let sessions = edit::sessions_of(step).into_iter();
        sessions.map(|session| (1, (step.id.0 / EPISODE_IDS, session)))
    });
    let named = Vec::from_iter(named);
    let (Some((episode, from)), Some((_, to))) = (draw.weighted(&named), draw.weighted(&named))
    else {
        return;
    };
    for step in &mut plan.steps {
        if step.id.0 / EPISODE_IDS != episode {
            continue;
        }
        let rename = |session: &mut SessionName| {
            if *session == from {
                *session = to.clone();
            }
        };
        for node in step.nodes_mut() {
            if let Node::Owner(session) = node {
                rename(session);
            }
        }
        if let AnyAction::Own(action) = &mut step.action {
            action.sessions_mut().into_iter().for_each(rename);
        }
    }
}

/// Blank, too long, or with characters that mean something elsewhere.
fn awkward(text: &str, draw: &mut Draw) -> String {
    match draw.number(0, 4) {
        0 => " ".into(),
        1 => format!("{text}{}", "x".repeat(draw.pick(&[130, 300, 5000]))),
        2 => format!("../{text}"),
        3 => format!("{text} 🦀\n'\""),
        _ => text.to_uppercase(),
    }
}

/// A fault of Telegram's hits the very call that a process is about to make.
pub(crate) fn fit(fault: &mut Action, point: Point) -> bool {
    let Action::Api(api) = fault else { return true };
    let Point::Before(operation) = point else {
        return false;
    };
    let method = operation.replace('-', "").parse::<Method>();
    method
        .map(|method| (api.method, api.skip) = (method, 0))
        .is_ok()
}
