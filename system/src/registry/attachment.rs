//! A session's client coming and going. Only this starts or ends grace.

use super::archive::Reason;
use super::record::Lifecycle;
use super::{Entry, claims, ownership};
use crate::env::Tx;
use crate::ids::{ChatId, ClientId, NodeId, SessionId, SessionName};
use crate::protocol::{Location, Refusal};
use crate::runtime::TxResult;

/// Repeating it never extends grace.
pub(crate) fn detach(tx: &Tx, session: &SessionId) -> TxResult<()> {
    let mut entry = Entry::load(tx, session)?;
    entry.session.check_open()?;
    if entry.session.client.is_none() {
        return Ok(());
    }
    entry.session.detachments += 1;
    set_client(tx, &mut entry, None)
}

pub(crate) fn attach(
    tx: &Tx,
    node: &NodeId,
    name: Option<&SessionName>,
    chat: ChatId,
    client: &ClientId,
) -> TxResult<Location> {
    let mut entry = match name {
        Some(name) => Entry::load(tx, &ownership::newest(tx, name)?)?,
        None => only_session(tx, node)?,
    };
    let id = entry.session.id.clone();
    entry.session.check_open()?;
    if entry
        .session
        .client
        .as_ref()
        .is_some_and(|attached| attached != client)
    {
        return Refusal::SessionBusy.err(format!("another client is attached to {id}"));
    }
    match &entry.record {
        Some(record) if record.chat != chat => {
            return Refusal::PermissionDenied.err(format!("{id} is not in chat {chat}"));
        }
        Some(record) if record.lifecycle == Lifecycle::Quarantined => {
            return Refusal::AmbiguousTarget
                .err(format!("the topic record of {id} is quarantined"));
        }
        // A session still waiting for its topic must be able to end its grace too.
        _ => {}
    }
    entry
        .session
        .deferred
        .take_if(|reason| *reason == Reason::GraceExpired);
    set_client(tx, &mut entry, Some(client.clone()))?;
    entry.session.location(tx)
}

/// Resolves a client that names no session.
fn only_session(tx: &Tx, node: &NodeId) -> TxResult<Entry> {
    let open = tx.values(
        "SELECT session FROM sessions WHERE owner = ? AND NOT closed",
        [node],
    )?;
    let several = || Refusal::AmbiguousTarget.err("name the session: more than one could be meant");
    match open.as_slice() {
        [] => Refusal::NotFound.err(format!("{node} has no open session")),
        [only] => {
            let entry = Entry::load(tx, only)?;
            let settled = entry.usable(tx)?.is_some() && claims::open_for(tx, only)?.is_none();
            if settled { Ok(entry) } else { several() }
        }
        _ => several(),
    }
}

fn set_client(tx: &Tx, entry: &mut Entry, client: Option<ClientId>) -> TxResult<()> {
    entry.session.client = client;
    let lifecycle = Lifecycle::live_for(&entry.session);
    if let Some(record) = entry.live_mut() {
        record.lifecycle = lifecycle;
    }
    entry.store(tx)
}

/// Sessions in grace, each with the number of its detachment.
pub(crate) fn detached(tx: &Tx) -> TxResult<Vec<(SessionId, i64)>> {
    Ok(tx.all(
        "SELECT session, detachments FROM sessions
         WHERE client ISNULL AND NOT closed AND (deferred ISNULL OR deferred = 'subscription-removed')",
        (),
    )?)
}
