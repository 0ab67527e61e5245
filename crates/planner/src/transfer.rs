//! `addon hand-over` and `addon take-back`: the only ways in which an addon changes its owner.

use kubewright_model::journal::{Action, Change, ObjectChange};
use kubewright_model::objects::Objects;
use kubewright_model::observed::Observed;
use kubewright_model::stored::ConfigMapKey;
use kubewright_model::{Context, Error, Result};
use serde_json::Value;

use crate::addons::changes::without_server_fields;
use crate::addons::survey::{HANDED_OVER, Owner, Survey, is_same};
use crate::addons::{Addon, Outcome, marks};
use crate::plan::Plan;

/// Either of the two.
pub type Planner = fn(&Observed, &dyn Objects, Addon) -> Result<Plan>;

/// Plans to leave an addon to the user. It goes on running.
pub fn hand_over(seen: &Observed, objects: &dyn Objects, addon: Addon) -> Result<Plan> {
    let survey = Survey::read(objects, addon, &addon.objects(&seen.shared())?)?;
    let mut changes = Vec::from_iter(switch(seen, objects, addon, true)?);
    if let Some(workload) = survey.workload().filter(|_| survey.claimant().is_none()) {
        let mut after = without_server_fields(workload);
        after["metadata"]["annotations"][HANDED_OVER] = "true".into();
        changes.push(change(Some(workload), Some(after)));
    }
    Ok(plan(seen, format!("hand over {addon}"), changes))
}

/// Plans to make an addon kubeadm's, whoever has it now.
pub fn take_back(seen: &Observed, objects: &dyn Objects, addon: Addon) -> Result<Plan> {
    let wanted = addon.objects(&seen.patched()?)?;
    let survey = Survey::read(objects, addon, &wanted)?;
    if let Some(rival) = survey.rivals.first() {
        let message = format!("{} does the job of {addon}, so nothing was changed", marks::describe(rival));
        return Err(Error::with_help(message, "remove it with the tool that made it, and run this again"));
    }
    let outcome = survey.reclaim(&wanted);
    outcome.require_safe()?;
    let Outcome { changes, mut warnings, notes, .. } = outcome;
    if let Some(Owner::Other(mark)) = survey.claimant() {
        warnings
            .push(format!("{}: unless {} has let go, it will overwrite {addon} again", mark.evidence, mark.manager));
    }
    if addon == Addon::KubeProxy && seen.stored.kube_proxy.is_none() {
        warnings.push("the cluster stores no KubeProxyConfiguration, so kube-proxy gets the defaults".to_owned());
    }
    let changes = changes.into_iter().chain(switch(seen, objects, addon, false)?).collect();
    Ok(Plan { warnings, notes, ..plan(seen, format!("take back {addon}"), changes) })
}

impl Survey {
    /// The changes that strip other tools' marks and install the addon, and what the user should know of them.
    pub(crate) fn reclaim(&self, wanted: &[Value]) -> Outcome {
        let (mut changes, mut warnings, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for live in &self.parts {
            let new = wanted.iter().find(|object| is_same(object, live)).unwrap_or(live);
            let is_workload = Some(live) == self.workload();
            // Neither a selector nor a binding's role can be edited, and nothing but a new workload has a new author.
            if live["roleRef"] != new["roleRef"]
                || is_workload && (live["spec"]["selector"] != new["spec"]["selector"] || marks::author(live).is_some())
            {
                warnings.push(format!(
                    "{} is deleted and made again, which interrupts {}",
                    marks::describe(live),
                    self.addon
                ));
                changes.push(change(Some(live), None));
                continue;
            }
            let mut part = marks::unclaimed(live);
            if let Some(Value::Object(annotations)) = part.pointer_mut("/metadata/annotations") {
                annotations.remove(HANDED_OVER);
            }
            // A Service's selector would otherwise keep the other tool's labels beside kubeadm's.
            if let Some(selector) = part.pointer_mut("/spec/selector") {
                selector.clone_from(&new["spec"]["selector"]);
            }
            changes.extend((part != *live).then(|| change(Some(live), Some(without_server_fields(&part)))));
            parts.push(part);
        }
        let outcome = Self { parts, ..self.clone() }.reconcile(&[], wanted, true);
        changes.extend(outcome.changes.into_iter().map(|change| ObjectChange { awaits_pods: false, ..change }));
        Outcome { changes, warnings, ..outcome }
    }
}

/// The change of `kubeadm-config` that sets the addon's `disabled`, if that makes a difference at this release.
fn switch(seen: &Observed, objects: &dyn Objects, addon: Addon, disabled: bool) -> Result<Option<ObjectChange>> {
    let mut renderer = seen.shared();
    match addon {
        Addon::CoreDns => renderer.cluster.value.dns.disabled = disabled,
        Addon::KubeProxy => renderer.cluster.value.proxy.disabled = disabled,
    }
    if renderer.cluster_config() == seen.shared().cluster_config() {
        return Ok(None);
    }
    let live =
        ConfigMapKey::CLUSTER.get(objects).context("cannot read kubeadm-config")?.context("kubeadm-config has gone")?;
    let mut after = without_server_fields(&live);
    after["data"][ConfigMapKey::CLUSTER.key] =
        kubewright_yaml::to_yaml(&renderer.cluster_config()).context("cannot write the config")?.into();
    Ok(Some(change(Some(&live), Some(after))))
}

fn change(live: Option<&Value>, after: Option<Value>) -> ObjectChange {
    ObjectChange::new(live.map(without_server_fields), after)
}

fn plan(seen: &Observed, title: String, changes: Vec<ObjectChange>) -> Plan {
    let change = Change::new(title, changes.into_iter().map(Action::Object), &[]);
    Plan { node: seen.node.name.clone(), change, ..Plan::default() }
}
