//! The files that configure a node's kubelet.

mod flags_file;

use kubewright_catalog::Component;
use kubewright_config::{Arg, Taint};
use serde_json::{Value, json};

pub use self::flags_file::{kubelet_flags_file, parse_kubelet_flags_file};
use crate::renderer::to_yaml;
use crate::{File, Flag, Quirk, Renderer, Result, paths};

impl Renderer<'_> {
    /// `kubeadm-flags.env`, `instance-config.yaml` where the release uses it, and `config.yaml`.
    pub fn kubelet_files(&self) -> Result<Vec<File>> {
        let file = |path: &str, text| File { path: path.to_owned(), text, mode: 0o644 };
        let flags: Vec<_> = self.kubelet_flags().into_iter().map(|flag| Arg::new(flag.name, flag.value)).collect();
        let mut files = vec![file(paths::KUBELET_FLAGS, kubelet_flags_file(&flags))];
        if self.has_instance_config() {
            let socket = json!(self.node.registration.cri_socket);
            files.push(file(paths::KUBELET_INSTANCE_CONFIG, format!("containerRuntimeEndpoint: {socket}\n")));
        }
        files.push(file(paths::KUBELET_CONFIG, to_yaml(&self.node_kubelet_config()?)?));
        Ok(files)
    }

    /// Whether the runtime's socket goes into `instance-config.yaml`. If not, it goes into a flag and onto the Node.
    pub fn has_instance_config(&self) -> bool {
        self.has(Quirk::AlwaysLocalCriSocket) || self.gate("NodeLocalCRISocket")
    }

    /// The content of this node's `config.yaml`: the shared configuration, patched.
    pub fn node_kubelet_config(&self) -> Result<Value> {
        let mut config = self.kubelet_config();
        if self.host.systemd_resolved && config.get("resolvConf").is_none() {
            config["resolvConf"] = json!("/run/systemd/resolve/resolv.conf");
        }
        self.patches.apply("kubeletconfiguration", &mut config)?;
        if self.has_instance_config() {
            config["containerRuntimeEndpoint"] = json!(self.node.registration.cri_socket);
        }
        Ok(config)
    }

    /// The flags in `kubeadm-flags.env`.
    pub fn kubelet_flags(&self) -> Vec<Flag> {
        self.flags(Component::Kubelet)
    }

    pub(crate) fn default_kubelet_flags(&self) -> Vec<Arg> {
        let node = &self.node.registration;
        let mut flags = Vec::new();
        if !self.has_instance_config() {
            flags.push(Arg::new("container-runtime-endpoint", &node.cri_socket));
        }
        if self.has(Quirk::PauseImageFlag) {
            flags.push(Arg::new("pod-infra-container-image", self.pause_image()));
        }
        // A control plane's taints are set through the API, once its Node exists.
        let taints: Vec<_> = node.taints.iter().flatten().map(taint_text).collect();
        if !self.node.is_control_plane && !taints.is_empty() {
            flags.push(Arg::new("register-with-taints", taints.join(",")));
        }
        if node.name != self.host.hostname {
            flags.push(Arg::new("hostname-override", &node.name));
        }
        flags
    }
}

fn taint_text(taint: &Taint) -> String {
    match (taint.value.as_str(), taint.effect.as_str()) {
        ("", "") => taint.key.clone(),
        ("", effect) => format!("{}:{effect}", taint.key),
        (value, effect) => format!("{}={value}:{effect}", taint.key),
    }
}
