use super::*;

/// The story up to a beat, on a cluster that has long been whole.
fn calm_before(beat: &str) -> Stage {
    let mut s = before("say");
    s.authority(A, "UPDATE nodes SET registration = 1 WHERE node = 'b'");
    s.wait(5);
    between(s, "say", beat)
}

fn take_the_lease(s: &mut Stage) {
    s.authority(
        B,
        "UPDATE lease SET holder = 'b', run = 'run-b', secret = 'second-secret', epoch = 2",
    );
}

#[test]
fn no_needless_wait_each_step_follows_the_last() {
    for (beat, words) in [
        ("journal", "take an update"),
        ("route", "route an update"),
        ("start turn", "take a turn further"),
        ("store question", "put a question"),
        ("enqueue", "pass a reply on"),
        ("commit move", "take a move further"),
    ] {
        let after = |seconds, cause: fn(&mut Stage)| {
            let mut s = calm_before(beat);
            cause(&mut s);
            s.wait(seconds);
            play(&mut s, beat);
            s
        };
        assert_safe(&after(0, |_| {}));
        assert_breaks(&after(2, |_| {}), NoNeedlessWait, words);
        assert_safe(&after(2, reset));
    }
}

#[test]
fn no_needless_wait_a_session_with_room_takes_a_message() {
    let mut s = calm_before("pin");
    s.authority(A, "UPDATE journal SET state = 'retry-wait', attempts = 1");
    assert_breaks(&s, NoNeedlessWait, "did not take a message");
}

#[test]
fn no_needless_wait_the_lead_changes_hands_for_a_cause_and_soon() {
    let mut s = calm_before("say");
    s.authority(A, "UPDATE nodes SET registration = 2 WHERE node = 'b'");
    assert_breaks(&s, NoNeedlessWait, "join the bus again");

    let mut s = calm_before("say");
    s.authority(A, "UPDATE lease SET released = 1");
    assert_breaks(&s, NoNeedlessWait, "gave up the lead unasked");

    let failover = |seconds| {
        let (mut s, boot, power) = (calm_before("say"), A, false);
        s.event(Event::Killed { boot, power });
        s.wait(seconds);
        take_the_lease(&mut s);
        s
    };
    assert_safe(&failover(10));
    assert_breaks(&failover(20), NoNeedlessWait, "nobody took over");

    let mut s = calm_before("say");
    s.event(Event::ShutdownAsked(A));
    s.event(Event::Exited {
        boot: A,
        error: None,
        must_refuse: false,
    });
    assert_breaks(&s, NoNeedlessWait, "wait for its lease");
}

#[test]
fn eventual_drain_a_node_does_not_spin_on_reads() {
    let reading = |times| {
        let mut s = before("say");
        for _ in 0..2 {
            s.wait(1);
            s.event(Event::ReadOften { boot: B, times });
        }
        s
    };
    assert_safe(&reading(200));
    assert_breaks(&reading(600), EventualDrain, "spins");
}

#[test]
fn limits_hold_sessions_take_turns_to_post() {
    let after_posts_of_another = |posts| {
        let mut s = calm_before("enqueue");
        play(&mut s, "enqueue");
        let mut issue = |session: &str, key: &str| {
            s.wait(1);
            s.authority(A, &format!(
                "INSERT INTO calls (request, session, digest, chat, topic, state, attempt, epoch, issuer, entry)
                 VALUES ('{session}/{key}/0', '{session}', 'digest', $chat, 100, 'issued', 1, 1, 0, 1)"
            ));
        };
        (0..posts).for_each(|post| issue("beta.1", &format!("note:{post}")));
        issue(SESSION, &format!("out:{}:0", deploy().id));
        let mut judge = s.judge();
        judge.observe(&s.ledger);
        (judge.violations().iter()).any(|it| it.message.contains("had two turns"))
    };
    assert_eq!([1, 2].map(after_posts_of_another), [false, true]);
}
