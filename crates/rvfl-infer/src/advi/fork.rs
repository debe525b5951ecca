//! Keeps burn idle while the process forks. Its graphs share locks, and a child that inherited one from another
//! thread would wait for it for ever. Atomics do this job, since the child would inherit a lock here too.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

static STEPS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static FORKS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// A fork takes about this long.
const POLL: Duration = Duration::from_millis(1);

/// No fork begins while one of these lives.
pub(super) struct Step;

impl Step {
    pub fn begin() -> Self {
        loop {
            STEPS_UNDER_WAY.fetch_add(1, SeqCst);
            let step = Self;
            if FORKS_UNDER_WAY.load(SeqCst) == 0 {
                return step;
            }
            drop(step);
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        STEPS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

/// Waits for the steps that are under way, and holds up any more.
pub fn before() {
    FORKS_UNDER_WAY.fetch_add(1, SeqCst);
    while STEPS_UNDER_WAY.load(SeqCst) > 0 {
        std::thread::sleep(POLL);
    }
}

pub fn after_in_parent() {
    FORKS_UNDER_WAY.fetch_sub(1, SeqCst);
}

pub fn after_in_child() {
    STEPS_UNDER_WAY.store(0, SeqCst);
    FORKS_UNDER_WAY.store(0, SeqCst);
}
