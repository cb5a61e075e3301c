//! What users, producers, agents and operators do.

use std::time::Duration;

use pinfall_gateway::protocol::IssueKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, is_one, one, words};
use crate::scenario::{Count, Node, Person, SessionName, StepId, schema};
use crate::telegram::Form;
use pinfall_core::scenario::one_or_many;

/// A user writes in a session's topic, once it exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Say<D = Duration> {
    pub session: SessionName,
    pub text: String,
    pub from: Option<Person>,
    /// Pads the text to this length. The user's client splits it into messages of 4,096.
    pub chars: Option<u32>,
    #[serde(default, rename = "as", skip_serializing_if = "is_default")]
    pub form: Form,
    pub agent: Option<Agent<D>>,
}

impl<D> Say<D> {
    /// The messages that the user's client makes of it.
    pub(crate) fn parts(&self) -> Vec<String> {
        let Some(chars) = self.chars else {
            return vec![self.text.clone()];
        };
        let padding = (chars as usize).saturating_sub(self.text.chars().count());
        let whole: Vec<char> = self
            .text
            .chars()
            .chain(('a'..='w').cycle().take(padding))
            .collect();
        whole.chunks(4096).map(String::from_iter).collect()
    }
}

/// A user writes somewhere that is no session's topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    #[serde(rename = "in")]
    pub place: Elsewhere,
    /// `@bot` stands for the bot's own name.
    pub text: String,
    pub from: Option<Person>,
}

words! {
    /// A place that is no session's topic.
    pub enum Elsewhere {
        /// The first user's chat with the bot. Nobody else can write there.
        Private,
        /// The forum, outside its topics.
        General,
        /// A new topic of the user's own.
        NewTopic,
        /// The second authorised chat.
        Group,
    }
}

/// An API producer delivers a message, and waits for its final answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Deliver<D = Duration> {
    pub session: SessionName,
    /// Any name. The same name is the same delivery.
    pub id: String,
    pub text: String,
    pub from: Option<Person>,
    /// The node it calls first. By default the seed decides.
    pub node: Option<Node>,
    /// Asks for the session to be created if it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create: bool,
    pub agent: Option<Agent<D>>,
}

/// An API producer asks what became of a delivery, barring it if it never arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settle {
    pub session: SessionName,
    pub id: String,
    pub text: String,
}

/// Legacy tickets appear among a session's receipts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Import {
    pub session: SessionName,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: u32,
    /// How many of them, from the first, a legacy consumer had claimed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claimed: u32,
}

/// A legacy consumer holds a session's tickets for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LegacyConsumer<D = Duration> {
    pub session: SessionName,
    #[serde(rename = "for")]
    pub lasts: D,
}

/// How the agent behaves in the turn that a message starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Agent<D = Duration> {
    /// By default 10 to 500 ms.
    pub takes: Option<D>,
    pub reply_chars: Option<u32>,
    /// How many line breaks follow the reply.
    pub reply_newlines: Option<u16>,
    /// The reply is Markdown, with headings, emphasis and blocks of code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub markdown: bool,
    /// The agent has a history of its own, as one that speaks ACP does.
    pub conversation: Option<Conversation>,
    pub fails: Option<AgentFailure>,
    /// How many attempts fail. By default 1, so that a retry succeeds.
    pub fails_times: Option<u32>,
    pub asks: Option<Asks<D>>,
}

words! {
    /// What an agent does with the conversation that it is given. Given none, it begins one.
    pub enum Conversation {
        Loads,
        /// It cannot load it, and begins another.
        Forgets,
    }
}

words! {
    /// How a turn fails.
    pub enum AgentFailure {
        /// Earns the single retry.
        Transient,
        Permanent,
    }
}

/// The question that a turn parks on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Asks<D = Duration> {
    pub choices: Vec<String>,
    /// From the moment of asking.
    pub deadline: Option<D>,
    pub default: Option<String>,
    /// The choice that demands typed text.
    pub typed: Option<String>,
    /// The question's length. Past one message's worth, it goes out in parts.
    pub chars: Option<u32>,
    /// Any name. The question then also goes to a second authorised chat.
    pub audience: Option<String>,
    /// How many more times the turn asks, once answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub again: u32,
    /// The agent waits in its process, as for a permission, so a crash or a move interrupts the turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub live: bool,
    /// A JSON object whose fields replace the question's, as the agent protocol spells them.
    pub json: Option<String>,
}

/// A user presses a button, once it shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Press<S = StepId> {
    pub session: SessionName,
    pub choice: String,
    /// What to type in reply to the prompt that the press brings.
    pub text: Option<String>,
    pub from: Option<Person>,
    /// The step whose turn asked. By default, the session's newest question.
    pub question: Option<S>,
    /// Waits until the button has been removed, and presses it all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stale: bool,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub times: u32,
}

/// A client makes any request of the gateway's protocol, once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RawRequest {
    pub node: Node,
    /// A producer. By default the operator asks.
    pub from: Option<Person>,
    pub json: String,
}

/// A client or a user opens a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Open {
    pub session: SessionName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Node,
    /// A user sends `/new` in General, and the gateway chooses the node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Asker,
}

/// An action that needs only its session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OnSession {
    pub session: SessionName,
}

/// A session's identity changes, and with it the title that the gateway wants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Retitle {
    pub session: SessionName,
    pub title: String,
}

/// A session is attached to a topic that a user has just made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rebind {
    pub session: SessionName,
    /// The input that triggers the rebind, and runs once it is done.
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Asker,
}

words! {
    /// Who asks for a rebind, or for a session.
    #[derive(Default)]
    pub enum Asker {
        #[default]
        Operator,
        User,
    }
}

/// An operator moves a session. `to = "any"` means any node but its owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Relocate {
    pub session: SessionName,
    pub to: Node,
}

/// An operator empties a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Drain {
    pub node: Node,
    /// Makes it an upgrade: targets must run exactly this version.
    pub version: Option<u32>,
    /// Once drained, the node shuts down cleanly and starts again, at `version` if given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub then_restart: bool,
}

/// A node that is down starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Start {
    pub node: Node,
    /// The version it runs from now on. Nodes begin at 1.
    pub version: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bot: Bot,
}

words! {
    /// Whose token a node starts with.
    #[derive(Default)]
    pub enum Bot {
        #[default]
        Same,
        /// Another bot's. The node is expected to refuse to start.
        Other,
    }
}

/// An operator's command. `disconnect` and `connect` take a node, the others a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Operator {
    #[serde(rename = "do")]
    pub command: OperatorCommand,
    pub session: Option<SessionName>,
    pub node: Option<Node>,
    /// For `answer`. By default, the first choice.
    pub choice: Option<String>,
    /// For `answer`, with a typed choice.
    pub text: Option<String>,
}

words! {
    /// The recovery and maintenance commands.
    pub enum OperatorCommand {
        Discard,
        Resend,
        Cancel,
        Answer,
        RebuildReceipt,
        ReleaseClaim,
        BindClaim,
        RetryArchive,
        LiftQuarantine,
        Delete,
        Unsubscribe,
        Subscribe,
        Disconnect,
        Connect,
    }
}

/// Assertions about the moment the step fires.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Check {
    /// `any` asserts only that some node leads.
    pub leader: Option<Node>,
    pub pollers: Option<Count>,
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "schema::issues")]
    pub status_has: Vec<IssueKind>,
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "schema::issues")]
    pub status_lacks: Vec<IssueKind>,
    /// Words that the detail of some issue must hold.
    pub status_says: Option<String>,
}
