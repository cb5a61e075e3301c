//! Tells the core how to search the gateway's runs, and how to show one.

use pinfall_core::{
    engine::EngineKind,
    explore::{Skipped, Suite},
    report::page::Extras,
};

use crate::{
    Gateway,
    ledger::Ledger,
    page,
    real::Fit,
    scenario::{self, Plan},
    world::Options,
};

impl Suite for Gateway {
    fn page(ledger: &Ledger) -> Extras {
        page::extras(ledger)
    }

    fn smaller(plan: &Plan) -> Vec<Plan> {
        scenario::smaller(plan)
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
