use kubewright_catalog::{ServedBy, VolumePlugin};
use kubewright_finding::{Finding, nearest};

use super::volumes::{classes, describe, plugin_uses};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "storage-plugin-removed",
    summary: "A StorageClass or a volume needs a plugin that the release does not have",
    explanation: "\
The API server stores a StorageClass or a PersistentVolume whatever plugin it names. If the plugin has been removed, or \
never could provision, claims on the class stay Pending and Pods on the volume never start. No image can bring it back.

Install the storage's CSI driver and name it in a new class. Move the data of existing volumes before you upgrade to \
the release that drops their plugin.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// No outside provisioner is asked for a name that starts so.
const RESERVED: &str = "kubernetes.io/";
const ALWAYS_THERE: [&str; 2] = ["kubernetes.io/no-provisioner", "kubernetes.io/host-path"];
/// They mount volumes, and never made any.
const CANNOT_PROVISION: [&str; 1] = ["kubernetes.io/cephfs"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for used in plugin_uses(subject) {
        let why = match used.standing {
            ServedBy::Dead(since) => format!("was removed in {since}"),
            _ if used.is_class && CANNOT_PROVISION.contains(&used.plugin.name) => "cannot provision volumes".to_owned(),
            _ => continue,
        };
        findings.push(
            Finding::error(RULE.name, used.span, format!("{} uses {}, which {why}", used.object, used.plugin.name))
                .label(if used.is_class { "claims on it stay Pending" } else { "no Pod can mount it" })
                .help(format!("use {}", used.plugin.successor())),
        );
    }
    let known = || VolumePlugin::all().map(|plugin| plugin.name).chain(ALWAYS_THERE);
    for (class, name, span) in classes(subject) {
        let Some(plugin) = name.strip_prefix(RESERVED).filter(|_| known().all(|known| known != name)) else { continue };
        let help = match nearest(plugin, known().filter_map(|known| known.strip_prefix(RESERVED))) {
            Some(meant) => format!("did you mean {RESERVED}{meant}?"),
            None => format!("name a CSI driver, or {} for volumes made by hand", ALWAYS_THERE[0]),
        };
        let message = format!("{} uses {name}, and Kubernetes has no such provisioner", describe(class));
        findings.push(Finding::error(RULE.name, span, message).label("claims on it stay Pending").help(help));
    }
}
