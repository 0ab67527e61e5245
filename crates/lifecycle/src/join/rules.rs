//! The rules of `check`, on a config of which only a part is the user's.

use kubewright_check::{Command, Policy, Surroundings, check_node};
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_host::disk::Root;
use kubewright_render::{Disk, Entry, Renderer, UnknownDisk, paths};

use super::Step;
use crate::node::rules::weigh;
use crate::phase::Chosen;
use crate::tokens::SharedFile;
use crate::{Reporter, Result};

/// Shows the findings, and fails if one of them stops the join.
///
/// The cluster already runs with what it stores, and the user of a join may not be able to change that. So a finding
/// there counts only if this node could not start, as when a file that a flag names is missing here.
pub(super) fn enforce(
    documents: &Documents,
    from_reading: Vec<Finding>,
    renderer: &Renderer<'_>,
    chosen: &Chosen<Step>,
    downloaded: &[SharedFile],
    policy: Policy<'_>,
    reporter: &dyn Reporter,
) -> Result<()> {
    let is_control_plane = renderer.node.is_control_plane;
    // A script may bring files between one phase and the next.
    let needs_files = chosen.has("control-plane-prepare/control-plane") || chosen.has("kubelet-start");
    let disk: &dyn Disk = if needs_files { &AfterDownload { disk: Root::machine(), downloaded } } else { &UnknownDisk };
    let surroundings = Surroundings { disk, images: None };
    let findings = check_node(documents, from_reading, Command::Join, &renderer.version, surroundings);

    let place = |finding: &Finding| finding.span.file().strip_prefix("ConfigMap kube-system/").map(str::to_owned);
    let (mut stored, own): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| place(finding).is_some());
    let as_stock = Policy { as_kubeadm: true, ..policy };
    stored.retain(|finding| {
        let is_used_here = match place(finding).as_deref() {
            Some("kubeadm-config") => is_control_plane,
            place => place == Some("kubelet-config"),
        };
        is_used_here && finding.is_error()
    });
    weigh(own, policy, reporter)?;
    weigh(stored, as_stock, reporter)
}

/// The node's disk as it will be once the shared keys are written.
struct AfterDownload<'a> {
    disk: Root,
    downloaded: &'a [SharedFile],
}

impl Disk for AfterDownload<'_> {
    fn entry(&self, path: &str) -> Entry {
        let below = self.downloaded.iter().find_map(|file| paths::strip(&file.path, path));
        match (self.disk.entry(path), below) {
            (Entry::Missing, Some("")) => Entry::File,
            (Entry::Missing, Some(_)) => Entry::Directory,
            (entry, _) => entry,
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        let file = self.downloaded.iter().find(|file| file.path == path);
        file.map(|file| String::from_utf8_lossy(&file.content).into_owned()).or_else(|| self.disk.read(path))
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        self.disk.list(folder)
    }
}
