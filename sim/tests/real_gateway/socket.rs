//! Raw frames to a node, for requests that the command line never makes.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::Cluster;

pub struct Socket {
    pub address: SocketAddr,
    cluster_key: String,
    producer_key: String,
}

impl Socket {
    pub fn of(cluster: &Cluster, node: &str) -> Self {
        Self {
            address: cluster
                .read(format!("nodes/{node}/address"))
                .trim()
                .parse()
                .unwrap(),
            cluster_key: cluster.read("cluster.key"),
            producer_key: cluster.read("local.key"),
        }
    }

    /// The answer, or the name of the refusal.
    fn ask(&self, caller: Value, key: &str, request: Value) -> Value {
        let frame = framed(json!({"caller": caller, "key": key, "request": request}));
        let mut answer = exchange(self.address, &frame);
        match answer.get_mut("Ok") {
            Some(done) => done.take(),
            None => answer["Err"]["refusal"].take(),
        }
    }

    pub fn as_node(&self, request: Value) -> Value {
        self.ask(json!("node"), &self.cluster_key, request)
    }

    pub fn as_operator(&self, command: Value) -> Value {
        self.ask(
            json!("operator"),
            &self.cluster_key,
            json!({"operator": command}),
        )
    }

    pub fn as_producer(&self, request: Value) -> Value {
        self.ask(json!({"producer": "local"}), &self.producer_key, request)
    }
}

/// `object` with the fields of `changes` added or replaced.
pub fn amended(mut object: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        object[key] = value.clone();
    }
    object
}

pub fn framed(body: impl ToString) -> Vec<u8> {
    let body = body.to_string();
    [&(body.len() as u32).to_be_bytes(), body.as_bytes()].concat()
}

pub fn exchange(node: SocketAddr, bytes: &[u8]) -> Value {
    let mut stream = TcpStream::connect(node).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(45)))
        .unwrap();
    stream.write_all(bytes).unwrap();
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    serde_json::from_reader(stream.take(u32::from_be_bytes(length).into())).unwrap()
}
