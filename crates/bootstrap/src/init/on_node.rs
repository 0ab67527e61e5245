//! The phases that work on the node's disk and services.

use std::time::Duration;

use kubewright_agent::node::preflight::{Arrival, Preflight};
use kubewright_agent::node::static_pod::running_container;
use kubewright_agent::node::watch::Hook;
use kubewright_agent::node::{Files, kubelet};
use kubewright_catalog::Component;
use kubewright_host::cri::{self, State};
use kubewright_host::poll;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Credentials, Kubeconfig, Material};
use kubewright_render::{Ca, paths};

use super::Init;

/// How long a component of an unfinished run has to end by itself. Nobody uses that cluster yet.
const STOP_GRACE: Duration = Duration::from_secs(5);
const LONGEST_HEAD_START: Duration = Duration::from_secs(2);

impl Init<'_> {
    pub(super) fn preflight(&self) -> Result<()> {
        let Self { renderer, reporter, runtime, .. } = *self;
        let node = &renderer.node.registration;
        reporter.step("preflight", "Running pre-flight checks");
        let mut preflight = Preflight::new(&self.options.ignored, reporter).resuming(self.resuming);
        preflight.root().finish()?;
        preflight.control_plane(renderer, Arrival::First).machine(node, Some(&renderer.version));
        preflight.kubelet_fits(runtime, renderer)?.finish()?;
        preflight.images(runtime, node, &self.manifests.images, self.files.is_dry_run())
    }

    /// With a CA whose key is elsewhere nothing can be signed, so all that it would sign must be there.
    pub(super) fn require_externally_signed_files(&self) -> Result<()> {
        let renderer = self.renderer;
        let leaves = renderer.certificates().into_iter();
        let leaves =
            leaves.filter(|leaf| renderer.is_external(leaf.signer) && self.chosen.has(&format!("certs/{}", leaf.name)));
        let pairs =
            leaves.flat_map(|leaf| ["crt", "key"].map(|ending| renderer.pki_path(&format!("{}.{ending}", leaf.stem))));
        let kubeconfigs = renderer.kubeconfigs().into_iter().filter(|_| renderer.is_external(Ca::Kubernetes));
        let kubeconfigs = kubeconfigs.filter(|spec| self.chosen.has(&format!("kubeconfig/{}", spec.name)));
        let mut missing: Vec<String> = pairs.chain(kubeconfigs.map(|spec| self.kubeconfig_path(spec.path))).collect();
        missing.retain(|path| !self.files.exists(path));
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::with_help(
            format!(
                "invalid or incomplete external CA: its key is not here, and these are missing:\n\t{}",
                missing.join("\n\t")
            ),
            "`kubewright certs generate-csr` makes the requests to have signed",
        ))
    }

    pub(super) fn certificate(&self, name: &str) -> Result<()> {
        match self.renderer.certificates().iter().find(|leaf| leaf.name == name) {
            Some(leaf) => self.issuer.leaf(leaf),
            None => self.skip_for_external_etcd(name),
        }
    }

    pub(super) fn skip_for_external_etcd(&self, name: &str) -> Result<()> {
        self.reporter.step("certs", &format!("External etcd mode: Skipping {name}"));
        Ok(())
    }

    pub(super) fn kubeconfig(&self, name: &str) -> Result<()> {
        let specs = self.renderer.kubeconfigs();
        let mut named = specs.iter().filter(|spec| spec.name == name);
        named.try_for_each(|spec| self.issuer.kubeconfig(spec, &self.kubeconfig_path(spec.path)))
    }

    /// Where the kubeconfig with this usual path is.
    pub(super) fn kubeconfig_path(&self, usual: &str) -> String {
        let folder = self.options.kubeconfig_dir.as_ref();
        folder.map_or_else(|| usual.to_owned(), |folder| paths::join(folder, paths::file_name(usual)))
    }

    /// Whether processes may start while keys are still being made: no file of an earlier life can then turn out unfit.
    pub(super) fn allows_head_start(&self) -> Result<bool> {
        let renderer = self.renderer;
        let leaves = renderer.certificates().into_iter().map(|leaf| renderer.pki_path(&format!("{}.key", leaf.stem)));
        let kubeconfigs = renderer.kubeconfigs().into_iter().map(|spec| self.kubeconfig_path(spec.path));
        let is_new = !leaves.chain(kubeconfigs).chain(self.manifests.paths()).any(|path| self.files.exists(&path));
        let starts_all = self.chosen.has("kubelet-start") && self.chosen.has("wait-control-plane");
        Ok(is_new && starts_all && kubelet::may_start_early(renderer)?)
    }

    pub(super) fn start_kubelet(&mut self) -> Result<()> {
        let is_real = !self.files.is_dry_run();
        if is_real {
            kubelet::stop()?;
        }
        if is_real && self.resuming && self.is_whole {
            self.stop_old_components()?;
        }
        kubelet::write(self.renderer, self.files, self.reporter)?;
        if is_real {
            self.reporter.step("kubelet-start", "Starting the kubelet");
            self.watch.restart();
            kubelet::start(self.reporter)?;
        }
        Ok(())
    }

    /// What an unfinished run left running has read the files of that run, and must not pass for healthy.
    fn stop_old_components(&self) -> Result<()> {
        let doing = "cannot stop the containers of the unfinished init";
        let containers = self.runtime.containers(&[(cri::POD_NAMESPACE, NAMESPACE)]).context(doing)?;
        for component in self.renderer.pod_components().into_iter().rev() {
            let running = containers.iter().filter(|old| old.name == component.name() && old.state == State::Running);
            for container in running {
                self.reporter.progress(&format!("stopping the {component} of the unfinished init"));
                let grace = if component == Component::Etcd { STOP_GRACE * 6 } else { STOP_GRACE };
                self.runtime.stop_container(&container.id, grace).context(doing)?;
            }
        }
        Ok(())
    }

    /// All else waits for etcd and the API server, so they get the cores first. The other two Pods then start while
    /// etcd sits out its first election.
    pub(super) fn await_turn_of(&mut self, component: Component) -> Result<()> {
        self.await_kubelet()?;
        if component == Component::ControllerManager {
            let node = &self.renderer.node.registration.name;
            let is_up_or_absent = |pod: Component| {
                !self.files.exists(&paths::manifest(pod.name())) || running_container(self.runtime, node, pod).is_some()
            };
            let both_run = || [Component::Etcd, Component::ApiServer].into_iter().all(is_up_or_absent);
            // One that fails is explained by the wait for the control plane.
            poll::until(LONGEST_HEAD_START, || Ok::<_, Error>(both_run().then_some(())))?;
        }
        Ok(())
    }

    pub(super) fn await_kubelet(&mut self) -> Result<()> {
        kubelet::await_health(self.renderer, &mut self.watch, self.config.timeouts.kubelet_health_check.to_std())
    }

    /// Points the kubelet's kubeconfig at the certificate that it rotates.
    pub(super) fn finalize_kubelet(&mut self) -> Result<()> {
        if self.chosen.has("wait-control-plane") {
            // The restart makes the kubelet create its mirror Pods, which it can once the priority classes exist.
            self.await_api_server(&[Hook::DefaultRoles])?;
        }
        let current = kubelet::client_certificate(self.renderer);
        if !self.files.exists(&current) {
            self.reporter.detail(&format!("{current} is missing, so the kubelet does not rotate its certificate"));
            return Ok(());
        }
        let path = self.kubeconfig_path(paths::KUBELET_KUBECONFIG);
        let doing = format!("cannot update {path}");
        let mut kubeconfig = Kubeconfig::parse(kubewright_host::disk::read(&path)?).context(&doing)?;
        let file = || Material::File(current.clone().into());
        kubeconfig.set_credentials(Credentials::Certificate { certificate: file(), key: file() });
        self.files.write(&path, kubeconfig.to_yaml().context(doing)?, Files::PRIVATE)?;
        self.reporter
            .step("kubelet-finalize", &format!("Updating \"{path}\" to point to a rotatable client certificate"));
        kubelet::start(self.reporter)
    }
}
