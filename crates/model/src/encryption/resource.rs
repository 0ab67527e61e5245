//! Which resource a key of etcd holds, named as an EncryptionConfiguration would name it.

/// Built-in resources are stored under their name alone. These are not in the core group.
const GROUPS: [(&str, &[&str]); 16] = [
    (
        "admissionregistration.k8s.io",
        &[
            "mutatingadmissionpolicies",
            "mutatingadmissionpolicybindings",
            "mutatingwebhookconfigurations",
            "validatingadmissionpolicies",
            "validatingadmissionpolicybindings",
            "validatingwebhookconfigurations",
        ],
    ),
    ("apps", &["controllerrevisions", "daemonsets", "deployments", "replicasets", "statefulsets"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("batch", &["cronjobs", "jobs"]),
    ("certificates.k8s.io", &["certificatesigningrequests", "clustertrustbundles", "podcertificaterequests"]),
    ("coordination.k8s.io", &["leasecandidates", "leases"]),
    ("discovery.k8s.io", &["endpointslices"]),
    ("flowcontrol.apiserver.k8s.io", &["flowschemas", "prioritylevelconfigurations"]),
    ("internal.apiserver.k8s.io", &["storageversions"]),
    ("networking.k8s.io", &["ingressclasses", "ingresses", "ipaddresses", "networkpolicies", "servicecidrs"]),
    ("node.k8s.io", &["runtimeclasses"]),
    ("policy", &["poddisruptionbudgets"]),
    ("rbac.authorization.k8s.io", &["clusterrolebindings", "clusterroles", "rolebindings", "roles"]),
    (
        "resource.k8s.io",
        &["deviceclasses", "devicetaintrules", "resourceclaims", "resourceclaimtemplates", "resourceslices"],
    ),
    ("scheduling.k8s.io", &["priorityclasses", "workloads"]),
    (
        "storage.k8s.io",
        &[
            "csidrivers",
            "csinodes",
            "csistoragecapacities",
            "storageclasses",
            "volumeattachments",
            "volumeattributesclasses",
        ],
    ),
];

/// Such as `secrets` or `widgets.example.com`. `key` starts after the API server's prefix.
pub fn resource_of(key: &str) -> String {
    let mut parts = key.split('/');
    let name = match (parts.next().unwrap_or_default(), parts.next().unwrap_or_default()) {
        (group, name) if group.contains('.') => return format!("{name}.{group}"),
        ("services", "endpoints") => "endpoints",
        ("ranges", "servicenodeports") => "servicenodeportallocations",
        ("ranges", _) => "serviceipallocations",
        ("masterleases" | "peerserverleases", _) => "apiserveripinfo",
        ("minions", _) => "nodes",
        ("controllers", _) => "replicationcontrollers",
        ("ingress", _) => "ingresses",
        (name, _) => name,
    };
    let group = GROUPS.iter().find(|(_, names)| names.contains(&name));
    group.map_or_else(|| name.to_owned(), |(group, _)| format!("{name}.{group}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_named_as_configs_name_them() {
        for (key, resource) in [
            ("secrets/default/a.b", "secrets"),
            ("example.com/gadgets/default/a", "gadgets.example.com"),
            ("deployments/default/a", "deployments.apps"),
            ("ingress/default/a", "ingresses.networking.k8s.io"),
            ("services/specs/default/a", "services"),
            ("services/endpoints/default/a", "endpoints"),
            ("minions/a", "nodes"),
        ] {
            assert_eq!(resource_of(key), resource);
        }
    }
}
