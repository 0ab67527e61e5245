//! Where kubeadm keeps things on a node, and path arithmetic that never touches a disk.

/// Kubeconfigs, manifests and, by default, keys.
pub const KUBERNETES_DIR: &str = "/etc/kubernetes";
/// The folder whose Pods the kubelet runs.
pub const MANIFESTS_DIR: &str = "/etc/kubernetes/manifests";
/// Where kubewright puts a patch of its own if the node has no patches folder.
pub const PATCHES_DIR: &str = "/etc/kubernetes/patches";
/// The default `certificatesDir`.
pub const PKI_DIR: &str = kubewright_config::DEFAULT_CERTIFICATES_DIR;
/// The administrator's kubeconfig, whose rights come from RBAC.
pub const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
/// The kubeconfig that bypasses RBAC; only the first node has it.
pub const SUPER_ADMIN_KUBECONFIG: &str = "/etc/kubernetes/super-admin.conf";
/// The kubelet's kubeconfig.
pub const KUBELET_KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
/// The kubeconfig with which a joining kubelet asks for its certificate.
pub const BOOTSTRAP_KUBELET_KUBECONFIG: &str = "/etc/kubernetes/bootstrap-kubelet.conf";
/// The controller manager's kubeconfig.
pub const CONTROLLER_MANAGER_KUBECONFIG: &str = "/etc/kubernetes/controller-manager.conf";
/// The scheduler's kubeconfig.
pub const SCHEDULER_KUBECONFIG: &str = "/etc/kubernetes/scheduler.conf";
/// The kubelet's state.
pub const KUBELET_DIR: &str = "/var/lib/kubelet";
/// The kubelet's configuration.
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
/// The part of the kubelet's configuration that belongs to one node.
pub const KUBELET_INSTANCE_CONFIG: &str = "/var/lib/kubelet/instance-config.yaml";
/// The kubelet's flags, read by its systemd unit.
pub const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
/// The client certificate that the kubelet rotates.
pub const KUBELET_CLIENT_CURRENT: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
/// Folders of CA certificates, of which each release mounts some wherever they exist.
pub const OPTIONAL_CA_DIRS: [&str; 6] = [
    "/etc/pki",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
];

/// The manifest of the static Pod with this name.
pub fn manifest(pod: &str) -> String {
    format!("{MANIFESTS_DIR}/{pod}.yaml")
}

/// The shortest spelling of a path, as Go's `path.Clean` gives it.
pub fn clean(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    match (absolute, parts.is_empty()) {
        (true, _) => format!("/{}", parts.join("/")),
        (false, true) => ".".to_owned(),
        (false, false) => parts.join("/"),
    }
}

/// `name` inside `folder`, cleaned.
pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { clean(name) } else { clean(&format!("{folder}/{name}")) }
}

/// `path` itself if it is absolute, else `path` inside `base`; cleaned.
pub fn absolute(base: &str, path: &str) -> String {
    if path.starts_with('/') { clean(path) } else { join(base, path) }
}

/// The folder that holds `path`; the root is its own.
pub fn parent(path: &str) -> String {
    join(path, "..")
}

/// The last part of a clean path; empty for the root.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows `folder` in `path`: empty if they are the same, `None` if `path` is outside. Both must be clean.
pub fn strip<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() || folder == "/" { Some(rest) } else { rest.strip_prefix('/') }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleans_as_go_does() {
        for (path, cleaned) in [("/a//b/./c/", "/a/b/c"), ("/../a", "/a"), ("a/../..", ".."), ("", "."), ("/a/..", "/")]
        {
            assert_eq!(clean(path), cleaned);
        }
    }

    #[test]
    fn a_shared_prefix_is_not_a_folder() {
        assert_eq!(strip("/etc/pki-old/a", "/etc/pki"), None);
        assert_eq!(strip("/etc/pki/a", "/etc/pki"), Some("a"));
        assert_eq!(strip("/etc", "/"), Some("etc"));
    }
}
