//! Everything that the gateway says in its own name: what became of a message, and what to do next.

use std::fmt;

use crate::ids::{DeliveryId, SessionId};
use crate::sql::words;
use crate::text::truncated;

/// Of another program's words in a notice, so that it always fits one message.
const DETAIL_LIMIT_CHARACTERS: usize = 500;

words! {
    /// What keeps a session's messages waiting.
    pub(crate) enum Obstacle { Question, Interruption, Node, Other }
}

pub(crate) enum Notice<'a> {
    NoSessionHere,
    SessionClosed(&'a SessionId),
    SessionLeft(&'a SessionId),
    RecordDamaged(&'a SessionId),
    ReceiptDamaged,
    NotAccepted(&'a str),
    /// With what a person would call it.
    Attachment(&'a str),
    Anonymous,
    NotRestored(&'a str),
    Restored(&'a SessionId),
    Failed(&'a str),
    /// With the delivery, if there is no message to quote.
    Interrupted {
        delivery: Option<&'a DeliveryId>,
        closed: bool,
    },
    /// Cancelled after the agent had begun on it.
    Stopped(&'a SessionId),
    NotPosted(&'a SessionId, &'a str),
    Waiting(Obstacle),
    EditNotUsed,
    Continued {
        was_paused: bool,
    },
    AnswerTaken,
    AnswerInvalid(&'a str),
    AnswerLate,
}

fn detail(text: &str) -> String {
    truncated(text.trim(), DETAIL_LIMIT_CHARACTERS)
}

impl Notice<'_> {
    fn words(&self) -> (String, &'static str) {
        const AGAIN: &str = "Send it again to try once more.";
        const ELSEWHERE: &str = "Write in the topic of an open session.";
        match self {
            Self::NoSessionHere => ("Did not run: no session listens here.".into(), ELSEWHERE),
            Self::SessionClosed(session) => {
                (format!("Did not run: {session} is closed."), ELSEWHERE)
            }
            Self::SessionLeft(session) => (
                format!("Did not run: {session} has left this topic."),
                ELSEWHERE,
            ),
            Self::RecordDamaged(session) => (
                format!("Did not run: the record that ties {session} to this topic is damaged."),
                "Ask the operator to lift its quarantine, then send this again.",
            ),
            Self::ReceiptDamaged => ("Did not run: its receipt was damaged.".into(), AGAIN),
            Self::NotAccepted(why) => (
                format!("Did not run: {}.", detail(why)),
                "Send what you need as a text message.",
            ),
            Self::Attachment(what) => (
                format!("Did not run: the agent cannot be given {what}, and got no part of this."),
                "Send what you need as a text message.",
            ),
            Self::Anonymous => (
                "Did not run: it was sent anonymously, so the bot cannot tell who you are.".into(),
                "Switch off Remain Anonymous in your administrator rights, and send it again.",
            ),
            Self::NotRestored(why) => (
                format!("Did not run: no session was moved here: {}.", detail(why)),
                "To try again, send /restore and the session's name in a topic of your own.",
            ),
            Self::Restored(session) => (
                format!("Done: {session} has moved to this topic."),
                "Write here to talk to its agent.",
            ),
            Self::Failed(error) => (format!("Failed: {}", detail(error)), AGAIN),
            Self::Interrupted { delivery, closed } => (
                format!(
                    "Interrupted: {} may or may not have had its effects. It will not run again.",
                    delivery.map_or("this turn".into(), |id| format!("delivery {id}"))
                ),
                match closed {
                    true => "Check what the agent did.",
                    false => "Check what the agent did, then send /continue to resume the session.",
                },
            ),
            Self::Stopped(session) => (
                format!("Stopped: {session} was closed after its agent had begun on this."),
                "Check what the agent did, and go on in an open session.",
            ),
            Self::NotPosted(session, why) => (
                format!(
                    "Not posted: the reply of {session} was refused, in whole or part: {}",
                    detail(why)
                ),
                "It is kept. Reopen the topic if it is closed, and ask the operator to resend it.",
            ),
            Self::Waiting(obstacle) => obstacle.words(),
            Self::EditNotUsed => (
                "Edit not used: it came too late to change anything.".into(),
                "Send the new text as a new message.",
            ),
            Self::Continued { was_paused: true } => (
                "Done: the interrupted turn is set aside.".into(),
                "Waiting messages now run, and you can send more.",
            ),
            Self::Continued { was_paused: false } => (
                "Done: nothing was paused.".into(),
                "Just send your next message.",
            ),
            Self::AnswerTaken => (
                "Done: your answer was taken.".into(),
                "There is nothing more to do.",
            ),
            Self::AnswerInvalid(why) => {
                (format!("Not taken: {why}."), "Reply to the prompt again.")
            }
            Self::AnswerLate => (
                "Not taken: the question had already ended.".into(),
                "If it still matters, send it to the session as a new message.",
            ),
        }
    }
}

impl Obstacle {
    fn words(self) -> (String, &'static str) {
        const KEPT: &str = "Nothing needs sending again. If it lasts, tell the operator.";
        let (reason, next) = match self {
            Self::Question => (
                "the agent has asked a question",
                "Answer it, or ask the operator to cancel it.",
            ),
            Self::Interruption => (
                "an interrupted turn holds the queue",
                "Check what the agent did, then send /continue.",
            ),
            Self::Node => ("the node that runs this session is not available", KEPT),
            Self::Other => ("the session cannot get on with its work", KEPT),
        };
        (format!("Waiting: {reason}."), next)
    }
}

impl fmt::Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, next) = self.words();
        write!(f, "[notice] {what}\n{next}")
    }
}
