//! Sending what a decision has committed to send, through the call log.

use super::Decision;
use crate::bus::Leader;
use crate::bus::call_log::{Basis, Call, CallOutcome, Content, Place};
use crate::env::Guard;
use crate::ids::{MessageId, RequestId};
use crate::protocol::Refusal;
use crate::runtime::Result;
use crate::sql::words;

words! {
    /// Of a part or a prompt.
    pub(super) enum SendState { Intent, Sent, Refused, Unknown, Dropped }
}

/// What the call log said of an intent.
pub(super) struct Sent {
    pub state: SendState,
    pub message: Option<MessageId>,
    pub problem: Option<String>,
}

impl Sent {
    /// Fails while the intent stands, so that its job backs off.
    pub fn ended(&self) -> Result<()> {
        match (self.state, &self.problem) {
            (SendState::Intent, problem) => {
                Refusal::Unavailable.err(problem.clone().unwrap_or_default())
            }
            _ => Ok(()),
        }
    }
}

/// Asks the call log. For a decision that has ended, that only reads.
pub(super) async fn send(
    leader: &Leader,
    decision: &Decision,
    place: Place,
    (key, resend): (String, u32),
    content: Content,
) -> Result<Sent> {
    let session = decision.request().session.clone();
    let request = RequestId::derive(&session, key, resend);
    let call = Call {
        request,
        session,
        basis: Basis::Decision(decision.id.clone(), place),
        content,
    };
    let (state, message, problem) = match leader.ask_call_log(call).await {
        Ok(CallOutcome::Succeeded(message)) => (SendState::Sent, Some(MessageId(message)), None),
        Ok(CallOutcome::Refused(error)) if error.is_lack_of_rights() => {
            (SendState::Intent, None, Some(error.description))
        }
        Ok(CallOutcome::Refused(error)) => (SendState::Refused, None, Some(error.description)),
        Ok(CallOutcome::Unknown) if !leader.env().guard(Guard::DecisionPartsInOrder) => {
            (SendState::Unknown, None, None)
        }
        Ok(CallOutcome::Unknown | CallOutcome::RetryWait(_)) => {
            return Refusal::Unavailable.err("it must be asked again");
        }
        Err(refused) if refused.refusal == Refusal::AlreadyDecided => {
            (SendState::Dropped, None, None)
        }
        Err(refused) if refused.refusal.is_final() => {
            (SendState::Refused, None, Some(refused.detail))
        }
        Err(refused) => return Err(refused),
    };
    Ok(Sent {
        state,
        message,
        problem,
    })
}
