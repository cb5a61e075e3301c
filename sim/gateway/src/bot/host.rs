//! The model on the real clock and a real socket, with the ledger of what it sees.
#![expect(
    clippy::disallowed_methods,
    reason = "this is the real clock that is injected"
)]

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::future::LocalBoxFuture;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;
use tokio::time::Instant;

use super::{Show, control};
use crate::ledger::{Event, Ledger, Quoted};
use crate::scenario::Action;
use crate::scenario::meaning;
use crate::scenario::meaning::Inflicted;
use crate::telegram::{Caller, Clock, Condition, HttpRequest, Method, Model, Reply, Server, Setup};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const UNKNOWN_METHODS_KEPT: usize = 20;

pub(super) struct Host {
    pub server: Server,
    pub log: Rc<Log>,
    pub clock: RealClock,
    /// When each lasting fault ends. Overlapping ones merge.
    lasting: RefCell<BTreeMap<Condition, Duration>>,
    /// Methods that were called and that the model lacks, quoted.
    pub unknown_methods: RefCell<BTreeSet<String>>,
}

/// The ledger, shown as it grows.
pub(super) struct Log {
    clock: RealClock,
    ledger: RefCell<Ledger>,
    show: Show,
}

#[derive(Clone, Copy)]
pub(super) struct RealClock(Instant);

impl Clock for RealClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep_until(self.0 + deadline))
    }
}

impl RealClock {
    pub async fn sleep(self, time: Duration) {
        tokio::time::sleep(time).await;
    }
}

/// Its dates are today's, since some bots ignore messages that look old.
pub(super) fn model(seed: u64, rate_limit: bool) -> Model {
    let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let setup = Setup {
        epoch,
        ..Setup::limited(rate_limit)
    };
    Model::new(setup, seed)
}

pub(super) async fn accept(listener: TcpListener, mut serve: impl FnMut(TcpStream)) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => serve(stream),
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}

/// The Bot API method that a request names, or else the name that the model does not know.
pub(super) fn method_of(request: &HttpRequest) -> Option<Result<Method, &str>> {
    let (_, name) = request.uri().path().strip_prefix("/bot")?.split_once('/')?;
    Some(name.parse().or(Err(name)))
}

impl Log {
    pub fn record(&self, event: Event) {
        let index = self.ledger.borrow_mut().record(self.clock.now(), event);
        let ledger = self.ledger();
        if !ledger.is_routine(index) {
            self.remark(&ledger.describe(index));
        }
    }

    /// Shows a line that is no event.
    pub fn remark(&self, text: &str) {
        (self.show)(&format!("{:>8.3}  {text}", self.clock.now().as_secs_f64()));
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        self.ledger.borrow()
    }
}

impl Host {
    pub fn start(model: Model, bot: &str, show: Show) -> Rc<Self> {
        let clock = RealClock(Instant::now());
        let ledger = RefCell::new(Ledger::new(vec![bot.into()]));
        let log = Rc::new(Log {
            clock,
            ledger,
            show,
        });
        let sink = Rc::clone(&log);
        let server = Server::new(model, clock, move |event| {
            sink.record(Event::Telegram(event));
        });
        spawn_local(server.clone().run_timers());
        Rc::new(Self {
            server,
            log,
            clock,
            lasting: RefCell::default(),
            unknown_methods: RefCell::default(),
        })
    }

    pub async fn answer(self: Rc<Self>, request: HttpRequest, caller: Caller) -> Reply {
        if request.uri().path().starts_with(control::PREFIX) {
            return control::answer(&self, request).await;
        }
        match method_of(&request) {
            // The method is known only once a connection is open, so this is the nearest refusal.
            Some(Ok(method)) if self.server.with(|model| model.refuses_connection(method)) => {
                let remark = format!("a connection is closed before its {method} is read");
                self.log.remark(&remark);
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Some(Err(name)) => self.note_unknown(Quoted(name).to_string()),
            _ => {}
        }
        self.server.clone().answer(request, || caller).await
    }

    fn note_unknown(&self, name: String) {
        self.log
            .remark(&format!("the model has no method {name}, and answers 404"));
        let mut names = self.unknown_methods.borrow_mut();
        if names.len() < UNKNOWN_METHODS_KEPT {
            names.insert(name);
        }
    }

    /// False if the action is not one of Telegram's faults.
    pub fn inflict(self: &Rc<Self>, fault: &Action) -> bool {
        match self.server.with(|model| meaning::inflict(model, fault)) {
            Inflicted::Nothing => return false,
            Inflicted::Once => {}
            Inflicted::Lasting(condition, lasts) => {
                let end = self.clock.now() + lasts;
                let mut lasting = self.lasting.borrow_mut();
                let latest = lasting.entry(condition).or_default();
                *latest = end.max(*latest);
                spawn_local(Rc::clone(self).lift(condition, end));
            }
        }
        true
    }

    async fn lift(self: Rc<Self>, condition: Condition, end: Duration) {
        self.clock.sleep_until(end).await;
        if self.lasting.borrow().get(&condition) == Some(&end) {
            self.server
                .with(|model| model.set_condition(condition, false));
        }
    }

    pub fn heal(&self) {
        self.lasting.take();
        self.server.with(Model::heal);
    }
}
