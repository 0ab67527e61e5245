//! From what is there and what is asked for, to the steps between them. Planning changes nothing.

mod addons;
mod certificates;
mod checks;
mod cut_offs;
mod edits;
mod etcd_release;
mod incoming;
mod keys;
mod kubelet;
mod kubelet_flags;
mod listing;
mod node_document;
mod objects;
mod order;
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

use kubewright_catalog::Component;
use kubewright_check::Rule;
use kubewright_check::change::CUTS_OFF_RUNNING;
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_model::journal::{Action, Change, Clients, Hold, Outcome};
use kubewright_model::observed::Observed;
use kubewright_model::probes::Probes;
use kubewright_model::settings::OwnSettings;
use kubewright_model::{Error, Result};
use kubewright_render::Tokens;

pub use checks::checked_documents;
pub use node_document::patches_folder;
pub use report::{FileEffect, KeptEdit, Report, SettingChange, ValueChange};
pub(crate) use rules::patch_target;

use self::order::Actions;
use self::target::Target;
use crate::desired::{Desired, Terms};
use crate::refusal;
use crate::rehearsal::Rehearsal;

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
    pub refusals: Vec<Finding>,
    /// The digest of each file that the node's flags will name, and that all control planes should share, by its path.
    pub referenced: BTreeMap<String, String>,
    /// The other control planes that were last seen with another content of such a file.
    pub disagreeing: Vec<String>,
    /// What the kubelet must have in effect afterwards.
    pub kubelet_settings: OwnSettings,
    /// A part of the change waits until every control plane has taken this one.
    pub awaits_peers: bool,
    /// Afterwards, every static Pod of the node must be seen to run as its manifest says.
    pub covers_node: bool,
    /// Its addons are followed afterwards, and one that fails goes back alone: that is no reason to take a control
    /// plane back.
    pub tries_addons: bool,
    pub rehearsal: Rehearsal,
    /// A procedure that comes before it, in words.
    pub first: Option<String>,
}

/// Plans a change of this node. `probes` are asked only what this change makes it worth knowing.
pub fn plan(desired: &Desired, seen: &Observed, probes: &dyn Probes) -> Result<Plan> {
    let mut desired = desired.clone();
    let moved = desired.documents.cluster.iter_mut().map(|file| &mut file.value.control_plane_endpoint);
    moved
        .filter(|to| desired.terms.moves_endpoint && !to.is_empty())
        .for_each(|to| to.clone_from(&seen.stored.cluster.control_plane_endpoint));
    let Desired { documents, terms } = &desired;
    let rehearsal = if terms.as_kubeadm { Rehearsal::Never } else { terms.rehearsal };
    let mut plan = Plan { node: seen.node.name.clone(), covers_node: true, rehearsal, ..Plan::default() };
    let target = &Target::new(&desired, seen, probes, &mut plan)?;
    let mut planner = Planner {
        seen,
        probes,
        documents,
        terms,
        target,
        files: BTreeMap::new(),
        tokens: target.expected.tokens.clone(),
        ends_tokens: false,
        actions: Actions::default(),
        holds: Vec::new(),
        plan,
    };
    planner.list_settings();
    planner.refuse_unsafe_settings();
    planner.incoming_files();
    planner.merge_files()?;
    let flags = planner.kubelet_flags();
    planner.judge_patches_and_edits()?;
    planner.refuse_overridden_settings(&flags)?;
    let has_new_names = planner.certificate_names()?;
    planner.pods(has_new_names)?;
    planner.keys()?;
    planner.kubelet(&flags)?;
    planner.read_back_clients();
    planner.node_object(&flags);
    planner.rights()?;
    planner.backup();
    planner.renewals()?;
    planner.stored_config()?;
    planner.addons()?;
    let has_effect = planner.actions.has_effect() || !planner.plan.settings.is_empty();
    planner.record(&flags)?;
    planner.compare_referenced_files();

    let title = terms.version.as_ref().map_or("apply".to_owned(), |version| format!("upgrade to {version}"));
    let change = Change::new(title, planner.actions.in_order(terms, &planner.holds), &planner.holds);
    Ok(Plan { change: Change { only_records: !has_effect && !change.steps.is_empty(), ..change }, ..planner.plan })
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
        Err(Error::new(refusal::listing("this change is refused, so nothing was changed", &self.refusals)))
    }

    /// The same reason is given once.
    fn refuse(&mut self, rule: &Rule, message: impl Into<String>) {
        let new = refusal::new(rule, message);
        self.refusals.extend(self.refusals.iter().all(|known| known.message != new.message).then_some(new));
    }
}

/// A plan in the making. Each file of this module adds one part.
struct Planner<'a> {
    seen: &'a Observed,
    probes: &'a dyn Probes,
    documents: &'a Documents,
    terms: &'a Terms,
    target: &'a Target<'a>,
    /// Of the components that take part.
    files: BTreeMap<Component, edits::Wanted>,
    /// What is laid over the API server's Pod.
    tokens: Tokens,
    /// The user is ending tokens that Pods may hold.
    ends_tokens: bool,
    actions: Actions,
    /// What no undo may take back once data depends on it.
    holds: Vec<Hold>,
    plan: Plan,
}

impl Planner<'_> {
    /// `all` does not count, since these rules guard what runs.
    fn is_accepted(&self, rule: &Rule) -> bool {
        self.terms.ignored.iter().any(|name| name.eq_ignore_ascii_case(rule.name))
    }

    fn refuse_unless_ignored(&mut self, rule: &Rule, message: String) {
        if self.is_accepted(rule) || self.terms.as_kubeadm {
            self.plan.warnings.push(message);
        } else {
            self.plan.refuse(rule, format!("{message} (--ignore-preflight-errors {} goes on regardless)", rule.name));
        }
    }

    /// Sees that those whom the restarts could have cut off are still served.
    fn read_back_clients(&mut self) {
        if self.seen.node.is_control_plane() && !self.is_accepted(&CUTS_OFF_RUNNING) {
            let restarts_server = self.actions.restarts(Component::ApiServer);
            let exec = (restarts_server || self.actions.restarts(Component::Kubelet)).then_some(Clients::Exec);
            let tokens = (restarts_server && !self.ends_tokens).then_some(Clients::Tokens);
            self.actions.clients.extend(exec.into_iter().chain(tokens).map(|it| Action::ReadBack(Outcome::Served(it))));
        }
    }
}
