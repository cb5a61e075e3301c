//! The state machine: requests and time go in, responses and events come out.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::chat::{Chat, ChatKind, Message};
use super::faults::Faults;
use super::menus::Menus;
use super::messages::Callback;
use super::polling::Polling;
use super::queue::{FIRST_IDS, Queue};
use super::response::{Failure, Outcome, Success};
use super::{
    Actor, Answer, ApiFault, BOT, CHAT, Call, CallId, Caller, ChatId, Condition, Event, GROUP,
    MessageId, Method, OTHER_BOT, OTHER_TOKEN, PRIVATE_CHAT, Params, PollEnd, Response, Setup,
    TOKEN, TopicId, UpdateId, shapes,
};

/// Telegram, as one bot sees it.
///
/// Call [`advance`](Self::advance) with the present time before anything else, and again at
/// [`next_deadline`](Self::next_deadline). After each input, drain
/// [`poll_response`](Self::poll_response) and [`poll_event`](Self::poll_event).
pub struct Model {
    pub(super) setup: Setup,
    pub(super) now: Duration,
    pub(super) rng: ChaCha8Rng,
    pub(super) chats: BTreeMap<ChatId, Chat>,
    pub(super) callbacks: BTreeMap<Arc<str>, Callback>,
    pub(super) queue: Queue,
    pub(super) polling: Polling,
    pub(super) faults: Faults,
    pub(super) files: BTreeMap<String, super::files::Stored>,
    menus: Menus,
    calls: u64,
    timers: BTreeMap<(Duration, u64), Timer>,
    timers_set: u64,
    responses: VecDeque<(CallId, Response)>,
    events: VecDeque<Event>,
}

/// A call that has arrived and has not been answered.
pub(super) struct Request {
    pub call: Arc<Call>,
    pub params: Params,
    /// The wait to claim if the answer is a 429.
    pub retry_after: Duration,
}

impl Request {
    pub fn actor(&self) -> Actor {
        Actor::Bot {
            call: self.call.id,
            caller: self.call.caller,
        }
    }
}

pub(super) enum Timer {
    Execute(Request),
    Finish(Request, Outcome),
    WakePoll(CallId),
    TimeOutPoll(CallId),
    RivalPoll,
    /// Unless it has been imposed for longer since.
    Lift(Condition),
}

impl Model {
    pub fn new(setup: Setup, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let chats = [
            (CHAT, ChatKind::Forum),
            (GROUP, ChatKind::Group),
            (PRIVATE_CHAT, ChatKind::Private),
        ];
        Self {
            setup,
            now: Duration::ZERO,
            queue: Queue::new(UpdateId(rng.random_range(FIRST_IDS))),
            rng,
            chats: chats.map(|(id, kind)| (id, Chat::new(id, kind))).into(),
            callbacks: BTreeMap::new(),
            polling: Polling::default(),
            faults: Faults::default(),
            files: BTreeMap::new(),
            menus: Menus::default(),
            calls: 0,
            timers: BTreeMap::new(),
            timers_set: 0,
            responses: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// Moves the clock to `now`, doing whatever falls due on the way.
    pub fn advance(&mut self, now: Duration) {
        while let Some(entry) = self
            .timers
            .first_entry()
            .filter(|entry| entry.key().0 <= now)
        {
            let ((due, _), timer) = entry.remove_entry();
            self.now = self.now.max(due);
            self.expire_updates();
            match timer {
                Timer::Execute(request) => self.execute(request),
                Timer::Finish(request, outcome) => self.finish(request, outcome),
                Timer::WakePoll(call) => self.end_poll(call, PollEnd::Woken),
                Timer::TimeOutPoll(call) => self.end_poll(call, PollEnd::TimedOut),
                Timer::RivalPoll => self.rival_polls(),
                Timer::Lift(condition) => self.lift_if_due(condition),
            }
        }
        self.now = self.now.max(now);
        self.expire_updates();
    }

    /// When the model next has something to do unprompted.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.first_key_value().map(|((due, _), _)| *due)
    }

    /// Takes a request for `path`. Its response, if it ever gets one, bears the returned id.
    pub fn handle_request(&mut self, caller: Caller, path: &str, mut params: Params) -> CallId {
        self.calls += 1;
        let id = CallId(self.calls);
        // python-telegram-bot escapes the token's colon when it downloads.
        let path = percent_decode_str(path).decode_utf8_lossy();
        let (token, method) = match route(&path, &mut params) {
            Ok(route) => route,
            Err(failure) => {
                self.responses.push_back((id, Err(failure).into()));
                return id;
            }
        };
        let mut call = self.describe(id, caller, method, &params);
        let accepted = token == TOKEN && !self.holds(Condition::TokenRevoked);
        let hit = accepted.then(|| self.fault_for(&call)).flatten();
        call.fault = hit.map(|(fault, _)| fault);
        let retry_after = hit.map_or(Duration::ZERO, |(_, wait)| wait);
        let request = Request {
            call: Arc::new(call),
            params,
            retry_after,
        };
        self.emit(Event::CallStarted(request.call.clone()));
        if accepted {
            self.admit(request);
        } else if token == OTHER_TOKEN {
            self.serve_other_bot(request);
        } else {
            self.finish(request, Err(unauthorized(token)));
        }
        id
    }

    pub fn poll_response(&mut self) -> Option<(CallId, Response)> {
        self.responses.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(super) fn message(&self, chat: ChatId, id: MessageId) -> Option<&Message> {
        self.chats.get(&chat)?.messages.get(&id)
    }

    fn describe(&self, id: CallId, caller: Caller, method: Method, params: &Params) -> Call {
        let chat = params.integer("chat_id").map(ChatId);
        let message = params.integer("message_id").map(MessageId);
        let holder = || self.message(chat?, message?)?.posted.place.topic;
        let thread = params.integer("message_thread_id").filter(|id| *id != 0);
        Call {
            id,
            caller,
            method,
            chat,
            topic: thread.map(TopicId).or_else(holder),
            message,
            text: ["text", "name", "caption"]
                .iter()
                .find_map(|it| params.text(it))
                .map(Arc::from),
            upload: super::files::upload(params).map(|(_, data)| data.clone()),
            markup: params.text("reply_markup").map(Arc::from),
            reply_to: super::messages::quoting(params)
                .ok()
                .flatten()
                .map(|(id, _)| id),
            offset: params.integer("offset"),
            names_updates: params.text("allowed_updates").is_some(),
            fault: None,
        }
    }

    /// Applies the faults that strike before the effect.
    fn admit(&mut self, request: Request) {
        let failure = match request.call.fault {
            Some(ApiFault::Hang) => Failure::new(500, "never sent"),
            Some(ApiFault::Rejected) => Failure::bad("REQUEST_DECLINED"),
            Some(ApiFault::ServerError) => self.server_error(),
            Some(ApiFault::Flood) => Failure::flood(request.retry_after),
            Some(ApiFault::LateEffect) => {
                let delay = self.lateness(&request.params);
                return self.set_timer(delay, Timer::Execute(request));
            }
            _ => return self.execute(request),
        };
        self.finish(request, Err(failure));
    }

    fn execute(&mut self, request: Request) {
        if request.call.method == Method::GetUpdates {
            return self.get_updates(request);
        }
        let outcome = self.within_rate(&request, Self::carry_out);
        self.finish(request, outcome);
    }

    fn carry_out(&mut self, request: &Request) -> Outcome {
        match request.call.method {
            Method::GetUpdates => unreachable!("a poll has no outcome yet"),
            Method::GetChat | Method::GetChatMember => self.describe_chat(request),
            Method::GetMe => Success::of(shapes::me(BOT, self.setup.privacy_mode)),
            Method::GetWebhookInfo => self.webhook_info(),
            Method::SetWebhook => self.set_webhook(request, request.params.text("url")),
            Method::DeleteWebhook => self.set_webhook(request, None),
            Method::SendMessage => self.send_message(request),
            Method::SendDocument => self.send_document(request),
            Method::GetFile => self.get_file(&request.params),
            Method::DownloadFile => self.download(&request.params),
            Method::EditMessageText | Method::EditMessageReplyMarkup => self.edit_message(request),
            Method::DeleteMessage => self.delete_message(request),
            Method::AnswerCallbackQuery => self.answer_callback(request),
            Method::PinChatMessage => self.pin_message(request),
            Method::UnpinChatMessage => self.unpin_message(request),
            Method::SendChatAction => self.send_chat_action(request),
            Method::CreateForumTopic => self.create_forum_topic(request),
            Method::EditForumTopic
            | Method::CloseForumTopic
            | Method::ReopenForumTopic
            | Method::DeleteForumTopic => self.manage_forum_topic(request),
            Method::SetMyCommands => self.menus.set(&request.params),
            Method::GetMyCommands => self.menus.get(&request.params),
            Method::DeleteMyCommands => self.menus.delete(&request.params),
        }
    }

    /// Answers a call, applying the faults that strike after the effect.
    pub(super) fn finish(&mut self, request: Request, outcome: Outcome) {
        let Request {
            call, retry_after, ..
        } = request;
        let applied = outcome.is_ok();
        let outcome = match call.fault {
            Some(ApiFault::ServerErrorAfterEffect) => Err(self.server_error()),
            Some(ApiFault::FloodAfterEffect) => Err(Failure::flood(retry_after)),
            _ => outcome,
        };
        let silent = matches!(call.fault, Some(ApiFault::Hang | ApiFault::LostResponse));
        let truncated = call.fault == Some(ApiFault::Truncated);
        let answer = if silent || truncated {
            Answer::Lost
        } else {
            Answer::from(&outcome)
        };
        if call.caller == Caller::Rival {
            self.rest_rival();
        } else if !silent {
            self.responses.push_back((
                call.id,
                Response {
                    truncated,
                    ..outcome.into()
                },
            ));
        }
        self.emit(Event::CallAnswered {
            call,
            applied,
            answer,
        });
    }

    /// The second bot is in no chat, so nothing ever reaches it.
    fn serve_other_bot(&mut self, request: Request) {
        match request.call.method {
            Method::GetMe => self.finish(request, Success::of(shapes::me(OTHER_BOT, true))),
            Method::GetUpdates => {
                let timeout = super::polling::timeout(&request.params);
                self.set_timer(timeout, Timer::Finish(request, Success::of("[]")));
            }
            _ => self.finish(request, Err(Failure::bad("chat not found"))),
        }
    }

    pub(super) fn set_timer(&mut self, delay: Duration, timer: Timer) {
        self.timers_set += 1;
        self.timers
            .insert((self.now + delay, self.timers_set), timer);
    }

    /// Drops a parked poll's timers, so that an idle model sleeps.
    pub(super) fn cancel_poll_timers(&mut self, call: CallId) {
        self.timers.retain(
            |_, timer| !matches!(timer, Timer::WakePoll(id) | Timer::TimeOutPoll(id) if *id == call),
        );
    }

    pub(super) fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }

    /// The present, in Unix seconds.
    pub(super) fn date(&self) -> u64 {
        (self.setup.epoch + self.now).as_secs()
    }
}

fn route<'a>(path: &'a str, params: &mut Params) -> Result<(&'a str, Method), Failure> {
    if let Some((token, file)) = path
        .strip_prefix("/file/bot")
        .and_then(|it| it.split_once('/'))
    {
        params.add("file_path", file);
        return Ok((token, Method::DownloadFile));
    }
    let parts = path
        .strip_prefix("/bot")
        .and_then(|rest| rest.split_once('/'));
    let (token, method) = parts.ok_or_else(|| Failure::new(404, "Not Found"))?;
    let method = method.parse().ok().filter(|it| *it != Method::DownloadFile);
    let method = method.ok_or_else(|| Failure::new(404, "Not Found: method not found"))?;
    Ok((token, method))
}

fn unauthorized(token: &str) -> Failure {
    match token.split_once(':') {
        Some((id, secret)) if id.parse::<u64>().is_ok() && !secret.is_empty() => {
            Failure::new(401, "Unauthorized")
        }
        _ => Failure::new(401, "Unauthorized: invalid token specified"),
    }
}
