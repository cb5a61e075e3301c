//! `run`: hosts a node in this process.

use std::io::{self, IsTerminal};

use futures_util::future::select;
use pinfall_gateway::Stopped;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::Error;
use crate::settings::Settings;

pub async fn serve(Settings { config, host }: Settings) -> Result<(), Error> {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .from_env()
        .map_err(|error| Error::Input(format!("RUST_LOG: {error}")))?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();

    let mut terminate = signal(SignalKind::terminate()).map_err(Error::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::failed)?;
    let shutdown = async move {
        select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await;
        tracing::info!("stopping once running turns end");
    };

    let env = host.open().map_err(Error::failed)?;
    let stopped = pinfall_gateway::run(env, config, shutdown).await;
    match stopped.map_err(Error::failed)? {
        Stopped::Cleanly => Ok(()),
        Stopped::ForceStopped => Err(Error::failed(
            "force-stopped: a turn was still running at the shutdown deadline",
        )),
    }
}
