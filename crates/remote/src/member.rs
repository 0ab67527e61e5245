//! What a node of a running cluster does for itself.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::probes::{Connected, observe_node};
use kubewright_agent::{apply, etcd, local};
use kubewright_bootstrap::reset;
use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_host::{disk, poll};
use kubewright_model::component::path_of;
use kubewright_model::phase::Selection;
use kubewright_model::retired::Retired;
use kubewright_model::{Error, Reporter, Result};
use kubewright_pki::digest;
use kubewright_planner::cluster::KubeletOrder;
use kubewright_planner::drift;
use kubewright_planner::export::NodeExport;
use kubewright_planner::procedure::LastChange;
use kubewright_render::{POD_COMPONENTS, paths};

use crate::{health, setup};

const QUORUM_PATIENCE: Duration = Duration::from_secs(60);
const POD_PATIENCE: Duration = Duration::from_secs(240);

/// An address may have come to lead to another machine.
pub(crate) fn require_name(wanted: &str) -> Result<()> {
    let name = local::name()?;
    if name == wanted { Ok(()) } else { Err(Error::new(format!("its address leads to the node {name}"))) }
}

/// `files` are the digests of what the Inventory sends, by path.
pub(crate) fn drift(name: &str, files: &BTreeMap<String, String>) -> Result<drift::Report> {
    if !disk::exists(paths::KUBELET_KUBECONFIG) {
        let mut report = drift::Report::default();
        report.note_difference(name, "the host", ["state", "a node", "not joined"]);
        return Ok(report);
    }
    require_name(name)?;
    let mut report = match Connected::observe() {
        Ok(seen) => drift::find(&seen, &seen.probes)?,
        Err(_) => drift::on_node_alone(name, &observe_node(name, &local::cri_socket()?)?)?,
    };
    let retired = Retired::read(&ThisDisk)?;
    for (path, wanted) in files.iter().filter(|(_, wanted)| !retired.files.contains(*wanted)) {
        let found = disk::read_optional(path)?.map_or("missing".to_owned(), |content| digest(&content));
        if found != *wanted && report.drift.iter().all(|it| it.place != *path || it.expected.as_ref() != Some(wanted)) {
            report.note_difference(name, path, ["content", &format!("the Inventory's, {wanted}"), &found]);
        }
    }
    Ok(report)
}

/// A host that is no node has none.
pub(crate) fn last_change(name: &str) -> Result<Option<LastChange>> {
    if !disk::exists(paths::KUBELET_KUBECONFIG) {
        return Ok(None);
    }
    require_name(name)?;
    LastChange::of(&ThisDisk)
}

pub(crate) fn export(with_secrets: bool) -> Result<NodeExport> {
    NodeExport::of(&*Connected::observe()?, with_secrets)
}

pub(crate) fn reset(reporter: &dyn Reporter) -> Result<()> {
    let mut input = Input::default();
    input.set("force", Kind::Reset, "force", Some(true));
    let options =
        reset::Options { as_kubeadm: false, ignored: Vec::new(), kubeconfig: paths::ADMIN_KUBECONFIG.to_owned() };
    reset::run(&input, &Selection::default(), &options, reporter)
}

/// A kubelet of another release may start its static Pods anew, so etcd must be able to spare this node's member.
pub(crate) fn replace_kubelet(order: &KubeletOrder, reporter: &dyn Reporter) -> Result<()> {
    let (_lock, name) = (apply::begin(reporter)?, local::name()?);
    let pods: Vec<_> =
        POD_COMPONENTS.into_iter().filter(|it| local::is_control_plane() && disk::exists(path_of(*it))).collect();
    if pods.contains(&Component::Etcd) {
        let etcd = etcd::Cluster::of_this_node()?;
        poll::retry(QUORUM_PATIENCE, |_| true, || etcd.survey()?.require_spare(&name))?;
    }
    setup::replace_kubelet(order, reporter)?;
    poll::retry(
        POD_PATIENCE,
        |_| true,
        || {
            let fault =
                pods.iter().find_map(|pod| Some(format!("{pod} is not healthy: {}", health::fault(*pod, &name)?)));
            fault.inspect(|fault| reporter.progress(fault)).map_or(Ok(()), |fault| Err(Error::new(fault)))
        },
    )
}
