//! Bringing a database's schema up to date at start-up.

use rusqlite::ErrorCode;
use rusqlite_migration::{Error, M, MigrationDefinitionError, Migrations};

use crate::env::{Database, Env, StoreError};
use crate::protocol::Refusal;
use crate::runtime::TxResult;

/// Waits out an unavailable store, so that a node can start during an outage.
pub(super) async fn migrate(
    env: &Env,
    store: &dyn Database,
    scripts: &'static [&str],
    name: &str,
) -> Result<(), String> {
    let attempt = async || match apply(store, scripts).await {
        Err(StoreError::NewerSchema) => Refusal::Incompatible.err(format!(
            "{name} was written by a newer version of the gateway; upgrade this node"
        )),
        Err(StoreError::Sql(error))
            if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) =>
        {
            Refusal::Incompatible.err(format!("{name} is not a SQLite database"))
        }
        other => Ok(other.inspect_err(|error| tracing::warn!(%error, "cannot open {name}"))?),
    };
    env.insist(attempt).await.map_err(|refused| refused.detail)
}

/// Brings an older store up to date, and refuses a newer one without writing.
async fn apply(store: &dyn Database, scripts: &'static [&str]) -> TxResult<()> {
    let migration = |connection: &mut rusqlite::Connection| {
        let steps = Migrations::new(scripts.iter().copied().map(M::up).collect());
        steps.to_latest(connection).map_err(|error| match error {
            Error::MigrationDefinition(MigrationDefinitionError::DatabaseTooFarAhead) => {
                StoreError::NewerSchema
            }
            Error::RusqliteError { err, .. } => StoreError::Sql(err),
            other => StoreError::Unavailable(other.to_string()),
        })
    };
    store.migrate(Box::new(migration)).await
}
