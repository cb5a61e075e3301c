//! Whether a node's stores belong together: to one cluster, one node and one time.
//!
//! The local database counts its commits and the authority counts the node's heartbeats. Each
//! notes the other's count (`counts.rs`), so one that has gone back in time is behind the other's note.

use std::path::Path;

use crate::config::Config;
use crate::env::{Env, Tx};
use crate::ids::{NodeId, SessionId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::sql::row;

const RESTORE: &str = "restore all stores from one backup";

row! {
    #[derive(Default)]
    pub(super) struct Stamp {
        cluster: String,
        node: String,
        writes: i64,
        beats: i64,
        scrubbed: i64,
    }
}

/// What the local stores say of themselves. Those of version 1 have no stamp.
#[derive(Default)]
struct Local {
    /// Bare tables do not count.
    exists: bool,
    stamp: Option<Stamp>,
    sessions: Vec<SessionId>,
    needs_receipts: bool,
}

fn version(tx: &Tx) -> TxResult<u32> {
    Ok(tx.one::<(u32,)>("PRAGMA user_version", ())?.0)
}

fn read_local(tx: &Tx) -> TxResult<Local> {
    let version = version(tx)?;
    if version == 0 {
        return Ok(Local::default());
    }
    let stamp = || {
        tx.first(
            "SELECT cluster, node, writes, beats, scrubbed FROM stamp",
            (),
        )
    };
    let stamp = (version > 1).then(stamp).transpose()?.flatten();
    let sessions: Vec<_> = tx.values("SELECT session FROM mailboxes", ())?;
    Ok(Local {
        exists: version == 1 || stamp.is_some() || !sessions.is_empty(),
        stamp,
        sessions,
        needs_receipts: tx.exists(
            "SELECT 1 FROM mailboxes JOIN admissions USING (session) WHERE fence = 'open'",
            (),
        )?,
    })
}

/// Says what is wrong with the pair, given the words for each store.
fn mismatch(tx: &Tx, local: &Local, me: &NodeId, names: [String; 2]) -> TxResult<Option<String>> {
    let ([authority, home], version) = (names, version(tx)?);
    let identity = || tx.value::<String>("SELECT random FROM identity", ());
    let Some(cluster) = (version > 0).then(identity).transpose()?.flatten() else {
        let used = local.stamp.is_some() || !local.sessions.is_empty();
        return Ok(used.then(|| {
            format!("{authority} is missing or empty, but {home} have been used; {RESTORE}")
        }));
    };
    let counts = match version {
        1 => "SELECT beats, 0 FROM nodes WHERE node = ?",
        _ => "SELECT beats, writes FROM nodes WHERE node = ?",
    };
    let (beats, writes): (i64, i64) = tx.first(counts, [me])?.unwrap_or_default();
    let mut unknown = false;
    for session in &local.sessions {
        unknown |= !tx.exists("SELECT 1 FROM sessions WHERE session = ?", [session])?;
    }
    let has_work = "SELECT 1 FROM sessions WHERE owner = ? AND NOT closed";
    Ok(Some(match &local.stamp {
        Some(stamp) if stamp.cluster != cluster => {
            format!("{authority} and {home} belong to different clusters; correct the paths")
        }
        Some(stamp) if stamp.node != me.as_str() => {
            format!("{home} belong to node {}, not {me}", stamp.node)
        }
        Some(stamp) if stamp.beats > beats || unknown => {
            format!("{authority} is older than {home}; {RESTORE}")
        }
        Some(stamp) if stamp.writes < writes => {
            format!("{home} are older than {authority}; {RESTORE}")
        }
        None if unknown => format!("{authority} lacks sessions that {home} hold; {RESTORE}"),
        None if (!local.exists || writes > 0) && tx.exists(has_work, [me])? => format!(
            "{home} are missing, empty or older than {authority}, in which {me} has open sessions; \
             {RESTORE}, or close those with --force from another node"
        ),
        _ => return Ok(None),
    }))
}

/// Changes nothing. Returns the stamp so far.
pub(super) async fn check(env: &Env, config: &Config) -> Result<Stamp> {
    let home = format!("the local stores in {}", config.data_dir.display());
    let local = env.local.query(read_local).await?;
    if local.needs_receipts && (env.files.list(Path::new("")).await).is_ok_and(|it| it.is_empty()) {
        return Refusal::Incompatible.err(format!("{home} have lost their receipts; {RESTORE}"));
    }
    let authority = format!("the authority {}", config.authority.display());
    let me = config.node.clone();
    let compare = move |tx: &Tx| match mismatch(tx, &local, &me, [authority, home])? {
        Some(problem) => Refusal::Incompatible.err(problem),
        None => Ok(local.stamp.unwrap_or_default()),
    };
    env.authority.query(compare).await
}
