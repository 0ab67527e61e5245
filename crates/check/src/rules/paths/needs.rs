//! What the rules about a Pod's paths share: where to place a finding, and how to add a volume.

use kubewright_catalog::{PathRole, boolean};
use kubewright_finding::{Finding, Severity};
use kubewright_render::{Mounts, Need, Sight, paths};
use kubewright_yaml::{Node, Value, edit};
use serde_json::json;

use super::volumes::volumes_field;
use crate::{StaticPod, Subject};

/// The paths that the user's settings lead to, each with its Pod.
pub(super) fn user_needs<'s>(subject: &'s Subject<'_>) -> impl Iterator<Item = (&'s StaticPod, &'s Need)> {
    let pods = subject.static_pods().iter();
    pods.flat_map(|pod| pod.needs.iter().filter(|need| need.is_users()).map(move |need| (pod, need)))
}

/// Those of [`user_needs`] that surely lie on no volume, each with the path that the container lacks.
pub(super) fn unmounted<'s>(subject: &'s Subject<'_>) -> impl Iterator<Item = (&'s StaticPod, &'s Need, &'s str)> {
    user_needs(subject).filter_map(|(pod, need)| match &need.sight {
        Sight::Unmounted { path } if mounts_are_known(subject, pod) => Some((pod, need, path.as_str())),
        _ => None,
    })
}

fn mounts_are_known(subject: &Subject<'_>, pod: &StaticPod) -> bool {
    let list = subject.documents.cluster.as_ref().zip(volumes_field(pod.component));
    let list = list.map(|(cluster, field)| cluster.written.closest(field).0);
    let mut parts = list.into_iter().flat_map(|list| list.items().iter().chain([list]));
    let is_unknown = |node: &Node| node.value == Value::Unknown;
    !parts.any(|part| is_unknown(part) || part.get("mountPath").is_some_and(is_unknown))
        && !pod.view.mounts.iter().any(|mount| subject.is_unknown(&mount.mount_path))
}

/// What comes of an input that cannot be read. Most are opened at start.
pub(super) fn effect(pod: &StaticPod, need: &Need) -> &'static str {
    match need.flag.as_str() {
        _ if need.role == PathRole::Socket => "it cannot connect",
        "allow-metric-labels-manifest" => "no label is limited",
        "client-crl-file" | "peer-crl-file" => "it turns down every connection",
        "audit-webhook-config-file" if pod.view.flag("audit-policy-file").is_none() => "no audit policy can be added",
        "leader-migration-config" if pod.view.flag("enable-leader-migration").and_then(boolean) != Some(true) => {
            "leader migration cannot be enabled"
        }
        _ => "it will exit at start",
    }
}

/// A finding at the flag that leads to `need`, pointing on to the files that lie between.
pub(super) fn finding(
    subject: &Subject<'_>,
    rule: &'static str,
    severity: Severity,
    need: &Need,
    message: String,
) -> Finding {
    let flag = need.span.clone().unwrap_or_else(|| subject.start());
    let finding = subject.at_flag(&flag, |place| Finding::new(rule, severity, place, message));
    need.via.iter().fold(finding, |finding, file| finding.related(file.span.clone(), "named here"))
}

/// The mounts that `init` would add. A repair takes its volume from them, so that repairs agree with each other.
pub(super) fn planned_mounts(subject: &Subject<'_>) -> Mounts {
    subject.patched_renderer().and_then(|mut renderer| renderer.add_mounts()).unwrap_or_default()
}

/// `finding`, with the advice and the repair that mount `path`.
pub(super) fn advise_mount(
    subject: &Subject<'_>,
    plan: &Mounts,
    pod: &StaticPod,
    path: &str,
    finding: Finding,
) -> Finding {
    let mut planned =
        plan.added.iter().filter(|added| added.need.component == pod.component).map(|added| &added.volume);
    let Some(volume) = planned.find(|volume| paths::strip(path, &volume.mount_path).is_some()) else {
        return finding.help("move it into a folder of its own, and mount that");
    };
    let (source, by_init) = (&volume.host_path, "or run `kubewright init`, which mounts it");
    let Some(field) = volumes_field(pod.component) else {
        return finding.help(format!("etcd has no extraVolumes: mount {source} with a patch file, {by_init}"));
    };
    if subject.stays_missing(source) && !volume.path_type.ends_with("OrCreate") {
        return finding.help(format!("once it is on the node, add {source} to {field}, {by_init}"));
    }
    let name = pod.fresh_volume_name(source);
    let mut item = json!({"name": name, "hostPath": source, "mountPath": source, "pathType": volume.path_type});
    if volume.read_only {
        item["readOnly"] = json!(true);
    }
    let edit = subject.documents.cluster.as_ref().and_then(|doc| edit::add_item(&doc.written, field, &item));
    finding.help(format!("add {source} to {field} (`--fix` does), {by_init}")).fix(edit)
}
