//! HTTP/1.1 and JSON to the Bot API.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{Either, Fuse, FutureExt, select};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

use super::{Method, Outcome};
use crate::env::{Clock, Network, Stream};
use crate::ids::json;

const RESPONSE_LIMIT_BYTES: usize = 16 << 20;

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
        let request = hyper::Request::post(format!("/bot{token}/{}", <&str>::from(method)))
            .header(HOST, host)
            .header(CONTENT_TYPE, "application/json")
            .body(Full::from(json(method)));
        let Ok(request) = request else {
            return Outcome::NotWritten;
        };
        match self.exchange(request).await {
            Some(body) => Outcome::classify(&body, token),
            None => Outcome::Unknown,
        }
    }

    async fn exchange(&mut self, request: hyper::Request<Full<Bytes>>) -> Option<Bytes> {
        let Self { sender, driver } = self;
        let mut response = std::pin::pin!(async {
            sender.ready().await.ok()?;
            let body = sender.send_request(request).await.ok()?.into_body();
            let whole = Limited::new(body, RESPONSE_LIMIT_BYTES).collect().await;
            Some(whole.ok()?.to_bytes())
        });
        match select(&mut response, driver).await {
            Either::Left((body, _)) => body,
            // A server may close as it answers, and the whole answer is then still buffered.
            Either::Right(_) => response.await,
        }
    }
}
