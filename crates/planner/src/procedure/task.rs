//! What travels to the other nodes, and what comes back. Each plans for itself.

use std::collections::BTreeMap;

use kubewright_config::{Documents, Kind};
use kubewright_finding::Source;
use kubewright_model::journal::{Action, unfinished};
use kubewright_model::observed::Observed;
use kubewright_model::settings::OwnSettings;
use kubewright_model::{Reporter, Result};
use kubewright_yaml::Node;
use serde::{Deserialize, Serialize};

use super::Stage;
use crate::desired::{Desired, Scope, Terms};
use crate::edits::recognise_patches;
use crate::plan::{Plan, checked_documents};

const SHARED: [Kind; 3] = [Kind::Cluster, Kind::Kubelet, Kind::KubeProxy];

/// A change that is rolled through the cluster. It holds nothing that belongs to one node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    /// The config file's name, for findings, and its shared documents.
    file: String,
    text: String,
    pub terms: Terms,
}

/// A node's plan in brief.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub is_control_plane: bool,
    pub has_effect: bool,
    /// An earlier change is first undone, whatever that restarts.
    pub is_unfinished: bool,
    /// A part of the change waits until every control plane has taken this one.
    pub awaits_peers: bool,
    pub restarts: Vec<String>,
    pub warnings: Vec<String>,
    pub hand_edits: usize,
    /// What the kubelet must have in effect afterwards. A worker cannot ask its own.
    pub kubelet_settings: OwnSettings,
    /// The digest of each referenced file that control planes share, by its path.
    pub referenced: BTreeMap<String, String>,
}

impl Task {
    /// For the nodes that come after the one which was given `config` and `terms`.
    pub fn new(config: Option<&Source>, terms: &Terms) -> Self {
        let (file, text) = config.map(|it| (it.name().to_owned(), shared_documents(it.text()))).unwrap_or_default();
        Self { file, text, terms: terms.for_later_node() }
    }

    /// What it asks of this node. Until the first node has stored the config, that comes from the file.
    pub fn desired(&self, seen: &mut Observed, stage: Stage, reporter: &dyn Reporter) -> Result<Desired> {
        recognise_patches(seen, self.terms.patches_hint.as_deref())?;
        let mut terms = self.terms.clone();
        if let Some(folder) = terms.patches.take_if(|folder| !seen.disk().exists(folder)) {
            reporter.warn(&format!("there is no {folder} there, so the node keeps the patches that it has, if any"));
        }
        if stage == Stage::Check && !self.text.trim().is_empty() {
            let mut reading = kubewright_config::read(&Source::new(&self.file, &self.text), seen.stored.release);
            reading.findings.extend(kubewright_config::validate(&reading.documents, seen.stored.release));
            let documents = checked_documents(seen, reading, terms.policy(), reporter)?;
            return Ok(Desired { documents, terms: Terms { scope: Scope::Cluster, ..terms } });
        }
        // With a ClusterConfiguration, the planner mounts what this node's etcd and own settings name.
        let cluster = (seen.node.is_control_plane() && terms.version.is_none()).then(|| seen.stored.cluster.clone());
        Ok(Desired { documents: Documents { cluster, ..Documents::default() }, terms })
    }
}

impl Summary {
    pub fn of(seen: &Observed, plan: &Plan) -> Result<Self> {
        let is_unfinished = unfinished(seen.disk())?.is_some();
        let earlier = is_unfinished.then(|| "an earlier change did not finish there, and is first undone".to_owned());
        Ok(Self {
            is_control_plane: seen.node.is_control_plane(),
            has_effect: plan.has_effect() || is_unfinished,
            is_unfinished,
            awaits_peers: plan.awaits_peers,
            restarts: plan.change.actions().flat_map(Action::restarts).map(str::to_owned).collect(),
            warnings: plan.warnings.iter().chain(&plan.irreversible).cloned().chain(earlier).collect(),
            hand_edits: plan.hand_edits.len(),
            kubelet_settings: plan.kubelet_settings.clone(),
            referenced: plan.referenced.clone(),
        })
    }
}

/// The shared documents, each with the comments right above it and on its own lines, so that a finding from another
/// node still has the right place. Every other line is blank.
fn shared_documents(text: &str) -> String {
    let source = Source::new("", text);
    let line = |number: usize| text.get(source.line_range(number)).unwrap_or_default().trim_end_matches(['\r', '\n']);
    let mut lines = Vec::new();
    for Node { span, .. } in kubewright_yaml::parse(&source).documents.iter().map(|it| &it.root).filter(is_shared) {
        let comments = (1..span.line()).rev().take_while(|number| line(*number).trim_start().starts_with('#')).count();
        let (first, last) = (span.line() - comments, span.line() + span.text().trim_end().matches('\n').count());
        lines.resize(first.saturating_sub(2).max(lines.len()), "");
        lines.extend((lines.len() + 1 < first).then_some("---"));
        lines.extend((first..=last).map(line));
    }
    lines.join("\n") + "\n"
}

fn is_shared(root: &&Node) -> bool {
    root.get("kind").and_then(Node::as_str).and_then(Kind::from_name).is_some_and(|kind| SHARED.contains(&kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nodes_own_documents_stay_behind_and_lines_keep_their_numbers() {
        let text = "kind: InitConfiguration\ncertificateKey: k\n# old key\n---\n# ours\nkind: ClusterConfiguration\na: |\n  b\n\
                    --- # next\nkind: JoinConfiguration\n---\nkind: Secret\n---\nkind: KubeletConfiguration\nlist:\n- 1 # one";
        let kept = "\n\n\n---\n# ours\nkind: ClusterConfiguration\na: |\n  b\n\n\n\n\n---\nkind: KubeletConfiguration\nlist:\n- 1 # one\n";
        assert_eq!([shared_documents(text), shared_documents(&text.replace('\n', "\r\n"))], [kept; 2]);
    }
}
