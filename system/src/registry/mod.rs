//! The topic registry: gives each session one topic, and governs its header, title and closing.

pub(crate) mod adoption;
pub(crate) mod archive;
pub(crate) mod attachment;
pub(crate) mod claims;
pub(crate) mod closing;
mod creation;
mod header;
pub(crate) mod ownership;
pub(crate) mod quarantine;
pub(crate) mod record;
pub(crate) mod routing;
pub(crate) mod service;
pub(crate) mod title;
pub(crate) mod upkeep;

use self::ownership::Session;
use self::record::Record;
use crate::authority::audit::{self, Action, Actor};
use crate::env::Tx;
use crate::ids::SessionId;
use crate::runtime::TxResult;

/// Everything under one session's revision: its ownership record and its current topic record.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub session: Session,
    pub record: Option<Record>,
}

impl Entry {
    pub fn load(tx: &Tx, session: &SessionId) -> TxResult<Self> {
        Ok(Self {
            session: Session::load(tx, session)?,
            record: Record::current(tx, session)?,
        })
    }

    /// With a given record, which may be history.
    fn of(tx: &Tx, record: Record) -> TxResult<Self> {
        Ok(Self {
            session: Session::load(tx, &record.session)?,
            record: Some(record),
        })
    }

    /// Writes both records, and raises the revision.
    pub fn store(&mut self, tx: &Tx) -> TxResult<()> {
        self.session.revision += 1;
        self.session.store(tx)?;
        self.record
            .as_ref()
            .map_or(Ok(()), |record| record.store(tx))
    }

    fn audit(&self, tx: &Tx, action: Action, actor: Actor) -> TxResult<()> {
        let Session { id, revision, .. } = &self.session;
        audit::append(tx, id.as_str(), action, actor, *revision)
    }

    /// A record behind its fence is not live.
    pub fn live(&self) -> Option<&Record> {
        let live = |it: &&Record| it.lifecycle.is_live() && it.epoch == self.session.fence;
        self.record.as_ref().filter(live)
    }

    fn live_mut(&mut self) -> Option<&mut Record> {
        self.live()?;
        self.record.as_mut()
    }

    /// The live record, unless it is one that the next sweep will quarantine.
    pub fn usable(&self, tx: &Tx) -> TxResult<Option<&Record>> {
        match self.live() {
            Some(record) if record.is_sound() && !routing::is_contested(tx, record)? => {
                Ok(Some(record))
            }
            _ => Ok(None),
        }
    }
}
