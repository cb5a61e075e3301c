//! The store under test: its clients, and what they are promised.

use std::{collections::BTreeMap, error::Error, time::Duration};

use kv::{Answer, Command, Connection, Request};
use pinfall_core::scenario::{Draw, NodeName};
use pinfall_core::system::linearizable::{self, Call, Register};
use pinfall_core::{Broken, Context, History, Invariant, System};
use tokio::time::{sleep, timeout};

const KEYS: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Debug, PartialEq)]
pub struct Kv;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Put { key: String, value: u64 },
    Get { key: String },
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Event {
    /// Each try is a call of its own. Without a value to `put`, it reads.
    Asked {
        call: u32,
        node: String,
        key: String,
        put: Option<u64>,
    },
    Answered {
        call: u32,
        value: Option<u64>,
    },
}

impl System for Kv {
    type Action = Action;
    type Event = Event;

    async fn node(node: Context<Self>) -> Result<(), Box<dyn Error>> {
        let nodes = Vec::from_iter(node.nodes().iter().map(ToString::to_string));
        kv::serve(node.name(), &nodes).await
    }

    async fn act(action: Action, client: Context<Self>) {
        match action {
            Action::Put { key, value } => ask(&client, &key, Some(value)).await,
            Action::Get { key } => ask(&client, &key, None).await,
        };
    }

    /// It reads every key, and so also shows that the cluster serves again.
    async fn after_healing(client: Context<Self>) {
        for key in KEYS {
            while !ask(&client, key, None).await {
                sleep(Duration::from_millis(500)).await;
            }
        }
    }

    fn traffic(number: u64, _: &[NodeName], draw: &mut Draw) -> Option<Action> {
        let key = draw.pick(&KEYS).into();
        Some(match draw.percent(50) {
            true => Action::Put { key, value: number },
            false => Action::Get { key },
        })
    }

    fn invariants() -> Vec<Invariant<Self>> {
        let promise = "Each key behaves as one value that every call reaches at some instant.";
        vec![Invariant::always("linearizable", promise, is_linearizable)]
    }
}

/// Asks any node, and then the one that it points to. Says whether an answer came.
async fn ask(client: &Context<Kv>, key: &str, put: Option<u64>) -> bool {
    let request = Request::Command(match put {
        Some(value) => Command::Put {
            key: key.into(),
            value,
        },
        None => Command::Get { key: key.into() },
    });
    let nodes = client.nodes();
    let mut node = nodes[pinfall_seam::random() as usize % nodes.len()].to_string();
    for _ in 0..2 {
        let (call, mut connection) = (pinfall_seam::random() as u32, Connection::to(&node));
        client.record(Event::Asked {
            call,
            node,
            key: key.into(),
            put,
        });
        match timeout(Duration::from_secs(2), connection.call(&request)).await {
            Ok(Ok(Answer::Done(value))) => {
                client.record(Event::Answered { call, value });
                return true;
            }
            Ok(Ok(Answer::NotLeader(Some(leader)))) => node = leader,
            _ => break,
        }
    }
    false
}

fn is_linearizable(history: &History<Kv>) -> Result<(), Broken> {
    let mut answers = BTreeMap::new();
    let mut keys: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    // Backwards, so that each call's answer is known when its start is reached.
    for (index, event) in history.own().rev() {
        match event {
            Event::Answered { call, value } => drop(answers.insert(call, (index, *value))),
            Event::Asked { call, key, put, .. } => {
                let (ended, value) = answers.remove(call).unzip();
                let operation = put.map_or(Register::Read(value.flatten()), Register::Write);
                keys.entry(key).or_default().push(Call {
                    operation,
                    began: index,
                    ended,
                });
            }
        }
    }
    keys.values()
        .try_for_each(|calls| linearizable::register(calls))
}
