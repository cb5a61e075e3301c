//! Ownership records: one per incarnation of a session.

use std::path::Path;
use std::rc::Rc;

use crate::authority::nodes;
use crate::bus::Job;
use crate::env::{Op, Tx};
use crate::ids::{BindingNumber, ClientId, Generation, NodeId, RebindId, SessionId, SessionName};
use crate::node::Node;
use crate::protocol::{Location, Refusal};
use crate::registry::archive::Reason;
use crate::runtime::{Result, TxResult};
use crate::sql::row;

row! {
    pub(crate) struct Session {
        id: SessionId,
        owner: NodeId,
        generation: Generation,
        closed: bool,
        revision: i64,
        /// The topic epoch.
        fence: i64,
        binding: BindingNumber,
        subscribed: bool,
        client: Option<ClientId>,
        detachments: i64,
        deferred: Option<Reason>,
        identity: String,
        title: String,
        /// It was closed, and then its mailbox went with its owner's disk.
        lost: bool,
    }
}

impl Session {
    pub fn load(tx: &Tx, id: &SessionId) -> TxResult<Self> {
        let session = tx.first(
            "SELECT session, owner, generation, closed, revision, fence, binding, subscribed, client,
                 detachments, deferred, identity, title, lost
             FROM sessions WHERE session = ?",
            [id],
        )?;
        Ok(
            session
                .ok_or_else(|| Refusal::NotFound.because(format!("there is no session {id}")))?,
        )
    }

    pub(super) fn store(&self, tx: &Tx) -> TxResult<()> {
        tx.run(
            "UPDATE sessions SET owner = ?, generation = ?, closed = ?, revision = ?, fence = ?,
                 binding = ?, subscribed = ?, client = ?, detachments = ?, deferred = ?,
                 identity = ?, title = ?
             WHERE session = ?",
            (
                &self.owner,
                self.generation,
                self.closed,
                self.revision,
                self.fence,
                self.binding,
                self.subscribed,
                &self.client,
                self.detachments,
                self.deferred,
                &self.identity,
                &self.title,
                &self.id,
            ),
        )?;
        Ok(())
    }

    pub fn check_open(&self) -> TxResult<()> {
        if self.closed {
            return Refusal::SessionClosed.err(format!("{} is closed", self.id));
        }
        Ok(())
    }

    /// Revokes whatever was begun under the old topic epoch.
    pub fn advance_fence(&mut self) {
        self.fence = self.fence.saturating_add(1);
    }

    /// A fence that cannot advance revokes nothing, so nothing may rely on it.
    pub(super) fn check_fence(&self) -> TxResult<()> {
        if self.fence == i64::MAX {
            return Refusal::StoreUnavailable.err(format!("the fence of {} is saturated", self.id));
        }
        Ok(())
    }

    pub(super) fn location(&self, tx: &Tx) -> TxResult<Location> {
        Ok(Location {
            session: self.id.clone(),
            owner: self.owner.clone(),
            address: nodes::find(tx, &self.owner)?.address,
            closed: self.closed,
        })
    }
}

row! {
    /// What the lease heartbeat tells an owner about one of its sessions.
    pub(crate) struct Owned {
        session: SessionId,
        generation: Generation,
        closed: bool,
        binding: BindingNumber,
        /// The move that brought it here is not activated yet.
        arriving: bool,
        rebind: Option<RebindId>,
        dir: Option<String>,
        lost: bool,
    }
}

pub(crate) fn owned_by(tx: &Tx, node: &NodeId) -> TxResult<Vec<Owned>> {
    Ok(tx.all(
        "SELECT session, generation, closed, binding,
             EXISTS (SELECT 1 FROM moves WHERE session = s.session
                     AND finished = 0 AND phase = 'committed' AND NOT activated),
             (SELECT operation FROM rebinds WHERE session = s.session AND finished = 0), dir, lost
         FROM sessions AS s WHERE owner = ?",
        [node],
    )?)
}

fn find_newest(tx: &Tx, name: &SessionName) -> TxResult<Option<(SessionId, i64, bool)>> {
    Ok(tx.first(
        "SELECT session, incarnation, closed FROM sessions WHERE name = ? ORDER BY incarnation DESC",
        [name],
    )?)
}

pub(crate) fn newest(tx: &Tx, name: &SessionName) -> TxResult<SessionId> {
    match find_newest(tx, name)? {
        Some((session, ..)) => Ok(session),
        None => Refusal::NotFound.err(format!("there is no session named {name}")),
    }
}

pub(crate) fn locate(tx: &Tx, name: &SessionName) -> TxResult<Location> {
    Session::load(tx, &newest(tx, name)?)?.location(tx)
}

pub(crate) const NAME_RULE: &str = "a session's name is 1 to 64 letters, digits, - or _";

pub(crate) struct Opening {
    pub name: SessionName,
    pub client: ClientId,
    pub dir: Option<String>,
    /// A closed session's name passes to a new incarnation.
    pub succeed: bool,
}

impl Opening {
    pub fn commit(&self, tx: &Tx, owner: &NodeId) -> TxResult<Location> {
        let Self {
            name,
            client,
            dir,
            succeed,
        } = self;
        let earlier = find_newest(tx, name)?;
        if earlier
            .as_ref()
            .is_none_or(|(.., closed)| *closed && *succeed)
        {
            nodes::check_serving(tx, owner)?;
            let incarnation = earlier.map_or(1, |(_, incarnation, _)| incarnation + 1);
            tx.run(
                "INSERT INTO sessions (session, name, incarnation, owner, client, title, dir)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?2, ?6)",
                (
                    SessionId::new(name, incarnation),
                    name,
                    incarnation,
                    owner,
                    client,
                    dir,
                ),
            )?;
        }
        let found = locate(tx, name)?;
        let elsewhere = "SELECT 1 FROM sessions WHERE session = ? AND dir IS NOT ?";
        if dir.is_some() && tx.exists(elsewhere, (&found.session, dir))? {
            return Refusal::InvalidParams
                .err(format!("{} is open in another folder", found.session));
        }
        Ok(found)
    }
}

impl Node {
    /// Opens the session here, or finds it where it is.
    pub async fn open_session(self: &Rc<Self>, opening: Opening) -> Result<Location> {
        if !opening.name.is_valid() {
            return Refusal::InvalidParams.err(NAME_RULE);
        }
        if opening
            .dir
            .as_ref()
            .is_some_and(|dir| !Path::new(dir).is_absolute())
        {
            return Refusal::InvalidParams.err("a session's folder is an absolute path");
        }
        let me = self.id().clone();
        let write = move |tx: &Tx| opening.commit(tx, &me);
        let location = self.env.authority.commit(Op::OpenSession, write).await?;
        self.heartbeat.hurry();
        self.nudge(Job::Topic(location.session.clone()));
        Ok(location)
    }
}

/// For a node that begins again on an empty disk, which it may only if all its sessions are closed.
pub(crate) fn lose_all(tx: &Tx, owner: &NodeId) -> TxResult<()> {
    Ok(tx
        .run("UPDATE sessions SET lost = 1 WHERE owner = ?", [owner])
        .map(drop)?)
}
