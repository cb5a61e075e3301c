//! The owner's side of a live rebind: gate, commit, apply, release.

use super::control::{has_applied, mark_applied};
use super::locked::{LockedMailbox, MailboxRow};
use super::{Owner, admissions, outbox};
use crate::bus::{Job, rebind};
use crate::env::{Op, Recovery, Tx, Window};
use crate::ids::{RebindId, SessionId};
use crate::protocol::{Reason, RebindState, Refusal};
use crate::runtime::Result;

fn command_id(operation: &RebindId) -> String {
    format!("rebind:{operation}")
}

impl Owner {
    /// Takes every step that is possible now. Each is idempotent.
    ///
    /// The authority can take seconds to answer, so it is never called under the mailbox lock while
    /// a turn runs: that would keep the turn's result from being committed.
    pub(super) async fn resume_rebind(&self, operation: &RebindId) -> Result<()> {
        let (env, id) = (self.env(), operation.clone());
        let Some(intent) = env.authority.query(move |tx| rebind::find(tx, &id)).await? else {
            return Ok(());
        };
        let mut locked = self.lock_open().await?;
        let open = intent.state == RebindState::Open && !locked.row.closed;
        if open && intent.awaits_trigger {
            locked.lift_early_gate(operation).await?;
            return Refusal::SessionBusy.err("the rebind's first message is on its way");
        }
        locked.close_gate(operation).await?;
        if locked.row.gate.is_some() {
            if self.invoking.get() || open && locked.has_earlier_work().await? {
                return Refusal::SessionBusy.err("earlier work delays the rebind");
            }
            locked.switch(operation, open).await?;
        }
        drop(locked);
        let id = operation.clone();
        env.authority
            .commit(Op::FinishRebind, move |tx| rebind::finish(tx, &id))
            .await?;
        if let Some(told) = &mut *self.told.borrow_mut() {
            told.rebind.take_if(|finished| finished == operation);
        }
        Ok(())
    }
}

impl LockedMailbox<'_> {
    /// Holds back whatever is admitted from now on. Does nothing for a rebind that has ended here.
    pub(super) async fn close_gate(&mut self, operation: &RebindId) -> Result<()> {
        if self.row.gate.as_ref() == Some(operation) {
            return Ok(());
        }
        let id = command_id(operation);
        if self
            .owner
            .read(move |tx, session| has_applied(tx, session, &id))
            .await?
        {
            return Ok(());
        }
        if self.row.gate.is_some() {
            return Refusal::OperationInProgress.err("another rebind is unfinished");
        }
        let operation = operation.clone();
        self.change_row(Op::Gate, |tx, session, row| {
            (row.gate, row.gate_after) = (Some(operation), admissions::last_sequence(tx, session)?);
            Ok(())
        })
        .await
    }

    /// The rebind's first message may need room that only the turns behind its gate can make. So a
    /// gate that closed without that message is lifted, and the message's next offer closes it anew.
    async fn lift_early_gate(&mut self, operation: &RebindId) -> Result<()> {
        let id = operation.clone();
        let in_use = move |tx: &Tx, session: &_| admissions::has_gated_input(tx, session, &id);
        if self.row.gate.as_ref() != Some(operation) || self.owner.read(in_use).await? {
            return Ok(());
        }
        let lifted = MailboxRow {
            gate: None,
            gate_after: 0,
            ..self.row.clone()
        };
        let written = self.set_row(Op::Gate, lifted).await;
        self.owner.wake_runner.notify_one();
        written
    }

    async fn has_earlier_work(&mut self) -> Result<bool> {
        let gate_after = self.row.gate_after;
        let unfinished: Vec<_> = self.state.unfinished.keys().cloned().collect();
        self.owner
            .read(move |tx, session| {
                let mut earlier =
                    admissions::head(tx, session)?.is_some_and(|it| it.sequence <= gate_after);
                for id in &unfinished {
                    let attempts = admissions::of_delivery(tx, session, id)?;
                    earlier |= attempts
                        .last()
                        .is_some_and(|last| last.sequence <= gate_after);
                }
                Ok(earlier || outbox::head(tx, session)?.is_some())
            })
            .await
    }

    async fn switch(&mut self, operation: &RebindId, open: bool) -> Result<()> {
        let env = self.env();
        if open {
            env.window(Window::BusGatedNotRebound).await;
        }
        let (id, record) = (operation.clone(), env.random_hex::<16>().into());
        let decide = move |tx: &Tx| rebind::decide(tx, &id, record);
        let committed = env.authority.commit(Op::CommitRebind, decide).await?;
        self.owner
            .node
            .nudge(Job::Notify(self.owner.node.config.chat));
        if let Some(binding) = committed {
            self.owner.node.nudge(Job::Topic(self.session().clone()));
            if binding != self.row.binding {
                env.window(Window::BusReboundNotApplied).await;
            }
            self.set_row(
                Op::ApplyBinding,
                MailboxRow {
                    binding,
                    ..self.row.clone()
                },
            )
            .await?;
            env.window(Window::BusAppliedNotReleased).await;
        } else {
            env.probe.recovered(Recovery::RebindCancelled);
        }
        let operation = operation.clone();
        let release = move |tx: &Tx, session: &SessionId, row: &mut MailboxRow| {
            if committed.is_none() {
                admissions::cancel(tx, session, Reason::RebindCancelled, Some(&operation))?;
            }
            (row.gate, row.gate_after) = (None, 0);
            mark_applied(tx, session, &command_id(&operation)).map(drop)
        };
        let released = self.change_row(Op::ReleaseGate, release).await;
        self.owner.wake_all();
        released
    }
}
