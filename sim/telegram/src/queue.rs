//! The bot's queue of updates: ids, offsets, expiry and redelivery.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{Caller, Serial, Update, UpdateId};

pub(super) const FIRST_IDS: RangeInclusive<i64> = 2_000_001..=1_000_000_000;
const MAX_UPDATES: usize = 100_000;
const MAX_BYTES: usize = 128 << 20;
/// How far past the tail an offset is still believed.
const OFFSET_SLACK: i64 = 10;
/// How many confirmed updates are remembered for redelivery.
const HISTORY: usize = 100;

const OPT_IN_KINDS: [&str; 3] = ["chat_member", "message_reaction", "message_reaction_count"];
const DEFAULT_KINDS: [&str; 20] = [
    "message",
    "edited_message",
    "channel_post",
    "edited_channel_post",
    "business_connection",
    "business_message",
    "edited_business_message",
    "deleted_business_messages",
    "inline_query",
    "chosen_inline_result",
    "callback_query",
    "shipping_query",
    "pre_checkout_query",
    "purchased_paid_media",
    "poll",
    "poll_answer",
    "my_chat_member",
    "chat_join_request",
    "chat_boost",
    "removed_chat_boost",
];

pub(super) struct Queue {
    waiting: VecDeque<Waiting>,
    bytes: usize,
    /// No waiting update expires before this.
    next_expiry: Duration,
    /// The next id to assign.
    pub tail: UpdateId,
    /// `None` selects the default kinds.
    pub allowed: Option<Vec<String>>,
    confirmed: VecDeque<Arc<Update>>,
    /// Confirmed updates to offer again, and who was last offered them.
    repeats: Vec<Arc<Update>>,
    repeated_to: Option<Caller>,
}

struct Waiting {
    update: Arc<Update>,
    expires: Duration,
}

impl Queue {
    pub fn new(tail: UpdateId) -> Self {
        Self {
            waiting: VecDeque::new(),
            bytes: 0,
            next_expiry: Duration::MAX,
            tail,
            allowed: None,
            confirmed: VecDeque::new(),
            repeats: Vec::new(),
            repeated_to: None,
        }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.repeats.is_empty()
    }

    pub fn has_room_for(&self, update: &Update) -> bool {
        self.waiting.len() < MAX_UPDATES && self.bytes + update.json.len() <= MAX_BYTES
    }

    /// Takes `allowed_updates` as sent. Malformed, it changes nothing.
    pub fn select(&mut self, allowed_updates: &str) {
        if let Ok(mut kinds) = serde_json::from_str::<Vec<String>>(allowed_updates) {
            kinds.retain(|kind| is_known(kind));
            self.allowed = Some(kinds).filter(|kinds| !kinds.is_empty());
        }
    }

    /// A kind newer than the model passes every filter, so that clients can be shown one.
    pub fn admits(&self, kind: &str) -> bool {
        match &self.allowed {
            Some(kinds) => kinds.iter().any(|allowed| allowed == kind) || !is_known(kind),
            None => !OPT_IN_KINDS.contains(&kind),
        }
    }

    pub fn push(&mut self, update: Arc<Update>, expires: Duration) {
        self.tail.0 += 1;
        self.bytes += update.json.len();
        self.next_expiry = self.next_expiry.min(expires);
        self.waiting.push_back(Waiting { update, expires });
    }

    pub fn expire(&mut self, now: Duration) -> Vec<Serial> {
        let mut expired = Vec::new();
        if now >= self.next_expiry {
            self.waiting.retain(|waiting| {
                if waiting.expires <= now {
                    self.bytes -= waiting.update.json.len();
                    expired.push(waiting.update.serial);
                }
                waiting.expires > now
            });
            let expiries = self.waiting.iter().map(|waiting| waiting.expires);
            self.next_expiry = expiries.min().unwrap_or(Duration::MAX);
        }
        expired
    }

    /// Deletes what `offset` confirms.
    pub fn confirm(&mut self, offset: i64) -> Vec<Serial> {
        let count = if offset < 0 {
            self.len()
                .saturating_sub(usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX))
        } else if offset <= self.tail.0 + OFFSET_SLACK {
            self.waiting
                .partition_point(|waiting| waiting.update.id.0 < offset)
        } else {
            0
        };
        self.delete_oldest(count)
    }

    pub fn delete_oldest(&mut self, count: usize) -> Vec<Serial> {
        let mut deleted = Vec::new();
        for Waiting { update, .. } in self.waiting.drain(..count) {
            self.bytes -= update.json.len();
            deleted.push(update.serial);
            if self.confirmed.len() == HISTORY {
                self.confirmed.pop_front();
            }
            self.confirmed.push_back(update);
        }
        deleted
    }

    /// Offers the last `count` confirmed updates again, and says how many there were.
    pub fn repeat(&mut self, count: usize) -> usize {
        let skip = self.confirmed.len().saturating_sub(count);
        self.repeats = self.confirmed.iter().skip(skip).cloned().collect();
        self.repeated_to = None;
        self.repeats.len()
    }

    /// Repeats stay on offer until a poller that was given them comes back with an offset.
    /// Otherwise a dead poller's parked call would swallow them, and the fault would test nothing.
    pub fn acknowledge_repeats(&mut self, caller: Caller) {
        if self.repeated_to.take_if(|to| *to == caller).is_some() {
            self.repeats.clear();
        }
    }

    /// The next batch, and how many at its front are repeats.
    pub fn batch(&mut self, caller: Caller, limit: usize) -> (Vec<Arc<Update>>, usize) {
        if !self.repeats.is_empty() {
            self.repeated_to = Some(caller);
        }
        let waiting = self.waiting.iter().map(|waiting| &waiting.update);
        let batch = self
            .repeats
            .iter()
            .chain(waiting)
            .take(limit)
            .cloned()
            .collect();
        (batch, self.repeats.len().min(limit))
    }

    /// Starts ids afresh. Only for an empty queue, as after an idle week.
    pub fn restart(&mut self, tail: UpdateId) {
        self.tail = tail;
        self.confirmed.clear();
    }
}

fn is_known(kind: &str) -> bool {
    DEFAULT_KINDS.contains(&kind) || OPT_IN_KINDS.contains(&kind)
}
