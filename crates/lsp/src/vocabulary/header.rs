//! The kinds of document that the editor knows.

use std::sync::LazyLock;

use kubewright_catalog::{Catalog, Release};
use kubewright_config::{ClusterConfiguration, InitConfiguration, JoinConfiguration, Kind, ResetConfiguration};
use serde_json::Value as Json;

use super::{Layout, Meaning, Slot};

static LAYOUTS: LazyLock<Json> = LazyLock::new(|| {
    kubewright_yaml::parse_json_value("layouts.yaml", include_str!("../../data/layouts.yaml")).unwrap_or_default()
});

/// The kinds of the files that flags name.
const REFERENCED: [&str; 12] = [
    "AdmissionConfiguration",
    "AuthenticationConfiguration",
    "AuthorizationConfiguration",
    "Configuration",
    "CredentialProviderConfig",
    "EgressSelectorConfiguration",
    "EncryptionConfiguration",
    "KubeSchedulerConfiguration",
    "PodSecurityConfiguration",
    "Policy",
    "TracingConfiguration",
    "WebhookAdmissionConfiguration",
];

static ALL: LazyLock<Vec<Header>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for kind in Kind::ALL.map(Kind::name).into_iter().chain(REFERENCED) {
        let api_versions = Catalog::current().releases().flat_map(|release| release.api_versions_of(kind));
        all.extend(api_versions.map(|api_version| Header { kind, api_version }));
    }
    for (api_version, kinds) in LAYOUTS["documents"].as_object().into_iter().flatten() {
        all.extend(kinds.as_object().into_iter().flatten().map(|(kind, _)| Header { kind, api_version }));
    }
    all.sort();
    all.dedup();
    all
});

/// A `kind` and an `apiVersion` that go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Header {
    pub(crate) kind: &'static str,
    pub(crate) api_version: &'static str,
}

impl Header {
    /// Those of every release.
    pub(crate) fn all() -> impl DoubleEndedIterator<Item = Self> {
        ALL.iter().copied()
    }

    pub(crate) fn find(api_version: &str, kind: &str) -> Option<Self> {
        Self::all().find(|header| header.kind == kind && header.api_version == api_version)
    }

    pub(crate) fn is_read_by(self, release: Release) -> bool {
        self.listed().is_some() || release.schema(self.api_version, self.kind).is_some()
    }

    /// The top of the document. Where `release` does not read it, the fields are those of the closest that does.
    pub(crate) fn top(self, release: Release) -> Option<Slot> {
        let in_catalogue = || kubewright_config::schema_near(release, self.api_version, self.kind);
        let layout = self.listed().map(Layout::Listed).or_else(|| in_catalogue().map(Layout::Catalogue))?;
        let (first, rest) = self.kind.split_at_checked(1)?;
        Some(Slot { release, meaning: Meaning::Plain, header: self, path: first.to_lowercase() + rest, layout })
    }

    /// The sections of `data/descriptions.yaml` that describe its fields.
    pub(super) fn sections(self) -> &'static [&'static str] {
        match Kind::from_name(self.kind) {
            Some(Kind::Kubelet) => &["KubeletConfiguration"],
            Some(Kind::KubeProxy) => &["KubeProxyConfiguration"],
            Some(_) => &["kubeadm"],
            None if self.api_version.starts_with("kind.") => &["kind"],
            None if self.listed().is_some() => &["Cluster API", "kubeadm"],
            None => &["referenced"],
        }
    }

    /// The document as kubeadm fills it in when nothing is written.
    pub(super) fn defaults(self) -> Option<Json> {
        match Kind::from_name(self.kind)? {
            Kind::Init => serde_json::to_value(InitConfiguration::default()).ok(),
            Kind::Cluster => serde_json::to_value(ClusterConfiguration::default()).ok(),
            Kind::Join => serde_json::to_value(JoinConfiguration::default()).ok(),
            Kind::Reset => serde_json::to_value(ResetConfiguration::default()).ok(),
            Kind::Upgrade | Kind::Kubelet | Kind::KubeProxy => None,
        }
    }

    fn listed(self) -> Option<&'static Json> {
        LAYOUTS["documents"][self.api_version].get(self.kind)
    }
}
