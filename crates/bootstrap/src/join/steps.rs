//! The phases in order, inside an attempt that is taken back if one of them fails.

use std::time::SystemTime;

use kubewright_agent::apply::Attempt;
use kubewright_agent::node::certs::{Issuer, Keys};
use kubewright_agent::node::watch::Watch;
use kubewright_agent::node::{dry_run, kubelet};
use kubewright_agent::records::record_node;
use kubewright_host::{disk, poll};
use kubewright_model::Result;
use kubewright_model::journal::NewNode;
use kubewright_render::paths;

use super::order::{self, Work};
use super::{Join, Step};

/// Callers look for the first line of each.
const WORKER_JOINED: &str = "
This node has joined the cluster:
* Its kubelet has a certificate of its own, and has registered.

Run 'kubectl get nodes' on a control plane to see it.
";
const CONTROL_PLANE_JOINED: &str = "
This node has joined the cluster and a new control plane instance was created:
* Its kubelet has a certificate of its own, and has registered.
* Its control plane runs, and its Node is labelled and tainted.

To administer the cluster from here: export KUBECONFIG=/etc/kubernetes/admin.conf
";

impl Join<'_> {
    pub(super) fn name(&self) -> &str {
        &self.renderer.node.registration.name
    }

    pub(super) fn carry_out(&self, keys: Keys, unfinished: Option<Attempt>) -> Result<()> {
        let is_real = !self.files.is_dry_run();
        let issuer = Issuer::new(self.renderer, self.files, keys, self.reporter);
        if let Some(earlier) = unfinished.as_ref().filter(|_| is_real) {
            self.reporter.step("undo", "Taking back an unfinished join first");
            earlier.undo(self.reporter)?;
        }
        let node = self.chosen.has("kubelet-start").then(|| self.node_object(self.name())).transpose()?.flatten();
        if self.chosen.has("preflight") {
            self.preflight(unfinished.is_some() && !is_real)?;
        }
        if !unfinished.is_some_and(|earlier| earlier.registered(self.name())) {
            self.require_free_name(node.as_ref())?;
        }
        if !self.policy.as_kubeadm {
            self.require_no_other_keys()?;
        }

        let is_new_node = is_real && self.is_whole && !self.is_in_use();
        // Such a kubelet can do nothing until this node's API server runs, so it may start while keys are made.
        let starts_local_kubelet = self.kubelet_is_local() && self.chosen.has("kubelet-start");
        let head_start = is_new_node && starts_local_kubelet && kubelet::may_start_early(self.renderer)?;
        let new_node = is_new_node.then(|| self.files_to_make()).transpose()?.map(|made| {
            let (name, cri_socket) = (self.name().to_owned(), self.renderer.node.registration.cri_socket.clone());
            NewNode { name, cri_socket, began: SystemTime::now(), was_registered: node.is_some(), made }
        });
        let mut attempt = Attempt::begin(new_node)?;
        if let Err(error) = self.run_phases(&issuer, head_start, &mut attempt) {
            self.take_back(&attempt);
            return Err(error);
        }
        if !is_real {
            return dry_run::show_files(self.renderer, self.files, "KUBEADM_JOIN_DRYRUN_DIR", self.reporter);
        }
        attempt.finish()?;
        if let Err(error) = self.record() {
            let effect = "until `kubewright apply --this-node` names them, its own settings and patches count as drift";
            self.reporter.warn(&format!("{}; {effect}", error.full_message()));
        }
        if self.is_whole {
            self.reporter.output(if self.renderer.node.is_control_plane {
                CONTROL_PLANE_JOINED
            } else {
                WORKER_JOINED
            });
        }
        Ok(())
    }

    fn take_back(&self, attempt: &Attempt) {
        // The token must not stay on a machine whose other files do.
        let has_token = self.chosen.has("kubelet-start") || self.chosen.has("kubelet-wait-bootstrap");
        let remove_token = |()| if has_token { self.files.remove(paths::BOOTSTRAP_KUBELET_KUBECONFIG) } else { Ok(()) };
        if let Err(fault) = attempt.undo(self.reporter).and_then(remove_token) {
            let advice = "run the join again or `kubewright reset`, and keep this machine on until then";
            self.reporter.warn(&format!("the join could not be taken back: {}; {advice}", fault.full_message()));
        }
    }

    fn run_phases(&self, issuer: &Issuer<'_>, head_start: bool, attempt: &mut Attempt) -> Result<()> {
        let mut watch = Watch::new(self.runtime, self.name(), self.documents, self.reporter);
        for work in order::of(self.chosen, head_start) {
            poll::stop_if_interrupted()?;
            match work {
                Work::Phase(step) if !self.renderer.node.is_control_plane && !step.is_for_workers() => {}
                Work::Phase(step) => self.run_step(step, issuer, attempt, &mut watch)?,
                Work::AwaitKubelet => self.await_kubelet(&mut watch)?,
                Work::WriteControllers => self.write_controllers()?,
            }
        }
        self.end_detour(&mut watch)
    }

    fn run_step(&self, step: Step, issuer: &Issuer<'_>, attempt: &mut Attempt, watch: &mut Watch<'_>) -> Result<()> {
        let has_local_etcd = self.renderer.node.is_control_plane && self.renderer.cluster.etcd.external.is_none();
        match step {
            // It has come before the attempt.
            Step::Preflight | Step::Retired => Ok(()),
            Step::DownloadCertificates => self.save_shared_files(),
            Step::Certificates => self.issue_certificates(issuer),
            Step::Kubeconfigs => self.issue_kubeconfigs(issuer),
            // etcd's Pod names the members, of which this node is not yet one.
            Step::StaticPods => self.write_api_server(),
            Step::CheckEtcd if !has_local_etcd || self.files.is_dry_run() => Ok(()),
            Step::CheckEtcd if self.is_whole && !self.joins_etcd() => Ok(()),
            Step::CheckEtcd => self.require_ready_members(&self.survey_etcd()?.0),
            Step::StartKubelet => {
                watch.restart();
                self.start_kubelet()?;
                if self.kubelet_is_local() { Ok(()) } else { self.await_bootstrap(watch) }
            }
            // Alone, either phase does the work, so that a script for one release runs on all.
            Step::JoinEtcd { before_bootstrap } if self.is_whole && before_bootstrap != self.kubelet_is_local() => {
                Ok(())
            }
            Step::JoinEtcd { .. } if has_local_etcd => self.join_etcd(attempt, watch),
            Step::JoinEtcd { .. } => Ok(()),
            Step::AwaitBootstrap => self.await_bootstrap(watch),
            Step::MarkControlPlane => self.mark_control_plane(watch),
            Step::AwaitControlPlane => self.await_control_plane(watch),
        }
    }

    fn joins_etcd(&self) -> bool {
        self.chosen.iter().any(|(_, step)| step == Step::JoinEtcd { before_bootstrap: self.kubelet_is_local() })
    }

    /// After any phase that wrote settings, as soon as there are credentials to record them with.
    fn record(&self) -> Result<()> {
        let is_control_plane = self.renderer.node.is_control_plane;
        let path = if is_control_plane { paths::ADMIN_KUBECONFIG } else { paths::KUBELET_KUBECONFIG };
        let has_pods = is_control_plane && self.chosen.has("control-plane-prepare/control-plane");
        if (has_pods || self.chosen.has("kubelet-start")) && disk::exists(path) {
            record_node(&self.api_of(path)?, self.renderer)?;
        }
        Ok(())
    }
}
