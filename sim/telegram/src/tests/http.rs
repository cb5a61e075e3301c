//! The model behind its HTTP front.

#![expect(
    clippy::disallowed_methods,
    reason = "these tests run on tokio's paused clock"
)]

use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::{LocalSet, spawn_local};

use super::*;

struct PausedClock(tokio::time::Instant);

impl Clock for PausedClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep_until(self.0 + deadline))
    }
}

struct Connection(BufReader<DuplexStream>);

impl Connection {
    fn to(server: &Server) -> Self {
        let (near, far) = tokio::io::duplex(1 << 22);
        spawn_local(server.clone().serve(far, Caller::Client(0)));
        Self(BufReader::new(near))
    }

    async fn send(&mut self, method: &str, kind: &str, body: &str) {
        let head = format!("POST /bot{TOKEN}/{method} HTTP/1.1\r\nContent-Type: {kind}");
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        self.0.write_all(request.as_bytes()).await.unwrap();
    }

    /// The next response's head and body.
    async fn receive(&mut self) -> (String, String) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(
                self.0.read_line(&mut head).await.unwrap(),
                0,
                "closed after {head:?}"
            );
        }
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        (head, String::from_utf8(body).unwrap())
    }
}

const JSON: &str = "application/json";

async fn with_server(story: impl AsyncFnOnce(Server)) {
    let clock = PausedClock(tokio::time::Instant::now());
    let server = Server::new(Model::new(Setup::default(), 1), clock, drop);
    let tasks = LocalSet::new();
    tasks.spawn_local(server.clone().run_timers());
    tasks.run_until(story(server)).await;
}

#[tokio::test(start_paused = true)]
async fn one_connection_takes_every_encoding() {
    with_server(async |server| {
        let mut connection = Connection::to(&server);
        let method = format!("sendMessage?chat_id={CHAT}");
        let multipart =
            "--b\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\na é\r\n--b--\r\n";
        for (kind, body) in [
            ("application/json; charset=utf-8", r#"{"text": "a \u00e9"}"#),
            ("application/x-www-form-urlencoded", "text=a+%C3%A9"),
            ("multipart/form-data; boundary=b", multipart),
        ] {
            connection.send(&method, kind, body).await;
            assert!(
                connection.receive().await.1.contains(r#""text":"a é""#),
                "{kind}"
            );
        }
        connection.send(&method, JSON, "{").await;
        assert!(
            connection
                .receive()
                .await
                .1
                .contains("can't parse JSON body")
        );
        connection.send(&method, JSON, &" ".repeat(51 << 20)).await;
        assert!(connection.receive().await.0.starts_with("HTTP/1.1 413"));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_parked_poll_is_woken_ahead_of_its_timeout() {
    with_server(async |server| {
        let mut connection = Connection::to(&server);
        connection
            .send("getUpdates", JSON, r#"{"timeout": 30}"#)
            .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        server
            .with(|model| model.say(USER, GENERAL, "hello", None))
            .unwrap();
        assert!(connection.receive().await.1.contains("hello"));
        assert!(server.with(|model| model.now) < Duration::from_millis(1003));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn faults_show_on_the_wire_and_hanging_up_cancels_nothing() {
    with_server(async |server| {
        for fault in [
            ApiFault::FloodAfterEffect,
            ApiFault::Truncated,
            ApiFault::LateEffect,
        ] {
            let retry_after = Duration::from_secs(8);
            server.with(|model| {
                model.inject(Injection {
                    method: None,
                    fault,
                    skip: 0,
                    count: 1,
                    retry_after,
                })
            });
        }
        let body = text("hello").to_string();
        let mut connection = Connection::to(&server);
        connection.send("sendMessage", JSON, &body).await;
        assert!(connection.receive().await.0.contains("retry-after: 8"));
        connection.send("sendMessage", JSON, &body).await;
        assert!(serde_json::from_str::<Value>(&connection.receive().await.1).is_err());

        let mut impatient = Connection::to(&server);
        impatient.send("sendMessage", JSON, &body).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        drop(impatient);
        tokio::time::sleep(Duration::from_secs(30)).await;
        assert_eq!(server.with(|model| model.messages(GENERAL).count()), 3);
    })
    .await;
}
