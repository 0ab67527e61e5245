//! The phases that work through the API server.

use std::path::Path;
use std::time::{Duration, Instant};

use kubewright_agent::node::mark;
use kubewright_agent::node::watch::{Hook, Probe};
use kubewright_agent::upload::upload;
use kubewright_catalog::Component;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::{disk, poll};
use kubewright_model::{Context, Result};
use kubewright_pki::Kubeconfig;
use kubewright_render::objects::rbac;
use kubewright_render::{Quirk, paths};
use serde_json::Value;

use super::Init;
use crate::tokens;

const CHECK: &str = "control-plane-check";
const GRANTING: &str = "cannot give admin.conf its rights";
const HEALTH_REPLY_LIMIT: Duration = Duration::from_secs(3);

impl Init<'_> {
    /// Waits only until the API server takes writes. The rest of the control plane comes up while the later phases run.
    pub(super) fn await_serving(&mut self) -> Result<()> {
        let start = Instant::now();
        self.reporter.step("wait-control-plane", "Waiting for the kubelet to start the control plane");
        self.await_kubelet()?;
        self.reporter.step("kubelet-check", &format!("The kubelet is healthy after {:.1?}", start.elapsed()));
        self.await_api_server(&[Hook::PriorityClasses, Hook::DefaultRoles])?;
        self.reporter.step(CHECK, &format!("kube-apiserver serves after {:.1?}", start.elapsed()));
        Ok(())
    }

    pub(super) fn await_api_server(&mut self, pending: &[Hook]) -> Result<()> {
        let kubeconfig = self.early_kubeconfig().unwrap_or_else(|| self.admin_path());
        let api = self.connect(&kubeconfig)?.without_retries(HEALTH_REPLY_LIMIT);
        self.watch.api_server(&api, pending, self.config.timeouts.control_plane_component_health_check.to_std())
    }

    /// The rest of `wait-control-plane`.
    pub(super) fn await_control_plane(&mut self) -> Result<()> {
        let limit = self.config.timeouts.control_plane_component_health_check.to_std();
        self.await_api_server(&[])?;
        self.reporter.step(CHECK, "kube-apiserver is healthy");
        if self.api.get().is_some() {
            let admin = self.admin()?;
            // `bootstrap-token` grants this, but `kubectl logs` needs it in a cluster without tokens too.
            if !self.renderer.has(Quirk::KubeletClientIsAdmin) {
                admin.create_if_missing(&rbac::kubelet_client()).context("cannot let the API server reach kubelets")?;
            }
        }
        for component in [Component::ControllerManager, Component::Scheduler] {
            if disk::exists(paths::manifest(component.name()))
                && let Some(probe) = Probe::of_pod(component, &self.renderer.pod(component)?)?
            {
                self.watch.healthy(&probe, limit)?;
                self.reporter.step(CHECK, &format!("{component} is healthy"));
            }
        }
        if self.is_whole { self.await_kubelet() } else { Ok(()) }
    }

    pub(super) fn upload_cluster_config(&self) -> Result<()> {
        self.reporter.step("upload-config", "Storing the configuration in the ConfigMap kube-system/kubeadm-config");
        upload(self.api()?, &self.renderer.kubeadm_config_objects()?)
    }

    pub(super) fn upload_kubelet_config(&mut self) -> Result<()> {
        self.reporter
            .step("kubelet", "Storing the kubelets' configuration in the ConfigMap kube-system/kubelet-config");
        upload(self.api()?, &self.renderer.kubelet_config_objects()?)?;
        if self.renderer.has_instance_config() {
            return Ok(());
        }
        mark::cri_socket(&self.await_node()?, &self.renderer.node.registration)
    }

    pub(super) fn upload_certificates(&self) -> Result<()> {
        let Some(key) = &self.certificate_key else {
            self.reporter.step("upload-certs", "Skipping phase. Please see --upload-certs");
            return Ok(());
        };
        self.reporter.step("upload-certs", "Storing the certificates in the Secret kube-system/kubeadm-certs");
        tokens::upload_certs(self.api()?, &self.renderer.cluster, key)?;
        if !self.options.hide_certificate_key {
            self.reporter.output(&format!("[upload-certs] Using certificate key:\n{}\n", key.expose()));
        }
        Ok(())
    }

    pub(super) fn mark_control_plane(&mut self) -> Result<()> {
        mark::control_plane(&self.await_node()?, &self.renderer.node.registration, self.reporter)
    }

    pub(super) fn bootstrap_tokens(&self) -> Result<()> {
        let api = self.api()?;
        for spec in &self.tokens {
            tokens::put(api, spec)?;
            if !self.options.hide_token {
                self.reporter.output(&format!("[bootstrap-token] Using token: {}\n", spec.token.expose()));
            }
        }
        self.reporter.step("bootstrap-token", "Configuring the roles and the cluster-info with which nodes join");
        upload(api, &self.bootstrap_objects()?)
    }

    pub(super) fn bootstrap_objects(&self) -> Result<Vec<Value>> {
        let authorities =
            self.admin_kubeconfig()?.authority_certificates().context("cannot read the kubeconfig's CA")?;
        let bundle: String = authorities.iter().map(|certificate| certificate.to_pem()).collect();
        Ok(self.renderer.bootstrap_objects(bundle.as_bytes())?)
    }

    /// The administrator's kubeconfig, with all that it names embedded.
    pub(super) fn admin_kubeconfig(&self) -> Result<Kubeconfig> {
        let path = self.admin_path();
        let text = self.files.read(&path)?.context(format!("{path} is missing"))?;
        let kubeconfig = Kubeconfig::parse(text).context(format!("cannot read {path}"))?;
        Ok(kubeconfig.embed(Path::new(&paths::parent(&path)), |file| disk::read(file))?)
    }

    /// The client with which the phases write.
    pub(super) fn api(&self) -> Result<&Api> {
        if let Some(api) = self.api.get() {
            return Ok(api);
        }
        let api = self.early_kubeconfig().map_or_else(|| self.admin(), |path| self.early_client(&path))?;
        Ok(self.api.get_or_init(|| api))
    }

    /// `super-admin.conf`, in a run that starts the API server. Until that has made its roles, no other has any right.
    fn early_kubeconfig(&self) -> Option<String> {
        let is_wanted = self.chosen.has("wait-control-plane") && self.options.kubeconfig.is_none();
        Some(self.kubeconfig_path(paths::SUPER_ADMIN_KUBECONFIG)).filter(|path| is_wanted && disk::exists(path))
    }

    fn early_client(&self, kubeconfig: &str) -> Result<Api> {
        let patience = self.config.timeouts.kubernetes_api_call.to_std();
        let api = self.connect(kubeconfig)?.with_patience(patience);
        api.create_if_missing(&rbac::cluster_admins()).context(GRANTING)?;
        for name in ["kube-system", "kube-public"] {
            let doing = format!("the API server has not made the namespace {name}");
            poll::until(patience, || api.get(Kind::NAMESPACE, "", name)).context(&doing)?.context(doing)?;
        }
        Ok(api)
    }

    /// The administrator's client. Its rights are granted if they are missing.
    fn admin(&self) -> Result<Api> {
        let patience = self.config.timeouts.kubernetes_api_call.to_std();
        let admin = self.connect(&self.admin_path())?.with_patience(patience);
        let super_admin = self.kubeconfig_path(paths::SUPER_ADMIN_KUBECONFIG);
        let binding = rbac::cluster_admins();
        let try_rights =
            || admin.get(Kind::CLUSTER_ROLE_BINDING, "", binding["metadata"]["name"].as_str().unwrap_or_default());
        match try_rights() {
            Err(error) if error.is_forbidden() && disk::exists(&super_admin) => {
                self.connect(&super_admin)?.with_patience(patience).create_if_missing(&binding).context(GRANTING)?;
                poll::retry(patience, kubewright_host::kube::Error::is_forbidden, try_rights).context(GRANTING)?;
            }
            // Another user's kubeconfig may have just the rights that its phase needs.
            Err(error) if error.is_forbidden() => {}
            result => drop(result.context("cannot reach the cluster")?),
        }
        Ok(admin)
    }

    fn await_node(&mut self) -> Result<Api> {
        let (api, limit) = (self.api()?.clone(), self.config.timeouts.kubernetes_api_call.to_std());
        mark::await_node(&api, &self.renderer.node.registration.name, &mut self.watch, limit)?;
        Ok(api)
    }

    /// A run that starts the API server talks to it directly, since a load balancer may take it in only later.
    fn connect(&self, kubeconfig: &str) -> Result<Api> {
        let doing = format!("cannot use {kubeconfig}");
        let api = Api::from_file(kubeconfig).context(&doing)?;
        if !self.chosen.has("wait-control-plane") {
            return Ok(api);
        }
        api.at(&format!("https://{}", self.renderer.local_endpoint())).context(doing)
    }

    fn admin_path(&self) -> String {
        self.options.kubeconfig.clone().unwrap_or_else(|| self.kubeconfig_path(paths::ADMIN_KUBECONFIG))
    }
}
