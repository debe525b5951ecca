//! Runs the library's work without the GIL. Each job has a thread pool to itself. Rayon's global one is never
//! used, since a forked child would inherit it without its threads.

use crate::errors::{InternalError, guarded};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rvfl::__private::fork;
use rvfl::{Options, Progress};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How soon Ctrl-C is noticed, and progress shown.
const TICK: Duration = Duration::from_millis(100);
/// Up to this many rows take less time than starting threads for them would save.
const FEW_ROWS: usize = 64;

/// Threads that have worked before have their scratch memory at hand. This is locked only under the GIL, and so
/// never during a fork.
static IDLE_POOLS: Mutex<Vec<Pool>> = Mutex::new(Vec::new());

struct Pool {
    process: u32,
    /// As they were asked for.
    threads: usize,
    inner: ThreadPool,
}

impl Pool {
    fn take(_: Python<'_>, threads: usize) -> PyResult<Self> {
        let process = std::process::id();
        let mut idle = IDLE_POOLS.lock().expect("nothing panics under the lock");
        if let Some(found) =
            idle.iter().position(|own| own.process == process && own.threads == threads)
        {
            return Ok(idle.swap_remove(found));
        }
        let inner = ThreadPoolBuilder::new().num_threads(threads).build();
        let inner = inner
            .map_err(|cause| InternalError::new_err(format!("cannot start threads: {cause}")))?;
        Ok(Self { process, threads, inner })
    }

    fn give_back(self, _: Python<'_>) {
        IDLE_POOLS.lock().expect("nothing panics under the lock").push(self);
    }
}

enum Event<T> {
    Done(PyResult<T>),
    /// Bytes for the calling thread's `serve`, and where its answer goes.
    Request(Vec<u8>, Sender<Vec<u8>>),
}

/// What a job and the thread that waits for it share.
#[derive(Default)]
struct Shared {
    is_abandoned: AtomicBool,
    progress: Mutex<Option<Progress>>,
}

/// A job's link to the thread that waits for it.
pub struct Caller<T> {
    shared: Arc<Shared>,
    events: Sender<Event<T>>,
}

impl<T> Caller<T> {
    /// `options`, which report progress and stop once nobody waits for the result.
    pub fn following(&self, options: Options) -> Options {
        let shared = self.shared.clone();
        options.on_progress(move |progress| {
            *shared.progress.lock().expect("nothing panics under the lock") = Some(progress);
            if shared.is_abandoned.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }

    pub fn ask(&self, request: &[u8]) -> rvfl::Result<Vec<u8>> {
        let (sender, answer) = mpsc::channel();
        let sent = self.events.send(Event::Request(request.to_vec(), sender));
        sent.ok().and_then(|()| answer.recv().ok()).ok_or(rvfl::Error::Cancelled)
    }
}

/// How to run a job.
#[derive(Default)]
pub struct Job<'py> {
    /// Zero is one for each core.
    pub threads: usize,
    /// Called with the stage, the units done and their total.
    pub progress: Option<Bound<'py, PyAny>>,
    /// Answers [`Caller::ask`].
    pub serve: Option<Bound<'py, PyAny>>,
}

impl<'py> Job<'py> {
    pub fn on(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    /// An interrupted job is left to stop by itself, at its next report of progress.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&Caller<T>) -> rvfl::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let pool = Pool::take(py, self.threads)?;
        let (sender, events) = mpsc::channel();
        let shared = Arc::new(Shared::default());
        let caller = Caller { shared: shared.clone(), events: sender };
        pool.inner.spawn(move || _ = caller.events.send(Event::Done(guarded(|| work(&caller)))));
        let outcome = self.wait(py, Mutex::new(events), &shared);
        shared.is_abandoned.store(true, Ordering::Relaxed);
        // After an error, the job may still be running.
        if outcome.is_ok() {
            pool.give_back(py);
        }
        outcome
    }

    fn wait<T: Send>(
        &self,
        py: Python<'py>,
        events: Mutex<mpsc::Receiver<Event<T>>>,
        shared: &Shared,
    ) -> PyResult<T> {
        loop {
            match py.detach(|| events.lock().expect("only this thread takes it").recv_timeout(TICK))
            {
                Ok(Event::Done(outcome)) => return outcome,
                Ok(Event::Request(request, answer)) => {
                    let serve =
                        self.serve.as_ref().expect("a job that asks has been given someone to ask");
                    _ = answer.send(serve.call1((request,))?.extract()?);
                }
                Err(RecvTimeoutError::Timeout) => {
                    py.check_signals()?;
                    let latest = *shared.progress.lock().expect("nothing panics under the lock");
                    if let Some((show, Progress { stage, done, total, .. })) =
                        self.progress.as_ref().zip(latest)
                    {
                        show.call1((format!("{stage:?}").to_lowercase(), done, total))?;
                    }
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(InternalError::new_err("the job ended without a result"));
                }
            }
        }
    }
}

/// On this thread alone.
pub fn here<T: Send>(py: Python<'_>, work: impl FnOnce() -> rvfl::Result<T> + Send) -> PyResult<T> {
    thread_local! {
        // This makes the thread a pool of one, so that rayon looks for no other.
        static POOL: Option<ThreadPool> = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok();
    }
    py.detach(|| POOL.with(|_| guarded(work)))
}

/// Work on this many rows: here if they are few, and else on `threads`.
pub fn on_rows<T: Send + 'static>(
    py: Python<'_>,
    rows: usize,
    threads: usize,
    work: impl FnOnce() -> rvfl::Result<T> + Send + 'static,
) -> PyResult<T> {
    if rows <= FEW_ROWS { here(py, work) } else { Job::on(threads).run(py, |_| work()) }
}

#[pyfunction]
pub fn before_fork() {
    fork::before();
}

#[pyfunction]
pub fn after_fork_in_parent() {
    fork::after_in_parent();
}

#[pyfunction]
pub fn after_fork_in_child() {
    fork::after_in_child();
}
