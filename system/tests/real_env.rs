//! The promises of the seam that the real `Env` must keep, and that no simulation can check.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use pinfall_gateway::env::real::{BotApi, Echo, Endpoint, Host};
use pinfall_gateway::env::{Env, Op, StoreError, TxBody};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};

fn node(dir: &Path, name: &str) -> Env {
    let host = Host {
        data_dir: dir.join(name),
        authority: dir.join("authority.db"),
        endpoint: Endpoint {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            advertise: None,
        },
        telegram: BotApi::parse("http://127.0.0.1:0").unwrap(),
        agent: Rc::new(Echo),
    };
    host.open().unwrap()
}

async fn number(env: &Env, query: &'static str) -> i64 {
    let body: TxBody = Box::new(move |tx| {
        Ok(Box::new(
            tx.sql.query_row(query, [], |row| row.get::<_, i64>(0))?,
        ))
    });
    *env.authority.read(body).await.unwrap().downcast().unwrap()
}

#[tokio::test]
async fn nodes_sharing_a_new_authority_create_it_once_and_lose_no_write() {
    let dir = TempDir::new().unwrap();
    let nodes = ["a", "b", "c", "d"].map(|name| node(dir.path(), name));
    let start_and_count = async |env: &Env| {
        let create = |sql: &mut rusqlite::Connection| {
            if !sql.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
                sql.execute_batch("CREATE TABLE counter (n); INSERT INTO counter VALUES (0)")?;
            }
            Ok(())
        };
        env.authority.migrate(Box::new(create)).await.unwrap();
        for fails in [false, true].repeat(5) {
            // Reading first is what a transaction that is not immediate would trip over.
            let increment: TxBody = Box::new(move |tx| {
                let n: i64 = tx
                    .sql
                    .query_row("SELECT n FROM counter", [], |row| row.get(0))?;
                tx.sql.execute("UPDATE counter SET n = ?", [n + 1])?;
                if fails {
                    Err(StoreError::Unavailable("the body failed".into()))
                } else {
                    Ok(Box::new(()))
                }
            });
            assert_eq!(
                env.authority
                    .write(Op::Enrol.into(), increment)
                    .await
                    .is_err(),
                fails
            );
        }
    };

    join_all(nodes.iter().map(start_and_count)).await;

    assert_eq!(number(&nodes[0], "SELECT n FROM counter").await, 20);
    const FULL: i64 = 2;
    assert_eq!(number(&nodes[0], "PRAGMA synchronous").await, FULL);
}

/// Runs itself again, in a process that it can afford to lose.
#[tokio::test]
async fn a_panicking_task_ends_the_process() {
    const DOOMED: &str = "PINFALL_DOOMED_IN";
    if let Some(dir) = std::env::var_os(DOOMED) {
        let env = node(dir.as_ref(), "a");
        let tasks = tokio::task::LocalSet::new();
        tasks
            .run_until(async { env.tasks.spawn(Box::pin(async { panic!("planted") })) })
            .await;
        return tasks.await;
    }
    let dir = TempDir::new().unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            "--exact",
            "a_panicking_task_ends_the_process",
            "--nocapture",
        ])
        .env(DOOMED, dir.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("planted"));
    assert_eq!(output.status.code(), Some(101));
}

/// Self-signed for 127.0.0.1. Its key was made for this test, and guards nothing.
const CERTIFICATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tls/certificate.pem");

/// What a client reads from a TLS server on loopback, which it knows as `host`.
#[expect(deprecated, reason = "it uses ring, as the client does")]
async fn greeting(host: &str, trusted: Option<&str>) -> std::io::Result<String> {
    let chain = vec![CertificateDer::from_pem_file(CERTIFICATE).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("tls/key.pem")).unwrap();
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = tokio::net::TcpListener::bind((host, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut api = BotApi::parse(&format!("https://{host}:{port}")).unwrap();
    if let Some(file) = trusted {
        api.trust(file.as_ref()).unwrap();
    }
    let server = async {
        let mut stream = acceptor.accept(listener.accept().await?.0).await?;
        stream.write_all(b"hello").await?;
        stream.shutdown().await
    };
    let client = async {
        let mut text = String::new();
        api.connect().await?.read_to_string(&mut text).await?;
        Ok(text)
    };
    join(server, client).await.1
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate_for_the_right_name() {
    assert_eq!(
        greeting("127.0.0.1", Some(CERTIFICATE)).await.unwrap(),
        "hello"
    );
    for (host, trusted, cause) in [
        ("127.0.0.1", None, "UnknownIssuer"),
        ("localhost", Some(CERTIFICATE), "not valid for name"),
    ] {
        let error = greeting(host, trusted).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
