//! What travels to the other nodes, and what comes back. Each plans for itself.

use std::collections::BTreeMap;

use kubewright_catalog::{Catalog, Release, Version};
use kubewright_check::Command;
use kubewright_check::change::KEY_NOT_SHARED;
use kubewright_config::{Documents, Kind, Reading};
use kubewright_finding::Source;
use kubewright_model::journal::{Action, unfinished};
use kubewright_model::observed::Observed;
use kubewright_model::probes::Probes;
use kubewright_model::settings::OwnSettings;
use kubewright_model::{Error, Reporter, Result, Silent};
use kubewright_pki::digest;
use kubewright_yaml::Node;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{LastChange, Stage};
use crate::desired::{Desired, Scope, Terms};
use crate::edits::recognise_patches;
use crate::host::{HostSpec, unmask};
use crate::plan::{Plan, checked_documents, plan};
use crate::rules;

const SHARED: [Kind; 3] = [Kind::Cluster, Kind::Kubelet, Kind::KubeProxy];

/// A change that is rolled through the cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// The config file's name, for findings, and its shared documents.
    pub file: String,
    pub text: String,
    pub terms: Terms,
    /// A digest of what is asked for or, once the user has agreed, the [`run_id`](super::run_id) that follows from it.
    pub id: String,
    /// It is for the node that stores the config.
    pub is_first: bool,
    /// What an Inventory asks of the one node that it is sent to.
    pub host: Option<HostSpec>,
    /// The version that an Inventory's cluster is to have. Until then, the documents are read at the one that it has.
    pub upgrades_to: Option<Version>,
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
    /// Only a later release takes the settings, so they have not been planned.
    pub awaits_upgrade: bool,
    pub last_change: Option<LastChange>,
    /// The plan as `plan` shows it, and as JSON.
    pub shown: String,
    pub report: Value,
}

impl Task {
    /// For the nodes that come after the one which was given `config` and `terms`.
    pub fn new(config: Option<&Source>, terms: &Terms) -> Self {
        let (file, text) = config.map(|it| (it.name().to_owned(), shared_documents(it.text()))).unwrap_or_default();
        let id = digest(json!([text, Terms { rehearsal: Default::default(), ..terms.clone() }]).to_string().as_bytes());
        Self { file, text, terms: terms.for_later_node(), id, is_first: false, host: None, upgrades_to: None }
    }

    /// The same, for the node that was given `terms`.
    #[must_use]
    pub fn for_first_node(self, terms: &Terms) -> Self {
        Self { terms: terms.clone(), is_first: true, ..self }
    }

    /// The same, told apart from others by this text too.
    #[must_use]
    pub fn named_after(self, text: &str) -> Self {
        Self { id: digest([&self.id, text].concat().as_bytes()), ..self }
    }

    /// The file's shared documents, as `release` reads them.
    pub fn read(&self, release: Release) -> Reading {
        let mut reading = kubewright_config::read(&Source::new(&self.file, &self.text), release);
        reading.findings.extend(kubewright_config::validate(&reading.documents, release));
        reading
    }

    /// What it asks of this node. Until the first node has stored the config, that comes from the file.
    pub fn desired(&self, seen: &mut Observed, stage: Stage, reporter: &dyn Reporter) -> Result<Desired> {
        recognise_patches(seen, self.terms.patches_hint.as_deref())?;
        let mut terms = self.terms.clone();
        if let Some(folder) = terms.patches.take_if(|folder| !seen.disk().exists(folder)) {
            reporter.warn(&format!("there is no {folder} there, so the node keeps the patches that it has, if any"));
        }
        if let Some(host) = &self.host {
            let incoming = host.incoming(seen.disk(), &host.patches_folder(seen), terms.drop_hand_edits)?;
            seen.local.expect(incoming);
        }
        if (stage != Stage::Change || self.is_first) && (!self.text.trim().is_empty() || self.host.is_some()) {
            let documents =
                checked_documents(seen, self.read_for(seen, &seen.stored.version)?, terms.policy(), reporter)?;
            return Ok(Desired { documents, terms: Terms { scope: Scope::Cluster, ..terms } });
        }
        // With a ClusterConfiguration, the planner mounts what this node's etcd and own settings name.
        let cluster = (seen.node.is_control_plane() && terms.version.is_none()).then(|| seen.stored.cluster.clone());
        let mut documents = Documents { cluster, ..Documents::default() };
        self.host.iter().for_each(|host| host.describe_member(seen, &mut documents));
        Ok(Desired { documents, terms })
    }

    /// Plans a change of settings, and gives the documents that it follows. `None` if only a later release takes them.
    pub fn plan(
        &self,
        seen: &mut Observed,
        probes: &dyn Probes,
        stage: Stage,
        reporter: &dyn Reporter,
    ) -> Result<Option<(Plan, Documents)>> {
        let unchanged = self.host.is_some().then(|| seen.clone());
        let desired = match self.desired(seen, stage, reporter) {
            Err(Error::Findings { .. }) if stage == Stage::Check && self.passes_after_upgrade(seen) => return Ok(None),
            desired => desired?,
        };
        let mut planned = plan(&desired, seen, probes)?;
        let is_too_soon =
            !planned.refusals.is_empty() && planned.refusals.iter().all(|it| it.rule == KEY_NOT_SHARED.name);
        if let Some(staged) = unchanged.filter(|_| is_too_soon).and_then(|it| self.with_keys_staged(it, probes, stage))
        {
            planned = staged;
        }
        if let Some(host) = &self.host {
            // Every control plane gets the same from the Inventory, whichever stage each has reached.
            let sent = host.files.iter().filter(|file| planned.referenced.contains_key(&file.path));
            planned.referenced.extend(Vec::from_iter(sent.map(|file| (file.path.clone(), String::new()))));
        }
        if !planned.has_effect() {
            planned.files.clear();
        }
        Ok(Some((planned, desired.documents)))
    }

    /// The plan that only lets this API server read the new encryption keys. It writes with them at its second turn.
    fn with_keys_staged(&self, mut seen: Observed, probes: &dyn Probes, stage: Stage) -> Option<Plan> {
        let task = Self { host: Some(self.host.as_ref()?.with_keys_for_reading(&seen)?), ..self.clone() };
        let mut staged = plan(&task.desired(&mut seen, stage, &Silent).ok()?, &seen, probes).ok()?;
        let note = "it first only reads the new encryption key, and writes with it once every API server can read it";
        staged.notes.push(note.to_owned());
        staged.refusals.is_empty().then_some(Plan { awaits_peers: true, ..staged })
    }

    fn read_for(&self, seen: &Observed, version: &Version) -> Result<Reading> {
        let mut reading = self.read(Catalog::current().release(version.minor()));
        if let Some(host) = &self.host {
            unmask(&mut reading.documents, &seen.stored)?;
            reading.documents.cluster.iter_mut().for_each(|it| it.value.kubernetes_version = version.to_string());
            host.describe_member(seen, &mut reading.documents);
        }
        Ok(reading)
    }

    fn passes_after_upgrade(&self, seen: &Observed) -> bool {
        self.upgrades_to.as_ref().filter(|later| later.minor > seen.stored.version.minor).is_some_and(|later| {
            self.read_for(seen, later).is_ok_and(|Reading { documents, findings, .. }| {
                let documents = Documents { join: None, ..documents };
                rules::enforce(seen.disk(), &documents, findings, Command::Init, later, self.terms.policy(), &Silent)
                    .is_ok()
            })
        })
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
            awaits_upgrade: false,
            last_change: LastChange::of(seen.disk()).unwrap_or_default(),
            shown: plan.report().to_string(),
            report: json!(plan.report()),
        })
    }

    /// That of a node whose settings wait for an upgrade.
    pub fn awaiting_upgrade(seen: &Observed) -> Self {
        Self { is_control_plane: seen.node.is_control_plane(), awaits_upgrade: true, ..Self::default() }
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
