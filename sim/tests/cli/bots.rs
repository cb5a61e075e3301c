//! `pinfall telegram`, alone and with a small bot that is this very test program.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pinfall::telegram::{PRIVATE_CHAT, TOKEN};
use serde_json::{Value, json};

use crate::{Outcome, Workdir};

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

fn call(url: &str, method: &str, params: Value) -> Option<Value> {
    let path = format!("/bot{TOKEN}/{method}");
    Some(post(url, &path, "", &params.to_string())?.1)
}

#[test]
#[ignore = "the bot that the other tests start"]
fn echo_bot() {
    let Ok(url) = std::env::var("TELEGRAM_API_URL") else {
        return;
    };
    assert_eq!(std::env::var("TELEGRAM_BOT_TOKEN").unwrap(), TOKEN);
    let confirms_first = std::env::var("CONFIRM").is_ok();
    let mut offset = 0;
    loop {
        let poll = call(&url, "getUpdates", json!({"offset": offset, "timeout": 9}));
        let Some(poll) = poll else { continue };
        for update in poll["result"].as_array().expect("no conflict") {
            offset = update["update_id"].as_i64().unwrap() + 1;
            if confirms_first {
                call(&url, "getUpdates", json!({ "offset": offset }));
            }
            let message = &update["message"];
            let text = message["text"].as_str().unwrap_or("pressed");
            let buttons = json!({"inline_keyboard": [[{"text": "More", "callback_data": "m"}]]});
            let answer = json!({
                "chat_id": message["chat"]["id"].as_i64().unwrap_or(PRIVATE_CHAT.0),
                "message_thread_id": message["message_thread_id"].as_i64().unwrap_or(0),
                "text": format!("echo {text}"),
                "reply_markup": buttons,
            });
            let method = if text == "dice" {
                "sendDice"
            } else {
                "sendMessage"
            };
            call(&url, method, answer);
        }
    }
}

fn bot_command() -> String {
    let program = std::env::current_exe().unwrap();
    let program = shlex::try_quote(program.to_str().unwrap()).unwrap();
    format!("{program} --ignored --exact bots::echo_bot")
}

fn scenario(duration: &str, steps: &str) -> Workdir {
    let cluster = r#"{ nodes = ["b"], sessions = { private = "b", alpha = "b" } }"#;
    let text = format!("duration = \"{duration}\"\ncluster = {cluster}\nstep = [\n{steps}\n]");
    Workdir::with("s.toml", &text)
}

fn trial(duration: &str, variables: &str, steps: &str) -> Outcome {
    let flags = "--settle 50ms --json -";
    let command = format!(
        "{variables} pinfall telegram s.toml {flags} -- {}",
        bot_command()
    );
    scenario(duration, steps).run(&command)
}

const TEA: &str = r#"{ name = "tea", at = "0s", say = { session = "private", text = "tea" } }"#;

fn crash(when: &str) -> String {
    format!(r#"{TEA}, {{ when = "{when}", crash = {{ node = "here", down = "0s" }} }}"#)
}

#[test]
fn a_crash_before_the_answer_loses_only_a_message_that_was_confirmed_first() {
    let steps = crash("before:send-message");
    let lost = trial("1s", "CONFIRM=first", &steps).exits(1);
    let lost = lost.says("never answered: \"tea\" (step `tea`), given to start 1");
    assert_eq!(lost.json()["messages"][0]["outcome"], "never-answered");

    let kept = trial("1s", "", &steps).exits(0).json();
    assert_eq!(
        (&kept["verdict"], &kept["starts"]),
        (&json!("pass"), &json!(2))
    );
    assert_eq!(kept["messages"][0]["offered_to"], json!([1, 2]));
}

#[test]
fn a_crash_after_the_answer_repeats_it() {
    trial("1s", "", &crash("after:send-message")).exits(1).says(
        "answered twice: \"tea\" (step `tea`), given to start 1 and 2, answered by start 1 and 2",
    );
}

#[test]
fn a_pause_and_a_partition_each_hold_the_answer_back() {
    for fault in [
        r#"pause = { node = "b", for = "300ms" }"#,
        r#"partition = { between = [["rest"], ["b"]], for = "300ms", one-way = true }"#,
    ] {
        let say = r#"say = { session = "alpha", text = "tea" }, expect = { within = "200ms" }"#;
        trial(
            "300ms",
            "",
            &format!(r#"{{ at = "0s", {fault} }}, {{ at = "0s", {say} }}"#),
        )
        .exits(1)
        .says("answered late: \"tea\"");
    }
}

#[test]
fn a_bot_that_is_stopped_answers_once_it_is_started() {
    let steps = r#"
        { at = "0s", stop = { node = "b" } },
        { at = "100ms", say = { session = "alpha", text = "tea" } },
        { at = "100ms", start = { node = "b" } },
        { at = "0s", press = { session = "alpha", choice = "More" } },
        { at = "0s", optional = true, press = { session = "alpha", choice = "Less" } },"#;
    let report = trial("1s", "", steps)
        .exits(0)
        .says("b exits")
        .says("echo pressed")
        .json();
    assert_eq!(report["messages"][0]["answers"][0]["start"], 2);
}

#[test]
fn what_was_not_done_or_not_seen_is_never_a_pass() {
    let steps = r#"
        { at = "0s", say = { session = "alpha", text = "tea" }, expect = { runs = 1 } },
        { at = "0s", say = { session = "alpha", text = "dice" }, expect = { replies = 0 } },
        { at = "0s", drain = { node = "b" } },
        { when = "mailbox.pinned-not-admitted", crash = { node = "here" } },
        { when = "after:pin-chat-message", crash = { node = "here" } },
        { at = "0s", drop-updates = {} },
        { at = "0s", say = { session = "alpha", text = "gone" } },"#;
    trial("0s", "", steps)
        .exits(3)
        .says("skipped: step 1: `expect.runs` is for the gateway")
        .says("skipped: step 3: `drain` is for the gateway")
        .says("skipped: step 4: `mailbox.pinned-not-admitted` is inside the gateway")
        .says("step 5 never fired")
        .says("excused, since a fault took it: \"gone\"")
        .says("the bot called \"sendDice\", which the model lacks");
}

#[test]
fn a_bot_that_exits_by_itself_fails_and_is_started_again() {
    let webhook = r#"{ at = "0s", webhook = { for = "200ms" } }"#;
    trial("100ms", "", &format!("{webhook}, {TEA}"))
        .exits(1)
        .says("failed: the bot ended by itself")
        .says("1 of 1 message answered as expected, over 2 starts");
}

#[test]
fn a_trial_that_cannot_begin_says_why() {
    let workdir = scenario("1s", TEA);
    workdir.write("two.toml", "cluster = { nodes = [\"a\", \"b\"] }");
    for (arguments, cause) in [
        ("s.toml", "<COMMAND>"),
        ("-- bot", "<SCENARIO>"),
        ("two.toml -- bot", "`cluster.nodes` takes one name"),
        ("s.toml -- bot", "cannot start \"bot\""),
        ("s.toml --json no/r.json -- bot", "cannot write no/r.json"),
        ("s.toml -- /bin/sh -c 'exit 7'", "exit status: 7"),
        ("s.toml --patience 50ms -- /bin/sleep 99", "within 50ms"),
    ] {
        let command = format!("pinfall telegram {arguments}");
        workdir.run(&command).exits(2).says(cause);
    }
}

/// A running `pinfall telegram`, killed when dropped.
struct Running(Child);

impl Running {
    fn start(workdir: &Workdir, arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pinfall"));
        command.arg("telegram").args(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command.current_dir(workdir.0.path()).spawn().unwrap())
    }

    /// What follows `words` in the next line that has them.
    fn read_past(&mut self, words: &str) -> String {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        let rest = lines.find_map(|line| Some(line.unwrap().split_once(words)?.1.into()));
        rest.expect(words)
    }

    fn end(&mut self, signal: Signal) -> Option<i32> {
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
fn nothing_that_the_bot_started_outlives_an_interrupt_or_a_kill() {
    let workdir = scenario("1m", r#"{ at = "0s", pause = { node = "b", for = "1m" } }"#);
    let child = "(trap '' HUP; sleep 20; echo survived) &";
    let script = format!("{child} exec {}", bot_command());
    for (signal, code) in [(Signal::SIGINT, Some(3)), (Signal::SIGKILL, None)] {
        let mut pinfall = Running::start(&workdir, &["s.toml", "--", "sh", "-c", &script]);
        pinfall.read_past("b is paused");

        assert_eq!(pinfall.end(signal), code);

        // The pipe ends only once every process that holds it has.
        let (mut pipe, mut output) = (pinfall.0.stderr.take().unwrap(), String::new());
        pipe.read_to_string(&mut output).unwrap();
        assert!(!output.contains("survived"), "{output}");
    }
}

#[test]
fn the_control_api_acts_as_a_user_inflicts_faults_and_reads_the_ledger() {
    let mut pinfall = Running::start(&Workdir::new(), &["--listen", "127.0.0.1:0"]);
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
