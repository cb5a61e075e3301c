//! A hosted node: the gateway on its real [`Env`], with a probe that reports to the harness.

use std::cell::Cell;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;

use pinfall_gateway::env::real::{serve, start_logging};
use pinfall_gateway::env::{
    Edge, Env, Guard, Guards, Listener, LocalBoxFuture, Network, Op, Probe, Recovery, Stream,
    Window,
};
use pinfall_gateway::ids::Address;
use pinfall_gateway::settings::Settings;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::link::{Dial, Note, line};
use super::stores;

pub(super) fn host(config: &Path, boot: u32, without: Option<Guard>) -> Result<(), Box<dyn Error>> {
    let Settings { config, host } = Settings::load(config)?;
    start_logging()?;
    let proxy = host.telegram.authority().into();
    let open = || {
        let env = stores::observe(host.open()?, boot);
        let seam = Rc::new(Seam {
            network: env.network.clone(),
            proxy,
            without,
            calling: Cell::new(None),
        });
        Ok(Env {
            network: seam.clone(),
            probe: seam,
            ..env
        })
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let outcome = serve(config, open).await;
        Note::Leaving(outcome.as_ref().err().map(ToString::to_string)).tell();
        outcome
    })
}

struct Seam {
    network: Rc<dyn Network>,
    /// One port takes its connections to Telegram and to other nodes.
    proxy: Address,
    without: Option<Guard>,
    /// The outward call that it has just announced.
    calling: Cell<Option<Op>>,
}

impl Probe for Seam {
    fn window(&self, window: Window) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            Note::Window(window.to_string()).tell();
        })
    }

    fn call(&self, op: Op, edge: Edge) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            Note::Operation(op, edge).tell();
            self.calling.set((edge == Edge::Before).then_some(op));
        })
    }

    fn recovered(&self, branch: Recovery) {
        Note::Recovered(branch).tell();
    }

    fn guards(&self) -> Guards {
        Guards::without(self.without)
    }
}

impl Network for Seam {
    fn listen(&self) -> LocalBoxFuture<'_, io::Result<Box<dyn Listener>>> {
        self.network.listen()
    }

    fn connect<'a>(&'a self, node: &'a Address) -> LocalBoxFuture<'a, io::Result<Stream>> {
        Box::pin(async {
            let proxy = self.network.connect(&self.proxy).await?;
            put_through(proxy, Dial::Node(node.clone())).await
        })
    }

    fn connect_telegram(&self) -> LocalBoxFuture<'_, io::Result<Stream>> {
        Box::pin(async {
            let dial = Dial::Telegram(self.calling.take());
            put_through(self.network.connect_telegram().await?, dial).await
        })
    }
}

async fn put_through(mut proxy: Stream, dial: Dial) -> io::Result<Stream> {
    proxy.write_all(line(&dial).as_bytes()).await?;
    proxy
        .read_u8()
        .await
        .or(Err(ErrorKind::ConnectionRefused))?;
    Ok(proxy)
}
