//! `stable-binding`: a session moves, detaches, closes or changes topic only when someone asks.

use crate::check::prelude::*;

/// Grace that ends within this long keeps a run open until it has.
const GRACE_HORIZON: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Binding {
    detached: BTreeMap<SessionId, Moment>,
    detachments: BTreeMap<SessionId, usize>,
}

impl Checker for Binding {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in updated(&tx.sessions) {
            self.session(facts, out, tx, old, new);
        }
        for (old, new) in written(&tx.topics) {
            self.record(facts, out, tx, old, new);
        }
        for step in inserted(&tx.moves) {
            let asked = facts
                .clients
                .requests
                .values()
                .any(|asked| match &*asked.request {
                    Request::Operator(Command::Relocate { session, to }) => {
                        session.as_str() == step.session.name()
                            && to.as_ref().is_none_or(|to| *to == step.target)
                    }
                    Request::Operator(Command::Drain(_)) => *facts.name(asked.node) == step.source,
                    _ => false,
                });
            require!(
                out,
                StableBinding,
                asked,
                [],
                "nobody asked for {} to move to {}",
                step.session,
                step.target
            );
        }
        for rebind in inserted(&tx.rebinds) {
            let trigger = rebind
                .trigger
                .and_then(|sequence| facts.chat.journaled(sequence));
            let by_user = trigger.is_some_and(|queued| {
                facts.is_authorised(&queued.update) != Some(false)
                    && text_of(&queued.update).is_none_or(|text| text.starts_with("/restore"))
            });

            require!(
                out,
                StableBinding,
                by_user || facts.clients.asked(Instruction::Rebind(rebind)),
                [],
                "nobody asked for {} to be rebound to topic {}",
                rebind.session,
                rebind.new_topic
            );
        }
        for rebind in became(&tx.rebinds, |rebind| rebind.state == RebindState::Committed) {
            out.saw("rebinds");
            earlier_work_is_done(facts, out, rebind);
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for rebind in facts
            .authority
            .rebinds
            .values()
            .filter(|rebind| !rebind.finished)
        {
            owe!(
                owed,
                StableBinding,
                [rebind.born.at, rebind.at],
                "{}'s rebind is {} and unfinished",
                rebind.session,
                rebind.state
            );
        }
        for (session, since) in &self.detached {
            let in_grace = facts
                .live_record(session)
                .is_some_and(|record| record.lifecycle == Lifecycle::Grace);
            if in_grace && since.time + facts.tuning.grace <= facts.now + GRACE_HORIZON {
                owe!(
                    owed,
                    ArchiveConverges,
                    [since.at],
                    "{session} is detached, and its grace has not ended"
                );
            }
        }
    }
}

impl Binding {
    fn session(
        &mut self,
        facts: &Facts,
        out: &mut Findings,
        tx: &Tx,
        old: &Stored<Session>,
        new: &Session,
    ) {
        let (session, clients) = (&new.session, &facts.clients);
        let unsubscribed = || clients.asked(Instruction::Unsubscribe(session));
        if new.client.is_some() {
            self.detached.remove(session);
        } else if !new.closed && (old.client.is_some() || new.detachments > old.detachments) {
            self.detached
                .entry(session.clone())
                .or_insert(facts.moment());
            let count = self.detachments.entry(session.clone()).or_default();
            *count += 1;
            let asked = clients.times_asked(Instruction::Detach(session));
            require!(
                out,
                StableBinding,
                *count <= asked,
                [],
                "{session} was detached, though nobody disconnected it"
            );
        }
        let expiry = new.closed && !old.closed
            || new.deferred == Some(ArchiveReason::GraceExpired) && old.deferred != new.deferred;
        if expiry {
            let since = self.detached.get(session);
            // Whichever node led may have timed it.
            let grace = facts
                .nodes()
                .map(|node| facts.machines.at_least(node, facts.tuning.grace))
                .min();
            let expired = since
                .zip(grace)
                .is_some_and(|(since, grace)| facts.now >= since.time + grace);
            require!(
                out,
                StableBinding,
                expired || new.closed && clients.asked(Instruction::Close(session)),
                [since.map(|since| since.at)],
                "{session} is being closed, though nobody asked and its grace has not run out"
            );
        }
        if new.closed && !old.closed {
            out.saw("sessions-closed");
        }
        if old.subscribed && !new.subscribed && !new.closed {
            require!(
                out,
                StableBinding,
                unsubscribed(),
                [],
                "{session} gave up its topic, though nobody asked"
            );
        }
        if new.binding != old.binding {
            let rebound = tx.commits_rebind_of(session);
            require!(
                out,
                StableBinding,
                rebound || new.closed || unsubscribed(),
                [old.at],
                "{session}'s binding changed, though nobody asked"
            );
        }
    }

    fn record(
        &self,
        facts: &Facts,
        out: &mut Findings,
        tx: &Tx,
        old: Option<&Stored<Topic>>,
        new: &Topic,
    ) {
        let (session, topic) = (&new.session, new.topic);
        let damaged = facts.damaged_records.contains_key(&new.record);
        let was = old.map(|old| old.lifecycle);
        if new.lifecycle == Lifecycle::Grace && was != Some(Lifecycle::Grace) {
            require!(
                out,
                StableBinding,
                self.detached.contains_key(session),
                [],
                "{session}'s grace began, though it is not detached"
            );
        }
        let Some(old) = old else { return };
        let bound = |record: &Topic| {
            (
                record.session.clone(),
                record.place(),
                record.binding,
                record.origin,
            )
        };
        require!(
            out,
            StableBinding,
            bound(old) == bound(new) || damaged,
            [old.at],
            "{}'s record of topic {} now binds {session} to topic {topic}",
            old.session,
            old.topic
        );
        if old.is_active() && !new.is_active() {
            let rebound = tx.commits_rebind_of(session);
            let cause = match new.lifecycle {
                Lifecycle::Quarantined => damaged,
                _ => {
                    rebound
                        || facts
                            .session(session)
                            .is_some_and(|s| s.closed || !s.subscribed)
                }
            };
            require!(
                out,
                StableBinding,
                cause,
                [old.at],
                "{session}'s topic {topic} became {} without cause",
                new.lifecycle
            );
        }
    }
}

/// Work from before a rebind belongs to the old topic, so the binding waits for it.
fn earlier_work_is_done(facts: &Facts, out: &mut Findings, rebind: &Rebind) {
    let session = &rebind.session;
    let Some(owner) = facts.owner(session) else {
        return;
    };
    let (local, mailbox) = (facts.local(owner), facts.mailbox(owner, session));
    let gate = mailbox
        .filter(|mailbox| mailbox.gate.is_some())
        .map_or(i64::MAX, |mailbox| mailbox.gate_after);
    let turn = of_session(&local.admissions, session)
        .find(|a| a.sequence <= gate && a.rebind.is_none() && a.state != Progress::Terminal);
    let output = of_session(&local.outbox, session).find(|entry| {
        matches!(entry.state, EntryState::Pending | EntryState::Sending)
            && entry.born.at < rebind_opened(facts, rebind)
    });
    let unfinished = turn
        .map(|turn| turn.at)
        .or(output.map(|entry| entry.born.at));
    require!(
        out,
        StableBinding,
        unfinished.is_none(),
        [unfinished],
        "{session} left topic {} while it still had work to finish there",
        rebind.old_topic
    );
}

fn rebind_opened(facts: &Facts, rebind: &Rebind) -> Index {
    facts
        .authority
        .rebinds
        .get(&rebind.operation)
        .map_or(facts.index, |stored| stored.born.at)
}
