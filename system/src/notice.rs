//! Everything that the gateway says in its own name: what became of a message, and what to do next.

use std::fmt;

use crate::ids::{DeliveryId, SessionId};
use crate::sql::words;
use crate::text::{excerpt, truncated};

/// Of another program's words in a notice, so that it always fits one message.
const DETAIL_LIMIT_CHARACTERS: usize = 500;

const LIST_LIMIT_UNITS: usize = 3000;

words! {
    /// What keeps a session's messages waiting.
    pub(crate) enum Obstacle { Question, Interruption, Node, Other }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Taken,
    TooLate,
    NoTurn,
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
    FileTooLarge,
    /// With Telegram's reason.
    FileWithheld(String),
    FilesLost,
    NoRoom(&'a SessionId),
    Lost,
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
    /// With the list of commands.
    Help(&'a str),
    Opened(&'a SessionId),
    NotOpened(&'a str),
    OpenSessions(&'a str),
    /// What the session is doing, and what is queued.
    Status(&'a str, &'a str),
    /// What came of a `/stop`, and what is queued.
    Stop(Stop, &'a str),
    /// To the message whose turn a `/stop` ended.
    StoppedOnRequest {
        began: bool,
    },
    Afresh(&'a SessionId),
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
        const ELSEWHERE: &str = "Write in the topic of an open session, or open one with /new.";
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
                "Send text, photos or documents.",
            ),
            Self::FileTooLarge => (
                "Did not run: Telegram gives bots no file of over 20 MB, so the agent got no part of this.".into(),
                "Send a smaller file, or a link to it.",
            ),
            Self::FileWithheld(why) => (
                format!("Did not run: Telegram would not hand over the file: {}.", detail(why)),
                AGAIN,
            ),
            Self::FilesLost => ("Did not run: its files are no longer stored.".into(), AGAIN),
            Self::NoRoom(session) => (
                format!("Did not run: too many messages are waiting, and {session} is taking none."),
                "Send it again once the earlier ones have been answered.",
            ),
            Self::Lost => (
                "Lost: the disk that held this is gone. It may have run, and no more of its reply will come.".into(),
                "Check what the agent did, and go on in an open session.",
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
            Self::Help(commands) => (
                format!("Help: each session has a topic, where its agent gets your text, photos and documents.{commands}"),
                "Any other command goes to the agent.",
            ),
            Self::Opened(session) => (
                format!("Done: {session} is open."),
                "Write in its topic, which appears in a moment.",
            ),
            Self::NotOpened(why) => (
                format!("Not taken: {why}."),
                "To open a session, send /new and a name for it.",
            ),
            Self::OpenSessions("") => (
                "Status: no session is open.".into(),
                "To open one, send /new and a name for it.",
            ),
            Self::OpenSessions(sessions) => (
                format!("Status: these sessions are open: {}.", excerpt(sessions, LIST_LIMIT_UNITS)),
                "Send /status in the topic of one to see what it is doing.",
            ),
            Self::Status(doing, queued) => (format!("Status: {doing}\n{queued}"), "/help lists the commands."),
            Self::Stop(Stop::Taken, queued) => (
                format!("Done: the turn is being stopped. {queued}"),
                "Each further /stop ends one more.",
            ),
            Self::Stop(Stop::TooLate, queued) => (
                format!("Done: nothing was stopped, since that turn had already ended. {queued}"),
                "To end a later turn, send /stop again.",
            ),
            Self::Stop(Stop::NoTurn, _) => (
                "Done: nothing that was asked here is running.".into(),
                "Just send your next message.",
            ),
            Self::StoppedOnRequest { began: true } => (
                "Stopped: /stop ended this turn after the agent had begun on it.".into(),
                "Check what the agent did.",
            ),
            Self::StoppedOnRequest { began: false } => ("Did not run: /stop came first.".into(), AGAIN),
            Self::Afresh(session) => (
                format!("Afresh: the agent could not load the conversation of {session}, and remembers none of it."),
                "Tell it again what it needs to know.",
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
