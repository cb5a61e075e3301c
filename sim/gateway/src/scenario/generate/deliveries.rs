//! Episodes of API producers delivering messages.

use super::{
    Story,
    aim::Activity,
    script::{Script, stranger},
};
use crate::scenario::{Action, Window, action::*};

pub(super) const STORIES: &[Story] = &[
    (15, plain),
    (12, repeated),
    (10, conflicting),
    (10, settled_first),
    (8, settle_races_deliver),
    (8, flaky),
    (3, from_stranger),
    (8, behind_tickets),
    (3, creating),
];

fn plain(s: &mut Script) {
    s.deliver(&s.delivery());
}

/// Again at once, or long enough after for a crash or a move to come between.
fn repeated(s: &mut Script) {
    let delivery = s.delivery();
    s.deliver(&delivery);
    s.wait_millis(0, 600);
    s.deliver(&delivery);
    s.wait_seconds(1, 60);
    s.deliver(&delivery);
}

fn conflicting(s: &mut Script) {
    let delivery = s.delivery();
    s.deliver(&delivery);
    s.wait_millis(0, 5000);
    s.add(Action::Deliver(Deliver {
        text: s.unique("other words"),
        ..delivery
    }));
}

fn settled_first(s: &mut Script) {
    let delivery = s.delivery();
    s.causes(&[Activity::Settle]);
    s.add(settle(&delivery));
    s.wait_millis(0, 5000);
    s.deliver(&delivery);
}

fn settle_races_deliver(s: &mut Script) {
    let delivery = s.delivery();
    s.deliver(&delivery);
    if s.draw.percent(50) {
        s.add_in(Window::MailboxPinnedNotAdmitted, settle(&delivery));
    } else {
        s.wait_millis(0, 20);
        s.add(settle(&delivery));
    }
}

fn flaky(s: &mut Script) {
    let agent = s.flaky_turn();
    s.deliver(&Deliver {
        agent,
        ..s.delivery()
    });
}

fn from_stranger(s: &mut Script) {
    s.add(Action::Deliver(Deliver {
        from: stranger(),
        ..s.delivery()
    }));
}

fn behind_tickets(s: &mut Script) {
    if s.draw.percent(50) {
        let lasts = s.draw.seconds(1, 8);
        s.add(Action::LegacyConsumer(LegacyConsumer {
            session: s.session.clone(),
            lasts,
        }));
        s.wait_millis(0, 500);
        s.causes(&[Activity::Rejection]);
    }
    s.causes(&[Activity::Ticket]);
    let (count, claimed) = (s.draw.number(1, 4), s.draw.pick(&[0, 0, 1]));
    s.add(Action::Import(Import {
        session: s.session.clone(),
        count,
        claimed,
    }));
    s.wait_millis(0, 500);
    s.deliver(&s.delivery());
}

/// Two producers each ask for the same missing session to be created.
fn creating(s: &mut Script) {
    s.switch_to_guest();
    s.causes(&[Activity::Creation]);
    for _ in 0..2 {
        s.deliver(&Deliver {
            create: true,
            ..s.delivery()
        });
        s.wait_millis(0, 30);
    }
}

fn settle(delivery: &Deliver) -> Action {
    let Deliver {
        session, id, text, ..
    } = delivery.clone();
    Action::Settle(Settle { session, id, text })
}
