//! What a join has changed so far, and how to take it back.
//!
//! It is written down before each change, so that after a kill the next run can take back the last one's.

use std::time::{Duration, SystemTime};

use kubewright_agent::etcd::{Cluster, Departure};
use kubewright_agent::node::{Files, kubelet};
use kubewright_host::cri::{Runtime, Sandbox};
use kubewright_host::disk;
use kubewright_host::kube::{Api, Kind};
use kubewright_host::poll::{self, Deadline};
use kubewright_model::format::from_versioned;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_render::paths;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// It is kept among the kubelet's files because stock `kubeadm reset` clears those too.
const UNFINISHED_NAME: &str = "kubewright-join-unfinished";
const FORMAT: u64 = 1;
const PHASE: &str = "undo";
const ETCD_PATIENCE: Duration = Duration::from_secs(30);
const QUIET_TIME: Duration = Duration::from_secs(1);
const REMOVAL_LIMIT: Duration = Duration::from_secs(60);

/// One run of `join`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Attempt {
    /// `None` for a single phase, and on a machine that was already in use: those are not the join's to clear.
    node: Option<NewNode>,
    member: Option<NewMember>,
}

/// A machine that was no node before.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NewNode {
    pub name: String,
    pub cri_socket: String,
    pub began: SystemTime,
    /// The cluster had a Node of this name already.
    pub was_registered: bool,
    /// The files and folders that were not there.
    pub made: Vec<String>,
}

/// A member that this run adds to etcd.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NewMember {
    pub peer_url: String,
    /// The client URLs of the other voters.
    pub others: Vec<String>,
    pub certificates_dir: String,
    pub cri_socket: String,
    pub pod: String,
    /// It held no member's data before.
    pub data_dir: String,
}

fn marker() -> String {
    paths::join(paths::KUBELET_DIR, UNFINISHED_NAME)
}

impl Attempt {
    /// The run that was killed on this machine, or that could not take its changes back.
    pub fn unfinished() -> Result<Option<Self>> {
        let text = disk::read_optional(marker())?;
        Ok(text.map(|text| from_versioned(&marker(), &text, FORMAT)).transpose()?)
    }

    /// Whether it was this run, if any, that made the Node of this name.
    pub fn registered(&self, name: &str) -> bool {
        self.node.as_ref().is_some_and(|node| node.name == name && !node.was_registered)
    }

    pub fn note_node(&mut self, node: NewNode) -> Result<()> {
        self.node = Some(node);
        self.save()
    }

    pub fn note_member(&mut self, member: NewMember) -> Result<()> {
        self.member = Some(member);
        self.save()
    }

    fn save(&self) -> Result<()> {
        let text = json!({"format": FORMAT, "node": self.node, "member": self.member}).to_string();
        if self.node.is_some() { Ok(disk::write(marker(), text, Files::PRIVATE)?) } else { Ok(()) }
    }

    /// From here on nothing is taken back.
    pub fn finish(&self) -> Result<()> {
        if self.node.is_some() { Ok(disk::remove(marker()).map(drop)?) } else { Ok(()) }
    }

    /// Takes everything back. If the member cannot leave etcd, all is left running, since its vote may be needed.
    pub fn undo(&self, reporter: &dyn Reporter) -> Result<()> {
        poll::uninterrupted(|| {
            self.member.iter().try_for_each(|member| member.leave(reporter))?;
            self.node.iter().try_for_each(NewNode::stop)?;
            self.member.iter().try_for_each(|member| member.erase(self.node.is_none()))?;
            self.node.iter().try_for_each(|node| node.erase(reporter))?;
            self.finish()
        })
    }
}

impl NewMember {
    fn leave(&self, reporter: &dyn Reporter) -> Result<()> {
        // The keys go only after the member has, so without them a killed undo has got past this step.
        if !disk::exists(paths::join(&self.certificates_dir, "etcd/ca.crt")) && !disk::exists(paths::manifest("etcd")) {
            return Ok(());
        }
        let cluster = Cluster::stacked(self.others.clone(), &self.certificates_dir)?.with_patience(ETCD_PATIENCE);
        match cluster.leave(&self.peer_url)? {
            Departure::Removed => reporter.step(PHASE, &format!("Took the member {} out of etcd", self.peer_url)),
            Departure::NotAMember => {}
            Departure::LastMember => return Err(Error::new("this node has become etcd's only member")),
        }
        Ok(())
    }

    /// With `alone`, the kubelet and its other Pods go on running.
    fn erase(&self, alone: bool) -> Result<()> {
        disk::remove(paths::manifest("etcd"))?;
        if alone {
            remove_pods(&self.cri_socket, |pod| pod.name == self.pod && pod.namespace == NAMESPACE)?;
        }
        Ok(disk::remove_tree(paths::join(&self.data_dir, "member")).map(drop)?)
    }
}

impl NewNode {
    /// Until the kubelet has its config, it has started nothing.
    fn stop(&self) -> Result<()> {
        if !disk::exists(paths::KUBELET_CONFIG) {
            return Ok(());
        }
        kubelet::stop()?;
        remove_pods(&self.cri_socket, |pod| pod.created >= self.began)
    }

    fn erase(&self, reporter: &dyn Reporter) -> Result<()> {
        // A worker has no right to delete its Node, but registering is the last thing that it can fail at.
        if !self.was_registered && disk::exists(paths::KUBELET_KUBECONFIG) && disk::exists(paths::ADMIN_KUBECONFIG) {
            let deleted =
                Api::from_file(paths::ADMIN_KUBECONFIG).and_then(|api| api.delete(Kind::NODE, "", &self.name));
            if let Err(error) = deleted {
                reporter.warn(&format!("the Node {} may be left in the cluster: {error}", self.name));
            }
        }
        self.made.iter().try_for_each(|path| disk::remove_tree(path).map(drop))?;
        reporter.step(PHASE, "Removed what the join had put on this node, so it can be run again");
        Ok(())
    }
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

#[cfg(test)]
mod samples {
    use super::*;

    fn open(role: &str) -> Attempt {
        let name = format!("markers/{UNFINISHED_NAME}.{role}");
        from_versioned(
            &name,
            &std::fs::read(format!("{}/../model/tests/stored-v1/{}", env!("CARGO_MANIFEST_DIR"), name)).unwrap(),
            FORMAT,
        )
        .unwrap()
    }

    #[test]
    fn the_first_releases_markers_say_what_to_take_back() {
        let (worker, control_plane) = (open("worker"), open("control-plane"));
        assert!(worker.registered("node3") && worker.member.is_none() && control_plane.registered("node2"));
        let (node, member) = (control_plane.node.unwrap(), control_plane.member.unwrap());
        assert_eq!(SystemTime::UNIX_EPOCH + Duration::new(1_798_716_632, 372_700_270), node.began);
        assert!(node.made.contains(&"/etc/kubernetes/pki/ca.key".to_owned()));
        assert_eq!([&node.cri_socket, &member.cri_socket], ["unix:///var/run/containerd/containerd.sock"; 2]);
        assert_eq!([&member.peer_url, &member.others[0]], ["https://192.0.2.12:2380", "https://192.0.2.11:2379"]);
        assert_eq!(
            [member.pod, member.data_dir, member.certificates_dir],
            ["etcd-node2", "/var/lib/etcd", "/etc/kubernetes/pki"]
        );
    }
}
