//! The Telegram model on a loopback port, served by a thread that ends with the test.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::mpsc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use pinfall::telegram::{
    Attachment, CHAT, Caller, Clock, Keyboard, Media, Model, Place, Server, Setup, TopicId, USER,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::Instant;

use crate::cluster::eventually;

type Job = Box<dyn FnOnce(&mut Model) + Send>;

pub struct Telegram {
    pub address: SocketAddr,
    jobs: UnboundedSender<Job>,
}

struct RealClock(Instant);

impl Clock for RealClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(deadline.saturating_sub(self.now())))
    }
}

impl Telegram {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (jobs, mut queue) = unbounded_channel::<Job>();
        let serve = async move || {
            let model = Model::new(Setup::limited(false), 1);
            let server = Server::new(model, RealClock(Instant::now()), drop);
            spawn_local(server.clone().run_timers());
            spawn_local(accept(listener, server.clone()));
            while let Some(job) = queue.recv().await {
                server.with(job);
            }
        };
        std::thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            LocalSet::new().block_on(&runtime.enable_all().build().unwrap(), serve());
        });
        Self { address, jobs }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn with<T: Send + 'static>(&self, act: impl FnOnce(&mut Model) -> T + Send + 'static) -> T {
        let (done, result) = mpsc::channel();
        let job = Box::new(move |model: &mut Model| done.send(act(model)).unwrap());
        self.jobs.send(job).unwrap();
        result.recv().unwrap()
    }

    pub fn say(&self, topic: TopicId, text: &str) {
        let text = text.to_owned();
        self.with(move |model| model.say(USER, place(topic), &text, None).unwrap());
    }

    pub fn attach(&self, topic: TopicId, caption: &'static str, media: Media, data: Vec<u8>) {
        let attachment = Attachment {
            media,
            data: data.into(),
            album: None,
        };
        self.with(move |model| {
            model
                .attach(USER, place(topic), caption, attachment, None)
                .unwrap()
        });
    }

    /// Writes in the forum, outside its topics.
    pub fn say_in_general(&self, text: &str) {
        let (text, general) = (
            text.to_owned(),
            Place {
                chat: CHAT,
                topic: None,
            },
        );
        self.with(move |model| model.say(USER, general, &text, None).unwrap());
    }

    /// The oldest keyboard that still shows.
    pub fn keyboard(&self) -> Option<Keyboard> {
        self.with(|model| model.keyboards(CHAT).find(|it| !it.removed))
    }

    /// Waits for a keyboard, and presses its first button.
    #[track_caller]
    pub fn press(&self) {
        let asked = eventually("buttons", || self.keyboard());
        self.with(move |model| {
            model
                .press(USER, &asked.message, &asked.buttons[0])
                .unwrap()
        });
    }

    /// What the bot has written in a topic.
    pub fn shown(&self, topic: TopicId) -> Vec<String> {
        self.with(move |model| {
            let by_bot = model.messages(place(topic)).filter(|it| it.from != USER);
            by_bot.map(|message| message.text.to_string()).collect()
        })
    }

    /// Waits for the bot to write something containing `text`, and counts the copies.
    #[track_caller]
    pub fn await_text(&self, topic: TopicId, text: &str) -> usize {
        let count = || {
            self.shown(topic)
                .iter()
                .filter(|it| it.contains(text))
                .count()
        };
        eventually(text, || Some(count()).filter(|&copies| copies > 0))
    }
}

pub fn place(topic: TopicId) -> Place {
    Place {
        chat: CHAT,
        topic: Some(topic),
    }
}

async fn accept(listener: TcpListener, server: Server) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    for client in 0.. {
        let (stream, _) = listener.accept().await.unwrap();
        spawn_local(server.clone().serve(stream, Caller::Client(client)));
    }
}
