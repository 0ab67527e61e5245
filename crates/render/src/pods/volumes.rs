//! The folders and files of the node that kubeadm mounts into each static Pod.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_catalog::Component;
use kubewright_config::{Arg, HostPathMount};
use serde_json::{Value, json};

use crate::{Entry, Quirk, Renderer, paths, resolve};

const SYSTEM_CA_DIR: &str = "/etc/ssl/certs";
const FLEX_VOLUME_DIR: &str = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec";

impl Renderer<'_> {
    /// A static Pod's volumes before patches, sorted by name. A user's volume replaces an earlier one of its name.
    pub fn volumes(&self, component: Component) -> Vec<HostPathMount> {
        let extra = self.settings(component).into_iter().flat_map(|settings| settings.extra_volumes.iter().cloned());
        let all = self.default_volumes(component).into_iter().chain(extra);
        all.map(|volume| (volume.name.clone(), volume)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The volumes that kubeadm gives a static Pod, those that the user replaces included.
    pub fn default_volumes(&self, component: Component) -> Vec<HostPathMount> {
        let kubeconfig = |path| HostPathMount { path_type: "FileOrCreate".into(), ..folder("kubeconfig", path, true) };
        let certificates = &self.cluster.certificates_dir;
        let mut volumes = match component {
            Component::Etcd => {
                let keys = folder("etcd-certs", &format!("{certificates}/etcd"), false);
                return vec![folder("etcd-data", self.etcd_data_dir(), false), keys];
            }
            Component::ApiServer => self.external_etcd_volumes(),
            Component::ControllerManager => vec![kubeconfig(paths::CONTROLLER_MANAGER_KUBECONFIG)],
            Component::Scheduler => return vec![kubeconfig(paths::SCHEDULER_KUBECONFIG)],
            _ => return Vec::new(),
        };
        volumes.extend([folder("k8s-certs", certificates, true), folder("ca-certs", SYSTEM_CA_DIR, true)]);
        if component == Component::ControllerManager && self.has(Quirk::MountsFlexVolumes) {
            let own = Arg::last_value(self.user_flags(component), "flex-volume-plugin-dir");
            volumes.push(folder("flexvolume-dir", own.unwrap_or(FLEX_VOLUME_DIR), false));
        }
        // On a disk that is unknown they count as present: a file that lies in one proves that it is.
        let present = self.optional_ca_dirs().filter(|path| resolve(self.disk, path).1 != Entry::Missing);
        volumes.extend(present.map(|path| folder(&path.trim_start_matches('/').replace('/', "-"), path, true)));
        volumes
    }

    /// Whether kubeadm mounts this folder only on a node that has it.
    pub fn is_optional_volume(&self, path: &str) -> bool {
        self.optional_ca_dirs().any(|optional| optional == path)
    }

    /// Where distributions keep CA certificates. Each is mounted if the node has it.
    fn optional_ca_dirs(&self) -> impl Iterator<Item = &'static str> {
        let whole = self.has(Quirk::MountsEtcPki);
        paths::OPTIONAL_CA_DIRS
            .into_iter()
            .filter(move |path| paths::strip(path, "/etc/pki").is_none_or(|rest| rest.is_empty() == whole))
    }

    /// kubeadm compares these folders as text, so `/etc/kubernetes/pki-etcd` passes for mounted. So must we.
    fn external_etcd_volumes(&self) -> Vec<HostPathMount> {
        let Some(etcd) = &self.cluster.etcd.external else { return Vec::new() };
        let mut mounted: Vec<&str> = self.optional_ca_dirs().collect();
        mounted.extend([SYSTEM_CA_DIR, &self.cluster.certificates_dir]);
        let files = [&etcd.ca_file, &etcd.cert_file, &etcd.key_file].into_iter().filter(|file| file.contains('/'));
        let mut folders: BTreeSet<_> = files.map(|file| paths::parent(file)).collect();
        folders.retain(|path| !mounted.iter().any(|prefix| path.starts_with(prefix)));
        let outermost = folders.iter().filter(|path| !folders.iter().any(|p| p != *path && path.starts_with(p)));
        outermost.enumerate().map(|(index, path)| folder(&format!("etcd-certs-{index}"), path, true)).collect()
    }

    /// The Pod's `volumes` and its container's `volumeMounts`.
    pub(super) fn volumes_json(&self, component: Component) -> (Vec<Value>, Vec<Value>) {
        let (volumes, mut mounts): (Vec<_>, Vec<_>) = self.volumes(component).iter().map(volume_json).unzip();
        if component == Component::Etcd {
            // The one list that kubeadm does not sort: the data comes first.
            mounts.reverse();
        }
        (volumes, mounts)
    }
}

fn folder(name: &str, path: &str, read_only: bool) -> HostPathMount {
    HostPathMount { name: name.to_owned(), ..same_path(path, "DirectoryOrCreate", read_only) }
}

/// A volume, not yet named, that shows a path of the node at the same path.
pub(crate) fn same_path(path: &str, path_type: &str, read_only: bool) -> HostPathMount {
    HostPathMount {
        name: String::new(),
        host_path: path.to_owned(),
        mount_path: path.to_owned(),
        read_only,
        path_type: path_type.to_owned(),
    }
}

/// An item of a Pod's `volumes`, and one of a container's `volumeMounts`.
pub(crate) fn volume_json(volume: &HostPathMount) -> (Value, Value) {
    let mut mount = json!({"mountPath": volume.mount_path, "name": volume.name});
    if volume.read_only {
        mount["readOnly"] = json!(true);
    }
    (json!({"hostPath": {"path": volume.host_path, "type": volume.path_type}, "name": volume.name}), mount)
}
