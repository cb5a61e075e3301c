//! Scenarios for a bot: a small one that is this very test program, and the example that needs no library.

use pinfall::telegram::{PRIVATE_CHAT, TOKEN};
use serde_json::json;

use crate::{Outcome, Workdir, serving::call};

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
    format!("{program} --ignored --exact bots::echo_bot --nocapture")
}

fn scenario(duration: &str, steps: &str) -> Workdir {
    let cluster = r#"{ nodes = ["b"], sessions = { private = "b", alpha = "b" } }"#;
    let text = format!("duration = \"{duration}\"\ncluster = {cluster}\nstep = [\n{steps}\n]");
    Workdir::with("s.toml", &text)
}

fn trial(duration: &str, variables: &str, steps: &str) -> Outcome {
    let flags = "--json -";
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
fn a_reset_takes_the_call_that_it_meets_and_a_call_under_way_outlives_its_bot() {
    let reset = r#"{ when = "before:send-message", reset = { node = "b" } }"#;
    trial("1s", "", &format!("{TEA}, {reset}"))
        .exits(1)
        .says("never answered");
    let cut = r#"{ name = "cut", when = "before:send-message", partition = { between = [["b"], ["telegram"]], for = "500ms" } }"#;
    let crash = r#"{ after = "cut", delay = "100ms", crash = { node = "b" } }"#;
    trial("3s", "", &format!("{TEA}, {cut}, {crash}"))
        .exits(1)
        .says("answered by start 1 and 2");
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
fn the_scenarios_clock_starts_at_the_first_poll() {
    let command = format!(
        r#"pinfall telegram s.toml --json - -- /bin/sh -c "/bin/sleep 100; exec {}""#,
        bot_command()
    );
    let report = scenario("1s", &crash("after:send-message"))
        .run(&command)
        .exits(1)
        .json();
    let answers = &report["messages"][0]["answers"];
    assert_eq!(
        [0, 1].map(|it| answers[it]["at_seconds"].as_f64().unwrap().round()),
        [100.0, 200.0]
    );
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
        { at = "0s", say = { session = "alpha", text = "dice" } },
        { when = "after:pin-chat-message", crash = { node = "here" } },
        { at = "0s", press = { session = "alpha", choice = "Less" } },
        { at = "0s", drop-updates = {} },
        { at = "0s", say = { session = "alpha", text = "gone" } },"#;
    trial("1s", "", steps)
        .exits(3)
        .says("not yet answered: \"dice\"")
        .says("step 2 never fired")
        .says("step 3 never fired")
        .says("excused, since a fault took it: \"gone\"")
        .says("the bot called \"sendDice\", which the model lacks");
}

#[test]
fn an_answer_must_contain_what_its_step_says_even_in_a_sweep() {
    let step = |words| {
        format!(
            r#"{{ at = "0s", say = {{ session = "alpha", text = "tea" }}, expect = {{ contains = "{words}", replies = [1, 2] }} }}"#
        )
    };
    let sweep = |words| {
        scenario("1s", &step(words)).run(&format!("pinfall sweep s.toml -- {}", bot_command()))
    };
    sweep("echo tea").exits(0).says("10 tried, 0 left");
    sweep("coffee")
        .exits(1)
        .says(r#"answered "echo tea", without "coffee""#);
}

#[test]
fn a_sweep_finds_the_lost_message_and_its_commands_replay_and_shrink_it() {
    let steps = format!(r#"{TEA}, {{ at = "3s", say = {{ session = "alpha", text = "cake" }} }}"#);
    let (workdir, secret) = (
        scenario("5s", &steps),
        "123456:a-token-of-the-users-own-0123456789",
    );
    let swept = workdir
        .run(&format!(
            "pinfall sweep s.toml --json - -- /usr/bin/env CONFIRM=first OWN={secret} {}",
            bot_command()
        ))
        .exits(1)
        .says("it came back in 4 of 4 reruns");
    assert!(!format!("{}{}", swept.stdout, swept.stderr).contains(secret));
    let failure = swept.json()["failures"][0].take();
    workdir
        .run(failure["replay"].as_str().unwrap())
        .exits(1)
        .says("never answered");
    workdir
        .run(failure["shrink"].as_str().unwrap())
        .exits(0)
        .says("to 2 steps");
    workdir.run("pinfall check --bot shrunk.toml").exits(0);
}

#[test]
fn a_bot_that_stores_before_it_confirms_passes_and_one_that_charges_twice_fails() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/bot");
    let run = |arguments: &str, flag: &str| {
        let (workdir, example) = (Workdir::new(), shlex::try_quote(example).unwrap());
        workdir.run_programs(&format!(
            "cp {example}/* . && grep -v traffic chaos.toml >idle.toml && \
             python=$(python3 -c 'import sys; print(sys.executable)') && \
             pinfall {arguments} --check \"$python careful.py --check\" -- \"$python\" careful.py {flag}"
        ))
    };
    run("sweep order.toml --from 500ms", "")
        .exits(0)
        .says(" 0 left");
    run("run chaos.toml --seeds 4", "")
        .exits(0)
        .says("40 messages: 40 answered");
    // Some of these plans are cut down to faults alone.
    run("explore chaos.toml --runs 10 --seed 1", "").exits(0);
    run("explore idle.toml --runs 1", "")
        .exits(3)
        .says("no message reached the bot");
    run(
        "sweep order.toml --from 500ms --fail-fast",
        "--charge-apart",
    )
    .exits(1)
    .says("was charged twice");
}

#[test]
fn a_bot_that_only_knows_the_real_address_is_served_and_a_full_disk_reaches_it() {
    let workdir = scenario(
        "2s",
        &format!(
            r#"{TEA}, {{ at = "0s", disk = {{ target = "b", fault = "full", for = "1s" }} }}"#
        ),
    );
    workdir.write("log", "the user's own");
    workdir.run_programs("pinfall telegram s.toml --check 'grep -q \"own.*tea\" log && grep -q \"Heard tea\" $PINFALL_CHAT && grep -q ENOSPC' -- node $PROGRAMS/bot.mjs").exits(0);
    assert_eq!(workdir.read("log"), "the user's own");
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
    workdir.write(
        "drain.toml",
        "cluster.nodes = ['a']\nstep = [{ at = '1s', drain.node = 'a' }]",
    );
    workdir
        .run("pinfall sweep s.toml -- bot")
        .exits(2)
        .says("cannot start \"bot\"");
    for (arguments, cause) in [
        ("s.toml", "<COMMAND>"),
        ("-- bot", "<SCENARIO>"),
        ("two.toml -- bot", "`cluster.nodes` takes one name"),
        ("s.toml -- bot", "cannot start \"bot\""),
        ("s.toml --json no/r.json -- bot", "cannot write no/r.json"),
        ("s.toml -- /bin/sh -c 'exit 7'", "exit status: 7"),
        (
            "s.toml --patience 59s -- /bin/sleep 999",
            "never polled within 1m",
        ),
        (
            "s.toml --hang-after 200ms -- /bin/sh -c 'while :; do :; done'",
            "without waiting for anything",
        ),
        ("drain.toml -- bot", "unknown key `drain`"),
    ] {
        let command = format!("pinfall telegram {arguments}");
        workdir.run(&command).exits(2).says(cause);
    }
}
