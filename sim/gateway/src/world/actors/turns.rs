//! Keeps what several steps do to one session in the order of those steps.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tokio::sync::oneshot;

use crate::scenario::SessionName;

/// By session: learns when the last turn in its queue is over.
#[derive(Default)]
pub(super) struct Turns(RefCell<BTreeMap<SessionName, oneshot::Receiver<()>>>);

/// Dropping it lets the next in the queue go.
pub(super) type Turn = oneshot::Sender<()>;

impl Turns {
    /// Joins the queue at once, so that the order in which tasks run does not matter.
    pub fn join(&self, session: &SessionName) -> impl Future<Output = Turn> + use<> {
        let (turn, over) = oneshot::channel();
        let ahead = self.0.borrow_mut().insert(session.clone(), over);
        async move {
            if let Some(ahead) = ahead {
                let _ = ahead.await;
            }
            turn
        }
    }
}
