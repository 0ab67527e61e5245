use kubewright_catalog::Version;
use kubewright_config::{ApiVersion, Kind, has_placeholder};
use kubewright_finding::{Finding, nearest};
use kubewright_yaml::Node;

use super::section_ignored::for_join;
use crate::input::text;
use crate::{Command, Evidence, OnNode, Rule};

pub(super) const RULE: Rule = Rule {
    name: "kind-patch-ignored",
    summary: "One of kind's `kubeadmConfigPatches` matches no document that the node reads",
    explanation: "\
kind applies a patch to the document of the same `kind` and, if the patch names one, the same `apiVersion`. It passes \
over any other patch without a word. It writes v1beta3 for Kubernetes 1.23 to 1.35 and v1beta4 from 1.36; leave \
`apiVersion` out to match either.

The first control-plane node runs `init`, which reads every kind but JoinConfiguration. All other nodes run `join`, \
which reads nothing else. These facts were read from kind's source, not run.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: None,
};

const EFFECT: &str = "this patch does nothing";

pub(crate) fn of_no_kind(patch: &Node) -> Option<Finding> {
    let kind = text(patch, "kind");
    if Kind::from_name(kind).is_some() || has_placeholder(kind) || patch.entries().is_empty() {
        return None;
    }
    let meant = nearest(kind, Kind::ALL.map(Kind::name)).unwrap_or("ClusterConfiguration");
    let place = patch.get("kind").map(|kind| &kind.span).or(patch.entries().first().map(|entry| &entry.key_span))?;
    let message = format!("kind writes no document whose `kind` is `{kind}`");
    Some(Finding::error(RULE.name, place.clone(), message).label(EFFECT).help(format!("name one, such as {meant}")))
}

pub(crate) fn on_wrong_node(patch: &Node, command: Command) -> Option<Finding> {
    let kind = Kind::from_name(text(patch, "kind")).filter(|kind| !command.reads(*kind))?;
    let is_header = |key: &str| ["apiVersion", "kind", "metadata"].contains(&key);
    let shared = for_join(patch, None);
    let is_all_shared =
        patch.entries().iter().all(|entry| is_header(&entry.key) || shared.contains(&entry.key.as_str()));
    let help = match kind {
        Kind::Init if is_all_shared => "make it a JoinConfiguration",
        Kind::Join if is_all_shared => "make it an InitConfiguration",
        _ => "move it to the cluster's own `kubeadmConfigPatches`",
    };
    let message = format!("this node runs `kubeadm {}`, which does not read {kind}", command.name());
    Some(Finding::error(RULE.name, patch.get("kind")?.span.clone(), message).label(EFFECT).help(help))
}

pub(crate) fn of_other_version(patch: &Node, written: ApiVersion, version: Option<&Version>) -> Option<Finding> {
    let named = patch.get("apiVersion")?;
    let (place, named) = (named.span.clone(), named.as_str()?);
    let finding = match version {
        Some(version) => {
            let message =
                format!("for {version} kind writes {}, so a patch for {named} matches nothing", written.name());
            Finding::error(RULE.name, place, message)
        }
        None => Finding::warning(
            RULE.name,
            place,
            format!("a patch for {named} matches nothing on Kubernetes 1.23 to 1.35"),
        ),
    };
    Some(finding.label(EFFECT).help(format!("write it for {}, or leave `apiVersion` out", written.name())))
}
