//! From an addon's live and wanted objects to the changes between them.

use kubewright_config::ClusterConfiguration;
use kubewright_model::journal::ObjectChange;
use kubewright_model::json::text;
use kubewright_model::settings::split_image;
use kubewright_model::{Error, Result};
use serde_json::Value;

use super::merge::merge;
use super::survey::{Owner, Survey, image, is_same};
use super::{Addon, corefile, marks};

/// Changes with kube-proxy's config, so that its Pods, which read that once, are replaced.
const CONFIG_HASH: &str = "kubewright.dev/config-hash";
const COREFILE: &str = "/data/Corefile";

/// What a command does to an addon, and what it tells the user about that.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Whether the addon is kubeadm's. If not, there are no changes and the first note says why.
    pub is_ours: bool,
    /// In the order to make them: the workload comes last.
    pub changes: Vec<ObjectChange>,
    /// What is left alone, and why.
    pub notes: Vec<String>,
    /// Hand edits that are lost.
    pub warnings: Vec<String>,
    /// Why the addon would not start after the changes.
    pub refusals: Vec<String>,
}

impl Outcome {
    /// Fails with every refusal, if there is one.
    pub fn require_safe(&self) -> Result<()> {
        match self.refusals.as_slice() {
            [] => Ok(()),
            refusals => Err(Error::new(format!("nothing was changed, because:\n  {}", refusals.join("\n  ")))),
        }
    }
}

impl Survey {
    /// Makes the difference between `previous` and `wanted`, and leaves every other live value as it is.
    pub fn update(&self, cluster: &ClusterConfiguration, previous: &[Value], wanted: &[Value]) -> Outcome {
        match self.owner(cluster) {
            Owner::Kubeadm => self.reconcile(previous, wanted, false),
            owner => self.left_to(&owner, !self.addon.is_disabled(cluster)),
        }
    }

    /// Gives `wanted` the repository that somebody set by hand, unless the config changes that too. Nodes may reach
    /// no other.
    pub fn keep_repository(&self, previous: &[Value], wanted: &mut [Value]) {
        let of = |objects: &[Value]| {
            objects.iter().find(|it| self.is_workload(it)).map(|it| image(self.addon, it).to_owned())
        };
        let (Some(live), Some(configured)) = (of(&self.parts), of(previous)) else { return };
        // kubeadm's former registry gets no new images.
        if live.is_empty() || live.starts_with("k8s.gcr.io/") {
            return;
        }
        for object in wanted {
            if let Some(Value::String(next)) = object.pointer_mut("/spec/template/spec/containers/0/image")
                && let Some(version) =
                    next.strip_prefix(repository(&configured)).filter(|rest| rest.starts_with([':', '@']))
            {
                *next = format!("{}{version}", repository(&live));
            }
        }
    }

    /// As [`Survey::update`], and the image becomes the wanted one whatever it was.
    pub fn upgrade(&self, cluster: &ClusterConfiguration, previous: &[Value], wanted: &[Value]) -> Outcome {
        let mut previous = previous.to_vec();
        for object in &mut previous {
            if let Some(Value::String(image)) = object.pointer_mut("/spec/template/spec/containers/0/image") {
                // No image has this tag, so the merge sees a change.
                *image = format!("{}:", repository(image));
            }
        }
        self.update(cluster, &previous, wanted)
    }

    /// Creates what is missing and lays `wanted` over the rest, unless the objects show another owner.
    pub fn install(&self, wanted: &[Value]) -> Outcome {
        self.claimant().map_or_else(|| self.reconcile(&[], wanted, true), |owner| self.left_to(&owner, false))
    }

    fn left_to(&self, owner: &Owner, stock_would_install: bool) -> Outcome {
        let addon = self.addon;
        let mut note = owner.left_alone(addon);
        if stock_would_install {
            note += &format!("; stock kubeadm would put its own there unless {} is true", addon.switch());
        }
        Outcome { notes: vec![note], ..Outcome::default() }
    }

    pub(crate) fn reconcile(&self, previous: &[Value], wanted: &[Value], installs: bool) -> Outcome {
        let mut outcome = Outcome { is_ours: true, ..Outcome::default() };
        let mut wanted: Vec<&Value> = wanted.iter().collect();
        wanted.sort_by_key(|object| self.is_workload(object));
        for wanted in wanted {
            let previous = previous.iter().find(|object| is_same(object, wanted));
            let Some(live) = self.parts.iter().find(|part| is_same(part, wanted)) else {
                if installs || previous.is_none() {
                    outcome.changes.push(ObjectChange::new(None, Some(wanted.clone())));
                }
                continue;
            };
            if let Some(mark) = marks::claim(live) {
                outcome.notes.push(format!("{}, so it is left to {}", mark.evidence, mark.manager));
                continue;
            }
            let (before, previous) = (without_server_fields(live), previous.unwrap_or(&Value::Null));
            let mut after = merge(&before, &without_server_fields(previous), &without_server_fields(wanted));
            keep_corefile(&before, previous, &mut after, &mut outcome);
            if self.is_workload(live) {
                self.finish_workload(&before, previous, &mut after, &mut outcome);
            }
            if after != before {
                // Where every Pod was down before, none says anything about the change.
                let awaits_pods = self.is_workload(live) && is_available(live);
                outcome.changes.push(ObjectChange { before: Some(before), after: Some(after), awaits_pods });
            }
        }
        self.fit_corefile(&mut outcome);
        outcome
    }

    /// Sees that the Corefile which CoreDNS is left with suits the image which it is left with.
    fn fit_corefile(&self, outcome: &mut Outcome) {
        let Some(map) = self.parts.iter().find(|part| !text(part, COREFILE).is_empty()) else { return };
        let old = self.workload().map_or("", |workload| image(self.addon, workload));
        let changed = outcome.changes.iter().map(ObjectChange::object).find(|object| self.is_workload(object));
        let new = changed.map_or(old, |workload| image(self.addon, workload)).to_owned();
        let planned = outcome.changes.iter().position(|change| is_same(change.object(), map));
        let before = without_server_fields(map);
        let mut after = planned.and_then(|at| outcome.changes.remove(at).after).unwrap_or_else(|| before.clone());
        // A new default may ask for more than an image that the config holds back can give.
        if !corefile::fit(text(&after, COREFILE), &new, true).obstacles.is_empty() {
            after["data"]["Corefile"] = text(map, COREFILE).into();
        }
        if old != new {
            let fitted = corefile::fit(text(&after, COREFILE), &new, marks::claim(map).is_none());
            after["data"]["Corefile"] = fitted.text.into();
            outcome.notes.extend(fitted.edits);
            outcome.refusals.extend(fitted.obstacles);
        }
        if after != before {
            outcome.changes.insert(0, ObjectChange::new(Some(before), Some(after)));
        }
    }

    fn finish_workload(&self, before: &Value, previous: &Value, after: &mut Value, outcome: &mut Outcome) {
        let addon = self.addon;
        if let Some(replicas) = before.pointer("/spec/replicas").filter(|_| previous.is_null()) {
            after["spec"]["replicas"] = replicas.clone();
        }
        let [live, configured, next] = [before, previous, after].map(|workload| image(addon, workload));
        if live != next && ![configured, next].map(repository).contains(&repository(live)) {
            outcome.warnings.push(format!(
                "{addon} runs {live}, which the config does not name, and gets {next}; to keep your own, set the \
                 image in the ClusterConfiguration or run `kubewright addon hand-over {}`",
                addon.name()
            ));
        }
        let config = outcome.changes.iter().map(ObjectChange::object).find(|object| object["kind"] == "ConfigMap");
        let rolls_anyway = before["spec"]["template"] != after["spec"]["template"];
        if let Some(config) = config.filter(|_| addon == Addon::KubeProxy && !rolls_anyway) {
            let hash = kubewright_pki::digest(config["data"].to_string().as_bytes());
            after["spec"]["template"]["metadata"]["annotations"][CONFIG_HASH] = hash.into();
        }
    }

    fn is_workload(&self, object: &Value) -> bool {
        object["kind"] == super::workload_kind(self.addon).name
    }
}

/// A Corefile is replaced only while it is still the default that was put there.
fn keep_corefile(before: &Value, previous: &Value, after: &mut Value, outcome: &mut Outcome) {
    let live = text(before, COREFILE);
    if let Some(next) = after.pointer_mut(COREFILE)
        && !live.is_empty()
        && *next != live
        && live.trim() != text(previous, COREFILE).trim()
    {
        *next = live.into();
        outcome.notes.push("The Corefile differs from the default, so it is kept".to_owned());
    }
}

fn is_available(workload: &Value) -> bool {
    let count = |field: &str| workload["status"][field].as_u64().unwrap_or_default();
    count("availableReplicas") + count("numberAvailable") > 0
}

/// An image's name without its tag or digest.
fn repository(image: &str) -> &str {
    split_image(image).0
}

pub(crate) fn without_server_fields(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
            metadata.remove(field);
        }
    }
    object
}
