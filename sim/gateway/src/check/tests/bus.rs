use super::*;
use crate::telegram::{Answer, Event as Said, USER, UpdateId};

const B_TAKES_THE_LEASE: &str =
    "UPDATE lease SET holder = 'b', run = 'run-b', secret = 'second-secret'";

#[test]
fn single_writer_two_holders_of_one_epoch() {
    let mut s = before("open");
    s.wait(9);
    s.authority(B, B_TAKES_THE_LEASE);
    assert_breaks(&s, SingleWriter, "already held epoch 1");
}

#[test]
fn single_writer_a_live_leader_is_displaced() {
    let mut s = before("open");
    s.wait(7);
    s.authority(B, &format!("{B_TAKES_THE_LEASE}, epoch = 2"));
    assert_breaks(&s, SingleWriter, "took the lease only");
}

#[test]
fn single_writer_a_deposed_leader_writes() {
    let mut s = before("journal");
    reset(&mut s);
    s.wait(9);
    s.authority(B, &format!("{B_TAKES_THE_LEASE}, epoch = 2"));
    assert_safe(&s);
    s.journal(A, 1);
    assert_breaks(&s, SingleWriter, "a wrote the journal");
}

#[test]
fn single_writer_a_follower_calls_telegram() {
    let mut s = before("open");
    s.call(B, Method::GetUpdates, |_| {});
    assert_breaks(&s, SingleWriter, "b called getUpdates");
}

#[test]
fn no_lost_update_confirmed_before_it_is_journaled() {
    assert_breaks(
        &skipping("journal", "confirm"),
        NoLostUpdate,
        "not in the journal",
    );
}

#[test]
fn no_lost_update_excuses_an_id_restart_for_one_poll_only() {
    for polls in [1, 2] {
        let mut s = before("confirm");
        let (call, caller) = (CallId(0), telegram::Caller::Client(A.number));
        s.telegram(Said::UpdatesDelivered {
            call,
            caller,
            updates: vec![Serial(1)],
            repeated: 0,
        });
        s.telegram(Said::IdsRestarted {
            from: UpdateId(502),
            to: UpdateId(499),
        });
        s.update(USER, words("swallowed", None));
        let sent =
            (0..polls).map(|_| s.call(A, Method::GetUpdates, |call| call.offset = Some(502)));
        let call = sent.collect::<Vec<_>>()[polls - 1].id;
        let why = telegram::Deletion::Offset {
            call,
            caller,
            offset: 502,
        };
        s.telegram(Said::UpdatesDeleted {
            updates: vec![Serial(2)],
            why,
        });
        match polls {
            1 => assert_safe(&s),
            _ => assert_breaks(&s, NoLostUpdate, "not in the journal"),
        }
    }
}

#[test]
fn no_lost_update_settled_before_its_session_has_it() {
    let mut s = before("pin");
    s.settle(1, "custody");
    assert_breaks(&s, NoLostUpdate, "no durable receipt");
}

#[test]
fn stable_binding_grace_without_a_detach() {
    let mut s = before("say");
    s.revise(A, "UPDATE topics SET lifecycle = 'grace'");
    assert_breaks(&s, StableBinding, "not detached");
}

#[test]
fn stable_binding_grace_is_cut_short() {
    let mut s = before("say");
    s.request(
        A,
        Request::Detach {
            session: "alpha".into(),
        },
    );
    s.revise(
        A,
        "UPDATE sessions SET client = NULL; UPDATE topics SET lifecycle = 'grace'",
    );
    assert_stalls(&s, ArchiveConverges, "grace has not ended");
    s.wait(59);
    s.revise(A, "UPDATE sessions SET closed = 1");
    assert_breaks(&s, StableBinding, "grace has not run out");
}

#[test]
fn stopped_stays_stopped_until_connect() {
    for connects in [false, true] {
        let mut s = before("open");
        let stop = s.request(B, Request::Operator(Command::Disconnect));
        s.answer(stop, Ok(Response::Done));
        s.wait(3);
        if connects {
            s.request(B, Request::Operator(Command::Connect));
        }
        s.authority(A, "UPDATE nodes SET registration = 1 WHERE node = 'b'");
        match connects {
            true => assert_safe(&s),
            false => assert_breaks(&s, StoppedStaysStopped, "b registered"),
        }
    }
}

#[test]
fn retry_after_honoured_until_the_wait_is_over() {
    for waited in [9, 10] {
        let mut s = before("pin header");
        let until = s.now.as_millis() + 10_000;
        s.authority(
            A,
            &format!("INSERT INTO chat_waits VALUES ($chat, 10, 1, {until})"),
        );
        s.authority(A, "DELETE FROM chat_waits");
        s.wait(waited);
        play(&mut s, "pin header");
        match waited {
            10 => assert_safe(&s),
            _ => assert_breaks(&s, RetryAfterHonoured, "into a wait of 10 s"),
        }
    }
}

#[test]
fn retry_after_honoured_a_wait_is_earned_or_not_stored() {
    assert_breaks(&flooded(None), RetryAfterHonoured, "rate limit");
    let injected = flooded(Some(telegram::ApiFault::Flood));
    assert_breaks(&injected, RetryAfterHonoured, "not stored");
}

fn flooded(fault: Option<telegram::ApiFault>) -> Stage {
    let mut s = before("send header");
    s.issue("header:r1/0");
    let call = s.call(A, Method::SendMessage, |call| {
        (call.text, call.fault) = (Some("Session".into()), fault);
    });
    let (description, retry_after) = ("Too Many Requests".into(), Some(Duration::from_secs(5)));
    s.answer_call(
        call,
        Answer::Error {
            status: 429,
            description,
            retry_after,
        },
    );
    s.record("header:r1/0", "state = 'retry-wait'");
    s
}

#[test]
fn eventual_drain_an_update_never_settles() {
    assert_stalls(
        &before("journal"),
        EventualDrain,
        "still in Telegram's queue",
    );
    assert_stalls(&before("route"), EventualDrain, "has not settled");
}

#[test]
fn eventual_drain_nobody_polls() {
    let mut s = whole();
    s.wait(40);
    s.event(Event::Healed);
    assert_stalls(&s, EventualDrain, "a leads, but does not poll");
}

#[test]
fn eventual_drain_two_nodes_poll() {
    let mut s = whole();
    reset(&mut s);
    s.wait(9);
    s.authority(B, &format!("{B_TAKES_THE_LEASE}, epoch = 2"));
    s.call(B, Method::GetUpdates, |_| {});
    s.call(A, Method::GetUpdates, |_| {});
    assert_stalls(&s, EventualDrain, "a polls as well");
}

#[test]
fn eventual_drain_work_is_repeated_for_ever() {
    let restless = |name, gap| {
        let mut s = whole();
        for _ in 0..10 {
            s.wait(gap);
            let (boot, after) = (A, false);
            s.event(Event::Operation { boot, name, after });
        }
        let owed = s.judge().obligations(&s.ledger);
        owed.iter().any(|owed| owed.message.contains("to rest"))
    };
    assert!(restless("finish-decision", 1));
    assert!(!restless("finish-decision", 0));
    assert!(!restless("finish-decision", 60));
    assert!(!restless("heartbeat", 1));
}

#[test]
fn retry_after_honoured_a_failing_call_is_hammered() {
    let tried = |seconds_apart| {
        let mut s = before("say");
        for _ in 0..6 {
            s.wait(seconds_apart);
            let call = s.call(A, Method::GetChat, |_| {});
            let (description, retry_after) = ("Bad Request".into(), None);
            s.answer_call(
                call,
                Answer::Error {
                    status: 400,
                    description,
                    retry_after,
                },
            );
        }
        s
    };
    assert_safe(&tried(1));
    assert_breaks(&tried(0), RetryAfterHonoured, "6 times in a second");
}

#[test]
fn old_data_goes_an_answered_update_keeps_its_text() {
    let mut s = whole();
    s.update(telegram::USER, words("more", None));
    s.hand_over(s.updates.len());
    let Update { id, json, .. } = &*s.updates[s.updates.len() - 1].clone();
    let insert = "INSERT INTO journal (update_id, digest, payload, state)";
    s.authority(
        A,
        &format!("{insert} VALUES ({id}, 'digest', '{json}', 'pending')"),
    );
    assert_breaks(&s, OldDataGoes, "keeps the text");
}
