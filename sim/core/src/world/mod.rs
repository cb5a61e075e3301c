//! Carries out a [`Plan`](crate::scenario::Plan): machines, their processes, and faults.
//!
//! A run lives on one thread and no run depends on another.

mod agenda;
mod branching;
mod budget;
mod clock;
mod coverage;
mod director;
pub mod disk;
mod faults;
mod hosted;
mod log;
mod machine;
mod perform;
mod points;
mod process;
mod run;
mod select;
mod state;

pub use self::{
    branching::Branching,
    budget::{Unfinished, yield_once},
    clock::START_UNIX_MS,
    coverage::{Coverage, Visits},
    director::run,
    hosted::Hosted,
    log::LogLine,
    machine::{Launch, Machine},
    perform::Firing,
    process::{Process, catch_quietly, take_panic},
    run::{Options, Run},
    state::{CLIENTS, SERVICE, State, World, topology},
};
