use serde_json::json;

use super::*;
use crate::telegram::{Event as Said, Posted, STRANGER, TOKEN, USER};

#[test]
fn one_outcome_a_resolution_changes() {
    let mut s = before("resume");
    s.authority(A, r#"UPDATE resolutions SET outcome = '"cancelled"'"#);
    assert_breaks(&s, OneOutcome, "is now cancelled");
}

#[test]
fn one_outcome_a_turn_continues_twice() {
    let mut s = before("reply");
    play(&mut s, "continue");
    assert_breaks(&s, OneOutcome, "not where that turn had parked");
}

#[test]
fn one_outcome_a_turn_continues_with_another() {
    let mut s = before("continue");
    s.invoke(B, 1, &deploy(), continuation(r#""expired""#));
    assert_breaks(&s, OneOutcome, "continued with expired");
}

#[test]
fn one_outcome_a_turn_never_continues() {
    assert_stalls(&before("resume"), OneOutcome, "has not continued");
}

#[test]
fn legitimate_answer_a_stranger_decides() {
    let mut s = before("press");
    press(&mut s, STRANGER);
    s.journal(A, 2);
    resolve(&mut s, STRANGER, 2);
    assert_breaks(
        &s,
        LegitimateAnswer,
        "no valid, authorised and timely input",
    );
}

#[test]
fn legitimate_answer_after_the_deadline() {
    let mut s = before("store question");
    let request = json!({"question": question()});
    s.authority(B, &format!("INSERT INTO decisions (decision, session, request, deadline) VALUES ('d1', $session, '{request}', 1)"));
    for beat in ["render", "first part", "last part", "press", "resolve"] {
        play(&mut s, beat);
    }
    assert_breaks(&s, LegitimateAnswer, "timely");
}

#[test]
fn legitimate_answer_a_later_one_wins() {
    let mut s = before("resolve");
    press(&mut s, USER);
    s.journal(A, 3);
    resolve(&mut s, USER, 3);
    assert_breaks(&s, LegitimateAnswer, "later answer");
}

#[test]
fn legitimate_answer_is_set_aside() {
    assert_breaks(
        &skipping("resolve", "settle press"),
        LegitimateAnswer,
        "set aside",
    );
}

#[test]
fn complete_before_buttons_a_part_is_missing() {
    assert_breaks(
        &skipping("first part", "last part"),
        CompleteBeforeButtons,
        "its part 1",
    );
}

#[test]
fn no_stranded_decision_never_stored_or_never_delivered() {
    assert_stalls(
        &before("store question"),
        NoStrandedDecision,
        "neither stored nor refused",
    );
    for beat in ["render", "last part"] {
        let s = before(beat);
        assert_stalls(&s, NoStrandedDecision, "neither delivered");
        assert_eq!(
            s.judge().excused(&s.ledger),
            [],
            "cancelling it would hide the bug"
        );
    }
    let s = before("press");
    assert!(matches!(
        s.judge().excused(&s.ledger)[..],
        [Excused::OpenDecision { .. }]
    ));
}

#[test]
fn answers_are_not_turns_a_reply_to_a_prompt_runs() {
    let mut s = before("say");
    let prompt = Arc::new(Posted {
        force_reply: true,
        ..message(99, "Which version?")
    });
    let by = Actor::Bot {
        call: CallId(0),
        caller: telegram::Caller::Client(A.number),
    };
    s.telegram(Said::MessagePosted {
        by,
        message: prompt,
    });
    s.update(USER, words("deploy", Some(99)));
    for beat in ["journal", "route", "pin", "admit"] {
        play(&mut s, beat);
    }
    assert_breaks(&s, AnswersAreNotTurns, "answers a question");
}

#[test]
fn journal_progress_an_answer_never_settles() {
    assert_stalls(&before("settle press"), JournalProgress, "has not settled");
}

#[test]
fn journal_progress_an_answer_waits_for_no_reason() {
    let mut s = before("settle press");
    s.wait(31);
    play(&mut s, "settle press");
    assert_breaks(&s, JournalProgress, "waited");
}

#[test]
fn buttons_cleared_they_stay() {
    let mut s = before("clear buttons");
    assert_stalls(&s, ButtonsCleared, "still shows the buttons");
    s.authority(A, "UPDATE decision_keyboards SET cleared = 1");
    assert_breaks(&s, ButtonsCleared, "while they show");
}

#[test]
fn no_leaks_of_the_token_the_secret_or_the_subject() {
    for secret in [TOKEN, "first-secret"] {
        let mut s = before("say");
        s.authority(
            A,
            &format!("UPDATE lease SET trouble = 'GET /bot{secret}/getMe failed'"),
        );
        assert_breaks(&s, NoLeaks, "table lease");
        assert!(
            !s.ledger
                .describe(s.ledger.entries().len() - 1)
                .contains(TOKEN)
        );
    }
    let mut s = before("render");
    s.call(A, Method::SendMessage, |call| {
        call.text = Some("About release-42".into())
    });
    assert_breaks(&s, NoLeaks, "subject");
}

#[test]
fn buttons_cleared_whoever_presses_is_told_the_outcome() {
    let told = |text: &str| {
        let mut s = before("resolve");
        play(&mut s, "resolve");
        s.telegram(Said::CallbackAnswered {
            call: CallId(0),
            callback: "1".into(),
            text: Some(text.into()),
        });
        s
    };
    assert_safe(&told("Decided: Yes"));
    for untrue in [
        "Decided: No",
        "This question has expired.",
        "Reply to the prompt.",
        "",
    ] {
        assert_breaks(&told(untrue), ButtonsCleared, "which is not so");
    }
}

#[test]
fn one_outcome_a_resolution_is_not_audited() {
    let mut s = before("resolve");
    s.authority(
        A,
        &format!("INSERT INTO resolutions VALUES ('d1', '{YES}', {USER}, 2, 0)"),
    );
    assert_breaks(&s, OneOutcome, "audit trail");
}

#[test]
fn buttons_cleared_what_pops_up_is_true() {
    let told = |text: &str| {
        let mut s = before("settle press");
        let call = s.call(A, Method::AnswerCallbackQuery, |_| {}).id;
        let (callback, text) = ("1".into(), Some(text.into()));
        s.telegram(Said::CallbackAnswered {
            call,
            callback,
            text,
        });
        s
    };
    assert_safe(&told("Decided: Yes"));
    for text in ["Decided: No", "This question has expired.", ""] {
        assert_breaks(&told(text), ButtonsCleared, "which is not so");
    }
}
