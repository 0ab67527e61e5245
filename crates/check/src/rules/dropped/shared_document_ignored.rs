use kubewright_catalog::Minor;
use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity};

use crate::{Command, Evidence, OnNode, Origin, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "shared-document-ignored",
    summary: "`join` or `upgrade` is given the cluster's settings, and uses the stored ones instead",
    explanation: "\
Only `init` reads ClusterConfiguration, KubeletConfiguration and KubeProxyConfiguration from a file. It stores them \
in the cluster, and `join` and, from 1.30, `upgrade` use those copies whatever their own file says. A changed \
admission plugin or kubelet setting silently does not arrive.

To change one node, use a patch. To change the cluster, edit its ConfigMaps or run `kubewright apply`. `kubewright \
join` lists the settings that differ and lets you choose.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

pub(super) const UPGRADE_READS_ONLY_ITS_OWN_SINCE: Minor = Minor(30);

/// Each document, the ConfigMap that wins over it, and the patch that changes one node.
const STORED: [(Kind, &str, Option<&str>); 3] = [
    (Kind::Cluster, "kubeadm-config", Some("kube-apiserver")),
    (Kind::Kubelet, "kubelet-config", Some("kubeletconfiguration")),
    (Kind::KubeProxy, "kube-proxy", None),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let (documents, context) = (subject.documents, subject.context);
    // The documents served `init` only by a guess, which nothing else in the file bears out.
    let is_guess = !context.command_given && context.commands.len() > 1 && documents.init.is_none();
    let Some(&command) = context.commands.iter().find(|command| **command != Command::Init) else { return };
    let reads_them = command == Command::Upgrade && subject.release.minor() < UPGRADE_READS_ONLY_ITS_OWN_SINCE;
    if !matches!(context.origin, Origin::File) || reads_them || subject.serves(Command::Init) && !is_guess {
        return;
    }
    // The file that made the cluster holds what the cluster holds, unless it was edited since.
    let made_the_cluster = documents.init.is_some() && documents.join.is_some();
    let severity = if is_guess || made_the_cluster { Severity::Warning } else { Severity::Error };
    for (kind, config_map, patch) in STORED {
        let Some(place) = subject.written(kind, "kind") else { continue };
        let message = format!("`kubeadm {}` ignores {kind}, and uses the cluster's copy", command.name());
        let for_one = patch.map(|target| format!(", or patch this node alone with a file such as {target}.yaml"));
        let help = format!("run `kubewright apply` or edit ConfigMap {config_map}{}", for_one.unwrap_or_default());
        findings
            .push(Finding::new(RULE.name, severity, place.span(), message).label("only `init` reads it").help(help));
    }
}
