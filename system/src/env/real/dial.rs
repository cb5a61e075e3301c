//! Reaching the Bot API server: by whichever of its addresses answers, or through `HTTPS_PROXY`.

use std::error::Error;
use std::io;
use std::net::IpAddr;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::GaiResolver;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use tower_service::Service;

/// Sends nothing to the server itself, so after an error no request has been written.
pub(super) async fn dial(server: &Uri) -> io::Result<TcpStream> {
    let mut direct = connector(GaiResolver::new());
    let stream = match proxy_for(server)? {
        None => direct.call(server.clone()).await.map_err(in_full)?,
        Some(proxy) => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            let through = tunnel.call(server.clone()).await;
            through.map_err(|error| io::Error::other(format!("HTTPS_PROXY: {}", in_full(error))))?
        }
    };
    Ok(stream.into_inner())
}

/// It races IPv4 against IPv6.
fn connector<R>(resolver: R) -> HttpConnector<R> {
    let mut connector = HttpConnector::new_with_resolver(resolver);
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

/// Errors never quote the variable, which may hold a password.
fn proxy_for(server: &Uri) -> io::Result<Option<Intercept>> {
    let variable = |name: &str| {
        let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let Some(proxy) = variable("HTTPS_PROXY").filter(|_| !is_local) else {
        return Ok(None);
    };
    let matcher = Matcher::builder().https(proxy);
    let matcher = matcher.no(variable("NO_PROXY").unwrap_or_default()).build();
    match matcher.intercept(server) {
        Some(proxy) if proxy.uri().scheme_str() != Some("http") => Err(io::Error::other(
            "HTTPS_PROXY must name an http:// proxy, which then carries TLS unread",
        )),
        proxy => Ok(proxy),
    }
}

fn in_full(error: impl Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
    io::Error::other(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}

#[cfg(test)]
mod tests {
    use std::future::{Ready, ready};
    use std::net::{Ipv4Addr, SocketAddr};
    use std::task::{Context, Poll};
    use std::time::Duration;

    use hyper_util::client::legacy::connect::dns::Name;
    use tokio::net::{TcpListener, TcpSocket};
    use tokio::time::timeout;

    use super::*;

    #[derive(Clone)]
    struct Resolves([SocketAddr; 2]);

    impl Service<Name> for Resolves {
        type Response = std::array::IntoIter<SocketAddr, 2>;
        type Error = io::Error;
        type Future = Ready<io::Result<Self::Response>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn call(&mut self, _: Name) -> Self::Future {
            ready(Ok(self.0.into_iter()))
        }
    }

    #[tokio::test]
    async fn a_silent_ipv6_address_does_not_keep_ipv4_from_being_used() {
        let moment = Duration::from_millis(500);
        // Once its backlog is full, a listener that accepts nothing is a black hole.
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let hole = socket.listen(1).unwrap();
        let (hole, mut backlog) = (hole.local_addr().unwrap(), Vec::new());
        while let Ok(waiting) = timeout(moment, TcpStream::connect(hole)).await {
            backlog.push(waiting.unwrap());
        }
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let addresses = [
            (Ipv4Addr::LOCALHOST.to_ipv6_mapped(), hole.port()).into(),
            server.local_addr().unwrap(),
        ];
        let in_turn = timeout(moment, TcpStream::connect(&addresses[..])).await;
        assert!(in_turn.is_err(), "trying them in turn should hang");

        let racing = connector(Resolves(addresses)).call(Uri::from_static("https://bot.test"));
        let stream = timeout(60 * moment, racing).await.unwrap().unwrap();
        assert_eq!(stream.inner().peer_addr().unwrap(), addresses[1]);
    }
}
