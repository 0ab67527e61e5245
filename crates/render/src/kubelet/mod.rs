//! The files that configure a node's kubelet.

mod flags_file;

use kubewright_catalog::Component;
use kubewright_config::{Arg, Taint};
use kubewright_finding::{Finding, Span};
use serde_json::{Value, json};

pub use self::flags_file::{kubelet_flags_file, parse_kubelet_flags_file};
use crate::renderer::to_yaml;
use crate::{BAD_PATCH, File, Flag, Quirk, Renderer, Result, paths, strategic_merge};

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

    /// The content of this node's `config.yaml`: the shared configuration, patched. `instance-config.yaml` is the last patch.
    pub fn node_kubelet_config(&self) -> Result<Value> {
        let mut config = self.kubelet_config();
        if self.host.systemd_resolved && config.get("resolvConf").is_none() {
            config["resolvConf"] = json!("/run/systemd/resolve/resolv.conf");
        }
        self.patches.apply("kubeletconfiguration", &mut config)?;
        if self.has_instance_config() {
            self.apply_instance_config(&mut config)?;
            config["containerRuntimeEndpoint"] = json!(self.node.registration.cri_socket);
        }
        Ok(config)
    }

    fn apply_instance_config(&self, config: &mut Value) -> Result<()> {
        let (patch, path) = (&self.host.kubelet_instance_config, paths::KUBELET_INSTANCE_CONFIG);
        let refuse = |why: String| {
            Box::new(Finding::error(BAD_PATCH, Span::unwritten(path), format!("{path} does not apply: {why}")))
        };
        if !patch.is_null() {
            strategic_merge(config, patch).map_err(|why| refuse(why.to_string()))?;
        }
        if config.is_object() { Ok(()) } else { Err(refuse("it leaves no map of settings".to_owned())) }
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

#[cfg(test)]
mod tests {
    use kubewright_catalog::Version;
    use kubewright_config::Documents;

    use super::*;
    use crate::{HostFacts, NodeSettings, UnknownDisk};

    fn config(minor: u16, instance: Value) -> Result<Value> {
        let (documents, version) = (Documents::default(), Version::new(1, minor, 0));
        let host = HostFacts { kubelet_instance_config: instance, ..HostFacts::default() };
        let mut node = Renderer::new(&documents, NodeSettings::of(&documents), &version, host, &UnknownDisk);
        node.patches.add("/patches/kubeletconfiguration.yaml", "{maxPods: 50, podsPerCore: 5}", node.release)?;
        node.node_kubelet_config()
    }

    #[test]
    fn all_of_the_instance_config_is_the_last_patch_where_the_release_reads_it() {
        let instance = json!({"maxPods": 200, "authentication": {"anonymous": {"enabled": true}}});
        let merged = config(34, instance.clone()).unwrap();
        assert_eq!((&merged["maxPods"], &merged["podsPerCore"]), (&json!(200), &json!(5)));
        assert_eq!(merged["authentication"]["anonymous"]["enabled"], true);
        assert_eq!(merged["authentication"]["webhook"]["enabled"], true);
        assert_eq!(config(33, instance).unwrap()["maxPods"], 50);
        assert!(config(34, json!(["maxPods"])).unwrap_err().message.contains("instance-config.yaml"));
    }
}
