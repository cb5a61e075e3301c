//! Checks each step's trigger, and the steps against each other.

use std::collections::BTreeSet;

use super::{Checked, Names, at_most};
use crate::scenario::{
    FIRST_GENERATED_ID, Format, Place, Problem, Scenario, Span, StepKeys, Vocabulary, WrittenStep,
    limits,
};

pub(super) fn all<S: Format>(
    scenario: &Scenario<S>,
    names: &Names,
    vocabulary: &Vocabulary,
    places: &[Place],
) -> Checked {
    let steps = scenario.steps();
    let mut ids = BTreeSet::new();
    for (step, &place) in steps.iter().zip(places) {
        trigger(&step.keys, scenario.duration(), names, place)?;
        if let Some(when) = &step.keys.when {
            known_point(when, vocabulary, place.key("when"))?;
        }
        if let Some(fault) = step.action.fault() {
            super::fault::check::<S>(fault, &step.keys, names, vocabulary, place.key(step.name))?;
        }

        let total = ids.len() as u64 + u64::from(step.keys.repeat.unwrap_or(1));
        at_most(total, limits::STEPS, "steps", place.key("repeat"))?;
        let highest = if scenario.generates_steps() {
            FIRST_GENERATED_ID - 1
        } else {
            limits::STEP_ID
        };
        if step.id.0 > highest {
            return Err(place
                .key("id")
                .problem(format!("a step's id is at most {highest} in this file")));
        }
        if let Some(id) = step.firings().find(|id| !ids.insert(*id)) {
            return Err(place
                .key("id")
                .problem(format!("two steps have the id {id}"))
                .help("a step without an `id` takes its position in the file; give it one"));
        }
    }
    no_cycle(names, steps, places)
}

fn trigger(keys: &StepKeys, duration: Span, names: &Names, place: Place) -> Checked {
    let (at, after, when) = (keys.at.is_some(), keys.after.is_some(), keys.when.is_some());
    if !(at || after || when) {
        return Err(place
            .problem("this step has no trigger")
            .help("add `at`, `after` or `when`"));
    }
    if at && after {
        return Err(place
            .key("after")
            .problem("a step takes `at` or `after`, not both"));
    }
    let repeats = keys.repeat.is_some_and(|count| count > 1);
    for (key, given, needs, present) in [
        ("delay", keys.delay.is_some(), "after", after),
        ("nth", keys.nth.is_some(), "when", when),
        ("on", keys.on.is_some(), "when", when),
        ("fallback", keys.fallback.is_some(), "when", when),
        (
            "every",
            keys.every.is_some(),
            "repeat",
            keys.repeat.is_some(),
        ),
        ("repeat", repeats && !when, "every", keys.every.is_some()),
    ] {
        if given && !present {
            return Err(place
                .key(key)
                .problem(format!("`{key}` needs `{needs}` beside it")));
        }
    }
    for (key, count) in [("nth", keys.nth), ("repeat", keys.repeat)] {
        if count == Some(0) {
            return Err(place
                .key(key)
                .problem(format!("`{key}` must be at least 1")));
        }
    }
    if let Some(at) = keys.at
        && at.min > duration.max
        && !keys.optional
    {
        return Err(place
            .key("at")
            .problem(format!(
                "this step is due after the scenario's duration of {duration}"
            ))
            .help("raise `duration`"));
    }

    if let Some(node) = &keys.on {
        names.node(node, place.key("on"))?;
    }
    keys.after
        .iter()
        .try_for_each(|name| names.step(name, place.key("after")).map(drop))
}

fn known_point(name: &str, vocabulary: &Vocabulary, place: Place) -> Checked {
    if vocabulary.point(name).is_some() {
        return Ok(());
    }
    let valid: Vec<String> = vocabulary.points().map(|point| point.to_string()).collect();
    let kind = if name.contains(':') {
        "operation"
    } else {
        "window"
    };
    Err(Problem::unknown(
        place.span(),
        kind,
        name,
        valid.iter().map(String::as_str),
    ))
}

fn no_cycle<S: Format>(names: &Names, steps: &[WrittenStep<S>], places: &[Place]) -> Checked {
    let waits_for = |position: usize| Some(names.steps[steps[position].keys.after.as_deref()?]);
    // Each step remembers which walk first passed it. A walk that meets itself is a cycle.
    let mut walked_by = vec![None; steps.len()];
    for start in 0..steps.len() {
        let mut path = Vec::new();
        let mut next = Some(start);
        while let Some(position) = next.filter(|&position| walked_by[position].is_none()) {
            walked_by[position] = Some(start);
            path.push(position);
            next = waits_for(position);
        }
        if let Some(again) = next.filter(|&position| walked_by[position] == Some(start)) {
            let cycle = path
                .iter()
                .skip_while(|&&position| position != again)
                .chain([&again]);
            let cycle: Vec<_> = cycle
                .filter_map(|&position| steps[position].keys.name.as_deref())
                .collect();
            let cause = format!(
                "these steps wait for each other: `{}`",
                cycle.join("` is after `")
            );
            return Err(places[again].key("after").problem(cause));
        }
    }
    Ok(())
}
