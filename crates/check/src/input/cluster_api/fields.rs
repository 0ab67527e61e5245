//! How Cluster API's fields differ from those of kubeadm's v1beta4, as its CRDs state them.

use kubewright_config::{has_placeholder, rule};
use kubewright_finding::{Finding, Severity, nearest};
use kubewright_yaml::{Entry, Node, Value, edit};

use super::Api;
use crate::input::items;

pub(crate) const REFUSED: &str = "the management cluster refuses the object";
const DROPPED: &str = "the management cluster refuses the object or drops the field";

const SPEC_FIELDS: [&str; 15] = [
    "bootCommands",
    "clusterConfiguration",
    "diskSetup",
    "files",
    "format",
    "ignition",
    "initConfiguration",
    "joinConfiguration",
    "mounts",
    "ntp",
    "postKubeadmCommands",
    "preKubeadmCommands",
    "useExperimentalRetryJoin",
    "users",
    "verbosity",
];

const FILE_FIELDS: [&str; 8] =
    ["append", "content", "contentFormat", "contentFrom", "encoding", "owner", "path", "permissions"];

const V1BETA1: &[Api] = &[Api::V1Beta1];
const V1BETA2: &[Api] = &[Api::V1Beta2];
const BOTH: &[Api] = &[Api::V1Beta1, Api::V1Beta2];
const NEITHER: &[Api] = &[];
const IN_CLUSTER_NETWORK: &str = "set it in the Cluster's `spec.clusterNetwork`";
const SKIP_INSTEAD: &str = "list the addon in `initConfiguration.skipPhases`, and add its skip annotation";

/// A field of a section on which Cluster API and kubeadm differ.
struct Difference {
    path: &'static str,
    /// The versions of Cluster API that have it.
    known_to: &'static [Api],
    /// kubeadm's v1beta4 has it in the same shape.
    is_kubeadms: bool,
    /// What to do in the other versions.
    help: &'static str,
}

const fn own(path: &'static str, known_to: &'static [Api], help: &'static str) -> Difference {
    Difference { path, known_to, is_kubeadms: false, help }
}

const fn kubeadms(path: &'static str, known_to: &'static [Api], help: &'static str) -> Difference {
    Difference { path, known_to, is_kubeadms: true, help }
}

const DIFFERENCES: &[Difference] = &[
    own("apiVersion", V1BETA1, "remove it"),
    own("kind", V1BETA1, "remove it"),
    own("apiServer.timeoutForControlPlane", V1BETA1, "it is `timeouts.controlPlaneComponentHealthCheckSeconds`"),
    own("discovery.timeout", V1BETA1, "it is `timeouts.tlsBootstrapSeconds`"),
    own("timeouts", V1BETA2, "it needs v1beta2; v1beta1 has `apiServer.timeoutForControlPlane`"),
    own("bootstrapTokens", BOTH, ""),
    own("certificateValidityPeriodDays", BOTH, ""),
    own("caCertificateValidityPeriodDays", BOTH, ""),
    own("kubernetesVersion", V1BETA1, "the control plane's `spec.version` sets it"),
    kubeadms("networking", V1BETA1, IN_CLUSTER_NETWORK),
    kubeadms("clusterName", V1BETA1, "remove it: the Cluster's name is used"),
    kubeadms("certificateValidityPeriod", NEITHER, "it is `certificateValidityPeriodDays`"),
    kubeadms("caCertificateValidityPeriod", NEITHER, "it is `caCertificateValidityPeriodDays`"),
    kubeadms("dns.disabled", NEITHER, SKIP_INSTEAD),
    kubeadms("proxy", NEITHER, SKIP_INSTEAD),
    kubeadms("certificateKey", NEITHER, "remove it: Cluster API hands out the certificates itself"),
    kubeadms("controlPlane.certificateKey", NEITHER, "remove it: Cluster API hands out the certificates itself"),
    kubeadms("dryRun", NEITHER, "remove it"),
];

/// Leaves in a section only what kubeadm's reader can judge, and reports fields that this version lacks.
pub(super) fn keep_kubeadms(root: &mut Node, section: &str, api: Api, findings: &mut Vec<Finding>) {
    for difference in DIFFERENCES {
        let is_known = difference.known_to.contains(&api);
        let (parent, key) = difference.path.rsplit_once('.').unwrap_or(("", difference.path));
        let parent = root.at_mut(parent).filter(|_| !is_known || !difference.is_kubeadms);
        if let Some(entry) = parent.and_then(|parent| parent.remove(key)).filter(|_| !is_known) {
            let message = format!("`{section}` of Cluster API {} has no field `{}`", api.name(), difference.path);
            findings.push(unknown(&entry, message, Some(difference.help.to_owned())));
        }
    }
}

/// Checks the keys around the sections: those of the config at `path`, of its files, and of the maps above it.
pub(super) fn check_spec(object: &Node, path: &str, findings: &mut Vec<Finding>) {
    for (at, _) in path.match_indices('.') {
        let above = path.get(..at).and_then(|above| object.at(above));
        for entry in above.map(Node::entries).unwrap_or_default() {
            if SPEC_FIELDS.contains(&entry.key.as_str())
                || entry.key.to_lowercase() == "kubeadmconfigspec" && !path.contains(&entry.key)
            {
                let message = format!("`{}` has no field `{}`", path.get(..at).unwrap_or_default(), entry.key);
                findings.push(unknown(entry, message, Some(format!("the config belongs under `{path}`"))));
            }
        }
    }
    let Some(spec) = object.at(path) else { return };
    check_keys(spec, path, &SPEC_FIELDS, findings);
    items(spec, "files").iter().for_each(|file| check_keys(file, "files", &FILE_FIELDS, findings));
    for file in items(spec, "files") {
        if let Some(mode) = file.get("permissions").filter(|mode| matches!(mode.value, Value::Int(_))) {
            let quoted = edit::replace_scalar(mode, &mode.span.text().into());
            let finding =
                Finding::error(rule::WRONG_TYPE, mode.span.clone(), "`permissions` of a file must be a string");
            findings.push(finding.label(REFUSED).help("put it in quotes (`--fix` does)").fix(quoted));
        }
    }
}

fn check_keys(map: &Node, place: &str, known: &[&'static str], findings: &mut Vec<Finding>) {
    for entry in
        map.entries().iter().filter(|entry| !known.contains(&entry.key.as_str()) && !has_placeholder(&entry.key))
    {
        let help = nearest(&entry.key, known.iter().copied()).map(|name| format!("did you mean `{name}`?"));
        let help = help.or_else(|| misplaced(&entry.key).map(str::to_owned));
        findings.push(unknown(entry, format!("`{place}` has no field `{}`", entry.key), help));
    }
}

fn misplaced(key: &str) -> Option<&'static str> {
    Some(match key {
        "apiServer" | "controllerManager" | "scheduler" | "etcd" | "dns" | "imageRepository" | "featureGates" => {
            "it belongs under `clusterConfiguration`: indent it"
        }
        "nodeRegistration" | "skipPhases" | "patches" | "kubeletExtraArgs" => {
            "it belongs under `initConfiguration` or `joinConfiguration`"
        }
        "kubeletConfiguration" | "kubeProxyConfiguration" => {
            "Cluster API has no such section: write a kubeadm patch in `files`, and name its folder in `patches`"
        }
        "replicas" | "version" | "machineTemplate" => "it belongs one level up",
        _ => return None,
    })
}

/// A field that nothing resembles may be that of a newer Cluster API or of a vendor's, so it is only a warning.
fn unknown(entry: &Entry, message: String, help: Option<String>) -> Finding {
    let is_empty = entry.value.is_null() || entry.value.to_json().as_object().is_some_and(serde_json::Map::is_empty);
    let severity = if help.is_some() && !is_empty { Severity::Error } else { Severity::Warning };
    Finding::new(rule::UNKNOWN_FIELD, severity, entry.key_span.clone(), message)
        .label(DROPPED)
        .help(help.unwrap_or_else(|| VENDOR_FIELD.to_owned()))
}

const VENDOR_FIELD: &str = "remove it, unless your build of Cluster API adds it";

/// Makes a finding of kubeadm's reader speak of Cluster API, which meets the fault first.
pub(in crate::input) fn reword(finding: &mut Finding) {
    match finding.rule {
        rule::WRONG_TYPE => finding.label = Some(REFUSED.to_owned()),
        rule::UNKNOWN_FIELD => {
            finding.label = Some(DROPPED.to_owned());
            if finding.help.as_deref() == Some("remove it") {
                (finding.severity, finding.help) = (Severity::Warning, Some(VENDOR_FIELD.to_owned()));
            }
        }
        _ => {}
    }
}
