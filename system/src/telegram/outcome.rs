//! The one classifier of what a Bot API answer proves.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::truncated;

const DIAGNOSTIC_LIMIT_CHARACTERS: usize = 256;

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome<T> {
    Done(T),
    /// The desired state held already.
    Unchanged,
    Refused(ApiError),
    /// A 429, counted as refused.
    Flood(Duration),
    /// The request provably never left.
    NotWritten,
    /// It may have taken effect, or yet may.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApiError {
    pub code: u16,
    pub description: String,
}

impl ApiError {
    fn says(&self, phrases: &[&str]) -> bool {
        self.code == 400
            && phrases
                .iter()
                .any(|phrase| self.description.contains(phrase))
    }

    pub fn is_missing_topic(&self) -> bool {
        self.says(&[
            "message thread not found",
            "TOPIC_DELETED",
            "TOPIC_ID_INVALID",
        ])
    }

    pub fn is_shut_topic(&self) -> bool {
        self.is_missing_topic() || self.says(&["TOPIC_CLOSED"])
    }

    /// The bot may not write there, until someone lets it again.
    pub fn is_lack_of_rights(&self) -> bool {
        self.code == 403 || self.says(&[" rights", "CHAT_WRITE_FORBIDDEN", "CHAT_RESTRICTED"])
    }

    pub fn is_missing_message(&self) -> bool {
        self.says(&["message to pin not found", "message to edit not found"])
    }

    pub fn is_bad_token(&self) -> bool {
        self.code == 401
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    ok: bool,
    result: Option<T>,
    error_code: Option<u16>,
    #[serde(default)]
    description: String,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    retry_after: Option<u32>,
}

/// What follows the bot's id in a token. It is found even in a copy whose colon was escaped.
pub(crate) fn secret_half(token: &str) -> &str {
    token.split_once(':').map_or(token, |(_, secret)| secret)
}

impl<T: DeserializeOwned> Outcome<T> {
    /// Judges a complete response. `token` is kept out of any description that echoes it.
    pub(super) fn classify(body: &[u8], token: &str) -> Self {
        let Ok(envelope) = serde_json::from_slice::<Envelope<T>>(body) else {
            return Self::Unknown;
        };
        match (envelope.ok, envelope.result, envelope.error_code) {
            (true, Some(result), _) => Self::Done(result),
            (false, _, Some(429)) => {
                let seconds = envelope.parameters.and_then(|given| given.retry_after);
                Self::Flood(Duration::from_secs(seconds.unwrap_or(1).into()))
            }
            (false, _, Some(code @ (400 | 401 | 403 | 404 | 409))) => {
                let description = envelope.description.replace(token, "<token>");
                let description = description.replace(secret_half(token), "<token>");
                let description = truncated(&description, DIAGNOSTIC_LIMIT_CHARACTERS);
                let error = ApiError { code, description };
                if error.says(&["message is not modified", "TOPIC_NOT_MODIFIED"]) {
                    Self::Unchanged
                } else {
                    Self::Refused(error)
                }
            }
            _ => Self::Unknown,
        }
    }
}

impl<T> Outcome<T> {
    /// In words, for status and logs.
    pub fn diagnostic(&self) -> String {
        match self {
            Self::Done(_) | Self::Unchanged => "done".into(),
            Self::Refused(error) => error.description.clone(),
            Self::Flood(wait) => format!("asked to wait {} s", wait.as_secs()),
            Self::NotWritten => "Telegram could not be reached".into(),
            Self::Unknown => "Telegram gave no usable answer".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(body: &str) -> Outcome<bool> {
        Outcome::classify(body.as_bytes(), "1:secret")
    }

    #[test]
    fn only_a_complete_envelope_proves_anything() {
        assert_eq!(
            classify(r#"{"ok":true,"result":true}"#),
            Outcome::Done(true)
        );
        for doubtful in [
            r#"{"ok":true,"resu"#,
            r#"{"ok":true}"#,
            "<html>Bad Gateway</html>",
            r#"{"ok":false,"error_code":500,"description":"restart"}"#,
        ] {
            assert_eq!(classify(doubtful), Outcome::Unknown, "{doubtful}");
        }
    }

    #[test]
    fn waits_and_unchanged_states_are_not_plain_refusals() {
        let flood = r#"{"ok":false,"error_code":429,"parameters":{"retry_after":7}}"#;
        assert_eq!(classify(flood), Outcome::Flood(Duration::from_secs(7)));
        let same = r#"{"ok":false,"error_code":400,"description":"TOPIC_NOT_MODIFIED"}"#;
        assert_eq!(classify(same), Outcome::Unchanged);
    }

    #[test]
    fn an_echoed_token_is_removed() {
        let echo = r#"{"ok":false,"error_code":404,"description":"no /bot1:secret/x"}"#;
        assert_eq!(classify(echo).diagnostic(), "no /bot<token>/x");
    }
}
