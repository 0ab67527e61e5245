//! From what is there and what is asked for, to the steps between them. Planning changes nothing.

mod certificates;
mod checks;
mod cut_offs;
mod edits;
mod etcd_release;
mod keys;
mod kubelet;
mod listing;
mod node_document;
mod objects;
mod overrides;
mod pods;
mod record;
mod refusals;
mod registration;
mod report;
mod rules;
mod target;
mod tokens;

use std::collections::BTreeMap;

use kubewright_catalog::{Component, Version};
use kubewright_check::Policy;
use kubewright_config::{Documents, Duration};
use kubewright_model::journal::{Change, Clients, Outcome, Step};
use kubewright_model::observed::Observed;
use kubewright_model::settings::OwnSettings;
use kubewright_model::{Error, Result};
use kubewright_render::Tokens;
use serde::{Deserialize, Serialize};

pub use checks::checked_documents;
pub(crate) use kubelet::flags_file;
pub use node_document::patches_folder;
pub use report::{FileEffect, KeptEdit, Report, SettingChange, ValueChange};

use self::target::Target;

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
    /// The node's files become what the config and the patches say, whatever was done to them by hand.
    pub drop_hand_edits: bool,
    /// The API server stops accepting the issuers and audiences that it was kept accepting.
    pub drop_old_issuers: bool,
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
    /// What was changed by hand, and stays.
    pub hand_edits: Vec<KeptEdit>,
    pub notes: Vec<String>,
    /// Such as a hand edit of a setting that the config changes.
    pub warnings: Vec<String>,
    /// What no undo will take back.
    pub irreversible: Vec<String>,
    /// Why the plan must not be carried out.
    pub refusals: Vec<String>,
    /// The digest of each file that the node's flags will name, and that all control planes should share, by its path.
    pub referenced: BTreeMap<String, String>,
    /// The other control planes that were last seen with another content of such a file.
    pub disagreeing: Vec<String>,
    /// What the kubelet must have in effect afterwards.
    pub kubelet_settings: OwnSettings,
    /// A part of the change waits until every control plane has taken this one.
    pub awaits_peers: bool,
    /// The node's patches, as they are to be.
    pub patches: kubewright_render::Patches,
}

/// Plans a change of this node.
pub fn plan(seen: &Observed, request: &Request<'_>) -> Result<Plan> {
    let mut plan = Plan { node: seen.node.name.clone(), ..Plan::default() };
    plan.change.title =
        request.upgrade.as_ref().map_or("apply".to_owned(), |upgrade| format!("upgrade to {}", upgrade.version));
    let target = Target::new(seen, request, &mut plan)?;
    plan.patches = target.node.patches.clone();
    let (files, tokens) = (BTreeMap::new(), target.expected.tokens.clone());
    let mut planner = Planner { seen, request, target: &target, files, tokens, ends_tokens: false, plan };
    planner.list_settings();
    planner.refuse_unsafe_settings();
    planner.merge_files()?;
    let flags = planner.kubelet_flags();
    planner.judge_patches_and_edits()?;
    planner.refuse_overridden_settings(&flags)?;
    let new_certificate = planner.certificates()?;
    let restarts = planner.pods(new_certificate)?;
    planner.keys(restarts.storage.iter().any(|pod| pod.name == Component::ApiServer.name()))?;
    // What can fail goes before an API server that may write with a new key, since that cannot be undone.
    let (early, late) = if planner.plan.change.keys.is_some() {
        (&restarts.others, &restarts.storage)
    } else {
        (&restarts.storage, &restarts.others)
    };
    let kubelet = planner.kubelet(&flags)?;
    let pods = [early, late].into_iter().filter(|pods| !pods.is_empty()).map(|pods| Step::Pods(pods.clone()));
    let (before, after) = if request.upgrade.is_some() { (Vec::new(), kubelet) } else { (kubelet, Vec::new()) };
    planner.plan.change.steps.extend(before.into_iter().chain(pods).chain(after));
    planner.read_back_clients();
    planner.node_object(&flags);
    planner.stored_config()?;
    planner.addons()?;
    let changes = planner.plan.change.steps.iter().any(|step| !matches!(step, Step::ReadBack(_)));
    let has_effect = changes || !planner.plan.settings.is_empty();
    planner.record(&flags)?;
    planner.compare_referenced_files();
    planner.plan.change.only_records = !has_effect && !planner.plan.change.steps.is_empty();
    Ok(planner.plan)
}

impl Plan {
    /// Whether anything but kubewright's own record changes.
    pub fn has_effect(&self) -> bool {
        !self.change.steps.is_empty() && !self.change.only_records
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
    /// Of the components that take part.
    files: BTreeMap<Component, edits::Wanted>,
    /// What is laid over the API server's Pod.
    tokens: Tokens,
    /// The user is ending tokens that Pods may hold.
    ends_tokens: bool,
    plan: Plan,
}

impl Planner<'_> {
    /// `all` does not count, since these guard what runs, and are no rules.
    fn is_accepted(&self, check: &str) -> bool {
        self.request.policy.ignored.iter().any(|name| name.eq_ignore_ascii_case(check))
    }

    fn refuse_unless_ignored(&mut self, check: &str, message: String) {
        if self.is_accepted(check) || self.request.policy.as_kubeadm {
            self.plan.warnings.push(message);
        } else {
            self.plan.refusals.push(format!("{message} (--ignore-preflight-errors {check} goes on regardless)"));
        }
    }

    /// Sees that those whom the restarts so far could have cut off are still served.
    fn read_back_clients(&mut self) {
        let restarts_server = self.plan.change.pods().any(|pod| pod.name == Component::ApiServer.name());
        let restarts_kubelet = self.plan.change.steps.iter().any(|step| matches!(step, Step::Kubelet(_)));
        if self.seen.node.is_control_plane() && !self.is_accepted(cut_offs::CHECK) {
            let exec = (restarts_server || restarts_kubelet).then_some(Clients::Exec);
            let tokens = (restarts_server && !self.ends_tokens).then_some(Clients::Tokens);
            self.plan.change.steps.extend(exec.into_iter().chain(tokens).map(|it| Step::ReadBack(Outcome::Served(it))));
        }
    }

    fn changes(&self, component: Component) -> bool {
        self.request.upgrade.as_ref().is_none_or(|upgrade| match component {
            Component::Kubelet => upgrade.kubelet_config,
            Component::Etcd => upgrade.control_plane && upgrade.etcd,
            _ => upgrade.control_plane,
        })
    }
}
