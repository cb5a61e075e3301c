//! Starts a node and wires its parts together.

use crate::config::Config;
use crate::env::Env;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Refused(String),
}

/// How a node that was asked to stop did so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Cleanly,
    /// A turn was still running at the shutdown deadline.
    ForceStopped,
}

/// Runs a node until `shutdown` ends. The caller then ends the process, and its tasks with it.
pub async fn run(
    _env: Env,
    _config: Config,
    _shutdown: impl Future<Output = ()>,
) -> Result<Stopped, StartError> {
    Err(StartError::Refused("the node is not built yet".into()))
}
