//! The least that must be mounted for a path to be seen.

use kubewright_catalog::PathRole;
use kubewright_config::HostPathMount;

use super::needs::Need;
use super::view::{PodView, Sight};
use crate::paths::file_name;
use crate::pods::same_path;
use crate::{Renderer, paths};

/// Folders that hold other programs' files. Mounting one would show or hide far more than was asked for.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "/", "/bin", "/boot", "/data", "/dev", "/dev/shm", "/home", "/lib", "/lib64", "/media", "/mnt", "/opt", "/opt/bin",
    "/root", "/sbin", "/srv", "/sys", "/tmp",
    "/etc", "/etc/default", "/etc/kubernetes", "/etc/kubernetes/manifests", "/etc/kubernetes/pki", "/etc/pki",
    "/etc/pki/tls", "/etc/pki/tls/private", "/etc/ssh", "/etc/ssl", "/etc/ssl/private", "/etc/sysconfig",
    "/run", "/run/containerd", "/run/crio", "/run/secrets", "/var/run", "/var/run/containerd", "/var/run/crio",
    "/usr", "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/local", "/usr/local/bin", "/usr/local/etc",
    "/usr/local/sbin", "/usr/local/share", "/usr/sbin", "/usr/share",
    "/var", "/var/cache", "/var/lib", "/var/lib/kubelet", "/var/lib/kubelet/pki", "/var/log", "/var/log/containers",
    "/var/log/pods", "/var/opt", "/var/tmp",
];
/// The longest name that a volume may have.
const LONGEST_NAME: usize = 63;

impl Renderer<'_> {
    /// The volume that meets a need, without a name. `None` if the need is met, or could be met only by mounting a
    /// shared folder.
    pub fn volume_for(&self, need: &Need, view: &PodView) -> Option<HostPathMount> {
        let Sight::Unmounted { path } = &need.sight else { return None };
        let folder = if need.role.is_dir() { path.clone() } else { paths::parent(path) };
        let (path, path_type) = match (need.role, self.is_shared(&folder, view)) {
            (PathRole::InputFile, true) => (path, "File"),
            (PathRole::Socket, true) => (path, "Socket"),
            (_, true) => return None,
            (PathRole::InputFile | PathRole::InputDir, false) => (&folder, "Directory"),
            // A socket's server may start after the Pod.
            (_, false) => (&folder, "DirectoryOrCreate"),
        };
        Some(same_path(path, path_type, !need.role.is_output()))
    }

    /// Whether a folder holds more than one component should see, and so is never mounted whole.
    pub fn is_shared(&self, folder: &str, view: &PodView) -> bool {
        let is_home = paths::parent(folder) == "/home" || matches!(file_name(folder), ".kube" | ".ssh");
        let private = [self.pki_path("etcd"), paths::clean(self.etcd_data_dir())];
        // A volume inside the folder that comes from elsewhere would need a mount point made on the node.
        let foreign = view.mounts.iter().filter(|mount| mount.host_path.as_ref() != Some(&mount.mount_path));
        let mut inside = private.iter().chain(foreign.map(|mount| &mount.mount_path));
        SHARED.contains(&folder) || is_home || inside.any(|path| paths::strip(path, folder).is_some())
    }
}

/// The advice for an output that has no folder to itself.
pub fn folder_advice(need: &Need) -> String {
    let (folder, name) = (paths::parent(&need.path), file_name(&need.path));
    let example = match need.role {
        role if role.is_dir() => paths::join(&need.path, need.component.name()),
        _ if need.flag.contains("log") => format!("/var/log/{}/{name}", need.component),
        _ => paths::join(&folder, &format!("{}/{name}", need.component)),
    };
    format!("give it a folder of its own, as in {example}")
}

/// A valid volume name that starts with `prefix` and spells `path`. A digest shortens it or sets it apart.
pub fn volume_name(prefix: &str, path: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let lower = format!("{prefix}{path}").to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    if (1..=LONGEST_NAME).contains(&name.len()) && !is_taken(&name) {
        return name;
    }
    let digest: String = kubewright_pki::digest(path.as_bytes()).chars().rev().take(8).collect();
    let start: String = name.chars().take(LONGEST_NAME - digest.len() - 1).collect();
    format!("{start}-{digest}").trim_start_matches('-').to_owned()
}
