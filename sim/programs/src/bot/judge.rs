//! What the people in the chat saw of the bot, and what the user's check makes of its files.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use pinfall_core::{
    judge::{Fared, Findings, Judgement, Property},
    ledger::{General, Index, Quoted},
    require,
};
use pinfall_telegram::{self as telegram, Caller, Witness, judge::REPEAT_MARK};
use strum::{EnumIter, EnumMessage, IntoStaticStr};

use super::{
    Ledger, World, answers,
    asked::{Asked, Outcome, asked, fair_until},
};
use crate::{
    event::{BOT, Event},
    folder::Snapshot,
    launch::Checker,
};

const CHECK_HANG_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Invariant {
    /// Every message gets its answer.
    AnsweredOrTold,
    /// No message is answered twice, unless a fault hit the first answer and the second is marked.
    NoDuplicateSend,
    /// The bot's files pass `--check` at the end.
    Check,
    /// The bot waits for something now and then.
    Hang,
}

impl Invariant {
    pub fn promise(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

pub fn is_owed(world: &World) -> bool {
    let is_unserved = |it: &Asked| {
        matches!(
            it.outcome(None),
            Outcome::NeverAnswered | Outcome::PartlyAnswered | Outcome::AnsweredWrongly
        )
    };
    asked(world.plan(), &world.ledger())
        .0
        .iter()
        .any(is_unserved)
}

pub fn judge(world: &World, finished: bool) -> Judgement {
    let (ledger, mut out) = (world.ledger(), Findings::<Invariant>::default());
    let interrupted = world.options.own.interrupted.load(Relaxed);
    let until = fair_until(&ledger)
        .or((!finished || interrupted || world.lacks_a_node()).then_some(ledger.entries().len()));
    let (asked, guesses) = asked(world.plan(), &ledger);
    out.now = world.now();
    exits(world, until, &mut out);
    let people = answers(&asked, &ledger, until, &mut out);
    calls(world, until.is_none(), &mut out);
    let mut doubts = world.own.doubts.take();
    if until.is_none()
        && let Err(cause) = check(world, &mut out)
    {
        doubts.insert(format!("the check cannot be run: {cause}"));
    }

    doubts.extend(guesses);
    doubts.extend(
        ledger
            .entries()
            .iter()
            .filter_map(|entry| match &entry.event {
                Event::UnknownMethod(name) => Some(format!(
                    "the bot called {}, which the model lacks",
                    Quoted(name)
                )),
                _ => None,
            }),
    );
    let missed = world.own.people.missed.take().into_iter();
    doubts.extend(
        missed
            .filter(|step| !step.optional)
            .map(|step| format!("{} never fired: {}", step.label(), step.summary())),
    );
    doubts.extend(
        (!world.own.is_polling.get() && until.is_none())
            .then(|| "the bot's last start never polled".into()),
    );
    doubts.extend(
        world
            .lacks_a_node()
            .then(|| "the bot never came back from the loss of its machine".into()),
    );
    doubts.extend(interrupted.then(|| "the run was interrupted".into()));
    let was_heard =
        |it: &Asked| !it.prompt.offers.is_empty() || it.outcome(until) == Outcome::NeverAnswered;
    let is_empty = !asked.iter().any(was_heard);
    doubts.extend(is_empty.then(|| "no message reached the bot, so nothing was judged".into()));
    if let (Some(first), notes) = (out.violations.first_mut(), world.own.notes.take()) {
        let new = Vec::from_iter(
            notes
                .into_iter()
                .filter(|note| !first.message.contains(note)),
        );
        first
            .message
            .extend(new.iter().map(|note| format!("\n  note: {note}")));
    }
    let mut judgement = Judgement {
        people: Some(people),
        doubts: Vec::from_iter(doubts),
        is_empty,
        ..Judgement::default()
    };
    out.add_to(&mut judgement);
    judgement
}

fn exits(world: &World, until: Option<Index>, out: &mut Findings<Invariant>) {
    let ledger = world.ledger();
    let mut exits = ledger
        .general()
        .take_while(|(index, _)| until.is_none_or(|until| *index < until))
        .filter_map(|(index, event)| match event {
            General::Exited {
                boot,
                error: Some(error),
                ..
            } if !world.has_failed_a_write(boot) => Some((index, error)),
            _ => None,
        });
    out.judged(Invariant::Hang);
    match world.own.hangs.get() {
        true => exits
            .last()
            .into_iter()
            .for_each(|(index, error)| require!(out, Hang, false, [index], "{error}")),
        false => exits.next().into_iter().for_each(|(index, error)| {
            out.violate(
                Property::SelfExit,
                &[Some(index)],
                format!("the bot ended by itself: {error}"),
            )
        }),
    }
}

fn answers(
    asked: &[Asked],
    ledger: &Ledger,
    until: Option<Index>,
    out: &mut Findings<Invariant>,
) -> Fared {
    let mut fared = Fared::default();
    for one in asked {
        let (outcome, answers) = (one.outcome(until), &one.prompt.answers);
        let evidence = Vec::from_iter(
            one.prompt
                .evidence
                .iter()
                .copied()
                .chain(answers.iter().map(|it| it.index))
                .map(Some),
        );
        let mut message = one.describe(outcome);
        let broken = |invariant: Invariant| Some(Property::Invariant(invariant.into()));
        let property = match outcome {
            Outcome::NeverAnswered | Outcome::PartlyAnswered => broken(Invariant::AnsweredOrTold),
            Outcome::AnsweredTooOften => broken(Invariant::NoDuplicateSend),
            Outcome::AnsweredLate | Outcome::AnsweredWrongly => Some(Property::Expectation),
            Outcome::Answered | Outcome::Excused | Outcome::Pending => None,
        };
        if outcome == Outcome::AnsweredTooOften
            && answers::faults_during(ledger, answers[0].index, answers[answers.len() - 1].index)
                > 0
        {
            let mark = REPEAT_MARK.trim();
            message += &format!(
                "\n  note: no bot can know whether a send that a fault hit has arrived. It may begin the second copy with `{mark}`, or the step may allow two `replies`"
            );
        }
        [Invariant::AnsweredOrTold, Invariant::NoDuplicateSend]
            .into_iter()
            .for_each(|it| out.judged(it));
        property
            .into_iter()
            .for_each(|property| out.violate(property, &evidence, message.clone()));
        let is_served = !matches!(
            outcome,
            Outcome::NeverAnswered
                | Outcome::PartlyAnswered
                | Outcome::AnsweredWrongly
                | Outcome::Pending
        );
        fared.messages += u64::from(is_served);
        *match one.prompt.stolen.filter(|_| outcome == Outcome::Excused) {
            Some(cause) => fared.excused.entry(<&str>::from(cause).into()).or_default(),
            None if is_served => &mut fared.answered,
            None => &mut fared.unserved,
        } += 1;
    }
    fared
}

fn calls(world: &World, finished: bool, out: &mut Findings<Invariant>) {
    for (method, expected) in &world.plan().setup.expect.calls {
        let is_it = |event: &&telegram::Event| match event {
            telegram::Event::CallStarted(call) => {
                call.method == *method && call.caller != Caller::Rival
            }
            _ => false,
        };
        let made = world
            .ledger()
            .entries()
            .iter()
            .filter_map(|entry| entry.event.telegram())
            .filter(is_it)
            .count() as u64;
        if made > expected.max || finished && made < expected.min {
            out.violate(
                Property::Custom("calls".into()),
                &[],
                format!("calls of {method}: expected {expected}, and saw {made}"),
            );
        }
    }
}

fn check(world: &World, out: &mut Findings<Invariant>) -> std::io::Result<()> {
    let Some(check) = &world.options.own.launch.check else {
        return Ok(());
    };
    let mut checker = Checker::new(
        check,
        world
            .options
            .hang_after
            .filter(|it| !it.is_zero())
            .unwrap_or(CHECK_HANG_AFTER),
    )?;
    let line = |event: &telegram::Event| {
        let telegram::Event::MessagePosted { message, .. } = event else {
            return None;
        };
        let (is_bot, chat) = (message.from == telegram::BOT, message.place.chat);
        let line = serde_json::json!({"bot": is_bot, "chat": chat, "text": message.text});
        Some(format!("{line}\n"))
    };
    let ledger = world.ledger();
    let chat = String::from_iter(
        ledger
            .entries()
            .iter()
            .filter_map(|entry| line(entry.event.telegram()?)),
    );
    checker.variables.push((
        "PINFALL_CHAT",
        checker.sandbox.provide("chat.jsonl", &chat)?,
    ));
    let complaint = checker.check(
        &Snapshot::of_disk(&world.machine(BOT).disk.borrow()),
        &world.own.printed.borrow(),
    )?;
    require!(
        out,
        Check,
        complaint.is_none(),
        [],
        "the check fails: {}",
        complaint.map(|it| it.to_string()).unwrap_or_default()
    );
    Ok(())
}
