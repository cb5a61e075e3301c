//! `limits-hold`, for what waits and what moves: each stays within its setting.

use crate::check::prelude::*;

pub(super) struct Limits;

impl Checker for Limits {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let held = inserted(&tx.hold).filter(|it| !tx.installs(&it.session));
        let new = tx.admitted().filter(|turn| {
            let history = facts.clients.history(&turn.session, &turn.delivery);
            history.held.is_none() && !turn.is_retry()
        });
        for session in (held.map(|it| &it.session)).chain(new.map(|it| &it.session)) {
            let local = facts.local(tx.by.node);
            let queued =
                of_session(&local.admissions, session).filter(|it| it.state == Progress::Queued);
            let waiting = queued.count() + of_session(&local.hold, session).count();
            require!(
                out,
                LimitsHold,
                waiting <= facts.tuning.queue_limit,
                [],
                "{session} has taken {waiting} waiting messages, which is more than `queue-limit`"
            );
        }
        for (old, job) in updated(&tx.jobs).filter(|(old, new)| new.attempts > old.attempts) {
            let budget = (facts.machines).at_least(tx.by.node, facts.tuning.archive_time_budget);
            let is_spent = old.attempts as usize >= facts.tuning.archive_retries;
            require!(
                out,
                LimitsHold,
                match job.state {
                    JobState::Pending => !is_spent,
                    JobState::Exhausted => is_spent || facts.now >= old.born.time + budget,
                    JobState::Settled => true,
                },
                [old.born.at],
                "the job to close topic {} is {} after {} attempts",
                job.topic,
                job.state,
                job.attempts
            );
        }
        inserted(&tx.moves).for_each(|step| opened(facts, out, step));
    }
}

fn opened(facts: &Facts, out: &mut Findings, step: &Move) {
    let (session, target) = (&step.session, &step.target);
    let open = || (facts.authority.moves.values()).filter(|it| it.phase == Phase::Open);
    let sessions = facts.authority.sessions.values();
    let load = sessions
        .filter(|it| it.owner == *target && !it.closed)
        .count()
        + open().filter(|it| it.target == *target).count();
    let (from, to) = (
        facts.authority.nodes.get(&step.source),
        facts.authority.nodes.get(target),
    );
    require!(
        out,
        LimitsHold,
        to.is_some_and(|it| load as i64 <= it.capacity),
        [],
        "{session} is moving to {target}, which has no room for it"
    );
    let leaving = open().filter(|it| it.source == step.source).count();
    let is_allowed = |asked: &Asked| match &*asked.request {
        Request::Operator(Command::Drain(plan)) if *facts.name(asked.node) == step.source => {
            let version = (plan.upgrade_to.map(i64::from)).or(from.map(|it| it.version));
            !plan.wave.contains(target) && to.map(|it| it.version) == version
        }
        _ => asked.is_for(Instruction::Relocate(session)),
    };
    let flaw = if leaving > facts.tuning.concurrent_moves {
        Some("past `concurrent-moves`")
    } else {
        let mut requests = facts.clients.requests.values();
        (!requests.any(is_allowed)).then_some("which its drain rules out")
    };
    require!(
        out,
        LimitsHold,
        flaw.is_none() || facts.is_upset(facts.now),
        [],
        "{session} is moving to {target}, {}",
        flaw.unwrap_or_default()
    );
}
