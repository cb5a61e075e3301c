//! HTTP/1.1 and JSON to the Bot API.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{Either, Fuse, FutureExt, select};
use http_body_util::{BodyExt, Full, Limited};
use hyper::StatusCode;
use hyper::client::conn::http1;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{ApiError, Method, Outcome};
use crate::env::{Clock, Network, Stream};

/// Past the largest file that a bot may download.
const RESPONSE_LIMIT_BYTES: usize = 21 << 20;

pub(crate) struct Api<'a> {
    pub clock: &'a dyn Clock,
    pub network: &'a dyn Network,
    pub host: &'a str,
    pub token: &'a SecretString,
}

/// Driven only while a call is in flight, so dropping the call ends the connection's activity.
pub(crate) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Fuse<http1::Connection<TokioIo<Stream>, Full<Bytes>>>,
}

impl Api<'_> {
    /// Writes nothing, so a failure here is [`Outcome::NotWritten`].
    pub async fn connect(&self, limit: Duration) -> Option<Connection> {
        let stream = self
            .clock
            .timeout(limit, self.network.connect_telegram())
            .await?
            .ok()?;
        Connection::over(stream).await
    }

    /// After [`Outcome::Unknown`] the connection is useless.
    pub async fn call<T: DeserializeOwned>(
        &self,
        connection: &mut Connection,
        method: &Method<'_>,
        limit: Duration,
    ) -> Outcome<T> {
        let call = connection.call(self.host, self.token, method);
        self.clock
            .timeout(limit, call)
            .await
            .unwrap_or(Outcome::Unknown)
    }

    /// `path` is from `getFile`.
    pub async fn download(&self, path: &str, limit: Duration) -> Outcome<Bytes> {
        let token = self.token.expose_secret();
        let request = hyper::Request::get(format!("/file/bot{token}/{path}"));
        let Ok(request) = request.header(HOST, self.host).body(Full::default()) else {
            let description = "its address is no URL".into();
            return Outcome::Refused(ApiError {
                code: 400,
                description,
            });
        };
        let download = async { self.connect(limit).await?.exchange(request).await };
        match self.clock.timeout(limit, download).await.flatten() {
            Some((StatusCode::OK, file)) => Outcome::Done(file),
            Some((_, body)) => match Outcome::<IgnoredAny>::classify(&body, token) {
                Outcome::Refused(error) => Outcome::Refused(error),
                Outcome::Flood(wait) => Outcome::Flood(wait),
                _ => Outcome::Unknown,
            },
            None => Outcome::Unknown,
        }
    }
}

impl Connection {
    pub(super) async fn over(stream: Stream) -> Option<Self> {
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.ok()?;
        Some(Self {
            sender,
            driver: driver.fuse(),
        })
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &mut self,
        host: &str,
        token: &SecretString,
        method: &Method<'_>,
    ) -> Outcome<T> {
        let token = token.expose_secret();
        let (content_type, body) = method.encoded();
        let request = hyper::Request::post(format!("/bot{token}/{}", <&str>::from(method)))
            .header(HOST, host)
            .header(CONTENT_TYPE, content_type)
            .body(Full::from(body));
        let Ok(request) = request else {
            return Outcome::NotWritten;
        };
        match self.exchange(request).await {
            Some((_, body)) => Outcome::classify(&body, token),
            None => Outcome::Unknown,
        }
    }

    async fn exchange(
        &mut self,
        request: hyper::Request<Full<Bytes>>,
    ) -> Option<(StatusCode, Bytes)> {
        let Self { sender, driver } = self;
        let mut response = std::pin::pin!(async {
            sender.ready().await.ok()?;
            let (head, body) = sender.send_request(request).await.ok()?.into_parts();
            let whole = Limited::new(body, RESPONSE_LIMIT_BYTES).collect().await;
            Some((head.status, whole.ok()?.to_bytes()))
        });
        match select(&mut response, driver).await {
            Either::Left((body, _)) => body,
            // A server may close as it answers, and the whole answer is then still buffered.
            Either::Right(_) => response.await,
        }
    }
}
