//! Scenario files, and the plans that seeds make of them.
//!
//! A file is read and checked once, into a [`Scenario`]. Each seed then turns that into a [`Plan`]:
//! a plain list of steps, which can be run, edited, or printed as a file again.

pub mod action;
mod amount;
mod draw;
mod edit;
mod error;
mod expand;
mod file;
mod gateway;
mod generate;
mod limits;
mod names;
mod plan;
mod point;
mod print;
mod read;
mod schema;
mod source;
#[cfg(test)]
mod tests;
mod validate;

use pinfall_gateway::env::Guard;
pub use pinfall_gateway::env::{Op, Window};

use self::generate::{Chaos, Traffic};
pub use self::{
    action::Action,
    amount::{Count, Jump, Span},
    error::ScenarioError,
    names::{Node, NodeName, Party, Person, SessionName, StepId},
    plan::{Armed, Cluster, Expect, FinalExpect, Network, Plan, Step, Trigger, Watch},
    point::Point,
};
pub(crate) use self::{error::suggest, schema::schema};

/// What `pinfall new` writes.
pub(crate) const STARTER: &str = include_str!("starter.toml");

const DEFAULT_SEEDS: u64 = 20;

/// A scenario that has been read and checked.
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    header: file::Header,
    steps: Vec<file::WrittenStep>,
}

impl Scenario {
    /// Reads and checks a scenario's text. `name` stands for it in errors and replay commands.
    pub fn parse(name: &str, text: &str) -> Result<Self, ScenarioError> {
        // However a file was saved, its multi-line strings must give the same run.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (header, steps) = read::read(&text).map_err(|problem| problem.render(name, &text))?;
        Ok(Self {
            name: name.to_owned(),
            header,
            steps,
        })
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
    pub(crate) fn catches(&self) -> &[Guard] {
        &self.header.catches
    }

    /// Whether `[traffic]` or `[chaos]` adds steps to the written ones.
    pub fn generates_steps(&self) -> bool {
        self.header.generates_steps()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
