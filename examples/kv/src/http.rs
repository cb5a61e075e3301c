//! JSON over HTTP/1.1.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Incoming, client::conn::http1 as client, server::conn::http1 as server,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use pinfall_seam::net::{TcpListener, TcpStream};
use serde::de::DeserializeOwned;

use crate::Request;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub fn address(host: &str) -> String {
    format!("{host}:7000")
}

pub async fn serve<F>(
    listener: TcpListener,
    answer: impl Fn(Request) -> F + Clone + Send + Sync + 'static,
) where
    F: Future<Output = Result<Vec<u8>, Failure>> + Send + 'static,
{
    while let Ok((stream, _)) = listener.accept().await {
        let answer = answer.clone();
        let service = service_fn(move |request| respond(request, answer.clone()));
        tokio::spawn(server::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond<F>(
    request: hyper::Request<Incoming>,
    answer: impl Fn(Request) -> F,
) -> Result<hyper::Response<Full<Bytes>>, Failure>
where
    F: Future<Output = Result<Vec<u8>, Failure>>,
{
    let request = serde_json::from_slice(&request.collect().await?.to_bytes())?;
    Ok(hyper::Response::new(answer(request).await?.into()))
}

/// Calls to one node. It connects when it has to.
pub struct Connection {
    host: String,
    /// Absent during a call, so that one which is given up closes it.
    idle: Option<client::SendRequest<Full<Bytes>>>,
}

impl Connection {
    pub fn to(host: &str) -> Self {
        Self {
            host: host.into(),
            idle: None,
        }
    }

    pub async fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let mut sender = match self.idle.take() {
            Some(sender) if !sender.is_closed() => sender,
            _ => {
                let stream = TcpStream::connect(&address(&self.host)).await?;
                let (sender, connection) = client::handshake(TokioIo::new(stream)).await?;
                tokio::spawn(connection);
                sender
            }
        };
        sender.ready().await?;
        let request = hyper::Request::post("/").body(serde_json::to_vec(request)?.into())?;
        let body = sender.send_request(request).await?.collect().await?;
        self.idle = Some(sender);
        Ok(serde_json::from_slice(&body.to_bytes())?)
    }
}
