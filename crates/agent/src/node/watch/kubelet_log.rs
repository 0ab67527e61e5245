//! What the kubelet's journal says of its own death, and of static Pods that it cannot start.

use kubewright_catalog::Component;
use kubewright_render::{POD_COMPONENTS, paths};

use super::{Failure, last_words};

/// Troubles with a Pod that the kubelet will meet again at every try.
const INCURABLE: &[&str] = &[
    "Could not process manifest file",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "is not a file",
    "is not a directory",
];

/// The latest failure of each component in the journal's lines.
pub(super) fn failures(journal: &[String], is_down: bool, node_name: &str) -> Vec<Failure> {
    let pods = POD_COMPONENTS.iter().filter_map(|component| pod_failure(journal, *component, node_name));
    pods.chain(is_down.then(|| own_failure(journal)).flatten()).collect()
}

fn own_failure(journal: &[String]) -> Option<Failure> {
    let is_systemds =
        |line: &&String| ["kubelet.service", "Started ", "Stopp"].iter().any(|start| line.starts_with(start));
    let has_failed = journal.iter().filter(is_systemds).any(|line| line.contains("Main process exited"));
    let own: Vec<String> = journal.iter().filter(|line| !is_systemds(line)).cloned().collect();
    let cause = last_words::cause(&own).filter(|_| has_failed)?;
    let incurable = !last_words::is_waiting(&cause);
    Some(Failure { component: Component::Kubelet, event: "exited".to_owned(), cause, incurable })
}

fn pod_failure(journal: &[String], component: Component, node_name: &str) -> Option<Failure> {
    let (pod, manifest) = (format!("{component}-{node_name}\""), paths::manifest(component.name()));
    let is_about_it = |line: &&String| {
        let is_trouble = line.contains("Error syncing pod") || line.contains("MountVolume.SetUp failed");
        // A back-off only follows a failure that has been seen, and says less.
        (is_trouble && line.contains(&pod) && !line.contains("BackOff"))
            || (line.contains("Could not process manifest file") && line.contains(&manifest))
    };
    let line = journal.iter().rfind(is_about_it)?;
    let cause = error_in(line);
    let is_refused_pull = line.contains("ErrImagePull") && is_refusal(&cause);
    let incurable = is_refused_pull || INCURABLE.iter().any(|sign| line.contains(sign));
    Some(Failure { component, event: "cannot be started by the kubelet".to_owned(), cause, incurable })
}

/// Whether a pull's error is the registry's own answer that there is no such image, or none for this user.
pub(in crate::node) fn is_refusal(error: &str) -> bool {
    let error = error.to_lowercase();
    let signs = ["not found", "manifest unknown", "unauthorized", "denied", "forbidden", "no match for platform"];
    signs.iter().chain(&["invalid reference", "x509:"]).any(|sign| error.contains(sign))
}

/// The `err="..."` of a structured line, or what follows `Error:` in a plain one.
fn error_in(line: &str) -> String {
    let quoted = line
        .split_once(" err=")
        .and_then(|(_, rest)| serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok());
    let plain = || line.split_once("Error: ").map_or_else(|| last_words::message(line), |(_, rest)| rest.to_owned());
    quoted.unwrap_or_else(plain).replace("\\\"", "\"").replace("\\\\\"", "\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_failure(journal: &[&str], is_down: bool) -> Option<Failure> {
        failures(&journal.iter().map(ToString::to_string).collect::<Vec<_>>(), is_down, "node1").pop()
    }

    fn pull_failure(reason: &str) -> Failure {
        let line = format!(
            r#"E0101 10:00:00.1 9 pod_workers.go:1] "Error syncing pod, skipping" err="ErrImagePull: {reason}" pod="kube-system/etcd-node1""#
        );
        only_failure(&[&line], false).unwrap()
    }

    #[test]
    fn a_missing_image_is_final_and_an_unreachable_registry_is_not() {
        let missing = pull_failure("etcd:9: not found");
        assert_eq!((missing.component, missing.cause.as_str()), (Component::Etcd, "ErrImagePull: etcd:9: not found"));
        assert!(missing.incurable);
        assert!(!pull_failure("dial tcp: i/o timeout").incurable);
    }

    #[test]
    fn a_kubelet_that_was_only_stopped_has_not_failed() {
        let complaint = r#"E0101 10:00:00.1 9 run.go:72] "command failed" err="swap is not supported""#;
        assert!(only_failure(&[complaint, "Stopped kubelet.service."], true).is_none());
        let failure = only_failure(&[complaint, "kubelet.service: Main process exited, code=exited"], true).unwrap();
        assert_eq!((failure.cause.as_str(), failure.incurable), ("swap is not supported", true));
    }
}
