//! Checks what a file's shape cannot: that its names agree, and that it keeps within the limits.

mod action;

use pinfall_core::scenario::{
    Checked, Names, Place, Problem, at_most, limits::EPISODES, well_formed,
};

use super::{Scenario, limits, settings::Settings};

pub(super) fn file(scenario: &Scenario, file: Place, places: &[Place]) -> Checked {
    let (settings, names) = (scenario.settings(), Names::of(scenario));
    cluster(settings, &names, file.key("cluster"))?;
    final_expect(settings, &names, file.key("expect"))?;
    traffic(settings, file)?;
    if let Some(chaos) = &settings.chaos {
        chaos.check(scenario.duration(), file)?;
    }
    super::gateway::check(&settings.gateway, file.key("gateway"))?;
    let mut steps = scenario.steps().iter().zip(places);
    steps.try_for_each(|(step, place)| action::check(step, &names, *place))
}

fn known_session(name: &str, names: &Names, place: Place) -> Checked {
    if names.owned.contains(name) {
        return Ok(());
    }
    let problem = Problem::unknown(
        place.find(name),
        "session",
        name,
        names.owned.iter().copied(),
    );
    Err(match names.owned.is_empty() {
        true => problem.help("add it to `cluster.sessions`, or `open` it in a step"),
        false => problem,
    })
}

fn cluster(settings: &Settings, names: &Names, place: Place) -> Checked {
    let cluster = &settings.cluster;
    let sessions = place.key("sessions");
    at_most(
        cluster.sessions.len() as u64,
        limits::SESSIONS,
        "sessions",
        sessions,
    )?;
    for (session, node) in &cluster.sessions {
        well_formed(session, "session", sessions)?;
        names.named_node(node, sessions.key(session))?;
    }
    cluster
        .leader
        .iter()
        .try_for_each(|node| names.named_node(node, place.key("leader")))
}

fn final_expect(settings: &Settings, names: &Names, place: Place) -> Checked {
    let expect = &settings.expect;
    let counted = expect.topics.keys().chain(expect.closed_topics.keys());
    for session in counted
        .chain(expect.title.keys())
        .chain(expect.owner.keys())
    {
        known_session(session, names, place)?;
    }
    expect
        .owner
        .values()
        .try_for_each(|node| names.named_node(node, place.key("owner")))
}

fn traffic(settings: &Settings, file: Place) -> Checked {
    if let Some(traffic) = &settings.traffic {
        let place = file.key("traffic");
        at_most(traffic.episodes(), EPISODES, "episodes of traffic", place)?;
        if traffic.episodes() > 0 && settings.cluster.sessions.is_empty() {
            return Err(place
                .problem("traffic needs a session")
                .help("add one to `cluster.sessions`"));
        }
        if traffic.relocations > 0 && settings.cluster.nodes.len() < 2 {
            return Err(place
                .key("relocations")
                .problem("relocations need two nodes"));
        }
    }
    Ok(())
}
