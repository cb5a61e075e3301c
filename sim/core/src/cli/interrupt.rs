//! Ctrl-C, or a scheduler's SIGTERM, ends the work early and keeps what is known.

use std::{
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures_util::future::select;
use tokio::signal::unix::{SignalKind, signal};

/// What shells report for a program that SIGINT ended.
const INTERRUPTED: i32 = 130;

/// Sets the flag at the first signal. A second one ends the process at once.
#[expect(
    clippy::disallowed_methods,
    reason = "this thread takes no part in any run"
)]
pub fn watch() -> io::Result<Arc<AtomicBool>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let (mut interrupt, mut terminate) = {
        let _entered = runtime.enter();
        let interrupt = signal(SignalKind::interrupt())?;
        (interrupt, signal(SignalKind::terminate())?)
    };
    let interrupted = Arc::new(AtomicBool::new(false));
    let flag = interrupted.clone();
    std::thread::spawn(move || {
        let mut wait = || {
            runtime.block_on(async {
                select(pin!(interrupt.recv()), pin!(terminate.recv())).await;
            })
        };
        wait();
        flag.store(true, Relaxed);
        eprintln!("\ninterrupted: finishing the runs in progress. Interrupt again to quit at once");
        wait();
        std::process::exit(INTERRUPTED);
    });
    Ok(interrupted)
}
