//! What takes the place of the tracer's commands on other machines.

use std::{ffi::OsString, process::ExitCode};

use pinfall_core::cli::{Error, Outcome, exit_code};

use crate::cli::{Crash, Telegram};

fn refuse() -> Outcome {
    Err(Error::Usage(
        "running a program under control needs Linux on x86-64".into(),
    ))
}

pub fn crash(_: Crash) -> Outcome {
    refuse()
}

pub fn trial(_: Telegram) -> Outcome {
    refuse()
}

pub fn main(_: Vec<OsString>) -> ExitCode {
    exit_code(refuse())
}
