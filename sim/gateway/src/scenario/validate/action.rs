//! Checks one step's action, and what it expects.

use serde::de::DeserializeOwned;
use strum::VariantArray;

use super::known_session;
use crate::scenario::{
    AUTHORITY, Action, Expect, Party, Span,
    action::{Agent, Asker, Operator, OperatorCommand, RecordFault, Say},
    limits, node_of,
};
use pinfall_core::scenario::{Checked, Names, Place, Problem, at_most, well_formed};
use pinfall_gateway::agent::Question;
use pinfall_gateway::protocol::{
    Blocked, DeliveryState, MoveEnding, NodeState, RebindState, Refusal, Request, Role,
};

type WrittenStep = pinfall_core::scenario::WrittenStep<crate::Gateway>;

pub(super) fn check(step: &WrittenStep, names: &Names, step_place: Place) -> Checked {
    let place = step_place.key(step.name);
    if let Some(mut action) = step.action.own().cloned() {
        if let Some(session) = action.opens() {
            well_formed(session, "session", place)?;
        }
        for session in action.sessions_mut() {
            known_session(session, names, place)?;
        }
        for node in action.targets_mut() {
            names.target(node, &step.keys, place)?;
        }
        if let Some(Some(script)) = action.agent_mut() {
            agent(script, place.key("agent"))?;
        }
        fields(&action, names, place)?;
    }
    expectation(step, names, step_place.key("expect"))
}

fn fields(action: &Action<Span, String>, names: &Names, place: Place) -> Checked {
    let require = |holds: bool, key: &str, cause: &str| place.require(holds, key, cause);
    let counted = |count: u32, key: &str| {
        require(count > 0, key, &format!("`{key}` must be at least 1"))?;
        at_most(count.into(), limits::COUNT, "times", place.key(key))
    };
    match action {
        Action::Press(press) => {
            if let Some(question) = &press.question {
                names.step(question, place.key("question"))?;
            }
            counted(press.times, "times")
        }
        Action::Import(import) => {
            counted(import.count, "count")?;
            require(
                import.claimed <= import.count,
                "claimed",
                "`claimed` is more than `count`",
            )
        }
        Action::Open(open) => require(
            open.by == Asker::Operator || open.node == Default::default(),
            "node",
            "a user cannot choose the node",
        ),
        Action::Topic(topic) => topic.check(place),
        Action::RawUpdate(update) => {
            decodes::<serde_json::Map<_, _>>(&update.json, "a JSON object", place)
        }
        Action::RawRequest(request) => decodes::<Request>(&request.json, "a request", place),
        Action::Operator(command) => operator(command, place),
        Action::Check(check) => require(
            *check != Default::default(),
            "check",
            "this `check` asserts nothing",
        ),
        Action::Disk(disk) => require(
            node_of(&disk.target).is_some() || disk.target == Party::named(AUTHORITY),
            "target",
            "a disk belongs to a node, or to `authority`",
        ),
        Action::Say(Say {
            chars: Some(chars), ..
        }) => require(
            *chars <= 100_000,
            "chars",
            "a paste has at most 100000 characters",
        ),
        Action::DamageRecord(damage) => require(
            match damage.fault {
                RecordFault::Collision => damage
                    .with
                    .as_ref()
                    .is_some_and(|other| *other != damage.session),
                RecordFault::Unversioned | RecordFault::Malformed => damage.with.is_none(),
            },
            "fault",
            "a `collision` takes another session as `with`, and no other fault does",
        ),
        Action::DuplicateUpdates(updates) | Action::DropUpdates(updates) => {
            counted(updates.count, "count")
        }
        Action::Api(api) => counted(api.count, "count"),
        _ => Ok(()),
    }
}

fn decodes<T: DeserializeOwned>(json: &str, what: &str, place: Place) -> Checked {
    let problem = |cause| {
        place
            .key("json")
            .problem(format!("this is not {what}: {cause}"))
    };
    serde_json::from_str::<T>(json).map(drop).map_err(problem)
}

fn operator(operator: &Operator, place: Place) -> Checked {
    let command = operator.command;
    let on_node = matches!(
        command,
        OperatorCommand::Disconnect | OperatorCommand::Connect
    );
    if operator.node.is_some() != on_node || operator.session.is_some() == on_node {
        let (needed, other) = if on_node {
            ("node", "session")
        } else {
            ("session", "node")
        };
        return Err(place.problem(format!("`{command}` takes a `{needed}`, and no `{other}`")));
    }
    if command != OperatorCommand::Answer && (operator.choice.is_some() || operator.text.is_some())
    {
        return Err(place.problem("only `answer` takes a `choice` or a `text`"));
    }
    Ok(())
}

fn agent(agent: &Agent<Span>, place: Place) -> Checked {
    let reply_chars = agent.reply_chars.unwrap_or(0).into();
    at_most(
        reply_chars,
        limits::AGENT_CHARS,
        "characters",
        place.key("reply-chars"),
    )?;
    if agent.fails_times.is_some() && agent.fails.is_none() {
        return Err(place
            .key("fails-times")
            .problem("`fails-times` needs `fails` beside it"));
    }
    // An empty or repeated choice is the gateway's to refuse, so a scenario may script one.
    let Some(asks) = &agent.asks else {
        return Ok(());
    };
    let place = place.key("asks");
    if let Some(json) = &asks.json {
        decodes::<serde_json::Map<_, _>>(json, "a JSON object", place)?;
        decodes::<Question>(json, "part of a question", place)?;
    }
    at_most(
        asks.chars.unwrap_or(0).into(),
        limits::AGENT_CHARS,
        "characters",
        place.key("chars"),
    )?;
    at_most(
        asks.again.into(),
        limits::COUNT,
        "times",
        place.key("again"),
    )?;
    for (key, choice) in [("default", &asks.default), ("typed", &asks.typed)] {
        if let Some(choice) = choice
            .as_ref()
            .filter(|choice| !asks.choices.contains(choice))
        {
            let valid = asks.choices.iter().map(String::as_str);
            return Err(Problem::unknown(
                place.key(key).span(),
                "choice",
                choice,
                valid,
            ));
        }
    }
    Ok(())
}

/// Refuses an expectation that nothing would ever judge.
fn expectation(step: &WrittenStep, names: &Names, place: Place) -> Checked {
    use Action as A;
    let Some(expect) = &step.expect else {
        return Ok(());
    };
    if let Some(name) = &expect.after {
        names.step(name, place.key("after"))?;
    }
    if *expect == Default::default() {
        return Err(place.problem("this `expect` expects nothing"));
    }
    if let Some(answer) = &expect.answer {
        known_answer(answer, place.key("answer"))?;
    }
    let only_answer = *expect
        == Expect {
            answer: expect.answer.clone(),
            ..Default::default()
        };
    let (starts_turn, has_client) = match step.action.own() {
        Some(A::Say(_) | A::Write(_) | A::Edit(_) | A::RawUpdate(_) | A::Import(_)) => {
            (true, false)
        }
        Some(A::Deliver(_) | A::Settle(_) | A::Rebind(_) | A::RawRequest(_)) => (true, true),
        Some(
            A::Open(_)
            | A::Close(_)
            | A::Detach(_)
            | A::Attach(_)
            | A::Retitle(_)
            | A::Relocate(_)
            | A::Drain(_)
            | A::Operator(_),
        ) => (false, true),
        _ => (false, false),
    };
    let action = step.name;
    if expect.answer.is_some() && !has_client {
        return Err(place
            .key("answer")
            .problem(format!("`{action}` has no `answer` to expect")));
    }
    if !only_answer && !starts_turn {
        return Err(place
            .problem(format!(
                "`{action}` starts no turn, so there is none to expect things of"
            ))
            .help("put `expect` on the `say` or `deliver`, or use a `check` step"));
    }
    Ok(())
}

fn known_answer(answer: &str, place: Place) -> Checked {
    fn words<T: VariantArray + Copy + Into<&'static str>>() -> impl Iterator<Item = &'static str> {
        T::VARIANTS.iter().map(|&word| word.into())
    }
    let results = ["done", "deferred", "relocated", "blocked"].into_iter();
    let results = results
        .chain(words::<DeliveryState>())
        .chain(words::<Refusal>());
    let results = results
        .chain(words::<RebindState>())
        .chain(words::<MoveEnding>());
    let valid: Vec<_> = results
        .chain(words::<Blocked>())
        .chain(words::<Role>())
        .chain(words::<NodeState>())
        .collect();
    if valid.contains(&answer) {
        return Ok(());
    }
    Err(Problem::unknown(place.span(), "answer", answer, valid))
}
