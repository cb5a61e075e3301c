//! The pinned message that says whose topic this is.

use super::Entry;
use super::record::{Header, Record};
use super::upkeep::{revise, setback};
use crate::bus::call_log::{Basis, Call, CallOutcome, Content};
use crate::bus::{Leader, Next};
use crate::env::{Guard, Op, Recovery, Window};
use crate::ids::{MessageId, RequestId};
use crate::protocol::Refusal;
use crate::runtime::Result;
use crate::telegram::{Method, Outcome};

pub(super) async fn send(leader: &Leader, entry: &Entry, record: &Record) -> Result<Next> {
    let (env, resend) = (leader.env(), record.header_resend);
    // The session's last one may have landed in General, where the next must not follow it.
    let is_first = resend == 0 && record.binding.0 == 1;
    if !is_first && !leader.has_topics(record.chat).await {
        return Refusal::Unavailable.err("the header waits for the chat's topics");
    }
    env.window(Window::RegistryRecordedNotHeaded).await;
    // A repeat must have the same content, so this uses nothing that can change.
    let text = format!(
        "Session {}\nMessages in this topic go to its agent.",
        record.session
    );
    let call = Call {
        request: RequestId::derive(
            &record.session,
            format_args!("header:{}", record.id),
            resend,
        ),
        session: record.session.clone(),
        basis: Basis::Header(record.id.clone()),
        content: Content::plain(text),
    };
    let problem = match leader.ask_call_log(call).await? {
        CallOutcome::Succeeded(message) => {
            // The call log files a message under its session only if it landed in the topic.
            let (filed, chat) = (
                "SELECT 1 FROM messages WHERE chat = ? AND message = ?",
                record.chat,
            );
            let landed = leader
                .read(move |tx| Ok(tx.exists(filed, (chat, message))?))
                .await?;
            env.window(Window::RegistryHeaderNotRecorded).await;
            let sent = move |record: &mut Record| match record.header_resend == resend {
                true if landed => {
                    record.header = Header::Sent;
                    (record.header_message, record.problem) = (Some(MessageId(message)), None);
                }
                true => record.header_resend += 1,
                false => {}
            };
            return revise(leader, Op::RecordHeader, entry, sent)
                .await
                .map(|()| Next::Again);
        }
        CallOutcome::RetryWait(wait) if wait.is_zero() => {
            return Refusal::Unavailable.err("the header was not sent");
        }
        CallOutcome::RetryWait(wait) => return Ok(Next::After(wait)),
        CallOutcome::Refused(error) => Some(error.description),
        CallOutcome::Unknown => None,
    };
    env.probe.recovered(Recovery::HeaderResent);
    if problem.is_some() && problem != record.problem {
        let refused = move |record: &mut Record| record.problem = problem;
        revise(leader, Op::RecordHeader, entry, refused).await?;
    }
    Refusal::Unavailable.err("the header is owed again")
}

pub(super) async fn pin(leader: &Leader, entry: &Entry, record: &Record) -> Result<Next> {
    let env = leader.env();
    let message_id = record.header_message.unwrap_or_default();
    let pinned = move |record: &mut Record| confirm_pin(record, message_id);
    if !env.guard(Guard::HeaderConfirmBeforeMark) {
        revise(leader, Op::RecordHeader, entry, pinned).await?;
    }
    env.window(Window::RegistryHeaderNotPinned).await;
    let method = Method::PinChatMessage {
        chat_id: record.chat,
        message_id,
        disable_notification: true,
    };
    match leader.call_safely(&method).await {
        Outcome::Done(_) | Outcome::Unchanged => {
            env.window(Window::RegistryPinnedNotRecorded).await;
            revise(leader, Op::RecordHeader, entry, pinned).await?;
        }
        Outcome::Refused(error) if error.is_missing_message() => {
            let owe = |record: &mut Record| {
                if record.header == Header::Sent {
                    (record.header, record.header_message) = (Header::Owed, None);
                    record.header_resend += 1;
                }
            };
            revise(leader, Op::RecordHeader, entry, owe).await?;
        }
        failed => return setback(leader, Op::RecordHeader, entry, failed).await,
    }
    Ok(Next::Again)
}

/// Telegram has pinned `message`, by its answer or by its service message.
pub(super) fn confirm_pin(record: &mut Record, message: MessageId) {
    if record.header == Header::Sent && record.header_message == Some(message) {
        (record.header, record.problem) = (Header::Pinned, None);
    }
}
