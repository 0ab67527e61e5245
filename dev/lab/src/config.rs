//! kubeadm configs that work on the lab's nodes.

use anyhow::Result;
use serde_json::{Value, json};

use crate::release_images::ETCD_TAG;
use crate::{Node, Release, SSH_USER};

/// Where a machine's config goes, by convention.
pub const CONFIG: &str = "/root/cluster.yaml";
const ENDPOINT: &str = "192.0.2.11:6443";

/// A config file under construction, in the newest kubeadm API version that its release reads.
///
/// Paths are dotted and start with a document's short name: `init`, `join`, `cluster`, `kubelet`, `proxy` or
/// `inventory`.
#[derive(Clone, Debug)]
pub struct Config {
    release: Release,
    documents: Vec<(String, Value)>,
}

impl Config {
    /// A config for `init` on node1, whose address is the cluster's endpoint.
    pub fn new(release: Release) -> Self {
        let config = Self { release, documents: Vec::new() }
            .set("init.localAPIEndpoint.advertiseAddress", "192.0.2.11")
            .set("init.nodeRegistration.ignorePreflightErrors", json!(["SystemVerification"]))
            .set("cluster.kubernetesVersion", release.tag())
            .set("cluster.controlPlaneEndpoint", ENDPOINT)
            .set("cluster.networking", json!({"podSubnet": "198.18.0.0/16", "serviceSubnet": "198.19.0.0/16"}))
            .set("cluster.etcd.local.imageTag", ETCD_TAG)
            .set("kubelet.cgroupDriver", "cgroupfs")
            .set("kubelet.failSwapOn", false)
            .set("kubelet.imageGCHighThresholdPercent", 100)
            .set("kubelet.evictionHard", json!({"nodefs.available": "0%", "imagefs.available": "0%"}))
            .set("proxy.mode", "nftables")
            .set("proxy.conntrack.maxPerCore", 0);
        if release.minor < 31 { config.set("proxy.featureGates.NFTablesProxyMode", true) } else { config }
    }

    /// A config for a worker's `join`. `ca_pin` starts with `sha256:`.
    pub fn join(release: Release, token: &str, ca_pin: &str) -> Self {
        let discovery = json!({"apiServerEndpoint": ENDPOINT, "token": token, "caCertHashes": [ca_pin]});
        Self { release, documents: Vec::new() }
            .set("join.discovery.bootstrapToken", discovery)
            .set("join.nodeRegistration.ignorePreflightErrors", json!(["SystemVerification"]))
    }

    /// Lists these nodes in an Inventory, the first `control_planes` of them as such.
    pub fn with_hosts(self, nodes: &[Node], control_planes: usize) -> Self {
        let host = |(index, node): (usize, &Node)| {
            let role = if index < control_planes { "control-plane" } else { "worker" };
            json!({"name": node.name(), "address": node.address(), "role": role})
        };
        self.set("inventory.hosts", Vec::from_iter(nodes.iter().enumerate().map(host)))
            .set("inventory.ssh.user", SSH_USER)
    }

    /// Adds an item to the list at `path`.
    pub fn push(mut self, path: &str, item: Value) -> Self {
        match self.slot(path) {
            Value::Array(list) => list.push(item),
            slot => *slot = json!([item]),
        }
        self
    }

    /// Adds IPv6 to the node, the pods and the Services.
    pub fn dual_stack(self) -> Self {
        self.set("cluster.networking.podSubnet", "198.18.0.0/16,2001:db8:1::/56")
            .set("cluster.networking.serviceSubnet", "198.19.0.0/16,2001:db8:2::/112")
            .arg("init.nodeRegistration.kubeletExtraArgs", "node-ip", "192.0.2.11,2001:db8::11")
    }

    /// Asks for ECDSA, which spares the time that RSA keys take. Not before 1.31: stock kubeadm would still put RSA
    /// keys into kubeconfigs.
    pub fn quick_keys(self) -> Self {
        if self.release.minor < 31 { self } else { self.set("cluster.encryptionAlgorithm", "ECDSA-P256") }
    }

    /// Sets the value at `path`, making its document and the maps above it.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *self.slot(path) = value.into();
        self
    }

    /// Removes the value at `path`, or a whole document.
    pub fn without(mut self, path: &str) -> Self {
        match path.rsplit_once('.') {
            Some((parent, key)) => drop(self.slot(parent).as_object_mut().map(|map| map.remove(key))),
            None => self.documents.retain(|(name, _)| name != path),
        }
        self
    }

    /// Adds a flag to the arguments at `path`, such as `cluster.scheduler.extraArgs`, in the API version's shape.
    pub fn arg(mut self, path: &str, name: &str, value: &str) -> Self {
        let as_list = self.api_version().ends_with("v1beta4");
        match self.slot(path) {
            Value::Array(list) => list.push(json!({"name": name, "value": value})),
            slot if as_list => *slot = json!([{"name": name, "value": value}]),
            slot => slot[name] = value.into(),
        }
        self
    }

    /// Adds a flag of the API server.
    pub fn api_server_arg(self, name: &str, value: &str) -> Self {
        self.arg("cluster.apiServer.extraArgs", name, value)
    }

    /// The file's text.
    pub fn to_yaml(&self) -> Result<String> {
        let documents = self.documents.iter().map(|(_, document)| serde_saphyr::to_string(document));
        Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
    }

    fn api_version(&self) -> &'static str {
        if self.release.minor < 31 { "kubeadm.k8s.io/v1beta3" } else { "kubeadm.k8s.io/v1beta4" }
    }

    fn slot(&mut self, path: &str) -> &mut Value {
        let mut keys = path.split('.');
        let name = keys.next().unwrap_or_default();
        let index = self.documents.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.documents.push((name.to_owned(), self.empty_document(name)));
            self.documents.len() - 1
        });
        keys.fold(&mut self.documents[index].1, |value, key| &mut value[key])
    }

    fn empty_document(&self, name: &str) -> Value {
        let (api_version, kind) = match name {
            "kubelet" => ("kubelet.config.k8s.io/v1beta1", "Kubelet".into()),
            "inventory" => return json!({"apiVersion": "kubewright.dev/v1alpha1", "kind": "Inventory"}),
            "proxy" => ("kubeproxy.config.k8s.io/v1alpha1", "KubeProxy".into()),
            _ => {
                let (initial, rest) = name.split_at_checked(1).unwrap_or_default();
                (self.api_version(), initial.to_uppercase() + rest)
            }
        };
        json!({"apiVersion": api_version, "kind": kind + "Configuration"})
    }
}
