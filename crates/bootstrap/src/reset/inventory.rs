//! Sorts a node's files into those that kubeadm, kubewright or their components made, and the user's own.

use kubewright_host::disk;
use kubewright_render::paths::{self, KUBELET_DIR, KUBERNETES_DIR, MANIFESTS_DIR};
use kubewright_render::{CREDENTIALS, Ca, Disk, ETCD_MOUNTS_PATCH, Entry, KeySet, Location, resolve};

const MANIFESTS: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const KUBELET_STATE: [&str; 11] = [
    "config.yaml",
    "instance-config.yaml",
    "kubeadm-flags.env",
    "checkpoints",
    "device-plugins",
    "image_manager",
    "plugins",
    "plugins_registry",
    "pod-resources",
    "pods",
    "pods-api",
];

/// Paths, each of a file or a whole folder.
#[derive(Debug, Default, PartialEq)]
pub struct Inventory {
    pub ours: Vec<String>,
    pub users: Vec<String>,
}

/// What a name in some folder is.
enum Maker {
    Us,
    User,
    /// A folder with some of each.
    Both(fn(&str) -> Maker),
    /// A folder that is sorted on its own, or a package's file.
    Other,
}

impl Inventory {
    /// Everything but etcd's data.
    pub fn of_node(disk: &dyn Disk, certificates_dir: &str) -> Self {
        let mut inventory = Self::default();
        inventory.sort(disk, MANIFESTS_DIR, in_manifests);
        inventory.sort(disk, KUBERNETES_DIR, in_kubernetes);
        inventory.sort(disk, paths::PKI_DIR, in_pki);
        inventory.sort(disk, &paths::clean(certificates_dir), in_pki);
        inventory.sort(disk, KUBELET_DIR, in_kubelet);
        // A custom certificatesDir may be, or lie in, one of the other folders.
        let Self { mut ours, mut users } = inventory;
        ours.sort();
        ours.dedup();
        users.sort();
        users.dedup();
        users.retain(|path| !ours.iter().any(|own| paths::strip(own, path).is_some()));
        Self { ours, users }
    }

    /// etcd's data folder, where people also keep snapshots.
    pub fn of_etcd(disk: &dyn Disk, data_dir: &str) -> Self {
        let mut inventory = Self::default();
        inventory.sort(disk, &paths::clean(data_dir), |name| ours_if(name == "member"));
        inventory
    }

    /// Takes the user's files in these folders for ours too, as kubeadm does.
    pub fn claim_all_in(&mut self, folders: &[&str]) {
        let is_inside =
            |path: &mut String| folders.iter().any(|folder| paths::strip(path, &paths::clean(folder)).is_some());
        self.ours.extend(self.users.extract_if(.., is_inside));
    }

    fn sort(&mut self, disk: &dyn Disk, folder: &str, maker: fn(&str) -> Maker) {
        let (real, entry) = resolve(disk, folder);
        let mut names = disk.list(&real).filter(|_| entry == Entry::Directory).unwrap_or_default();
        names.sort();
        for name in names.iter().filter(|name| !matches!(name.as_str(), "lost+found" | ".kubelet-keep")) {
            let path = paths::join(folder, name);
            match maker(name) {
                Maker::Us => self.ours.push(path),
                Maker::User => self.users.push(path),
                Maker::Both(inside) => self.sort(disk, &path, inside),
                Maker::Other => {}
            }
        }
    }
}

fn ours_if(is_ours: bool) -> Maker {
    if is_ours { Maker::Us } else { Maker::User }
}

/// Whether `name` is one of `stems` with one of `endings`, or what a killed write left of such a file.
fn is_one_of(name: &str, stems: &[&str], endings: &[&str]) -> bool {
    disk::is_temporary(name)
        || endings.iter().filter_map(|ending| name.strip_suffix(ending)).any(|stem| stems.contains(&stem))
}

fn in_manifests(name: &str) -> Maker {
    ours_if(is_one_of(name, &MANIFESTS, &[".yaml"]))
}

fn in_kubernetes(name: &str) -> Maker {
    match name {
        "manifests" | "pki" | "tmp" => Maker::Other,
        "patches" => Maker::Both(|name| ours_if(name == ETCD_MOUNTS_PATCH)),
        _ => {
            let path = paths::join(KUBERNETES_DIR, name.strip_suffix(".csr").unwrap_or(name));
            let is_there = |location| matches!(location, Location::Kubeconfig(own) if own == path);
            ours_if(path == paths::BOOTSTRAP_KUBELET_KUBECONFIG || CREDENTIALS.iter().any(|it| is_there(it.location)))
        }
    }
}

fn in_pki(name: &str) -> Maker {
    match name {
        "etcd" => Maker::Both(|name| ours_if(is_key_file(&format!("etcd/{name}")))),
        _ => ours_if(is_key_file(name)),
    }
}

/// Whether kubeadm makes this file in `certificatesDir`.
fn is_key_file(name: &str) -> bool {
    let pairs =
        CREDENTIALS.iter().filter_map(|it| if let Location::Pair(stem) = it.location { Some(stem) } else { None });
    let stems: Vec<_> = pairs.chain(Ca::ALL.map(Ca::stem)).collect();
    is_one_of(name, &stems, &[".crt", ".key", ".csr"]) || KeySet::TOKENS.files().contains(&name)
}

fn in_kubelet(name: &str) -> Maker {
    match name {
        "pki" => Maker::Both(in_kubelet_pki),
        _ => {
            ours_if(is_one_of(name, &KUBELET_STATE, &[""]) || name.ends_with("_state") || name.ends_with("-unfinished"))
        }
    }
}

fn in_kubelet_pki(name: &str) -> Maker {
    ours_if(["kubelet.", "kubelet-client", "kubelet-server"].iter().any(|start| name.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use kubewright_agent::disk::Root;

    use super::*;

    fn disk_with(files: &[&str]) -> (tempfile::TempDir, Root) {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|path| disk::write(folder.path().join(&path[1..]), "", 0o600).unwrap());
        let root = Root::new(folder.path());
        (folder, root)
    }

    #[test]
    fn a_users_files_are_told_from_ours_in_every_folder() {
        let ours = [
            "/etc/kubernetes/admin.conf",
            "/etc/kubernetes/manifests/etcd.yaml",
            "/etc/kubernetes/pki/ca.key",
            "/etc/kubernetes/pki/etcd/peer.crt",
            "/var/lib/kubelet/cpu_manager_state",
            "/var/lib/kubelet/pki/kubelet-client-current.pem",
        ];
        let users = [
            "/etc/kubernetes/audit.yaml",
            "/etc/kubernetes/manifests/kube-vip.yaml",
            "/etc/kubernetes/pki/encryption.yaml",
            "/etc/kubernetes/pki/etcd/backup.key",
            "/var/lib/kubelet/config.json",
        ];
        let (_folder, disk) = disk_with(&[ours.as_slice(), &users].concat());
        let inventory = Inventory::of_node(&disk, paths::PKI_DIR);
        assert_eq!(inventory.ours, ours);
        assert_eq!(inventory.users, users);
    }

    #[test]
    fn a_custom_certificates_folder_is_not_taken_for_the_users() {
        let (_folder, disk) = disk_with(&["/etc/kubernetes/ssl/ca.key", "/etc/kubernetes/ssl/own.key"]);
        let inventory = Inventory::of_node(&disk, "/etc/kubernetes/ssl/");
        assert_eq!(inventory.ours, ["/etc/kubernetes/ssl/ca.key"]);
        assert_eq!(inventory.users, ["/etc/kubernetes/ssl/own.key"]);
    }

    #[test]
    fn a_snapshot_beside_etcds_data_stays() {
        let (_folder, disk) = disk_with(&["/data/member/snap/db", "/data/backup.db"]);
        let inventory = Inventory::of_etcd(&disk, "/data");
        assert_eq!((inventory.ours, inventory.users), (vec!["/data/member".into()], vec!["/data/backup.db".into()]));
    }
}
