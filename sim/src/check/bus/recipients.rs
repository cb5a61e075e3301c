//! `right-recipient`: input reaches the session it was meant for, and output that session's topic.

use pinfall_gateway::agent::Origin;
use pinfall_gateway::protocol::Caller;

use crate::check::prelude::*;

pub(super) struct Recipients;

impl Checker for Recipients {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, entry) in written(&tx.journal) {
            match old.and_then(|old| Some((old.at, old.session.as_ref()?))) {
                Some((at, first)) if entry.session.as_ref() != Some(first) => {
                    let history = facts
                        .clients
                        .history(first, &facts.delivery_of(entry.sequence));
                    let refused = history
                        .ending
                        .as_ref()
                        .is_some_and(|(r, _)| r.state == DeliveryState::Refused);
                    require!(
                        out,
                        RightRecipient,
                        refused,
                        [at],
                        "update {} was taken from {first}, which had not refused it",
                        entry.update_id
                    );
                }
                Some(_) => {}
                None => routed(facts, out, entry),
            }
        }
        for admission in tx.admitted() {
            match sequence_in(&admission.delivery) {
                Some(sequence) => from_telegram(facts, out, admission, sequence),
                None => from_producer(facts, out, admission),
            }
        }
        for (old, call) in written(&tx.calls) {
            let issued = call.state == CallState::Issued
                && old.is_none_or(|old| old.attempt != call.attempt);
            if issued
                && let Some(intent) = facts
                    .sends
                    .get(&call.request)
                    .and_then(|s| s.intent.as_ref())
            {
                let wrong = misdirection(facts, call, &intent.purpose);
                require!(
                    out,
                    RightRecipient,
                    wrong.is_none(),
                    [
                        intent.at,
                        facts.session(&call.session).map(|session| session.at)
                    ],
                    "call {} was issued although {}",
                    Short(&call.request),
                    wrong.unwrap_or_default()
                );
            }
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Some((entry, message)) = facts.output_posted(event) else {
            return;
        };
        if let Some(queued) = facts.update_behind(&entry.delivery)
            && let Some(asked_in) = queued.update.place
        {
            // Only a session that has left the topic may answer somewhere else.
            let left = facts
                .route_from(asked_in)
                .is_none_or(|record| record.session != entry.session);
            require!(
                out,
                RightRecipient,
                message.place == asked_in || left,
                [queued.queued.at],
                "{}'s {} to update {} went to another topic",
                entry.session,
                entry.kind,
                queued.update.id
            );
        }
    }
}

/// Routes by topic are `safe-routing`'s to judge.
fn routed(facts: &Facts, out: &mut Findings, entry: &JournalEntry) {
    let (Some(session), Some(queued)) = (&entry.session, facts.chat.journaled(entry.sequence))
    else {
        return;
    };
    let (update, id) = (&queued.update, entry.update_id);
    require!(
        out,
        RightRecipient,
        facts.is_authorised(update) != Some(false),
        [queued.queued.at],
        "update {id} is from a stranger, yet was routed to {session}"
    );
    let Some(place) = update.place else { return };
    let meant = match entry.route {
        Some(Route::Topic) => true,
        Some(Route::Rebind) => facts.authority.rebinds.values().any(|rebind| {
            rebind.session == *session && self::place(rebind.chat, rebind.new_topic) == place
        }),
        Some(Route::Message) => match update.content {
            Content::Edit { message, .. } | Content::Press { message, .. } => {
                let owned = facts.authority.messages.get(&(place.chat, message));
                owned.is_some_and(|owned| owned.session == *session)
            }
            _ => false,
        },
        None => false,
    };
    require!(
        out,
        RightRecipient,
        meant,
        [queued.queued.at],
        "update {id} was routed to {session}, which has no claim on its topic"
    );
}

fn from_telegram(facts: &Facts, out: &mut Findings, admission: &Admission, sequence: i64) {
    let (session, input) = (&admission.session, &admission.input);
    // A retry can outlive its journal row's tombstone.
    if !admission.is_retry() {
        let entry = facts.authority.journal.get(&sequence);
        let routed_here = entry.is_some_and(|entry| entry.session.as_ref() == Some(session));
        require!(
            out,
            RightRecipient,
            routed_here,
            [entry.map(|entry| entry.at)],
            "{session} admitted journal row {sequence}, which was not routed to it"
        );
    }
    let Some(queued) = facts.chat.journaled(sequence) else {
        return;
    };
    let (update, setup) = (&queued.update, &facts.setup);
    let sender = match &input.origin {
        Origin::Telegram { chat, user, .. } => Some((ChatId(chat.0), telegram::UserId(user.0))),
        Origin::Api { .. } => None,
    };
    let allowed = sender.is_some_and(|(chat, user)| {
        setup.allowed_chats.contains(&chat)
            && setup.allowed_users.contains(&user)
            && update.from.is_none_or(|from| from == user)
    });
    require!(
        out,
        RightRecipient,
        allowed,
        [queued.queued.at],
        "{session} admitted update {}, whose sender is a stranger or is misreported",
        update.id
    );
    let faithful = match text_of(update) {
        // The command that starts a rebind is not part of the message that it carries.
        Some(text) if admission.rebind.is_some() || text.starts_with("/restore") => {
            text.contains(&input.text)
        }
        Some(text) => text == input.text,
        None => update.content == Content::Raw,
    };
    require!(
        out,
        RightRecipient,
        faithful,
        [queued.queued.at],
        "{session} admitted {}, which is not what update {} says",
        Quoted(&input.text),
        update.id
    );
}

fn from_producer(facts: &Facts, out: &mut Findings, admission: &Admission) {
    let (session, input) = (&admission.session, &admission.input);
    let id = Short(&admission.delivery.0);
    let Origin::Api { principal, author } = &input.origin else {
        return require!(
            out,
            RightRecipient,
            false,
            [],
            "{session} admitted a Telegram message as delivery {id}, which no journal row derives"
        );
    };
    require!(
        out,
        RightRecipient,
        facts.setup.allowed_principals.contains(&principal.0),
        [],
        "{session} admitted delivery {id} from {principal}, who is not allowed"
    );
    let sent = facts
        .clients
        .requests
        .values()
        .rev()
        .any(|asked| match &*asked.request {
            Request::Deliver(mail) => {
                mail.id == admission.delivery
                    && mail.session.as_str() == session.name()
                    && mail
                        .expect
                        .as_ref()
                        .is_none_or(|expected| expected == session)
                    && (&mail.text, &mail.author) == (&input.text, author)
                    && matches!(&asked.caller, Caller::Producer(caller) if caller == principal)
            }
            _ => asked
                .ticket(&admission.delivery)
                .is_some_and(|(to, ticket)| {
                    to == session && ticket.text == input.text && !ticket.claimed
                }),
        });
    require!(
        out,
        RightRecipient,
        sent,
        [],
        "{session} admitted delivery {id}, {}, which nobody sent it",
        Quoted(&input.text)
    );
}

/// What was wrong with a call at the instant it was issued, if anything.
fn misdirection(facts: &Facts, call: &CallRecord, purpose: &Purpose) -> Option<&'static str> {
    let target = Place {
        chat: call.chat,
        topic: call.topic,
    };
    let Some(session) = facts.session(&call.session) else {
        return Some("its session does not exist");
    };
    let live = facts
        .live_record(&call.session)
        .filter(|record| record.place() == target);
    let unless = |holds: bool, wrong| (!holds).then_some(wrong);
    let elsewhere = "it does not go to its session's live topic";
    match purpose {
        Purpose::Outbox(entry) => {
            let key = (entry.session.clone(), entry.sequence);
            let at_owner = facts
                .owner(&call.session)
                .and_then(|owner| facts.local(owner).outbox.get(&key));
            unless(!session.closed, "its session is closed")
                .or(unless(
                    at_owner.is_some(),
                    "its session's owner has no such output",
                ))
                .or(unless(live.is_some(), elsewhere))
                .or(unless(
                    live.is_some_and(|record| record.binding == entry.binding),
                    "it was made for an earlier binding",
                ))
        }
        Purpose::Claim(nonce) => {
            let claim = facts.authority.claims.get(nonce)?;
            let current = claim.state == ClaimState::Open && claim.epoch == session.fence;
            unless(current && !session.closed, "its claim is no longer current").or(unless(
                call.chat == facts.setup.chat,
                "it names another chat than the forum",
            ))
        }
        Purpose::Header(record) => {
            unless(live.is_some_and(|live| live.record == *record), elsewhere)
        }
        Purpose::Part(_) | Purpose::Note if call.topic.is_none() => unless(
            call.chat != facts.setup.chat && facts.setup.allowed_chats.contains(&call.chat),
            "it goes to a chat that is no audience",
        ),
        Purpose::Part(_) => unless(
            live.is_some() || facts.was_damaged(&call.session),
            elsewhere,
        ),
        Purpose::Note => unless(
            facts
                .records_at(target)
                .any(|record| record.session == call.session)
                || facts.was_damaged(&call.session),
            "it goes to another session's topic",
        ),
    }
}
