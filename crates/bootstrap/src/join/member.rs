//! The node's own etcd member. It joins as a learner, so that until it has caught up it cannot cost quorum.

use kubewright_agent::apply::Attempt;
use kubewright_agent::etcd::{Cluster, Promotion};
use kubewright_agent::node::preflight::Preflight;
use kubewright_agent::node::watch::Watch;
use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_host::etcd::Member;
use kubewright_model::etcd::{MemberHealth, PATCH_CHECK, Survey, initial_cluster};
use kubewright_model::journal::{Membership, NewMember};
use kubewright_model::node::static_pod_name;
use kubewright_model::observed::image_version;
use kubewright_model::settings::pod_flag;
use kubewright_model::{Error, Result};
use kubewright_render::{EtcdMember, paths};

use super::Join;

const PHASE: &str = "etcd";

impl Join<'_> {
    /// Fails if etcd would not take this node. It changes nothing, so it can come before the kubelet starts.
    pub(super) fn survey_etcd(&self) -> Result<(Cluster, Survey)> {
        let cluster = Cluster::find(&self.admin()?, &self.renderer.cluster)?;
        let survey = cluster.survey()?;
        let own = self.own_member()?;
        survey.admit(&own.name, &own.peer_url)?;
        let data = paths::join(self.renderer.etcd_data_dir(), "member");
        match (survey.at(&own.peer_url).map(|health| &health.member), disk::exists(&data)) {
            (None, true) => Err(Error::with_help(
                format!("{data} holds the data of a member that this etcd does not have, so a new one cannot start"),
                "move it away, or run `kubewright reset` if that cluster is gone",
            )),
            // etcd panics when a member has forgotten what it once acknowledged.
            (Some(member), false) if !member.name.is_empty() => Err(Error::with_help(
                format!(
                    "etcd still has the member {} at {}, but its data is not on this node",
                    member.name, own.peer_url
                ),
                format!("run `etcdctl member remove {:x}` on another control plane, and join again", member.id),
            )),
            _ => Ok((cluster.with_patience(self.config.timeouts.etcd_api_call.to_std()), survey)),
        }
    }

    pub(super) fn join_etcd(&self, attempt: &mut Attempt, watch: &mut Watch<'_>) -> Result<()> {
        let own = self.own_member()?;
        if self.files.is_dry_run() {
            self.reporter
                .step("dryrun", &format!("Would add {} to etcd, and name the other members below", own.peer_url));
            return self.write_etcd_manifest(&own, &[]);
        }
        let (cluster, survey) = self.survey_etcd()?;
        // A learner that never started is what a killed run leaves. Any other member is not this run's to remove.
        if survey.at(&own.peer_url).is_none_or(|health| health.member.name.is_empty()) {
            attempt.note(Membership::Etcd(NewMember {
                peer_url: own.peer_url.clone(),
                others: survey.voters().flat_map(|health| health.member.client_urls.clone()).collect(),
                certificates_dir: self.renderer.cluster.certificates_dir.clone(),
                cri_socket: self.renderer.node.registration.cri_socket.clone(),
                pod: static_pod_name(Component::Etcd, self.name()),
                data_dir: self.renderer.etcd_data_dir().to_owned(),
            }))?;
        }
        let is_ahead =
            |health: &&MemberHealth| health.member.is_learner && !health.member.peer_urls.contains(&own.peer_url);
        let ahead = survey.0.iter().find(is_ahead);
        let behind = ahead.map(|other| format!(", after {}", other.label())).unwrap_or_default();
        self.reporter.progress(&format!("waiting for etcd to take a new member{behind}"));
        let members = cluster.add_learner(&own.peer_url).inspect_err(|_| {
            ahead.inspect(|other| {
                let (label, id) = (other.label(), other.member.id);
                self.reporter.warn(&format!("etcd takes one learner at a time; if the join of {label} is dead, run `etcdctl member remove {id:x}`"));
            });
        })?;
        self.reporter.step(PHASE, "Announced new etcd member joining to the existing etcd cluster");
        self.write_etcd_manifest(&own, &members)?;

        let limit = self.config.timeouts.control_plane_component_health_check.to_std();
        watch.until("this node's etcd member", limit, || match cluster.promote(&own.peer_url) {
            Ok(Promotion::Voting) => Ok(()),
            Ok(Promotion::NotStarted) => Err(format!("the others have not heard from it at {}", own.peer_url)),
            Ok(Promotion::CatchingUp) => Err("it is copying the data".to_owned()),
            Err(error) => Err(error.full_message()),
        })?;
        self.reporter.step(PHASE, "The new member has caught up, and now has a vote");
        self.await_pod(Component::Etcd, watch)
    }

    /// A member of the next minor release is an upgrade of etcd too, as when control planes are replaced one by one.
    pub(super) fn require_ready_members(&self, cluster: &Cluster) -> Result<()> {
        let Some(wanted) = image_version(&self.renderer.pod(Component::Etcd)?) else { return Ok(()) };
        let mut preflight = Preflight::new(self.policy.ignored, self.reporter);
        match cluster.shortfall(&wanted) {
            Ok(None) => {}
            Ok(Some(shortfall)) if self.policy.as_kubeadm => preflight.warn(PATCH_CHECK, &shortfall.to_string()),
            Ok(Some(shortfall)) => {
                preflight.error(PATCH_CHECK, format!("{shortfall}; `upgrade` on each control plane takes them there"));
            }
            Err(error) => preflight.warn(PATCH_CHECK, &error.full_message()),
        }
        preflight.finish()
    }

    /// Flags and patches can change both, so they are read from the final Pod.
    fn own_member(&self) -> Result<EtcdMember> {
        let pod = self.renderer.pod(Component::Etcd)?;
        let peer_url = pod_flag(&pod, "initial-advertise-peer-urls").and_then(|urls| urls.split(',').next());
        Ok(EtcdMember {
            name: pod_flag(&pod, "name").unwrap_or(self.name()).to_owned(),
            peer_url: peer_url.map_or_else(|| self.renderer.etcd_peer_url(), str::to_owned),
        })
    }

    fn write_etcd_manifest(&self, own: &EtcdMember, members: &[Member]) -> Result<()> {
        let Some(manifests) = self.manifests else { return Ok(()) };
        manifests.joining(self.renderer, initial_cluster(own, members))?.write(
            Component::Etcd,
            self.files,
            self.reporter,
        )
    }
}
