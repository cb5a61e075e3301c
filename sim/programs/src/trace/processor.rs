//! Keeps a program and its tracer on one processor.
//!
//! They take turns anyway, and waking another processor for each turn takes several times as long.

use std::sync::{Mutex, PoisonError};

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity},
    unistd::Pid,
};

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Those that this process's tracers are on.
static TAKEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Holds this thread there, and so whatever it starts.
pub struct Processor {
    number: usize,
    allowed: CpuSet,
}

impl Processor {
    pub fn take() -> nix::Result<Self> {
        let (allowed, here) = (sched_getaffinity(THIS_THREAD)?, sched_getcpu()?);
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let choices = (0..CpuSet::count()).filter(|number| allowed.is_set(*number) == Ok(true));
        let number = choices
            .min_by_key(|number| {
                (
                    taken.iter().filter(|it| *it == number).count(),
                    *number != here,
                )
            })
            .unwrap_or(here);
        let mut only = CpuSet::new();
        only.set(number)?;
        sched_setaffinity(THIS_THREAD, &only)?;
        taken.push(number);
        Ok(Self { number, allowed })
    }
}

impl Drop for Processor {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.allowed);
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(position) = taken.iter().position(|it| *it == self.number) {
            taken.swap_remove(position);
        }
    }
}
