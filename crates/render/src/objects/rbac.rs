//! The roles and bindings that let nodes join and administrators work.

use kubewright_config::DEFAULT_TOKEN_GROUP as TOKEN_GROUP;
use serde_json::{Value, json};

use super::{CLUSTER_INFO, KUBEADM_CERTS, KUBEADM_CONFIG, KUBELET_CONFIG, PUBLIC_NAMESPACE, SYSTEM_NAMESPACE};
use crate::credentials::{ADMINS_GROUP, KUBELET_CLIENT_USER};

const NODES_GROUP: &str = "system:nodes";
const API_GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// Gives `admin.conf` its rights. Until it exists only `super-admin.conf` can create it.
pub fn cluster_admins() -> Value {
    cluster_binding(ADMINS_GROUP, "cluster-admin", group(ADMINS_GROUP))
}

/// Lets the API server reach kubelets. Needed wherever its certificate has no group, and harmless elsewhere.
pub fn kubelet_client() -> Value {
    cluster_binding("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", user(KUBELET_CLIENT_USER))
}

/// Lets a token holder see nodes and get a kubelet certificate, and a kubelet renew it.
pub fn bootstrap_tokens() -> Vec<Value> {
    let requests = "system:certificates.k8s.io:certificatesigningrequests";
    vec![
        cluster_role("kubeadm:get-nodes", json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}])),
        cluster_binding("kubeadm:get-nodes", "kubeadm:get-nodes", group(TOKEN_GROUP)),
        cluster_binding("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", group(TOKEN_GROUP)),
        cluster_binding("kubeadm:node-autoapprove-bootstrap", &format!("{requests}:nodeclient"), group(TOKEN_GROUP)),
        cluster_binding(
            "kubeadm:node-autoapprove-certificate-rotation",
            &format!("{requests}:selfnodeclient"),
            group(NODES_GROUP),
        ),
    ]
}

/// Lets nodes read `kubeadm-config`.
pub(super) fn kubeadm_config() -> Vec<Value> {
    let readers = [group(TOKEN_GROUP), group(NODES_GROUP)];
    read_access("kubeadm:nodes-kubeadm-config", SYSTEM_NAMESPACE, "configmaps", KUBEADM_CONFIG, &readers)
}

/// Lets nodes read `kubelet-config`.
pub(super) fn kubelet_config() -> Vec<Value> {
    let readers = [group(NODES_GROUP), group(TOKEN_GROUP)];
    read_access("kubeadm:kubelet-config", SYSTEM_NAMESPACE, "configmaps", KUBELET_CONFIG, &readers)
}

/// Lets a token holder read the encrypted `kubeadm-certs`.
pub fn kubeadm_certs() -> Vec<Value> {
    read_access("kubeadm:kubeadm-certs", SYSTEM_NAMESPACE, "secrets", KUBEADM_CERTS, &[group(TOKEN_GROUP)])
}

/// Lets anyone read `cluster-info`.
pub fn cluster_info() -> Vec<Value> {
    let readers = [user("system:anonymous")];
    read_access("kubeadm:bootstrap-signer-clusterinfo", PUBLIC_NAMESPACE, "configmaps", CLUSTER_INFO, &readers)
}

pub(super) fn group(name: &str) -> Value {
    json!({"kind": "Group", "name": name})
}

fn user(name: &str) -> Value {
    json!({"kind": "User", "name": name})
}

pub(super) fn service_account(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}})
}

pub(super) fn service_account_subject(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "name": name, "namespace": SYSTEM_NAMESPACE})
}

pub(super) fn cluster_role(name: &str, rules: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
}

pub(super) fn cluster_binding(name: &str, role: &str, subject: Value) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": API_GROUP, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    })
}

/// A Role that can get one object, and its binding.
pub(super) fn read_access(name: &str, namespace: &str, resource: &str, object: &str, readers: &[Value]) -> Vec<Value> {
    let metadata = json!({"name": name, "namespace": namespace});
    vec![
        json!({
            "apiVersion": API_VERSION,
            "kind": "Role",
            "metadata": metadata,
            "rules": [{"apiGroups": [""], "resourceNames": [object], "resources": [resource], "verbs": ["get"]}],
        }),
        json!({
            "apiVersion": API_VERSION,
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": API_GROUP, "kind": "Role", "name": name},
            "subjects": readers,
        }),
    ]
}
