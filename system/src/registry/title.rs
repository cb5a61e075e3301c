//! Topic titles: the gateway's, until a user renames the topic.

use super::Entry;
use super::ownership::Session;
use super::record::{Header, Party, Record};
use super::upkeep::{revise, setback};
use crate::bus::{Leader, Next};
use crate::env::{Op, Recovery, Tx, Window};
use crate::ids::{MessageId, Nonce, SessionId};
use crate::protocol::Refusal;
use crate::runtime::{Result, TxResult};
use crate::telegram::{Method, Outcome};
use crate::text::{cleaned, is_blank, truncated};

const LIMIT_CHARACTERS: usize = 128;
const IDENTITY_LIMIT_BYTES: usize = 1024;

/// As Telegram would store it, so that its echo matches.
fn normalised(title: &str, limit: usize) -> String {
    let title = cleaned(title);
    let words: Vec<_> = title.split_whitespace().collect();
    truncated(&words.join(" "), limit).trim_end().to_owned()
}

pub(super) fn provisional(title: &str, nonce: &Nonce) -> String {
    format!(
        "{} {nonce}",
        normalised(title, LIMIT_CHARACTERS - 1 - nonce.as_str().len())
    )
}

pub(crate) fn want(tx: &Tx, session: &SessionId, identity: &str, title: &str) -> TxResult<()> {
    let title = normalised(title, LIMIT_CHARACTERS);
    if is_blank(&title) || identity.len() > IDENTITY_LIMIT_BYTES {
        return Refusal::InvalidParams
            .err("the title is blank, or the identity is over 1024 bytes");
    }
    let mut entry = Entry::load(tx, session)?;
    entry.session.check_open()?;
    (entry.session.identity, entry.session.title) = (identity.to_owned(), title);
    entry.store(tx)
}

/// The title that the topic should show. An adopted topic's is unknown until it is renamed.
fn current<'a>(session: &'a Session, record: &'a Record) -> Option<&'a str> {
    match record.title_owner {
        Party::Gateway => Some(&session.title),
        Party::User => record.title.as_deref(),
    }
}

pub(super) async fn apply(leader: &Leader, entry: &Entry, record: &Record) -> Result<Next> {
    let (env, flagged) = (leader.env(), record.reassert);
    let reasserting = flagged > record.reasserted;
    let name = current(&entry.session, record);
    let Some(name) = name.filter(|name| reasserting || record.title.as_deref() != Some(name))
    else {
        // Whatever Telegram refused is no longer wanted, so status must stop asking for the rights.
        if record.problem.is_some() && record.header == Header::Pinned {
            revise(leader, Op::RecordTitle, entry, |it| it.problem = None).await?;
        }
        return Ok(Next::Done);
    };
    if reasserting {
        env.probe.recovered(Recovery::TitleReasserted);
        if record.title_owner == Party::User {
            env.window(Window::RegistryUserNameNotReasserted).await;
        }
    }
    let method = Method::EditForumTopic {
        chat_id: record.chat,
        message_thread_id: record.topic,
        name,
    };
    match leader.call_safely(&method).await {
        Outcome::Done(_) | Outcome::Unchanged => {}
        failed => return setback(leader, Op::RecordTitle, entry, failed).await,
    }
    if record.title.as_deref() != Some(name) {
        env.window(Window::RegistryRenamedNotRecorded).await;
    }
    let name = name.to_owned();
    let applied = move |record: &mut Record| {
        // Only as far as was seen before the edit: a later rename keeps the flag set.
        record.reasserted = flagged;
        record.problem.take_if(|_| record.header == Header::Pinned);
        if record.title_owner == Party::Gateway {
            record.title = Some(name);
        }
    };
    revise(leader, Op::RecordTitle, entry, applied)
        .await
        .map(|()| Next::Again)
}

/// Renames are ordered by message id, because update ids can restart.
pub(super) fn renamed_by_user(record: &mut Record, name: &str, message: MessageId, reassert: bool) {
    if message > record.rename_marker {
        record.rename_marker = message;
        (record.title, record.title_owner) = (Some(name.to_owned()), Party::User);
        // An edit of ours may be in flight, and land on top of it.
        record.reassert += i64::from(reassert);
    }
}

/// Our own edit arrived, perhaps long after it was made.
pub(super) fn echoed(session: &Session, record: &mut Record, name: &str) {
    if current(session, record).is_some_and(|wanted| wanted != name) {
        record.reassert += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nonce_survives_any_title() {
        let nonce = Nonce::from("0123456789abcdef");
        assert_eq!(provisional(" a \n b ", &nonce), "a b 0123456789abcdef");
        let long = provisional(&"é".repeat(500), &nonce);
        assert_eq!(long.chars().count(), LIMIT_CHARACTERS);
        assert!(long.ends_with(" 0123456789abcdef"));
    }
}
