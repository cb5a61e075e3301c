//! The keys and their values. They are in memory, and each boot gets them from the log again.

use std::{collections::BTreeMap, io::Cursor};

use openraft::{
    BasicNode, Entry, EntryPayload, LogId, RaftSnapshotBuilder, Snapshot, SnapshotMeta,
    StoredMembership, storage::RaftStateMachine,
};

use crate::{Command, Types, log::Stored};

#[derive(Default)]
pub struct Machine {
    applied: Option<LogId<u64>>,
    members: StoredMembership<u64, BasicNode>,
    values: BTreeMap<String, u64>,
}

impl Machine {
    fn apply_one(&mut self, entry: Entry<Types>) -> Option<u64> {
        self.applied = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Normal(Command::Get { key }) => return self.values.get(&key).copied(),
            EntryPayload::Normal(Command::Put { key, value }) => {
                self.values.insert(key, value);
                return Some(value);
            }
            EntryPayload::Membership(members) => {
                self.members = StoredMembership::new(self.applied, members)
            }
            EntryPayload::Blank => {}
        }
        None
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotBuilder = NoSnapshots;

    async fn applied_state(
        &mut self,
    ) -> Stored<(Option<LogId<u64>>, StoredMembership<u64, BasicNode>)> {
        Ok((self.applied, self.members.clone()))
    }

    async fn apply<I>(&mut self, entries: I) -> Stored<Vec<Option<u64>>>
    where
        I: IntoIterator<Item = Entry<Types>> + Send,
    {
        Ok(entries
            .into_iter()
            .map(|entry| self.apply_one(entry))
            .collect())
    }

    async fn get_current_snapshot(&mut self) -> Stored<Option<Snapshot<Types>>> {
        Ok(None)
    }

    async fn get_snapshot_builder(&mut self) -> NoSnapshots {
        NoSnapshots
    }

    async fn begin_receiving_snapshot(&mut self) -> Stored<Box<Cursor<Vec<u8>>>> {
        unreachable!("the log is never compacted")
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMeta<u64, BasicNode>,
        _: Box<Cursor<Vec<u8>>>,
    ) -> Stored<()> {
        unreachable!("the log is never compacted")
    }
}

pub struct NoSnapshots;

impl RaftSnapshotBuilder<Types> for NoSnapshots {
    async fn build_snapshot(&mut self) -> Stored<Snapshot<Types>> {
        unreachable!("the log is never compacted")
    }
}
