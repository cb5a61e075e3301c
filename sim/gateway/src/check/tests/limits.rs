use super::*;
use crate::telegram::{Answer, USER};

fn with(mut s: Stage, key: &str, value: i64) -> Stage {
    s.plan.setup.gateway.insert(key.into(), value.into());
    s
}

#[test]
fn limits_hold_for_a_queue_and_the_journal() {
    let mut s = before("start turn");
    s.receipt(B, &report(), "pinned", serde_json::json!({}));
    s.admit(B, &report(), 2, "");
    assert_safe(&s);
    assert_breaks(&with(s, "queue-limit", 1), LimitsHold, "`queue-limit`");

    let second_update = |seconds| {
        let mut s = with(before("route"), "journal-entries", 1);
        s.wait(seconds);
        s.update(USER, Content::Raw);
        s.journal(A, 2);
        s
    };
    assert_breaks(&second_update(5), LimitsHold, "past its limit");
    assert_safe(&second_update(61));
}

#[test]
fn limits_hold_a_journal_past_its_limit_keeps_nothing_for_a_session_that_takes_none() {
    let third_message = |meanwhile: fn(&mut Stage)| {
        let mut s = with(before("pin"), "journal-entries", 1);
        s.wait(120);
        for number in [2, 3] {
            s.update(USER, words("more", None));
            s.journal(A, number);
            s.wait(1);
        }
        meanwhile(&mut s);
        route(&mut s, 3);
        s
    };
    assert_breaks(&third_message(|_| {}), LimitsHold, "taking none");
    assert_safe(&third_message(|s| {
        for step in ["pin", "admit", "link", "settle"] {
            play(s, step);
        }
    }));
}

#[test]
fn limits_hold_a_move_goes_only_where_it_may() {
    for (change, words) in [("capacity = 0", "no room"), ("version = 2", "rules out")] {
        let mut s = before("drain");
        s.authority(A, &format!("UPDATE nodes SET {change} WHERE node = 'a'"));
        play(&mut s, "drain");
        assert_breaks(&s, LimitsHold, words);
    }
}

#[test]
fn limits_hold_the_last_quarter_of_the_rate_is_for_people_and_is_spread_out() {
    let after_three_quarters = |calls: &[(u64, Method)]| {
        // The story has made two posts that were answered.
        let mut s = with(before("say"), "group-sends-per-minute", 8);
        let housekeeping = [(0, Method::EditForumTopic); 4];
        for (seconds, method) in housekeeping.iter().chain(calls) {
            s.wait(*seconds);
            let call = s.call(A, *method, |call| call.text = Some("words".into()));
            s.answer_call(call, Answer::Ok);
        }
        s
    };
    let send = Method::SendMessage;
    assert_safe(&after_three_quarters(&[(1, send), (31, send)]));
    let hasty = after_three_quarters(&[(1, send), (5, send)]);
    assert_breaks(&hasty, LimitsHold, "evenly");
    let chore = after_three_quarters(&[(1, Method::EditForumTopic)]);
    assert_breaks(&chore, LimitsHold, "kept for people");
}

#[test]
fn limits_hold_a_leader_gives_way_after_its_conflicts() {
    let conflicts = |count| {
        let mut s = with(before("say"), "conflict-limit", 2);
        for _ in 0..count {
            s.wait(1);
            let poll = s.call(A, Method::GetUpdates, |_| {});
            s.answer_call(poll, conflict("another poll"));
        }
        s
    };
    assert_safe(&conflicts(2));
    assert_breaks(&conflicts(3), LimitsHold, "keeps the lead");
}

#[test]
fn limits_hold_a_job_uses_its_retries() {
    let mut s = before("close topic");
    s.authority(
        A,
        "UPDATE archive_jobs SET state = 'exhausted', attempts = 1",
    );
    assert_breaks(&s, LimitsHold, "after 1 attempts");
}
