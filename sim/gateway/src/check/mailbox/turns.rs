//! How turns end: as the agent ended them (`answers-stable`), or else cancelled for a reason, or
//! `unknown` because their process died under them (`custody-kept`).

use pinfall_gateway::agent::TurnEnd;

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Turns {
    /// Who last committed `started` for an admission.
    starters: BTreeMap<(SessionId, Text), Boot>,
    excused: BTreeSet<(SessionId, Text)>,
}

impl Checker for Turns {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in tx.progressed() {
            let key = (new.session.clone(), new.key.clone());
            match new.state {
                Progress::Started => {
                    self.starters.insert(key, tx.by);
                }
                Progress::Unknown => {
                    out.saw("unknown-outcomes");
                    out.saw("unknown-turns");
                    let starter = self
                        .starters
                        .get(&key)
                        .filter(|_| old.state == Progress::Started);
                    let died = starter.is_some_and(|boot| died_in_flight(facts, *boot, old))
                        || old.state == Progress::Parked && facts.has_lost_its_agent(old);
                    require!(
                        out,
                        CustodyKept,
                        died,
                        [old.at],
                        "{}'s turn for {} is `unknown`, though no fault ended its process while it ran",
                        new.session,
                        Quoted(&new.input.text)
                    );
                    self.excused.extend(died.then_some(key));
                }
                Progress::Parked | Progress::Terminal => ended(facts, out, tx.by.node, old, new),
                Progress::Queued => {}
            }
        }
    }

    fn excused(&self, facts: &Facts, items: &mut Vec<Excused>) {
        for (session, key) in &self.excused {
            if let Some(owner) = facts.owner(session).filter(|_| !facts.is_closed(session))
                && of_session(&facts.local(owner).admissions, session)
                    .any(|admission| admission.key == *key && admission.state == Progress::Unknown)
            {
                items.push(Excused::UnknownTurn {
                    session: session.0.clone(),
                    owner,
                });
            }
        }
    }
}

/// The invocation that followed this commit of `started`.
fn invocation<'a>(facts: &'a Facts, started: &'a Stored<Admission>) -> Option<&'a Turn> {
    facts
        .clients
        .turns_of(started)
        .next_back()
        .filter(|turn| turn.began.at > started.at)
}

/// Whether `boot` died before it could have been expected to commit the turn's result.
fn died_in_flight(facts: &Facts, boot: Boot, started: &Stored<Admission>) -> bool {
    let machines = &facts.machines;
    let Some((life, death)) = machines
        .life(boot)
        .and_then(|life| Some((life, life.ended?)))
    else {
        return false;
    };
    let waited = machines.at_least(boot.node, facts.tuning.shutdown_deadline);
    if !life.killed
        && life
            .asked_to_stop
            .is_none_or(|asked| death.time < asked.time + waited)
    {
        return false;
    }
    let (idle_since, stores): (_, &[Path]) = match invocation(facts, started) {
        // An agent that ran before the authority knew could run again from an older disk.
        None => (
            started.time,
            &[Path::Disk, Path::Authority, Path::AuthorityLock],
        ),
        Some(turn) => (
            turn.ended
                .as_ref()
                .map_or(death.time, |(_, ended)| ended.time),
            &[Path::Disk],
        ),
    };
    let due = idle_since + facts.slack;
    death.time <= due || machines.hit(boot, stores, idle_since..=due).is_some()
}

fn ended(facts: &Facts, out: &mut Findings, node: Node, old: &Stored<Admission>, new: &Admission) {
    let (session, text) = (&new.session, Quoted(&new.input.text));
    let returned = invocation(facts, old).and_then(|turn| turn.ended.as_ref());
    let faithful = match (new.result.as_deref(), returned.map(|(end, _)| &**end)) {
        (Some(Ending::Cancelled { .. }), _) => {
            let rebind = new
                .rebind
                .as_ref()
                .and_then(|id| facts.authority.rebinds.get(id));
            let cause = facts.is_closed(session)
                || rebind.is_some_and(|r| r.state == RebindState::Cancelled);
            let idle = matches!(old.state, Progress::Queued | Progress::Parked);
            return require!(
                out,
                CustodyKept,
                cause && idle || facts.is_stopped(node, new),
                [old.at],
                "{session} cancelled its {} turn for {text} without cause",
                old.state
            );
        }
        (Some(Ending::Discarded), _) => {
            let asked = old.state == Progress::Unknown && may_discard(facts, session);
            return require!(
                out,
                CustodyKept,
                asked,
                [old.at],
                "{session} discarded its {} turn for {text}, though nobody asked",
                old.state
            );
        }
        (Some(Ending::Reply { text }), Some(TurnEnd::Reply { text: said })) => text == said,
        (Some(Ending::Failed { kind, .. }), Some(TurnEnd::Fail { kind: said, .. })) => kind == said,
        (None, Some(TurnEnd::Ask { .. })) => {
            new.state == Progress::Parked && new.decision.is_some()
        }
        // A finished turn that parks again is `one-outcome`'s to judge.
        (_, None)
            if old.state != Progress::Started
                && old.decision.is_some()
                && new.state == Progress::Parked =>
        {
            return;
        }
        _ => false,
    };
    require!(
        out,
        AnswersStable,
        faithful,
        [old.at, returned.map(|(_, when)| when.at)],
        "{session} stored an outcome for {text} that its agent did not give"
    );
}

fn may_discard(facts: &Facts, session: &SessionId) -> bool {
    let continues = |entry: &Stored<JournalEntry>| {
        let update = facts
            .chat
            .journaled(entry.sequence)
            .map(|queued| &queued.update);
        entry.session.as_ref() == Some(session)
            && update.is_some_and(|update| {
                text_of(update).is_none_or(|text| text.trim().starts_with("/continue"))
            })
    };
    facts.is_closed(session)
        || facts.clients.asked(Instruction::Discard(session))
        || facts.authority.journal.values().any(continues)
}
