//! A bot's scenario files.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use pinfall_core::{ledger::Party, scenario::*, world::disk::FileOperation};
use pinfall_telegram::{
    Method,
    steps::{Cluster, TELEGRAM, Telegram},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoEnumIterator, VariantNames};

use super::{
    Bot,
    generate::{self, Kind, Traffic},
    judge::Invariant,
};
use crate::action::Action;

/// Of anything that a step counts.
const MOST: u64 = 10_000;
const MOST_SESSIONS: u64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    cluster: Cluster,
    #[serde(default, skip_serializing_if = "is_default")]
    telegram: Telegram,
    #[serde(default, skip_serializing_if = "is_default")]
    expect: FinalExpect,
    traffic: Option<Traffic>,
    chaos: Option<Chaos<Kind>>,
}

/// The settings as one seed has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub cluster: Cluster,
    pub rate_limit: bool,
    pub expect: FinalExpect,
}

/// What must hold once the run is over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FinalExpect {
    /// Calls that reached Telegram, by method.
    #[schemars(with = "BTreeMap<String, Count>")]
    pub calls: BTreeMap<Method, Count>,
}

/// How the bot must answer a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect<D = Duration> {
    /// How many messages. By default 1.
    pub replies: Option<Count>,
    /// Words that must each show in one of them.
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(schema_with = "schema::several::<String>")]
    pub contains: Vec<String>,
    /// From the step to its last reply.
    pub within: Option<D>,
}

impl Drawn for Expect {
    type Written = Expect<Span>;

    fn draw(
        Expect {
            replies,
            contains,
            within,
        }: Expect<Span>,
        time: &mut dyn FnMut(Span) -> Duration,
        _: &mut dyn FnMut(String) -> StepId,
    ) -> Self {
        Self {
            replies,
            contains,
            within: within.map(time),
        }
    }

    fn write(self, _: &mut dyn FnMut(StepId) -> String) -> Expect<Span> {
        Expect {
            replies: self.replies,
            contains: self.contains,
            within: self.within.map(Span::from),
        }
    }
}

/// What steps call each method: `send-message`, for `sendMessage`.
pub static CALLS: LazyLock<BTreeMap<Method, String>> = LazyLock::new(|| {
    let kebab = |name: String| {
        String::from_iter(name.chars().flat_map(|letter| {
            letter
                .is_uppercase()
                .then_some('-')
                .into_iter()
                .chain(letter.to_lowercase())
        }))
    };
    Method::iter()
        .map(|method| (method, kebab(method.to_string())))
        .collect()
});

impl Format for Bot {
    type Settings = Settings;
    type Setup = Setup;
    type Action = Action;
    type Expect = Expect;

    const OUTSIDERS: &[(&str, Party)] = &[(TELEGRAM, Party::Service)];
    const STARTER: &str = include_str!("starter.toml");

    fn vocabulary() -> Vocabulary {
        let names = FileOperation::VARIANTS
            .iter()
            .copied()
            .chain(CALLS.values().map(String::as_str));
        Vocabulary {
            // A sweep only crashes a bot. Its writes fail under a `disk` step.
            operations: names
                .map(|name| Operation {
                    name,
                    is_write: false,
                    is_routine: false,
                })
                .collect(),
            invariants: Invariant::iter()
                .map(|it| (it.into(), it.promise()))
                .collect(),
            ..Vocabulary::default()
        }
    }

    fn written_nodes(settings: &Settings) -> &[NodeName] {
        &settings.cluster.nodes
    }

    fn nodes(setup: &Setup) -> &[NodeName] {
        &setup.cluster.nodes
    }

    fn check(scenario: &Scenario<Self>, file: Place, places: &[Place]) -> Checked {
        let (
            Settings {
                cluster,
                traffic,
                chaos,
                ..
            },
            names,
        ) = (scenario.settings(), Names::of(scenario));
        file.key("cluster").require(
            cluster.nodes.len() == 1,
            "nodes",
            "a bot is one process, so `cluster.nodes` takes one name",
        )?;
        let sessions = file.key("cluster").key("sessions");
        at_most(
            cluster.sessions.len() as u64,
            MOST_SESSIONS,
            "sessions",
            sessions,
        )?;
        for (session, node) in &cluster.sessions {
            well_formed(session, "session", sessions)?;
            names.named_node(node, sessions.key(session))?;
        }
        if let Some(traffic) = traffic {
            at_most(
                traffic.messages.into(),
                limits::EPISODES,
                "messages",
                file.key("traffic"),
            )?;
            file.require(
                !cluster.sessions.is_empty(),
                "traffic",
                "traffic needs one of `cluster.sessions`",
            )?;
        }
        chaos
            .iter()
            .try_for_each(|chaos| chaos.check(scenario.duration(), file))?;
        scenario
            .steps()
            .iter()
            .zip(places)
            .try_for_each(|(step, place)| check_step(step, &names, *place))
    }

    fn owned_names(scenario: &Scenario<Self>) -> Vec<&str> {
        scenario
            .settings()
            .cluster
            .sessions
            .keys()
            .map(OwnedName::as_str)
            .collect()
    }

    fn draw(settings: &Settings, draw: &mut Draw) -> Setup {
        Setup {
            cluster: settings.cluster.clone(),
            rate_limit: settings.telegram.draw_limit(draw),
            expect: settings.expect.clone(),
        }
    }

    fn write(setup: &Setup) -> Settings {
        let Setup {
            cluster,
            rate_limit,
            expect,
        } = setup.clone();
        Settings {
            cluster,
            telegram: Telegram::limited(rate_limit),
            expect,
            traffic: None,
            chaos: None,
        }
    }

    fn generates_steps(settings: &Settings) -> bool {
        settings.traffic.is_some() || settings.chaos.is_some()
    }

    fn generates_faults(settings: &Settings) -> bool {
        settings.chaos.is_some()
    }

    fn generate(settings: &Settings, plan: &mut Plan<Self>, seed: u64) {
        generate::add_steps(
            plan,
            settings.traffic.as_ref(),
            settings.chaos.as_ref(),
            seed,
        );
    }

    fn forget_expectations(setup: &mut Setup) {
        setup.expect = FinalExpect::default();
    }

    fn lasting(expect: Expect) -> Option<Expect> {
        Some(Expect {
            within: None,
            ..expect
        })
        .filter(|it| !is_default(it))
    }
}

fn check_step(step: &WrittenStep<Bot>, names: &Names, whole: Place) -> Checked {
    let (action, place) = (step.action.own(), whole.key(step.name));
    if let Some(expect) = &step.expect {
        let is_answered = matches!(
            action,
            Some(Action::Say(_) | Action::Edit(_) | Action::Press(_) | Action::RawUpdate(_))
        );
        whole.require(
            is_answered,
            "expect",
            "a bot answers only a `say`, an `edit`, a `press` or a `raw-update`",
        )?;
        whole.require(
            !is_default(expect),
            "expect",
            "this `expect` expects nothing",
        )?;
        whole.key("expect").require(
            expect.contains.iter().all(|words| !words.is_empty()),
            "contains",
            "every reply contains an empty text",
        )?;
    }
    if let Some(session) = action
        .and_then(Action::session)
        .filter(|it| !names.owned.contains(it.as_str()))
    {
        return Err(Problem::unknown(
            place.find(session),
            "session",
            session,
            names.owned.iter().copied(),
        ));
    }
    let counted = |count: u32, key| {
        place.require(
            (1..=MOST).contains(&count.into()),
            key,
            &format!("`{key}` is from 1 to {MOST}"),
        )
    };
    match action {
        Some(Action::Stop(on) | Action::Start(on)) => names.target(&on.node, &step.keys, place),
        Some(Action::Topic(topic)) => topic.check(place),
        Some(Action::RawUpdate(update)) => {
            match serde_json::from_str::<serde_json::Map<_, _>>(&update.json) {
                Ok(_) => Ok(()),
                Err(cause) => Err(place
                    .key("json")
                    .problem(format!("this is not a JSON object: {cause}"))),
            }
        }
        Some(Action::Press(press)) => counted(press.times, "times"),
        Some(Action::DuplicateUpdates(updates) | Action::DropUpdates(updates)) => {
            counted(updates.count, "count")
        }
        Some(Action::Api(api)) => counted(api.count, "count"),
        _ => Ok(()),
    }
}
