use kubewright_catalog::{Component, PathRole};
use kubewright_finding::{Finding, Severity, Span, nearest};
use kubewright_render::{Entry, paths, resolve};

use super::needs::{effect, finding, user_needs};
use crate::rules::refusal::kubelet_field;
use crate::{Command, Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "path-missing",
    summary: "A file that a component reads is not on the node",
    explanation: "\
A flag, a file that it names, or the kubelet's configuration points at a path where the node has nothing, or has a \
folder in place of a file. The component exits at start. Behind a volume, it is the volume's `hostPath` that counts.

Put the file there before running the command; kubewright never creates an input. Files that `init` makes count as \
present. A socket may appear later, so its absence is a warning. `check` looks at a disk only under `--root`.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// The kubelet's flags whose file it cannot work without. Others are optional, or it writes them itself.
const KUBELET_FLAGS: [&str; 7] = [
    "client-ca-file",
    "config",
    "config-dir",
    "image-credential-provider-config",
    "resolv-conf",
    "tls-cert-file",
    "tls-private-key-file",
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    // A joining control plane can download the files of an external etcd.
    let may_download = subject.serves(Command::Join) && !subject.serves(Command::Init);
    for (pod, need) in user_needs(subject).filter(|(_, need)| !need.role.is_output()) {
        let Some(host_path) = need.sight.host_path().filter(|_| !(may_download && need.flag.starts_with("etcd-")))
        else {
            continue;
        };
        let Some(fault) = fault(subject, host_path, need.role) else { continue };
        let alias = if host_path == need.path { String::new() } else { format!(" as {}", need.path) };
        let message = format!("{host_path} {fault}; {} needs it{alias} for {}", need.component, need.named_by());
        findings.push(match need.role {
            PathRole::Socket => finding(subject, RULE.name, Severity::Warning, need, message)
                .label("the component is not ready until something listens there")
                .help("start the program that serves it"),
            _ => finding(subject, RULE.name, Severity::Error, need, message)
                .label(effect(pod, need))
                .help(advice(subject, host_path)),
        });
    }
    for (path, span) in kubelet_inputs(subject) {
        let is_folder = subject.flag(Component::Kubelet, "config-dir").is_some_and(|flag| flag.value == path);
        if let Some(fault) = fault(subject, path, if is_folder { PathRole::InputDir } else { PathRole::InputFile }) {
            let found = Finding::error(RULE.name, span, format!("{path} {fault}; the kubelet needs it"));
            findings.push(found.label("the kubelet will run no Pod").help(advice(subject, path)));
        }
    }
}

fn kubelet_inputs<'s>(subject: &'s Subject<'_>) -> Vec<(&'s str, Span)> {
    let flags = KUBELET_FLAGS.iter().flat_map(|name| subject.flags_named(Component::Kubelet, name));
    let mut inputs: Vec<_> = flags.map(|flag| (flag.value, flag.value_span.clone())).collect();
    let not_given = KUBELET_FLAGS.iter().filter(|flag| subject.flag(Component::Kubelet, flag).is_none());
    let fields = not_given.filter_map(|flag| kubelet_field(subject.release, flag));
    let written = fields.filter_map(|(field, _)| subject.documents.kubelet.as_ref()?.written.at(field));
    inputs.extend(written.filter_map(|node| Some((node.as_str()?, node.span.clone()))));
    inputs.retain(|(path, _)| path.starts_with('/') && !path.starts_with("/dev/"));
    inputs
}

fn fault(subject: &Subject<'_>, path: &str, role: PathRole) -> Option<&'static str> {
    let (real, entry) = resolve(subject.disk(), path);
    match (entry, role) {
        _ if subject.is_unknown(path) => None,
        (Entry::Missing, _) => {
            let renderer = subject.renderer();
            (!renderer.will_be_made(&paths::clean(path)) && !renderer.will_be_made(&real))
                .then_some("is not on the node")
        }
        (Entry::Directory, PathRole::InputFile) => Some("is a folder, not a file"),
        (Entry::File, PathRole::InputDir) => Some("is a file, not a folder"),
        _ => None,
    }
}

fn advice(subject: &Subject<'_>, path: &str) -> String {
    let (folder, name) = (paths::parent(path), paths::file_name(path));
    let names = subject.disk().list(&resolve(subject.disk(), &folder).0).unwrap_or_default();
    match nearest(name, names.iter().map(String::as_str).filter(|other| *other != name)) {
        Some(near) => format!("put the file there first, or did you mean {}?", paths::join(&folder, near)),
        None => "put the file there first, or correct the path".to_owned(),
    }
}
