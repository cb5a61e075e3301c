//! `getUpdates`, webhooks, and the arrival of updates.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use serde_json::{Map, Value, json};

use super::model::{Request, Timer};
use super::queue::FIRST_IDS;
use super::response::{Failure, Outcome, Success};
use super::{
    CallId, Caller, Condition, Content, Deletion, Dropped, Event, Method, Model, Params, Place,
    PollEnd, Serial, Update, UpdateId, UserId,
};

const MESSAGE_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const CALLBACK_LIFETIME: Duration = Duration::from_secs(150);
const IDLE_WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const WAKE_DELAY: Duration = Duration::from_millis(1);
/// Both the span within which a repeated offset or conflict is slowed, and the slowing.
const THROTTLE: Duration = Duration::from_secs(3);
const HASTY: Duration = Duration::from_millis(500);

const BY_POLL: &str = "Conflict: terminated by other getUpdates request; \
    make sure that only one bot instance is running";
const BY_WEBHOOK: &str = "Conflict: terminated by setWebhook request";
const WEBHOOK_ACTIVE: &str = "Conflict: can't use getUpdates method while webhook is active; \
    use deleteWebhook to delete the webhook first";

#[derive(Default)]
pub(super) struct Polling {
    parked: Option<Poll>,
    /// The previous call's offset and time.
    previous: Option<(i64, Duration)>,
    last_undelayed_conflict: Option<Duration>,
    last_arrival: Duration,
    serials: u64,
    webhook: Option<String>,
}

struct Poll {
    request: Request,
    offset: i64,
    limit: usize,
    /// Whether its offset deleted anything on arrival.
    confirming: bool,
}

impl Polling {
    pub fn is_confirming(&self) -> bool {
        self.parked.as_ref().is_some_and(|poll| poll.confirming)
    }
}

/// An update before it has an id.
pub(super) struct Arrival {
    pub from: Option<UserId>,
    pub place: Option<Place>,
    pub content: Content,
    /// The Update object's fields, `update_id` aside.
    pub fields: Map<String, Value>,
    /// Privacy mode keeps it from the bot.
    pub hidden: bool,
}

impl Arrival {
    pub fn new(from: UserId, place: Place, content: Content, kind: &str, payload: Value) -> Self {
        let fields = Map::from_iter([(kind.to_owned(), payload)]);
        Self {
            from: Some(from),
            place: Some(place),
            content,
            fields,
            hidden: false,
        }
    }
}

pub(super) fn timeout(params: &Params) -> Duration {
    Duration::from_secs(
        params
            .integer("timeout")
            .unwrap_or(0)
            .clamp(0, 50)
            .unsigned_abs(),
    )
}

impl Model {
    pub(super) fn enqueue(&mut self, arrival: Arrival) -> Serial {
        let Arrival {
            from,
            place,
            content,
            mut fields,
            hidden,
        } = arrival;
        if self.now - self.polling.last_arrival >= IDLE_WEEK && self.queue.is_empty() {
            let tail = self.rng.random_range(FIRST_IDS);
            self.restart_ids_at(UpdateId(tail));
        }
        self.polling.last_arrival = self.now;
        self.polling.serials += 1;
        let (serial, id) = (Serial(self.polling.serials), self.queue.tail);
        let admitted = !hidden && fields.keys().all(|kind| self.queue.admits(kind));
        let is_press = fields.contains_key("callback_query");
        fields.insert("update_id".into(), id.0.into());
        let json = Value::Object(fields).to_string().into();
        let update = Arc::new(Update {
            serial,
            id,
            from,
            place,
            content,
            json,
        });

        let dropped = if !admitted {
            Some(Dropped::Filtered)
        } else if !self.queue.has_room_for(&update) {
            Some(Dropped::QueueFull)
        } else {
            self.faults.drops_update().then_some(Dropped::Fault)
        };
        if let Some(why) = dropped {
            self.emit(Event::UpdateDropped { update, why });
        } else {
            let lifetime = if is_press {
                CALLBACK_LIFETIME
            } else {
                MESSAGE_LIFETIME
            };
            self.queue.push(update.clone(), self.now + lifetime);
            self.emit(Event::UpdateQueued(update));
            self.wake_poll();
        }
        serial
    }

    /// Whether any update is still unconfirmed.
    pub fn has_updates(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn wake_poll(&mut self) {
        if let Some(poll) = &self.polling.parked {
            self.set_timer(WAKE_DELAY, Timer::WakePoll(poll.request.call.id));
        }
    }

    pub(super) fn expire_updates(&mut self) {
        let expired = self.queue.expire(self.now);
        self.report_deleted(expired, Deletion::Expired);
    }

    fn report_deleted(&mut self, updates: Vec<Serial>, why: Deletion) -> bool {
        let any = !updates.is_empty();
        if any {
            self.emit(Event::UpdatesDeleted { updates, why });
        }
        any
    }

    pub(super) fn get_updates(&mut self, request: Request) {
        if self.polling.webhook.is_some() {
            return self.conflict(request, WEBHOOK_ACTIVE);
        }
        if let Some(kinds) = request.params.text("allowed_updates") {
            self.queue.select(kinds);
        }
        let offset = request.call.offset.unwrap_or(0);
        let mut limit = request.params.integer("limit").unwrap_or(100).clamp(1, 100) as usize;
        let mut timeout = timeout(&request.params);
        if let Some((previous, at)) = self.polling.previous.replace((offset, self.now))
            && previous == offset
            && self.now - at < THROTTLE
        {
            timeout = timeout.max(THROTTLE);
            if self.now - at < HASTY {
                limit = 1;
            }
        }
        let (call, caller) = (request.call.id, request.call.caller);
        if offset != 0 {
            self.queue.acknowledge_repeats(caller);
        }
        let mut poll = Poll {
            request,
            offset,
            limit,
            confirming: false,
        };
        poll.confirming = self.apply_offset(&poll);
        if !self.queue.is_empty() || timeout.is_zero() {
            self.deliver(poll);
        } else {
            self.displace_poll(BY_POLL);
            self.polling.parked = Some(poll);
            self.emit(Event::PollParked { call, caller });
            self.set_timer(timeout, Timer::TimeOutPoll(call));
        }
        self.restart_ids_when_idle();
    }

    fn apply_offset(&mut self, poll: &Poll) -> bool {
        let (call, offset) = (&poll.request.call, poll.offset);
        let deleted = self.queue.confirm(offset);
        self.report_deleted(
            deleted,
            Deletion::Offset {
                call: call.id,
                caller: call.caller,
                offset,
            },
        )
    }

    fn deliver(&mut self, poll: Poll) {
        let (call, caller) = (poll.request.call.id, poll.request.call.caller);
        let short = self.queue.len() > 1 && self.faults.shortens_batch();
        let (batch, repeated) = self.queue.batch(caller, if short { 1 } else { poll.limit });
        if caller == Caller::Rival {
            self.faults.rival_saw(batch.last().map(|update| update.id));
        }
        if !batch.is_empty() {
            let updates = batch.iter().map(|update| update.serial).collect();
            self.emit(Event::UpdatesDelivered {
                call,
                caller,
                updates,
                repeated,
            });
        }
        let objects: Vec<&str> = batch.iter().map(|update| &*update.json).collect();
        self.finish(
            poll.request,
            Success::of(format_args!("[{}]", objects.join(","))),
        );
    }

    fn unpark(&mut self, why: PollEnd) -> Option<Poll> {
        let poll = self.polling.parked.take()?;
        let (call, caller) = (poll.request.call.id, poll.request.call.caller);
        self.cancel_poll_timers(call);
        self.emit(Event::PollEnded { call, caller, why });
        Some(poll)
    }

    /// The offset is evaluated afresh, so it can delete what has only just arrived.
    pub(super) fn end_poll(&mut self, call: CallId, why: PollEnd) {
        if let Some(poll) = self.unpark(why) {
            debug_assert_eq!(
                poll.request.call.id, call,
                "an ended poll's timers are cancelled"
            );
            self.apply_offset(&poll);
            self.deliver(poll);
            self.restart_ids_when_idle();
        }
    }

    fn displace_poll(&mut self, description: &str) {
        if let Some(poll) = self.unpark(PollEnd::Displaced) {
            self.conflict(poll.request, description);
        }
    }

    fn conflict(&mut self, request: Request, description: &str) {
        let outcome = Err(Failure::new(409, description));
        if self
            .polling
            .last_undelayed_conflict
            .is_some_and(|at| self.now - at < THROTTLE)
        {
            self.set_timer(THROTTLE, Timer::Finish(request, outcome));
        } else {
            self.polling.last_undelayed_conflict = Some(self.now);
            self.finish(request, outcome);
        }
    }

    pub(super) fn point_webhook(&mut self, url: Option<&str>) {
        self.polling.webhook = url.map(str::to_owned);
        self.note_condition(Condition::Webhook, url.is_some());
        if url.is_some() {
            self.displace_poll(BY_WEBHOOK);
        }
    }

    pub(super) fn set_webhook(&mut self, request: &Request, url: Option<&str>) -> Outcome {
        let description = match (url, &self.polling.webhook) {
            (Some(_), _) => "Webhook was set",
            (None, Some(_)) => "Webhook was deleted",
            (None, None) => "Webhook is already deleted",
        };
        self.point_webhook(url);
        let Request { call, params, .. } = request;
        if let (Method::SetWebhook, Some(kinds)) = (call.method, params.text("allowed_updates")) {
            self.queue.select(kinds);
        }
        if params.flag("drop_pending_updates") {
            let deleted = self.queue.delete_oldest(self.queue.len());
            self.report_deleted(
                deleted,
                Deletion::DropPending {
                    call: call.id,
                    caller: call.caller,
                },
            );
        }
        Ok(Success {
            file: None,
            result: "true".into(),
            description: Some(description),
        })
    }

    pub(super) fn webhook_info(&self) -> Outcome {
        let mut info = json!({
            "url": self.polling.webhook.as_deref().unwrap_or_default(),
            "has_custom_certificate": false,
            "pending_update_count": self.queue.len(),
        });
        if let Some(kinds) = &self.queue.allowed {
            info["allowed_updates"] = json!(kinds);
        }
        Success::of(info)
    }
}
