//! A document's typed value, together with where each part of it was written.

use std::fmt;
use std::ops::Deref;

use kubewright_finding::Span;
use kubewright_yaml::{Node, Path, Value};

use crate::has_placeholder;
use crate::{ClusterConfiguration, InitConfiguration, JoinConfiguration, ResetConfiguration, UpgradeConfiguration};

/// A version of kubeadm's API that kubewright reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ApiVersion {
    V1Beta2,
    V1Beta3,
    V1Beta4,
}

impl ApiVersion {
    /// Every version, oldest first.
    pub const ALL: [Self; 3] = [Self::V1Beta2, Self::V1Beta3, Self::V1Beta4];

    /// The version that an `apiVersion` field names.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.name() == name)
    }

    /// The value of the `apiVersion` field.
    pub fn name(self) -> &'static str {
        match self {
            Self::V1Beta2 => "kubeadm.k8s.io/v1beta2",
            Self::V1Beta3 => "kubeadm.k8s.io/v1beta3",
            Self::V1Beta4 => "kubeadm.k8s.io/v1beta4",
        }
    }
}

/// A kind of document that kubeadm reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Init,
    Cluster,
    Join,
    Reset,
    Upgrade,
    Kubelet,
    KubeProxy,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 7] =
        [Self::Init, Self::Cluster, Self::Join, Self::Reset, Self::Upgrade, Self::Kubelet, Self::KubeProxy];

    /// The kind that a `kind` field names.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The value of the `kind` field.
    pub fn name(self) -> &'static str {
        match self {
            Self::Init => "InitConfiguration",
            Self::Cluster => "ClusterConfiguration",
            Self::Join => "JoinConfiguration",
            Self::Reset => "ResetConfiguration",
            Self::Upgrade => "UpgradeConfiguration",
            Self::Kubelet => "KubeletConfiguration",
            Self::KubeProxy => "KubeProxyConfiguration",
        }
    }

    /// The `apiVersion` of this kind in a file whose kubeadm documents are at `api`.
    pub fn api_version(self, api: ApiVersion) -> &'static str {
        match self {
            Self::Kubelet => "kubelet.config.k8s.io/v1beta1",
            Self::KubeProxy => "kubeproxy.config.k8s.io/v1alpha1",
            _ => api.name(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One document. It dereferences to its value.
#[derive(Clone)]
pub struct Doc<T> {
    /// What kubeadm would hold after reading and defaulting.
    pub value: T,
    /// The version that it was written in. For a kubelet or kube-proxy document it says nothing.
    pub api: ApiVersion,
    /// Only what the user wrote, moved to the model's shape, with each value still placed where it stands.
    ///
    /// Indexes match the value's. A v1beta3 map of flags becomes a list sorted by name, whose `name`s are its keys.
    pub written: Node,
    /// Whether placeholders in it stand for unknown values.
    pub templated: bool,
}

impl<T> Doc<T> {
    /// A document that nobody wrote: defaults, or a value that was computed. `origin` names it in findings.
    pub fn unwritten(value: T, origin: &str) -> Self {
        let written = Node { value: Value::Map(Vec::new()), span: Span::unwritten(origin) };
        Self { value, api: ApiVersion::V1Beta4, written, templated: false }
    }

    /// Whether the user wrote a value at `path`.
    pub fn is_written(&self, path: impl Into<Path>) -> bool {
        self.written.at(path).is_some()
    }

    /// Whether the value at `path` cannot be known: it, a part of it or a parent is a placeholder or has the wrong
    /// type. The model then holds a default or the placeholder's text, and nothing should be concluded from it.
    pub fn is_unknown(&self, path: impl Into<Path>) -> bool {
        let path = path.into();
        match self.written.at(&path) {
            Some(node) => self.holds_unknown(node),
            None => self.written.closest(&path).0.value == Value::Unknown,
        }
    }

    fn holds_unknown(&self, node: &Node) -> bool {
        node.value == Value::Unknown
            || (self.templated && node.as_str().is_some_and(has_placeholder))
            || node.items().iter().any(|item| self.holds_unknown(item))
            || node.entries().iter().any(|entry| self.holds_unknown(&entry.value))
    }

    /// Where to point for `path`: at a scalar itself, at the key of a list or map, or at the closest written parent.
    pub fn span(&self, path: impl Into<Path>) -> Span {
        match self.written.closest(path) {
            (node, _) if !matches!(node.value, Value::Map(_) | Value::List(_) | Value::Null) => node.span.clone(),
            (node, key) => Self::key_or_start(node, key),
        }
    }

    /// Where the key of `path` is, or that of its closest written parent.
    pub fn key_span(&self, path: impl Into<Path>) -> Span {
        let (node, key) = self.written.closest(path);
        Self::key_or_start(node, key)
    }

    fn key_or_start(node: &Node, key: Option<&Span>) -> Span {
        let start = || node.get("kind").map(|kind| &kind.span).or(node.entries().first().map(|first| &first.key_span));
        key.or_else(start).unwrap_or(&node.span).clone()
    }
}

impl<T: Default> Default for Doc<T> {
    fn default() -> Self {
        Self::unwritten(T::default(), "defaults")
    }
}

impl<T> Deref for Doc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

// The written tree holds tokens in the clear.
impl<T: fmt::Debug> fmt::Debug for Doc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// The documents of one config file.
#[derive(Debug, Clone, Default)]
pub struct Documents {
    pub init: Option<Doc<InitConfiguration>>,
    pub cluster: Option<Doc<ClusterConfiguration>>,
    pub join: Option<Doc<JoinConfiguration>>,
    pub reset: Option<Doc<ResetConfiguration>>,
    pub upgrade: Option<Doc<UpgradeConfiguration>>,
    /// The known fields that the user wrote, without defaults. Their set differs by release, so they stay JSON.
    pub kubelet: Option<Doc<serde_json::Value>>,
    /// As for `kubelet`.
    pub kube_proxy: Option<Doc<serde_json::Value>>,
}

impl Documents {
    /// What was written for a kind, if the file holds it.
    pub fn written(&self, kind: Kind) -> Option<&Node> {
        match kind {
            Kind::Init => self.init.as_ref().map(|doc| &doc.written),
            Kind::Cluster => self.cluster.as_ref().map(|doc| &doc.written),
            Kind::Join => self.join.as_ref().map(|doc| &doc.written),
            Kind::Reset => self.reset.as_ref().map(|doc| &doc.written),
            Kind::Upgrade => self.upgrade.as_ref().map(|doc| &doc.written),
            Kind::Kubelet => self.kubelet.as_ref().map(|doc| &doc.written),
            Kind::KubeProxy => self.kube_proxy.as_ref().map(|doc| &doc.written),
        }
    }
}
