//! `single-writer`: who may take the lease, and who may write and call as leader.

use crate::check::prelude::*;

#[derive(Default)]
pub(super) struct Leadership {
    /// The lease's last acquisition or renewal.
    renewed: Option<Moment>,
}

impl Checker for Leadership {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let node = facts.name(tx.by.node);
        let leads = tx.leader.is_some_and(|leader| leader.boot == tx.by);
        let holder = tx.leader.map(|leader| leader.began.at);
        let mut acquired = false;
        for (old, new) in written(&tx.lease) {
            acquired = old.is_none_or(|old| is_acquisition(old, new));
            if acquired {
                out.saw("elections");
                self.acquisition(facts, out, tx, old, new);
            } else {
                let own = facts.tenures.last().is_some_and(|last| last.boot == tx.by);
                require!(
                    out,
                    SingleWriter,
                    own,
                    [holder],
                    "{node} wrote the lease of epoch {}, which is {}'s",
                    new.epoch,
                    new.holder
                );
            }
            if acquired || old.is_some_and(|old| old.renewals != new.renewals) {
                self.renewed = Some(facts.moment());
            }
        }
        if let Some(write) = leader_write(tx, node).filter(|_| !acquired) {
            let ours = facts.tenures.iter().rfind(|tenure| tenure.boot == tx.by);
            require!(
                out,
                SingleWriter,
                leads,
                [
                    ours.map(|t| t.began.at),
                    ours.and_then(|t| Some(t.ended?.at)),
                    holder
                ],
                "{node} wrote {write}, which only the leader may, without holding the lease"
            );
        }
        for call in became(&tx.calls, |call| call.state == CallState::Issued) {
            let current = tx.leader.is_some_and(|leader| leader.epoch == call.epoch);
            require!(
                out,
                SingleWriter,
                current,
                [holder],
                "{node} issued a call under epoch {}, which is over",
                call.epoch
            );
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Telegram(telegram::Event::CallStarted(call)) = event else {
            return;
        };
        let Some(boot) = facts.machines.caller(call.caller) else {
            return;
        };
        if call.method == Method::GetMe {
            return;
        }
        // A deposed leader may not have noticed yet, or may have been held up in mid-call.
        let written = facts.chat.calls[&call.id].written;
        let tenure = facts.tenures.iter().rfind(|tenure| tenure.boot == boot);
        let timers = facts.tuning.lease_lifetime + facts.tuning.call_timeout;
        let lag = facts.machines.at_most(boot.node, timers) + facts.slack;
        let since = written.saturating_sub(lag);
        let entitled = tenure.is_some_and(|tenure| {
            tenure.ended.is_none_or(|ended| ended.time >= since)
                || facts
                    .machines
                    .hit(boot, &[Path::Telegram], since..=written)
                    .is_some()
        });
        require!(
            out,
            SingleWriter,
            entitled,
            [tenure.and_then(|t| Some(t.ended?.at))],
            "{} called {} although it does not lead",
            facts.name(boot.node),
            call.method
        );
    }
}

impl Leadership {
    fn acquisition(
        &self,
        facts: &Facts,
        out: &mut Findings,
        tx: &Tx,
        old: Option<&Stored<Lease>>,
        new: &Lease,
    ) {
        let (node, epoch) = (facts.name(tx.by.node), new.epoch);
        require!(
            out,
            SingleWriter,
            new.holder == *node,
            [],
            "{node} took the lease in the name of {}",
            new.holder
        );
        let Some(old) = old else { return };
        let before = tx.leader.map(|leader| leader.began.at);
        require!(
            out,
            SingleWriter,
            epoch > old.epoch,
            [before],
            "{node} took epoch {epoch}, when {} already held epoch {}",
            old.holder,
            old.epoch
        );
        require!(
            out,
            SingleWriter,
            new.secret != old.secret,
            [before],
            "{node} took epoch {epoch} with the secret of the epoch before"
        );
        if let Some(renewed) = self.renewed.filter(|_| !old.released) {
            let age = facts.now - renewed.time;
            let lifetime = facts
                .machines
                .at_least(tx.by.node, facts.tuning.lease_lifetime);
            require!(
                out,
                SingleWriter,
                age >= lifetime,
                [before, renewed.at],
                "{node} took the lease only {age:?} after {} had written it",
                old.holder
            );
        }
    }
}

/// Names something in the transaction that is the leader's alone to write.
fn leader_write(tx: &Tx, writer: &NodeId) -> Option<&'static str> {
    let registers = |(old, new): (&Stored<NodeRecord>, &NodeRecord)| {
        old.registration != new.registration && new.node != *writer
    };
    let works_on_topic = |(old, new): (&Stored<Topic>, &Topic)| {
        let work = |t: &Topic| (t.header, t.header_resend, t.reasserted, t.rename_marker);
        old.lifecycle != Lifecycle::Quarantined && work(old) != work(new)
    };
    let runs_job = |(old, new): (&Stored<ArchiveJob>, &ArchiveJob)| {
        new.attempts > old.attempts || new.state != old.state && new.state != JobState::Pending
    };
    let delivers = |(old, new): (&Stored<Decision>, &Decision)| {
        (&old.parts, old.handed, old.finished) != (&new.parts, new.handed, new.finished)
    };
    let sends_part = |(old, new): (Option<_>, &Part)| old.is_some() || new.resend == 0;
    let writes = [
        (!tx.journal.is_empty(), "the journal"),
        (
            !tx.calls.is_empty() || !tx.messages.is_empty(),
            "the call ledger",
        ),
        (!tx.waits.is_empty(), "a flood wait"),
        (updated(&tx.nodes).any(registers), "a registration"),
        (
            updated(&tx.topics).any(works_on_topic),
            "a topic's header or title",
        ),
        (updated(&tx.jobs).any(runs_job), "an archive job's result"),
        (
            updated(&tx.decisions).any(delivers),
            "a question's progress",
        ),
        (written(&tx.parts).any(sends_part), "a question's part"),
        (
            !tx.keyboards.is_empty() || !tx.notes.is_empty(),
            "a question's messages",
        ),
        (
            written(&tx.resolutions).any(|(_, new)| new.sequence.is_some()),
            "a Telegram answer",
        ),
    ];
    writes
        .into_iter()
        .find_map(|(happened, what)| happened.then_some(what))
}
