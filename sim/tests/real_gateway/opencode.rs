//! A first day with a real coding agent: opencode, against a model on loopback that follows a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use pinfall::telegram::{CHAT, Media};
use serde_json::{Value, json};

use crate::cluster::{Cluster, eventually};

/// A grey JPEG of one pixel.
fn picture() -> Vec<u8> {
    let table = |class: &str| format!("ffc40014{class}01{}00", "00".repeat(15));
    let (steps, tables) = ("01".repeat(64), table("00") + &table("10"));
    hex::decode(format!(
        "ffd8ffdb004300{steps}ffc0000b080001000101011100{tables}ffda0008010100003f003fffd9"
    ))
    .unwrap()
}

/// An OpenAI-compatible API. It notes what has happened to it.
#[derive(Clone, Default)]
struct Model(Arc<Mutex<Vec<&'static str>>>);

impl Model {
    fn start(&self) -> String {
        let (listener, model) = (
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(),
            self.clone(),
        );
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming() {
                let model = model.clone();
                thread::spawn(move || model.answer(stream.unwrap()));
            }
        });
        url
    }

    fn saw(&self, what: &str) {
        eventually(what, || {
            self.0.lock().unwrap().contains(&what).then_some(())
        });
    }

    fn answer(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(stream.try_clone().ok()?);
        let head: Vec<_> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .collect();
        let length = head.iter().find_map(|it| {
            it.to_lowercase()
                .strip_prefix("content-length: ")?
                .parse()
                .ok()
        })?;
        let request: Value = serde_json::from_reader((&mut reader).take(length)).ok()?;
        let (history, last) = (
            request["messages"].to_string(),
            request["messages"].as_array()?.last()?,
        );
        let asks = |words| last["content"].to_string().contains(words);
        let words = |text: &str| (json!({"content": text}), "stop");
        stream
            .write_all(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n",
            )
            .ok()?;
        let (delta, finish) = if request["tools"].is_null() {
            words("A title")
        } else if last["role"] == "tool" {
            words(&format!(
                "**Done.** It printed:\n```\n{}\n```",
                last["content"].as_str()?.trim()
            ))
        } else if asks("Note the colour") && asks("data:image/jpeg;base64,/9j/")
            || asks("Run it again")
        {
            let arguments =
                json!({"command": "echo grey | tee -a colour.txt", "description": "Notes it"})
                    .to_string();
            let function = json!({"name": "bash", "arguments": arguments});
            let call = json!({"index": 0, "id": format!("call-{}", history.len()), "type": "function", "function": function});
            (json!({"tool_calls": [call]}), "tool_calls")
        } else if asks("What did I send") && history.contains("Note the colour") {
            words("You sent a grey photo.")
        } else if asks("Summarise") && asks("the minutes of the meeting") {
            words("They are minutes.")
        } else if asks("Think for ever") {
            self.0.lock().unwrap().push("the long turn");
            drop(reader.read(&mut [0]));
            self.0.lock().unwrap().push("its end");
            return None;
        } else {
            words(&format!("Unexpected: {last}"))
        };
        for (delta, finish) in [(delta, None), (json!({}), Some(finish))] {
            let chunk = json!({"id": "1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
            write!(stream, "data: {chunk}\n\n").ok()?;
        }
        stream.write_all(b"data: [DONE]\n\n").ok()
    }
}

#[test]
#[ignore = "ci/opencode.sh installs opencode, and runs this with no network but loopback"]
fn a_first_day_with_opencode() {
    let opencode = env::var("PINFALL_TEST_OPENCODE").expect("ci/opencode.sh names the program");
    let (cluster, model) = (Cluster::new(), Model::default());
    let telegram = &cluster.telegram;
    let mock =
        json!({"attachment": true, "modalities": {"input": ["text", "image"], "output": ["text"]}});
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": model.start(), "apiKey": "none"},
        "models": {"mock": mock},
    });
    let settings = json!({"provider": {"local": provider}, "enabled_providers": ["local"], "model": "local/mock"});
    let settings = format!("OPENCODE_CONFIG_CONTENT={settings}");
    let home = format!("HOME={}", cluster.path("home").display());
    let path = format!("PATH={}", env::var("PATH").unwrap());
    let agent = [
        "--acp",
        "env",
        "-i",
        &home,
        &path,
        &settings,
        "OPENCODE_DISABLE_MODELS_FETCH=1",
    ];
    // From here on it is the manual's command.
    let agent = [
        &agent[..],
        &[
            r#"OPENCODE_PERMISSION={"bash":"ask","edit":"ask"}"#,
            &opencode,
            "acp",
        ],
    ]
    .concat();

    let node = cluster
        .pair("a", &agent, |code| telegram.say_in_general(code))
        .unpaced();
    let process = node.start();
    telegram.say_in_general("/new paint");
    let topic = eventually("a topic", || {
        telegram.with(|it| it.topics(CHAT).next().map(|(id, _)| id))
    });

    telegram.attach(topic, "Note the colour", Media::Photo, picture());
    telegram.await_text(topic, "echo grey | tee -a colour.txt");
    assert!(!cluster.path("work/paint/colour.txt").exists());
    telegram.press();
    telegram.await_text(topic, "Done. It printed:\ngrey");
    telegram.await_text(topic, "✓ Allow once");

    // The node is killed while a second request for permission shows.
    telegram.say(topic, "Run it again");
    eventually("buttons", || telegram.keyboard());
    drop(process);
    let process = node.start();
    telegram.await_text(topic, "Interrupted");
    eventually("the buttons to go", || {
        telegram.keyboard().is_none().then_some(())
    });
    telegram.say(topic, "/continue");
    telegram.say(topic, "What did I send?");
    telegram.await_text(topic, "You sent a grey photo.");

    telegram.say(topic, "Think for ever");
    model.saw("the long turn");
    let minutes = b"These are the minutes of the meeting.".to_vec();
    telegram.attach(
        topic,
        "Summarise",
        Media::Document("minutes.txt".into()),
        minutes,
    );
    telegram.say(topic, "/stop");
    telegram.await_text(topic, "Still queued: “Summarise”.");
    telegram.await_text(topic, "Stopped: /stop");
    model.saw("its end");
    telegram.await_text(topic, "They are minutes.");

    process.stop();
    let shown = telegram.shown(topic);
    println!("{}", shown.join("\n---\n"));
    assert!(
        !shown
            .iter()
            .any(|it| it.contains("Afresh") || it.contains("Unexpected"))
    );
    assert_eq!(
        fs::read_to_string(cluster.path("work/paint/colour.txt")).unwrap(),
        "grey\n"
    );
}
