//! Tells the core how the gateway's scenarios are read, drawn and written.

use pinfall_telegram::steps::Telegram;
use std::time::Duration;

use pinfall_core::ledger::Party;
use pinfall_core::scenario::{
    self as core, Checked, Draw, Drawn, Format, Operation, Place, Vocabulary,
};
use pinfall_gateway::env::{Guard, Recovery};
use strum::{IntoEnumIterator, VariantArray};

use super::settings::Settings;
use super::*;
use crate::guards::purpose;
use crate::invariant::{Invariant, PeopleInvariant};

/// Shown even at zero, since a zero here says that the runs proved little.
const HEADLINES: &[&str] = &[
    "decisions-answered",
    "sessions-moved",
    "topics-closed",
    "unknown-outcomes",
    "operator-actions",
];

impl Format for Gateway {
    type Settings = Settings;
    type Setup = Setup;
    type Action = Action;
    type Expect = Expect;

    const OUTSIDERS: &[(&str, Party)] =
        &[(TELEGRAM, Party::Service), (AUTHORITY, Party::SharedStore)];
    const STARTER: &str = include_str!("starter.toml");

    fn vocabulary() -> Vocabulary {
        // The labels list every write ahead of the first call.
        let operation = |&op: &Op| Operation {
            name: op.into(),
            is_write: op < Op::GetMe,
            is_routine: op.is_routine(),
        };
        let guard = |&guard: &Guard| core::Guard {
            name: guard.into(),
            purpose: Some(purpose(guard)),
        };
        let people = PeopleInvariant::iter().map(|it| (it.into(), it.summary()));
        Vocabulary {
            windows: Window::VARIANTS.iter().map(Into::into).collect(),
            operations: Op::VARIANTS.iter().map(operation).collect(),
            guards: Guard::VARIANTS.iter().map(guard).collect(),
            recoveries: Recovery::VARIANTS.iter().map(Into::into).collect(),
            invariants: people
                .chain(Invariant::iter().map(|it| (it.into(), it.summary())))
                .collect(),
            headlines: HEADLINES,
        }
    }

    fn written_nodes(settings: &Settings) -> &[NodeName] {
        &settings.cluster.nodes
    }

    fn nodes(setup: &Setup) -> &[NodeName] {
        &setup.cluster.nodes
    }

    fn check(scenario: &Scenario, file: Place, steps: &[Place]) -> Checked {
        validate::file(scenario, file, steps)
    }

    fn owned_names(scenario: &Scenario) -> Vec<&str> {
        let opened = scenario
            .steps()
            .iter()
            .filter_map(|step| step.action.own()?.opens());
        scenario
            .settings()
            .cluster
            .sessions
            .keys()
            .chain(opened)
            .map(SessionName::as_str)
            .collect()
    }

    fn draw(settings: &Settings, draw: &mut Draw) -> Setup {
        Setup {
            cluster: settings.cluster.clone(),
            gateway: gateway::drawn(&settings.gateway, draw),
            rate_limit: settings.telegram.draw_limit(draw),
            expect: settings.expect.clone(),
        }
    }

    fn write(setup: &Setup) -> Settings {
        let Setup {
            cluster,
            gateway,
            rate_limit,
            expect,
        } = setup.clone();

        Settings {
            cluster,
            gateway,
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

    fn generate(settings: &Settings, plan: &mut Plan, seed: u64) {
        generate::add_steps(
            plan,
            settings.traffic.as_ref(),
            settings.chaos.as_ref(),
            seed,
        );
    }

    fn prune(plan: &mut Plan) {
        edit::prune(plan);
    }

    fn forget_expectations(setup: &mut Setup) {
        setup.expect = FinalExpect::default();
    }

    fn built_in() -> Vec<(String, &'static str)> {
        built_in::files()
    }
}

macro_rules! drawn {
    ($type:ident) => {
        impl Drawn for $type {
            type Written = $type<Span, String>;

            fn draw(
                written: Self::Written,
                mut time: &mut dyn FnMut(Span) -> Duration,
                mut step: &mut dyn FnMut(String) -> StepId,
            ) -> Self {
                written.map(&mut time, &mut step)
            }

            fn write(self, mut name: &mut dyn FnMut(StepId) -> String) -> Self::Written {
                self.map(&mut Span::from, &mut name)
            }
        }
    };
}

drawn!(Action);
drawn!(Expect);
