//! `honest-drain`: a drained node is empty, and a blocked one names what failed.

use pinfall_gateway::protocol::{DrainReport, MoveEnding};

use crate::check::prelude::*;

pub(super) struct Drains;

impl Checker for Drains {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for (old, new) in updated(&tx.nodes) {
            if old.state != new.state && new.state == NodeState::Relocated {
                is_empty(facts, out, &new.node);
            }
        }
        for (_, session) in
            written(&tx.sessions).filter(|(old, new)| old.is_none_or(|old| old.owner != new.owner))
        {
            let owner = facts.authority.nodes.get(&session.owner);
            require!(
                out,
                HonestDrain,
                owner.is_some_and(|owner| owner.state == NodeState::Serving),
                [],
                "{} took on {} while it was not serving",
                session.owner,
                session.session
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Answered { id, .. } = event else {
            return;
        };
        let Some(asked) = facts.clients.requests.get(id) else {
            return;
        };
        let (Some(Response::Drained(report)), Some(boot)) = (asked.response(), asked.boot) else {
            return;
        };
        out.saw("drains");
        if report.blocked.is_some() {
            lists_failures(facts, out, asked, boot, report);
        } else if facts
            .machines
            .running(boot.node)
            .is_none_or(|running| running == boot)
        {
            is_empty(facts, out, facts.name(boot.node));
        }
    }
}

fn lists_failures(
    facts: &Facts,
    out: &mut Findings,
    asked: &Asked,
    boot: Boot,
    report: &DrainReport,
) {
    let name = facts.name(boot.node);
    let mut drains = facts.drains.iter().filter(|it| it.boot == boot);
    let ended = (drains.clone()).rfind(|it| it.ended.is_some_and(|it| it.at > asked.sent.at));
    let Some(drain) = ended.or_else(|| drains.rfind(|it| it.ended.is_none())) else {
        return;
    };
    let stretch = drain.began.at..drain.ended.map_or(Index::MAX, |it| it.at);
    let moves = facts.authority.moves.values();
    for step in moves
        .filter(|m| m.source == *name && m.phase == Phase::Aborted && stretch.contains(&m.born.at))
    {
        let listed = report.moves.iter().any(|listed| {
            listed.session == step.session
                && (listed.id.as_ref() != Some(&step.id) || listed.ending != MoveEnding::Activated)
        });

        require!(
            out,
            HonestDrain,
            listed || facts.clients.asked(Instruction::Relocate(&step.session)),
            [step.born.at, step.at],
            "{name}'s drain is blocked, and does not list the failed move of {}",
            step.session
        );
    }
}

/// A session that is committed elsewhere but not yet activated there has not left either.
fn is_empty(facts: &Facts, out: &mut Findings, node: &NodeId) {
    let owned = facts
        .authority
        .sessions
        .values()
        .find(|session| session.owner == *node && !session.closed);
    let mut moves = facts.authority.moves.values();
    let leaving = moves.find(|m| {
        m.source == *node
            && m.phase == Phase::Committed
            && !m.activated
            && !facts.is_closed(&m.session)
    });
    let left_behind = owned
        .map(|session| &session.session)
        .or(leaving.map(|step| &step.session));
    let last_move = left_behind.and_then(|session| {
        facts
            .authority
            .moves
            .values()
            .filter(|m| m.session == *session)
            .map(|m| m.at)
            .max()
    });
    require!(
        out,
        HonestDrain,
        left_behind.is_none(),
        [last_move],
        "{node} says it is relocated, but {} is not active elsewhere",
        left_behind.map_or("", SessionId::as_str)
    );
}
