//! One sound life of a session: it gets a topic, answers a message after asking a question, is
//! renamed, moves from b to a with a delivery in its hold, and closes.

use pinfall_gateway::agent::{Continuation, TurnEnd};
use pinfall_gateway::protocol::{Answer, Delivery, DrainPlan, DrainReport};
use serde_json::{Value, json};

use super::*;
use crate::ledger::{Fault, FaultId};
use crate::ledger::{FileChange, RequestId};
use crate::telegram::{self, CHAT, Event as Said, Posted, Service, USER, UserId};

const CHUNK_ONE: &str = "out:b0b5b0b50000000011111111111111110000000000000001:0/0";
const CHUNK_TWO: &str = "out:b0b5b0b50000000011111111111111110000000000000001:1/0";
pub const YES: &str =
    r#"{"answered":{"pick":{"choice":"yes","text":null},"provenance":"telegram"}}"#;

/// The user's message, which is update 1.
pub fn deploy() -> Mail {
    said("b0b5b0b50000000011111111111111110000000000000001", "deploy")
}

pub fn said(id: &'static str, text: &str) -> Mail {
    let origin = json!({"telegram": {"chat": CHAT, "message": 102, "user": USER}});
    let input = json!({"origin": origin, "text": text, "category": "message"});
    Mail { id, input }
}

/// The producer's delivery.
pub fn report() -> Mail {
    produced("cccccccccccccccccccccccccccccccc", "report")
}

pub fn produced(id: &'static str, text: &str) -> Mail {
    let input = json!({"origin": {"api": {"principal": "ci"}}, "text": text, "category": "result"});
    Mail { id, input }
}

pub fn delivery(mail: &Mail) -> Delivery {
    let text = &mail.input["text"];
    serde_json::from_value(json!({"session": "alpha", "id": mail.id, "text": text})).unwrap()
}

pub fn answer(mail: &Mail, state: &str, reply: Option<&str>) -> crate::ledger::Reply {
    let answer = json!({"session": SESSION, "id": mail.id, "state": state, "reply": reply});
    Ok(Response::Answer(
        serde_json::from_value::<Answer>(answer).unwrap(),
    ))
}

pub fn question() -> Value {
    json!({
        "title": "Ship?", "summary": "Now.", "subject": "release-42", "revision": 1,
        "choices": [{"id": "yes", "label": "Yes"}],
    })
}

pub fn continuation(outcome: &str) -> Option<Continuation> {
    Some(Continuation {
        decision: "d1".into(),
        outcome: serde_json::from_str(outcome).unwrap(),
        state: "asked".into(),
    })
}

pub fn words(text: &str, reply_to: Option<i64>) -> Content {
    Content::Message {
        message: MessageId(102),
        text: text.into(),
        reply_to: reply_to.map(MessageId),
    }
}

pub fn press(s: &mut Stage, from: UserId) {
    let press = Content::Press {
        callback: "1".into(),
        message: MessageId(104),
        data: "d:yes".into(),
        label: "Yes".into(),
    };
    s.update(from, press);
}

/// The mildest fault.
pub fn reset(s: &mut Stage) {
    let (id, fault) = (FaultId(1), Fault::Reset(A.node));
    s.event(Event::FaultBegan { id, fault });
}

pub fn resolve(s: &mut Stage, actor: UserId, sequence: u64) {
    s.authority(
        A,
        &format!(
            "INSERT OR REPLACE INTO resolutions VALUES ('d1', '{YES}', {actor}, {sequence}, 0);
            INSERT INTO audit VALUES (NULL, 'd1', 'resolve', '{actor}', 1, 1)"
        ),
    );
}

pub fn route(s: &mut Stage, number: u64) {
    s.authority(A, &format!("UPDATE journal SET session = $session, route = 'topic', lane = 'queue' WHERE sequence = {number}"));
}

pub fn rename(s: &mut Stage, by: Actor, name: &str, service: i64) {
    let (name, service): (Text, _) = (name.into(), MessageId(service));
    s.telegram(Said::TopicRenamed {
        by,
        chat: CHAT,
        topic: TOPIC,
        name: name.clone(),
        service,
    });
    let from = match by {
        Actor::User(user) => user,
        Actor::Bot { .. } => telegram::BOT,
    };
    s.update(
        from,
        Content::Service {
            message: service,
            kind: Service::TopicRenamed { name },
        },
    );
}

pub fn create_topic(s: &mut Stage, name: &str, topic: i64) {
    let call = s.call(A, Method::CreateForumTopic, |call| {
        call.text = Some(name.into())
    });
    let (by, topic, name) = (bot(&call), telegram::TopicId(topic), name.into());
    s.telegram(Said::TopicCreated {
        by,
        chat: CHAT,
        topic,
        name,
    });
    s.answer_call(call, telegram::Answer::Ok);
}

pub fn claim(s: &mut Stage, nonce: &str) {
    s.authority(A, &format!("INSERT INTO claims VALUES ('{nonce}', $session, 'a', $chat, 1, 'alpha {nonce}', 0, 'open', NULL)"));
}

fn send_part(s: &mut Stage, part: i64, message: Posted) {
    let id = message.id;
    s.authority(A, &format!("INSERT INTO decision_parts VALUES ('d1', $chat, {part}, 0, 'digest', 'intent', NULL, NULL)"));
    s.send(&format!("part:d1:{CHAT}:{part}/0"), message);
    s.authority(
        A,
        &format!("UPDATE decision_parts SET state = 'sent', message = {id} WHERE part = {part}"),
    );
}

fn claim_chunk(s: &mut Stage, chunk: i64) {
    s.local(
        B,
        &format!("UPDATE outbox SET state = 'sending' WHERE chunk = {chunk}"),
    );
}

fn send_chunk(s: &mut Stage, chunk: i64, key: &str, text: &str) {
    claim_chunk(s, chunk);
    s.send(key, message(105 + chunk, text));
    s.local(
        B,
        &format!(
            "UPDATE outbox SET state = 'sent', message = {} WHERE chunk = {chunk}",
            105 + chunk
        ),
    );
}

/// The drain is the only request that waits across beats.
pub fn drain(s: &Stage) -> RequestId {
    let mut events = s.ledger.entries().iter().map(|entry| &entry.event);
    let drain = events.find_map(|event| match event {
        Event::Requested { id, request, .. }
            if matches!(**request, Request::Operator(Command::Drain(_))) =>
        {
            Some(*id)
        }
        _ => None,
    });
    drain.unwrap()
}

type Beat = (&'static str, fn(&mut Stage));

const BEATS: &[Beat] = &[
    ("start", |s| {
        s.event(Event::Booted(A));
        s.event(Event::Booted(B));
        s.authority(
            A,
            "INSERT INTO identity VALUES (1, '1111111111111111', 7, NULL, 0, NULL);
            INSERT INTO nodes VALUES ('a', 0, 'run-a', 'a:1', 'serving', 1, 1, 9, 0, 0, '', 0, 0),
                                     ('b', 1, 'run-b', 'b:1', 'serving', 1, 1, 9, 0, 0, '', 0, 0)",
        );
        s.authority(
            A,
            "INSERT INTO lease VALUES (1, 'a', 'run-a', 'a:1', 'first-secret', 1, 0, 0, NULL)",
        );
        s.call(A, Method::GetUpdates, |_| {});
    }),
    ("set menu", |s| {
        let call = s.call(A, Method::SetMyCommands, |_| {});
        s.answer_call(call, telegram::Answer::Ok);
    }),
    ("open", |s| {
        s.authority(
            B,
            "INSERT INTO sessions (session, name, incarnation, owner, client, title)
            VALUES ($session, 'alpha', 1, 'b', 'editor', 'alpha n1')",
        );
        s.local(
            B,
            "INSERT INTO mailboxes VALUES ($session, 1, 'open', NULL, 0, 1, 0, 0, 0, NULL, 0)",
        );
    }),
    ("claim", |s| claim(s, "n1")),
    ("create", |s| {
        s.issue("claim:n1/0");
        create_topic(s, "alpha n1", TOPIC.0);
    }),
    ("record topic", |s| {
        s.record("claim:n1/0", "state = 'succeeded', result = 100");
        s.revise(A, "UPDATE claims SET state = 'done';
            INSERT INTO topics (record, session, version, chat, topic, binding, origin, nonce, created_at,
                epoch, lifecycle, retired, title_owner)
            VALUES ('r1', $session, 1, $chat, 100, 1, 'gateway', 'n1', 0, 1, 'active', 0, 'gateway')");
    }),
    ("send header", |s| {
        s.send("header:r1/0", message(101, "Session alpha.1"));
        s.revise(A, "UPDATE topics SET header = 'sent', header_message = 101");
    }),
    ("pin header", |s| {
        let call = s.call(A, Method::PinChatMessage, |call| {
            call.message = Some(MessageId(101))
        });
        s.telegram(Said::MessagePinned {
            by: bot(&call),
            place: PLACE,
            message: MessageId(101),
        });
    }),
    ("mark header", |s| {
        s.revise(A, "UPDATE topics SET header = 'pinned'")
    }),
    ("say", |s| s.update(USER, words("deploy", None))),
    ("journal", |s| s.journal(A, 1)),
    ("confirm", |s| s.confirm(1)),
    ("route", |s| route(s, 1)),
    ("pin", |s| s.receipt(B, &deploy(), "pinned", json!({}))),
    ("admit", |s| s.admit(B, &deploy(), 1, "")),
    ("link", |s| s.receipt(B, &deploy(), "queued", json!({}))),
    ("settle", |s| s.settle(1, "custody")),
    ("start turn", |s| {
        s.local(B, "UPDATE admissions SET state = 'started'")
    }),
    ("invoke", |s| s.invoke(B, 1, &deploy(), None)),
    ("park", |s| {
        let question = serde_json::from_value(question()).unwrap();
        s.agent_returns(TurnEnd::Ask {
            live: false,
            question,
            state: "asked".into(),
        });
        s.local(B, "UPDATE admissions SET state = 'parked', decision = 'd1'");
    }),
    ("store question", |s| {
        let request = json!({"question": question()});
        s.authority(B, &format!("INSERT INTO decisions (decision, session, request) VALUES ('d1', $session, '{request}');
            INSERT INTO audit VALUES (NULL, 'd1', 'create', 'b', 1, 1)"));
    }),
    ("render", |s| {
        s.authority(A, r#"UPDATE decisions SET recipients = '[{"chat": $chat, "topic": 100}]', parts = '["[1/2] Ship?", "[2/2] Now."]';
            INSERT INTO decision_buttons VALUES ('d:yes', 'd1', 'yes')"#);
    }),
    ("first part", |s| {
        send_part(s, 0, message(103, "[1/2] Ship?"))
    }),
    ("last part", |s| {
        let buttons = vec![vec![telegram::Button {
            label: "Yes".into(),
            data: "d:yes".into(),
        }]];
        send_part(
            s,
            1,
            Posted {
                buttons,
                ..message(104, "[2/2] Now.")
            },
        );
        s.authority(
            A,
            "INSERT INTO decision_keyboards (decision, chat, message) VALUES ('d1', $chat, 104)",
        );
    }),
    ("press", |s| {
        press(s, USER);
        s.journal(A, 2);
        s.confirm(2);
    }),
    ("resolve", |s| resolve(s, USER, 2)),
    ("settle press", |s| s.settle(2, "answered")),
    ("clear buttons", |s| {
        let call = s.call(A, Method::EditMessageReplyMarkup, |call| {
            call.message = Some(MessageId(104))
        });
        s.telegram(Said::MessageEdited {
            by: bot(&call),
            message: Arc::new(message(104, "[2/2] Now.\n\n✓ Yes")),
        });
        s.authority(A, "UPDATE decision_keyboards SET attempts = 1, cleared = 1");
    }),
    ("resume", |s| {
        s.local(B, "UPDATE admissions SET state = 'started'")
    }),
    ("continue", |s| s.invoke(B, 1, &deploy(), continuation(YES))),
    ("reply", |s| {
        s.agent_returns(TurnEnd::Reply {
            text: "It has shipped.".into(),
        })
    }),
    ("finish", |s| {
        s.local(B, r#"UPDATE admissions SET state = 'terminal', result = '{"reply":{"text":"It has shipped."}}'"#);
    }),
    ("publish", |s| {
        s.receipt(B, &deploy(), "settled", json!({"reply": "It has shipped."}))
    }),
    ("enqueue", |s| {
        let id = deploy().id;
        s.local(B, &format!("INSERT INTO outbox (session, sequence, delivery, chunk, kind, text, binding, state)
            VALUES ($session, 1, '{id}', 0, 'reply', 'It has', 1, 'pending'),
                   ($session, 2, '{id}', 1, 'reply', 'shipped.', 1, 'pending')"));
    }),
    ("first chunk", |s| send_chunk(s, 0, CHUNK_ONE, "It has")),
    ("last chunk", |s| send_chunk(s, 1, CHUNK_TWO, "shipped.")),
    ("rename", |s| {
        rename(s, Actor::User(USER), "Releases", 107);
        s.journal(A, 3);
        s.confirm(3);
        s.revise(
            A,
            "UPDATE topics SET title = 'Releases', title_owner = 'user'",
        );
        s.settle(3, "service");
    }),
    ("drain", |s| {
        s.request(B, Request::Operator(Command::Drain(DrainPlan::default())));
        s.authority(B, "UPDATE nodes SET state = 'relocating' WHERE node = 'b'");
        s.authority(
            B,
            "INSERT INTO moves VALUES ('m1', $session, 'b', 'a', 1, 0, NULL, 'open', 0, 0)",
        );
    }),
    ("set deadline", |s| {
        s.authority(B, "UPDATE moves SET deadline = 30000")
    }),
    ("seal", |s| {
        s.local(B, "UPDATE mailboxes SET fence = 'sealed', move = 'm1'")
    }),
    ("hold", |s| {
        let asked = s.request(B, Request::Deliver(delivery(&report())));
        hold(s, B);
        s.answer(asked, answer(&report(), "held", None));
        s.local(B, "UPDATE mailboxes SET cutover = 1");
    }),
    ("stage", |s| {
        s.local(
            A,
            "INSERT INTO staging VALUES ('m1', 'hold', $session, 1, 1, 0, 1)",
        )
    }),
    ("commit move", |s| {
        s.revise(
            A,
            "UPDATE moves SET phase = 'committed'; UPDATE topics SET epoch = 2;
            UPDATE sessions SET owner = 'a', generation = 2, fence = 2",
        );
    }),
    ("install rows", |s| install(s, "sent")),
    ("install hold", |s| hold(s, A)),
    ("install receipts", |s| {
        s.receipt(A, &deploy(), "settled", json!({"reply": "It has shipped."}))
    }),
    ("open fence", |s| {
        s.local(
            A,
            "UPDATE mailboxes SET fence = 'open'; DELETE FROM staging",
        )
    }),
    ("admit hold", |s| {
        s.receipt(A, &report(), "pinned", json!({}));
        s.admit(A, &report(), 2, "");
        s.receipt(A, &report(), "queued", json!({}));
        s.local(A, "DELETE FROM hold");
    }),
    ("activate", |s| {
        s.authority(A, "UPDATE moves SET activated = 1")
    }),
    ("purge", |s| {
        s.local(
            B,
            "DELETE FROM admissions; DELETE FROM outbox; DELETE FROM hold;
            UPDATE mailboxes SET fence = 'gone', generation = 2",
        );
        s.file(B, &deploy(), FileChange::Removed);
    }),
    ("drained", |s| {
        s.authority(B, "UPDATE nodes SET state = 'relocated' WHERE node = 'b'");
        s.answer(
            drain(s),
            Ok(Response::Drained(DrainReport {
                blocked: None,
                moves: Vec::new(),
            })),
        );
    }),
    ("run report", |s| {
        s.local(
            A,
            "UPDATE admissions SET state = 'started' WHERE sequence = 2",
        );
        s.invoke(A, 2, &report(), None);
        s.agent_returns(TurnEnd::Reply {
            text: "Read.".into(),
        });
        s.local(A, r#"UPDATE admissions SET state = 'terminal', result = '{"reply":{"text":"Read."}}' WHERE sequence = 2"#);
        s.receipt(A, &report(), "settled", json!({"reply": "Read."}));
        let asked = s.request(A, Request::Deliver(delivery(&report())));
        s.answer(asked, answer(&report(), "settled", Some("Read.")));
    }),
    ("archive", archive),
    ("close topic", |s| {
        let call = s.call(A, Method::CloseForumTopic, |_| {});
        s.telegram(Said::TopicClosed {
            by: bot(&call),
            chat: CHAT,
            topic: TOPIC,
        });
    }),
    ("settle job", |s| {
        s.revise(
            A,
            "UPDATE archive_jobs SET state = 'settled'; UPDATE topics SET lifecycle = 'inactive'",
        );
    }),
];

fn hold(s: &mut Stage, on: Boot) {
    let Mail { id, input } = report();
    s.local(
        on,
        &format!("INSERT INTO hold VALUES ($session, 1, '{id}', 'digest', '{input}')"),
    );
}

/// Copies b's rows to a, with the last chunk in the given state.
pub fn install(s: &mut Stage, last_chunk: &str) {
    let Mail { id, input } = deploy();
    s.local(A, &format!(r#"INSERT INTO mailboxes VALUES ($session, 2, 'installing', 'm1', 0, 1, 0, 0, 0, NULL, 0);
        INSERT INTO admissions VALUES ($session, 1, 'deliver:{id}', '{id}', 'digest', '{input}', NULL,
            'terminal', 'd1', NULL, '{{"reply":{{"text":"It has shipped."}}}}');
        INSERT INTO outbox VALUES ($session, 1, '{id}', 0, 'reply', 'It has', 1, 'sent', 0, 105, NULL, NULL, NULL),
            ($session, 2, '{id}', 1, 'reply', 'shipped.', 1, '{last_chunk}', 0, 106, NULL, NULL, NULL)"#));
}

pub fn archive(s: &mut Stage) {
    s.request(
        A,
        Request::Operator(Command::Close {
            session: "alpha".into(),
        }),
    );
    s.revise(A, "UPDATE sessions SET closed = 1, fence = fence + 1;
        UPDATE topics SET lifecycle = 'archive-pending';
        INSERT INTO archive_jobs VALUES ('r1', $session, $chat, 100, 'session-closed', 'operator', 3, 'pending', 0, NULL)");
}

pub fn whole() -> Stage {
    resume(Stage::new(), "start")
}

/// Plays the story from a beat to its end.
pub fn resume(mut stage: Stage, beat: &str) -> Stage {
    BEATS[position(beat)..]
        .iter()
        .for_each(|(_, play)| play(&mut stage));
    stage
}

/// The story up to, but not including, a beat.
pub fn before(beat: &str) -> Stage {
    between(Stage::new(), "start", beat)
}

/// Plays the story from one beat up to, but not including, another.
pub fn between(mut stage: Stage, first: &str, beat: &str) -> Stage {
    BEATS[position(first)..position(beat)]
        .iter()
        .for_each(|(_, play)| play(&mut stage));
    stage
}

/// The story with one beat left out, up to and including a later one.
pub fn skipping(skipped: &str, through: &str) -> Stage {
    let mut stage = before(skipped);
    let rest = &BEATS[position(skipped) + 1..=position(through)];
    rest.iter().for_each(|(_, play)| play(&mut stage));
    stage
}

pub fn play(stage: &mut Stage, beat: &str) {
    BEATS[position(beat)].1(stage);
}

fn position(beat: &str) -> usize {
    let position = BEATS.iter().position(|(name, _)| *name == beat);
    position.unwrap_or_else(|| panic!("the story has no beat `{beat}`"))
}
