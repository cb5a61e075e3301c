//! Scenario files, and the plans that seeds make of them.
//!
//! A file is read and checked once, into a [`Scenario`]. Each seed then turns that into a [`Plan`]:
//! a plain list of steps, which can be run, edited, or printed as a file again.

mod action;
mod amount;
mod chaos;
mod draw;
mod edit;
mod error;
mod expand;
pub mod fault;
mod file;
mod format;
pub mod general_chaos;
mod keys;
pub mod limits;
mod names;
mod plan;
mod print;
mod read;
pub mod schema;
mod source;
mod validate;
mod vocabulary;

pub use self::{
    action::Action,
    amount::{Count, Jump, Span, one_or_many},
    chaos::Chaos,
    draw::Draw,
    error::{Problem, ScenarioError, suggest},
    fault::FaultStep,
    file::{StepKeys, WrittenStep},
    format::{Drawn, Format, OwnAction, Written},
    names::{Node, NodeName, OwnedName, Party},
    plan::{Armed, Network, Plan, Step, Trigger, Watch},
    read::Place,
    validate::{Checked, Names, at_most, well_formed},
    vocabulary::{Guard, Operation, Vocabulary},
};
pub(crate) use self::{format::outsider, keys::keys_of};
pub use crate::ledger::{Point, StepId};

/// Written steps have lower ids, in a file that generates steps too.
pub const FIRST_GENERATED_ID: u64 = 10_000_000;

/// The folder where failures are saved, unless a command says otherwise.
pub(crate) const FAILURES: &str = "pinfall-failures";

const DEFAULT_SEEDS: u64 = 20;

/// A scenario that has been read and checked.
#[derive(Clone, Debug)]
pub struct Scenario<S: Format> {
    name: String,
    header: file::Header,
    settings: S::Settings,
    steps: Vec<WrittenStep<S>>,
}

impl<S: Format> Scenario<S> {
    /// Reads and checks a scenario's text. `name` stands for it in errors and replay commands.
    pub fn parse(name: &str, text: &str) -> Result<Self, ScenarioError> {
        // However a file was saved, its multi-line strings must give the same run.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        read::read(name, &text).map_err(|problem| problem.render(name, &text))
    }

    /// The path it was loaded from, or its built-in name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn description(&self) -> &str {
        &self.header.description
    }

    /// How many seeds a plain run tries.
    pub fn seeds(&self) -> u64 {
        self.header.seeds.unwrap_or(DEFAULT_SEEDS)
    }

    /// The seed that is always tried too.
    pub fn seed(&self) -> Option<u64> {
        self.header.seed
    }

    /// The guards whose removal it is written to expose.
    pub(crate) fn catches(&self) -> &[String] {
        &self.header.catches
    }

    /// Whether `[traffic]` or `[chaos]` adds steps to the written ones.
    pub fn generates_steps(&self) -> bool {
        S::generates_steps(&self.settings)
    }

    pub fn duration(&self) -> Span {
        self.header.duration()
    }

    pub fn settings(&self) -> &S::Settings {
        &self.settings
    }

    pub fn steps(&self) -> &[WrittenStep<S>] {
        &self.steps
    }
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
