//! `one-topic-per-session` and `no-untracked-topic`: creating topics, and keeping track of them.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Topics {
    /// Topics that Telegram created for each session, those before a 429 aside.
    created: BTreeMap<SessionId, Vec<Index>>,
    /// How often each session left a topic, or had a claim released by an operator.
    fresh_starts: BTreeMap<SessionId, usize>,
}

impl Checker for Topics {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Telegram(telegram::Event::TopicCreated {
            by: Actor::Bot { call, .. },
            topic,
            name,
            ..
        }) = event
        else {
            return;
        };
        out.saw("topics-created");
        let claim = claim_named(facts, name);
        require!(
            out,
            NoUntrackedTopic,
            claim.is_some(),
            [facts.chat.calls.get(call).map(|call| call.at)],
            "the bot created topic {topic}, whose title ends with no stored claim's nonce"
        );
        let Some(claim) = claim else { return };
        let effect = facts
            .sends
            .behind(*call)
            .and_then(|(_, send)| send.effects.last());
        if !effect.is_some_and(|effect| effect.before_flood) {
            let created = self.created.entry(claim.session.clone()).or_default();
            let allowed = 1 + self.fresh_starts.get(&claim.session).unwrap_or(&0);
            require!(
                out,
                OneTopicPerSession,
                created.len() < allowed,
                [created.last().copied(), claim.born.at],
                "Telegram created topic {topic} for {}, which makes {} where {allowed} would do",
                claim.session,
                created.len() + 1
            );
            created.push(facts.index);
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let released =
            became(&tx.claims, |claim| claim.state == ClaimState::Released).filter(|claim| {
                facts
                    .clients
                    .asked(Instruction::ReleaseClaim(&claim.session))
            });
        let unsubscribed =
            updated(&tx.sessions).filter(|(old, new)| old.subscribed && !new.subscribed);
        for session in released
            .map(|claim| &claim.session)
            .chain(unsubscribed.map(|(_, new)| &new.session))
        {
            *self.fresh_starts.entry(session.clone()).or_default() += 1;
        }
        for record in became(&tx.topics, Topic::is_active) {
            let others = || {
                facts
                    .authority
                    .topics
                    .values()
                    .filter(|other| other.record != record.record)
            };
            let twin =
                others().find(|other| other.session == record.session && facts.is_live(other));
            require!(
                out,
                OneTopicPerSession,
                twin.is_none(),
                [twin.map(|twin| twin.at)],
                "{} has two live topics",
                record.session
            );
            let rival = others().find(|other| {
                other.place() == record.place() && other.lifecycle != Lifecycle::Quarantined
            });
            require!(
                out,
                OneTopicPerSession,
                rival.is_none(),
                [rival.map(|rival| rival.at)],
                "{} was given topic {}, which another record holds",
                record.session,
                record.topic
            );
        }
        for record in inserted(&tx.topics).filter(|record| record.origin == Maker::Gateway) {
            let made = facts
                .chat
                .topics
                .get(&record.place())
                .filter(|topic| topic.by_bot);
            let own = made
                .and_then(|topic| claim_named(facts, &topic.first_name))
                .is_some_and(|c| c.session == record.session);

            require!(
                out,
                NoUntrackedTopic,
                own || facts.clients.asked(Instruction::BindClaim(record.topic)),
                [made.map(|topic| topic.at)],
                "{} recorded topic {} as its own, but the bot did not create that for it",
                record.session,
                record.topic
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for claim in open_claims(facts) {
            owe!(
                owed,
                OneTopicPerSession,
                [claim.born.at],
                "{}'s claim on a topic is still open",
                claim.session
            );
        }
        for session in facts
            .authority
            .sessions
            .values()
            .filter(|s| !s.closed && s.subscribed)
        {
            if facts.live_record(&session.session).is_none() {
                owe!(
                    owed,
                    OneTopicPerSession,
                    [session.born.at, session.at],
                    "{} has no live topic",
                    session.session
                );
            }
        }
        for (place, topic) in facts.chat.topics.iter().filter(|(_, topic)| topic.by_bot) {
            let Some(id) = place.topic else { continue };
            let revealed = facts.chat.service_is_journaled(place.chat, MessageId(id.0));
            let repaired = || {
                claim_named(facts, &topic.first_name)
                    .is_some_and(|claim| facts.was_damaged(&claim.session))
            };
            if revealed && facts.records_at(*place).next().is_none() && !repaired() {
                owe!(
                    owed,
                    NoUntrackedTopic,
                    [topic.at],
                    "the gateway was told of its topic {id}, and has no record of it"
                );
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for claim in open_claims(facts) {
            let request = claim_request(claim);
            let issued = facts
                .authority
                .calls
                .get(&*request)
                .filter(|call| call.state == CallState::Issued);
            let overdue = facts.now >= claim.born.time + facts.tuning.claim_overdue;
            if issued.is_some() && overdue && facts.doubt_about(&request).is_some() {
                let session = claim.session.0.clone();
                items.push(Excused::StuckClaim { session });
            }
        }
    }
}

fn open_claims(facts: &Facts) -> impl Iterator<Item = &Stored<Claim>> {
    facts
        .authority
        .claims
        .values()
        .filter(|claim| claim.state == ClaimState::Open)
}

fn claim_named<'a>(facts: &'a Facts, title: &str) -> Option<&'a Stored<Claim>> {
    facts
        .authority
        .claims
        .values()
        .find(|claim| title.ends_with(&*claim.nonce))
}
