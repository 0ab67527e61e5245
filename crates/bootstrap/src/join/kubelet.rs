//! The kubelet's first start, and its trade of the bootstrap credentials for a certificate of its own.

use kubewright_agent::node::watch::{Hook, Probe, Watch};
use kubewright_agent::node::{Files, kubelet, mark};
use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::kube::Api;
use kubewright_model::{Context, Result};
use kubewright_pki::{Kubeconfig, Material};
use kubewright_render::paths;

use super::Join;

const PHASE: &str = "kubelet-start";

impl Join<'_> {
    /// Whether the kubelet talks to this node's own API server, and so cannot register before etcd is joined.
    pub(super) fn kubelet_is_local(&self) -> bool {
        self.renderer.has_local_kubelet()
    }

    pub(super) fn start_kubelet(&self) -> Result<()> {
        let mut bootstrap = self.found.kubeconfig.clone();
        if self.kubelet_is_local() {
            bootstrap.set_server(&format!("https://{}", self.renderer.local_endpoint()));
        }
        let text = bootstrap.to_yaml().context("cannot make the kubelet's bootstrap kubeconfig")?;
        if !self.files.is_dry_run() {
            kubelet::stop()?;
        }
        if let Some(Material::Embedded(bundle)) = bootstrap.authority()
            && !self.files.exists(&self.config.ca_cert_path)
        {
            self.files.write(&self.config.ca_cert_path, bundle, Files::PUBLIC)?;
        }
        if !self.files.exists(paths::KUBELET_KUBECONFIG) {
            // The kubelet would prefer it, though it is from another cluster or for another name.
            self.files.remove(&kubelet::client_certificate(self.renderer))?;
        }
        self.files.write(paths::BOOTSTRAP_KUBELET_KUBECONFIG, text, Files::PRIVATE)?;
        kubelet::write(self.renderer, self.files, self.reporter)?;
        if self.files.is_dry_run() {
            self.reporter.step("dryrun", "Would start the kubelet");
            return Ok(());
        }
        self.reporter.step(PHASE, "Starting the kubelet");
        kubelet::start(self.reporter)
    }

    /// Waits until the kubelet has its certificate and its Node, unless an earlier phase has.
    pub(super) fn await_bootstrap(&self, watch: &mut Watch<'_>) -> Result<()> {
        if self.files.is_dry_run() || !disk::exists(paths::BOOTSTRAP_KUBELET_KUBECONFIG) {
            return Ok(());
        }
        let timeouts = &self.config.timeouts;
        if self.kubelet_is_local() {
            // The cluster has what these hooks make, so the kubelet need not wait a second and more for them.
            if let Some(probe) = Probe::of_pod(Component::ApiServer, &self.renderer.pod(Component::ApiServer)?)? {
                let limit = timeouts.control_plane_component_health_check.to_std();
                watch.healthy(&probe.but_for(&[Hook::PriorityClasses, Hook::DefaultRoles]), limit)?;
            }
            if kubelet::is_managed() && !disk::exists(kubelet::client_certificate(self.renderer)) {
                // It found no API server at its start, and by now tries only every several seconds.
                kubelet::start(self.reporter)?;
            }
        }
        self.await_kubelet(watch)?;
        let limit = timeouts.tls_bootstrap.to_std();
        watch.until("the kubelet's TLS bootstrap", limit, || {
            // Its kubeconfig comes first, and names a certificate that is still to be issued.
            self.as_kubelet().map(drop).map_err(|_| "its certificate has not been approved and signed".to_owned())
        })?;
        let api = self.as_kubelet()?;
        mark::await_node(&api, self.name(), watch, limit)?;
        if !self.renderer.has_instance_config() {
            mark::cri_socket(&api, &self.renderer.node.registration)?;
        }
        self.reporter.step(PHASE, &format!("The kubelet has its certificate, and has registered {}", self.name()));
        self.files.remove(paths::BOOTSTRAP_KUBELET_KUBECONFIG)
    }

    /// A kubelet keeps the server that it bootstrapped with, and must not stay tied to one other control plane.
    pub(super) fn end_detour(&self, watch: &mut Watch<'_>) -> Result<()> {
        let (path, doing) = (paths::KUBELET_KUBECONFIG, "cannot point the kubelet at the cluster's endpoint");
        if self.detour.is_none() || self.kubelet_is_local() {
            return Ok(());
        }
        let mut kubeconfig = Kubeconfig::parse(disk::read(path)?).context(doing)?;
        kubeconfig.set_server(&format!("https://{}", self.renderer.cluster_endpoint()));
        self.files.write(path, kubeconfig.to_yaml().context(doing)?, Files::PRIVATE)?;
        watch.restart();
        kubelet::start(self.reporter).and_then(|()| self.await_kubelet(watch))
    }

    pub(super) fn await_kubelet(&self, watch: &mut Watch<'_>) -> Result<()> {
        kubelet::await_health(self.renderer, watch, self.config.timeouts.kubelet_health_check.to_std())
    }

    fn as_kubelet(&self) -> Result<Api> {
        self.api_of(paths::KUBELET_KUBECONFIG)
    }
}
