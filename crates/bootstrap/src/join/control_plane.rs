//! A control plane's keys, kubeconfigs and static Pods.

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::lease::require_no_rollout;
use kubewright_agent::node::certs::Issuer;
use kubewright_agent::node::mark;
use kubewright_agent::node::watch::{Probe, Watch};
use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::kube::Api;
use kubewright_model::state::{self, State};
use kubewright_model::{Context, Error, Result};
use kubewright_render::objects::rbac;
use kubewright_render::{Quirk, paths};

use super::Join;

impl Join<'_> {
    pub(super) fn save_shared_files(&self) -> Result<()> {
        if self.shared_files.is_empty() {
            return Ok(());
        }
        self.shared_files.iter().try_for_each(|file| self.files.write(&file.path, &file.content, file.mode))?;
        let folder = &self.renderer.cluster.certificates_dir;
        self.reporter.step("download-certs", &format!("Saved the cluster's shared keys to {folder}"));
        Ok(())
    }

    pub(super) fn issue_certificates(&self, issuer: &Issuer<'_>) -> Result<()> {
        self.require_shared_files()?;
        self.renderer.certificates().iter().try_for_each(|leaf| issuer.leaf(leaf))
    }

    pub(super) fn issue_kubeconfigs(&self, issuer: &Issuer<'_>) -> Result<()> {
        let specs = self.renderer.kubeconfigs();
        specs.iter().filter(|spec| !spec.first_node_only).try_for_each(|spec| issuer.kubeconfig(spec, spec.path))
    }

    pub(super) fn write_api_server(&self) -> Result<()> {
        self.require_no_rollout()?;
        self.require_same_encryption_keys()?;
        self.write_static_pod(Component::ApiServer)
    }

    pub(super) fn write_controllers(&self) -> Result<()> {
        [Component::ControllerManager, Component::Scheduler].into_iter().try_for_each(|pod| self.write_static_pod(pod))
    }

    fn write_static_pod(&self, component: Component) -> Result<()> {
        self.manifests.map_or(Ok(()), |manifests| manifests.write(component, self.files, self.reporter))
    }

    pub(super) fn mark_control_plane(&self, watch: &mut Watch<'_>) -> Result<()> {
        if self.files.is_dry_run() {
            self.reporter.step("dryrun", &format!("Would mark the node {} as a control plane", self.name()));
            return Ok(());
        }
        self.await_bootstrap(watch)?;
        let api = self.admin()?;
        if !self.renderer.has(Quirk::KubeletClientIsAdmin) {
            // This may be the cluster's first API server whose certificate alone does not let it reach kubelets.
            api.create_if_missing(&rbac::kubelet_client()).context("cannot let the API server reach kubelets")?;
        }
        mark::await_node(&api, self.name(), watch, self.config.timeouts.kubernetes_api_call.to_std())?;
        mark::control_plane(&api, &self.renderer.node.registration, self.reporter)
    }

    pub(super) fn await_control_plane(&self, watch: &mut Watch<'_>) -> Result<()> {
        let is_written =
            |component: &Component| !self.files.is_dry_run() && disk::exists(paths::manifest(component.name()));
        for component in self.renderer.pod_components().into_iter().filter(is_written) {
            self.await_pod(component, watch)?;
            self.reporter.step("control-plane-check", &format!("{component} is healthy"));
        }
        Ok(())
    }

    pub(super) fn await_pod(&self, component: Component, watch: &mut Watch<'_>) -> Result<()> {
        let limit = self.config.timeouts.control_plane_component_health_check.to_std();
        let probe = Probe::of_pod(component, &self.renderer.pod(component)?)?;
        probe.filter(|_| !self.files.is_dry_run()).map_or(Ok(()), |probe| watch.healthy(&probe, limit))
    }

    /// A rollout would miss this node, and counts on etcd's members staying as they are. A token may not ask.
    fn require_no_rollout(&self) -> Result<()> {
        if self.files.is_dry_run() || !self.files.exists(paths::ADMIN_KUBECONFIG) {
            return Ok(());
        }
        require_no_rollout(&self.admin()?, self.name())
    }

    /// The same flag can name a file with other keys in it. Only nodes that kubewright made publish theirs.
    fn require_same_encryption_keys(&self) -> Result<()> {
        if self.files.is_dry_run() || !self.files.exists(paths::ADMIN_KUBECONFIG) {
            return Ok(());
        }
        let ours = state::inputs::keys(&state::inputs::of_node(&ThisDisk, self.renderer, |component| {
            self.renderer.pod(component).unwrap_or_default()
        }));
        if ours.is_empty() {
            return Ok(());
        }
        for (other, record) in State::read(&self.admin()?, self.name(), true, &[])?.records {
            let keys = &record.keys.unreadable_by(&ours) | &ours.unreadable_by(&record.keys);
            if !keys.is_empty() && other != self.name() && self.node_object(&other)?.is_some() {
                let keys = Vec::from_iter(keys).join(", ");
                return Err(Error::with_help(
                    format!(
                        "this node and {other} could not read each other's data: their encryption keys differ ({keys})"
                    ),
                    format!("copy the file that --encryption-provider-config names from {other}"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn admin(&self) -> Result<Api> {
        self.api_of(paths::ADMIN_KUBECONFIG)
    }

    pub(super) fn api_of(&self, kubeconfig: &str) -> Result<Api> {
        let api =
            Api::from_file(kubeconfig).and_then(|api| self.detour.map_or(Ok(api.clone()), |server| api.at(server)));
        let api = api.context("cannot reach the cluster")?;
        Ok(api.with_patience(self.config.timeouts.kubernetes_api_call.to_std()))
    }
}
