//! The rules of `check`, on a config of which only a part is the user's.

use kubewright_agent::disk::ThisDisk;
use kubewright_check::{Command, Surroundings, check_node};
use kubewright_config::Documents;
use kubewright_finding::{Finding, Severity};
use kubewright_model::phase::Chosen;
use kubewright_model::stored::Stored;
use kubewright_render::{Disk, Entry, Renderer, UnknownDisk, paths};

use super::Step;
use crate::tokens::SharedFile;

/// What the rules find in the config that the node is to get.
pub(super) fn findings(
    documents: &Documents,
    from_reading: Vec<Finding>,
    renderer: &Renderer<'_>,
    stored: &Stored,
    chosen: &Chosen<Step>,
    downloaded: &[SharedFile],
) -> Vec<Finding> {
    let check = |documents: &Documents, from_reading, version, disk| {
        check_node(documents, from_reading, Command::Join, version, Surroundings { disk, images: None })
    };
    // A script may bring files between one phase and the next.
    let needs_files = chosen.has("control-plane-prepare/control-plane") || chosen.has("kubelet-start");
    let disk: &dyn Disk = if needs_files { &AfterDownload { disk: ThisDisk, downloaded } } else { &UnknownDisk };
    let mut findings = check(documents, from_reading, &renderer.version, disk);

    findings.retain(|finding| match finding.span.file().strip_prefix("ConfigMap kube-system/") {
        Some("kubeadm-config") => finding.is_error() && renderer.node.is_control_plane,
        Some(map) => finding.is_error() && map == "kubelet-config",
        None => true,
    });
    // The cluster runs in spite of these, and the user of a join may not be able to mend them. What is left is new
    // with this node, such as a file that it lacks.
    let known = check(&stored.documents(), Vec::new(), &stored.version, &UnknownDisk);
    for finding in &mut findings {
        if known.iter().any(|old| old.rule == finding.rule && old.message == finding.message) {
            finding.severity = finding.severity.min(Severity::Warning);
        }
    }
    findings
}

/// The node's disk as it will be once the shared keys are written.
struct AfterDownload<'a> {
    disk: ThisDisk,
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

    fn obstacle(&self, path: &str) -> Option<String> {
        self.disk.obstacle(path)
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        self.disk.list(folder)
    }
}
