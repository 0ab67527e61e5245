//! Polling for a state.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long the lab's own helpers wait: enough for a machine that is busy with a build.
pub const PATIENCE: Duration = Duration::from_secs(240);

/// Polls `attempt` until it succeeds. Past the limit, the error says what was awaited and how it last failed.
pub fn wait_for<T>(what: &str, limit: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if start.elapsed() > limit => {
                return Err(error.context(format!("waited {} s for {what}", limit.as_secs())));
            }
            // A poll is often a whole kubectl process, so a long wait polls less.
            Err(_) => sleep((start.elapsed() / 5).clamp(Duration::from_millis(100), Duration::from_secs(2))),
        }
    }
}

/// Polls `condition` until it is true. An error counts as false.
pub fn wait_until(what: &str, limit: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, limit, || {
        ensure!(condition()?, "it never happened");
        Ok(())
    })
}
