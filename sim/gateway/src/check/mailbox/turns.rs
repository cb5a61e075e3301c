//! How turns end: as the agent ended them (`answers-stable`), or else cancelled for a reason, or
//! `unknown` because their process died under them (`custody-kept`).

use pinfall_core::ledger::Loss;
use pinfall_gateway::agent::TurnEnd;

use crate::check::prelude::*;
use crate::ledger::Fault;

#[derive(Default)]
pub(super) struct Turns {
    /// Who last committed `started` for an admission.
    starters: BTreeMap<(SessionId, Text), Boot>,
    excused: BTreeSet<(SessionId, Text)>,
    backups: BTreeMap<Node, Duration>,
    /// When each disk that a node went back to was copied.
    restored: Vec<(Node, Duration)>,
}

impl Checker for Turns {
    fn event(&mut self, facts: &Facts, _: &mut Findings, event: &Event) {
        match *event {
            Event::BackedUp(node) => drop(self.backups.insert(node, facts.now)),
            Event::FaultBegan {
                fault:
                    Fault::Lost {
                        node,
                        loss: Loss::Older,
                    },
                ..
            } => (self.restored).extend(self.backups.get(&node).map(|copied| (node, *copied))),
            _ => {}
        }
    }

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
                    let died = starter.is_some_and(|boot| self.was_cut_short(facts, *boot, old))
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

impl Turns {
    /// Whether `boot` died before the turn's result was due, or its disk went back to such a time.
    fn was_cut_short(&self, facts: &Facts, boot: Boot, started: &Stored<Admission>) -> bool {
        let copies = (self.restored.iter())
            .filter(|(node, copied)| *node == boot.node && *copied >= started.time);
        let mut ends = copies.map(|(_, copied)| *copied).chain(killed(facts, boot));
        ends.any(|end| is_in_flight(facts, boot, started, end))
    }
}

/// When it ended, unless it stopped in its own time.
fn killed(facts: &Facts, boot: Boot) -> Option<Duration> {
    let machines = &facts.machines;
    let life = machines.life(boot)?;
    let death = life.ended?.time;
    let waited = machines.at_least(boot.node, facts.tuning.shutdown_deadline);
    let is_forced = (life.asked_to_stop).is_some_and(|asked| death >= asked.time + waited);
    (life.killed || is_forced).then_some(death)
}

/// Whether `boot` could not yet be expected to have committed the turn's result.
fn is_in_flight(facts: &Facts, boot: Boot, started: &Stored<Admission>, at: Duration) -> bool {
    let (idle_since, stores): (_, &[Path]) = match invocation(facts, started) {
        // An agent that ran before the authority knew could run again from an older disk.
        None => (
            started.time,
            &[Path::Disk, Path::Authority, Path::AuthorityLock],
        ),
        Some(turn) => (
            turn.ended.as_ref().map_or(at, |(_, ended)| ended.time),
            &[Path::Disk],
        ),
    };
    let due = idle_since + facts.slack;
    at <= due || facts.machines.hit(boot, stores, idle_since..=due).is_some()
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
