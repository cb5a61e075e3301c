//! Bringing both databases' schemas up to date at start-up.

use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{Error, M, Migrations};

use crate::env::{Database, Env, StoreError, Tx};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::{authority, mailbox};

/// Changes neither store unless both can be used. Waits out one that is unavailable, so that a
/// node can start during an outage.
pub(super) async fn migrate(env: &Env) -> Result<()> {
    let stores = [
        (&*env.authority, authority::MIGRATIONS, "the authority"),
        (&*env.local, mailbox::MIGRATIONS, "the local database"),
    ];
    for (store, scripts, name) in stores {
        let inspect = async || store.query(move |tx| inspect(tx, scripts, name)).await;
        env.insist(inspect).await?;
    }
    for (store, scripts, _) in stores {
        env.insist(async || Ok(apply(store, scripts).await?))
            .await?;
    }
    Ok(())
}

fn inspect(tx: &Tx, scripts: &[&str], name: &str) -> TxResult<()> {
    match tx.one::<(u32,)>("PRAGMA user_version", ()) {
        Ok((version,)) if version as usize > scripts.len() => Refusal::Incompatible.err(format!(
            "{name} was written by a newer version of the gateway; upgrade this node"
        )),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            Refusal::Incompatible.err(format!("{name} is not a SQLite database"))
        }
        read => Ok(read.map(drop)?),
    }
}

async fn apply(store: &dyn Database, scripts: &'static [&str]) -> TxResult<()> {
    let migration = |connection: &mut Connection| {
        let steps = Migrations::new(scripts.iter().copied().map(M::up).collect());
        steps.to_latest(connection).map_err(|error| match error {
            Error::RusqliteError { err, .. } => StoreError::Sql(err),
            other => StoreError::Unavailable(other.to_string()),
        })
    };
    let applied = store.migrate(Box::new(migration)).await;
    applied.inspect_err(|error| tracing::warn!(%error, "cannot migrate a database"))
}
