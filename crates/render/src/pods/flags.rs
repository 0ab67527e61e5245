//! The command lines of the control plane: kubeadm's own flags, and the user's laid over them.

use std::collections::HashSet;
use std::fmt;

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_config::net::join_host_port;

use crate::{Ca, Quirk, Renderer, paths};

/// A flag on a final command line. It displays as `--name=value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flag {
    pub name: String,
    pub value: String,
    /// Its place in the user's `extraArgs`; `None` for one of kubeadm's own.
    pub user_index: Option<usize>,
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}={}", self.name, self.value)
    }
}

/// The path of the user's flags for a component: in the node's document for the kubelet, else in the cluster's.
pub fn args_field(component: Component) -> Option<&'static str> {
    match component {
        Component::ApiServer => Some("apiServer.extraArgs"),
        Component::ControllerManager => Some("controllerManager.extraArgs"),
        Component::Scheduler => Some("scheduler.extraArgs"),
        Component::Etcd => Some("etcd.local.extraArgs"),
        Component::Kubelet => Some("nodeRegistration.kubeletExtraArgs"),
        Component::KubeProxy | Component::Kubeadm => None,
    }
}

impl Renderer<'_> {
    /// The flags of a static Pod or of the kubelet, in their final order, before patches.
    pub fn flags(&self, component: Component) -> Vec<Flag> {
        self.merge_flags(self.default_flags(component), self.user_flags(component))
    }

    /// The value that a component ends up with for a flag that takes one.
    pub fn flag_value(&self, component: Component, name: &str) -> Option<String> {
        self.flags(component).into_iter().rfind(|flag| flag.name == name).map(|flag| flag.value)
    }

    /// The flags that kubeadm sets itself, those that the user replaces included.
    fn default_flags(&self, component: Component) -> Vec<Arg> {
        match component {
            Component::ApiServer => self.api_server_flags(),
            Component::ControllerManager => self.controller_manager_flags(),
            Component::Scheduler => client_flags(paths::SCHEDULER_KUBECONFIG),
            Component::Etcd => self.etcd_flags(),
            Component::Kubelet => self.default_kubelet_flags(),
            Component::KubeProxy | Component::Kubeadm => Vec::new(),
        }
    }

    /// The user's `extraArgs` for a component.
    pub(super) fn user_flags(&self, component: Component) -> &[Arg] {
        match component {
            Component::Etcd => self.cluster.etcd.local.as_ref().map_or(&[], |etcd| &etcd.extra_args),
            Component::Kubelet => &self.node.registration.kubelet_extra_args,
            _ => self.settings(component).map_or(&[], |settings| &settings.extra_args),
        }
    }

    /// A user's flag replaces every default of its name.
    fn merge_flags(&self, defaults: Vec<Arg>, user: &[Arg]) -> Vec<Flag> {
        let replaced: HashSet<&str> = user.iter().map(|arg| arg.name.as_str()).collect();
        let kept = defaults.into_iter().filter(|arg| !replaced.contains(arg.name.as_str())).map(|arg| (None, arg));
        let all = kept.chain(user.iter().cloned().enumerate().map(|(index, arg)| (Some(index), arg)));
        let mut flags: Vec<_> = all.map(|(user_index, Arg { name, value })| Flag { name, value, user_index }).collect();
        let keeps_order = self.has(Quirk::KeepsFlagOrder);
        let place = |flag: &Flag| flag.user_index.filter(|_| keeps_order);
        flags.sort_by(|a, b| (place(a), &a.name, &a.value).cmp(&(place(b), &b.name, &b.value)));
        flags
    }

    fn api_server_flags(&self) -> Vec<Arg> {
        let networking = &self.cluster.networking;
        let mut flags = args(&[
            ("advertise-address", &self.node.endpoint.advertise_address),
            ("allow-privileged", "true"),
            ("enable-admission-plugins", "NodeRestriction"),
            ("enable-bootstrap-token-auth", "true"),
            ("kubelet-preferred-address-types", "InternalIP,ExternalIP,Hostname"),
            ("requestheader-allowed-names", "front-proxy-client"),
            ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
            ("requestheader-group-headers", "X-Remote-Group"),
            ("requestheader-username-headers", "X-Remote-User"),
            ("secure-port", &self.node.endpoint.bind_port.to_string()),
            ("service-cluster-ip-range", &networking.service_subnet),
        ]);
        flags.extend(self.pki_args(&[
            ("client-ca-file", "ca.crt"),
            ("kubelet-client-certificate", "apiserver-kubelet-client.crt"),
            ("kubelet-client-key", "apiserver-kubelet-client.key"),
            ("proxy-client-cert-file", "front-proxy-client.crt"),
            ("proxy-client-key-file", "front-proxy-client.key"),
            ("requestheader-client-ca-file", "front-proxy-ca.crt"),
            ("service-account-key-file", "sa.pub"),
            ("tls-cert-file", "apiserver.crt"),
            ("tls-private-key-file", "apiserver.key"),
        ]));
        flags.extend(self.etcd_client_flags());
        if self.has(Quirk::InsecurePortFlag) {
            flags.push(Arg::new("insecure-port", "0"));
        }
        if self.has(Quirk::ServiceAccountIssuer) {
            let issuer = format!("https://kubernetes.default.svc.{}", networking.dns_domain);
            flags.push(Arg::new("service-account-issuer", issuer));
            flags.push(Arg::new("service-account-signing-key-file", self.pki_path("sa.key")));
        }
        let has_config = Arg::last_value(self.user_flags(Component::ApiServer), "authorization-config").is_some();
        if !(has_config && self.has(Quirk::YieldsToAuthorizationConfig)) {
            flags.push(Arg::new("authorization-mode", "Node,RBAC"));
        }
        flags
    }

    fn etcd_client_flags(&self) -> Vec<Arg> {
        let Some(external) = &self.cluster.etcd.external else {
            let local = format!("https://{}", join_host_port(self.loopback(), super::etcd::CLIENT_PORT));
            let advertised = Arg::last_value(self.user_flags(Component::Etcd), "advertise-client-urls");
            let mut flags = self.pki_args(&[
                ("etcd-cafile", "etcd/ca.crt"),
                ("etcd-certfile", "apiserver-etcd-client.crt"),
                ("etcd-keyfile", "apiserver-etcd-client.key"),
            ]);
            flags.push(Arg::new("etcd-servers", advertised.unwrap_or(&local)));
            return flags;
        };
        let mut flags = vec![Arg::new("etcd-servers", external.endpoints.join(","))];
        if !external.ca_file.is_empty() {
            flags.push(Arg::new("etcd-cafile", &external.ca_file));
        }
        if !external.cert_file.is_empty() && !external.key_file.is_empty() {
            flags.extend(args(&[("etcd-certfile", &external.cert_file), ("etcd-keyfile", &external.key_file)]));
        }
        flags
    }

    fn controller_manager_flags(&self) -> Vec<Arg> {
        let mut flags = client_flags(paths::CONTROLLER_MANAGER_KUBECONFIG);
        flags.extend(args(&[
            ("cluster-name", &self.cluster.cluster_name),
            ("controllers", "*,bootstrapsigner,tokencleaner"),
            ("use-service-account-credentials", "true"),
        ]));
        flags.extend(self.pki_args(&[
            ("client-ca-file", "ca.crt"),
            ("requestheader-client-ca-file", "front-proxy-ca.crt"),
            ("root-ca-file", "ca.crt"),
            ("service-account-private-key-file", "sa.key"),
        ]));
        let signing = [("cluster-signing-cert-file", "ca.crt"), ("cluster-signing-key-file", "ca.key")];
        if self.is_external(Ca::Kubernetes) {
            // Empty values switch the signer off.
            flags.extend(signing.map(|(name, _)| Arg::new(name, "")));
        } else {
            flags.extend(self.pki_args(&signing));
        }
        let networking = &self.cluster.networking;
        if !networking.pod_subnet.is_empty() {
            flags.extend(args(&[
                ("allocate-node-cidrs", "true"),
                ("cluster-cidr", &networking.pod_subnet),
                ("service-cluster-ip-range", &networking.service_subnet),
            ]));
        }
        flags
    }

    /// Flags whose values are files of `certificatesDir`.
    pub(super) fn pki_args(&self, rows: &[(&str, &str)]) -> Vec<Arg> {
        rows.iter().map(|(name, file)| Arg::new(*name, self.pki_path(file))).collect()
    }
}

/// What the controller manager and the scheduler have in common.
fn client_flags(kubeconfig: &str) -> Vec<Arg> {
    args(&[
        ("authentication-kubeconfig", kubeconfig),
        ("authorization-kubeconfig", kubeconfig),
        ("bind-address", "127.0.0.1"),
        ("kubeconfig", kubeconfig),
        ("leader-elect", "true"),
    ])
}

pub(super) fn args(rows: &[(&str, &str)]) -> Vec<Arg> {
    rows.iter().map(|(name, value)| Arg::new(*name, *value)).collect()
}
