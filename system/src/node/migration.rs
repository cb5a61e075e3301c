//! Bringing both databases' schemas up to date at start-up.

use rusqlite::Connection;
use rusqlite_migration::{Error, M, Migrations};

use super::stamp::{self, Stamp};
use crate::config::Config;
use crate::env::{Database, Env, StoreError, Tx};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::{authority, mailbox};

/// Changes neither store unless both can be used. Waits out one that is unavailable, so that a
/// node can start during an outage.
pub(super) async fn migrate(env: &Env, config: &Config) -> Result<Stamp> {
    let stores = [
        (&*env.authority, authority::MIGRATIONS, "the authority"),
        (&*env.local, mailbox::MIGRATIONS, "the local database"),
    ];
    for (store, scripts, name) in stores {
        let inspect = async || store.query(move |tx| inspect(tx, scripts, name)).await;
        env.insist(inspect).await?;
    }
    let stamp = env.insist(async || stamp::check(env, config).await).await?;
    for (store, scripts, _) in stores {
        env.insist(async || Ok(apply(store, scripts).await?))
            .await?;
    }
    Ok(stamp)
}

fn inspect(tx: &Tx, scripts: &[&str], name: &str) -> TxResult<()> {
    match tx.one::<(u32,)>("PRAGMA user_version", ()) {
        Ok((version,)) if version as usize > scripts.len() => Refusal::Incompatible.err(format!(
            "{name} was written by a newer version of the gateway; upgrade this node"
        )),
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
