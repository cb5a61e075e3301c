//! What entitles a session to end a delivery without running it, or without its retry.

use pinfall_gateway::agent::Origin;
use pinfall_gateway::protocol::{Caller, Reason};

use super::admissions::failed_transiently;
use crate::check::prelude::*;
use crate::ledger::Retry;

const AUTHORED_MESSAGE_CHARS: usize = 16_200;
const AUTHORLESS_MESSAGE_CHARS: usize = 1 << 20;
const NAME_CHARS: usize = 256;

/// A final refusal of a delivery must be true.
pub(super) fn turned_away(facts: &Facts, out: &mut Findings, asked: &Asked, refusal: Refusal) {
    let (Request::Deliver(mail), Caller::Producer(principal)) = (&*asked.request, &asked.caller)
    else {
        return;
    };
    let hex = (32..=64).contains(&mail.id.0.len())
        && mail
            .id
            .0
            .bytes()
            .all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let true_cause = match refusal {
        Refusal::InvalidParams => {
            let author = mail.author.iter().flat_map(|it| [&it.id, &it.name]);
            !hex || mail.id.0.starts_with(DeliveryId::BUS_PREFIX)
                || author.chain(&mail.category).any(|name| !is_name(name))
                || is_invalid(&mail.text, mail.author.is_some())
        }
        Refusal::PermissionDenied => {
            mail.create || !facts.setup.allowed_principals.contains(&principal.0)
        }
        Refusal::SessionClosed => facts
            .authority
            .sessions
            .values()
            .any(|session| session.name == mail.session.0 && session.closed),
        _ => return,
    };
    require!(
        out,
        CustodyKept,
        true_cause,
        [asked.sent.at],
        "delivery {} was refused as {refusal} without cause",
        Short(&mail.id.0)
    );
}

fn is_name(text: &str) -> bool {
    !text.trim().is_empty()
        && text.chars().count() <= NAME_CHARS
        && !text.contains(char::is_control)
}

fn is_invalid(text: &str, authored: bool) -> bool {
    let limit = if authored {
        AUTHORED_MESSAGE_CHARS
    } else {
        AUTHORLESS_MESSAGE_CHARS
    };
    text.trim().is_empty() || text.chars().count() > limit
}

/// Whether something entitled the session to end a delivery this way. How its turn ended is
/// judged elsewhere.
pub(super) fn has_cause(facts: &Facts, node: Node, mailbox: &Mailbox, receipt: &Receipt) -> bool {
    let session = &receipt.session;
    let closed = facts.is_closed(session);
    if let Some(last) = facts.admissions(node, session, &receipt.id).next_back() {
        let owed_a_retry = !last.is_retry() && failed_transiently(last);
        let mut later = of_session(&facts.local(node).admissions, session)
            .rev()
            .take_while(|a| a.sequence > last.sequence);
        let overtaken = later.any(|later| later.state != Progress::Queued);
        let declined = receipt.retry == Some(Retry::Declined) && (closed || overtaken);
        return !owed_a_retry || declined;
    }
    match (receipt.state, receipt.reason) {
        (DeliveryState::Refused, Some(Reason::NotSent)) => {
            facts.clients.asked(Wish::Settle(&receipt.id))
        }
        (DeliveryState::Refused, Some(Reason::InvalidParams)) => {
            let said = facts
                .update_behind(&receipt.id)
                .map(|queued| text_of(&queued.update));
            said.is_some_and(|text| text.is_none_or(|text| is_invalid(text, true)))
                || is_invalid(&receipt.input.text, false)
        }
        (DeliveryState::Refused, Some(Reason::PermissionDenied)) => match &receipt.input.origin {
            Origin::Telegram { user, .. } => !facts
                .setup
                .allowed_users
                .contains(&telegram::UserId(user.0)),
            Origin::Api { principal, .. } => !facts.setup.allowed_principals.contains(&principal.0),
        },
        (DeliveryState::Refused | DeliveryState::Cancelled, Some(Reason::SessionClosed)) => closed,
        (DeliveryState::Refused | DeliveryState::Cancelled, Some(Reason::RebindCancelled)) => {
            let mut rebinds = facts.authority.rebinds.values();
            rebinds
                .any(|rebind| rebind.session == *session && rebind.state == RebindState::Cancelled)
        }
        (DeliveryState::Ambiguous, _) => {
            mailbox.deleted || receipt.ticket.is_some_and(|ticket| ticket.claimed)
        }
        _ => false,
    }
}
