//! Episodes of sessions and their topics changing: titles, grace, rebinds and closing.

use super::{
    Story,
    aim::Activity,
    decisions,
    script::{Script, stranger},
};
use crate::scenario::{Action, Op, Point, Window, action::*};

pub(super) const STORIES: &[Story] = &[
    (6, whole_life),
    (10, closed_while_being_created),
    (8, closed_with_work_in_hand),
    (8, closed_over_a_question),
    (5, closed_while_retitled),
    (4, retitle),
    (10, rename_races_retitle),
    (5, detached_and_back),
    (3, grace_runs_out),
    (8, rebind),
    (4, unsubscribed_and_back),
    (5, user_meddles),
    (2, flooded),
    (5, opened_from_the_chat),
];

fn close(s: &mut Script) {
    s.causes(&[Activity::Archive]);
    s.add(Action::Close(s.on_session()));
}

fn open_and_settle_in(s: &mut Script) {
    s.open_guest();
    s.wait_seconds(1, 4);
}

fn whole_life(s: &mut Script) {
    s.open_guest();
    s.say(None);
    s.wait_seconds(2, 8);
    close(s);
    s.wait_seconds(1, 5);
    s.deliver(&s.delivery());
    match s.draw.number(0, 2) {
        0 => _ = s.add(s.command(OperatorCommand::Delete)),
        1 => {
            _ = s.add(Action::Open(Open {
                session: s.session.clone(),
                node: Default::default(),
                by: Asker::Operator,
            }))
        }
        _ => {}
    }
}

fn closed_while_being_created(s: &mut Script) {
    s.open_guest();
    s.causes(&[Activity::Archive]);
    let window = s.draw.pick(&[
        Window::RegistryClaimedNotCreated,
        Window::RegistryClaimedNotCreated,
        Window::RegistryCreatedNotRecorded,
        Window::RegistryRecordedNotHeaded,
        Window::RegistryHeaderNotPinned,
    ]);
    s.add_in(window, Action::Close(s.on_session()));
}

fn closed_with_work_in_hand(s: &mut Script) {
    open_and_settle_in(s);
    let takes = Some(s.draw.millis(200, 3000));
    s.say(Some(Agent {
        takes,
        reply_chars: Some(9000),
        ..Agent::default()
    }));
    s.deliver(&s.delivery());
    s.wait_millis(0, 3000);
    if s.draw.percent(30) {
        s.causes(&[Activity::Archive]);
        s.add(s.command(OperatorCommand::Unsubscribe));
    } else {
        close(s);
    }
}

fn closed_over_a_question(s: &mut Script) {
    open_and_settle_in(s);
    let question = decisions::ask(s);
    close(s);
    s.wait_millis(0, 4000);
    s.causes(&[Activity::Archive]);
    decisions::answer(s, question);
}

fn closed_while_retitled(s: &mut Script) {
    open_and_settle_in(s);
    s.add_on(
        s.at_next(Point::Before(Op::EditForumTopic.into())),
        Action::Close(s.on_session()),
    );
    s.causes(&[Activity::Archive]);
    retitle(s);
}

fn retitle(s: &mut Script) {
    s.causes(&[Activity::Retitle]);
    s.add(Action::Retitle(Retitle {
        session: s.session.clone(),
        title: s.unique("branch"),
    }));
}

fn rename(s: &Script) -> Topic {
    Topic {
        session: s.session.clone(),
        change: TopicChange::Rename,
        title: Some(s.unique("mine")),
        from: None,
    }
}

/// A title stays the user's for good, so each race needs a fresh session.
fn rename_races_retitle(s: &mut Script) {
    open_and_settle_in(s);
    s.causes(&[Activity::Rename]);
    s.add_on(
        s.at_next(Point::Before(Op::EditForumTopic.into())),
        Action::Topic(rename(s)),
    );
    retitle(s);
    if s.draw.percent(30) {
        s.wait_millis(0, 300);
        s.add(Action::Topic(rename(s)));
    }
}

fn detached_and_back(s: &mut Script) {
    s.add(Action::Detach(s.on_session()));
    s.say(None);
    s.wait_seconds(0, 20);
    s.add(Action::Attach(s.on_session()));
}

fn grace_runs_out(s: &mut Script) {
    open_and_settle_in(s);
    s.add(Action::Detach(s.on_session()));
    s.wait_seconds(58, 62);
    s.causes(&[Activity::Archive]);
    s.say(None);
    s.add(Action::Attach(s.on_session()));
}

pub(super) fn rebind(s: &mut Script) {
    if s.draw.percent(50) {
        s.say(None);
        s.wait_millis(0, 300);
    }
    s.causes(&[Activity::Rebind, Activity::Archive]);
    let (by, text) = match s.draw.percent(70) {
        true => (Asker::User, Some(s.unique("carry on here"))),
        false => (Asker::Operator, None),
    };
    s.add(Action::Rebind(Rebind {
        session: s.session.clone(),
        text,
        by,
    }));
    s.wait_millis(0, 2000);
    s.say(None);
}

fn unsubscribed_and_back(s: &mut Script) {
    open_and_settle_in(s);
    s.causes(&[Activity::Archive]);
    s.add(s.command(OperatorCommand::Unsubscribe));
    s.wait_millis(0, 4000);
    s.causes(&[Activity::Creation]);
    s.add(s.command(OperatorCommand::Subscribe));
    s.wait_millis(0, 4000);
    s.say(None);
}

fn user_meddles(s: &mut Script) {
    open_and_settle_in(s);
    s.say(None);
    s.wait_millis(0, 500);
    let change = s.draw.pick(&[
        TopicChange::Close,
        TopicChange::Delete,
        TopicChange::Unpin,
        TopicChange::Rename,
    ]);
    s.add(Action::Topic(match change {
        TopicChange::Rename => Topic {
            from: stranger(),
            ..rename(s)
        },
        _ => Topic {
            change,
            title: None,
            ..rename(s)
        },
    }));
    s.wait_seconds(1, 5);
    if s.draw.percent(50) {
        close(s)
    } else {
        retitle(s)
    }
}

/// More messages than the queue holds, behind a turn that takes its time.
fn flooded(s: &mut Script) {
    let agent = s.slow_turn(4, 8);
    s.say(agent);
    s.causes(&[Activity::Rejection]);
    for _ in 0..35 {
        s.wait_millis(0, 20);
        s.add(Action::Say(s.message()));
    }
}

fn opened_from_the_chat(s: &mut Script) {
    s.switch_to_guest();
    for _ in 0..s.draw.number(1, 2) {
        s.causes(&[Activity::Update, Activity::Creation]);
        let (session, node) = (s.session.clone(), Default::default());
        s.add(Action::Open(Open {
            session,
            node,
            by: Asker::User,
        }));
    }
    s.say(None);
}
