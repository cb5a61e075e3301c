//! What a hosted node and the harness say to each other, as lines of JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use pinfall_gateway::env::{Edge, Op, Recovery};
use pinfall_gateway::ids::Address;
use serde::{Deserialize, Serialize};

/// Written to the node's standard output. Its main thread then stands still until it reads `true`
/// or `false`, which is what lets a step act at this very place.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    Window(String),
    Operation(Op, Edge),
    Recovered(Recovery),
    /// It is about to change its receipt directory.
    Changing(FileCall),
    /// That call has returned, successfully or not.
    Changed(bool),
    /// Asks whether a partition cuts this leg of a call to the authority.
    IsCut(Leg),
    /// A call to the authority gave up on this leg.
    AuthorityFailed(Leg),
    /// The gateway has returned, with this error if any. Its sockets are about to close.
    Leaving(Option<String>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Leg {
    There,
    Back,
}

/// A change to a receipt directory, by paths within it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum FileCall {
    CreateDir(PathBuf),
    Write(PathBuf),
    SyncFile(PathBuf),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    SyncDir(PathBuf),
}

/// Opens each connection to the proxy, which sends one byte once it is through, or else hangs up.
#[derive(Serialize, Deserialize)]
pub(crate) enum Dial {
    Node(Address),
    /// For the call that has this label.
    Telegram(Option<Op>),
}

pub(crate) fn line(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("it holds only what JSON can represent") + "\n"
}

impl Note {
    /// Returns the harness's answer. If the harness has gone, this process ends.
    pub(super) fn tell(self) -> bool {
        let mut answer = String::new();
        let _ = io::stdout()
            .write_all(line(&self).as_bytes())
            .and_then(|()| io::stdin().read_line(&mut answer));
        serde_json::from_str(&answer).unwrap_or_else(|_| std::process::exit(1))
    }
}
