//! The log and the vote, in redb.

#![expect(clippy::result_large_err, reason = "the error is openraft's")]

use std::{error::Error, fmt::Debug, io::ErrorKind, ops::RangeBounds, sync::Arc};

use openraft::storage::{LogFlushed, RaftLogStorage};
use openraft::{
    AnyError, Entry, LogId, LogState, RaftLogReader, StorageError, StorageIOError, Vote,
};
use pinfall_seam::{
    fs::{self, File, Mode},
    guard,
};
use redb::{
    BackendError, Database, Durability, ReadableDatabase, ReadableTable, Table, TableDefinition,
};

use crate::Types;

/// Entries by their index, and the vote under a key that no entry has.
const RECORDS: TableDefinition<u64, &[u8]> = TableDefinition::new("records");
const VOTE: u64 = u64::MAX;

pub type Stored<T> = Result<T, StorageError<u64>>;
type Attempt<T> = Result<T, Box<dyn Error>>;

#[derive(Clone)]
pub struct Log(Arc<Database>);

impl Log {
    /// A new database gets its name only once it is whole.
    pub fn open() -> Attempt<Self> {
        let on = |file| {
            Database::builder()
                .create_with_backend(Backend(file))
                .map(Arc::new)
                .map(Self)
        };
        let is_new =
            File::open("log", Mode::Read).is_err_and(|error| error.kind() == ErrorKind::NotFound);
        let log = match is_new {
            true => on(File::open("draft", Mode::Truncate)?)?,
            false => on(File::open("log", Mode::Keep)?)?,
        };
        // It also syncs what the last process wrote and did not sync, before that is relied on.
        log.change(Durability::Immediate, |_| Ok(()))?;
        if is_new {
            fs::rename("draft", "log")?;
        }
        fs::sync_dir(".")?;
        Ok(log)
    }

    fn change(
        &self,
        durability: Durability,
        edit: impl FnOnce(&mut Table<u64, &[u8]>) -> Attempt<()>,
    ) -> Stored<()> {
        stored(|| {
            let mut change = self.0.begin_write()?;
            change.set_durability(durability)?;
            edit(&mut change.open_table(RECORDS)?)?;
            Ok(change.commit()?)
        })
    }

    fn read<T>(
        &self,
        look: impl FnOnce(redb::ReadOnlyTable<u64, &[u8]>) -> Attempt<T>,
    ) -> Stored<T> {
        stored(|| look(self.0.begin_read()?.open_table(RECORDS)?))
    }
}

fn stored<T>(attempt: impl FnOnce() -> Attempt<T>) -> Stored<T> {
    attempt().map_err(|error| StorageIOError::write(AnyError::error(error)).into())
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> Stored<Vec<Entry<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(|records| {
            let mut entries = Vec::new();
            for record in
                records.range((range.start_bound().cloned(), range.end_bound().cloned()))?
            {
                let (index, json) = record?;
                if index.value() != VOTE {
                    entries.push(serde_json::from_slice(json.value())?);
                }
            }
            Ok(entries)
        })
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn get_log_state(&mut self) -> Stored<LogState<Types>> {
        let entries = self.try_get_log_entries(..).await?;
        Ok(LogState {
            last_purged_log_id: None,
            last_log_id: entries.last().map(|entry| entry.log_id),
        })
    }

    async fn save_vote(&mut self, vote: &Vote<u64>) -> Stored<()> {
        self.change(Durability::Immediate, |records| {
            records.insert(VOTE, &*serde_json::to_vec(vote)?)?;
            Ok(())
        })
    }

    async fn read_vote(&mut self) -> Stored<Option<Vote<u64>>> {
        self.read(|records| {
            let json = records.get(VOTE)?;
            Ok(json
                .map(|json| serde_json::from_slice(json.value()))
                .transpose()?)
        })
    }

    async fn append<I>(&mut self, entries: I, flushed: LogFlushed<Types>) -> Stored<()>
    where
        I: IntoIterator<Item = Entry<Types>> + Send,
    {
        let durability = match guard!("sync-log") {
            true => Durability::Immediate,
            false => Durability::None,
        };
        self.change(durability, |records| {
            for entry in entries {
                records.insert(entry.log_id.index, &*serde_json::to_vec(&entry)?)?;
            }
            Ok(())
        })?;
        flushed.log_io_completed(Ok(()));
        Ok(())
    }

    async fn truncate(&mut self, from: LogId<u64>) -> Stored<()> {
        self.change(Durability::Immediate, |records| {
            Ok(records.retain_in(from.index..VOTE, |_, _| false)?)
        })
    }

    async fn purge(&mut self, _: LogId<u64>) -> Stored<()> {
        unreachable!("the log is never compacted")
    }
}

#[derive(Debug)]
struct Backend(File);

impl redb::StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.size()?)
    }

    fn read(&self, at: u64, bytes: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read_exact_at(bytes, at)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.0.set_len(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, at: u64, bytes: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write_all_at(bytes, at)?)
    }
}
