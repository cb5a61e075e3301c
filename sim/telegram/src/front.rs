//! HTTP/1.1 in front of the model, on whatever stream and clock the caller has.

use hyper::http::request::Parts;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{LocalBoxFuture, poll_fn};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;

use super::response::Failure;
use super::{CallId, Caller, Event, Model, Params, Response};

/// The most that a bot may upload.
const MAX_BODY_BYTES: usize = 50 << 20;

pub type HttpRequest = hyper::Request<Incoming>;
/// An error closes the connection without an answer.
pub type Reply = io::Result<hyper::Response<Full<Bytes>>>;

/// The time since the model began.
pub trait Clock {
    fn now(&self) -> Duration;
    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()>;
}

/// A shared handle to a [`Model`] that serves connections. It belongs to one thread.
///
/// Run [`run_timers`](Self::run_timers) once, and [`serve`](Self::serve) for each connection.
#[derive(Clone)]
pub struct Server(Rc<Shared>);

struct Shared {
    clock: Box<dyn Clock>,
    sink: RefCell<Box<dyn FnMut(Event)>>,
    state: RefCell<State>,
}

struct State {
    model: Model,
    waiting: BTreeMap<CallId, oneshot::Sender<Response>>,
    /// The timer task, and the deadline that it sleeps towards.
    timer: Option<(Waker, Duration)>,
}

impl Server {
    /// `sink` is given every event as it happens. It must not call back into the server.
    pub fn new(
        model: Model,
        clock: impl Clock + 'static,
        sink: impl FnMut(Event) + 'static,
    ) -> Self {
        Self(Rc::new(Shared {
            clock: Box::new(clock),
            sink: RefCell::new(Box::new(sink)),
            state: RefCell::new(State {
                model,
                waiting: BTreeMap::new(),
                timer: None,
            }),
        }))
    }

    /// Acts on the model at the present time, then passes on whatever that caused.
    pub fn with<T>(&self, act: impl FnOnce(&mut Model) -> T) -> T {
        self.step(|state| act(&mut state.model))
    }

    fn step<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.0.state.borrow_mut();
        state.model.advance(self.0.clock.now());
        let result = act(state);
        while let Some(event) = state.model.poll_event() {
            self.0.sink.borrow_mut()(event);
        }
        while let Some((call, response)) = state.model.poll_response() {
            if let Some(client) = state.waiting.remove(&call) {
                // The client may have gone; that does not undo its request.
                let _ = client.send(response);
            }
        }
        let next = state.model.next_deadline().unwrap_or(Duration::MAX);
        if let Some((timer, _)) = state.timer.take_if(|(_, deadline)| next < *deadline) {
            timer.wake();
        }
        result
    }

    /// Keeps the model's time, for ever.
    pub async fn run_timers(self) {
        loop {
            let deadline = self.with(|model| model.next_deadline());
            let mut sleep = deadline.map(|deadline| self.0.clock.sleep_until(deadline));
            let deadline = deadline.unwrap_or(Duration::MAX);
            poll_fn(|context| {
                let mut state = self.0.state.borrow_mut();
                let sooner = state
                    .model
                    .next_deadline()
                    .is_some_and(|next| next < deadline);
                if sooner
                    || sleep
                        .as_mut()
                        .is_some_and(|sleep| sleep.as_mut().poll(context).is_ready())
                {
                    return Poll::Ready(());
                }
                state.timer = Some((context.waker().clone(), deadline));
                Poll::Pending
            })
            .await;
        }
    }

    /// Serves one connection until it ends, attributing its calls to `caller`.
    pub async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        caller: Caller,
    ) {
        self.serve_each(stream, move || caller).await;
    }

    /// As [`serve`](Self::serve), asking `caller` just before the model takes each request.
    pub async fn serve_each(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        caller: impl Fn() -> Caller,
    ) {
        converse(stream, |request| self.clone().answer(request, &caller)).await;
    }

    pub async fn answer(self, request: HttpRequest, caller: impl Fn() -> Caller) -> Reply {
        let (head, body) = request.into_parts();
        self.answer_whole(head, read_body(body).await?, caller)
            .await
    }

    /// As [`answer`](Self::answer), for a request that needs its connection no more. `body` is from [`read_body`].
    pub async fn answer_whole(
        self,
        head: Parts,
        body: Option<Bytes>,
        caller: impl Fn() -> Caller,
    ) -> Reply {
        let Some(body) = body else {
            return http(Err(Failure::new(413, "Request Entity Too Large")).into());
        };
        let kind = head
            .headers
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok());
        let query = head.uri.query().unwrap_or_default();
        let params = match Params::parse(query, kind.unwrap_or_default(), body).await {
            Ok(params) => params,
            Err(cause) => return http(Err(Failure::bad(cause)).into()),
        };
        let (sender, response) = oneshot::channel();
        self.step(|state| {
            state.waiting.retain(|_, client| !client.is_closed());
            let call = state
                .model
                .handle_request(caller(), head.uri.path(), params);
            state.waiting.insert(call, sender);
        });
        http(response.await.map_err(io::Error::other)?)
    }
}

/// Answers one connection's requests until it ends.
pub async fn converse<F: Future<Output = Reply>>(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    answer: impl Fn(HttpRequest) -> F,
) {
    // The Date header and the header timeout would read the real clock.
    let mut builder = http1::Builder::new();
    builder.auto_date_header(false).header_read_timeout(None);
    if let Err(error) = builder
        .serve_connection(TokioIo::new(stream), service_fn(answer))
        .await
    {
        tracing::trace!(%error, "a Bot API connection broke");
    }
}

/// The whole body, unless it is over the limit.
pub async fn read_body(body: Incoming) -> io::Result<Option<Bytes>> {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(Some(body.to_bytes())),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => Ok(None),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn http(response: Response) -> Reply {
    let Response {
        status,
        content_type,
        retry_after,
        body,
        file,
        truncated,
    } = response;
    let mut head = hyper::Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type);
    let mut body = file.unwrap_or(body.into());
    if let Some(seconds) = retry_after {
        head = head.header(RETRY_AFTER, seconds);
    }
    if truncated {
        head = head.header(CONNECTION, "close");
        body.truncate(body.len() / 2);
    }
    head.body(Full::new(body)).map_err(io::Error::other)
}
