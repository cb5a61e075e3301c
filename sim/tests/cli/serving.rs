//! `pinfall telegram` with no scenario.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pinfall::telegram::TOKEN;
use serde_json::{Value, json};

use crate::Workdir;

/// The status and the body. `None` if the connection ends without them.
fn post(url: &str, path: &str, header: &str, body: &str) -> Option<(u16, Value)> {
    let address = url.strip_prefix("http://").unwrap();
    let mut stream = TcpStream::connect(address).ok()?;
    let head = format!("POST {path} HTTP/1.0\r\n{header}Host: {address}\r\nContent-Length:");
    let kind = "Content-Type: application/json";
    write!(stream, "{head} {}\r\n{kind}\r\n\r\n{body}", body.len()).ok()?;
    let response = std::io::read_to_string(stream).ok()?;
    let (head, body) = response.split_once("\r\n\r\n")?;
    Some((head[9..12].parse().ok()?, body.parse().ok()?))
}

pub fn call(url: &str, method: &str, params: Value) -> Option<Value> {
    let path = format!("/bot{TOKEN}/{method}");
    Some(post(url, &path, "", &params.to_string())?.1)
}

/// A running `pinfall`, killed when dropped.
pub struct Running(Child);

impl Running {
    pub fn start(workdir: &Workdir, arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pinfall"));
        command.args(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command.current_dir(workdir.0.path()).spawn().unwrap())
    }

    /// What follows `words` in the next line that has them.
    fn read_past(&mut self, words: &str) -> String {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        let rest = lines.find_map(|line| Some(line.unwrap().split_once(words)?.1.into()));
        rest.expect(words)
    }

    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        kill(Pid::from_raw(self.0.id().cast_signed()), signal).unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

#[test]
fn the_control_api_acts_as_a_user_inflicts_faults_and_reads_the_ledger() {
    let mut pinfall = Running::start(&Workdir::new(), &["telegram", "--listen", "127.0.0.1:0"]);
    let url = pinfall.read_past("TELEGRAM_API_URL=");
    let ask = |route: &str, header: &str, body: &str| {
        post(&url, &format!("/control/{route}"), header, body).unwrap()
    };
    let control = |route: &str, body: Value| {
        let (status, answer) = ask(route, "", &body.to_string());
        assert_eq!(status, 200, "{answer}");
        answer
    };
    let topic = control("topic", json!({"name": "Orders"}))["topic"].take();
    let said = control("say", json!({"topic": topic, "text": "tea"}))["message"].take();
    let chat = pinfall::telegram::CHAT;
    control(
        "edit",
        json!({"chat": chat, "message": said, "text": "cake"}),
    );
    let shown = control("messages", json!({ "topic": topic }));
    assert_eq!(shown["messages"][0]["text"], "cake");
    let updates = call(&url, "getUpdates", json!({})).unwrap();
    assert_eq!(updates["result"][1]["message"]["text"], "tea");

    control(
        "fault",
        json!({"api": {"method": "getMe", "fault": "refused"}}),
    );
    assert_eq!(call(&url, "getMe", json!({})), None);
    control("fault", json!({"revoke-token": {"for": "1h"}}));
    assert_eq!(call(&url, "getMe", json!({})).unwrap()["error_code"], 401);
    control("heal", json!({}));
    assert_eq!(call(&url, "getMe", json!({})).unwrap()["ok"], true);

    let ledger = control("ledger", json!({}));
    assert_eq!(
        ledger["entries"][0]["event"]["TopicCreated"]["name"],
        "Orders"
    );
    let (page, text) = ("Origin: http://localhost\r\n", r#"{"text": "hi"}"#);
    for (route, header, body, status) in [
        ("say", page, text, 403),
        ("say", "Host: page.invalid\r\n", text, 403),
        ("say", "", "{", 400),
        ("say", "", r#"{"text": "hi", "topik": 2}"#, 400),
        ("say", "", r#"{"text": "hi", "topic": 99}"#, 404),
        ("press", "", r#"{"label": "None"}"#, 404),
        ("fault", "", r#"{"crash": {"node": "b"}}"#, 400),
        ("fault", "", r#"{"webhook": {"for": "1s..2s"}}"#, 400),
        ("shout", "", text, 404),
    ] {
        assert_eq!(ask(route, header, body).0, status, "{route} {body}");
    }
    let since = control("ledger", json!({"from": ledger["next"]}));
    assert_eq!(since["entries"], json!([]));
    assert_eq!(pinfall.end(Signal::SIGINT), Some(0));
}
