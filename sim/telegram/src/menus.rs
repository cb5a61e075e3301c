//! The bot's command menus, which most bots set as they start.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Params;
use super::response::{Failure, Outcome, Success};

/// By scope and language.
#[derive(Default)]
pub(super) struct Menus(BTreeMap<(String, String), Vec<Command>>);

#[derive(Serialize, Deserialize)]
struct Command {
    command: String,
    description: String,
}

impl Menus {
    pub fn set(&mut self, params: &Params) -> Outcome {
        let commands = serde_json::from_str(params.text("commands").unwrap_or("[]"))
            .map_err(|_| Failure::bad("can't parse commands JSON object"))?;
        self.0.insert(audience(params)?, commands);
        Success::of(true)
    }

    pub fn get(&self, params: &Params) -> Outcome {
        let commands = self.0.get(&audience(params)?);
        Success::of(json!(commands.map_or(&[][..], Vec::as_slice)))
    }

    pub fn delete(&mut self, params: &Params) -> Outcome {
        self.0.remove(&audience(params)?);
        Success::of(true)
    }
}

fn audience(params: &Params) -> Result<(String, String), Failure> {
    let scope = params.text("scope").unwrap_or(r#"{"type": "default"}"#);
    let scope: Value = serde_json::from_str(scope)
        .map_err(|_| Failure::bad("can't parse BotCommandScope JSON object"))?;
    let language = params.text("language_code").unwrap_or_default();
    Ok((scope.to_string(), language.into()))
}
