//! Whether anything has gone wrong that can still bear on what the gateway does.

use crate::check::prelude::*;
use crate::ledger::Reply;

/// The slack on a network that takes no time.
pub(in crate::check) const LEAST_SLACK: Duration = Duration::from_millis(500);
/// On a slower network, a sound node may be too late to be counted.
pub(in crate::check) const MOST_SLACK: Duration = Duration::from_secs(1);

impl Facts {
    /// Whether the network is quick, and every timer leaves a sound node time to answer.
    pub fn keeps_up(&self) -> bool {
        let tuning = &self.tuning;
        let margins = [
            tuning.lease_lifetime.saturating_sub(tuning.lease_renewal),
            (tuning.node_lease_lifetime).saturating_sub(tuning.node_lease_heartbeat),
            (tuning.roster_silence).saturating_sub(tuning.heartbeat_interval),
            tuning.heartbeat_timeout,
            tuning.registration_timeout,
            tuning.offer_timeout,
            tuning.call_timeout,
            tuning.proxied_call_timeout,
            MOST_SLACK,
        ];
        margins.into_iter().all(|margin| self.slack <= margin)
    }

    pub fn all_are_up(&self) -> bool {
        self.nodes().all(|it| self.machines.running(it).is_some())
    }

    /// Whether a fault of a machine can still bear on what began at `since`.
    pub fn is_upset(&self, since: Duration) -> bool {
        let recovery = self.tuning.node_lease_lifetime + self.tuning.backoff_limit;
        let (machines, since) = (&self.machines, since.saturating_sub(recovery));
        machines.troubled_since(since)
            || machines.last_return >= Some(since)
            || machines.has_scars()
            || (self.clients.deliveries.values()).any(|it| it.damaged.is_some())
    }

    /// Whether a fault can account for a request's failure. It cannot for a final refusal, after
    /// which the client does not ask again.
    pub fn may_have_failed(&self, asked: &Asked, reply: &Reply) -> bool {
        !reply.as_ref().is_err_and(|it| it.refusal.is_final()) && self.is_upset(asked.sent.time)
    }

    /// Whether every node has been up and connected since well before `since`, and neither a
    /// machine nor Telegram has failed them.
    pub fn is_calm(&self, since: Duration) -> bool {
        let backoff = self.tuning.backoff_limit;
        self.keeps_up()
            && !self.chat.troubled_since(since.saturating_sub(2 * backoff))
            && self.all_are_up()
            && !self.is_upset(since.saturating_sub(backoff))
            && self.last_switched().is_none()
    }

    /// When an operator last took a node off the bus, or put one back.
    pub fn last_switched(&self) -> Option<Duration> {
        let mut requests = self.clients.requests.values();
        let last = requests.rfind(|it| {
            matches!(
                *it.request,
                Request::Operator(Command::Disconnect | Command::Connect)
            )
        });
        last.map(|it| it.sent.time)
    }

    pub fn was_drained(&self, node: Node) -> bool {
        let mut requests = self.clients.requests.values();
        requests.any(|it| {
            it.node == node && matches!(*it.request, Request::Operator(Command::Drain(_)))
        })
    }

    /// Whether a full queue, or an older system's messages, may have kept a new message out.
    pub fn may_have_been_full(&self, node: Node, session: &SessionId, since: Duration) -> bool {
        let local = self.local(node);
        let queued = of_session(&local.admissions, session)
            .filter(|it| it.state == Progress::Queued || it.time >= since);
        let mut files = self.files(node, session);
        queued.count() + of_session(&local.hold, session).count() >= self.tuning.queue_limit
            || files.any(|(_, file)| file.receipt().is_some_and(|it| it.ticket.is_some()))
    }
}

/// Whether the session has no topic to speak in, is changing place, or waits for an older system.
pub(in crate::check) fn is_held(facts: &Facts, session: &SessionId) -> bool {
    let (mut moves, mut rebinds) = (
        facts.authority.moves.values(),
        facts.authority.rebinds.values(),
    );
    let mailbox = (facts.owner(session)).and_then(|it| facts.current_mailbox(it, session));
    (facts.live_record(session)).is_none_or(|it| it.header == Header::Owed || it.missing)
        || mailbox.is_none_or(|it| it.legacy)
        || moves.any(|it| it.session == *session && !it.finished && !it.activated)
        || rebinds.any(|it| it.session == *session && !it.finished)
}
