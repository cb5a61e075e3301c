//! The Bot API's envelopes.

use std::time::Duration;

use bytes::Bytes;
use serde_json::json;

use super::Answer;

/// What to put on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    /// Seconds for the `Retry-After` header.
    pub retry_after: Option<u64>,
    pub body: String,
    /// A download, which takes the place of `body`.
    pub file: Option<Bytes>,
    /// Send half the body, then close the connection.
    pub truncated: bool,
}

/// How a method ended.
pub(super) type Outcome = Result<Success, Failure>;

pub(super) struct Success {
    /// JSON text.
    pub result: String,
    pub description: Option<&'static str>,
    pub file: Option<Bytes>,
}

impl Success {
    pub fn of(result: impl ToString) -> Outcome {
        Ok(Self {
            result: result.to_string(),
            description: None,
            file: None,
        })
    }

    pub fn file(data: Bytes) -> Outcome {
        Ok(Self {
            result: String::new(),
            description: None,
            file: Some(data),
        })
    }
}

#[derive(Debug)]
pub(super) struct Failure {
    status: u16,
    description: String,
    detail: Detail,
}

#[derive(Debug)]
enum Detail {
    None,
    RetryAfter(u64),
    MigratedTo(i64),
    /// A proxy answered, in HTML.
    Proxy,
}

impl Failure {
    pub fn new(status: u16, description: impl Into<String>) -> Self {
        Self {
            status,
            description: description.into(),
            detail: Detail::None,
        }
    }

    pub fn bad(cause: impl std::fmt::Display) -> Self {
        Self::new(400, format!("Bad Request: {cause}"))
    }

    pub fn forbidden(cause: &str) -> Self {
        Self::new(403, format!("Forbidden: {cause}"))
    }

    /// Waits are whole seconds, rounded up so that honouring one is enough.
    pub fn flood(wait: Duration) -> Self {
        let seconds = (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1);
        let description = format!("Too Many Requests: retry after {seconds}");
        Self {
            detail: Detail::RetryAfter(seconds),
            ..Self::new(429, description)
        }
    }

    pub fn migrated(to: i64) -> Self {
        let failure = Self::bad("group chat was upgraded to a supergroup chat");
        Self {
            detail: Detail::MigratedTo(to),
            ..failure
        }
    }

    pub fn bad_gateway() -> Self {
        Self {
            detail: Detail::Proxy,
            ..Self::new(502, "Bad Gateway")
        }
    }

    fn retry_after(&self) -> Option<u64> {
        match self.detail {
            Detail::RetryAfter(seconds) => Some(seconds),
            _ => None,
        }
    }
}

impl From<&Outcome> for Answer {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Ok(_) => Answer::Ok,
            Err(failure) => Answer::Error {
                status: failure.status,
                description: failure.description.as_str().into(),
                retry_after: failure.retry_after().map(Duration::from_secs),
            },
        }
    }
}

impl From<Outcome> for Response {
    fn from(outcome: Outcome) -> Self {
        let json = |status, body| Response {
            status,
            content_type: "application/json",
            retry_after: None,
            body,
            file: None,
            truncated: false,
        };
        let failure = match outcome {
            Ok(Success {
                file: file @ Some(_),
                ..
            }) => {
                return Response {
                    content_type: "application/octet-stream",
                    file,
                    ..json(200, String::new())
                };
            }
            Ok(Success {
                result,
                description: None,
                ..
            }) => {
                return json(200, format!(r#"{{"ok":true,"result":{result}}}"#));
            }
            Ok(Success {
                result,
                description: Some(text),
                ..
            }) => {
                let body = format!(r#"{{"ok":true,"result":{result},"description":"{text}"}}"#);
                return json(200, body);
            }
            Err(failure) => failure,
        };
        let mut body =
            json!({"ok": false, "error_code": failure.status, "description": failure.description});
        match failure.detail {
            Detail::None => {}
            Detail::RetryAfter(seconds) => body["parameters"] = json!({"retry_after": seconds}),
            Detail::MigratedTo(chat) => body["parameters"] = json!({"migrate_to_chat_id": chat}),
            Detail::Proxy => {
                let page = "<html><body><h1>502 Bad Gateway</h1></body></html>";
                return Response {
                    content_type: "text/html",
                    ..json(failure.status, page.into())
                };
            }
        }
        Response {
            retry_after: failure.retry_after(),
            ..json(failure.status, body.to_string())
        }
    }
}
