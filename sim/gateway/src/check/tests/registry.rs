use super::*;
use crate::telegram::STRANGER;

const COLLISION: &str =
    "INSERT INTO topics (record, session, version, chat, topic, binding, origin,
    created_at, epoch, lifecycle, retired, title_owner)
    VALUES ('r2', 'beta.1', 1, $chat, 100, 1, 'user', 0, 1, 'active', 0, 'user')";

#[test]
fn one_topic_per_session_a_second_is_created() {
    let mut s = before("record topic");
    s.authority(A, "UPDATE claims SET state = 'released'");
    claim(&mut s, "n2");
    s.issue("claim:n2/0");
    create_topic(&mut s, "alpha n2", 200);
    assert_breaks(&s, OneTopicPerSession, "makes 2 where 1 would do");
}

#[test]
fn one_topic_per_session_allows_another_after_an_operators_release() {
    let mut s = before("record topic");
    s.request(
        A,
        Request::Operator(Command::ReleaseClaim {
            session: SESSION.into(),
        }),
    );
    s.authority(A, "UPDATE claims SET state = 'released'");
    claim(&mut s, "n2");
    s.issue("claim:n2/0");
    create_topic(&mut s, "alpha n2", 200);
    assert_safe(&s);
}

#[test]
fn one_topic_per_session_two_records_share_a_topic() {
    let mut s = before("say");
    s.authority(A, COLLISION);
    assert_breaks(&s, OneTopicPerSession, "another record holds");
}

#[test]
fn one_topic_per_session_a_claim_is_excused_only_by_a_fault() {
    for killed in [false, true] {
        let mut s = before("record topic");
        if killed {
            s.event(Event::Killed {
                boot: A,
                power: false,
            });
        }
        s.wait(120);
        s.event(Event::Healed);
        assert_stalls(&s, OneTopicPerSession, "claim on a topic is still open");
        assert_eq!(s.judge().excused(&s.ledger).len(), usize::from(killed));
    }
}

#[test]
fn no_untracked_topic_created_without_a_claim() {
    assert_breaks(
        &skipping("claim", "create"),
        NoUntrackedTopic,
        "no stored claim",
    );
}

#[test]
fn header_pinned_stored_before_telegram_pins() {
    assert_breaks(
        &skipping("pin header", "mark header"),
        HeaderPinned,
        "has not pinned it",
    );
}

#[test]
fn header_pinned_work_is_abandoned() {
    assert_stalls(&before("pin header"), HeaderPinned, "still only sent");
}

#[test]
fn no_stale_authority_a_fence_falls() {
    let mut s = before("archive");
    s.revise(A, "UPDATE sessions SET fence = 1");
    assert_breaks(&s, NoStaleAuthority, "fence fell from 2 to 1");
}

#[test]
fn no_stale_authority_an_archived_record_revives() {
    let mut s = before("close topic");
    s.revise(A, "UPDATE topics SET lifecycle = 'active'");
    assert_breaks(&s, NoStaleAuthority, "live again");
}

#[test]
fn no_stale_authority_a_revoked_claim_yields_a_record() {
    let mut s = before("record topic");
    s.revise(A, "UPDATE sessions SET fence = 2");
    play(&mut s, "record topic");
    assert_breaks(&s, NoStaleAuthority, "revoked claim");
}

#[test]
fn safe_routing_a_contested_topic_routes() {
    let mut s = before("route");
    s.commit(None, Store::Shared, COLLISION);
    assert_stalls(&s, SafeRouting, "not quarantined");
    play(&mut s, "route");
    assert_breaks(&s, SafeRouting, "2 records");
}

#[test]
fn user_title_wins_a_late_edit_stands() {
    let mut s = before("drain");
    let edit = s.call(A, Method::EditForumTopic, |call| {
        call.text = Some("alpha".into())
    });
    rename(&mut s, bot(&edit), "alpha", 108);
    s.journal(A, 4);
    assert_stalls(&s, UserTitleWins, r#"called "alpha", not "Releases""#);
}

#[test]
fn user_title_wins_excuses_a_strangers_last_edit() {
    let mut s = before("drain");
    rename(&mut s, Actor::User(STRANGER), "graffiti", 108);
    s.journal(A, 4);
    s.confirm(4);
    s.settle(4, "unauthorised");
    assert_eq!(s.finish().violations, []);
}

#[test]
fn safe_close_without_a_job() {
    assert_breaks(&skipping("archive", "close topic"), SafeClose, "no job");
}

#[test]
fn safe_close_over_a_pending_question() {
    let mut s = before("press");
    archive(&mut s);
    assert_breaks(&s, SafeClose, "question was pending");
}

#[test]
fn archive_converges_settled_while_the_topic_is_open() {
    assert_breaks(
        &skipping("close topic", "settle job"),
        ArchiveConverges,
        "Telegram has it open",
    );
}

#[test]
fn archive_converges_a_job_never_settles() {
    assert_stalls(&before("settle job"), ArchiveConverges, "is still pending");
}
