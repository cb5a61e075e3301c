//! What `setup` asks Telegram: whose token this is, who sends the code, and whether the bot can run
//! the forum.

use std::io;

use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::update::{Update, User};
use super::{Connection, Method, Outcome};
use crate::env::Stream;
use crate::ids::{ChatId, UpdateId, UserId};

const RIGHTS: [(&str, &str); 2] = [
    ("can_manage_topics", "Manage Topics"),
    ("can_pin_messages", "Pin Messages"),
];

const POLL_SECONDS: u64 = 10;

pub struct Inquiry<'a, C> {
    pub connect: C,
    pub host: &'a str,
    pub token: &'a SecretString,
}

impl<C: AsyncFn() -> io::Result<Stream>> Inquiry<'_, C> {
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

    async fn me(&self) -> Result<User, String> {
        let cannot = |cause| format!("cannot verify the token at {}: {cause}", self.host);
        self.ask(Method::GetMe {}).await.map_err(cannot)
    }

    pub async fn username(&self) -> Result<String, String> {
        Ok(self.me().await?.username.unwrap_or_default())
    }

    /// Waits for a message that holds `code`, and returns its chat and, unless that is an anonymous
    /// administrator, its sender. Everything up to it is confirmed, and so never runs as a prompt.
    pub async fn await_code(&self, code: &str) -> Result<(ChatId, Option<UserId>), String> {
        let cannot = |cause| format!("cannot read the bot's messages: {cause}");
        let (mut offset, mut found) = (None, None);
        loop {
            let poll =
                Method::get_updates(offset, 1, if found.is_some() { 0 } else { POLL_SECONDS });
            let batch: Vec<Value> = self.ask(poll).await.map_err(cannot)?;
            if let Some(found) = found {
                return Ok(found);
            }
            let Some(update) = batch.into_iter().next() else {
                continue;
            };
            offset = update["update_id"]
                .as_i64()
                .map(|id| UpdateId(id.saturating_add(1)));
            let act = serde_json::from_value::<Update>(update)
                .ok()
                .and_then(|it| it.act());
            let act = act.filter(|it| it.text.split_whitespace().any(|word| word == code));
            found = act.map(|it| (it.chat, Some(it.user).filter(|_| !it.anonymous)));
        }
    }

    /// Returns the bot's id.
    pub async fn verify(&self, chat_id: ChatId) -> Result<UserId, String> {
        let bot = self.me().await?;
        let unreachable = |cause| format!("the bot cannot reach chat {chat_id}: {cause}");
        let chat: Value = self
            .ask(Method::GetChat { chat_id })
            .await
            .map_err(unreachable)?;
        if chat["type"] == "private" && bot.has_topics_enabled {
            return Ok(bot.id);
        }
        if chat["is_forum"] != true {
            return Err(format!("chat {chat_id} is no forum: switch its topics on"));
        }
        let user_id = bot.id;
        let member = self.ask(Method::GetChatMember { chat_id, user_id });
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
}
