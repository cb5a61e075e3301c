//! A thread for blocking disk work.

use std::io;
use std::sync::mpsc;

use tokio::sync::oneshot;

use crate::env::LocalBoxFuture;

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// Runs jobs singly and in order, so one whose caller gave up can never overtake a later one.
pub(super) struct Worker<S>(mpsc::Sender<Job<S>>);

impl<S: Send + 'static> Worker<S> {
    pub fn start(mut state: S) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job<S>>();
        std::thread::Builder::new()
            .name("disk".into())
            .spawn(move || queue.iter().for_each(|job| job(&mut state)))?;
        Ok(Self(jobs))
    }

    /// Panics if a job has panicked.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> LocalBoxFuture<'_, T> {
        Box::pin(async {
            let (done, result) = oneshot::channel();
            let job = Box::new(|state: &mut S| drop(done.send(job(state))));
            self.0.send(job).expect("the disk thread has panicked");
            result.await.expect("the disk thread has panicked")
        })
    }
}
