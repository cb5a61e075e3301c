//! One run as a web page that needs nothing beside it.
//!
//! The run goes into the page as JSON, which the page's scripts only ever show as text.

mod bands;
mod lanes;

use std::time::Duration;

use serde::Serialize;

use self::lanes::Kind;
pub use self::{
    bands::{Band, BandKind, Bands},
    lanes::Lane,
};
use super::{Origin, Report, Timeline, Verdict, failure, story::story, timeline::Moment};
use crate::{
    ledger::Index,
    world::{Hosted, Run},
};

const SCRIPT: &str = concat!(
    include_str!("web/axis.js"),
    include_str!("web/view.js"),
    include_str!("web/lanes.js"),
    include_str!("web/events.js"),
    include_str!("web/chat.js"),
    include_str!("web/controls.js"),
);

/// `web/page.d.ts` declares the same for the scripts. Times are in seconds.
#[derive(Serialize)]
struct Page<'a> {
    scenario: &'a str,
    /// Text, because a script would round a 64-bit number.
    seed: String,
    replay: String,
    verdict: Verdict,
    end: f64,
    lanes: Vec<&'a str>,
    events: Vec<Row>,
    bands: Vec<Stretch>,
    threads: Vec<Thread>,
    chat: Vec<serde_json::Value>,
    problems: Vec<Problem>,
}

/// An event's time, lane, kind, text and threads. An array, since there may be millions.
#[derive(Serialize)]
struct Row(f64, usize, Kind, String, Vec<ThreadId>);

#[derive(Serialize)]
struct Stretch {
    lane: usize,
    kind: BandKind,
    from: f64,
    to: f64,
    label: String,
}

/// What only a system can say about a run's page.
#[derive(Default)]
pub struct Extras {
    /// For each event: its lane, and whether it is a fault. That of a general event is not read.
    pub placed: Vec<(Lane, bool)>,
    pub bands: Vec<Band>,
    pub threads: Vec<Thread>,
    /// For each event, the threads that it belongs to.
    pub threads_of: Vec<Vec<ThreadId>>,
    /// What people saw in each room of a chat, as `Room` in `web/page.d.ts` has it.
    pub chat: Vec<serde_json::Value>,
}

/// A position in [`Extras::threads`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ThreadId(pub usize);

/// One request, and all that came of it.
#[derive(Serialize)]
pub struct Thread {
    pub label: String,
}

/// A violation, or a reason why the run is inconclusive.
#[derive(Serialize)]
struct Problem {
    name: String,
    promise: String,
    seen: String,
    at: Option<f64>,
    evidence: Vec<Index>,
    /// The evidence, and the steps that it needs.
    story: Vec<Told>,
}

#[derive(Serialize)]
struct Told {
    index: Index,
    needed: bool,
    source: Option<String>,
}

/// `report` is that of this one run.
pub(crate) fn page<S: Hosted>(
    origin: &Origin<S>,
    run: &Run<S>,
    report: &Report,
    extras: Extras,
) -> String {
    let ledger = &run.ledger;
    let timeline = Timeline::new(origin.plan, run);
    let Extras {
        placed,
        bands,
        threads,
        threads_of,
        chat,
    } = extras;
    let threads_of = threads_of
        .into_iter()
        .chain(std::iter::repeat_with(Vec::new));
    let placed = lanes::place(origin.plan, ledger, placed).zip(threads_of);
    let events = placed.enumerate().map(|(index, ((lane, kind), threads))| {
        let moment = timeline.moment(index, false);
        Row(
            moment.at.as_secs_f64(),
            lane.position::<S::Event>(),
            kind,
            moment.text,
            threads,
        )
    });
    let last = ledger
        .entries()
        .last()
        .map_or(Duration::ZERO, |last| last.at);
    let end = run.simulated.max(last);
    let time = |index: Index| ledger.entries()[index].at.as_secs_f64();
    let bands = bands
        .into_iter()
        .chain(bands::general(ledger))
        .map(|band| Stretch {
            lane: band.lane.position::<S::Event>(),
            kind: band.kind,
            from: time(band.from),
            to: band.to.map_or(end.as_secs_f64(), time),
            label: ledger.describe(band.from),
        });
    let page = Page {
        scenario: origin.scenario,
        seed: origin.seed.to_string(),
        replay: origin.command("replay"),
        verdict: report.verdict,
        end: end.as_secs_f64(),
        lanes: Lane::names(ledger),
        events: events.collect(),
        bands: bands.collect(),
        threads,
        chat,
        problems: problems(origin, run, report),
    };
    let json = serde_json::to_string(&page).expect("a page has a JSON form");
    format!(
        include_str!("web/page.html"),
        style = include_str!("web/page.css"),
        // Without a `<`, nothing can end the element that holds it.
        data = json.replace('<', "\\u003c"),
        script = SCRIPT,
    )
}

fn problems<S: Hosted>(origin: &Origin<S>, run: &Run<S>, report: &Report) -> Vec<Problem> {
    let needs = report
        .failures
        .iter()
        .find_map(|failure| failure.needs.as_ref());
    let told = |(index, moment): (Index, Moment)| Told {
        index,
        needed: moment.needed,
        source: moment.source,
    };
    let violations = run.judgement.violations.iter();
    let mut problems: Vec<_> = violations
        .map(|violation| Problem {
            name: format!("{} broke", violation.property),
            promise: failure::promise::<S>(&violation.property).into(),
            seen: violation.message.clone(),
            at: Some(violation.at.as_secs_f64()),
            evidence: violation.evidence.clone(),
            story: story(violation, origin.plan, run, needs)
                .into_iter()
                .map(told)
                .collect(),
        })
        .collect();
    let without_evidence = |name, seen: &String| Problem {
        name,
        promise: String::new(),
        seen: seen.clone(),
        at: None,
        evidence: Vec::new(),
        story: Vec::new(),
    };
    // A rerun that differed is no violation of this run's.
    for failure in &report.failures {
        let name = format!("{} broke", failure.invariant);
        if problems.iter().all(|problem| problem.name != name) {
            problems.push(without_evidence(name, &failure.message));
        }
    }
    for outcome in report.scenarios.values() {
        let causes = outcome.inconclusive.keys();
        problems.extend(causes.map(|cause| without_evidence("Inconclusive".into(), cause)));
    }
    problems
}
