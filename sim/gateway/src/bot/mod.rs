//! The Telegram model in real time, for any bot in any language.
//!
//! [`serve`] only serves it. [`Trial`] also starts a bot, puts it through a scenario, and judges it
//! by what the model saw. Nothing here replays exactly: the bot and the clock are real.

mod agenda;
mod answers;
mod control;
mod host;
mod judge;
mod link;
mod people;
mod process;
mod report;
mod script;
mod stage;
mod supervisor;
#[cfg(test)]
mod tests;
mod trial;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use futures_util::future::select_all;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use self::host::Host;
pub(crate) use self::trial::Trial;
use crate::telegram::{Caller, TOKEN, converse};

const URL_VARIABLE: &str = "TELEGRAM_API_URL";
const TOKEN_VARIABLE: &str = "TELEGRAM_BOT_TOKEN";

/// Why the model could not be served, or a bot could not be tried.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start {0:?}: {1}")]
    Start(String, io::Error),
    #[error("the bot never polled {0}. It must call the server that ${URL_VARIABLE} names")]
    NeverPolled(String),
    #[error("{0}")]
    Unsuitable(String),
    #[error(transparent)]
    System(#[from] io::Error),
}

/// Is given each line of the timeline as it happens.
pub(crate) type Show = Box<dyn Fn(&str)>;

/// Serves the model until the process is asked to end.
pub(crate) fn serve(address: SocketAddr, seed: u64, show: Show) -> Result<(), Error> {
    in_real_time(async {
        let interrupted = interruption()?;
        let (listener, url) = listen(address).await?;
        show(&format!("{URL_VARIABLE}={url}\n{TOKEN_VARIABLE}={TOKEN}"));
        let host = Host::start(host::model(seed, true), "the bot", show);
        spawn_local(host::accept(listener, move |stream| {
            let host = Rc::clone(&host);
            spawn_local(converse(stream, move |request| {
                Rc::clone(&host).answer(request, Caller::Client(0))
            }));
        }));
        interrupted.await;
        Ok(())
    })
}

/// Every task that `work` spawns is dropped before this returns.
fn in_real_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    LocalSet::new().block_on(&runtime, work)
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, String), Error> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|cause| Error::Listen(address, cause))?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

/// Listens from now on, and ends at the first Ctrl-C, SIGTERM or hang-up.
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut signals = [
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    ];
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
