//! `state-carried`: the target gets what the source sealed, and no cleanup takes it away again.

use crate::check::prelude::*;
use crate::ledger::FileChange;

/// A session as it stood at its seal.
struct Sealed {
    at: Index,
    mailbox: Mailbox,
    rows: Vec<Row>,
    files: BTreeMap<DeliveryId, Contents>,
    /// Backups that replaced damaged receipts after the seal. Either version may travel.
    restored: BTreeMap<DeliveryId, Contents>,
    /// The receipts that the target has durably written as they were sealed.
    arrived: BTreeSet<DeliveryId>,
    installed: Option<Index>,
}

impl Sealed {
    /// Whether `copy` is what was sealed. A damaged receipt travels byte for byte.
    fn is_copied_by(&self, id: &DeliveryId, copy: &Option<Contents>) -> bool {
        let mut versions = self.files.get(id).into_iter().chain(self.restored.get(id));
        copy.as_ref().is_some_and(|copy| {
            versions.any(|sealed| {
                sealed.bytes == copy.bytes
                    || sealed.receipt.is_some() && sealed.receipt == copy.receipt
            })
        })
    }
}

#[derive(Default)]
pub(super) struct Carried {
    sealed: BTreeMap<MoveId, Sealed>,
}

impl Checker for Carried {
    fn event(&mut self, facts: &Facts, out: &mut Findings, event: &Event) {
        if let Event::Invoked { boot, turn, .. } = event {
            let stored = facts.local(boot.node).conversations.get(&turn.session);
            require!(
                out,
                StateCarried,
                stored.map(|it| &it.conversation) == turn.conversation.as_ref().map(|it| &it.0),
                [stored.map(|it| it.at)],
                "{}'s agent was not given the conversation that it last reported",
                turn.session
            );
        }
    }

    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        let node = tx.by.node;
        for (old, new) in written(&tx.mailboxes) {
            match &new.moved_by {
                Some(id)
                    if new.fence == Fence::Sealed
                        && old.is_none_or(|old| old.fence != Fence::Sealed) =>
                {
                    self.seal(facts, out, node, id, new);
                }
                Some(id) if tx.installs(&new.session) => {
                    self.install(facts, out, node, id, old, new)
                }
                _ => {}
            }
        }
        for step in became(&tx.moves, |step| step.activated) {
            self.activate(facts, out, step);
        }
        let retired = |session, delivery| facts.is_retired(node, session, delivery);
        let spent = |entry: &OutboxEntry| {
            entry.state == EntryState::Sent && entry.kind == EntryKind::Notice
        };
        let purged = deleted(&tx.admissions)
            .filter(|row| !retired(&row.session, &row.delivery))
            .map(|row| &row.session)
            .chain(deleted(&tx.retired).map(|row| &row.session))
            .chain(deleted(&tx.transcript).map(|row| &row.session))
            .chain(deleted(&tx.outcomes).map(|row| &row.session))
            .chain(deleted(&tx.conversations).map(|row| &row.session))
            .chain(deleted(&tx.commands).map(|row| &row.session))
            .chain(
                deleted(&tx.outbox)
                    .filter(|row| !spent(row) && !retired(&row.session, &row.delivery))
                    .map(|row| &row.session),
            )
            .chain(deleted(&tx.mailboxes).map(|row| &row.session))
            .chain(
                became(&tx.mailboxes, |mailbox| mailbox.fence == Fence::Gone)
                    .map(|row| &row.session),
            );
        for session in purged
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|session| !tx.installs(session))
        {
            let before = tx
                .mailboxes
                .iter()
                .find_map(|delta| delta.old.as_ref().filter(|old| old.session == *session));
            purge(
                facts,
                out,
                node,
                session,
                before.or(facts.mailbox(node, session)),
            );
        }
    }

    fn file(&mut self, facts: &Facts, out: &mut Findings, file: &FileDelta) {
        let ((session, id), node) = (&file.key, file.node);
        let Some(mailbox) = facts.current_mailbox(node, session) else {
            return;
        };
        let sealed = mailbox
            .moved_by
            .as_ref()
            .and_then(|id| self.sealed.get_mut(id));
        if mailbox.fence == Fence::Installing {
            // A backup is durable at once, so the sync of the copy under it has nothing to report.
            let is_backup = matches!(file.change, FileChange::Planted(_));
            let copied = |sealed: &Sealed| {
                sealed.is_copied_by(id, &file.new.durable)
                    || is_backup && sealed.is_copied_by(id, &file.old.visible)
            };
            if let Some(sealed) = sealed.filter(|sealed| copied(sealed)) {
                sealed.arrived.insert(id.clone());
            }
        } else if let (Some(sealed), FileChange::Planted(_)) = (sealed, &file.change) {
            let backup = file.new.visible.clone();
            sealed
                .restored
                .extend(backup.map(|backup| (id.clone(), backup)));
        } else if file.change == FileChange::Removed && mailbox.generation > 1 {
            require!(
                out,
                StateCarried,
                file.old.visible.is_none()
                    || facts.is_withdrawal(file)
                    || facts.is_retired(node, session, id),
                [file.old.at()],
                "{} owns {session}, and removed its receipt {}",
                facts.name(node),
                Short(&id.0)
            );
        }
    }
}

impl Carried {
    fn seal(
        &mut self,
        facts: &Facts,
        out: &mut Findings,
        node: Node,
        id: &MoveId,
        mailbox: &Mailbox,
    ) {
        let session = &mailbox.session;
        let running = of_session(&facts.local(node).admissions, session)
            .find(|a| a.state == Progress::Started);
        require!(
            out,
            StateCarried,
            running.is_none(),
            [running.map(|turn| turn.at)],
            "{session} was sealed while a turn ran"
        );
        let files = facts
            .files(node, session)
            .filter_map(|(id, file)| Some((id.clone(), file.visible.clone()?)));
        let sealed = Sealed {
            at: facts.index,
            mailbox: mailbox.clone(),
            rows: travelling(facts.local(node), session),
            files: files.collect(),
            restored: BTreeMap::new(),
            arrived: BTreeSet::new(),
            installed: None,
        };
        self.sealed.insert(id.clone(), sealed);
    }

    fn install(
        &mut self,
        facts: &Facts,
        out: &mut Findings,
        node: Node,
        id: &MoveId,
        old: Option<&Stored<Mailbox>>,
        new: &Mailbox,
    ) {
        let (session, name) = (&new.session, facts.name(node));
        let Some(sealed) = self.sealed.get_mut(id) else {
            return require!(
                out,
                StateCarried,
                false,
                [],
                "{name} installed {session}, which was never sealed"
            );
        };
        let live = old.filter(|old| old.generation >= new.generation && old.fence != Fence::Gone);
        require!(
            out,
            StateCarried,
            live.is_none(),
            [sealed.installed],
            "{name} installed {session} over its living copy"
        );
        sealed.installed = Some(facts.index);

        let rows = travelling(facts.local(node), session);
        let odd = sealed
            .rows
            .iter()
            .find(|row| !rows.contains(row))
            .or_else(|| rows.iter().find(|row| !sealed.rows.contains(row)));
        require!(
            out,
            StateCarried,
            odd.is_none(),
            [sealed.at],
            "{session}'s {} on {name} is not as it was sealed",
            odd.map_or("", Row::table)
        );
        let settings = |m: &Mailbox| (m.binding, m.deleted, m.legacy);
        require!(
            out,
            StateCarried,
            settings(new) == settings(&sealed.mailbox),
            [sealed.at],
            "{session}'s mailbox on {name} is not as it was sealed"
        );
    }

    fn activate(&mut self, facts: &Facts, out: &mut Findings, step: &Move) {
        let (session, name) = (&step.session, &step.target);
        let (Some(sealed), Some(target)) = (self.sealed.remove(&step.id), facts.node(name)) else {
            return require!(
                out,
                StateCarried,
                false,
                [],
                "{name} activated {session}, which was never sealed"
            );
        };
        if facts.went_with_disk(session, sealed.at) {
            return;
        }
        require!(
            out,
            StateCarried,
            sealed.installed.is_some(),
            [sealed.at],
            "{name} activated {session} without installing it"
        );
        // Damage after the seal leaves two true versions.
        let damaged = |id| facts.clients.history(session, id).damaged > Some(sealed.at);
        for (id, contents) in sealed.files.iter().filter(|(id, _)| !damaged(*id)) {
            let file = facts.file(target, session, id);
            let withdrawn = contents
                .receipt
                .as_ref()
                .is_some_and(|pin| pin.state == DeliveryState::Pinned);
            let carried = file.is_some_and(|file| sealed.is_copied_by(id, &file.durable))
                || sealed.arrived.contains(id)
                    && (withdrawn || file.is_some_and(|file| file.durable.is_some()));
            require!(
                out,
                StateCarried,
                carried,
                [contents.when.at, sealed.at],
                "{name} activated {session} without its receipt {} as it was sealed",
                Short(&id.0)
            );
        }
        for (id, file) in facts.files(target, session).filter(|(id, _)| !damaged(*id)) {
            require!(
                out,
                StateCarried,
                sealed.files.contains_key(id) || file.at() > sealed.installed,
                [file.at()],
                "{name} activated {session} with receipt {} left over from an older generation",
                Short(&id.0)
            );
        }
    }
}

/// The rows that a move must carry.
fn travelling(local: &Tables, session: &SessionId) -> Vec<Row> {
    let outcomes = local
        .outcomes
        .values()
        .filter(|row| row.session == *session);
    let commands = local
        .commands
        .values()
        .filter(|row| row.session == *session);
    of_session(&local.admissions, session)
        .map(|row| Row::Admission(row.row.clone()))
        .chain(
            of_session(&local.transcript, session).map(|row| Row::TranscriptLine(row.row.clone())),
        )
        .chain(of_session(&local.outbox, session).map(|row| Row::OutboxEntry(row.row.clone())))
        .chain(outcomes.map(|row| Row::StoredOutcome(row.row.clone())))
        .chain(
            (local.retired.values().filter(|row| row.session == *session))
                .map(|row| Row::Retired(row.row.clone())),
        )
        .chain((local.conversations.get(session)).map(|row| Row::Conversation(row.row.clone())))
        .chain(commands.map(|row| Row::AppliedCommand(row.row.clone())))
        .collect()
}

/// Rows may go once a newer generation is active elsewhere, or when an operator deletes the session.
fn purge(
    facts: &Facts,
    out: &mut Findings,
    node: Node,
    session: &SessionId,
    copy: Option<&Stored<Mailbox>>,
) {
    let Some(copy) = copy else { return };
    let mut moves = facts.authority.moves.values();
    let superseded =
        moves.any(|m| m.session == *session && m.activated && m.generation >= copy.generation);

    let deleted = facts.is_closed(session)
        && facts
            .mailbox(node, session)
            .is_some_and(|now| now.deleted && now.fence != Fence::Gone)
        && facts.clients.asked(Instruction::Delete(session));
    require!(
        out,
        StateCarried,
        superseded || deleted,
        [copy.at],
        "{} erased rows of {session} in generation {}, which nothing has replaced",
        facts.name(node),
        copy.generation
    );
}
