//! The operator's commands, as they are typed.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::re::humantime::parse_duration;
use pinfall_gateway::ids::{
    ChoiceId, ClientId, DecisionId, DeliveryId, NodeId, Principal, RebindId, SessionId, SessionName,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show the cluster's nodes and sessions, and whatever needs an operator
    Status {
        /// Exit with 1 if anything needs a person
        #[arg(long)]
        check: bool,
    },
    /// Show a session's owner
    Locate { session: SessionName },
    /// Open a session on this node, which gives it a topic
    Open {
        session: SessionName,
        #[arg(long, default_value = "operator")]
        client: ClientId,
        /// The folder that its agent works in
        #[arg(long, value_name = "DIR", value_parser = folder)]
        dir: Option<String>,
    },
    /// Close a session and its topic, once its replies are sent
    Close {
        session: SessionName,
        /// Do not wait for its owner or its replies
        #[arg(long)]
        force: bool,
    },
    /// Start a session's grace period, after which it closes
    Detach { session: SessionName },
    /// End the grace period of a session, by default this node's only one
    Attach {
        session: Option<SessionName>,
        #[arg(long, default_value = "operator")]
        client: ClientId,
    },
    /// Set the title of a session's topic
    Retitle {
        session: SessionName,
        title: String,
        /// The session's identity key [default: the title]
        #[arg(long)]
        identity: Option<String>,
    },
    /// Close a session's topic, leaving the session open
    Unsubscribe { session: SessionName },
    /// Give an unsubscribed session a new topic
    Subscribe { session: SessionName },
    /// Move a session to a topic that a user created
    Rebind {
        session: SessionName,
        topic: i64,
        /// Names the rebind; repeating the command with it shows progress
        #[arg(long)]
        operation: Option<RebindId>,
    },

    /// Give a session a message, as a producer
    Deliver {
        #[command(flatten)]
        message: Message,
        /// 32 to 64 lowercase hex digits; repeating an id is safe [default: random]
        #[arg(long)]
        id: Option<DeliveryId>,
        /// Open the session if its name has never been used
        #[arg(long)]
        create: bool,
        /// Wait for the agent's reply
        #[arg(long)]
        wait: bool,
    },
    /// Learn whether a delivery arrived, and bar it for ever if it did not
    Settle {
        #[command(flatten)]
        message: Message,
        #[arg(long)]
        id: DeliveryId,
    },
    /// Wait for a delivery's final answer
    Wait {
        session: SessionId,
        id: DeliveryId,
        #[arg(long, default_value = "5m", value_parser = parse_duration)]
        timeout: Duration,
    },

    /// List the open decisions
    Decisions,
    /// Answer a decision
    Answer {
        decision: DecisionId,
        choice: ChoiceId,
        /// The text that the choice demands
        text: Option<String>,
    },
    /// Cancel a decision
    Cancel { decision: DecisionId },
    /// Resend a decision's unknown and refused parts
    ResendDecision { decision: DecisionId },

    /// Move a session to another node
    Relocate {
        session: SessionName,
        #[arg(long, value_name = "NODE")]
        to: Option<NodeId>,
    },
    /// Move every session off this node
    Drain {
        /// The higher deployment version that targets must run
        #[arg(long, value_name = "VERSION")]
        upgrade_to: Option<u32>,
        /// Another node under maintenance, which takes no session (repeatable)
        #[arg(long, value_name = "NODE")]
        wave: Vec<NodeId>,
    },
    /// Take this node off the bus until `connect` or its restart
    Disconnect,
    /// Put this node back on the bus
    Connect,

    /// Discard a session's unknown turn, and resume its queue
    Discard { session: SessionId },
    /// Resend one of a session's unknown or refused messages, or all of them
    Resend {
        session: SessionId,
        /// As `status` names it
        entry: Option<String>,
    },
    /// Rebuild a damaged receipt
    RebuildReceipt { session: SessionId, id: DeliveryId },
    /// Give up on a topic whose creation was never confirmed, so that another is created
    ReleaseClaim { session: SessionId },
    /// Name the topic whose creation was never confirmed
    BindClaim { session: SessionId, topic: i64 },
    /// Try again to close a topic
    RetryArchive { session: SessionId },
    /// Put a quarantined topic record back in use
    LiftQuarantine {
        session: SessionId,
        /// Correct its topic
        #[arg(long)]
        topic: Option<i64>,
    },
    /// Import an older system's messages from a JSON array, to run in sequence
    Import { session: SessionId, file: PathBuf },
    /// Say whether an older system still consumes a session's messages
    LegacyConsumer {
        session: SessionId,
        #[arg(action = clap::ArgAction::Set)]
        running: bool,
    },
    /// Remove a closed session's prompts and replies from every store
    Delete { session: SessionId },
}

#[derive(clap::Args)]
pub struct Message {
    /// As `alpha.2`, only that incarnation will do
    pub session: SessionId,
    pub text: String,
    /// The producer to act as [default: the only one]
    #[arg(long = "as", value_name = "PRODUCER")]
    pub producer: Option<Principal>,
    /// The person on whose behalf it is sent
    #[arg(long, num_args = 2, value_names = ["ID", "NAME"])]
    pub author: Vec<String>,
    #[arg(long)]
    pub category: Option<String>,
}

fn folder(path: &str) -> Result<String, String> {
    let path = std::fs::canonicalize(path).map_err(|error| error.to_string())?;
    let text = path.to_str().filter(|_| path.is_dir());
    Ok(text
        .ok_or("expected a folder, with a name in UTF-8")?
        .into())
}
