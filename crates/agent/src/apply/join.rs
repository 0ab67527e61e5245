//! `join` on the journal: each thing that it adds is written down first, so that a failure or the next run can take
//! it out again.

use std::time::Duration;

use kubewright_config::Documents;
use kubewright_executor::Executor;
use kubewright_host::cri::{Runtime, Sandbox};
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll::{self, Deadline};
use kubewright_model::files::Files;
use kubewright_model::journal::{Action, Change, Entry, Membership, NewMember, NewNode};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::places::JOINING;
use kubewright_model::{Context, Error, Reporter, Result, Silent};
use kubewright_render::paths;

use super::machine::ThisNode;
use crate::disk::ThisDisk;
use crate::etcd::{Cluster, Departure};
use crate::node::kubelet;

const PHASE: &str = "undo";
const ETCD_PATIENCE: Duration = Duration::from_secs(30);
const QUIET_TIME: Duration = Duration::from_secs(1);
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);

/// One run of `join`.
pub struct Attempt {
    entry: Entry,
    /// `None` for a single phase, and on a machine that was already in use: those are not a later run's to clear.
    journal: Option<&'static str>,
}

impl Attempt {
    /// `node` is the machine, if this run makes a node of it.
    pub fn begin(node: Option<NewNode>) -> Result<Self> {
        let entry = Entry { begun: 0, change: Change::new("join", [], &[]) };
        let mut attempt = Self { entry, journal: node.is_some().then_some(JOINING) };
        node.into_iter().try_for_each(|node| attempt.note(Membership::Node(node)))?;
        Ok(attempt)
    }

    /// The run that was killed on this machine, or that could not take its changes back.
    pub fn unfinished() -> Result<Option<Self>> {
        Ok(Entry::load(JOINING, |path| ThisDisk.content(path))?.map(|entry| Self { entry, journal: Some(JOINING) }))
    }

    /// Whether it was this run, if any, that made the Node of this name.
    pub fn registered(&self, name: &str) -> bool {
        let mut actions = self.entry.change.actions();
        actions
            .any(|it| matches!(it, Action::Join(Membership::Node(node)) if node.name == name && !node.was_registered))
    }

    /// To be called before any of it is done.
    pub fn note(&mut self, membership: Membership) -> Result<()> {
        with_executor(self.journal, &Silent, |executor| executor.note(&mut self.entry, Action::Join(membership)))
    }

    /// From here on nothing is taken back.
    pub fn finish(&self) -> Result<()> {
        with_executor(self.journal, &Silent, |executor| executor.forget())
    }

    /// Takes everything back. If the member cannot leave etcd, all is left running, since its vote may be needed.
    pub fn undo(&self, reporter: &dyn Reporter) -> Result<()> {
        with_executor(self.journal, reporter, |executor| executor.undo(&self.entry).map(drop))
    }
}

fn with_executor(
    journal: Option<&'static str>,
    reporter: &dyn Reporter,
    work: impl FnOnce(Executor<'_, ThisNode<'_>>) -> Result<()>,
) -> Result<()> {
    work(Executor::with_journal(&ThisNode::new(&Documents::default(), reporter), journal))
}

pub(super) fn leave(membership: &Membership, reporter: &dyn Reporter) -> Result<()> {
    match membership {
        Membership::Etcd(member) => remove_member(member, reporter),
        Membership::Node(node) => clear_node(node, reporter),
    }
}

fn remove_member(member: &NewMember, reporter: &dyn Reporter) -> Result<()> {
    let NewMember { peer_url, certificates_dir, .. } = member;
    // The keys go only after the member has, so without them a killed undo has got past this step.
    if disk::exists(paths::join(certificates_dir, "etcd/ca.crt")) || disk::exists(paths::manifest("etcd")) {
        match Cluster::stacked(member.others.clone(), certificates_dir)?.with_patience(ETCD_PATIENCE).leave(peer_url)? {
            Departure::Removed => reporter.step(PHASE, &format!("Took the member {peer_url} out of etcd")),
            Departure::NotAMember => {}
            Departure::LastMember => return Err(Error::new("this node has become etcd's only member")),
        }
    }
    disk::remove(paths::manifest("etcd"))?;
    remove_pods(&member.cri_socket, |pod| pod.name == member.pod && pod.namespace == NAMESPACE)?;
    Ok(disk::remove_tree(paths::join(&member.data_dir, "member")).map(drop)?)
}

fn clear_node(node: &NewNode, reporter: &dyn Reporter) -> Result<()> {
    // Until the kubelet has its config, it has started nothing.
    if disk::exists(paths::KUBELET_CONFIG) {
        kubelet::stop()?;
        remove_pods(&node.cri_socket, |pod| pod.created >= node.began)?;
    }
    // A worker has no right to delete its Node, but registering is the last thing that it can fail at.
    if !node.was_registered
        && disk::exists(paths::KUBELET_KUBECONFIG)
        && disk::exists(paths::ADMIN_KUBECONFIG)
        && let Err(error) =
            Api::from_file(paths::ADMIN_KUBECONFIG).and_then(|api| api.delete(Kind::NODE, "", &node.name))
    {
        reporter.warn(&format!("the Node {} may be left in the cluster: {error}", node.name));
    }
    node.made.iter().try_for_each(|path| disk::remove_tree(path).map(drop))?;
    reporter.step(PHASE, "Removed what the join had put on this node, so it can be run again");
    Ok(())
}

/// A Pod that the kubelet asked for just before it stopped can appear a moment later, so it looks until none does.
fn remove_pods(cri_socket: &str, is_ours: impl Fn(&Sandbox) -> bool) -> Result<()> {
    let doing = "cannot remove the Pods that the join started";
    let runtime = Runtime::new(cri_socket).context(doing)?;
    let (mut quiet, mut fault) = (Deadline::after(QUIET_TIME), None);
    let done = poll::until(REMOVAL_LIMIT, || {
        for pod in runtime.sandboxes().context(doing)?.iter().filter(|pod| is_ours(pod)) {
            fault = runtime.stop_sandbox(&pod.id).and_then(|()| runtime.remove_sandbox(&pod.id)).err();
            quiet = Deadline::after(QUIET_TIME);
        }
        Ok::<_, Error>(quiet.has_passed().then_some(()))
    })?;
    done.context(fault.map_or(doing.to_owned(), |fault| format!("{doing}: {fault}")))
}
