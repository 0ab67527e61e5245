//! The StorageClasses and volumes of a running cluster that nothing serves, now or after an upgrade.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use kubewright_catalog::{Release, ServedBy, VolumePlugin};
use kubewright_config::Arg;
use kubewright_model::objects::{Kind, Objects};
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const STORAGE: &str = "storage.k8s.io/v1";
/// A cluster may have thousands of volumes of one plugin.
const NAMES_SHOWN: usize = 5;

/// The objects of one plugin, and why they do not work. It displays as the cause, the effect and the way out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The `check` rule that explains it.
    pub rule: Cow<'static, str>,
    /// Such as `kubernetes.io/rbd`.
    pub plugin: Cow<'static, str>,
    /// Every one of them, such as `StorageClass/fast`.
    pub objects: Vec<String>,
    pub message: String,
    pub help: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}; {}", self.message, self.help)
    }
}

/// Asks the cluster. With a `target`, it also reports what an upgrade to that release would break.
pub fn survey(api: &dyn Objects, stored: &Stored, target: Option<Release>) -> Result<Vec<Problem>> {
    let list =
        |version, kind| api.list(Kind::new(version, kind), "", "", "").context(format!("cannot list each {kind}"));
    let objects = [list(STORAGE, "StorageClass")?, list("v1", "PersistentVolume")?].concat();
    if !objects.iter().any(|object| VolumePlugin::all().any(|plugin| uses(object, &plugin))) {
        return Ok(Vec::new());
    }
    let drivers = installed_drivers(&list(STORAGE, "CSIDriver")?, &list(STORAGE, "CSINode")?);
    Ok(judge(&objects, &drivers, &stored.cluster.controller_manager.extra_args, stored.release, target))
}

/// A driver need not have a CSIDriver object, but then it is registered on some node.
fn installed_drivers(drivers: &[Value], nodes: &[Value]) -> HashSet<String> {
    let on_nodes = nodes.iter().filter_map(|node| node["spec"]["drivers"].as_array()).flatten();
    let named = drivers.iter().map(|driver| &driver["metadata"]).chain(on_nodes);
    named.filter_map(|item| item["name"].as_str()).map(String::from).collect()
}

fn uses(object: &Value, plugin: &VolumePlugin) -> bool {
    object["provisioner"] == plugin.name || object["spec"][plugin.field].is_object()
}

fn judge(
    objects: &[Value],
    drivers: &HashSet<String>,
    flags: &[Arg],
    now: Release,
    target: Option<Release>,
) -> Vec<Problem> {
    let gates = || flags.iter().filter(|flag| flag.name == "feature-gates").map(|flag| flag.value.as_str());
    let problem = |plugin: VolumePlugin| {
        let name =
            |object: &Value| Some(format!("{}/{}", object["kind"].as_str()?, object["metadata"]["name"].as_str()?));
        let objects: Vec<_> = objects.iter().filter(|object| uses(object, &plugin)).filter_map(name).collect();
        let fault_at = |release| match plugin.served_by(release, |gate| kubewright_catalog::gate_setting(gates(), gate))
        {
            ServedBy::Dead(since) => Some((
                "storage-plugin-removed",
                format!("is removed from {since} on"),
                format!("move to {}", plugin.successor()),
            )),
            ServedBy::Redirected(driver) if !drivers.contains(driver) => {
                let why = format!("is redirected to the CSI driver {driver}, which is not installed");
                Some(("storage-plugin-redirected", why, format!("install {driver}")))
            }
            _ => None,
        };
        let ((rule, why, help), effect, when) = match fault_at(now) {
            _ if objects.is_empty() => return None,
            Some(fault) => (fault, "cannot work".to_owned(), ""),
            None => (fault_at(target?)?, format!("will stop working at {}", target?.minor()), " before you upgrade"),
        };
        let message = format!("{} {effect}: {} {why}", shortlist(&objects), plugin.name);
        Some(Problem { rule: rule.into(), plugin: plugin.name.into(), objects, message, help: help + when })
    };
    VolumePlugin::all().filter_map(problem).collect()
}

fn shortlist(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor};
    use serde_json::json;

    use super::*;

    fn class(provisioner: &str) -> Value {
        json!({"kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": provisioner})
    }

    fn problems(
        objects: &[Value],
        drivers: &HashSet<String>,
        gates: &str,
        now: u16,
        target: Option<u16>,
    ) -> Vec<String> {
        let release = |minor| Catalog::embedded().release(Minor(minor));
        let found = judge(objects, drivers, &[Arg::new("feature-gates", gates)], release(now), target.map(release));
        found.iter().map(Problem::to_string).collect()
    }

    #[test]
    fn a_plugin_that_the_target_drops_is_reported_only_for_the_upgrade() {
        let volume = |number| json!({"kind": "PersistentVolume", "metadata": {"name": format!("{number}")}, "spec": {"rbd": {}}});
        let objects: Vec<_> =
            [class("kubernetes.io/rbd"), class("rbd.csi.ceph.com")].into_iter().chain((1..=6).map(volume)).collect();
        let at = |now, target| problems(&objects, &HashSet::new(), "", now, target).concat();
        assert_eq!(at(30, None), "");
        assert_eq!(
            at(30, Some(31)),
            "StorageClass/fast, PersistentVolume/1, PersistentVolume/2, PersistentVolume/3, PersistentVolume/4 and 2 \
             more will stop working at 1.31: kubernetes.io/rbd is removed from 1.31 on; move to the CSI driver \
             rbd.csi.ceph.com before you upgrade"
        );
        assert!(at(31, Some(32)).contains("cannot work"));
    }

    #[test]
    fn a_redirected_plugin_needs_its_driver_unless_its_gate_is_off() {
        let (objects, name) = ([class("kubernetes.io/portworx-volume")], json!({"name": "pxd.portworx.com"}));
        let count = |drivers: HashSet<_>, gates, target| problems(&objects, &drivers, gates, 32, target).len();
        assert_eq!(count(HashSet::new(), "", None), 1);
        assert_eq!(count(installed_drivers(&[json!({"metadata": name})], &[]), "", None), 0);
        assert_eq!(count(installed_drivers(&[], &[json!({"spec": {"drivers": [name]}})]), "", None), 0);
        assert_eq!([None, Some(33)].map(|target| count(HashSet::new(), "CSIMigrationPortworx=false", target)), [0, 1]);
    }
}
