//! `retry-after-honoured`, without a 429: a call that fails is not made again and again at once.

use std::collections::VecDeque;

use crate::check::prelude::*;
use crate::telegram::{Answer, Event as Said};

const SPELL: Duration = Duration::from_secs(1);
const MOST_TRIES: usize = 5;

/// The calls that have failed within the spell.
#[derive(Default)]
pub(super) struct Hammering(VecDeque<(Moment, Arc<Call>)>);

impl Checker for Hammering {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Event::Telegram(Said::CallAnswered {
            call,
            answer: Answer::Error { .. },
            ..
        }) = event
            // The ledger does not say which press or file a call is for.
            && !matches!(call.method, Method::AnswerCallbackQuery | Method::GetFile | Method::DownloadFile)
            && let Some(boot) = facts.machines.caller(call.caller)
        {
            // Any node may be the one that times the tries, and it has only its own clock.
            let spells = facts.nodes().map(|it| facts.machines.at_least(it, SPELL));
            let spell = spells.min().unwrap_or(SPELL);
            self.0.retain(|(when, _)| facts.now < when.time + spell);
            self.0.push_back((facts.moment(), call.clone()));
            let same = Vec::from_iter(self.0.iter().filter(|(_, it)| is_same(it, call)));
            require!(
                out,
                RetryAfterHonoured,
                same.len() <= MOST_TRIES,
                [same[0].0.at],
                "{} made the same failing call {} times in a second",
                facts.name(boot.node),
                same.len()
            );
        }
    }
}

fn is_same(one: &Call, other: &Call) -> bool {
    let aim = |it: &Call| {
        (
            it.caller,
            it.method,
            it.chat,
            it.topic,
            it.message,
            it.reply_to,
        )
    };
    // A new topic's name ends in a nonce.
    let name = |it: &Call| Some(it.text.as_deref()?.rsplit_once(' ')?.0.to_owned());
    aim(one) == aim(other)
        && match one.method {
            Method::CreateForumTopic => name(one) == name(other),
            _ => one.text == other.text,
        }
}
