//! Stands between a node and the Telegram model, and can answer in the model's place.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use crate::cluster::{Cluster, Node};

/// Given a request's path, returns the body to answer with, or `None` to let the model answer.
pub trait Forger: Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static {}
impl<F: Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static> Forger for F {}

/// Points a node at a relay, whose threads end with the test program.
pub fn interpose(cluster: &Cluster, node: &Node, forge: impl Forger) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (model, relay) = (cluster.telegram.address, listener.local_addr().unwrap());
    node.configure(|text| text.replace(&model.to_string(), &relay.to_string()));
    let forge = Arc::new(forge);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let forge = Arc::clone(&forge);
            std::thread::spawn(move || converse(client, model, &*forge));
        }
    });
}

fn converse(client: TcpStream, model: SocketAddr, forge: &impl Forger) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut model = BufReader::new(TcpStream::connect(model)?);
    loop {
        let request = read_message(&mut client)?;
        let text = String::from_utf8_lossy(&request);
        let response = match forge(text.split(' ').nth(1).unwrap()) {
            Some(body) => {
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
                [head.into_bytes(), body].concat()
            }
            None => {
                model.get_mut().write_all(&request)?;
                read_message(&mut model)?
            }
        };
        client.get_mut().write_all(&response)?;
    }
}

fn read_message(from: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let (_, rest) = head.split_once("content-length: ").unwrap();
    let length = rest.lines().next().unwrap().parse().unwrap();
    let mut message = head.into_bytes();
    from.take(length).read_to_end(&mut message)?;
    Ok(message)
}
