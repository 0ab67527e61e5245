//! Whether this machine may become this node of this cluster. Nothing here changes either.

use kubewright_agent::input::installed_kubelet;
use kubewright_agent::node::kubelet;
use kubewright_agent::node::preflight::{Arrival, Preflight};
use kubewright_config::JoinConfiguration;
use kubewright_config::net::{parse_ip, split_host_port};
use kubewright_host::disk;
use kubewright_host::kube::Kind;
use kubewright_model::node::object;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Certificate, PrivateKey};
use kubewright_render::{Ca, KeySet, NodeSettings, paths};
use serde_json::Value;

use super::Join;

const COPY_KEYS: &str = "pass the --certificate-key that `init phase upload-certs --upload-certs` prints on a \
                         control plane, or copy the shared files from one";

/// The checks that need no cluster.
pub(super) fn check_machine(
    mut preflight: Preflight<'_>,
    config: &JoinConfiguration,
    node: &NodeSettings,
) -> Result<()> {
    preflight.file_absent(paths::KUBELET_KUBECONFIG).file_absent(paths::BOOTSTRAP_KUBELET_KUBECONFIG);
    let endpoint = config.discovery.bootstrap_token.as_ref().and_then(|it| split_host_port(&it.api_server_endpoint));
    if let Some((host, _)) = endpoint {
        preflight.direct_route(host).forwarding(parse_ip(host).is_some_and(|address| address.is_ipv6()));
    }
    preflight.machine(&node.registration, None).finish()
}

impl Join<'_> {
    /// The checks that need the cluster's config. With `has_leftovers`, files of an unfinished run are in the way.
    pub(super) fn preflight(&self, has_leftovers: bool) -> Result<()> {
        let renderer = self.renderer;
        let mut preflight = Preflight::new(self.policy.ignored, self.reporter).resuming(has_leftovers);
        if let Some(kubelet) = installed_kubelet() {
            preflight.kubelet_skew(&kubelet, &renderer.version);
        }
        if renderer.node.is_control_plane {
            let arrival = if self.shared_files.is_empty() { Arrival::Joining } else { Arrival::JoiningWithDownload };
            preflight.control_plane(renderer, arrival);
        } else if self.is_foreign_ca(&self.config.ca_cert_path)? {
            let path = &self.config.ca_cert_path;
            preflight.file_in_the_way(path, "is another cluster's CA");
        }
        preflight.kubelet_fits(self.runtime, renderer)?.finish()?;
        let Some(manifests) = self.manifests else { return Ok(()) };
        if renderer.cluster.control_plane_endpoint.is_empty() {
            return Err(Error::with_help(
                "the cluster has no controlPlaneEndpoint, so it cannot have a second control plane",
                "give it one with `kubewright apply`: a name or address that will lead to all of them",
            ));
        }
        self.require_shared_files()?;
        preflight.images(self.runtime, &renderer.node.registration, &manifests.images, self.files.is_dry_run())
    }

    /// A second kubelet under a live Node's name would take over its Pods, and for a control plane its etcd member.
    pub(super) fn require_free_name(&self, node: Option<&Value>) -> Result<()> {
        if node.is_some_and(object::is_ready) {
            return Err(Error::with_help(
                format!("a Node with name {:?} and status \"Ready\" already exists in the cluster", self.name()),
                "delete that Node if its machine is gone, or give this one another name with --node-name",
            ));
        }
        Ok(())
    }

    pub(super) fn node_object(&self, name: &str) -> Result<Option<Value>> {
        self.found.api.get(Kind::NODE, "", name).context(format!("cannot ask whether the cluster has a Node {name}"))
    }

    /// The download must not destroy the keys of another cluster.
    pub(super) fn require_no_other_keys(&self) -> Result<()> {
        for file in self.shared_files {
            if disk::read_optional(&file.path)?.is_some_and(|old| !is_same_material(&old, &file.content)) {
                return Err(Error::with_help(
                    format!("{} is not the one of this cluster, and would be overwritten", file.path),
                    "move it away, or run `kubewright reset` if its cluster is gone",
                ));
            }
        }
        Ok(())
    }

    /// A control plane must never make a CA or a token key of its own.
    pub(super) fn require_shared_files(&self) -> Result<()> {
        let renderer = self.renderer;
        let is_there =
            |path: &String| self.files.exists(path) || self.shared_files.iter().any(|file| file.path == *path);
        let mut needed = Vec::from(KeySet::TOKENS.files());
        for ca in renderer.authorities() {
            // An external CA keeps its key, and has signed everything beforehand.
            let mut leaves = renderer.certificates().into_iter().filter(|leaf| leaf.signer == ca);
            let must_sign = leaves.any(|leaf| !is_there(&renderer.pki_path(&format!("{}.crt", leaf.stem))));
            needed.extend([ca.keys().accepted].into_iter().chain(must_sign.then_some(ca.keys().issuing)));
        }
        let mut needed: Vec<_> = needed.into_iter().map(|name| renderer.pki_path(name)).collect();
        needed.retain(|path| !is_there(path));
        if !needed.is_empty() {
            let message = format!("a control plane needs files that this node lacks: {}", needed.join(", "));
            return Err(Error::with_help(message, COPY_KEYS));
        }
        let authority = renderer.pki_path(Ca::Kubernetes.keys().accepted);
        if self.shared_files.is_empty() && self.is_foreign_ca(&authority)? {
            return Err(Error::with_help(format!("{authority} is not the CA of this cluster"), COPY_KEYS));
        }
        Ok(())
    }

    fn is_foreign_ca(&self, path: &str) -> Result<bool> {
        let Some(text) = self.files.read(path)? else { return Ok(false) };
        let trusted = self.found.kubeconfig.authority_certificates().unwrap_or_default();
        let present = Certificate::bundle_from_pem(text).unwrap_or_default();
        Ok(!present
            .iter()
            .any(|ours| trusted.iter().any(|theirs| ours.pin() == theirs.pin() || ours.is_signed_by(theirs))))
    }

    /// Whether the machine already is a node, of this cluster or another.
    pub(super) fn is_in_use(&self) -> bool {
        let manifests = kubewright_render::POD_COMPONENTS.map(|component| paths::manifest(component.name()));
        disk::exists(paths::KUBELET_KUBECONFIG) || manifests.iter().any(disk::exists)
    }

    /// Every file that the join may write, and that is not there now.
    pub(super) fn files_to_make(&self) -> Result<Vec<String>> {
        let renderer = self.renderer;
        let certificate = kubelet::client_certificate(renderer);
        let mut all: Vec<String> = renderer.kubelet_files()?.into_iter().map(|file| file.path).collect();
        all.extend([paths::BOOTSTRAP_KUBELET_KUBECONFIG, paths::KUBELET_KUBECONFIG].map(str::to_owned));
        all.extend([paths::parent(&certificate), certificate, self.config.ca_cert_path.clone()]);
        if let Some(manifests) = self.manifests {
            let leaves = renderer.certificates();
            let pair = |stem| ["crt", "key"].map(|extension| renderer.pki_path(&format!("{stem}.{extension}")));
            all.extend(manifests.paths());
            all.extend(renderer.kubeconfigs().iter().map(|spec| spec.path.to_owned()));
            all.extend(self.shared_files.iter().map(|file| file.path.clone()));
            all.extend(leaves.iter().flat_map(|leaf| pair(leaf.stem)));
        }
        all.retain(|path| !disk::exists(path));
        Ok(all)
    }
}

/// A key that was copied by hand may be encoded differently.
fn is_same_material(old: &[u8], new: &[u8]) -> bool {
    let public = |text| PrivateKey::from_pem(text).map(|key| key.public_pem()).ok();
    old.trim_ascii() == new.trim_ascii() || public(old).is_some_and(|key| Some(key) == public(new))
}
