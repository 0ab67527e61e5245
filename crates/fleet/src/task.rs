//! What another node is asked to do, and how it does that.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::probes::Connected;
use kubewright_agent::upgrade::{carry_out, prepare};
use kubewright_agent::{apply, local};
use kubewright_check::Policy;
use kubewright_config::Documents;
use kubewright_finding::Source;
use kubewright_host::poll;
use kubewright_model::journal::{Step, unfinished};
use kubewright_model::settings::OwnSettings;
use kubewright_model::{Error, Reporter, Result, Silent};
use kubewright_planner::plan::{self, Plan, Request, Scope};
use kubewright_planner::upgrade;
use serde::{Deserialize, Serialize};

use crate::shared::shared_documents;

const LOCK_PATIENCE: Duration = Duration::from_secs(20);

/// A change that is rolled through the cluster. It holds nothing that belongs to one node.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    Apply(Apply),
    Upgrade(upgrade::Options),
}

/// The part of an `apply` that travels.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    /// The file's name, for findings, and its shared documents.
    file: String,
    text: String,
    choices: Choices,
}

/// The options of an `apply`, which hold for every node.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choices {
    pub patches: Option<String>,
    /// Where a node with no patches on record may have some.
    pub patches_hint: Option<String>,
    pub drop_own_settings: bool,
    pub drop_hand_edits: bool,
    pub drop_old_issuers: bool,
    pub ignored: Vec<String>,
}

/// How far a node goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage {
    /// It plans the change, before the user has agreed and the new config is stored. It changes nothing.
    Check,
    /// It pulls an upgrade's images.
    Prepare,
    /// It follows the config that is now stored.
    Run,
}

/// A node's plan in brief.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub is_control_plane: bool,
    pub has_effect: bool,
    pub restarts: Vec<String>,
    pub warnings: Vec<String>,
    pub hand_edits: usize,
    /// What the kubelet must have in effect afterwards. A worker cannot ask its own.
    pub kubelet_settings: OwnSettings,
    /// The digest of each referenced file that control planes share, by its path.
    pub referenced: BTreeMap<String, String>,
}

impl Task {
    /// The `apply` that this node has planned from `input`.
    pub fn apply(input: &Input, choices: Choices) -> Self {
        let (file, text) = input
            .source()
            .map(|source| (source.name().to_owned(), shared_documents(source.text())))
            .unwrap_or_default();
        Self::Apply(Apply { file, text, choices })
    }

    /// The upgrade that this node has planned.
    pub fn upgrade(options: &upgrade::Options) -> Self {
        Self::Upgrade(options.for_later_node())
    }

    /// Does a stage on this machine, which must be the node called `node`.
    pub(super) fn perform(&self, node: &str, stage: Stage, reporter: &dyn Reporter) -> Result<Summary> {
        let name = local::name()?;
        if name != node {
            return Err(Error::new(format!("its InternalIP leads to the node {name}")));
        }
        // A second operator holds the lock for a moment, until the Lease turns them away.
        poll::retry(LOCK_PATIENCE, |_| true, || apply::lock().map(drop))?;
        let _lock = if stage == Stage::Run { apply::begin(reporter)? } else { apply::lock()? };
        let mut seen = Connected::observe()?;
        if let Self::Apply(task) = self {
            kubewright_planner::edits::recognise_patches(&mut seen, task.choices.patches_hint.as_deref())?;
        }
        // What the checks have to say was said at the first stage.
        let plan = self.plan(&seen, stage, if stage == Stage::Run { &Silent } else { reporter })?;
        let mut summary = Summary::of(&seen, &plan);
        if unfinished(&ThisDisk)?.is_some() {
            summary.has_effect = true;
            summary.warnings.push("an earlier change did not finish there, and is first undone".to_owned());
        }
        if stage == Stage::Run {
            plan.notes.iter().for_each(|note| reporter.step("note", note));
            self.carry_out(&seen, &plan, &seen.stored.documents(), reporter)?;
        }
        Ok(summary)
    }

    /// A component's error is traced to its line in `documents`.
    pub(super) fn carry_out(
        &self,
        seen: &Connected,
        plan: &Plan,
        documents: &Documents,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        match self {
            Self::Apply(_) => apply::carry_out(plan, documents, reporter),
            Self::Upgrade(_) => carry_out(seen, plan, reporter),
        }
    }

    fn plan(&self, seen: &Connected, stage: Stage, reporter: &dyn Reporter) -> Result<Plan> {
        let own_folder =
            |folder: &Option<String>| folder.clone().filter(|folder| kubewright_host::disk::exists(folder));
        let task = match self {
            Self::Upgrade(options) => {
                return prepare(
                    seen,
                    &upgrade::Options {
                        patches: own_folder(&options.patches),
                        dry_run: stage == Stage::Check,
                        ..options.clone()
                    },
                    reporter,
                );
            }
            Self::Apply(task) => task,
        };
        let policy = Policy { as_kubeadm: false, ignored: &task.choices.ignored };
        let (documents, scope) = if stage == Stage::Check && !task.text.trim().is_empty() {
            (Input::parse(&Source::new(&task.file, &task.text)).checked(seen, policy, reporter)?, Scope::Cluster)
        } else {
            // With a ClusterConfiguration, the planner mounts what this node's etcd and own settings name.
            let cluster = seen.node.is_control_plane().then(|| seen.stored.cluster.clone());
            (Documents { cluster, ..Documents::default() }, Scope::ThisNode)
        };
        let (patches, Choices { drop_own_settings, drop_hand_edits, drop_old_issuers, .. }) =
            (own_folder(&task.choices.patches), task.choices.clone());
        let request = Request {
            documents: &documents,
            patches: patches.as_deref(),
            scope,
            drop_own_settings,
            drop_hand_edits,
            drop_old_issuers,
            policy,
            upgrade: None,
        };
        let plan = plan::plan(seen, &request)?;
        plan.require_safe()?;
        Ok(plan)
    }
}

impl Summary {
    pub(super) fn of(seen: &Connected, plan: &Plan) -> Self {
        let restarts = plan.change.steps.iter().flat_map(|step| match step {
            Step::Pods(pods) => pods.iter().map(|pod| pod.name.clone()).collect(),
            Step::Kubelet(_) => vec!["the kubelet".to_owned()],
            _ => Vec::new(),
        });
        Self {
            is_control_plane: seen.node.is_control_plane(),
            has_effect: plan.has_effect(),
            restarts: restarts.collect(),
            warnings: plan.warnings.iter().chain(&plan.irreversible).cloned().collect(),
            hand_edits: plan.hand_edits.len(),
            kubelet_settings: plan.kubelet_settings.clone(),
            referenced: plan.referenced.clone(),
        }
    }
}
