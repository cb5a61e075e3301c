//! Runs an unmodified Linux program under control: its clock, its randomness and its files.
//!
//! A seccomp filter stops it at the system calls that matter, and ptrace answers or records them.
//! Only this module knows Linux.
#![allow(unsafe_code, reason = "std has no fork, ptrace or namespaces")]
#![allow(non_upper_case_globals, reason = "the kernel names its calls so")]

mod call;
mod clock;
mod family;
mod files;
mod filter;
mod intent;
mod mappings;
mod output;
mod processor;
mod sandbox;
mod sockets;
mod timers;
mod tracer;
mod waits;

pub use self::{
    family::Family,
    output::{Capture, without_secrets},
    sandbox::{Access, Sandbox},
    tracer::{Halt, Tracer},
};
