//! Pulls images through the container runtime, before anything depends on them.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use kubewright_host::cri::Runtime;
use kubewright_host::poll;
use kubewright_model::{Error, Reporter, Result};

use super::watch::is_refusal;

/// As many as kubeadm makes.
const ATTEMPTS: u32 = 5;
const TICK: Duration = Duration::from_millis(200);

/// How to pull: a config's `imagePullPolicy` and `imagePullSerial`.
#[derive(Clone, Copy)]
pub struct Pull<'a> {
    pub policy: &'a str,
    /// Only an explicit `true` has images pulled one at a time.
    pub serial: Option<bool>,
    /// The phase under which each pull is announced.
    pub phase: &'a str,
}

impl Pull<'_> {
    /// Pulls what the policy asks for, and gives a message for each image that could not be had.
    pub fn images(self, runtime: &Runtime, images: &[String], reporter: &dyn Reporter) -> Result<Vec<String>> {
        let is_wanted = |image: &&String| match self.policy {
            "Never" => false,
            "Always" => true,
            _ => !runtime.has_image(image).unwrap_or(false),
        };
        let mut seen = BTreeSet::new();
        let wanted: Vec<String> =
            images.iter().filter(|image| seen.insert(*image)).filter(is_wanted).cloned().collect();
        let per_thread = if self.serial == Some(true) { wanted.len().max(1) } else { 1 };
        let (sender, results) = mpsc::channel();
        for queue in wanted.chunks(per_thread).map(<[String]>::to_vec) {
            let (runtime, sender) = (runtime.clone(), sender.clone());
            // Not scoped: a pull cannot be cancelled, and Ctrl-C must not wait for it.
            std::thread::spawn(move || {
                queue.into_iter().try_for_each(|image| sender.send((pull(&runtime, &image), image)))
            });
        }
        drop(sender);
        let mut left: BTreeSet<&str> = wanted.iter().map(String::as_str).collect();
        let mut failures = Vec::new();
        while !left.is_empty() {
            let names: Vec<&str> = left.iter().filter_map(|image| image.rsplit('/').next()).collect();
            let done = wanted.len() - left.len();
            reporter.progress(&format!("pulling images, {done} of {} done: {}", wanted.len(), names.join(", ")));
            match results.recv_timeout(TICK) {
                Ok((result, image)) => {
                    left.remove(image.as_str());
                    match result {
                        Ok(()) => reporter.step(self.phase, &format!("Pulled {image}")),
                        Err(error) => failures.push(format!("failed to pull image {image}: {error}")),
                    }
                }
                Err(RecvTimeoutError::Timeout) if !poll::interrupted() => {}
                Err(_) => return Err(Error::Interrupted),
            }
        }
        failures.sort();
        Ok(failures)
    }
}

/// Pulls those that the node lacks, and fails unless it then has them all.
pub fn require(runtime: &Runtime, images: &[String], phase: &str, reporter: &dyn Reporter) -> Result<()> {
    match (Pull { policy: "IfNotPresent", serial: None, phase }).images(runtime, images, reporter)? {
        failures if failures.is_empty() => Ok(()),
        failures => Err(Error::new(format!("nothing was done, because an image is missing: {}", failures.join("; ")))),
    }
}

fn pull(runtime: &Runtime, image: &str) -> Result<(), String> {
    persist(TICK, || runtime.pull_image(image).map_err(|error| error.to_string()))
}

/// Repeats `attempt` after a pause that doubles, unless the registry itself has said no.
fn persist(pause: Duration, mut attempt: impl FnMut() -> Result<(), String>) -> Result<(), String> {
    (0..ATTEMPTS - 1).fold(attempt(), |result, retries| match result {
        Err(error) if !is_refusal(&error) && poll::sleep(pause * (1 << retries)).is_ok() => attempt(),
        settled => settled,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_is_tried_five_times_unless_it_is_refused() {
        for (error, tries) in [("connection reset by peer", 5), ("429 Too Many Requests", 5), ("pause:9: not found", 1)]
        {
            let mut count = 0;
            let result = persist(Duration::ZERO, || {
                count += 1;
                Err(error.to_owned())
            });
            assert_eq!((result, count), (Err(error.to_owned()), tries));
        }
    }
}
