//! Keeping to Telegram's limit of sends a minute in a group, and sharing it out.
//!
//! Each session's replies and questions are one lane, notices another, and all new topics and
//! headers one more. The lane that was served longest ago goes next. The last quarter of the limit
//! is kept from housekeeping, and handed out evenly over the minute, so that nobody can use it up.
//! Pins, titles and closings take only what nobody is waiting for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::Notify;

use super::Leader;
use crate::env::Moment;
use crate::ids::{ChatId, SessionId};
use crate::protocol::Refusal;
use crate::runtime::{Result, until};

/// A minute, and a little for the way there.
const WINDOW: Duration = Duration::from_secs(61);
/// While only others stand in the way.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    Session(SessionId),
    Notices,
    Housekeeping,
}

/// Numbers a chat's requests for a send, in order.
type Ticket = u64;

#[derive(Default)]
pub(super) struct Pacer {
    chats: RefCell<BTreeMap<ChatId, Budget>>,
    changed: Notify,
}

#[derive(Default)]
struct Budget {
    tickets: Ticket,
    waiting: BTreeMap<Ticket, Lane>,
    /// Those of the last minute.
    sends: BTreeMap<Ticket, Send>,
}

struct Send {
    at: Moment,
    lane: Lane,
    from_reserve: bool,
}

impl Budget {
    fn join(&mut self, lane: Lane) -> Ticket {
        self.tickets += 1;
        self.waiting.insert(self.tickets, lane);
        self.tickets
    }

    /// Otherwise says how long to wait before asking again.
    fn take(&mut self, ticket: Ticket, limit: usize, now: Moment) -> Result<(), Duration> {
        self.sends.retain(|_, send| now.since(send.at) < WINDOW);
        let reserve = limit / 4;
        let from_reserve = self.sends.len() >= limit - reserve;
        let gap = WINDOW / u32::try_from(reserve.max(1)).unwrap_or(u32::MAX);
        let sends = || self.sends.values();
        let metered = sends().filter(|it| it.from_reserve).map(|it| it.at + gap);
        let metered = metered.max().filter(|due| *due > now);
        let may_go = |lane: &Lane| {
            !from_reserve
                || *lane != Lane::Housekeeping && metered.is_none() && self.sends.len() < limit
        };
        let served = |lane: &Lane| sends().filter(|it| it.lane == *lane).map(|it| it.at).max();
        let next = (self.waiting.iter().filter(|(_, lane)| may_go(lane)))
            .min_by_key(|(ticket, lane)| (served(lane), **lane == Lane::Housekeeping, **ticket));
        if next.is_none_or(|(next, _)| *next != ticket) {
            let change = sends().map(|it| it.at + WINDOW).chain(metered).min();
            return Err(change.map_or(LOOK_AGAIN, |at| at.since(now)));
        }
        let lane = self.waiting.remove(&ticket).expect("it is next");
        let send = Send {
            at: now,
            lane,
            from_reserve,
        };
        self.sends.insert(ticket, send);
        Ok(())
    }
}

/// The right to one send. Dropped unspent, it goes to whoever is next.
pub(super) struct Slot<'a> {
    leader: &'a Leader,
    chat: ChatId,
    ticket: Ticket,
    spent: bool,
}

impl Slot<'_> {
    /// Telegram may have counted the call, which has just ended.
    pub fn spend(mut self) {
        self.spent = true;
    }

    fn take(&self) -> Result<(), Duration> {
        let (leader, mut chats) = (self.leader, self.leader.pacer.chats.borrow_mut());
        // Telegram's limit is for groups, whose ids are negative.
        let limit = match self.chat.0 < 0 {
            true => leader.node.tuning().group_sends_per_minute,
            false => usize::MAX,
        };
        let budget = chats.entry(self.chat).or_default();
        let taken = budget.take(self.ticket, limit, leader.env().now());
        taken.inspect(|()| leader.pacer.changed.notify_waiters())
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut chats = self.leader.pacer.chats.borrow_mut();
        let budget = chats.entry(self.chat).or_default();
        budget.waiting.remove(&self.ticket);
        match budget.sends.get_mut(&self.ticket) {
            Some(send) if self.spent => send.at = self.leader.env().now(),
            _ => drop(budget.sends.remove(&self.ticket)),
        }
        self.leader.pacer.changed.notify_waiters();
    }
}

impl Leader {
    fn join(&self, chat: ChatId, lane: Lane) -> Slot<'_> {
        let mut chats = self.pacer.chats.borrow_mut();
        Slot {
            leader: self,
            chat,
            ticket: chats.entry(chat).or_default().join(lane),
            spent: false,
        }
    }

    pub(super) async fn await_slot(&self, chat: ChatId, lane: Lane) -> Result<Slot<'_>> {
        let slot = self.join(chat, lane);
        while let Err(wait) = slot.take() {
            let doze = self.env().doze(wait, &self.pacer.changed);
            if until(self.resigned.cancelled(), doze).await.is_none() {
                return Refusal::StaleEpoch.err("the leader is leaving");
            }
        }
        Ok(slot)
    }

    /// For work that can wait, and must be thought over again if it has to.
    pub(super) fn spare_slot(&self, chat: ChatId) -> Result<Slot<'_>, Duration> {
        let others_wait = self.is_pacing(chat);
        let slot = self.join(chat, Lane::Housekeeping);
        match others_wait {
            true => Err(LOOK_AGAIN),
            false => slot.take().map(|()| slot),
        }
    }

    /// Whether some send is waiting for its turn.
    pub(super) fn is_pacing(&self, chat: ChatId) -> bool {
        let chats = self.pacer.chats.borrow();
        chats.get(&chat).is_some_and(|it| !it.waiting.is_empty())
    }
}
