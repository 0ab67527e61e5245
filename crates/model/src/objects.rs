//! The objects of a cluster, for those who only read them.

use serde_json::Value;

/// The namespace of every stored config.
pub const NAMESPACE: &str = kubewright_render::objects::SYSTEM_NAMESPACE;

/// An API server that is only asked. An empty namespace stands for none, or for all.
pub trait Objects {
    /// `None` if there is no such object.
    fn get(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Option<Value>, Unanswered>;
    /// Those that both selectors match. An empty one matches all.
    fn list(&self, kind: Kind<'_>, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Value>, Unanswered>;

    /// The live object with the kind, namespace and name of `object`.
    fn counterpart(&self, object: &Value) -> Result<Option<Value>, Unanswered> {
        let unnamed = |error: Untyped| Unanswered { reason: error.to_string(), is_forbidden: false };
        let (kind, namespace, name) = Kind::locate(object).map_err(unnamed)?;
        self.get(kind, namespace, name)
    }
}

/// Why an API server gave no object.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Unanswered {
    pub reason: String,
    /// The user may not ask this.
    pub is_forbidden: bool,
}

/// JSON that is no Kubernetes object.
#[derive(Debug, thiserror::Error)]
#[error("an object lacks its apiVersion or kind")]
pub struct Untyped;

/// A kind of object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind<'a> {
    pub api_version: &'a str,
    pub name: &'a str,
}

impl<'a> Kind<'a> {
    pub const CLUSTER_ROLE_BINDING: Self = Self::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const DAEMON_SET: Self = Self::new("apps/v1", "DaemonSet");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const ENDPOINT_SLICE: Self = Self::new("discovery.k8s.io/v1", "EndpointSlice");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const NODE: Self = Self::new("v1", "Node");
    pub const POD: Self = Self::new("v1", "Pod");
    pub const SECRET: Self = Self::new("v1", "Secret");

    /// The kind with this `apiVersion` and `kind`.
    pub const fn new(api_version: &'a str, name: &'a str) -> Self {
        Self { api_version, name }
    }

    /// An object's kind, namespace and name. The namespace is empty if it has none.
    pub fn locate(object: &'a Value) -> Result<(Self, &'a str, &'a str), Untyped> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let kind = Self::new(text("/apiVersion"), text("/kind"));
        if kind.api_version.is_empty() || kind.name.is_empty() {
            return Err(Untyped);
        }
        Ok((kind, text("/metadata/namespace"), text("/metadata/name")))
    }
}
