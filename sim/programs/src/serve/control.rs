//! The control API: JSON over HTTP, to act as a user, inflict faults and read what happened.

use std::net::IpAddr;

use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Host;
use crate::{action::Action, event::Event};
use pinfall_core::scenario::{Drawn, OwnAction, Span, StepId};
use pinfall_telegram::{
    CHAT, ChatId, Form, HttpRequest, MessageId, Model, PRIVATE_CHAT, Place, Reply, TopicId, USER,
    Unavailable, UserId, read_body,
};

pub(super) const PREFIX: &str = "/control/";
const LEDGER_PAGE_ENTRIES: usize = 1000;

struct Refusal(StatusCode, String);

impl From<Unavailable> for Refusal {
    fn from(_: Unavailable) -> Self {
        let cause = "there is no such chat, topic, message or button";
        Self(StatusCode::NOT_FOUND, cause.into())
    }
}

fn bad(cause: impl ToString) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, cause.to_string())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Say {
    text: String,
    chat: Option<ChatId>,
    topic: Option<TopicId>,
    from: Option<UserId>,
    reply_to: Option<MessageId>,
    #[serde(default, rename = "as")]
    form: Form,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    message: MessageId,
    text: String,
    chat: Option<ChatId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Press {
    label: String,
    chat: Option<ChatId>,
    topic: Option<TopicId>,
    from: Option<UserId>,
    #[serde(default)]
    stale: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewTopic {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Thread {
    chat: Option<ChatId>,
    topic: Option<TopicId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    #[serde(default)]
    from: usize,
}

pub(super) async fn answer(host: &Host, request: HttpRequest) -> Reply {
    let (head, body) = request.into_parts();
    let refuse = |status, cause: &str| Err(Refusal(status, cause.into()));
    let outcome = match read_body(body).await? {
        _ if could_be_a_web_page(&head.headers) => refuse(
            StatusCode::FORBIDDEN,
            "call this server by its IP address or as localhost, and not from a web page",
        ),
        _ if head.method != hyper::Method::POST => {
            refuse(StatusCode::METHOD_NOT_ALLOWED, "use POST")
        }
        None => refuse(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 50 MiB"),
        Some(body) => perform(host, &head.uri.path()[PREFIX.len()..], &body),
    };
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(Refusal(status, error)) => (status, json!({ "error": error })),
    };
    hyper::Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "application/json")
        .body(Full::from(format!("{body}\n")))
        .map_err(std::io::Error::other)
}

/// Any page in the user's browser can reach loopback, directly or under a name of its own.
fn could_be_a_web_page(headers: &HeaderMap) -> bool {
    let named = headers
        .get(HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let direct =
        |name: &str| name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    headers.contains_key(ORIGIN) || !named.is_some_and(|named| direct(named.host()))
}

fn perform(host: &Host, route: &str, body: &[u8]) -> Result<Value, Refusal> {
    match route {
        "fault" => fault(host, read(body)?),
        "heal" => {
            host.server.with(Model::heal);
            Ok(json!({}))
        }
        "ledger" => Ok(ledger(host, read(body)?)),
        _ => host.server.with(|model| as_user(model, route, body)),
    }
}

fn as_user(model: &mut Model, route: &str, body: &[u8]) -> Result<Value, Refusal> {
    match route {
        "say" => {
            let say: Say = read(body)?;
            let (from, place) = (say.from.unwrap_or(USER), place(say.chat, say.topic));
            if say.reply_to.is_some() && !model.messages(place).any(|m| Some(m.id) == say.reply_to)
            {
                return Err(Unavailable.into());
            }
            match (say.form, say.reply_to) {
                (Form::Text, _) => model.say(from, place, &say.text, say.reply_to)?,
                (form, None) => model.send_as(form, from, place, &say.text)?,
                (_, Some(_)) => return Err(bad("`reply_to` goes only with text")),
            };
            let said = model.messages(place).next_back().ok_or(Unavailable)?;
            Ok(json!({"message": said.id}))
        }
        "edit" => {
            let edit: Edit = read(body)?;
            model.edit(place(edit.chat, None).chat, edit.message, &edit.text)?;
            Ok(json!({}))
        }
        "press" => {
            let press: Press = read(body)?;
            let place = place(press.chat, press.topic);
            let (message, button) = model.button(place, &press.label, press.stale)?;
            model.press(press.from.unwrap_or(USER), &message, &button)?;
            Ok(json!({"message": message.id}))
        }
        "topic" => {
            let NewTopic { name } = read(body)?;
            let topic = model.create_topic(USER, CHAT, &name);
            Ok(json!({"topic": topic.or(Err(bad("a topic needs a name")))?}))
        }
        "update" => {
            model.raw_update(read(body)?);
            Ok(json!({}))
        }
        "messages" => {
            let Thread { chat, topic } = read(body)?;
            let messages: Vec<_> = model.messages(place(chat, topic)).collect();
            Ok(json!({ "messages": messages }))
        }
        _ => Err(Refusal(
            StatusCode::NOT_FOUND,
            "the routes are say, edit, press, topic, update, messages, fault, heal and ledger"
                .into(),
        )),
    }
}

/// Topics are in the forum unless a chat is named.
fn place(chat: Option<ChatId>, topic: Option<TopicId>) -> Place {
    let chat = chat.unwrap_or(if topic.is_some() { CHAT } else { PRIVATE_CHAT });
    Place { chat, topic }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let given = !body.trim_ascii().is_empty();
    serde_json::from_slice(if given { body } else { b"{}" }).map_err(bad)
}

fn fault(host: &Host, written: Action<Span>) -> Result<Value, Refusal> {
    let mut ranged = false;
    let mut exact = |span: Span| {
        ranged |= span.min != span.max;
        span.min
    };
    let fault = Action::draw(written, &mut exact, &mut |_| StepId::default());
    if ranged {
        return Err(bad("give a duration, not a range"));
    }
    if !host.server.with(|model| fault.inflict(model)) {
        let name = fault.name();
        return Err(bad(format!("`{name}` is not one of Telegram's faults")));
    }
    Ok(json!({}))
}

fn ledger(host: &Host, Page { from }: Page) -> Value {
    let ledger = host.log.ledger.borrow();
    let page = ledger.entries().iter().enumerate().skip(from);
    let entries: Vec<Value> = page
        .take(LEDGER_PAGE_ENTRIES)
        .map(|(index, entry)| {
            let mut line =
                json!({"at_seconds": entry.at.as_secs_f64(), "text": ledger.describe(index)});
            if let Event::Telegram(event) = &entry.event {
                line["event"] = json!(event);
            }
            line
        })
        .collect();
    json!({"next": from + entries.len(), "entries": entries})
}
