//! Episodes of sessions moving between nodes, and of nodes being emptied.

use super::{Story, aim::Activity, decisions, script::Script};
use crate::scenario::{Action, Node, Window, action::*};

pub(super) const STORIES: &[Story] = &[
    (6, plain),
    (16, under_fire),
    (8, between_repeats),
    (6, behind_a_slow_turn),
    (6, while_parked),
    (10, away_and_straight_back),
    (4, two_at_once),
    (6, racing_a_close),
    (4, racing_a_rebind),
    (10, drain),
];

fn to(s: &Script, to: Node) -> Action {
    Action::Relocate(Relocate {
        session: s.session.clone(),
        to,
    })
}

fn plain(s: &mut Script) {
    s.causes(&[Activity::Move]);
    s.add(to(s, Node::Any));
}

/// Deliveries land in the hold, and more arrive as the target takes over.
fn under_fire(s: &mut Script) {
    s.causes(&[Activity::Hold]);
    for window in [
        Window::RelocationOpenedNotSealed,
        Window::RelocationSealedNotStaged,
    ] {
        for _ in 0..s.draw.number(1, 3) {
            s.add_in(
                window,
                Action::Deliver(Deliver {
                    node: Some(s.owner()),
                    ..s.delivery()
                }),
            );
        }
    }
    s.add_in(Window::RelocationSealedNotStaged, Action::Say(s.message()));
    for window in [
        Window::RelocationCommittedNotInstalled,
        Window::RelocationInstalledNotActivated,
    ] {
        s.add_in(window, Action::Deliver(s.delivery()));
    }
    plain(s);
    for _ in 0..s.draw.number(0, 4) {
        s.wait_millis(0, 60);
        s.deliver(&s.delivery());
    }
}

fn between_repeats(s: &mut Script) {
    let delivery = s.delivery();
    s.deliver(&delivery);
    s.wait_millis(0, 2000);
    plain(s);
    s.wait_millis(0, 3000);
    s.deliver(&delivery);
}

fn behind_a_slow_turn(s: &mut Script) {
    let agent = s.slow_turn(1, 6);
    s.say(agent);
    s.wait_millis(0, 500);
    s.say(None);
    plain(s);
}

fn while_parked(s: &mut Script) {
    let question = decisions::ask(s);
    plain(s);
    s.wait_millis(0, 500);
    decisions::answer(s, question);
}

fn away_and_straight_back(s: &mut Script) {
    let home = s.some_node();
    s.add(to(s, home.clone()));
    s.wait_seconds(1, 2);
    s.deliver(&s.delivery());
    let window = s.draw.pick(&[
        Window::RelocationInstalledNotActivated,
        Window::RelocationActivatedNotPurged,
    ]);
    s.add_in(window, to(s, home));
    plain(s);
    s.wait_seconds(1, 8);
    s.say(None);
}

fn two_at_once(s: &mut Script) {
    plain(s);
    s.wait_millis(0, 100);
    plain(s);
}

fn racing_a_close(s: &mut Script) {
    s.open_guest();
    s.wait_millis(100, 3000);
    s.deliver(&s.delivery());
    let window = s.draw.pick(&[
        Window::RelocationOpenedNotSealed,
        Window::RelocationStagedNotCommitted,
        Window::RelocationCommittedNotInstalled,
    ]);
    s.add_in(window, Action::Close(s.on_session()));
    s.causes(&[Activity::Archive]);
    plain(s);
}

fn racing_a_rebind(s: &mut Script) {
    super::sessions::rebind(s);
    s.wait_millis(0, 100);
    plain(s);
}

fn drain(s: &mut Script) {
    s.causes(&[Activity::Move]);
    s.add(Action::Drain(Drain {
        node: s.owner(),
        version: None,
        then_restart: true,
    }));
    s.wait_millis(0, 200);
    s.deliver(&s.delivery());
}
