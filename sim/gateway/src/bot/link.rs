//! The way between the bot and the model, where a step can catch a call on either side of its effect.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::net::TcpStream;

use super::host::method_of;
use super::stage::Stage;
use super::supervisor::BOT_NODE;
use crate::ledger::{Boot, Party};
use crate::telegram::{Caller, HttpRequest, Method, Reply, converse};

/// How often the clock is looked at, and so how late a step can be.
pub(super) const TICK: Duration = Duration::from_millis(5);

pub(super) struct Link {
    pub stage: RefCell<Stage>,
    /// Shared by every call but a poll, for as long as the bot waits for its answer.
    open_calls: Rc<()>,
}

impl Link {
    pub fn new(stage: Stage) -> Rc<Self> {
        Rc::new(Self {
            stage: RefCell::new(stage),
            open_calls: Rc::new(()),
        })
    }

    pub fn has_open_calls(&self) -> bool {
        Rc::strong_count(&self.open_calls) > 1
    }

    /// A connection counts as the newest boot's.
    pub fn connect(self: &Rc<Self>, stream: TcpStream) {
        let mut stage = self.stage.borrow_mut();
        let (link, boot) = (Rc::clone(self), stage.bot.boot);
        let answer = move |request| Rc::clone(&link).relay(request, boot);
        stage.connections.spawn_local(converse(stream, answer));
    }

    async fn relay(self: Rc<Self>, request: HttpRequest, boot: Boot) -> Reply {
        let host = Rc::clone(&self.stage.borrow().host);
        let method = method_of(&request).and_then(Result::ok);
        let answer = host.answer(request, Caller::Client(boot.number));
        let Some(method) = method else {
            return answer.await;
        };
        let _open = (method != Method::GetUpdates).then(|| Rc::clone(&self.open_calls));
        self.cross(boot, method, false).await?;
        let reply = answer.await?;
        self.cross(boot, method, true).await?;
        Ok(reply)
    }

    /// Takes a request to the model or, `after` its effect, the answer back. Neither gets past a
    /// step that kills the bot or closes its connections here.
    async fn cross(&self, boot: Boot, method: Method, after: bool) -> io::Result<()> {
        let clock = {
            let mut stage = self.stage.borrow_mut();
            let was_alive = stage.bot.is_alive(boot);
            stage.visit(boot, method, after);
            if was_alive && !stage.bot.is_alive(boot) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            stage.host.clock
        };
        // An aborted task ends only when it next waits.
        tokio::task::yield_now().await;
        let sender = match after {
            true => Party::Service,
            false => Party::Node(BOT_NODE),
        };
        while self.stage.borrow().holds(sender) {
            clock.sleep(TICK).await;
        }
        Ok(())
    }
}
