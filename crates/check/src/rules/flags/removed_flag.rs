use kubewright_catalog::Absence;
use kubewright_finding::Finding;

use self::Fate::{Needless, Renamed, Replaced};
use crate::UserFlag;
use crate::rules::refusal::Process;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "removed-flag",
    summary: "A component is given a flag that an earlier release removed",
    explanation: "\
A component exits on a flag that it no longer has. kubeadm keeps `extraArgs` across upgrades and does not look at \
them, so this is the usual way in which an upgrade loses a component. `check --kubernetes-version` shows it \
beforehand.

The finding names the release that removed the flag, and what took its place. `--fix` renames a flag that only \
changed its name, and deletes one whose value is now the only behaviour.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// What became of a flag.
enum Fate {
    /// The same setting under another name.
    Renamed(&'static str),
    /// With one of these values, or with any if there are none, nothing is lost by deleting it. Else as `Replaced`.
    Needless(&'static [&'static str], &'static str),
    /// With the way out.
    Replaced(&'static str),
}

const SECURE_ONLY: &str = "there is no insecure port any more: use secure-port and bind-address";
const RUNTIME: &str = "it went with dockershim: the container runtime is configured for that now";
const STANDARD_ERROR: &str = "components log to standard error only: let the runtime or the journal keep the log";
const SCHEDULER_FILE: &str = "set it in a KubeSchedulerConfiguration, named by the config flag";
const CLOUD: &str = "the cloud controller manager does that now";

/// Names, parted by spaces, and what became of them.
const FATES: &[(&str, Fate)] = &[
    ("experimental-cluster-signing-duration", Renamed("cluster-signing-duration")),
    ("experimental-encryption-provider-config", Renamed("encryption-provider-config")),
    ("experimental-bootstrap-kubeconfig", Renamed("bootstrap-kubeconfig")),
    ("experimental-kernel-memcg-notification", Renamed("kernel-memcg-notification")),
    ("service-account-api-audiences", Renamed("api-audiences")),
    ("lock-object-name", Renamed("leader-elect-resource-name")),
    ("lock-object-namespace", Renamed("leader-elect-resource-namespace")),
    ("experimental-backend-bbolt-freelist-type", Renamed("backend-bbolt-freelist-type")),
    ("experimental-compaction-batch-limit", Renamed("compaction-batch-limit")),
    ("experimental-corrupt-check-time", Renamed("corrupt-check-time")),
    ("experimental-warning-apply-duration", Renamed("warning-apply-duration")),
    ("experimental-watch-progress-notify-interval", Renamed("watch-progress-notify-interval")),
    ("experimental-initial-corrupt-check", Replaced("use feature-gates with InitialCorruptCheck=true")),
    ("experimental-compact-hash-check-enabled", Replaced("use feature-gates with CompactHashCheck=true")),
    ("enable-v2", Needless(&["false"], "the v2 API is gone")),
    ("insecure-port port", Needless(&["0"], SECURE_ONLY)),
    ("insecure-bind-address address", Replaced(SECURE_ONLY)),
    ("kubelet-https", Needless(&["true"], "kubelets are always reached over https")),
    ("enable-swagger-ui deserialization-cache-size", Needless(&[], "")),
    ("basic-auth-file", Replaced("use client certificates, token-auth-file or OIDC")),
    ("cloud-provider", Needless(&["external", ""], CLOUD)),
    ("cloud-config cloud-provider-gce-lb-src-cidrs cloud-provider-gce-l7lb-src-cidrs", Replaced(CLOUD)),
    (
        "pod-eviction-timeout",
        Replaced(
            "use the API server's default-not-ready-toleration-seconds and default-unreachable-toleration-seconds",
        ),
    ),
    ("enable-taint-manager horizontal-pod-autoscaler-use-rest-clients", Needless(&["true"], "it is always on")),
    ("horizontal-pod-autoscaler-downscale-delay", Replaced("use horizontal-pod-autoscaler-downscale-stabilization")),
    ("horizontal-pod-autoscaler-upscale-delay", Replaced("set `behavior.scaleUp` on each HorizontalPodAutoscaler")),
    (
        "algorithm-provider hard-pod-affinity-symmetric-weight policy-config-file policy-configmap \
         policy-configmap-namespace scheduler-name use-legacy-policy-config",
        Replaced(SCHEDULER_FILE),
    ),
    ("container-runtime", Needless(&["remote"], "only CRI runtimes are left: set nodeRegistration.criSocket")),
    ("network-plugin", Needless(&["cni"], RUNTIME)),
    (
        "cni-bin-dir cni-cache-dir cni-conf-dir network-plugin-mtu docker-endpoint image-pull-progress-deadline",
        Replaced(RUNTIME),
    ),
    ("pod-infra-container-image", Replaced("set the sandbox image in the container runtime's config")),
    ("azure-container-registry-config", Replaced("use image-credential-provider-config with Azure's provider")),
    ("dynamic-config-dir", Replaced("use KubeletConfiguration, a patch, or config-dir")),
    ("register-schedulable", Needless(&["true"], "use nodeRegistration.taints")),
    ("keep-terminated-pod-volumes", Needless(&["false"], "volumes are always unmounted")),
    ("logtostderr", Needless(&["true"], STANDARD_ERROR)),
    ("alsologtostderr log-dir log-file log-file-max-size stderrthreshold", Replaced(STANDARD_ERROR)),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject) {
        for (flag, absence) in process.lacking() {
            if let Absence::Removed { when, .. } = absence {
                let message = format!("{}'s flag {} was removed {when}", process.component, flag.name);
                let finding = Finding::error(RULE.name, flag.name_span.clone(), message).label(process.exits());
                findings.push(with_way_out(finding, process, flag));
            }
        }
    }
}

fn with_way_out(finding: Finding, process: Process<'_>, flag: &UserFlag<'_>) -> Finding {
    let fate = FATES.iter().find(|(names, _)| names.split(' ').any(|name| name == flag.name));
    match fate.map(|(_, fate)| fate) {
        Some(Renamed(name)) if process.set.get(name).is_some() => {
            finding.help(format!("remove it: {name} replaces it"))
        }
        Some(Renamed(name)) => finding.help(format!("it is now {name} (`--fix` renames it)")).fix(flag.rename(name)),
        Some(Needless(values, _)) if values.is_empty() || values.contains(&flag.value) => {
            finding.help("remove it: nothing changes without it (`--fix` does)").fix(flag.remove())
        }
        Some(Needless(_, way) | Replaced(way)) => finding.help(format!("remove it; {way}")),
        None => finding.help("remove it"),
    }
}
