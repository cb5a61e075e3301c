//! `pinfall telegram` with no scenario: the model on the real clock and a real socket.
#![expect(
    clippy::disallowed_methods,
    reason = "this is the real clock that is injected"
)]

mod control;

use std::{
    cell::RefCell,
    io,
    net::SocketAddr,
    rc::Rc,
    time::{Duration, SystemTime},
};

use futures_util::future::{LocalBoxFuture, select_all};
use pinfall_core::{
    Verdict,
    cli::{Error, Outcome, output::print},
    ledger::{Ledger, Quoted},
};
use pinfall_telegram::{
    Caller, Clock, HttpRequest, Method, Model, Reply, Server, Setup, TOKEN, converse,
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::{LocalSet, spawn_local},
    time::Instant,
};

use crate::event::Event;

pub const URL_VARIABLE: &str = "TELEGRAM_API_URL";
pub const TOKEN_VARIABLE: &str = "TELEGRAM_BOT_TOKEN";
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
struct Host {
    server: Server,
    log: Rc<Log>,
}

/// The ledger, shown as it grows.
struct Log {
    clock: RealClock,
    ledger: RefCell<Ledger<Event>>,
}

#[derive(Clone, Copy)]
struct RealClock(Instant);

impl Clock for RealClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep_until(self.0 + deadline))
    }
}

/// The Bot API method that a request names, or else the name that the model does not know.
pub fn method_of(request: &HttpRequest) -> Option<Result<Method, &str>> {
    let (_, name) = request.uri().path().strip_prefix("/bot")?.split_once('/')?;
    Some(name.parse().or(Err(name)))
}

/// Serves until the process is asked to end.
pub fn serve(address: SocketAddr, seed: u64) -> Outcome {
    let serving = async {
        let mut signals = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ];
        let listener = TcpListener::bind(address).await?;
        drop(print(format_args!(
            "{URL_VARIABLE}=http://{}\n{TOKEN_VARIABLE}={TOKEN}\n",
            listener.local_addr()?
        )));
        spawn_local(Host::start(seed).accept(listener));
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        Ok(Verdict::Pass)
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime
        .and_then(|runtime| LocalSet::new().block_on(&runtime, serving))
        .map_err(Error::doing(format!("listen on {address}")))
}

impl Log {
    fn record(&self, event: Event) {
        let mut ledger = self.ledger.borrow_mut();
        let index = ledger.record(self.clock.now(), event);
        if !ledger.is_routine(index) {
            self.remark(&ledger.describe(index));
        }
    }

    /// A line that cannot be shown must not stop the serving.
    fn remark(&self, text: &str) {
        drop(print(format_args!(
            "{:>8.3}  {text}\n",
            self.clock.now().as_secs_f64()
        )));
    }
}

impl Host {
    fn start(seed: u64) -> Self {
        // Its dates are today's, since some bots ignore messages that look old.
        let setup = Setup {
            epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            ..Setup::default()
        };
        let log = Rc::new(Log {
            clock: RealClock(Instant::now()),
            ledger: Ledger::new(vec!["the bot".into()]).into(),
        });
        let sink = log.clone();
        let server = Server::new(Model::new(setup, seed), log.clock, move |event| {
            sink.record(Event::Telegram(event))
        });
        spawn_local(server.clone().run_timers());
        Self { server, log }
    }

    async fn accept(self, listener: TcpListener) {
        loop {
            let host = self.clone();
            match listener.accept().await {
                Ok((stream, _)) => drop(spawn_local(converse(stream, move |request| {
                    host.clone().answer(request)
                }))),
                Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
            }
        }
    }

    async fn answer(self, request: HttpRequest) -> Reply {
        if request.uri().path().starts_with(control::PREFIX) {
            return control::answer(&self, request).await;
        }
        match method_of(&request) {
            // The method is known only once a connection is open, so this is the nearest refusal.
            Some(Ok(method)) if self.server.with(|model| model.refuses_connection(method)) => {
                self.log.remark(&format!(
                    "a connection is closed before its {method} is read"
                ));
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Some(Err(name)) => self.log.remark(&format!(
                "the model has no method {}, and answers 404",
                Quoted(name)
            )),
            _ => {}
        }
        self.server.answer(request, || Caller::Client(0)).await
    }
}
