use kubewright_catalog::Minor;
use kubewright_finding::Finding;
use kubewright_render::{BAD_PATCH, Renderer, unknown_fields};
use serde_json::Value;

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: BAD_PATCH,
    summary: "The patches folder is missing, or a patch cannot be read or applied",
    explanation: "\
kubeadm stops if `patches.directory` does not exist, if a file's name has an unknown type after `+`, or if a patch \
does not parse or does not fit its target. By then it has written certificates and perhaps other manifests. A field that a Pod does not have is dropped without a word.

Mend the file. A list of `op` and `path` operations needs `+json` in its name; without it a patch is a strategic \
merge, in which each container and volume needs its `name`. Patches are seen under `--root` and in Cluster API's `files`.",
    evidence: Evidence::Line,
    on_node: OnNode::StopsStock,
    check: Some(check),
};

/// Older Pods are rendered only roughly, so a patch that does not fit ours may fit kubeadm's.
const OLDEST_EXACT: Minor = Minor(30);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some((_, folder)) = subject.patches_folder() else { return };
    let faults = match subject.patched_renderer() {
        Ok(renderer) if subject.release.minor() >= OLDEST_EXACT => misfits(subject, &renderer),
        Ok(_) => Vec::new(),
        Err(fault) => vec![*fault],
    };
    for mut fault in faults {
        if fault.span == folder {
            findings.push(fault);
        } else if !subject.is_unknown(fault.span.source().text()) {
            let in_patch = std::mem::replace(&mut fault.span, folder.clone());
            findings.push(fault.related(in_patch, "in this patch"));
        }
    }
}

/// A warning, since a newer release may know the field.
fn dropped_fields(renderer: &Renderer<'_>, target: &str, pod: &Value) -> impl Iterator<Item = Finding> {
    let fields = if renderer.patches.of(target).next().is_some() { unknown_fields(pod) } else { Vec::new() };
    fields.into_iter().filter_map(|field| {
        let span = renderer.patches.place_of(target, &field)?.clone();
        let message = format!("the patch {} sets `{field}`, which is no known field of a Pod", span.file());
        Some(
            Finding::warning(RULE.name, span, message)
                .label("it is dropped")
                .help("check its spelling and indentation"),
        )
    })
}

fn misfits(subject: &Subject<'_>, renderer: &Renderer<'_>) -> Vec<Finding> {
    let mut faults = Vec::new();
    // A joining node takes these settings from the cluster, where they cannot be seen.
    if subject.documents.cluster.is_some() {
        faults.extend(renderer.node_kubelet_config().err());
        if renderer.node.is_control_plane {
            for component in renderer.pod_components() {
                match renderer.pod(component) {
                    Ok(pod) => faults.extend(dropped_fields(renderer, component.name(), &pod).map(Box::new)),
                    Err(fault) => faults.push(fault),
                }
            }
        }
    }
    if subject.serves(crate::Command::Init) {
        faults.extend(renderer.coredns_objects().err().filter(|_| !renderer.cluster.dns.disabled));
        faults.extend(renderer.kube_proxy_objects().err().filter(|_| !renderer.cluster.proxy.disabled));
    }
    faults.into_iter().map(|fault| *fault).collect()
}
