//! Everything that can be made to go wrong at Telegram's end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::RngExt;
use serde_json::json;

use super::model::Timer;
use super::polling::{self, Arrival};
use super::queue::FIRST_IDS;
use super::response::Failure;
use super::{
    ApiFault, CHAT, Call, Caller, ChatId, Condition, Content, Event, Method, Model, Params, Place,
    TOKEN, USER, UpdateId, shapes,
};

/// A fault waiting for calls to hit.
#[derive(Clone, Debug)]
pub struct Injection {
    /// `None` hits any method.
    pub method: Option<Method>,
    pub fault: ApiFault,
    /// How many matching calls to let through first.
    pub skip: u32,
    /// How many to hit.
    pub count: u32,
    /// The wait that a 429 names.
    pub retry_after: Duration,
}

/// Where update ids start again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    Lower,
    Higher,
    /// So little lower that the last offset, if sent again, deletes new arrivals.
    JustBelow,
}

/// What a flood wait applies to: a chat, or a method that names none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FloodScope {
    Chat(ChatId),
    Method(Method),
}

#[derive(Default)]
pub(super) struct Faults {
    armed: Vec<Injection>,
    floods: BTreeMap<FloodScope, Duration>,
    conditions: BTreeSet<Condition>,
    /// When each that was imposed ends.
    ends: BTreeMap<Condition, Duration>,
    rival: Rival,
    updates_to_drop: u32,
    batches_to_shorten: u32,
    restart: Option<Restart>,
}

#[derive(Default)]
struct Rival {
    confirms: bool,
    offset: Option<i64>,
    /// It has a call in flight or a timer set, so a second loop must not start.
    looping: bool,
}

impl Faults {
    pub fn drops_update(&mut self) -> bool {
        spend(&mut self.updates_to_drop)
    }

    pub fn shortens_batch(&mut self) -> bool {
        spend(&mut self.batches_to_shorten)
    }

    pub fn rival_saw(&mut self, last: Option<UpdateId>) {
        self.rival.offset = last.filter(|_| self.rival.confirms).map(|id| id.0 + 1);
    }

    /// Counts a call against the injections that `applies` selects. The oldest one due hits it.
    fn strike(&mut self, method: Method, applies: impl Fn(ApiFault) -> bool) -> Option<Injection> {
        let mut hit = None;
        for injection in &mut self.armed {
            let matches = applies(injection.fault) && injection.method.is_none_or(|m| m == method);
            if matches
                && !spend(&mut injection.skip)
                && hit.is_none()
                && spend(&mut injection.count)
            {
                hit = Some(injection.clone());
            }
        }
        self.armed.retain(|injection| injection.count > 0);
        hit
    }
}

fn spend(budget: &mut u32) -> bool {
    budget.checked_sub(1).map(|left| *budget = left).is_some()
}

impl Model {
    /// Arms a fault for calls that start from now on.
    pub fn inject(&mut self, injection: Injection) {
        self.faults.armed.push(injection);
    }

    /// Whether a `refused` fault hits the call about to be made. Such a call never arrives, so
    /// it is for the network to ask.
    pub fn refuses_connection(&mut self, method: Method) -> bool {
        self.faults
            .strike(method, |fault| fault == ApiFault::Refused)
            .is_some()
    }

    /// Begins or ends a lasting obstacle.
    pub fn set_condition(&mut self, condition: Condition, holds: bool) {
        if self.holds(condition) == holds {
            return;
        }
        if condition == Condition::Webhook {
            return self.point_webhook(holds.then_some("https://example.invalid/hook"));
        }
        let before = self.standing();
        self.note_condition(condition, holds);
        if self.standing() != before {
            self.announce_standing(before);
        }
        if condition == Condition::RivalPoller && holds && !self.faults.rival.looping {
            self.rival_polls();
        }
    }

    /// Begins an obstacle that ends by itself. Overlapping ones merge.
    pub fn impose(&mut self, condition: Condition, lasts: Duration) {
        self.set_condition(condition, true);
        let end = self.faults.ends.entry(condition).or_default();
        *end = (self.now + lasts).max(*end);
        self.set_timer(lasts, Timer::Lift(condition));
    }

    pub(super) fn lift_if_due(&mut self, condition: Condition) {
        if self
            .faults
            .ends
            .get(&condition)
            .is_some_and(|end| *end <= self.now)
        {
            self.set_condition(condition, false);
        }
    }

    /// Starts another program polling with the bot's token, until its condition is lifted.
    pub fn start_rival(&mut self, confirms: bool) {
        self.faults.rival.confirms = confirms;
        self.set_condition(Condition::RivalPoller, true);
    }

    /// Offers the last `count` confirmed updates again, and says how many there were.
    pub fn duplicate_updates(&mut self, count: usize) -> usize {
        let repeated = self.queue.repeat(count);
        if repeated > 0 {
            self.wake_poll();
        }
        repeated
    }

    /// Loses the next `count` updates, as a full queue would.
    pub fn drop_updates(&mut self, count: u32) {
        self.faults.updates_to_drop = self.faults.updates_to_drop.saturating_add(count);
    }

    /// Cuts the next `count` batches of several updates down to one update.
    pub fn shorten_batches(&mut self, count: u32) {
        self.faults.batches_to_shorten += count;
    }

    /// Leaves `allowed_updates` as an earlier program set it.
    pub fn inherit_allowed_updates(&mut self, kinds: &[&str]) {
        self.queue.select(&json!(kinds).to_string());
    }

    /// Restarts update ids. This stands for an idle week, so it waits for the queue to empty;
    /// `JustBelow` also waits out the poll that confirmed the last batch.
    pub fn restart_ids(&mut self, restart: Restart) {
        self.faults.restart = Some(restart);
        self.restart_ids_when_idle();
    }

    /// Ends every fault. Flood waits run their course, and late effects still land.
    pub fn heal(&mut self) {
        self.faults.updates_to_drop = 0;
        for condition in self.faults.conditions.clone() {
            self.set_condition(condition, false);
        }
        self.faults = Faults {
            floods: std::mem::take(&mut self.faults.floods),
            rival: std::mem::take(&mut self.faults.rival),
            ..Faults::default()
        };
    }

    pub(super) fn holds(&self, condition: Condition) -> bool {
        self.faults.conditions.contains(&condition)
    }

    pub(super) fn note_condition(&mut self, condition: Condition, holds: bool) {
        let conditions = &mut self.faults.conditions;
        let changed = match holds {
            true => conditions.insert(condition),
            false => conditions.remove(&condition),
        };
        if changed {
            self.emit(Event::Condition { condition, holds });
        }
    }

    /// The fault that hits a new call, and the wait to name if it is a 429.
    pub(super) fn fault_for(&mut self, call: &Call) -> Option<(ApiFault, Duration)> {
        if call.caller == Caller::Rival {
            return None;
        }
        let scope = call
            .chat
            .map_or(FloodScope::Method(call.method), FloodScope::Chat);
        if let Some(until) = self
            .faults
            .floods
            .get(&scope)
            .filter(|until| **until > self.now)
        {
            return Some((ApiFault::Flood, *until - self.now));
        }
        let hit = self
            .faults
            .strike(call.method, |fault| fault != ApiFault::Refused)?;
        if hit.fault == ApiFault::Flood {
            self.faults.floods.insert(scope, self.now + hit.retry_after);
        }
        Some((hit.fault, hit.retry_after))
    }

    pub(super) fn server_error(&mut self) -> Failure {
        if self.rng.random() {
            Failure::new(500, "Internal Server Error: restart")
        } else {
            Failure::bad_gateway()
        }
    }

    /// A delay past a usual client's patience: 15 s, on top of the wait that a poll asked for.
    pub(super) fn lateness(&mut self, params: &Params) -> Duration {
        polling::timeout(params) + Duration::from_millis(self.rng.random_range(16_000..25_000))
    }

    pub(super) fn rival_polls(&mut self) {
        self.faults.rival.looping = self.holds(Condition::RivalPoller);
        let offset = self.faults.rival.offset.take();
        if self.faults.rival.looping {
            let mut params = Params::default();
            params.add("timeout", "30");
            params.add("offset", offset.unwrap_or(0).to_string());
            self.handle_request(Caller::Rival, &format!("/bot{TOKEN}/getUpdates"), params);
        }
    }

    /// A rival with something to confirm hurries; otherwise it pauses between polls.
    pub(super) fn rest_rival(&mut self) {
        let millis = if self.faults.rival.offset.is_some() {
            1..20
        } else {
            200..1_500
        };
        let pause = Duration::from_millis(self.rng.random_range(millis));
        self.set_timer(pause, Timer::RivalPoll);
    }

    pub(super) fn restart_ids_when_idle(&mut self) {
        let (idle, confirming) = (self.queue.is_empty(), self.polling.is_confirming());
        let due = |restart: &mut Restart| idle && !(*restart == Restart::JustBelow && confirming);
        let Some(restart) = self.faults.restart.take_if(due) else {
            return;
        };
        let tail = self.queue.tail.0;
        let span = FIRST_IDS.end() / 10;
        let next = match restart {
            Restart::Lower => self.rng.random_range(tail / 4..=tail / 2),
            Restart::Higher => tail + self.rng.random_range(1_000..span),
            Restart::JustBelow => tail - self.rng.random_range(1..=5),
        };
        self.restart_ids_at(UpdateId(next.max(1)));
    }

    pub(super) fn restart_ids_at(&mut self, to: UpdateId) {
        self.emit(Event::IdsRestarted {
            from: self.queue.tail,
            to,
        });
        self.queue.restart(to);
    }

    /// The bot's `status` in the forum.
    pub(super) fn standing(&self) -> &'static str {
        [
            (Condition::Kicked, "kicked"),
            (Condition::Muted, "restricted"),
            (Condition::Demoted, "member"),
        ]
        .into_iter()
        .find(|(condition, _)| self.holds(*condition))
        .map_or("administrator", |(_, status)| status)
    }

    fn announce_standing(&mut self, before: &str) {
        let payload = json!({
            "chat": shapes::chat(&self.chats[&CHAT]),
            "from": shapes::user(USER),
            "date": self.date(),
            "old_chat_member": shapes::member(before),
            "new_chat_member": shapes::member(self.standing()),
        });
        let place = Place {
            chat: CHAT,
            topic: None,
        };
        self.enqueue(Arrival::new(
            USER,
            place,
            Content::Membership,
            "my_chat_member",
            payload,
        ));
    }
}
