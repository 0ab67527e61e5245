//! A cluster as stock kubeadm leaves it: with no record of kubewright's.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kubewright_catalog::{Catalog, Component, Version};
use kubewright_config::{ApiEndpoint, CONTROL_PLANE_ROLE, Documents, Taint};
use kubewright_finding::{Source, Span};
use kubewright_model::node::LocalNode;
use kubewright_pki::{Algorithm, Authority, Credentials, Kubeconfig, Material, PrivateKey};
use kubewright_render::objects::Addon;
use kubewright_render::{Ca, HostFacts, Patches, Renderer, paths};
use serde_json::{Value, json};

use crate::{Cluster, MemoryDisk, Node};

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// What kubeadm is given. The nodes are `node1` and so on, at `192.0.2.11` and so on, with the control planes first.
#[derive(Debug, Clone, Default)]
pub struct Stock<'a> {
    pub config: &'a str,
    pub control_planes: u8,
    pub workers: u8,
    /// On every node beforehand, as pairs of a path and a text.
    pub files: &'a [(&'a str, &'a str)],
    /// The folder of `--patches`.
    pub patches: Option<&'a str>,
}

impl Stock<'_> {
    /// The running cluster.
    pub fn build(&self) -> Result<Cluster> {
        let release = Catalog::embedded().release(Catalog::NEWEST);
        let documents = kubewright_config::read(&Source::new("cluster.yaml", self.config), release).documents;
        let version =
            documents.cluster.as_ref().context("there is no ClusterConfiguration")?.kubernetes_version.parse()?;
        let authority = |ca: Ca| Ok((ca, Authority::create(ca.common_name(), key()?, 10 * YEAR)?));
        let authorities =
            [Ca::Kubernetes, Ca::FrontProxy, Ca::Etcd].map(authority).into_iter().collect::<Result<Vec<_>>>()?;
        let mut cluster = Cluster::default();
        for number in 1..=self.control_planes + self.workers {
            self.add_node(&mut cluster, number, &documents, &version, &authorities)?;
        }
        cluster.starts.clear();
        Ok(cluster)
    }

    fn add_node(
        &self,
        cluster: &mut Cluster,
        number: u8,
        documents: &Documents,
        version: &Version,
        authorities: &[(Ca, Authority)],
    ) -> Result<()> {
        let (name, advertise_address) = (format!("node{number}"), format!("192.0.2.{}", 10 + number));
        let endpoint = (number <= self.control_planes).then_some(ApiEndpoint { advertise_address, bind_port: 6443 });
        let object = node_object(&name, number, endpoint.is_some(), version, cluster.timestamp());
        let cri_socket = "unix:///run/containerd/containerd.sock".to_owned();
        let local = LocalNode { name: name.clone(), cri_socket, endpoint, object: object.clone() };
        cluster.put(object);
        cluster.nodes.insert(name.clone(), Node { disk: MemoryDisk::default(), running: BTreeMap::new(), local });
        self.files.iter().try_for_each(|(path, text)| cluster.write(&name, path, text))?;
        for (ca, authority) in authorities {
            let stem = format!("/etc/kubernetes/pki/{}", ca.stem());
            cluster.write(&name, &format!("{stem}.crt"), &authority.certificate().to_pem())?;
            cluster.write(&name, &format!("{stem}.key"), &authority.key().to_pem())?;
        }

        let Node { disk, local, .. } = cluster.node_mut(&name)?.clone();
        let host = HostFacts { hostname: name.clone(), ..HostFacts::default() };
        let mut node = Renderer::new(documents, local.settings(), version, host, &disk);
        if let Some(folder) = self.patches {
            node.patches = Patches::read(&disk, folder, &Span::unwritten(folder), node.release)
                .map_err(kubewright_model::Error::from)?;
        }
        files(&node, authorities)?.iter().try_for_each(|(path, text)| cluster.write(&name, path, text))?;
        if number == 1 {
            let addons = Addon::ALL.into_iter().map(|addon| addon.objects(&node));
            for objects in [node.kubeadm_config_objects(), node.kubelet_config_objects()].into_iter().chain(addons) {
                objects.map_err(kubewright_model::Error::from)?.into_iter().for_each(|object| cluster.put(object));
            }
        }
        cluster.start(&name, Component::Kubelet)?;
        node.pod_components()
            .into_iter()
            .filter(|_| local.is_control_plane())
            .try_for_each(|pod| cluster.start(&name, pod))
    }
}

/// All that kubeadm writes on the node, beside the authorities.
fn files(node: &Renderer<'_>, authorities: &[(Ca, Authority)]) -> Result<Vec<(String, String)>> {
    let signer = |wanted| authorities.iter().find(|(ca, _)| *ca == wanted).map(|(_, it)| it).context("no such CA");
    let mut rendered = node.kubelet_files().map_err(kubewright_model::Error::from)?;
    let mut files = Vec::new();
    if node.node.is_control_plane {
        for component in node.pod_components() {
            rendered.push(node.manifest(component).map_err(kubewright_model::Error::from)?);
        }
        for leaf in node.certificates() {
            let (key, stem) = (key()?, node.pki_path(leaf.stem));
            files.push((format!("{stem}.crt"), signer(leaf.signer)?.issue(&leaf.spec, &key)?.to_pem()));
            files.push((format!("{stem}.key"), key.to_pem()));
        }
        // Any key will do that every control plane shares.
        let key = signer(Ca::FrontProxy)?.key();
        files.extend([(node.pki_path("sa.key"), key.to_pem()), (node.pki_path("sa.pub"), key.public_pem())]);
    }
    for spec in
        node.kubeconfigs().into_iter().filter(|it| node.node.is_control_plane || it.path == paths::KUBELET_KUBECONFIG)
    {
        let (key, authority) = (key()?, signer(Ca::Kubernetes)?);
        let credentials = Credentials::embedded(&authority.issue(&spec.client, &key)?, &key);
        let trusted = Material::Embedded(authority.certificate().to_pem().into_bytes());
        files.push((
            spec.path.to_owned(),
            Kubeconfig::new("sim", &spec.server, trusted, spec.name, credentials).to_yaml()?,
        ));
    }
    Ok(rendered.into_iter().map(|file| (file.path, file.text)).chain(files).collect())
}

/// Of the kind that is quickest to make.
fn key() -> Result<PrivateKey> {
    Ok(PrivateKey::generate(Algorithm::EcdsaP256)?)
}

fn node_object(name: &str, number: u8, is_control_plane: bool, version: &Version, now: Timestamp) -> Value {
    let labels = if is_control_plane { json!({CONTROL_PLANE_ROLE: ""}) } else { json!({}) };
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "creationTimestamp": now},
        "spec": {
            "podCIDRs": [format!("10.244.{number}.0/24")],
            "taints": Vec::from_iter(is_control_plane.then(Taint::control_plane)),
        },
        "status": {
            "capacity": {"cpu": "2", "memory": "4Gi"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": version.to_string()},
        },
    })
}
