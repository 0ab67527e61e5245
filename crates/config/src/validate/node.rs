//! Validation of the documents that describe one node.

use super::{Validator, tokens};
use crate::net::{is_dns_subdomain, parse_ip, split_host_port};
use crate::{
    ApiEndpoint, InitConfiguration, JoinConfiguration, NodeRegistration, ResetConfiguration, UpgradeConfiguration,
};

/// kubeadm's validation passes these.
const FAILS_LATER: &str = "the command that uses it fails";
const PULL_POLICIES: [&str; 3] = ["Always", "IfNotPresent", "Never"];

pub(super) fn validate_init(v: &mut Validator<'_, InitConfiguration>) {
    let init = &v.doc.value;
    registration(v, &init.node_registration);
    endpoint(v, "localAPIEndpoint", &init.local_api_endpoint);
    tokens::certificate_key(v, "certificateKey", &init.certificate_key);
    for (index, token) in init.bootstrap_tokens.iter().enumerate() {
        tokens::bootstrap_token(v, &format!("bootstrapTokens[{index}]"), token);
    }
}

pub(super) fn validate_join(v: &mut Validator<'_, JoinConfiguration>) {
    let join = &v.doc.value;
    registration(v, &join.node_registration);
    if let Some(control_plane) = &join.control_plane {
        endpoint(v, "controlPlane.localAPIEndpoint", &control_plane.local_api_endpoint);
        tokens::certificate_key(v, "controlPlane.certificateKey", &control_plane.certificate_key);
    }
    if !join.ca_cert_path.starts_with('/') || !join.ca_cert_path.ends_with(".crt") {
        v.refuse("caCertPath", "is not the absolute path of a .crt file", "leave it out to use the default");
    }
    discovery(v);
}

pub(super) fn validate_reset(v: &mut Validator<'_, ResetConfiguration>) {
    let reset = &v.doc.value;
    socket(v, "criSocket", &reset.cri_socket);
    v.absolute("certificatesDir", &reset.certificates_dir);
    for (index, flag) in reset.unmount_flags.iter().enumerate() {
        v.one_of(format!("unmountFlags[{index}]"), flag, &["MNT_FORCE", "MNT_DETACH", "MNT_EXPIRE", "UMOUNT_NOFOLLOW"]);
    }
}

pub(super) fn validate_upgrade(v: &mut Validator<'_, UpgradeConfiguration>) {
    let upgrade = &v.doc.value;
    v.version("apply.kubernetesVersion", &upgrade.apply.kubernetes_version, FAILS_LATER);
    v.version("diff.kubernetesVersion", &upgrade.diff.kubernetes_version, FAILS_LATER);
    v.version("plan.kubernetesVersion", &upgrade.plan.kubernetes_version, FAILS_LATER);
    let steps = [
        ("apply", &upgrade.apply.patches, &upgrade.apply.image_pull_policy),
        ("node", &upgrade.node.patches, &upgrade.node.image_pull_policy),
    ];
    for (step, patches, policy) in steps {
        if let Some(patches) = patches {
            v.absolute(&format!("{step}.patches.directory"), &patches.directory);
            if patches.directory.is_empty() {
                v.refuse(format!("{step}.patches"), "has no `directory`", "name the folder, or take `patches` out");
            }
        }
        if !policy.is_empty() {
            v.one_of(format!("{step}.imagePullPolicy"), policy, &PULL_POLICIES);
        }
    }
}

fn registration<T>(v: &mut Validator<'_, T>, node: &NodeRegistration) {
    if !node.name.is_empty() && !is_dns_subdomain(&node.name) {
        let help = "use letters, digits, `-` and `.`, starting and ending with a letter or digit";
        v.refuse("nodeRegistration.name", format!("is not a DNS name: {}", node.name), help);
    }
    socket(v, "nodeRegistration.criSocket", &node.cri_socket);
    v.flags("nodeRegistration.kubeletExtraArgs", &node.kubelet_extra_args);
    v.one_of("nodeRegistration.imagePullPolicy", &node.image_pull_policy, &PULL_POLICIES);
}

fn socket<T>(v: &mut Validator<'_, T>, path: &str, socket: &str) {
    // Only a Windows node has named pipes, and only its own kubeadm accepts them.
    if !socket.is_empty() && !socket.contains("npipe:") && !socket.starts_with("unix://") {
        let help = "write it as unix:///run/containerd/containerd.sock".into();
        v.report(path.into(), &format!("is not a Unix socket: {socket}"), FAILS_LATER, help);
    }
}

fn endpoint<T>(v: &mut Validator<'_, T>, path: &str, endpoint: &ApiEndpoint) {
    let (address, at) = (&endpoint.advertise_address, format!("{path}.advertiseAddress"));
    if !address.is_empty() && parse_ip(address).is_none() {
        v.refuse(at, format!("is not an IP address: {address}"), "a DNS name goes in `controlPlaneEndpoint`");
    }
    if !(1..=65535).contains(&endpoint.bind_port) {
        v.refuse(format!("{path}.bindPort"), format!("is not a port: {}", endpoint.bind_port), "use 1 to 65535");
    }
}

fn discovery(v: &mut Validator<'_, JoinConfiguration>) {
    let discovery = &v.doc.value.discovery;
    if discovery.bootstrap_token.is_some() == discovery.file.is_some() {
        let help = "give a token and the API server's address, or a kubeconfig that names the cluster";
        v.refuse("discovery", "needs exactly one of `bootstrapToken` and `file`", help);
    }
    let by_token = discovery.bootstrap_token.as_ref();
    if let Some(by_token) = by_token {
        tokens::token(v, "discovery.bootstrapToken.token", &by_token.token);
        if split_host_port(&by_token.api_server_endpoint).is_none() {
            v.refuse(
                "discovery.bootstrapToken.apiServerEndpoint",
                "is not a host and port",
                "write HOST:6443, with no scheme",
            );
        }
        if by_token.ca_cert_hashes.is_empty() && !by_token.unsafe_skip_ca_verification {
            let help = "add the hash that `token create --print-join-command` shows, or set `unsafeSkipCAVerification`";
            v.refuse("discovery.bootstrapToken.caCertHashes", "is missing, so the cluster cannot be verified", help);
        }
    }
    let tls_token = &discovery.tls_bootstrap_token;
    if !tls_token.is_empty() && by_token.is_none_or(|by_token| by_token.token != *tls_token) {
        tokens::token(v, "discovery.tlsBootstrapToken", tls_token);
    }
    if let Some(file) = &discovery.file {
        let is_other_url = file.kube_config_path.split_once("://").is_some_and(|(scheme, _)| scheme != "https");
        if is_other_url || file.kube_config_path.is_empty() {
            v.refuse(
                "discovery.file.kubeConfigPath",
                "is neither a file nor an https URL",
                "give the kubeconfig's path",
            );
        }
    }
}
