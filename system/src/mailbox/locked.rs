//! The mailbox lock, and the local fence that every write under it checks.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::MutexGuard;

use super::Owner;
use super::receipt::Ticket;
use crate::env::{Env, Guard, Moment, Tx, Write};
use crate::ids::{BindingNumber, DeliveryId, Generation, MoveId, RebindId, SessionId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::sql::{row, words};

words! {
    pub(crate) enum Fence { Open, Sealed, Installing, Gone }
}

row! {
    pub(crate) struct MailboxRow {
        generation: Generation,
        fence: Fence,
        moving: Option<MoveId>,
        cutover: bool,
        binding: BindingNumber,
        closed: bool,
        deleted: bool,
        legacy: bool,
        gate: Option<RebindId>,
        gate_after: i64,
    }
}

impl MailboxRow {
    /// Generation 0 stands for a session that this node has never had.
    pub fn new(generation: Generation, fence: Fence) -> Self {
        Self {
            generation,
            fence,
            moving: None,
            cutover: false,
            binding: BindingNumber(1),
            closed: false,
            deleted: false,
            legacy: false,
            gate: None,
            gate_after: 0,
        }
    }

    fn load(tx: &Tx, session: &SessionId) -> TxResult<Self> {
        let row = tx.first(
            "SELECT generation, fence, move, cutover, binding, closed, deleted, legacy, gate, gate_after
             FROM mailboxes WHERE session = ?",
            [session],
        )?;
        Ok(row.unwrap_or(Self::new(Generation(0), Fence::Gone)))
    }

    fn store(&self, tx: &Tx, session: &SessionId) -> TxResult<()> {
        tx.run(
            "INSERT INTO mailboxes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET generation = ?2, fence = ?3, move = ?4, cutover = ?5,
                 binding = ?6, closed = ?7, deleted = ?8, legacy = ?9, gate = ?10, gate_after = ?11",
            (
                session, self.generation, self.fence, &self.moving, self.cutover, self.binding,
                self.closed, self.deleted, self.legacy, &self.gate, self.gate_after,
            ),
        )?;
        Ok(())
    }

    pub fn is_sealed_by(&self, id: &MoveId) -> bool {
        self.fence == Fence::Sealed && self.moving.as_ref() == Some(id)
    }
}

/// What is known of the session's stores. All of it can be rebuilt from them.
#[derive(Default)]
pub(super) struct State {
    /// Forgotten during a write, so that a lost answer forces a reread.
    row: Option<MailboxRow>,
    pub recovered: bool,
    /// The receipt directory exists, and has been synced since anything went wrong.
    pub trusted: bool,
    /// Deliveries that a scan must look at, with when this process first saw each.
    pub unfinished: BTreeMap<DeliveryId, Moment>,
    /// File names, with what is wrong.
    pub damaged: BTreeMap<String, String>,
    /// Tickets of this session, and pins that cover one.
    pub tickets: BTreeMap<DeliveryId, Ticket>,
    /// Receipts that may be tickets, for all that is known: not read yet, or written in doubt.
    pub unread: BTreeSet<DeliveryId>,
    pub hold_is_empty: bool,
    /// About how many deliveries have finished since any were last retired.
    pub retirable: usize,
    /// No retired delivery's receipt file is left.
    pub no_leftovers: bool,
    /// Where the next scan resumes its check of final receipts.
    pub scanned_to: String,
}

/// The locked mailbox.
pub(crate) struct LockedMailbox<'a> {
    pub(super) owner: &'a Owner,
    pub(super) state: MutexGuard<'a, State>,
    pub row: MailboxRow,
}

impl Owner {
    pub async fn lock(&self) -> Result<LockedMailbox<'_>> {
        let mut state = self.state.lock().await;
        let row = match &state.row {
            Some(row) => row.clone(),
            None => {
                let row = self.read(MailboxRow::load).await?;
                state.row.insert(row).clone()
            }
        };
        Ok(LockedMailbox {
            owner: self,
            state,
            row,
        })
    }

    /// Locks a session that this node serves and may write to.
    pub(super) async fn lock_open(&self) -> Result<LockedMailbox<'_>> {
        let locked = self.lock().await?;
        locked.check_fence()?;
        locked.check_serving()?;
        Ok(locked)
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        body: impl FnOnce(&Tx, &SessionId) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.session.clone();
        self.env().local.query(move |tx| body(tx, &session)).await
    }
}

impl<'a> LockedMailbox<'a> {
    pub(super) fn env(&self) -> &'a Env {
        self.owner.env()
    }

    pub(super) fn session(&self) -> &'a SessionId {
        &self.owner.session
    }

    pub(super) fn check_fence(&self) -> Result<()> {
        let session = self.session();
        match self.row.fence {
            Fence::Open => Ok(()),
            Fence::Sealed if !self.env().guard(Guard::LocalFence) => Ok(()),
            Fence::Sealed => Refusal::Moving.err(format!("{session} is sealed for a move")),
            Fence::Installing => Refusal::Unavailable.err(format!("{session} is still arriving")),
            Fence::Gone => Refusal::StaleRoute.err(format!("{session} is not on this node")),
        }
    }

    pub(super) fn check_serving(&self) -> Result<()> {
        if self.owner.serving.get() {
            return Ok(());
        }
        Refusal::Unavailable.err(format!("{} is still recovering", self.session()))
    }

    pub(super) fn check_not_closed(&self) -> Result<()> {
        if self.row.closed {
            return Refusal::SessionClosed.err(format!("{} is closed", self.session()));
        }
        Ok(())
    }

    /// A write to the session's rows, if the fence allows it.
    #[track_caller]
    pub(super) fn write<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl FnOnce(&Tx, &SessionId) -> TxResult<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            self.check_fence()?;
            self.write_unfenced(op, body).await
        }
    }

    #[track_caller]
    pub(super) fn write_unfenced<T: Send + 'static>(
        &self,
        op: impl Into<Write>,
        body: impl FnOnce(&Tx, &SessionId) -> TxResult<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let op = op.into();
        async move {
            let session = self.session().clone();
            self.env()
                .local
                .commit(op, move |tx| body(tx, &session))
                .await
        }
    }

    /// Changes the mailbox's own row, the fence included, along with whatever `change` writes.
    /// After an error `self.row` may be stale, so the caller must give up the lock.
    #[track_caller]
    pub fn change_row(
        &mut self,
        op: impl Into<Write>,
        change: impl FnOnce(&Tx, &SessionId, &mut MailboxRow) -> TxResult<()> + Send + 'static,
    ) -> impl Future<Output = Result<()>> {
        let op = op.into();
        async move {
            self.state.row = None;
            let mut row = self.row.clone();
            let write = move |tx: &Tx, session: &SessionId| {
                change(tx, session, &mut row)?;
                row.store(tx, session).map(|()| row)
            };
            self.row = self.write_unfenced(op, write).await?;
            self.state.row = Some(self.row.clone());
            Ok(())
        }
    }

    /// [`LockedMailbox::change_row`], when only the row changes.
    #[track_caller]
    pub fn set_row(
        &mut self,
        op: impl Into<Write>,
        row: MailboxRow,
    ) -> impl Future<Output = Result<()>> {
        let op = op.into();
        async move {
            if row == self.row {
                return Ok(());
            }
            self.change_row(op, |_, _, stored| {
                *stored = row;
                Ok(())
            })
            .await
        }
    }

    /// The stores have been replaced or emptied.
    pub(super) fn forget(&mut self) {
        *self.state = State::default();
        self.owner.serving.set(false);
    }
}
