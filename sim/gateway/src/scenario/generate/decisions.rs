//! Episodes of turns that ask a question, and of people answering well or badly.

use super::{
    Story,
    aim::Activity,
    script::{Script, stranger},
};
use crate::scenario::{Action, Node, StepId, action::*};

pub(super) const STORIES: &[Story] = &[
    (8, answered),
    (10, two_users_disagree),
    (5, impatient),
    (8, pressed_late),
    (8, stranger_first),
    (12, typed),
    (12, in_parts),
    (5, to_two_chats),
    (8, against_the_deadline),
    (6, operator_intervenes),
    (5, asked_twice),
    (4, asked_by_a_delivery),
    (12, for_permission),
    (8, stopped_while_asking),
];

fn yes_or_no() -> Asks {
    Asks {
        choices: vec!["yes".into(), "no".into()],
        ..Asks::default()
    }
}

fn asking(asks: Asks) -> Option<Agent> {
    Some(Agent {
        asks: Some(asks),
        ..Agent::default()
    })
}

/// Starts a turn that asks, and gives the question a moment to show.
fn ask_with(s: &mut Script, asks: Asks) -> StepId {
    s.causes(&[Activity::Question]);
    let question = s.say(asking(asks));
    s.wait_millis(300, 4000);
    question
}

pub(super) fn ask(s: &mut Script) -> StepId {
    ask_with(s, yes_or_no())
}

fn button(s: &Script, question: StepId, choice: &str) -> Press {
    let (session, question) = (s.session.clone(), Some(question));
    Press {
        session,
        choice: choice.into(),
        text: None,
        from: None,
        question,
        stale: false,
        times: 1,
    }
}

fn press(s: &mut Script, press: Press) {
    s.causes(&[Activity::Update, Activity::Answer]);
    s.add(Action::Press(press));
}

pub(super) fn answer(s: &mut Script, question: StepId) {
    let choice = s.draw.pick(&["yes", "no"]);
    press(s, button(s, question, choice));
}

fn answered(s: &mut Script) {
    let question = ask(s);
    // Other text is no answer: it queues behind the parked turn.
    if s.draw.percent(50) {
        s.say(None);
    }
    answer(s, question);
}

fn two_users_disagree(s: &mut Script) {
    let question = ask(s);
    press(s, button(s, question, "yes"));
    s.wait_millis(0, 30);
    press(
        s,
        Press {
            from: Some("colleague".into()),
            ..button(s, question, "no")
        },
    );
}

fn impatient(s: &mut Script) {
    let question = ask(s);
    let times = s.draw.number(2, 4);
    press(
        s,
        Press {
            times,
            ..button(s, question, "yes")
        },
    );
}

fn pressed_late(s: &mut Script) {
    let question = ask(s);
    press(s, button(s, question, "yes"));
    s.wait_millis(100, 5000);
    press(
        s,
        Press {
            stale: true,
            ..button(s, question, "no")
        },
    );
}

fn stranger_first(s: &mut Script) {
    let question = ask(s);
    press(
        s,
        Press {
            from: stranger(),
            ..button(s, question, "yes")
        },
    );
    s.wait_millis(0, 3000);
    press(s, button(s, question, "no"));
}

fn typed(s: &mut Script) {
    let question = ask_with(
        s,
        Asks {
            typed: Some("no".into()),
            ..yes_or_no()
        },
    );
    s.causes(&[Activity::Prompt]);
    press(
        s,
        Press {
            text: Some(s.unique("because")),
            ..button(s, question, "no")
        },
    );
    // A plain choice overtakes the typing, or comes too late.
    if s.draw.percent(40) {
        s.wait_millis(0, 1000);
        press(s, button(s, question, "yes"));
    }
}

fn in_parts(s: &mut Script) {
    s.causes(&[Activity::Parts]);
    let chars = Some(s.draw.number(4200, 13_000));
    let question = ask_with(
        s,
        Asks {
            chars,
            ..yes_or_no()
        },
    );
    answer(s, question);
}

fn to_two_chats(s: &mut Script) {
    let question = ask_with(
        s,
        Asks {
            audience: Some("on-call".into()),
            ..yes_or_no()
        },
    );
    answer(s, question);
}

fn against_the_deadline(s: &mut Script) {
    let deadline = Some(s.draw.millis(0, 5000));
    let default = s.draw.percent(50).then(|| "no".into());
    let question = ask_with(
        s,
        Asks {
            deadline,
            default,
            ..yes_or_no()
        },
    );
    press(s, button(s, question, "yes"));
}

fn operator_intervenes(s: &mut Script) {
    let question = ask(s);
    let command = s
        .draw
        .pick(&[OperatorCommand::Cancel, OperatorCommand::Answer]);
    s.add(s.command(command));
    s.wait_millis(0, 50);
    press(s, button(s, question, "no"));
}

fn asked_twice(s: &mut Script) {
    let question = ask_with(
        s,
        Asks {
            again: 1,
            ..yes_or_no()
        },
    );
    answer(s, question);
    s.wait_seconds(2, 5);
    answer(s, question);
}

fn asked_by_a_delivery(s: &mut Script) {
    s.causes(&[Activity::Question]);
    let question = s.deliver(&Deliver {
        agent: asking(yes_or_no()),
        ..s.delivery()
    });
    s.wait_millis(300, 4000);
    answer(s, question);
}

fn for_permission(s: &mut Script) {
    let question = ask_with(
        s,
        Asks {
            live: true,
            ..yes_or_no()
        },
    );
    if s.stage.cluster.nodes.len() > 1 && s.draw.percent(25) {
        s.causes(&[Activity::Move, Activity::Withdrawal]);
        s.add(Action::Relocate(Relocate {
            session: s.session.clone(),
            to: Node::Any,
        }));
    }
    s.wait_millis(0, 3000);
    answer(s, question);
}

fn stopped_while_asking(s: &mut Script) {
    let live = s.draw.percent(50);
    let question = ask_with(
        s,
        Asks {
            live,
            ..yes_or_no()
        },
    );
    s.causes(&[Activity::Withdrawal]);
    super::messages::command(s, "/stop");
    s.wait_millis(0, 300);
    answer(s, question);
}
