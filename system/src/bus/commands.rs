//! What people can tell the gateway itself, and the menu that lists it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{EnumMessage, VariantArray};

use super::journal::Row;
use super::{Leader, Next, edits};
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{DeliveryId, Digest, MessageId, NodeId, Sequence, SessionId, SessionName};

use crate::protocol::Refusal;
use crate::registry::ownership;
use crate::runtime::{Result, TxResult};
use crate::telegram::update::Act;
use crate::telegram::{Method, Outcome};
use crate::text::excerpt;

const LISTED: usize = 5;
const LISTED_UNITS: usize = 40;

/// The comments are what the menu and `/help` say.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Command {
    /// End the running turn
    Stop,
    /// Show what the session is doing
    Status,
    /// Open a session: /new NAME
    New,
    /// Go on after an interrupted turn
    Continue,
    /// Move a session to this topic: /restore NAME
    Restore,
    /// List these commands
    Help,
}

impl Command {
    /// With what follows it. A caption is no command, and any other command is a prompt.
    pub fn of<'a>(act: &'a Act, bot: &str) -> Option<(Self, &'a str)> {
        let (name, rest) = act.command(bot).filter(|_| act.file.is_none())?;
        Some((name.parse().ok()?, rest))
    }

    fn all() -> impl Iterator<Item = (Self, &'static str)> {
        let all = Self::VARIANTS.iter();
        all.map(|it| (*it, it.get_documentation().unwrap_or_default()))
    }

    pub fn help() -> String {
        Self::all()
            .map(|(name, purpose)| format!("\n/{name} - {purpose}"))
            .collect()
    }
}

/// The bot's username, or nothing until an update has held an `@`.
pub(super) fn bot_name(tx: &Tx) -> TxResult<String> {
    Ok(tx
        .one::<(String,)>("SELECT coalesce(username, '') FROM identity", ())?
        .0)
}

/// Sets the forum's menu, unless Telegram has it. Menus that the bot has elsewhere stay.
pub(super) async fn set_menu(leader: &Leader) -> Result<Next> {
    let entry = |(name, purpose): (Command, _)| json!({"command": name.to_string(), "description": purpose});
    let method = Method::SetMyCommands {
        commands: &Value::from_iter(Command::all().map(entry)),
        scope: &json!({"type": "chat", "chat_id": leader.node.config.chat}),
    };
    let digest = Digest::of(&method);
    let set = leader.read(|tx| Ok(tx.one::<(Option<Digest>,)>("SELECT menu FROM identity", ())?));
    if set.await? == (Some(digest.clone()),) {
        return Ok(Next::Done);
    }
    match leader.call_once(&method).await {
        Outcome::Done(_) => {}
        Outcome::Flood(wait) => return Ok(Next::After(wait)),
        failed => return Refusal::Unavailable.err(failed.diagnostic()),
    }
    let record = move |tx: &Tx| Ok(tx.run("UPDATE identity SET menu = ?", [digest])?);
    leader
        .write(Op::RecordMenu, record)
        .await
        .map(|_| Next::Done)
}

/// Opens the session of a `/new`: on a node with an agent if there is one, and on `me` if it can.
/// Otherwise says why not.
pub(super) fn open(tx: &Tx, name: &str, me: &NodeId) -> TxResult<Result<SessionId, String>> {
    let name = SessionName::from(name.trim());
    if !name.is_valid() {
        return Ok(Err(ownership::NAME_RULE.into()));
    }
    if tx.exists(
        "SELECT 1 FROM sessions WHERE name = ? AND NOT closed",
        [&name],
    )? {
        return Ok(Err(format!("{name} is open already")));
    }
    let best = "SELECT node FROM nodes WHERE state = 'serving' ORDER BY echoes, node != ?, slot";
    let Some(owner) = tx.value(best, [me])? else {
        return Ok(Err("no node takes sessions now".into()));
    };
    let opening = ownership::Opening {
        name,
        client: "chat".into(),
        dir: None,
        succeed: true,
    };
    Ok(Ok(opening.commit(tx, &owner)?.session))
}

pub(super) fn open_sessions(tx: &Tx) -> TxResult<String> {
    let sql = "SELECT session FROM sessions WHERE NOT closed ORDER BY session";
    Ok(tx.values::<String>(sql, ())?.join(", "))
}

/// The turn that a `/stop` means: the oldest whose answer its sender had not seen. Message ids tell
/// that, whatever has run since, and whatever the clocks say.
pub(super) fn meant_by_stop(
    tx: &Tx,
    session: &SessionId,
    (stop, message): (Sequence, MessageId),
    guards: Guards,
) -> TxResult<Option<Sequence>> {
    let came_first = |row: &Row| row.act().is_some_and(|it| it.message < message);
    let unanswered = prompts(tx, session, stop)?
        .into_iter()
        .find(came_first)
        .map(|row| row.sequence);
    let (answered_since,): (Option<Sequence>,) = tx.one(
        "SELECT min(sequence) FROM journal WHERE sequence < ?3 AND session = ?1
           AND message < ?2 AND answer > ?2 AND lane = 'queue' AND route != 'message'",
        (session, message, stop),
    )?;
    let answered_since = answered_since.filter(|_| guards.on(Guard::StopWhatWasMeant));
    Ok(unanswered.into_iter().chain(answered_since).min())
}

/// The unanswered prompts ahead of a row.
fn prompts(tx: &Tx, session: &SessionId, before: Sequence) -> TxResult<Vec<Row>> {
    let clauses = "INDEXED BY journal_awaited
        WHERE awaited AND session = ? AND sequence < ? AND lane = 'queue'
          AND coalesce(reason, 'custody') = 'custody' ORDER BY sequence";
    Row::select(tx, clauses, (session, before))
}

/// People's messages that have had no answer, each with its first words.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Unanswered(Vec<(DeliveryId, String)>);

impl Unanswered {
    pub(super) fn before(
        tx: &Tx,
        identity: &str,
        session: &SessionId,
        command: Sequence,
    ) -> TxResult<Self> {
        let mut all = Vec::new();
        for row in prompts(tx, session, command)? {
            let Some(act) = row.act() else { continue };
            let words = match edits::newest_prompt(tx, &row, &act)?.1 {
                words if words.is_empty() => "a file".into(),
                words => format!("“{}”", excerpt(&words, LISTED_UNITS)),
            };
            all.push((DeliveryId::of_update(identity, row.sequence), words));
        }
        Ok(Self(all))
    }

    /// Those that are `queued`, in a sentence.
    pub fn in_words(&self, queued: impl Fn(&DeliveryId) -> TxResult<bool>) -> TxResult<String> {
        let mut words = Vec::new();
        for (id, first) in &self.0 {
            words.extend(queued(id)?.then_some(&**first));
        }
        Ok(match words.split_at(words.len().min(LISTED)) {
            ([], _) => "Nothing else is queued.".into(),
            (listed, []) => format!("Still queued: {}.", listed.join(", ")),
            (listed, rest) => format!(
                "Still queued: {} and {} more.",
                listed.join(", "),
                rest.len()
            ),
        })
    }
}
