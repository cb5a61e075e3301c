use pinfall_gateway::agent::{Continuation, Outcome};
use pinfall_gateway::protocol::{Blocked, DrainPlan, DrainReport, MoveEnding, MoveReport, Refused};
use serde_json::json;

use super::*;
use crate::check::Ending;
use crate::ledger::Reply;
use crate::telegram::Answer;

fn refused(refusal: Refusal) -> Reply {
    let detail = "no".into();
    Err(Refused { refusal, detail })
}

#[test]
fn requests_honoured_a_move_is_given_up_only_for_a_cause() {
    let abort = |cause: fn(&mut Stage)| {
        let mut s = before("seal");
        cause(&mut s);
        s.authority(B, "UPDATE moves SET phase = 'aborted'");
        s
    };
    assert_breaks(&abort(|_| {}), RequestsHonoured, "nothing stood in its way");
    assert_safe(&abort(reset));
    assert_safe(&abort(|s| s.wait(30)));
}

#[test]
fn requests_honoured_a_refusal_is_true() {
    let deliver = |refusal, cause: fn(&mut Stage)| {
        let mut s = before("say");
        cause(&mut s);
        let id = s.request(B, Request::Deliver(delivery(&report())));
        s.answer(id, refused(refusal));
        s
    };
    for refusal in [
        Refusal::InvalidParams,
        Refusal::SessionClosed,
        Refusal::StoreUnavailable,
    ] {
        assert_breaks(&deliver(refusal, |_| {}), RequestsHonoured, "without cause");
    }
    assert_safe(&deliver(Refusal::StoreUnavailable, reset));
    let closed = deliver(Refusal::SessionClosed, reset);
    assert_breaks(&closed, RequestsHonoured, "without cause");

    let mut s = before("seal");
    let (blocked, moves) = (Some(Blocked::RelocationDisabled), Vec::new());
    s.answer(
        drain(&s),
        Ok(Response::Drained(DrainReport { blocked, moves })),
    );
    assert_breaks(&s, RequestsHonoured, "blocked a drain");
}

#[test]
fn requests_honoured_a_drain_shares_the_deadline_only_of_one_under_way() {
    let ask_again = |state: &str| {
        let mut s = before("say");
        let request = || Request::Operator(Command::Drain(DrainPlan::default()));
        s.request(B, request());
        s.authority(B, "UPDATE nodes SET state = 'relocating' WHERE node = 'b'");
        s.authority(
            B,
            &format!("UPDATE nodes SET state = '{state}' WHERE node = 'b'"),
        );
        s.wait(15 * 60);
        let id = s.request(B, request());
        let (blocked, moves) = (Some(Blocked::DeadlineExceeded), Vec::new());
        s.answer(id, Ok(Response::Drained(DrainReport { blocked, moves })));
        s
    };
    assert_safe(&ask_again("relocating"));
    assert_breaks(&ask_again("serving"), RequestsHonoured, "blocked a drain");
}

#[test]
fn requests_honoured_a_wait_ends_with_its_delivery() {
    let wait = |mut s: Stage, seconds, reply| {
        let request = Request::Wait {
            session: SESSION.into(),
            id: report().id.into(),
            timeout: Duration::from_secs(20),
        };
        let id = s.request(A, request);
        s.wait(seconds);
        s.answer(id, reply);
        s
    };
    let (queued, ended) = (|| before("run report"), || before("archive"));
    let waiting = || answer(&report(), "queued", None);
    assert_safe(&wait(queued(), 20, waiting()));
    assert_breaks(&wait(queued(), 5, waiting()), RequestsHonoured, "early");
    assert_breaks(
        &wait(ended(), 20, waiting()),
        RequestsHonoured,
        "long after",
    );

    let mut upset = queued();
    reset(&mut upset);
    let denied = wait(upset, 0, refused(Refusal::NotFound));
    assert_breaks(&denied, RequestsHonoured, "denying");
}

#[test]
fn requests_honoured_an_ordinary_question_is_not_refused() {
    let mut s = before("store question");
    let refusal = continuation(r#""expired""#).map(|it| Continuation {
        outcome: Outcome::Refused {
            reason: "no".into(),
        },
        ..it
    });
    s.invoke(B, 1, &deploy(), refusal);
    assert_breaks(&s, RequestsHonoured, "an ordinary question");
}

#[test]
fn status_is_true_once_the_run_has_come_to_rest() {
    let broken_by = |change: fn(&mut serde_json::Value)| {
        let (mut status, mut s) = (
            json!({
                "node": "a", "state": "serving", "role": "leader", "safe_to_shutdown": false,
                "leader": "a", "epoch": 1, "sessions": [], "issues": [],
            }),
            whole(),
        );
        change(&mut status);
        s.event(Event::Healed);
        let mut judge = s.judge();
        while judge.ending(&s.ledger, s.now) != Ending::Over {
            s.wait(5);
            s.call(A, Method::GetUpdates, |_| {});
        }
        let id = s.request(A, Request::Operator(Command::Status));
        s.answer(
            id,
            Ok(Response::Status(serde_json::from_value(status).unwrap())),
        );
        judge.observe(&s.ledger);
        Vec::from_iter(judge.violations().iter().map(|it| it.message.clone())).concat()
    };
    assert_eq!(broken_by(|_| {}), "");
    assert!(broken_by(|it| it["leader"] = json!("b")).contains("who leads"));
    let alarm = |it: &mut serde_json::Value| {
        it["issues"] = json!([{"kind": "poll-failing", "subject": "polling", "detail": ""}]);
    };
    assert!(broken_by(alarm).contains("shows poll-failing"));
}

#[test]
fn requests_honoured_what_is_said_to_be_done_is_done() {
    let detach = |changes: bool, reply: Reply| {
        let (mut s, session) = (before("say"), "alpha".into());
        let id = s.request(A, Request::Detach { session });
        if changes {
            s.revise(A, "UPDATE sessions SET client = NULL, detachments = 1");
        }
        s.answer(id, reply);
        s
    };
    assert_safe(&detach(true, Ok(Response::Done)));
    let idle = detach(false, Ok(Response::Done));
    assert_breaks(&idle, RequestsHonoured, "do not show it");
    let unwilling = detach(false, refused(Refusal::SessionBusy));
    assert_breaks(&unwilling, RequestsHonoured, "nothing stood in the way");
}

#[test]
fn status_is_true_of_a_conflict() {
    let webhook = || {
        let mut s = before("say");
        let poll = s.call(A, Method::GetUpdates, |_| {});
        s.answer_call(poll, conflict("a webhook is active"));
        s
    };
    let recorded = |cause| {
        let mut s = webhook();
        s.authority(A, &format!("UPDATE lease SET trouble = '{cause}: 409'"));
        s
    };
    assert_safe(&recorded("a webhook is set"));
    assert_breaks(&recorded("a rival is running"), StatusIsTrue, "the cause");

    let mut s = webhook();
    s.wait(2);
    let status = json!({
        "node": "a", "state": "serving", "role": "leader", "safe_to_shutdown": false, "epoch": 1,
        "nodes": [{"node": "a", "state": "serving", "role": "leader"}], "sessions": [], "issues": [],
    });
    let id = s.request(A, Request::Operator(Command::Status));
    s.answer(
        id,
        Ok(Response::Status(serde_json::from_value(status).unwrap())),
    );
    assert_breaks(&s, StatusIsTrue, "does not show conflict");
}

#[test]
fn status_is_true_in_the_chat() {
    let answered = |doing: &str, queued: &str| {
        let mut s = before("start turn");
        s.authority(A, "UPDATE journal SET awaited = 1");
        let id = format!("{}2", deploy().id.strip_suffix('1').unwrap());
        s.local(B, &format!("INSERT INTO outbox (session, sequence, delivery, chunk, kind, text, binding, state)
            VALUES ($session, 1, '{id}', 0, 'notice', '[notice] Status: {doing}\n{queued}\nGo on.', 1, 'pending')"));
        s
    };
    let (idle, listed) = ("No turn is running.", "Still queued: “deploy”.");
    assert_safe(&answered(idle, listed));
    assert_breaks(&answered("At work.", listed), StatusIsTrue, "is doing");
    let forgetful = answered(idle, "Nothing else is queued.");
    assert_breaks(&forgetful, StatusIsTrue, "what is queued");
    assert_stalls(&skipping("set menu", "open"), StatusIsTrue, "menu");
}

#[test]
fn requests_honoured_a_blank_delivery_is_not_admitted_and_a_retry_is_not_withheld() {
    let mut s = before("say");
    s.admit(B, &produced(report().id, " "), 1, "");
    assert_breaks(&s, RequestsHonoured, "is blank");

    let mut s = before("publish");
    s.write_receipt(B, &deploy(), "failed", json!({"retry": "declined"}));
    assert_breaks(&s, RequestsHonoured, "withheld the retry");
}

#[test]
fn status_is_true_of_missing_rights() {
    let refused_twice = |is_noted| {
        let mut s = before("pin header");
        for first in [true, false] {
            let call = s.call(A, Method::PinChatMessage, |_| {});
            let (status, description) = (400, "not enough rights".into());
            s.answer_call(
                call,
                Answer::Error {
                    status,
                    description,
                    retry_after: None,
                },
            );
            if first && is_noted {
                s.revise(A, "UPDATE topics SET problem = 'not enough rights'");
            }
        }
        s
    };
    assert_safe(&refused_twice(true));
    assert_breaks(&refused_twice(false), StatusIsTrue, "lacks the rights");
}

#[test]
fn requests_honoured_a_move_is_not_discarded_for_nothing() {
    let (mut s, session, to) = (before("say"), "alpha".into(), None);
    let id = s.request(B, Request::Operator(Command::Relocate { session, to }));
    let report = MoveReport {
        session: SESSION.into(),
        id: None,
        ending: MoveEnding::Discarded,
        detail: None,
    };
    s.answer(id, Ok(Response::Moved(report)));
    assert_breaks(&s, RequestsHonoured, "discarded a move");
}
