//! A message on its way in, and what makes one admissible.

use serde::{Deserialize, Serialize};

use crate::agent::{Input, Origin};
use crate::config::Config;
use crate::ids::{DeliveryId, Digest};
use crate::protocol::Refusal;
use crate::runtime::Result;

/// Of a producer's message that names none.
pub(super) const DEFAULT_CATEGORY: &str = "result";
const AUTHORED_LIMIT_CHARACTERS: usize = 16_200;
const AUTHORLESS_LIMIT_CHARACTERS: usize = 1 << 20;
const NAME_LIMIT_CHARACTERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mail {
    pub id: DeliveryId,
    pub digest: Digest,
    pub input: Input,
}

impl Mail {
    /// Stands in for a message of which only the id is left. It matches any identity.
    pub(super) fn forgotten(id: &DeliveryId) -> Self {
        let origin = Origin::Api {
            principal: "".into(),
            author: None,
        };
        let input = Input::new(origin, String::new(), String::new());
        Self {
            id: id.clone(),
            digest: "".into(),
            input,
        }
    }

    pub(super) fn from_api(id: DeliveryId, input: Input) -> Self {
        Self {
            id,
            digest: Digest::of(&input),
            input,
        }
    }

    pub(super) fn check_from_api(&self, config: &Config) -> Result<()> {
        if !self.id.is_valid() || self.id.is_from_bus() {
            let prefix = DeliveryId::BUS_PREFIX;
            return Refusal::InvalidParams.err(format!(
                "an id is 32 to 64 lowercase hex digits, and does not start with {prefix}"
            ));
        }
        self.input.check(config)
    }
}

impl Input {
    /// Whether it may be admitted at all.
    pub(super) fn check(&self, config: &Config) -> Result<()> {
        let fits = |text: &str, limit| !text.trim().is_empty() && text.chars().nth(limit).is_none();
        let name =
            |text: &str| fits(text, NAME_LIMIT_CHARACTERS) && !text.contains(char::is_control);
        if !self.is_permitted(config) {
            return Refusal::PermissionDenied.err("the sender is not allowed to write here");
        }
        let limit = match &self.origin {
            Origin::Api { author: None, .. } => AUTHORLESS_LIMIT_CHARACTERS,
            Origin::Api {
                author: Some(author),
                ..
            } if !name(&author.id) || !name(&author.name) => {
                return Refusal::InvalidParams.err("an author needs a plain id and name");
            }
            Origin::Api { .. } => AUTHORED_LIMIT_CHARACTERS,
            // A paste can be many messages long.
            Origin::Telegram { .. } => AUTHORLESS_LIMIT_CHARACTERS,
        };
        if !fits(&self.text, limit) && self.attachments.is_none() {
            return Refusal::InvalidParams
                .err(format!("the text is blank, or over {limit} characters"));
        }
        if !name(&self.category) {
            return Refusal::InvalidParams.err("the category is not a plain name");
        }
        Ok(())
    }

    pub(super) fn is_permitted(&self, config: &Config) -> bool {
        match &self.origin {
            Origin::Telegram { chat, user, .. } => config.allows(*user, *chat),
            Origin::Api { principal, .. } => config.producers.contains_key(principal),
        }
    }
}
