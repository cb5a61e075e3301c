//! TCP between nodes, and TLS to the Bot API server.

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::TryFutureExt;
use hyper::Uri;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::dial::dial;
use super::private_file;
use crate::env::{Listener, LocalBoxFuture, Network, Stream};
use crate::ids::Address;

/// Names the node's socket, and is locked for as long as that is open.
const ADDRESS_FILE: &str = "address";

pub struct Endpoint {
    pub listen: SocketAddr,
    /// What other nodes dial, if not the address that was bound.
    pub advertise: Option<Address>,
}

/// A Bot API server.
#[derive(Clone)]
pub struct BotApi {
    authority: String,
    host: String,
    url: Uri,
    /// Absent for plain HTTP.
    tls: Option<TlsConnector>,
}

impl BotApi {
    /// Errors never quote the URL, into which people paste tokens.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str =
            "expected `https://host[:port]` or `http://host[:port]`, and no more";
        let url: Uri = url.parse().map_err(|_| EXPECTED)?;
        let tls = match url.scheme_str() {
            Some("http") => None,
            Some("https") => {
                let roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
                Some(connector(RootCertStore { roots }))
            }
            _ => return Err(EXPECTED),
        };
        let host = url.host().filter(|host| !host.is_empty()).ok_or(EXPECTED)?;
        let authority = match url.port() {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        };
        let nothing_else = url.authority().is_some_and(|all| *all == *authority)
            && url.path() == "/"
            && url.query().is_none();
        nothing_else.then_some(()).ok_or(EXPECTED)?;
        Ok(Self {
            authority,
            host: host.trim_matches(['[', ']']).to_owned(),
            url,
            tls,
        })
    }

    /// Trusts the certificates in a PEM file, instead of the public authorities.
    pub fn trust(&mut self, pem_file: &Path) -> Result<(), Box<dyn std::error::Error>> {
        let tls = self.tls.as_mut().ok_or("the API URL is not https")?;
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(pem_file)? {
            roots.add(certificate?)?;
        }
        if roots.is_empty() {
            return Err("the file holds no PEM certificate".into());
        }
        *tls = connector(roots);
        Ok(())
    }

    /// The value of the `Host` header.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub async fn connect(&self) -> io::Result<Stream> {
        let tcp = dial(&self.url).await?;
        let Some(tls) = &self.tls else {
            return Ok(Box::new(tcp));
        };
        let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
        Ok(Box::new(tls.connect(name, tcp).await?))
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is far quicker to build"
)]
fn connector(trusted: RootCertStore) -> TlsConnector {
    let config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(trusted)
        .with_no_client_auth();
    Arc::new(config).into()
}

pub async fn connect(node: &Address) -> io::Result<Stream> {
    let stream = TcpStream::connect(node.as_str()).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Where the node that owns `data_dir` listens, if it is running. A dead node's port may have
/// passed to a stranger, who must not be sent the key.
pub fn running_node(data_dir: &Path) -> io::Result<Option<Address>> {
    let file = match File::open(data_dir.join(ADDRESS_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if file.try_lock_shared().is_ok() {
        return Ok(None);
    }
    Ok(Some(io::read_to_string(file)?.trim().into()))
}

pub(super) struct Tcp {
    pub endpoint: Endpoint,
    pub telegram: BotApi,
    pub data_dir: PathBuf,
}

impl Network for Tcp {
    fn listen(&self) -> LocalBoxFuture<'_, io::Result<Box<dyn Listener>>> {
        Box::pin(async {
            let Endpoint { listen, advertise } = &self.endpoint;
            let socket = TcpListener::bind(listen)
                .await
                .map_err(|error| io::Error::new(error.kind(), format!("{listen}: {error}")))?;
            let bound = socket.local_addr()?;
            let mut notice = private_file()
                .truncate(true)
                .open(self.data_dir.join(ADDRESS_FILE))?;
            writeln!(notice, "{bound}")?;
            notice.lock()?;
            tracing::info!(address = %bound, "listening");
            let listener: Box<dyn Listener> = Box::new(Socket {
                socket,
                address: advertise.clone().unwrap_or(bound.to_string().into()),
                _notice: notice,
            });
            Ok(listener)
        })
    }

    fn connect<'a>(&'a self, node: &'a Address) -> LocalBoxFuture<'a, io::Result<Stream>> {
        Box::pin(connect(node))
    }

    fn connect_telegram(&self) -> LocalBoxFuture<'_, io::Result<Stream>> {
        let report = |error: &io::Error| tracing::warn!(%error, "cannot connect to Telegram");
        Box::pin(self.telegram.connect().inspect_err(report))
    }
}

struct Socket {
    socket: TcpListener,
    address: Address,
    _notice: File,
}

impl Listener for Socket {
    fn address(&self) -> Address {
        self.address.clone()
    }

    fn accept(&mut self) -> LocalBoxFuture<'_, io::Result<Stream>> {
        Box::pin(async {
            let (stream, _) = self.socket.accept().await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as Stream)
        })
    }
}
