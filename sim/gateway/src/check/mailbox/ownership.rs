//! `single-owner`: only the recorded owner, with its fence open, works on a session.

use crate::check::prelude::*;
use crate::ledger::FileChange;

pub(super) struct Ownership;

impl Checker for Ownership {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let node = tx.by.node;
        let claimed = became(&tx.outbox, |entry| entry.state == EntryState::Sending);
        let work = written(&tx.admissions)
            .map(|(old, row)| {
                (
                    &row.session,
                    if old.is_some() {
                        "changed a turn"
                    } else {
                        "admitted a delivery"
                    },
                )
            })
            .chain(written(&tx.transcript).map(|(_, row)| (&row.session, "wrote the transcript")))
            .chain(written(&tx.outcomes).map(|(_, row)| (&row.session, "took an outcome")))
            .chain(written(&tx.commands).map(|(_, row)| (&row.session, "applied a command")))
            .chain(written(&tx.retired).map(|(_, row)| (&row.session, "retired a delivery")))
            .chain(claimed.map(|row| (&row.session, "claimed an outbox entry")));
        for (session, what) in work {
            entitled(facts, out, node, session, what);
        }
        for (old, new) in updated(&tx.mailboxes) {
            if (old.fence, new.fence) == (Fence::Sealed, Fence::Open) {
                let sealer = old
                    .moved_by
                    .as_ref()
                    .and_then(|id| facts.authority.moves.get(id));
                let aborted = sealer.is_some_and(|sealer| sealer.phase == Phase::Aborted);
                require!(
                    out,
                    SingleOwner,
                    aborted,
                    [old.at, sealer.map(|sealer| sealer.at)],
                    "{} unsealed {}, whose move has not aborted",
                    facts.name(node),
                    new.session
                );
            }
        }
        for (old, new) in updated(&tx.sessions).filter(|(old, new)| old.owner != new.owner) {
            let moved = became(&tx.moves, |step| step.phase == Phase::Committed).any(|step| {
                (&step.session, &step.source, &step.target)
                    == (&new.session, &old.owner, &new.owner)
            });
            require!(
                out,
                SingleOwner,
                moved,
                [old.at],
                "{} passed from {} to {} without a committed move",
                new.session,
                old.owner,
                new.owner
            );
        }
        for new in inserted(&tx.sessions) {
            let mut sessions = facts.authority.sessions.values();
            let twin = sessions.find(|other| {
                other.name == new.name && other.session != new.session && !other.closed
            });
            require!(
                out,
                SingleOwner,
                twin.is_none(),
                [twin.map(|twin| twin.born.at)],
                "{} was opened while its name had an open session",
                new.session
            );
        }
        for (_, turn) in tx
            .progressed()
            .filter(|(_, new)| new.state == Progress::Started)
        {
            leased(facts, out, tx.by, &turn.session);
        }
    }

    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        let Event::Invoked { boot, turn, .. } = event else {
            return;
        };
        let session = &turn.session;
        entitled(facts, out, boot.node, session, "ran the agent");
        let mut moves = facts.authority.moves.values();
        let inactive =
            moves.find(|m| m.session == *session && m.phase == Phase::Committed && !m.activated);
        let generation = facts.session(session).map(|session| session.generation);
        require!(
            out,
            SingleOwner,
            inactive.is_none() && generation == Some(turn.generation.0),
            [inactive.map(|step| step.at)],
            "{} ran {session}'s agent in generation {}, which is not the active one",
            facts.name(boot.node),
            turn.generation
        );
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        if matches!(file.change, FileChange::Written(_)) {
            entitled(facts, out, file.node, &file.key.0, "wrote a receipt");
        }
    }
}

fn entitled(facts: &Facts, out: &mut Findings, node: Node, session: &SessionId, what: &str) {
    let (name, record) = (facts.name(node), facts.session(session));
    let mailbox = facts.mailbox(node, session);
    let current = facts.current_mailbox(node, session).is_some();
    require!(
        out,
        SingleOwner,
        current,
        [record.map(|r| r.at), mailbox.map(|m| m.at)],
        "{name} {what} for {session}, which belongs to {}",
        record.map_or("nobody".into(), |r| format!(
            "{} in generation {}",
            r.owner, r.generation
        ))
    );
    require!(
        out,
        SingleOwner,
        mailbox.is_none_or(|it| it.fence != Fence::Sealed),
        [mailbox.map(|mailbox| mailbox.at)],
        "{name} {what} for {session} while it was sealed"
    );
}

/// A turn starts only under an unexpired lease, unless a fault stalled the start itself.
fn leased(facts: &Facts, out: &mut Findings, boot: Boot, session: &SessionId) {
    let name = facts.name(boot.node);
    let Some(record) = facts.authority.nodes.get(name) else {
        return;
    };
    let lifetime = facts
        .machines
        .at_most(boot.node, facts.tuning.node_lease_lifetime);
    let expiry = record.time + lifetime + facts.slack;
    let valid = facts.now <= expiry
        || facts
            .machines
            .hit(boot, &[Path::Disk], record.time..=expiry)
            .is_some();
    require!(
        out,
        SingleOwner,
        valid,
        [record.at],
        "{name} started a turn of {session} after its ownership lease had expired"
    );
}
