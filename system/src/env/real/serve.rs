//! Hosts a node in this process, with its logs and its signals.

use std::io::{self, IsTerminal};

use futures_util::future::select;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::Stopped;
use crate::config::Config;
use crate::env::Env;

/// Sends logs to standard error, filtered by `RUST_LOG`.
pub fn start_logging() -> Result<(), String> {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env()
        .map_err(|error| format!("RUST_LOG: {error}"))?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    Ok(())
}

/// Runs a node until SIGTERM or Ctrl-C. `open` is called once those no longer kill the process.
pub async fn serve(
    config: Config,
    open: impl FnOnce() -> io::Result<Env>,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = async move {
        select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await;
        tracing::info!("stopping once running turns end");
    };
    match crate::run(open()?, config, shutdown).await? {
        Stopped::Cleanly => Ok(()),
        Stopped::ForceStopped => {
            Err("force-stopped: a turn was still running at the shutdown deadline".into())
        }
    }
}
