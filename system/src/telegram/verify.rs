//! What `setup` asks Telegram: whose token this is, and whether that bot can run the forum.

use std::io;

use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::update::User;
use super::{Connection, Method, Outcome};
use crate::env::Stream;
use crate::ids::{ChatId, UserId};

const RIGHTS: [(&str, &str); 2] = [
    ("can_manage_topics", "Manage Topics"),
    ("can_pin_messages", "Pin Messages"),
];

struct Asker<'a, C> {
    connect: C,
    host: &'a str,
    token: &'a SecretString,
}

impl<C: AsyncFn() -> io::Result<Stream>> Asker<'_, C> {
    async fn ask<T: DeserializeOwned>(&self, method: Method<'_>) -> Result<T, String> {
        let stream = (self.connect)().await.map_err(|error| error.to_string())?;
        let outcome = match Connection::over(stream).await {
            Some(mut connection) => connection.call(self.host, self.token, &method).await,
            None => Outcome::NotWritten,
        };
        match outcome {
            Outcome::Done(result) => Ok(result),
            failed => Err(failed.diagnostic()),
        }
    }
}

/// Returns the bot's id.
pub async fn verify_bot(
    connect: impl AsyncFn() -> io::Result<Stream>,
    host: &str,
    token: &SecretString,
    chat_id: ChatId,
) -> Result<UserId, String> {
    let telegram = Asker {
        connect,
        host,
        token,
    };
    let bot: User = (telegram.ask(Method::GetMe {}).await)
        .map_err(|cause| format!("cannot verify the token at {host}: {cause}"))?;
    let unreachable = |cause| format!("the bot cannot reach chat {chat_id}: {cause}");
    let chat: Value = (telegram.ask(Method::GetChat { chat_id }).await).map_err(unreachable)?;
    if chat["type"] == "private" && bot.has_topics_enabled {
        return Ok(bot.id);
    }
    if chat["is_forum"] != true {
        return Err(format!("chat {chat_id} is no forum: switch its topics on"));
    }
    let user_id = bot.id;
    let member = telegram.ask(Method::GetChatMember { chat_id, user_id });
    let member: Value = member.await.map_err(unreachable)?;
    let lacks =
        |(right, _): &(&str, _)| member["status"] != "administrator" || member[right] != true;
    match Vec::from_iter(RIGHTS.into_iter().filter(lacks).map(|(_, name)| name)).join(" and ") {
        lacking if lacking.is_empty() => Ok(bot.id),
        lacking => Err(format!(
            "the bot lacks rights in chat {chat_id}: make it an administrator with {lacking}"
        )),
    }
}
