//! `stopped-stays-stopped`: a node that an operator took off the bus stays off it.

use pinfall_gateway::env::Op;
use pinfall_gateway::protocol::Role;

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Stopping {
    stopped: BTreeMap<Node, Stop>,
}

struct Stop {
    boot: Boot,
    confirmed: Moment,
    /// One attempt may have been under way already.
    rejoined: bool,
}

impl Checker for Stopping {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        match event {
            Event::Answered { id, .. } => {
                let Some(asked) = facts.clients.requests.get(id) else {
                    return;
                };
                if let Some(Response::Status(status)) = asked.response()
                    && let Some(stop) = self.stopped.get(&asked.node)
                    && stop.confirmed.at < asked.sent.at
                {
                    require!(
                        out,
                        StatusIsTrue,
                        status.role != Role::Recovering,
                        [stop.confirmed.at],
                        "{}'s status says that it is recovering, but an operator has stopped it",
                        facts.name(asked.node)
                    );
                }
                if *asked.request == Request::Operator(Command::Disconnect)
                    && asked.response().is_some()
                    && let Some(boot) = asked.boot.filter(|b| facts.machines.death(*b).is_none())
                    && !may_be_overtaken(facts, asked)
                {
                    out.judged(Invariant::StoppedStaysStopped);
                    self.stopped.entry(boot.node).or_insert(Stop {
                        boot,
                        confirmed: facts.moment(),
                        rejoined: false,
                    });
                }
            }
            Event::Requested { node, request, .. }
                if **request == Request::Operator(Command::Connect) =>
            {
                self.stopped.remove(node);
            }
            Event::Booted(boot) => {
                self.stopped.remove(&boot.node);
            }
            // The gateway's own word may convict it, though never acquit it.
            Event::Operation { boot, name, .. } => {
                if let Some(stop) = self.stopped.get(&boot.node) {
                    let joins = [Op::Register, Op::AcquireLease]
                        .map(<&str>::from)
                        .contains(name);
                    require!(
                        out,
                        StoppedStaysStopped,
                        !joins,
                        [stop.confirmed.at],
                        "{} began to {name} after an operator had stopped it",
                        facts.name(boot.node)
                    );
                }
            }
            _ => {}
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        if facts.has_new_leader() {
            self.rejoin(facts, out, tx.by.node, tx.by, "took the lease");
        }
        for (old, new) in updated(&tx.nodes) {
            if new.registration != old.registration
                && let Some(node) = facts.node(&new.node).filter(|node| *node != tx.by.node)
            {
                self.rejoin(facts, out, node, tx.by, "registered");
            }
        }
    }
}

impl Stopping {
    fn rejoin(&mut self, facts: &Facts, out: &mut Findings, node: Node, writer: Boot, how: &str) {
        let Some(stop) = self.stopped.get_mut(&node) else {
            return;
        };
        let since =
            stop.confirmed.time.saturating_sub(facts.slack)..=stop.confirmed.time + facts.slack;
        let paths = [Path::Peers, Path::Authority, Path::AuthorityLock];
        let held_up = [stop.boot, writer]
            .iter()
            .any(|boot| facts.machines.hit(*boot, &paths, since.clone()).is_some());
        let under_way = held_up || !stop.rejoined && since.contains(&facts.now);
        stop.rejoined = true;
        require!(
            out,
            StoppedStaysStopped,
            under_way,
            [stop.confirmed.at],
            "{} {how} after an operator had stopped it",
            facts.name(node)
        );
    }
}

/// Whether a `connect` may have reached the node after this `disconnect`.
fn may_be_overtaken(facts: &Facts, stop: &Asked) -> bool {
    facts.clients.requests.values().any(|asked| {
        let done_before =
            asked.answer.is_some() && asked.ended.is_some_and(|end| end.at < stop.sent.at);
        *asked.request == Request::Operator(Command::Connect)
            && asked.boot == stop.boot
            && !done_before
    })
}
