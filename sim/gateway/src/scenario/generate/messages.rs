//! Episodes of users writing in topics.

use strum::VariantArray;

use super::{
    Story,
    aim::Activity,
    script::{Script, stranger},
};
use crate::scenario::{Action, action::*};
use crate::telegram::Form;

pub(super) const STORIES: &[Story] = &[
    (40, plain),
    (8, slow),
    (8, burst),
    (8, long_reply),
    (8, flaky),
    (3, failing),
    (2, silent),
    (4, from_stranger),
    (3, same_words_twice),
    (3, edited),
    (3, edited_while_waiting),
    (4, elsewhere),
    (2, beside_an_odd_update),
    (3, needless_command),
    (6, with_files),
    (6, stopped),
    (2, long_turn),
    (4, in_markdown),
    (4, remembered),
    (5, paste),
    (5, other_form),
];

fn plain(s: &mut Script) {
    s.say(None);
}

fn slow(s: &mut Script) {
    let agent = s.slow_turn(1, 8);
    s.say(agent);
}

fn burst(s: &mut Script) {
    for _ in 0..s.draw.number(2, 4) {
        s.say(None);
        s.wait_millis(0, 40);
    }
}

fn long_reply(s: &mut Script) {
    let reply_chars = Some(s.draw.pick(&[4096, 4097, 6000, 9000, 17_000]));
    let reply_newlines = s.draw.percent(25).then_some(1);
    s.say(Some(Agent {
        reply_chars,
        reply_newlines,
        ..Agent::default()
    }));
}

fn flaky(s: &mut Script) {
    let agent = s.flaky_turn();
    s.say(agent);
}

fn failing(s: &mut Script) {
    s.say(Some(Agent {
        fails: Some(AgentFailure::Permanent),
        ..Agent::default()
    }));
}

fn silent(s: &mut Script) {
    s.say(Some(Agent {
        reply_chars: Some(0),
        ..Agent::default()
    }));
}

fn paste(s: &mut Script) {
    let chars = Some(s.draw.pick(&[3000, 4096, 4996, 9000]));
    s.causes(&[Activity::Update, Activity::Turn, Activity::Reply]);
    s.add(Action::Say(Say {
        chars,
        ..s.message()
    }));
    if s.draw.percent(20) {
        s.wait_millis(500, 4000);
        let (session, text) = (s.session.clone(), s.unique("edit"));
        s.add(Action::Edit(Edit { session, text }));
    }
}

fn other_form(s: &mut Script) {
    let form = s.draw.pick(&Form::VARIANTS[1..]);
    s.causes(&[Activity::Update, Activity::Notice]);
    s.add(Action::Say(Say {
        form,
        ..s.message()
    }));
}

fn from_stranger(s: &mut Script) {
    s.causes(&[Activity::Update]);
    s.add(Action::Say(Say {
        from: stranger(),
        ..s.message()
    }));
}

fn same_words_twice(s: &mut Script) {
    let message = s.message();
    for _ in 0..2 {
        s.causes(&[Activity::Update, Activity::Turn, Activity::Reply]);
        s.add(Action::Say(message.clone()));
        s.wait_millis(0, 2000);
    }
}

fn edited(s: &mut Script) {
    let unchanged = s.draw.percent(30).then(|| s.unique("message"));
    s.say(None);
    s.wait_millis(50, 3000);
    s.causes(&[Activity::Update, Activity::Edit]);
    s.add(Action::Edit(Edit {
        session: s.session.clone(),
        text: unchanged.unwrap_or_else(|| s.unique("edit")),
    }));
}

fn edited_while_waiting(s: &mut Script) {
    slow(s);
    s.wait_millis(10, 500);
    edited(s);
}

fn elsewhere(s: &mut Script) {
    use Elsewhere::*;
    let place = s.draw.pick(&[Private, General, NewTopic, Group]);
    let start = s
        .draw
        .pick(&["lunch?", "@bot hello", "/help", "/help@other_bot"]);
    let from = (place != Private && s.draw.percent(20))
        .then(stranger)
        .flatten();
    let text = s.unique(start);
    s.causes(&[Activity::Update, Activity::Notice]);
    s.add(Action::Write(Write { place, text, from }));
}

fn beside_an_odd_update(s: &mut Script) {
    let json = s.draw.pick(&[
        r#"{"message":{"message_id":1,"date":1,"text":"no chat"}}"#,
        r#"{"callback_query":{"id":7}}"#,
        r#"{"kind_from_the_future":{"x":[1,2,3]}}"#,
    ]);
    s.add(Action::RawUpdate(RawUpdate { json: json.into() }));
    s.say(None);
}

pub(super) fn command(s: &mut Script, text: &str) {
    s.causes(&[Activity::Update, Activity::Notice]);
    s.add(Action::Say(Say {
        text: text.into(),
        ..s.message()
    }));
}

fn needless_command(s: &mut Script) {
    let text = s.draw.pick(&["/continue", "/stop", "/status", "/help"]);
    command(s, text);
}

fn with_files(s: &mut Script) {
    let form = s.draw.pick(&[Form::Photo, Form::File, Form::Album]);
    let text = if s.draw.percent(25) {
        String::new()
    } else {
        s.unique("caption")
    };
    s.causes(&[Activity::Update, Activity::File, Activity::Turn]);
    s.add(Action::Say(Say {
        form,
        text,
        ..s.message()
    }));
}

/// The `/stop` comes before the turn, during it, or as the next begins.
fn stopped(s: &mut Script) {
    for _ in 0..s.draw.number(1, 3) {
        let agent = s.slow_turn(1, 12);
        s.say(agent);
        s.wait_millis(0, 200);
    }
    for _ in 0..s.draw.pick(&[1, 1, 2]) {
        s.wait_millis(0, 3000);
        s.causes(&[Activity::Stop]);
        command(s, "/stop");
    }
}

fn long_turn(s: &mut Script) {
    let seconds = s.draw.number(36, 55).into();
    let agent = s.slow_turn(seconds, seconds);
    s.say(agent);
    s.wait_seconds(1, 5);
    command(s, "/status");
    s.wait_seconds(seconds - 6, seconds - 6);
    s.causes(&[Activity::Progress]);
}

fn in_markdown(s: &mut Script) {
    let reply_chars = Some(s.draw.pick(&[100, 6000, 9000, 20_000]));
    s.say(Some(Agent {
        reply_chars,
        markdown: true,
        ..Agent::default()
    }));
}

fn remembered(s: &mut Script) {
    for conversation in [Conversation::Loads, s.draw.pick(Conversation::VARIANTS)] {
        s.say(Some(Agent {
            conversation: Some(conversation),
            ..Agent::default()
        }));
        s.wait_seconds(0, 10);
    }
}
