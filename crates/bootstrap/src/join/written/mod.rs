//! The cluster's documents in a join's file. Stock kubeadm ignores them. Here each written setting agrees with the
//! cluster, takes effect, or is reported.

mod compare;
#[cfg(test)]
mod tests;

use kubewright_catalog::Version;
use kubewright_config::{Doc, Documents, Kind};
use kubewright_finding::{Finding, Severity, Span};
use kubewright_model::settings::{self, SettingScope, UNSET};
use kubewright_model::{Context, Error, Result};
use kubewright_render::Renderer;
use kubewright_yaml::Node;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::written::compare::{Written, compare, places};

const RULE: &str = kubewright_check::DIFFERS_FROM_CLUSTER.name;
const APPLY: &str = "`kubewright apply --config FILE` on a control plane changes the cluster";

/// `--cluster-config`: whose settings count where the file and the cluster differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Winner {
    /// The cluster's, as with kubeadm.
    Cluster,
    /// The file's, on this node alone.
    File,
}

/// What the node is to be made from.
pub(super) struct Settled {
    /// The cluster's documents, with whatever the file won. Values that the file writes keep their places in it.
    pub documents: Documents,
    pub version: Version,
    /// One for each setting that differs.
    pub findings: Vec<Finding>,
}

/// Weighs the file against the `stored` documents, from which `shared` renders this node. With no `winner`, a
/// difference that matters here is an error.
pub(super) fn settle(
    file: &Documents,
    file_version: &Version,
    mut stored: Documents,
    shared: &Renderer<'_>,
    winner: Option<Winner>,
) -> Result<Settled> {
    let mut written = compare(file, file_version, shared);
    if !is_within_skew(file_version, &shared.version) {
        let versions =
            written.iter_mut().filter(|it| it.setting.is_under("kubernetesVersion") && it.reach == SettingScope::Own);
        versions.for_each(|it| {
            it.reach = SettingScope::Shared("a new control plane may only be at its release or the next")
        });
    }
    let findings: Vec<Finding> = written.iter().filter(|it| !it.agrees).map(|it| finding(it, winner)).collect();
    if findings.iter().any(Finding::is_error) {
        let message = "the file and the cluster disagree on settings of this node, so nothing was changed".to_owned();
        return Err(Error::Findings { message, findings });
    }

    let wins = |it: &Written| !it.agrees && it.reach == SettingScope::Own && winner == Some(Winner::File);
    let has_own_version = written.iter().any(|it| wins(it) && it.setting.is_under("kubernetesVersion"));
    written.retain(|it| wins(it) || (it.agrees && it.reach != SettingScope::Elsewhere));
    let of_kind = |kind| written.iter().filter(|it| it.kind == kind).collect::<Vec<_>>();
    if let (Some(ours), Some(theirs)) = (&file.cluster, &mut stored.cluster) {
        lay_over(theirs, &ours.written, &of_kind(Kind::Cluster))?;
    }
    if let Some(ours) = &file.kubelet {
        let theirs = stored.kubelet.get_or_insert_with(|| Doc::unwritten(json!({}), "the kubelet's defaults"));
        lay_over(theirs, &ours.written, &of_kind(Kind::Kubelet))?;
    }
    let version = if has_own_version { file_version } else { &shared.version }.clone();
    Ok(Settled { documents: stored, version, findings })
}

fn is_within_skew(own: &Version, cluster: &Version) -> bool {
    own.major == cluster.major && matches!(own.minor.checked_sub(cluster.minor), Some(0 | 1))
}

fn finding(written: &Written, winner: Option<Winner>) -> Finding {
    let Written { kind, setting, value, span, in_cluster, reach, .. } = written;
    let (ours, theirs) = (setting.show(value), in_cluster.as_ref().map_or(UNSET.to_owned(), |it| setting.show(it)));
    let (severity, effect, help) = match (*reach, winner) {
        (SettingScope::Elsewhere, _) => {
            (Severity::Warning, "joining this node does not use it".to_owned(), APPLY.to_owned())
        }
        (_, Some(Winner::Cluster)) => {
            (Severity::Warning, "ignored: this node gets the cluster's value".to_owned(), APPLY.to_owned())
        }
        (SettingScope::Shared(reason), _) => (
            Severity::Error,
            format!("no node can have its own: {reason}"),
            "write the cluster's value, or pass `--cluster-config cluster` to ignore this one".to_owned(),
        ),
        (SettingScope::Own, None) => (
            Severity::Error,
            "kubeadm would ignore this and use the cluster's value".to_owned(),
            format!(
                "pass `--cluster-config file` to use it on this node, or `--cluster-config cluster` to ignore it; {APPLY}"
            ),
        ),
        (SettingScope::Own, Some(Winner::File)) if setting.is_under("kubernetesVersion") => (
            Severity::Warning,
            "this node will run another version than the rest".to_owned(),
            "replace or upgrade the other control planes next; `upgrade apply VERSION` stores the new version"
                .to_owned(),
        ),
        (SettingScope::Own, Some(Winner::File)) => {
            (Severity::Note, "this node's own setting, until the cluster agrees".to_owned(), APPLY.to_owned())
        }
    };
    let message = format!("{kind} {setting} is `{ours}` in the file, and `{theirs}` in the cluster");
    Finding::new(RULE, severity, span.clone(), message).label(effect).help(help)
}

/// Gives `doc` the file's values, and their places, so that a later finding or failure points at the user's line.
fn lay_over<T: Serialize + DeserializeOwned>(doc: &mut Doc<T>, file: &Node, written: &[&Written]) -> Result<()> {
    let (mut value, mut text) = (json!(doc.value), doc.written.to_json());
    let own: Vec<_> = written.iter().filter(|it| !it.agrees).collect();
    if !own.is_empty() {
        for it in own {
            settings::set(&mut value, &it.setting, &it.value);
            settings::set(&mut text, &it.setting, &it.value);
        }
        doc.value = serde_json::from_value(value).ok().context("the file's settings do not fit into the cluster's")?;
        doc.written = Node::from_json(&text, &Span::unwritten(doc.written.span.file()));
    }
    for it in written {
        for (to, from) in places(&doc.written, &it.setting).into_iter().zip(places(file, &it.setting)) {
            if let (Some(to), Some(from)) = (doc.written.at_mut(to), file.at(from)) {
                *to = from.clone();
            }
        }
    }
    Ok(())
}
