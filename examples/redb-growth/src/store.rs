use std::{error::Error, io::ErrorKind, time::Duration};

use pinfall_core::{Broken, Context, History, Invariant, System};
use pinfall_seam::fs::{self, File, Mode};
use redb::{Database, ReadableDatabase, ReadableTableMetadata, TableDefinition};

const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("rows");
const ROW_BYTES: usize = 200_000;
const COMMITS: u64 = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Store;

/// It needs no clients.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Action {}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Event {
    Opened { rows: u64 },
    Committed { rows: u64 },
}

impl System for Store {
    type Action = Action;
    type Event = Event;

    async fn node(node: Context<Self>) -> Result<(), Box<dyn Error>> {
        let database = open()?;
        let found = database.begin_read()?.open_table(ROWS)?.len()?;
        node.record(Event::Opened { rows: found });
        for row in found..COMMITS {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let change = database.begin_write()?;
            change.open_table(ROWS)?.insert(row, &*vec![1; ROW_BYTES])?;
            change.commit()?;
            node.record(Event::Committed { rows: row + 1 });
        }
        std::future::pending().await
    }

    async fn act(action: Action, _: Context<Self>) {
        match action {}
    }

    fn invariants() -> Vec<Invariant<Self>> {
        let promise = "After any crash the database opens, with every row that was committed.";
        vec![Invariant::always("commits-last", promise, commits_last)]
    }
}

fn commits_last(history: &History<Store>) -> Result<(), Broken> {
    let mut committed = (0, 0);
    for (index, event) in history.own() {
        match *event {
            Event::Committed { rows } => committed = (index, rows),
            Event::Opened { rows } if rows < committed.1 => {
                let seen = format!("{rows} rows are left of {}", committed.1);
                return Err(Broken::new(seen, [committed.0, index]));
            }
            Event::Opened { .. } => {}
        }
    }
    Ok(())
}

/// A new database gets its name only once it is whole, so that only later crashes are redb's.
fn open() -> Result<Database, Box<dyn Error>> {
    let on = |file| Database::builder().create_with_backend(Backend(file));
    if File::open("data", Mode::Read).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        let database = on(File::open("draft", Mode::Truncate)?)?;
        let change = database.begin_write()?;
        change.open_table(ROWS)?;
        change.commit()?;
        fs::rename("draft", "data")?;
        fs::sync_dir(".")?;
        return Ok(database);
    }
    fs::sync_dir(".")?;
    Ok(on(File::open("data", Mode::Keep)?)?)
}

#[derive(Debug)]
struct Backend(File);

#[allow(clippy::needless_question_mark, reason = "one of the releases converts the error")]
impl redb::StorageBackend for Backend {
    fn len(&self) -> Result<u64, DiskError> {
        Ok(self.0.size()?)
    }

    fn read(&self, at: u64, bytes: &mut [u8]) -> Result<(), DiskError> {
        Ok(self.0.read_exact_at(bytes, at)?)
    }

    fn set_len(&self, length: u64) -> Result<(), DiskError> {
        Ok(self.0.set_len(length)?)
    }

    fn sync_data(&self) -> Result<(), DiskError> {
        Ok(self.0.sync()?)
    }

    fn write(&self, at: u64, bytes: &[u8]) -> Result<(), DiskError> {
        Ok(self.0.write_all_at(bytes, at)?)
    }
}
