//! The labels and node affinity that tie a volume to its zones.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::gce::region_of;
use crate::volume::CSI_DRIVER;

/// A label's value cannot hold a comma, so a regional disk's zones are joined by this.
const ZONE_SEPARATOR: &str = "__";
/// The key by which the CSI driver states a zone in node affinity.
const CSI_ZONE: &str = "topology.gke.io/zone";

/// A pair of label keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keys {
    pub zone: &'static str,
    pub region: &'static str,
}

pub const STABLE: Keys = Keys { zone: "topology.kubernetes.io/zone", region: "topology.kubernetes.io/region" };
pub const BETA: Keys =
    Keys { zone: "failure-domain.beta.kubernetes.io/zone", region: "failure-domain.beta.kubernetes.io/region" };

/// Where a disk is, and the keys to say so with.
#[derive(Debug, PartialEq)]
pub struct Topology {
    pub keys: Keys,
    pub zones: BTreeSet<String>,
    pub region: String,
}

impl Topology {
    /// `None` without a zone whose name gives a region.
    pub fn of(zones: BTreeSet<String>) -> Option<Self> {
        let region = region_of(zones.first()?)?.to_owned();
        Some(Self { keys: STABLE, zones, region })
    }

    pub fn zone_label(&self) -> String {
        Vec::from_iter(self.zones.iter().map(String::as_str)).join(ZONE_SEPARATOR)
    }

    /// The JSON Patch operations that `volume` still needs.
    pub fn patch(&self, volume: &Value) -> Vec<Value> {
        let mut operations = Vec::new();
        let mut labels = volume["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.insert(self.keys.zone.into(), self.zone_label().into());
        labels.insert(self.keys.region.into(), self.region.clone().into());
        if !volume["metadata"].is_object() {
            operations.push(json!({"op": "add", "path": "/metadata", "value": {"labels": labels}}));
        } else if volume["metadata"]["labels"].as_object() != Some(&labels) {
            operations.push(json!({"op": "add", "path": "/metadata/labels", "value": labels}));
        }
        // The author's own choice of zones stands.
        let own_keys = [self.keys.zone, self.keys.region, CSI_ZONE];
        if !requirements(volume).any(|requirement| own_keys.iter().any(|key| requirement["key"] == *key)) {
            operations.push(json!({"op": "add", "path": "/spec/nodeAffinity", "value": self.affinity(volume)}));
        }
        operations
    }

    /// A warning if the volume's own affinity sends pods to a zone that cannot attach the disk.
    pub fn conflict(&self, volume: &Value) -> Option<String> {
        let wrong = affinity_zones(volume).into_iter().find(|zone| !self.zones.contains(zone))?;
        Some(format!("nodeAffinity allows zone {wrong}, but the disk is in {}", self.zone_label()))
    }

    /// The CSI driver puts its own key on each node that it serves. The others need a cloud controller manager.
    fn requirements_for(&self, volume: &Value) -> Vec<Value> {
        let zones = |key| json!({"key": key, "operator": "In", "values": self.zones});
        if volume["spec"]["csi"]["driver"] == CSI_DRIVER {
            return vec![zones(CSI_ZONE)];
        }
        vec![zones(self.keys.zone), json!({"key": self.keys.region, "operator": "In", "values": [self.region]})]
    }

    /// Terms are alternatives, so each needs the requirements.
    fn affinity(&self, volume: &Value) -> Value {
        let mut terms: Vec<_> = terms(volume).filter_map(Value::as_object).cloned().collect();
        if terms.is_empty() {
            terms.push(Default::default());
        }
        for term in &mut terms {
            let mut expressions = term.get("matchExpressions").and_then(Value::as_array).cloned().unwrap_or_default();
            expressions.extend(self.requirements_for(volume));
            term.insert("matchExpressions".into(), expressions.into());
        }
        json!({"required": {"nodeSelectorTerms": terms}})
    }
}

/// The zones of a zone label.
pub fn split_zones(label: &str) -> BTreeSet<String> {
    label.split(ZONE_SEPARATOR).map(str::trim).filter(|zone| !zone.is_empty()).map(String::from).collect()
}

/// The zones that a volume's node affinity names.
pub fn affinity_zones(volume: &Value) -> BTreeSet<String> {
    requirements(volume)
        .filter(|requirement| requirement["operator"] == "In")
        .filter(|requirement| [STABLE.zone, BETA.zone, CSI_ZONE].iter().any(|key| requirement["key"] == *key))
        .flat_map(|requirement| items(&requirement["values"]))
        .filter_map(|zone| zone.as_str().map(String::from))
        .collect()
}

fn terms(volume: &Value) -> impl Iterator<Item = &Value> {
    items(&volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"])
}

fn requirements(volume: &Value) -> impl Iterator<Item = &Value> {
    terms(volume).flat_map(|term| items(&term["matchExpressions"]))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
