//! Kinds of object, and their URLs.

use std::fmt::Write;

use serde_json::Value;

use super::{Error, Result};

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
    pub fn locate(object: &'a Value) -> Result<(Self, &'a str, &'a str)> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let kind = Self::new(text("/apiVersion"), text("/kind"));
        if kind.api_version.is_empty() || kind.name.is_empty() {
            return Err(Error::Malformed("an object lacks its apiVersion or kind".to_owned()));
        }
        Ok((kind, text("/metadata/namespace"), text("/metadata/name")))
    }

    pub(super) fn collection(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural())
    }

    pub(super) fn object(self, namespace: &str, name: &str) -> Result<String> {
        // Such a name would address the whole collection, and a delete would empty it.
        if matches!(name, "" | "." | "..") || name.contains('/') {
            return Err(Error::Malformed(format!("{name:?} cannot be the name of a {}", self.name)));
        }
        Ok(format!("{}/{}", self.collection(namespace), escape(name)))
    }

    /// This rule holds for every kind that is built into Kubernetes.
    fn plural(self) -> String {
        let name = self.name.to_lowercase();
        match name.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if name == "endpoints" => name,
            None if name.ends_with('s') => name + "es",
            None => name + "s",
        }
    }
}

pub(super) fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._:".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_follow_from_kinds() {
        assert_eq!(Kind::POD.object("a", "b?c").unwrap(), "/api/v1/namespaces/a/pods/b%3Fc");
        assert_eq!(Kind::new("g/v1", "StorageClass").collection(""), "/apis/g/v1/storageclasses");
        assert_eq!(Kind::new("g/v1", "NetworkPolicy").collection(""), "/apis/g/v1/networkpolicies");
    }

    #[test]
    fn no_name_addresses_a_collection() {
        assert!(["", ".", "..", "a/.."].iter().all(|name| Kind::SECRET.object("a", name).is_err()));
    }
}
