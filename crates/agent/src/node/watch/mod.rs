//! Waits that watch the kubelet and the control plane's containers, so that a failure explains itself.

mod kubelet_log;
mod last_words;
mod probe;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use kubewright_catalog::Component;
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_host::cri::{self, Container, Runtime, State};
use kubewright_host::kube::Api;
use kubewright_host::poll::{self, Deadline};
use kubewright_host::systemd;
use kubewright_model::{Error, Reporter, Result};
use kubewright_render::POD_COMPONENTS;

pub(super) use kubelet_log::is_refusal;
pub use last_words::{cause, is_waiting};
pub use probe::{Hook, Probe, in_short};

use super::{kubelet, static_pod};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Reading the kubelet's journal starts programs, which a booting control plane should not have to compete with.
const READ_JOURNAL_EVERY: Duration = Duration::from_secs(4);
const LOG_LINES: usize = 400;
const RULE: &str = kubewright_check::COMPONENT_FAILED.name;

/// Notices what has failed since it was made, so make it just before the change.
pub struct Watch<'a> {
    runtime: &'a Runtime,
    node_name: &'a str,
    documents: &'a Documents,
    reporter: &'a dyn Reporter,
    pods: Vec<Component>,
    since: SystemTime,
    last_look: Instant,
    last_journal: Instant,
    seen_containers: BTreeSet<String>,
    /// Each component's latest failure that a retry might cure.
    setbacks: BTreeMap<&'static str, String>,
}

/// One failure of one component.
struct Failure {
    component: Component,
    /// Such as "exited with status 1".
    event: String,
    /// Its own words.
    cause: String,
    incurable: bool,
}

impl<'a> Watch<'a> {
    /// `documents` is the user's config, to which errors are traced.
    pub fn new(runtime: &'a Runtime, node_name: &'a str, documents: &'a Documents, reporter: &'a dyn Reporter) -> Self {
        let (seen_containers, setbacks) = Default::default();
        let (since, last_look) = (SystemTime::now(), Instant::now());
        Self {
            runtime,
            node_name,
            documents,
            reporter,
            pods: POD_COMPONENTS.to_vec(),
            since,
            last_look,
            last_journal: last_look,
            seen_containers,
            setbacks,
        }
    }

    /// Watches only the kubelet and these Pods. On a running node another may be broken, and be mended next.
    pub fn only(self, pods: Vec<Component>) -> Self {
        Self { pods, ..self }
    }

    /// Polls `ready`, whose error says what is still missing. It fails at once on a failure that no retry can cure,
    /// and shows any other. `what` reads like "the API server".
    pub fn until(&mut self, what: &str, limit: Duration, mut ready: impl FnMut() -> Result<(), String>) -> Result<()> {
        let deadline = Deadline::after(limit);
        loop {
            let Err(missing) = ready() else { return Ok(()) };
            self.reporter.progress(&format!("waiting for {what}: {missing}"));
            if self.last_journal.elapsed() >= READ_JOURNAL_EVERY || deadline.has_passed() {
                self.look()?;
            } else if self.last_look.elapsed() >= LOOK_EVERY {
                self.look_at_containers(Vec::new())?;
            }
            if deadline.has_passed() {
                return Err(self.timed_out(what, limit, &missing));
            }
            poll::sleep(poll::INTERVAL)?;
        }
    }

    /// Waits until the probe's component calls itself healthy.
    pub fn healthy(&mut self, probe: &Probe, limit: Duration) -> Result<()> {
        self.until(probe.component.name(), limit, || probe.ask())
    }

    /// Waits until an API server is ready, but for the `pending` hooks. It is asked as a user, since it may refuse
    /// anonymous requests.
    pub fn api_server(&mut self, api: &Api, pending: &[Hook], limit: Duration) -> Result<()> {
        let path = probe::excluding("/readyz", pending);
        self.until("kube-apiserver", limit, || {
            api.get_text(&path).map(drop).map_err(|error| probe::in_short(&error.to_string()))
        })
    }

    /// Forgets what has failed so far.
    pub fn restart(&mut self) {
        self.since = SystemTime::now();
        self.setbacks.clear();
    }

    /// Looks for failures once.
    pub fn look(&mut self) -> Result<()> {
        self.last_journal = Instant::now();
        if !systemd::is_present() {
            return self.look_at_containers(Vec::new());
        }
        let journal = systemd::journal(kubelet::UNIT, self.since, LOG_LINES).unwrap_or_default();
        let is_down = systemd::unit(kubelet::UNIT).is_ok_and(|unit| !unit.active);
        self.look_at_containers(kubelet_log::failures(&journal, is_down, self.node_name))
    }

    /// Weighs the containers' exits, together with what the journal has told.
    fn look_at_containers(&mut self, from_journal: Vec<Failure>) -> Result<()> {
        self.last_look = Instant::now();
        let mut failures: Vec<Failure> = POD_COMPONENTS.iter().filter_map(|pod| self.exit_of(*pod)).collect();
        failures.extend(from_journal);
        failures.retain(|failure| failure.component == Component::Kubelet || self.pods.contains(&failure.component));
        failures.sort_by_key(|failure| !failure.incurable);
        failures.into_iter().try_for_each(|failure| self.weigh(failure))
    }

    /// The component's latest exit, the first time that it is seen. The kubelet's first restart is immediate, so the
    /// next container may already run. Whether all is lost is then left to that one.
    fn exit_of(&mut self, component: Component) -> Option<Failure> {
        let mut runs = static_pod::containers(self.runtime, self.node_name, component).ok()?;
        runs.retain(|container| container.name == component.name());
        let newest = runs.first()?;
        let container = latest_exit(&runs).filter(|exit| exit.created >= self.since && exit.exit_code != 0)?;
        if self.seen_containers.contains(&container.id) {
            return None;
        }
        let cause = last_words_of(container)?;
        self.seen_containers.insert(container.id.clone());
        let was_killed = container.exit_code > 128;
        let is_repeated = self.setbacks.get(component.name()) == Some(&cause);
        let is_hopeless = last_words::blames_input(&cause) || is_repeated;
        let incurable = !was_killed && !last_words::is_waiting(&cause) && is_hopeless;
        let event = format!("exited with status {}", container.exit_code);
        (!incurable || container.id == newest.id).then_some(Failure { component, event, cause, incurable })
    }

    fn weigh(&mut self, failure: Failure) -> Result<()> {
        let Failure { component, event, cause, incurable } = failure;
        let message = format!("{component} {event}: {cause}");

        if incurable {
            let traced =
                traced(self.documents, component, &event, &cause, &format!("{component} cannot start: {cause}"));
            return Err(traced.unwrap_or_else(|| Error::with_help(message, where_to_look(component))));
        }
        if self.setbacks.insert(component.name(), cause.clone()).as_ref() != Some(&cause) {
            let message = format!("{message} (this may pass, so the wait goes on)");
            match trace::setting(self.documents, component, &cause) {
                Some(span) => self.reporter.findings(&[Finding::warning(RULE, span, message)]),
                None => self.reporter.warn(&message),
            }
        }
        Ok(())
    }

    fn timed_out(&self, what: &str, limit: Duration, missing: &str) -> Error {
        let setbacks: String =
            self.setbacks.iter().map(|(name, cause)| format!("\n  {name} last said: {cause}")).collect();
        Error::with_help(
            format!("gave up on {what} after {}s: {missing}{setbacks}", limit.as_secs()),
            "see `journalctl -u kubelet` and /var/log/pods; the config's `timeouts` set how long to wait",
        )
    }
}

/// The error with this `verdict` that shows a component's own words at the line of `documents` which they speak of.
pub fn traced(documents: &Documents, component: Component, event: &str, cause: &str, verdict: &str) -> Option<Error> {
    let finding =
        Finding::error(RULE, trace::setting(documents, component, cause)?, format!("{component} {event}: {cause}"));
    Some(Error::Findings { findings: vec![finding.label("this is what it complains of")], message: verdict.to_owned() })
}

/// A component's last words, if it does not run and they blame a flag or a file. One that only lost its API server
/// comes back by itself.
pub fn fatal_exit(runtime: &Runtime, node: &str, component: Component) -> Option<String> {
    let newest =
        static_pod::containers(runtime, node, component).ok()?.into_iter().find(|run| run.name == component.name())?;
    let words = (newest.state == State::Exited && newest.exit_code != 0).then(|| last_words_of(&newest))??;
    (last_words::blames_input(&words) && !last_words::is_waiting(&words)).then_some(words)
}

/// The last of these runs to have ended, unless it was of an earlier manifest.
fn latest_exit(newest_first: &[Container]) -> Option<&Container> {
    let pod = newest_first.first()?.labels.get(cri::POD_UID);
    newest_first.iter().find(|run| run.state == State::Exited && run.labels.get(cri::POD_UID) == pod)
}

/// `None` while the runtime may still be writing the log.
fn last_words_of(container: &Container) -> Option<String> {
    if container.reason == "OOMKilled" {
        return Some("it ran out of memory".to_owned());
    }
    let log = cri::log_tail(&container.log_path, LOG_LINES).unwrap_or_default();
    let has_settled = container.finished.and_then(|time| time.elapsed().ok()).is_none_or(|age| age >= LOOK_EVERY);
    last_words::cause(&log)
        .or_else(|| Some(container.message.clone()).filter(|message| !message.is_empty()))
        .or_else(|| has_settled.then(|| "it logged no error".to_owned()))
}

fn where_to_look(component: Component) -> String {
    match component {
        Component::Kubelet => "`journalctl -u kubelet` has its whole log".to_owned(),
        _ => format!("its whole log is in /var/log/pods/kube-system_{component}-*"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(id: &str, pod: &str, state: State) -> Container {
        Container {
            image: String::new(),
            id: id.into(),
            name: "etcd".into(),
            labels: [(cri::POD_UID.to_owned(), pod.to_owned())].into(),
            state,
            created: SystemTime::UNIX_EPOCH,
            started: None,
            finished: None,
            exit_code: 1,
            reason: String::new(),
            message: String::new(),
            log_path: Default::default(),
        }
    }

    #[test]
    fn a_restart_does_not_hide_an_exit_but_a_new_manifest_does() {
        let exited = [run("second", "old", State::Exited), run("first", "old", State::Exited)];
        let after = |pod| [&[run("third", pod, State::Running)], exited.as_slice()].concat();
        assert_eq!(latest_exit(&exited).unwrap().id, "second");
        assert_eq!(latest_exit(&after("old")).unwrap().id, "second");
        assert!(latest_exit(&after("new")).is_none());
    }
}
