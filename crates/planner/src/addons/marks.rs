//! The traces by which another tool's objects are known.

use kubewright_model::json::{items, text};
use serde_json::Value;

/// The label whose value is the manager's name.
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Label and annotation keys, by their start, and the tool that sets them. A tool that drives another comes first:
/// Flux's releases carry Helm's marks too.
const KEYS: [(&str, &str); 15] = [
    ("kustomize.toolkit.fluxcd.io/", "Flux"),
    ("helm.toolkit.fluxcd.io/", "Flux"),
    ("argocd.argoproj.io/", "Argo CD"),
    ("objectset.rio.cattle.io/", "Rancher"),
    ("meta.helm.sh/", "Helm"),
    ("helm.sh/chart", "Helm"),
    ("kapp.k14s.io/", "kapp"),
    ("configsync.gke.io/", "Config Sync"),
    ("addon.kops.k8s.io/", "kOps"),
    ("kubeone.io/addon", "KubeOne"),
    ("addonmanager.kubernetes.io/", "an addon manager"),
    ("applyset.kubernetes.io/part-of", "an ApplySet"),
    (MANAGED_BY, ""),
    ("heritage", ""),
    // Argo CD 2 tracks its objects by this label alone.
    ("app.kubernetes.io/instance", "Argo CD or a similar tool"),
];

/// Another manager of an object, and how that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    /// Such as `Helm`.
    pub manager: String,
    /// Such as `Deployment kube-system/coredns has the label helm.sh/chart`.
    pub evidence: String,
}

impl Mark {
    pub(crate) fn on(object: &Value, manager: &str, trace: &str) -> Self {
        Self { manager: manager.to_owned(), evidence: format!("{} {trace}", describe(object)) }
    }
}

/// Such as `Deployment kube-system/coredns`.
pub(crate) fn describe(object: &Value) -> String {
    let (kind, name) = (text(object, "/kind"), text(object, "/metadata/name"));
    match text(object, "/metadata/namespace") {
        "" => format!("{kind} {name}"),
        namespace => format!("{kind} {namespace}/{name}"),
    }
}

/// A label, annotation or owner reference by which another tool claims the object.
pub(crate) fn claim(object: &Value) -> Option<Mark> {
    let by_key = KEYS.iter().find_map(|(start, tool)| {
        [("labels", "label"), ("annotations", "annotation")].into_iter().find_map(|(field, word)| {
            let (key, value) = object["metadata"][field].as_object()?.iter().find(|(key, _)| key.starts_with(start))?;
            let manager = if tool.is_empty() { value.as_str()? } else { tool };
            (!is_us(manager)).then(|| Mark::on(object, manager, &format!("has the {word} {key}")))
        })
    });
    by_key.or_else(|| {
        let owner = items(object, "/metadata/ownerReferences").first()?;
        let manager = format!("{} {}", text(owner, "/kind"), text(owner, "/name"));
        Some(Mark::on(object, &manager, "has an owner reference"))
    })
}

/// Whoever else wrote a workload whole. Its selector cannot be edited, so owning that field tells a creator, or a
/// server-side applier, from someone who only changed a limit or the replica count.
pub(crate) fn author(workload: &Value) -> Option<Mark> {
    let authors = items(workload, "/metadata/managedFields").iter().filter(|entry| {
        entry.pointer("/fieldsV1/f:spec/f:selector").is_some() && text(entry, "/manager") != "before-first-apply"
    });
    let other = authors.map(|entry| text(entry, "/manager")).find(|manager| !is_us(manager))?;
    Some(Mark::on(workload, other, "was written by that client, not by kubeadm or kubewright"))
}

/// The object without any other tool's claim.
pub(crate) fn unclaimed(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("ownerReferences");
        for field in ["labels", "annotations"] {
            if let Some(Value::Object(map)) = metadata.get_mut(field) {
                map.retain(|key, _| !KEYS.iter().any(|(start, _)| key.starts_with(start)));
            }
        }
    }
    object
}

/// A client is named after its file, which may be `kubeadm-1.33`.
fn is_us(manager: &str) -> bool {
    manager.starts_with("kubeadm") || manager.starts_with("kubewright")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_tool_is_known_by_its_marks_and_loses_them_when_unclaimed() {
        for (metadata, manager) in [
            (json!({"labels": {MANAGED_BY: "Helm"}}), Some("Helm")),
            (json!({"labels": {MANAGED_BY: "pulumi"}}), Some("pulumi")),
            (json!({"annotations": {"meta.helm.sh/release-name": "dns"}}), Some("Helm")),
            (json!({"labels": {MANAGED_BY: "Helm", "helm.toolkit.fluxcd.io/name": "dns"}}), Some("Flux")),
            (json!({"annotations": {"argocd.argoproj.io/tracking-id": "x"}}), Some("Argo CD")),
            (json!({"ownerReferences": [{"kind": "DNS", "name": "default"}]}), Some("DNS default")),
            (json!({"labels": {MANAGED_BY: "kubeadm", "k8s-app": "kube-dns", "team": "a"}}), None),
            (json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}), None),
        ] {
            let object = json!({"kind": "Deployment", "metadata": metadata});
            assert_eq!(claim(&object).map(|mark| mark.manager).as_deref(), manager, "{object}");
            assert_eq!(claim(&unclaimed(&object)), None, "{object}");
        }
    }

    #[test]
    fn an_edit_does_not_make_an_author() {
        let entry = |manager, field: &str| json!({"manager": manager, "fieldsV1": {"f:spec": {field: {}}}});
        let workload = |entries| json!({"metadata": {"managedFields": entries}});
        assert_eq!(author(&workload([entry("kubeadm", "f:selector"), entry("kubectl-edit", "f:replicas")])), None);
        let shared = workload([entry("kubeadm", "f:selector"), entry("Terraform", "f:selector")]);
        assert_eq!(author(&shared).unwrap().manager, "Terraform");
    }
}
