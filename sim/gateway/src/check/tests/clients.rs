use pinfall_gateway::agent::{Continuation, Outcome};
use pinfall_gateway::protocol::{Blocked, DrainReport, Refused};
use serde_json::json;

use super::*;
use crate::check::Ending;
use crate::ledger::{Fault, FaultId, Reply};

fn refused(refusal: Refusal) -> Reply {
    let detail = "no".into();
    Err(Refused { refusal, detail })
}

fn reset(s: &mut Stage) {
    let (id, fault) = (FaultId(1), Fault::Reset(A.node));
    s.event(Event::FaultBegan { id, fault });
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

    let mut s = before("seal");
    let (blocked, moves) = (Some(Blocked::RelocationDisabled), Vec::new());
    s.answer(
        drain(&s),
        Ok(Response::Drained(DrainReport { blocked, moves })),
    );
    assert_breaks(&s, RequestsHonoured, "blocked a drain");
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
