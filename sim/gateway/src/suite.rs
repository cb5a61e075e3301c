//! Tells the core how to search the gateway's runs, and how to show one.

use pinfall_core::{
    engine::EngineKind,
    explore::{Skipped, Suite},
    report::page::Extras,
    scenario::Draw,
};

use crate::{
    Gateway,
    ledger::Ledger,
    page,
    real::Fit,
    scenario::{self, Action, Plan, Point, Setup, StepId},
    world::Options,
};

impl Suite for Gateway {
    fn page(ledger: &Ledger) -> Extras {
        page::extras(ledger)
    }

    fn smaller(plan: &Plan) -> Vec<Plan> {
        scenario::smaller(plan)
    }

    fn tighten(plan: &mut Plan, draw: &mut Draw) {
        scenario::tighten(&mut plan.setup, draw);
    }

    fn vary(action: &mut Action, draw: &mut Draw) {
        scenario::vary(action, draw);
    }

    fn entangle(plan: &mut Plan, draw: &mut Draw) {
        scenario::entangle(plan, draw);
    }

    fn fit(fault: &mut Action, point: Point) -> bool {
        scenario::fit(fault, point)
    }

    fn cramped(setup: &Setup) -> Vec<Setup> {
        scenario::cramped(setup)
    }

    fn episode(step: StepId) -> u64 {
        step.0 / scenario::EPISODE_IDS
    }

    fn skipped(plan: &Plan, options: &Options) -> Skipped {
        if options.engine != EngineKind::Real {
            return Skipped::default();
        }
        let Fit { plan, skipped, .. } = Fit::of(plan, options);
        Skipped {
            parts: skipped,
            whole: plan.is_none(),
        }
    }
}
