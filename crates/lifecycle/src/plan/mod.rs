//! From what is there and what is asked for, to the steps between them. Planning changes nothing.

mod certificates;
mod checks;
mod etcd_release;
mod keys;
mod kubelet;
mod listing;
mod node_document;
mod objects;
mod pods;
mod record;
mod refusals;
mod report;
mod target;

use kubewright_catalog::{Component, Version};
use kubewright_check::Policy;
use kubewright_config::{Documents, Duration};
use serde::{Deserialize, Serialize};

pub use checks::checked_documents;
pub use report::{FileEffect, Report, SettingChange, ValueChange};

pub use crate::observed::Observed;

use self::target::Target;
use crate::journal::{Change, Step};
use crate::{Error, Result};

/// What a command asks for.
#[derive(Debug, Clone)]
pub struct Request<'a> {
    /// A document that is absent changes nothing.
    pub documents: &'a Documents,
    /// A folder that takes the place of the node's recorded patches, and of the one that its document names.
    pub patches: Option<&'a str>,
    pub scope: Scope,
    /// The node gives up the settings in which it departs from the cluster.
    pub drop_own_settings: bool,
    /// Whether a path that cannot be mounted stops the command.
    pub policy: Policy<'a>,
    pub upgrade: Option<Upgrade>,
}

/// How far a change reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// This node, the stored config and the addons. On a worker it is [`Scope::ThisNode`].
    Cluster,
    /// This node alone. What differs from the stored config becomes its own settings.
    ThisNode,
}

/// A change of version, and which parts take part in it. Certificates and addons are left to the caller.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub version: Version,
    pub control_plane: bool,
    pub etcd: bool,
    pub kubelet_config: bool,
    pub upload_config: bool,
    pub waits: Waits,
}

/// The `timeouts` that an UpgradeConfiguration sets. With none, the node's startup probes stay and set the limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// What the new startup probes allow.
    pub startup: Option<Duration>,
    /// How long each new Pod may take to be healthy before the upgrade is undone.
    pub pod: Option<Duration>,
}

/// The steps of a change, and all that its user should know first.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub node: String,
    pub change: Change,
    /// Of the documents.
    pub settings: Vec<SettingChange>,
    /// What follows from them in each file.
    pub files: Vec<FileEffect>,
    pub notes: Vec<String>,
    /// Such as hand edits that will be lost.
    pub warnings: Vec<String>,
    /// What no undo will take back.
    pub irreversible: Vec<String>,
    /// Why the plan must not be carried out.
    pub refusals: Vec<String>,
    /// The steps only record the node as it is.
    pub only_records: bool,
    /// The digest of each file that the node's flags will name, by its path.
    pub referenced: std::collections::BTreeMap<String, String>,
}

/// Plans a change of this node.
pub fn plan(seen: &Observed, request: &Request<'_>) -> Result<Plan> {
    let mut plan = Plan { node: seen.node.name.clone(), ..Plan::default() };
    plan.change.title =
        request.upgrade.as_ref().map_or("apply".to_owned(), |upgrade| format!("upgrade to {}", upgrade.version));
    let target = Target::new(seen, request, &mut plan)?;
    let mut planner = Planner { seen, request, target: &target, plan };
    planner.list_settings();
    planner.refuse_unsafe_settings();
    let new_certificate = planner.certificates()?;
    let restarts = planner.pods(new_certificate)?;
    planner.keys()?;
    // What can fail goes before an API server that may write with a new key, since that cannot be undone.
    let (early, late) = if planner.plan.change.keys.is_some() {
        (&restarts.others, &restarts.storage)
    } else {
        (&restarts.storage, &restarts.others)
    };
    let kubelet = planner.kubelet()?;
    let pods = [early, late].into_iter().filter(|pods| !pods.is_empty()).map(|pods| Step::Pods(pods.clone()));
    let (before, after) = if request.upgrade.is_some() { (Vec::new(), kubelet) } else { (kubelet, Vec::new()) };
    planner.plan.change.steps.extend(before.into_iter().chain(pods).chain(after));
    planner.stored_config()?;
    planner.addons()?;
    let has_effect = !planner.plan.change.steps.is_empty() || !planner.plan.settings.is_empty();
    planner.record()?;
    planner.plan.only_records = !has_effect && !planner.plan.change.steps.is_empty();
    Ok(planner.plan)
}

impl Plan {
    /// Whether anything but kubewright's own record changes.
    pub fn has_effect(&self) -> bool {
        !self.change.steps.is_empty() && !self.only_records
    }

    /// Fails with every refusal, if there is one.
    pub fn require_safe(&self) -> Result<()> {
        if self.refusals.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("this change is refused, so nothing was changed:\n  {}", self.refusals.join("\n  "))))
    }
}

/// A plan in the making. Each file of this module adds one part.
struct Planner<'a> {
    seen: &'a Observed,
    request: &'a Request<'a>,
    target: &'a Target<'a>,
    plan: Plan,
}

impl Planner<'_> {
    fn changes(&self, component: Component) -> bool {
        self.request.upgrade.as_ref().is_none_or(|upgrade| match component {
            Component::Kubelet => upgrade.kubelet_config,
            Component::Etcd => upgrade.control_plane && upgrade.etcd,
            _ => upgrade.control_plane,
        })
    }
}
