//! What every engine must do, above all under faults. Each test runs on each engine.

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use strum::IntoEnumIterator;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::oneshot;

use super::{Engine, EngineKind, Host, Stream, Topology};

const CLIENT: Host = Host(0);
const SERVER: Host = Host(1);
const PORT: u16 = 80;
const LONG: Duration = Duration::from_secs(2);

/// Runs socket work on its host while the story waits.
#[derive(Clone)]
struct Lab(Rc<dyn Engine>);

struct End(Host, Option<Box<dyn Stream>>);

impl Lab {
    fn start<T: 'static>(
        &self,
        host: Host,
        work: impl Future<Output = T> + 'static,
    ) -> LocalBoxFuture<'static, T> {
        let (done, output) = oneshot::channel();
        let task = work.map(|output| drop(done.send(output)));
        self.0.spawn(host, task.boxed_local());
        output.map(Result::unwrap).boxed_local()
    }

    async fn dial(&self) -> Option<io::Result<End>> {
        let engine = self.0.clone();
        let attempt = async move {
            let connect = engine.connect(CLIENT, SERVER.address(PORT));
            engine.timeout(LONG, connect).await
        };
        let outcome = self.start(CLIENT, attempt).await?;
        Some(outcome.map(|stream| End(CLIENT, Some(stream))))
    }

    async fn pair(&self) -> (End, End) {
        let listening = self.start(SERVER, self.0.listen(SERVER, PORT));
        let mut listener = listening.await.unwrap();
        let accept = async move { listener.accept().await.unwrap() };
        let accepted = self.start(SERVER, accept);
        let client = self.dial().await.unwrap().unwrap();
        let (server, peer) = accepted.await;
        assert_eq!(peer, client.1.as_ref().unwrap().local_address());
        (client, End(SERVER, Some(server)))
    }

    async fn write(&self, end: &mut End, bytes: &[u8]) {
        let (mut stream, bytes) = (end.1.take().unwrap(), bytes.to_vec());
        let write = async move { stream.write_all(&bytes).await.map(|()| stream) };
        end.1 = Some(self.start(end.0, write).await.unwrap());
    }

    /// Exactly `count` bytes, or `None` after a long silence.
    async fn read(&self, end: &mut End, count: usize) -> Option<Result<Vec<u8>, ErrorKind>> {
        let (mut stream, engine) = (end.1.take().unwrap(), self.0.clone());
        let read = async move {
            let mut bytes = vec![0; count];
            let outcome = engine.timeout(LONG, stream.read_exact(&mut bytes)).await;
            let outcome = outcome.map(|read| read.map(|_| bytes).map_err(|error| error.kind()));
            (stream, outcome)
        };
        let (stream, outcome) = self.start(end.0, read).await;
        end.1 = Some(stream);
        outcome
    }

    async fn close(&self, end: End) {
        self.start(end.0, async move { drop(end) }).await;
    }
}

fn on_engine<T: 'static>(
    kind: EngineKind,
    seed: u64,
    story: impl AsyncFn(Lab) -> T + 'static,
) -> T {
    let topology = Topology {
        hosts: 2,
        latency: Duration::from_millis(1)..=Duration::from_millis(10),
        rng: ChaCha8Rng::seed_from_u64(seed),
    };
    kind.run(topology, async move |engine| story(Lab(engine)).await)
}

fn engines() -> impl Iterator<Item = EngineKind> {
    EngineKind::iter()
        .filter(|kind| *kind != EngineKind::Real)
        .filter_map(|kind| kind.available().ok())
}

fn on_every_engine(story: impl AsyncFn(Lab) + Copy + 'static) {
    for kind in engines() {
        for seed in 0..3 {
            on_engine(kind, seed, story);
        }
    }
}

fn got(bytes: &[u8]) -> Option<Result<Vec<u8>, ErrorKind>> {
    Some(Ok(bytes.to_vec()))
}

const RESET: Option<Result<Vec<u8>, ErrorKind>> = Some(Err(ErrorKind::ConnectionReset));

#[test]
fn sleep_never_ends_before_its_deadline() {
    on_every_engine(async |lab| {
        let deadline = Duration::from_micros(2500);
        lab.0.sleep_until(deadline).await;
        assert_eq!(lab.0.now(), Duration::from_millis(3));
    });
}

#[test]
fn sleep_ends_at_its_deadline() {
    on_every_engine(async |lab| {
        lab.0.sleep(LONG).await;
        assert_eq!(lab.0.now(), LONG);
    });
}

#[test]
fn latency_is_in_range_and_follows_the_seed() {
    let delays = async |lab: Lab| {
        let (mut client, mut server) = lab.pair().await;
        let mut delays = Vec::new();
        for _ in 0..20 {
            let sent = lab.0.now();
            lab.write(&mut client, b"x").await;
            assert_eq!(lab.read(&mut server, 1).await, got(b"x"));
            delays.push((lab.0.now() - sent).as_millis());
        }
        delays
    };
    for kind in engines() {
        let first = on_engine(kind, 1, delays);
        // An engine that ticks may add one tick.
        assert!(first.iter().all(|delay| (1..=11).contains(delay)));
        assert_eq!(first, on_engine(kind, 1, delays));
        assert_ne!(first, on_engine(kind, 2, delays));
    }
}

#[test]
fn a_mebibyte_waits_intact_for_a_late_reader() {
    on_every_engine(async |lab| {
        let (mut client, mut server) = lab.pair().await;
        let bytes: Vec<u8> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
        lab.write(&mut client, &bytes).await;
        for expected in bytes.chunks(4096) {
            assert_eq!(lab.read(&mut server, 4096).await, got(expected));
        }
    });
}

#[test]
fn a_closed_port_refuses() {
    on_every_engine(async |lab| {
        let error = lab.dial().await.unwrap().err().unwrap();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn closing_delivers_what_was_written_and_then_the_end() {
    on_every_engine(async |lab| {
        let (mut client, mut server) = lab.pair().await;
        lab.write(&mut client, b"last").await;
        lab.close(client).await;
        assert_eq!(lab.read(&mut server, 4).await, got(b"last"));
        let end = lab.read(&mut server, 1).await;
        assert_eq!(end, Some(Err(ErrorKind::UnexpectedEof)));
    });
}

#[test]
fn a_hold_stops_one_direction_and_loses_nothing() {
    on_every_engine(async |lab| {
        let (mut client, mut server) = lab.pair().await;
        lab.0.hold(CLIENT, SERVER);
        lab.write(&mut client, b"one").await;
        lab.write(&mut server, b"back").await;
        assert_eq!(lab.read(&mut client, 4).await, got(b"back"));
        assert_eq!(lab.read(&mut server, 1).await, None);
        lab.write(&mut client, b"two").await;
        lab.0.release(CLIENT, SERVER);
        lab.write(&mut client, b"six").await;
        assert_eq!(lab.read(&mut server, 9).await, got(b"onetwosix"));
    });
}

#[test]
fn a_held_request_arrives_after_its_writer_has_gone() {
    on_every_engine(async |lab| {
        let (mut client, mut server) = lab.pair().await;
        lab.0.hold(CLIENT, SERVER);
        lab.write(&mut client, b"late").await;
        lab.close(client).await;
        assert_eq!(lab.read(&mut server, 1).await, None);
        lab.0.release(CLIENT, SERVER);
        assert_eq!(lab.read(&mut server, 4).await, got(b"late"));
    });
}

#[test]
fn an_abandoned_connect_does_not_spoil_the_next() {
    on_every_engine(async |lab| {
        lab.0.hold(CLIENT, SERVER);
        assert!(lab.dial().await.is_none());
        lab.0.release(CLIENT, SERVER);
        let (mut client, mut server) = lab.pair().await;
        lab.write(&mut client, b"hi").await;
        assert_eq!(lab.read(&mut server, 2).await, got(b"hi"));
    });
}

#[test]
fn a_reset_reaches_both_ends() {
    on_every_engine(async |lab| {
        let (mut client, mut server) = lab.pair().await;
        lab.0.reset(SERVER);
        assert_eq!(lab.read(&mut server, 1).await, RESET);
        assert_eq!(lab.read(&mut client, 1).await, RESET);
    });
}

#[test]
fn power_loss_is_silent_until_the_reboot_resets() {
    on_every_engine(async |lab| {
        let (mut client, server) = lab.pair().await;
        lab.0.power_off(SERVER);
        lab.close(server).await;
        lab.write(&mut client, b"anyone?").await;
        assert_eq!(lab.read(&mut client, 1).await, None);
        assert!(lab.dial().await.is_none(), "not even a refusal");
        lab.0.power_on(SERVER);
        assert_eq!(lab.read(&mut client, 1).await, RESET);
    });
}

#[test]
fn a_panicking_task_fails_the_run() {
    for kind in engines() {
        let outcome = std::panic::catch_unwind(|| {
            on_engine(kind, 0, async |lab| {
                lab.0.spawn(CLIENT, Box::pin(async { panic!("planted") }));
                lab.0.sleep(LONG).await;
            })
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"planted"));
    }
}
