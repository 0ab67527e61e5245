//! The configuration that a cluster stores, in the ConfigMaps where kubeadm keeps it.

use kubewright_catalog::{Catalog, Release, Version};
use kubewright_config::{ClusterConfiguration, Doc, Documents, Kind, rule};
use kubewright_finding::{Source, Span};
use kubewright_yaml::Node;
use serde_json::Value;

use crate::objects::{self, NAMESPACE, Objects, Unanswered};
use crate::{Context, Error, Result};

/// Where one document is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConfigMapKey {
    pub kind: Kind,
    pub config_map: &'static str,
    pub key: &'static str,
}

impl ConfigMapKey {
    pub const CLUSTER: Self = Self { kind: Kind::Cluster, config_map: "kubeadm-config", key: "ClusterConfiguration" };
    pub const KUBELET: Self = Self { kind: Kind::Kubelet, config_map: "kubelet-config", key: "kubelet" };
    pub const KUBE_PROXY: Self = Self { kind: Kind::KubeProxy, config_map: "kube-proxy", key: "config.conf" };

    /// The ConfigMap, if there is one.
    pub fn get(self, api: &dyn Objects) -> Result<Option<Value>, Unanswered> {
        api.get(objects::Kind::CONFIG_MAP, NAMESPACE, self.config_map)
    }

    fn text(self, api: &dyn Objects) -> Result<Option<String>> {
        let map = match self.get(api) {
            // Whoever replaces kube-proxy takes the right to read its map away too.
            Err(error) if self == Self::KUBE_PROXY && error.is_forbidden => None,
            answer => answer.context(format!("cannot read the {}", self.name()))?,
        };
        Ok(map.and_then(|map| Some(map["data"][self.key].as_str()?.to_owned())))
    }

    fn name(self) -> String {
        format!("ConfigMap {NAMESPACE}/{}", self.config_map)
    }

    /// Every field is kept, since a later release may have written it.
    fn parse(self, text: &str) -> Result<Value> {
        kubewright_yaml::parse_json_value(&self.name(), text).context(format!("the {} is damaged", self.name()))
    }
}

/// What the cluster says that it is.
#[derive(Debug, Clone)]
pub struct Stored {
    pub cluster: Doc<ClusterConfiguration>,
    pub version: Version,
    pub release: Release,
    /// `None` if the ConfigMap is missing.
    pub kubelet: Option<Value>,
    /// `None` in a cluster without kubeadm's kube-proxy.
    pub kube_proxy: Option<Value>,
}

impl Stored {
    /// Reads all three documents. A bootstrap token's or a node's rights are enough.
    pub fn read(api: &dyn Objects) -> Result<Self> {
        Self::read_optional(api)?.ok_or_else(|| {
            Error::with_help(
                format!("the cluster has no {}, so its configuration is unknown", ConfigMapKey::CLUSTER.name()),
                "store it with `init phase upload-config all --config FILE` on a control plane",
            )
        })
    }

    /// [`Stored::read`], with `None` for a cluster that stores nothing.
    pub fn read_optional(api: &dyn Objects) -> Result<Option<Self>> {
        let Some(cluster) = ConfigMapKey::CLUSTER.text(api)? else { return Ok(None) };
        let (kubelet, kube_proxy) = (ConfigMapKey::KUBELET.text(api)?, ConfigMapKey::KUBE_PROXY.text(api)?);
        Self::parse(&cluster, kubelet.as_deref(), kube_proxy.as_deref()).map(Some)
    }

    /// Reads the documents from their texts. As with kubeadm, fields that are not known stop nothing.
    pub fn parse(cluster: &str, kubelet: Option<&str>, kube_proxy: Option<&str>) -> Result<Self> {
        let place = ConfigMapKey::CLUSTER.name();
        let written = ConfigMapKey::CLUSTER.parse(cluster)?;
        let version = written["kubernetesVersion"].as_str().unwrap_or_default();
        let version = version.trim_start_matches("ci/").parse::<Version>();
        let version = version.context(format!("the kubernetesVersion in the {place} cannot be used"))?;
        // Each stores its own API version.
        let [release, next] = Catalog::current().managers_of(version.minor());
        let api_version = written["apiVersion"].as_str().unwrap_or_default();
        let reader = if release.reads_kubeadm_api(api_version) { release } else { next };
        let mut reading = kubewright_config::read(&Source::new(&place, cluster), reader);
        reading.findings.retain(|finding| finding.is_error() && rule::FATAL.contains(&finding.rule));
        let Some(cluster) = reading.documents.cluster.filter(|_| reading.findings.is_empty()) else {
            let message = format!("the {place} holds no ClusterConfiguration that can be read");
            return Err(Error::Findings { message, findings: reading.findings });
        };
        let kubelet = kubelet.map(|text| ConfigMapKey::KUBELET.parse(text)).transpose()?;
        let kube_proxy = kube_proxy.map(|text| ConfigMapKey::KUBE_PROXY.parse(text)).transpose()?;
        Ok(Self { cluster, version, release, kubelet, kube_proxy })
    }

    /// The same, as the renderer and the checks take it.
    pub fn documents(&self) -> Documents {
        let doc = |place: ConfigMapKey, value: &Option<Value>| {
            let value = value.clone()?;
            let written = Node::from_json(&value, &Span::unwritten(&place.name()));
            Some(Doc { written, ..Doc::unwritten(value, &place.name()) })
        };
        Documents {
            cluster: Some(self.cluster.clone()),
            kubelet: doc(ConfigMapKey::KUBELET, &self.kubelet),
            kube_proxy: doc(ConfigMapKey::KUBE_PROXY, &self.kube_proxy),
            ..Documents::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(api: &str, rest: &str) -> Result<Stored> {
        Stored::parse(&format!("apiVersion: kubeadm.k8s.io/{api}\nkind: ClusterConfiguration\n{rest}"), None, None)
    }

    #[test]
    fn what_either_neighbouring_kubeadm_stored_is_read() {
        for (api, version) in [("v1beta3", "v1.30.3"), ("v1beta4", "v1.30.3"), ("v1beta3", "v1.34.3")] {
            let stored = cluster(api, &format!("kubernetesVersion: {version}\nclusterName: a\nlater: 1")).unwrap();
            assert_eq!((stored.cluster.cluster_name.as_str(), stored.version), ("a", version.parse().unwrap()));
        }
    }

    #[test]
    fn a_damaged_config_is_not_taken_for_defaults() {
        for rest in ["", "kubernetesVersion: v1.34.3\netcd: 1", "kubernetesVersion: ["] {
            assert!(cluster("v1beta4", rest).unwrap_err().to_string().contains("kubeadm-config"), "{rest}");
        }
    }
}
