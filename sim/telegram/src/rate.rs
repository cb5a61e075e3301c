//! The limit on what a bot posts in one group.

use std::time::Duration;

use super::model::Request;
use super::response::{Failure, Outcome};
use super::{Method, Model};

const MINUTE: Duration = Duration::from_secs(60);

impl Method {
    /// Whether it adds a message to a chat, be it a service message.
    pub fn posts(self) -> bool {
        use Method::*;
        matches!(
            self,
            SendMessage
                | SendDocument
                | PinChatMessage
                | CreateForumTopic
                | EditForumTopic
                | CloseForumTopic
                | ReopenForumTopic
        )
    }
}

impl Model {
    /// Carries a call out, unless it would be one post too many. Only those that succeed count.
    pub(super) fn within_rate(
        &mut self,
        request: &Request,
        act: fn(&mut Self, &Request) -> Outcome,
    ) -> Outcome {
        let group = (request.call.chat).filter(|id| id.0 < 0 && self.chats.contains_key(id));
        let group = group.filter(|_| request.call.method.posts());
        let Some((group, limit)) = group.zip(self.setup.group_sends_per_minute) else {
            return act(self, request);
        };
        let now = self.now;
        let recent = &mut self.chat_mut(group).bot_posts;
        recent.retain(|at| now - *at < MINUTE);
        if recent.len() >= limit {
            return Err(Failure::flood(
                *recent.first().unwrap_or(&now) + MINUTE - now,
            ));
        }
        act(self, request).inspect(|_| self.chat_mut(group).bot_posts.push(now))
    }
}
