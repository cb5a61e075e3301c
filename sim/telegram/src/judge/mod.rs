//! The judge that sits where the user sits.
//!
//! It knows the promises in the manual, and reads only what the outside saw: Telegram's log, the
//! agent's invocations, what clients asked and were told, and the faults. It imports nothing from
//! the gateway, so it judges any engine and any build alike.

mod attachments;
mod fates;
mod faults;
mod invariant;
mod messages;
mod notices;
mod output;
mod pastes;
mod progress;
mod rendering;
mod runs;
mod stops;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use self::faults::Faults;
use self::messages::{Message, Topic};
pub use self::notices::Cause;
use self::output::{Output, Reply};
pub use self::output::{REPEAT_MARK, Shown};
pub use self::runs::{End, Run, Source};
pub use self::{fates::Excuse, invariant::Invariant};
use crate::{ChatId, MessageId, Place, Serial, TopicId, Update, UpdateId, UserId};
use pinfall_core::judge::Moment;
use pinfall_core::ledger::{Fault, General, Node};

/// What this judge has found.
pub type Findings = pinfall_core::judge::Findings<Invariant>;

/// Numbers the agent's invocations within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InvocationId(pub u32);

/// What the outside can see of an event. Turns and clients have methods of their own.
pub enum Seen<'a> {
    General(General),
    Telegram(&'a crate::Event),
    /// An agent that never returned has stopped running.
    AgentGone(InvocationId),
    /// An agent could not load its conversation.
    AgentForgot(InvocationId),
    /// When the request was written whose call starts next.
    CallWritten(Duration),
    ConnectionRefused,
    /// The harness damaged a file of this session's.
    Damaged(&'a str),
    /// Only that time has passed.
    Nothing,
}

type Text = Arc<str>;
type MessageKey = (ChatId, MessageId);

/// What the gateway was configured with, as far as people can tell.
pub struct Rules {
    pub bot: UserId,
    pub users: Vec<UserId>,
    pub chats: Vec<ChatId>,
    /// Longer than a healthy exchange with Telegram plus the write that follows it.
    pub slack: Duration,
    /// How long after the last fault a message may still wait without a word.
    pub patience: Duration,
    /// The same, if nothing at all has gone wrong.
    pub untroubled_patience: Duration,
    /// How long a turn runs before it gets a progress message.
    pub progress_after: Duration,
    /// How many updates back the gateway promises to recognise a repeated one.
    pub tombstones: usize,
    /// How many messages the gateway sends to a group in a minute.
    pub sends_per_minute: usize,
    /// How many waiting updates the gateway keeps, and how many bytes of them.
    pub backlog_updates: usize,
    pub backlog_bytes: usize,
}

/// What a client asked or was told, if it bears on what people may see.
pub enum Client {
    /// Asked for something that can turn a session's messages away.
    Ends(Text, Cause),
    /// Asked for some session to move to another node.
    Moves,
    /// Offered a user's topic to a session.
    Offers(TopicId),
    /// Took a node off the bus, or put it back.
    Connects(Node, bool),
    /// Sent a session's name a delivery's id and text, and was allowed to.
    Delivers([Text; 3]),
    /// Was told that a delivery will never run.
    Refused(Source),
}

pub struct People {
    pub rules: Rules,
    now: Moment,
    faults: Faults,
    /// Each update, and once Telegram has handed it over, how many came before it.
    updates: BTreeMap<Serial, (Arc<Update>, Option<usize>)>,
    handed: usize,
    /// Updates that a fault deleted before they were ever handed over. A repeat can still bring one.
    deleted_unseen: BTreeMap<Serial, Excuse>,
    /// Telegram has started its ids again, and may have used those below this twice.
    reused_below: Option<UpdateId>,
    /// A press or a payload of the scenario's own was handed over, which may run as a turn.
    odd_input: bool,
    moves_asked: bool,
    /// A fault made Telegram refuse a file.
    file_refused: bool,
    /// The invocations that started afresh.
    forgetful: Vec<InvocationId>,
    progress: progress::Progress,
    messages: BTreeMap<MessageKey, Message>,
    topics: BTreeMap<Place, Topic>,
    offered: BTreeSet<TopicId>,
    /// By session name.
    causes: BTreeSet<(Text, Cause)>,
    runs: BTreeMap<Source, Vec<Run>>,
    sources: BTreeMap<InvocationId, Source>,
    /// The agents that are at work, with their sessions and when they began.
    working: BTreeMap<InvocationId, (Text, Moment)>,
    delivered: BTreeSet<[Text; 3]>,
    refused: BTreeSet<Source>,
    /// In the order that the agent gave them.
    replies: Vec<Reply>,
    output: Output,
    /// When waiting messages were last looked at.
    reviewed: Duration,
    /// The first message found waiting without a word, and when.
    silence: Option<(MessageKey, Moment)>,
}

impl People {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            now: Moment::default(),
            faults: Faults::default(),
            updates: BTreeMap::new(),
            handed: 0,
            deleted_unseen: BTreeMap::new(),
            reused_below: None,
            odd_input: false,
            moves_asked: false,
            file_refused: false,
            forgetful: Vec::new(),
            progress: Default::default(),
            messages: BTreeMap::new(),
            topics: BTreeMap::new(),
            offered: BTreeSet::new(),
            causes: BTreeSet::new(),
            runs: BTreeMap::new(),
            sources: BTreeMap::new(),
            working: BTreeMap::new(),
            delivered: BTreeSet::new(),
            refused: BTreeSet::new(),
            replies: Vec::new(),
            output: Output::default(),
            reviewed: Duration::ZERO,
            silence: None,
        }
    }

    pub fn see(&mut self, out: &mut Findings, now: Moment, event: &Seen) {
        self.now = now;
        self.review_waits(out);
        self.faults.learn(event, now, self.rules.sends_per_minute);
        match event {
            Seen::Telegram(event) => {
                self.hear(event);
                self.watch(out, event);
            }
            Seen::AgentGone(id) => {
                self.working.remove(id);
                self.progress.stopped.insert(*id, now.time);
            }
            Seen::AgentForgot(id) => self.forgetful.push(*id),
            Seen::CallWritten(at) => self.output.next_written = Some(*at),
            Seen::General(General::FaultBegan {
                fault: Fault::Damage { record },
                ..
            }) => drop(self.causes.insert((name_of(record).into(), Cause::Damage))),
            Seen::Damaged(path) => drop(self.causes.insert((name_of(path).into(), Cause::Damage))),
            _ => {}
        }
    }

    pub fn client(&mut self, out: &mut Findings, client: Client) {
        match client {
            Client::Ends(name, cause) => drop(self.causes.insert((name, cause))),
            Client::Moves => self.moves_asked = true,
            Client::Offers(topic) => drop(self.offered.insert(topic)),
            Client::Connects(node, connected) => self.faults.connect(node, connected, self.now),
            Client::Delivers(delivery) => drop(self.delivered.insert(delivery)),
            Client::Refused(source) => self.refuse(out, source),
        }
    }
}

/// `alpha`, of the incarnation `alpha.2`.
fn name_of(session: &str) -> &str {
    session.split('.').next().unwrap_or(session)
}
