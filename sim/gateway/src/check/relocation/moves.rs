//! `one-settlement` and `move-terminates`: a move ends one way, and leaves nothing behind.

use pinfall_gateway::protocol::{MoveEnding, MoveReport};

use crate::check::prelude::*;

pub(super) struct Moves;

impl Checker for Moves {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for step in inserted(&tx.moves) {
            out.judged(Invariant::MoveTerminates);
            let session = facts.session(&step.session);
            let entitled = session.is_some_and(|s| {
                !s.closed && (&s.owner, s.generation) == (&step.source, step.generation)
            });
            let mut moves = facts.authority.moves.values();
            let unfinished = moves.find(|other| {
                other.session == step.session && other.id != step.id && is_unfinished(other)
            });
            let mut rebinds = facts.authority.rebinds.values();
            let rebind = rebinds.find(|rebind| rebind.session == step.session && !rebind.finished);
            let obstacle = unfinished
                .map(|other| other.at)
                .or(rebind.map(|rebind| rebind.at));
            require!(
                out,
                OneSettlement,
                entitled && obstacle.is_none() && step.phase == Phase::Open,
                [obstacle],
                "{} opened a move of {}, which is closed, not its own, or already changing place",
                step.source,
                step.session
            );
        }
        for (old, new) in updated(&tx.moves) {
            let session = &new.session;
            require!(
                out,
                OneSettlement,
                old.phase == new.phase || old.phase == Phase::Open,
                [old.at],
                "{session}'s move was {}, and is now {}",
                old.phase,
                new.phase
            );
            require!(
                out,
                OneSettlement,
                !new.activated || new.phase == Phase::Committed,
                [old.at],
                "{session}'s move is activated, but {}",
                new.phase
            );
            match new.phase {
                _ if old.phase == new.phase => {}
                Phase::Committed => {
                    out.saw("sessions-moved");
                    let raised = updated(&tx.sessions).any(|(was, is)| {
                        is.session == *session
                            && was.generation == new.generation
                            && (&is.owner, is.generation) == (&new.target, was.generation + 1)
                    });
                    require!(
                        out,
                        OneSettlement,
                        raised && *facts.name(tx.by.node) == new.target,
                        [old.at],
                        "{session}'s move committed, but its target did not take over in the next generation"
                    );
                }
                _ => out.saw("moves-aborted"),
            }
        }
        for (old, new) in
            updated(&tx.sessions).filter(|(old, new)| old.generation != new.generation)
        {
            let committed = became(&tx.moves, |step| step.phase == Phase::Committed)
                .any(|step| step.session == new.session);
            require!(
                out,
                OneSettlement,
                committed,
                [old.at],
                "{}'s generation changed without a committed move",
                new.session
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Answered { id, answer } = event else {
            return;
        };
        let Some(asked) = facts
            .clients
            .requests
            .get(id)
            .filter(|asked| is_waiter(asked))
        else {
            return;
        };
        match asked.response() {
            Some(Response::Moved(report)) => reported(facts, out, report),
            Some(Response::Drained(drain)) => drain
                .moves
                .iter()
                .for_each(|report| reported(facts, out, report)),
            _ => {}
        }
        let cut_off = asked.boot.is_none_or(|boot| {
            let waited = asked.sent.time.saturating_sub(facts.slack)..=facts.now;
            // Its connection may have been made to the node's previous process.
            facts.machines.died_since(boot.node, *waited.start())
                || facts.machines.hit(boot, &[Path::Peers], waited).is_some()
        });
        require!(
            out,
            MoveTerminates,
            answer.is_some() || cut_off,
            [asked.sent.at],
            "{} never answered an operator who was waiting for a move or a drain",
            facts.name(asked.node)
        );
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for step in facts
            .authority
            .moves
            .values()
            .filter(|step| is_unfinished(step))
        {
            owe!(
                owed,
                MoveTerminates,
                [step.born.at, step.at],
                "{}'s move to {} is {} and goes no further",
                step.session,
                step.target,
                step.phase
            );
        }
        for node in facts.nodes() {
            let (name, local) = (facts.name(node), facts.local(node));
            for mailbox in local
                .mailboxes
                .values()
                .filter(|m| matches!(m.fence, Fence::Sealed | Fence::Installing))
            {
                owe!(
                    owed,
                    MoveTerminates,
                    [mailbox.at],
                    "{} is still {} on {name}",
                    mailbox.session,
                    mailbox.fence
                );
            }
            let staged = local
                .staging
                .values()
                .map(|row| row.at)
                .chain(local.chunks.values().map(|row| row.at));
            if let Some(at) = staged.max() {
                owe!(owed, MoveTerminates, [at], "{name} still has staging");
            }
        }
        for record in facts
            .authority
            .nodes
            .values()
            .filter(|record| record.state == NodeState::Relocating)
        {
            owe!(
                owed,
                MoveTerminates,
                [],
                "{} is still relocating",
                record.node
            );
        }
        for asked in facts
            .clients
            .requests
            .values()
            .filter(|asked| asked.ended.is_none() && is_waiter(asked))
        {
            if asked
                .boot
                .is_some_and(|boot| facts.machines.death(boot).is_none())
            {
                owe!(
                    owed,
                    MoveTerminates,
                    [asked.sent.at],
                    "an operator still waits for {}'s answer",
                    facts.name(asked.node)
                );
            }
        }
    }
}

fn is_unfinished(step: &Move) -> bool {
    step.phase != Phase::Aborted && !step.activated
}

fn is_waiter(asked: &Asked) -> bool {
    matches!(
        *asked.request,
        Request::Operator(Command::Relocate { .. } | Command::Drain(_))
    )
}

/// What an operator is told of a move is one more observation of it.
fn reported(facts: &Facts, out: &mut Findings, report: &MoveReport) {
    let step = report
        .id
        .as_ref()
        .and_then(|id| facts.authority.moves.get(id));
    let phase = step.map(|step| step.phase);
    let truthful = match report.ending {
        MoveEnding::Activated => step.is_some_and(|step| step.activated),
        MoveEnding::Committed => phase == Some(Phase::Committed),
        MoveEnding::Aborted => phase == Some(Phase::Aborted),
        MoveEnding::NotStarted => phase != Some(Phase::Committed),
        MoveEnding::Discarded => true,
    };
    require!(
        out,
        OneSettlement,
        truthful,
        [step.map(|step| step.at)],
        "{}'s move was reported as {}, which its record does not say",
        report.session,
        report.ending
    );
}
