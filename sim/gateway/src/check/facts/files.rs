//! Each node's receipt directory: what is visible, and what would survive a power loss.

use bytes::Bytes;

use crate::check::prelude::*;
use crate::ledger::FileChange;

/// A file's bytes, and the receipt that they hold if they hold the one that the path names.
#[derive(Clone)]
pub(in crate::check) struct Contents {
    pub bytes: Bytes,
    pub receipt: Option<Arc<Receipt>>,
    pub when: Moment,
}

#[derive(Clone, Default)]
pub(in crate::check) struct File {
    pub visible: Option<Contents>,
    pub durable: Option<Contents>,
}

impl File {
    pub fn receipt(&self) -> Option<&Receipt> {
        self.visible.as_ref()?.receipt.as_deref()
    }

    pub fn durable_receipt(&self) -> Option<&Receipt> {
        self.durable.as_ref()?.receipt.as_deref()
    }

    /// Whether what is visible is a bare pin.
    pub fn is_pin(&self) -> bool {
        self.receipt()
            .is_some_and(|receipt| receipt.state == DeliveryState::Pinned)
    }

    pub fn is_unreadable(&self) -> bool {
        self.visible.is_some() && self.receipt().is_none()
    }

    /// The write that is visible.
    pub fn at(&self) -> Option<Index> {
        self.visible.as_ref().map(|contents| contents.when.at)
    }
}

/// One change of one file.
pub(in crate::check) struct FileDelta {
    pub node: Node,
    pub key: DeliveryKey,
    pub change: FileChange,
    pub old: File,
    pub new: File,
}

#[derive(Default)]
pub(in crate::check) struct Files(pub BTreeMap<SessionId, BTreeMap<DeliveryId, File>>);

impl Files {
    pub fn apply(
        &mut self,
        node: Node,
        path: &str,
        change: &FileChange,
        when: Moment,
    ) -> Option<FileDelta> {
        let (session, delivery) = Receipt::named_by(path)?;
        let read = |bytes: &Bytes| Contents {
            bytes: bytes.clone(),
            receipt: Receipt::decode(bytes)
                .filter(|receipt| receipt.session == session && receipt.id == delivery)
                .map(Arc::new),
            when,
        };
        let directory = self.0.entry(session.clone()).or_default();
        let file = directory.entry(delivery.clone()).or_default();
        let old = file.clone();
        file.visible = match change {
            FileChange::Written(bytes)
            | FileChange::Damaged(bytes)
            | FileChange::Planted(bytes) => Some(read(bytes)),
            FileChange::Reverted(left) => left.as_ref().map(read),
            FileChange::Removed => None,
            FileChange::Durable => old.visible.clone(),
        };
        if !matches!(change, FileChange::Written(_) | FileChange::Removed) {
            file.durable.clone_from(&file.visible);
        }
        Some(FileDelta {
            node,
            change: change.clone(),
            old,
            new: file.clone(),
            key: (session, delivery),
        })
    }
}
