//! Waiting: tight polls of the thing itself, which end at a deadline or when the user interrupts.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// The usual pause between two looks.
pub const INTERVAL: Duration = Duration::from_millis(50);

static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// The flag for a signal handler to set. From then on every wait in the process ends with [`Interrupted`].
pub fn interrupt_flag() -> Arc<AtomicBool> {
    Arc::clone(&INTERRUPT)
}

/// Whether this thread should stop what it is doing.
pub fn interrupted() -> bool {
    INTERRUPT.load(Ordering::Relaxed) && !SHIELDED.get()
}

/// For the moment between two steps that do not wait.
pub fn stop_if_interrupted() -> Result<(), Interrupted> {
    if interrupted() { Err(Interrupted) } else { Ok(()) }
}

/// Runs `work` with interrupts hidden from this thread. Cleaning up after an interrupt needs that.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let before = SHIELDED.replace(true);
    let value = work();
    SHIELDED.set(before);
    value
}

/// The user pressed Ctrl-C, or the process was asked to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The moment at which a wait gives up.
#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    /// `timeout` from now. No length overflows.
    pub fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    /// The time that is left.
    pub fn remaining(self) -> Duration {
        self.timeout.saturating_sub(self.elapsed())
    }

    /// The time since the wait began.
    pub fn elapsed(self) -> Duration {
        self.start.elapsed()
    }

    /// Whether no time is left.
    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }
}

/// Sleeps, unless interrupted.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let deadline = Deadline::after(duration);
    while !interrupted() {
        if deadline.has_passed() {
            return Ok(());
        }
        std::thread::sleep(deadline.remaining().min(INTERVAL));
    }
    Err(Interrupted)
}

/// Calls `look` every [`INTERVAL`] until it gives a value or an error. `Ok(None)` means that the time ran out.
/// It is called at least once.
pub fn until<T, E: From<Interrupted>>(
    timeout: Duration,
    look: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    every(INTERVAL, timeout, look)
}

/// [`until`], with another pause between looks.
pub fn every<T, E: From<Interrupted>>(
    interval: Duration,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    let deadline = Deadline::after(timeout);
    loop {
        match look()? {
            None if !deadline.has_passed() => sleep(interval.min(deadline.remaining()))?,
            outcome => return Ok(outcome),
        }
    }
}

/// Repeats `attempt` while it fails in a way that is `transient`. When the time runs out, the last error is given.
/// The pause grows to half a second, to spare a server that is struggling.
pub fn retry<T, E: From<Interrupted>>(
    timeout: Duration,
    transient: impl Fn(&E) -> bool,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    let deadline = Deadline::after(timeout);
    loop {
        match attempt() {
            Err(error) if transient(&error) && !deadline.has_passed() => {
                sleep((deadline.elapsed() / 20).clamp(INTERVAL, INTERVAL * 10).min(deadline.remaining()))?;
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_looks_once_even_with_no_time() {
        assert_eq!(until(Duration::ZERO, || Ok::<_, Interrupted>(Some(1))), Ok(Some(1)));
        assert_eq!(until(Duration::ZERO, || Ok::<Option<()>, Interrupted>(None)), Ok(None));
    }

    #[test]
    fn only_transient_errors_are_retried() {
        let mut outcomes = [Err(Interrupted), Ok(2), Err(Interrupted), Ok(4)].into_iter();
        assert_eq!(retry(Duration::MAX, |_| true, || outcomes.next().unwrap()), Ok(2));
        assert_eq!(retry(Duration::MAX, |_| false, || outcomes.next().unwrap()), Err(Interrupted));
    }
}
