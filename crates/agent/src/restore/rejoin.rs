//! A control plane that etcd no longer counts, as after a recovery, becomes a member again.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::Documents;
use kubewright_executor::restore::{self, Site};
use kubewright_host::disk;
use kubewright_model::etcd::{Member, initial_cluster};
use kubewright_model::files::Content;
use kubewright_model::places::{HELD, RESTORE};
use kubewright_model::restore::{Progress, Step};
use kubewright_model::settings::pod_flag;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::edits::rewrite;
use kubewright_planner::restore::set_pod_flag;
use kubewright_render::EtcdMember;

use super::look::data_dir;
use super::{PHASE, START_LIMIT, manifest, start_kubelet};
use crate::access::reachable_api;
use crate::apply::{self, ThisNode};
use crate::disk::ThisDisk;
use crate::etcd::{Cluster, Promotion};
use crate::local;

const ETCD: &str = "etcd.yaml";
const PATIENCE: Duration = Duration::from_secs(60);

fn peer_url() -> Result<Option<String>> {
    Ok(pod_flag(&manifest(Component::Etcd)?, "initial-advertise-peer-urls")
        .and_then(|it| it.split(',').next())
        .map(str::to_owned))
}

/// Whether this node runs a member of its own that has no vote among `members`, or a rejoin was cut short.
pub fn is_stray(members: &[Member]) -> Result<bool> {
    let is_out = |url: String| !members.iter().any(|member| member.has_peer_url(&url) && !member.is_learner);
    let is_held = disk::exists(restore::held("kube-apiserver.yaml")) && apply::require_no_restore().is_ok();
    Ok(peer_url()?.is_some_and(is_out) || is_held)
}

/// Those of the cluster's etcd, if this node is a stray. A node whose own member serves is not asked further.
pub fn members_without_this_node() -> Option<Vec<Member>> {
    peer_url().ok()??;
    let serves = Cluster::of_this_node().and_then(|it| it.with_patience(Duration::ZERO).client()).is_ok();
    if serves && !disk::exists(HELD) {
        return None;
    }
    let api = reachable_api(Duration::ZERO).ok()?;
    let members = Cluster::find(&api, &local::config().ok()?).ok()?.members().ok()?;
    is_stray(&members).ok()?.then_some(members)
}

/// Whether this node's etcd has fewer voters than that.
pub fn lacks_members(control_planes: usize) -> bool {
    let members = || Cluster::of_this_node().map(|it| it.members_as_known()).unwrap_or_default();
    peer_url().is_ok_and(|own| own.is_some()) && members().iter().filter(|it| !it.is_learner).count() < control_planes
}

/// `members` are those of the etcd that serves. This node's old data is set aside.
pub fn rejoin(members: &[Member], reporter: &dyn Reporter) -> Result<()> {
    let (_lock, documents) = (apply::lock()?, Documents::default());
    let (node, own) = (ThisNode::new(&documents, reporter), peer_url()?.context("it has no etcd of its own")?);
    if !members.iter().any(|member| member.has_peer_url(&own)) {
        if Cluster::of_this_node().is_ok_and(|it| it.with_patience(Duration::ZERO).client().is_ok()) {
            let help = "find out which has the data that you want, and stop the other's kubelets and containers";
            return Err(Error::with_help("its etcd has a quorum of its own, so there are two that take writes", help));
        }
        let folder = data_dir(&manifest(Component::Etcd)?).context("its etcd manifest names no data-dir")?;
        restore::stop(&node)?;
        restore::set_data_aside(&node, &folder, &jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string())?;
        reporter.step(PHASE, &format!("Its old data is set aside in {folder}"));
    }
    join(&node, members.iter().filter(|it| !it.has_peer_url(&own)).flat_map(|it| it.client_urls.clone()).collect())?;
    restore::start(&node)?;
    // A restore that it was cut off from is over.
    let unfinished = Progress::read(&ThisDisk)?.filter(|it| !it.has(Step::Finish));
    Ok(unfinished.map(|_| disk::remove(RESTORE)).transpose().map(drop)?)
}

/// The node has no data, or that of a learner. `others` are client URLs.
pub(super) fn join(node: &ThisNode<'_>, others: Vec<String>) -> Result<()> {
    let (own, config) = (peer_url()?.context("it has no etcd of its own")?, local::config()?);
    let cluster = Cluster::stacked(others, &config.certificates_dir)?.with_patience(PATIENCE);
    let members = cluster.add_learner(&own)?;
    if let Some(text) = disk::read_optional(restore::held(ETCD))?.map(Content) {
        let mut pod = text.yaml();
        let name = pod_flag(&pod, "name").unwrap_or("default").to_owned();
        let members = initial_cluster(&EtcdMember { name, peer_url: own.clone() }, &members);
        set_pod_flag(&mut pod, "initial-cluster", &EtcdMember::list(&members));
        set_pod_flag(&mut pod, "initial-cluster-state", "existing");
        node.write_owned(&restore::held(ETCD), &rewrite(Some(&text), &pod)?, 0o600, [0, 0])?;
    }
    let mut watch = node.watch(vec![Component::Etcd])?;
    restore::release(node, &[ETCD]).and_then(|()| start_kubelet(node.reporter))?;
    watch.until("etcd", START_LIMIT, || match cluster.promote(&own) {
        Ok(Promotion::Voting) => Ok(()),
        Ok(_) => Err("it is catching up".to_owned()),
        Err(error) => Err(error.full_message()),
    })?;
    node.reporter.step(PHASE, "It is a member of etcd again");
    Ok(())
}
