//! The one tokio runtime, which no caller ever sees.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::poll;

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// Why work was given up before it finished.
pub(crate) enum Cut {
    Interrupted,
    /// The time ran out, or the work could not be started.
    Failed(String),
}

/// Does `work` on this thread, for at most `timeout` and until the user interrupts.
pub(crate) fn block_on<T>(timeout: Duration, work: impl Future<Output = T>) -> Result<T, Cut> {
    let runtime = RUNTIME.as_ref().map_err(|error| Cut::Failed(format!("cannot start a thread: {error}")))?;
    let interrupt = async {
        while !poll::interrupted() {
            tokio::time::sleep(poll::INTERVAL).await;
        }
    };
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = interrupt => Err(Cut::Interrupted),
            done = tokio::time::timeout(timeout, work) => {
                done.map_err(|_| Cut::Failed(format!("no answer within {timeout:.0?}")))
            }
        }
    })
}
