//! The people's judge, on ledgers that hold nothing but what the outside saw.

use pinfall_gateway::agent::{Failure, TurnEnd};

use super::*;
use crate::ledger::{Fault, FaultId};
use crate::telegram::{Answer, ApiFault, Deletion, Event as Said, Posted, STRANGER, USER, UserId};
use pinfall_core::judge::Fared;

const CLOSED: &str = "Did not run: alpha.1 is closed.\nWrite elsewhere.";
const FAILED: &str = "Failed: no quota.\nSend it again.";

fn write(s: &mut Stage, from: UserId, content: Content) {
    s.update(from, content);
    s.hand_over(s.updates.len());
}

/// The session has its topic, and Telegram has handed over "deploy".
fn asked() -> Stage {
    let mut s = before("say");
    s.only_people = true;
    write(&mut s, USER, words("deploy", None));
    s
}

fn troubled() -> Stage {
    let (mut s, id, fault) = (asked(), FaultId(9), Fault::Reset(B.node));
    s.event(Event::FaultBegan { id, fault });
    s
}

fn ended(end: TurnEnd) -> Stage {
    let mut s = asked();
    s.invoke(B, 1, &deploy(), None);
    s.agent_returns(end);
    s
}

fn replied() -> Stage {
    ended(TurnEnd::Reply {
        text: "It has shipped.\n".into(),
    })
}

fn showing(mut s: Stage, parts: &[&str]) -> Stage {
    for (id, part) in (110..).zip(parts) {
        s.transmit(message(id, part));
    }
    s
}

fn told(mut s: Stage, notice: &str) -> Stage {
    s.transmit(Posted {
        reply_to: Some(MessageId(102)),
        ..message(120, &format!("[notice] {notice}"))
    });
    s
}

fn edited(mut s: Stage, text: &str) -> Stage {
    let (message, text) = (MessageId(102), text.into());
    write(&mut s, USER, Content::Edit { message, text });
    s
}

fn closing() -> Stage {
    let (mut s, session) = (asked(), "alpha".into());
    s.request(A, Request::Close { session });
    s
}

/// Of a run that passes.
#[track_caller]
fn fared(s: &Stage) -> Fared {
    let judgement = s.finish();
    assert_eq!(judgement.violations, []);
    judgement.people.unwrap()
}

#[test]
fn answered_or_told_takes_the_whole_reply_or_a_final_notice() {
    assert_stalls(&asked(), AnsweredOrTold, "never ran");
    let half = showing(replied(), &["It has"]);
    assert_stalls(&half, AnsweredOrTold, "does not show whole");
    assert_eq!(half.finish().people.unwrap().unserved, 1);
    let waiting = told(troubled(), "Waiting: its node is down.\nWait.");
    assert_stalls(&waiting, AnsweredOrTold, "never ran");

    let whole = fared(&showing(replied(), &["It has", "shipped."]));
    assert_eq!((whole.messages, whole.answered), (1, 1));
    let refused = fared(&told(closing(), CLOSED));
    assert_eq!((refused.messages, refused.told), (1, 1));
}

#[test]
fn no_silent_wait_a_long_turn_shows_typing_and_progress() {
    let turn = |seconds, types| {
        let mut s = asked();
        s.invoke(B, 1, &deploy(), None);
        let id = crate::ledger::InvocationId(s.counter);
        s.wait(seconds);
        if types {
            s.call(A, Method::SendChatAction, |_| {});
        }
        let result = Arc::new(TurnEnd::Reply { text: "ok".into() });
        s.event(Event::InvocationEnded { id, result });
        s
    };
    assert_safe(&turn(5, false));
    assert_breaks(&turn(20, false), NoSilentWait, "did not show typing");
    assert_safe(&turn(20, true));
    assert_breaks(&turn(50, true), NoSilentWait, "no progress message");
}

#[test]
fn notices_are_true_typing_is_shown_no_more_often_than_it_takes() {
    let typing = |seconds_apart| {
        let mut s = asked();
        s.invoke(B, 1, &deploy(), None);
        for _ in 0..5 {
            s.wait(seconds_apart);
            s.call(A, Method::SendChatAction, |_| {});
        }
        s
    };
    assert_safe(&typing(4));
    assert_breaks(&typing(1), NoticesAreTrue, "far too often");
}

#[test]
fn notices_are_true_a_command_gets_its_own_answer() {
    let answered = |notice| {
        let mut s = before("say");
        s.only_people = true;
        write(&mut s, USER, words("/status", None));
        told(s, notice)
    };
    assert_safe(&answered("Status: alpha is idle.\nGo on."));
    for other in ["Help: write.\nGo on.", "Done: the queue goes on.\nGo on."] {
        assert_breaks(&answered(other), NoticesAreTrue, "not true of it");
    }
}

#[test]
fn notices_are_true_nothing_holds_up_a_session_that_is_at_work() {
    let mut s = asked();
    s.invoke(B, 1, &deploy(), None);
    s.wait(20);
    assert_breaks(
        &told(s, "Waiting: it is busy.\nWait."),
        NoticesAreTrue,
        "not true of it",
    );
}

#[test]
fn notices_are_true_no_node_is_away_before_any_fault() {
    let waiting = told(asked(), "Waiting: its node is down.\nWait.");
    assert_breaks(&waiting, NoticesAreTrue, "not true of it");
}

#[test]
fn answered_or_told_excuses_only_the_message_that_a_rival_took() {
    let taken = |serial| {
        let (mut s, caller) = (asked(), telegram::Caller::Rival);
        let (call, offset) = (CallId(0), 502);
        s.telegram(Said::UpdatesDeleted {
            updates: vec![Serial(serial)],
            why: Deletion::Offset {
                call,
                caller,
                offset,
            },
        });
        s
    };
    assert_eq!(fared(&taken(1)).excused, [("rival".into(), 1)].into());
    assert_stalls(&taken(2), AnsweredOrTold, "never ran");
}

#[test]
fn answered_or_told_excuses_a_refused_notice_only_after_every_try() {
    let refused = |times, fault| {
        let mut s = closing();
        for _ in 0..times {
            let call = s.call(A, Method::SendMessage, |call| {
                call.text = Some(format!("[notice] {CLOSED}").into());
                (call.reply_to, call.fault) = (Some(MessageId(102)), fault);
            });
            let refusal = Answer::Error {
                status: 400,
                description: "Bad Request".into(),
                retry_after: None,
            };
            s.answer_call(call, refusal);
            s.wait(1);
        }
        s
    };
    let rejected = Some(ApiFault::Rejected);
    let excused = fared(&refused(8, rejected)).excused;
    assert_eq!(excused, [("rejected".into(), 1)].into());
    assert_stalls(&refused(7, rejected), AnsweredOrTold, "never ran");
    assert_stalls(&refused(8, None), AnsweredOrTold, "never ran");
}

#[test]
fn answered_or_told_a_changed_text_is_owed_a_word() {
    let answered = || showing(replied(), &["It has shipped."]);
    fared(&edited(answered(), "deploy"));
    let changed = edited(answered(), "deploy!");
    assert_stalls(&changed, AnsweredOrTold, "was not used");
    fared(&told(changed, "Edit not used: too late.\nSend it anew."));
}

#[test]
fn no_silent_wait_once_the_gateway_could_have_spoken() {
    let waited = |mut s: Stage| {
        s.wait(300);
        s.invoke(B, 1, &deploy(), None);
        s.agent_returns(TurnEnd::Reply { text: "Up.".into() });
        let violations = showing(s, &["Up."]).finish().violations;
        Vec::from_iter(violations.into_iter().map(|it| it.property))
    };
    assert_eq!(waited(asked()), [NoSilentWait.into()]);
    assert_eq!(
        waited(told(troubled(), "Waiting: its node is down.\nWait.")),
        []
    );
}

#[test]
fn notices_are_true_or_break_it() {
    let failed = || {
        ended(TurnEnd::Fail {
            kind: Failure::Quota,
            error: "no quota".into(),
        })
    };
    assert_eq!(fared(&told(failed(), FAILED)).told, 1);
    for (stage, notice) in [
        (failed(), CLOSED),
        (asked(), CLOSED),
        (replied(), FAILED),
        (replied(), "Interrupted: who knows.\nCheck."),
        (replied(), "Not posted: refused.\nAsk."),
        (asked(), "Waiting: the agent has asked a question.\nAnswer."),
    ] {
        assert_breaks(&told(stage, notice), NoticesAreTrue, "not true");
    }
    let no_advice = told(failed(), "Failed: no quota.");
    assert_breaks(&no_advice, NoticesAreTrue, "what to do next");
    let mut s = told(closing(), CLOSED);
    s.invoke(B, 1, &deploy(), None);
    assert_breaks(&s, NoticesAreTrue, "runs after a notice");
}

#[test]
fn runs_once_and_on_what_was_written() {
    let mut s = replied();
    s.invoke(B, 1, &deploy(), None);
    assert_breaks(&s, RunsOnce, "had run already");
    let mut s = asked();
    s.invoke(B, 1, &said(deploy().id, "destroy"), None);
    assert_breaks(&s, RunsOnce, "but the message says");
}

#[test]
fn right_recipient_a_stranger_runs_or_a_reply_strays() {
    let mut s = before("say");
    write(&mut s, STRANGER, words("deploy", None));
    s.invoke(B, 1, &deploy(), None);
    assert_breaks(&s, RightRecipient, "no authorised prompt");
    let mut s = replied();
    s.transmit(Posted {
        place: Place {
            topic: None,
            ..PLACE
        },
        ..message(110, "It has shipped.")
    });
    assert_breaks(&s, RightRecipient, "another place");
}

#[test]
fn no_duplicate_send_needs_a_mark_and_a_fault_for_each_copy() {
    const AGAIN: &str = "[possible repeat]\nIt has shipped.";
    let lost = || {
        let mut s = replied();
        let call = s.call(A, Method::SendMessage, |call| {
            (call.text, call.fault) =
                (Some("It has shipped.".into()), Some(ApiFault::LostResponse));
        });
        let (by, message) = (bot(&call), Arc::new(message(109, "It has shipped.")));
        s.telegram(Said::MessagePosted { by, message });
        s
    };
    assert_eq!(fared(&showing(lost(), &[AGAIN])).answered, 1);
    assert_breaks(
        &showing(lost(), &["It has shipped."]),
        NoDuplicateSend,
        "unmarked",
    );
    assert_breaks(
        &showing(lost(), &[AGAIN, AGAIN]),
        NoDuplicateSend,
        "no fault hit",
    );

    for (seconds, node, paid) in [(0, A.node, true), (0, B.node, false), (5, A.node, false)] {
        let mut s = showing(replied(), &["It has shipped."]);
        s.wait(seconds);
        let (id, fault) = (FaultId(0), Fault::Reset(node));
        s.event(Event::FaultBegan { id, fault });
        s.wait(5);
        match (showing(s, &[AGAIN]), paid) {
            (s, true) => assert_safe(&s),
            (s, false) => assert_breaks(&s, NoDuplicateSend, "no fault hit"),
        }
    }
}

#[test]
fn chunks_in_order_the_last_comes_first() {
    assert_breaks(
        &showing(replied(), &["shipped."]),
        ChunksInOrder,
        "out of order",
    );
}

#[test]
fn reply_accounted_altered_or_blank() {
    assert_breaks(
        &showing(replied(), &["It sank."]),
        ReplyAccounted,
        "no agent wrote",
    );
    assert_breaks(&showing(replied(), &["\n"]), ReplyAccounted, "blank");
}

#[test]
fn notices_are_true_nothing_shows_work_too_early_or_without_a_turn() {
    let mut s = asked();
    s.call(A, Method::SendChatAction, |_| {});
    assert_breaks(&s, NoticesAreTrue, "no turn is running");

    let progress = |seconds| {
        let mut s = asked();
        s.invoke(B, 1, &deploy(), None);
        s.wait(seconds);
        s.transmit(Posted {
            reply_to: Some(MessageId(102)),
            ..message(120, "[progress] This takes a while.")
        });
        s
    };
    assert_safe(&progress(30));
    assert_breaks(&progress(5), NoticesAreTrue, "before `progress-after`");
}

#[test]
fn reply_accounted_a_call_that_telegram_can_never_take() {
    let mut s = replied();
    let call = s.call(A, Method::SendMessage, |it| it.text = Some("It has".into()));
    let answer = telegram::Answer::Error {
        status: 400,
        description: "Bad Request: text is too long".into(),
        retry_after: None,
    };
    s.answer_call(call, answer);
    assert_breaks(&s, ReplyAccounted, "can never take");
}
