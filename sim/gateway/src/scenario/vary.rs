//! Makes generated steps more awkward than their generator does, for `explore`.

use std::time::Duration;

use pinfall_core::scenario::Draw;
use strum::VariantArray;

use super::{Person, Point, action::*};
use crate::telegram::Method;

pub(crate) fn vary(action: &mut Action, draw: &mut Draw) {
    match action {
        Action::Deliver(deliver) if draw.percent(25) => match draw.number(0, 2) {
            0 => deliver.id = awkward(&deliver.id, draw),
            1 => deliver.text = awkward(&deliver.text, draw),
            _ => deliver.from = Some("other-producer".into()),
        },
        Action::Say(say) if draw.percent(15) => match draw.number(0, 1) {
            0 => say.from = Some(Person::from("colleague")),
            _ => say.chars = Some(draw.pick(&[2049, 4096, 4097])),
        },
        Action::Say(Say { agent, .. }) | Action::Deliver(Deliver { agent, .. }) => {
            vary_agent(agent.get_or_insert_default(), draw)
        }
        Action::Retitle(retitle) => retitle.title = awkward(&retitle.title, draw),
        Action::Press(press) => press.times = draw.number(1, 3),
        Action::Import(import) => import.count += draw.number(1, 4),
        Action::Drain(drain) => match draw.percent(50) {
            true => drain.version = Some(draw.number(1, 2)),
            false => drain.then_restart = false,
        },
        Action::Operator(operator) if operator.session.is_some() => {
            use OperatorCommand::*;
            operator.command = draw.pick(&[
                Discard,
                Resend,
                Cancel,
                ReleaseClaim,
                RetryArchive,
                Delete,
                Unsubscribe,
                Subscribe,
            ]);
        }
        Action::Api(api) => {
            api.count = draw.pick(&[1, 2, 3, 10]);
            api.retry_after = api
                .retry_after
                .map(|_| Duration::from_secs(draw.pick(&[2, 20, 60, 120])));
        }
        Action::BotRights(rights) => rights.lost = draw.pick(LostRights::VARIANTS),
        _ => {}
    }
}

fn vary_agent(agent: &mut Agent, draw: &mut Draw) {
    match draw.number(0, 5) {
        0..=2 => agent.takes = Some(draw.outage()),
        3 => agent.reply_chars = Some(draw.pick(&[0, 4097, 9000])),
        _ => {
            agent.fails = Some(draw.pick(&[
                AgentFailure::Transient,
                AgentFailure::Transient,
                AgentFailure::Permanent,
            ]));
            agent.fails_times = Some(draw.number(1, 2));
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
