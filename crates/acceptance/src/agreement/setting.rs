//! One thing to try on a component, and the config that holds it.
//!
//! In the files of `settings/`, `= COMPONENT [FLAGS] [<- YAML]` starts a section and each line `[FLAGS] [<- YAML]` adds
//! to it. The YAML is the inside of a flow map: the file that a flag's value `@` names, or else the component's own
//! config document. `\s` is a space. A line that starts with `!` can be judged only once the kubelet has a runtime,
//! so it is tried on a node.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result};
use kubewright_catalog::Component;
use kubewright_lab::{Machine, Release};
use serde_json::{Value, json};

use crate::CONFIG;

/// The folder of the files that flags name.
pub(super) const FILES: &str = "/lab-files";
/// The file that holds a setting's YAML.
pub(super) const FILE: &str = "/lab-files/setting.yaml";

const WRITTEN: [&str; 3] = [
    include_str!("../../settings/flags.txt"),
    include_str!("../../settings/files.txt"),
    include_str!("../../settings/components.txt"),
];

/// Flags and a file for one component.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(super) component: Component,
    pub(super) depth: Depth,
    flags: Vec<(String, String)>,
    yaml: String,
}

/// How far a component must get for the setting to count as accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Through its command line.
    Parsing,
    /// Until it serves, or needs something that a sandbox lacks.
    Start,
    /// The kubelet, until it has started on a real container runtime.
    Runtime,
}

impl Setting {
    /// The settings of `settings/` that can be written for `release`.
    pub(super) fn written(release: Release) -> Result<Vec<Self>> {
        let (mut section, mut settings) = (None, Vec::new());
        for line in WRITTEN.iter().flat_map(|text| text.lines()) {
            if let Some(heading) = line.strip_prefix("= ") {
                let (name, rest) = heading.split_once(' ').unwrap_or((heading, ""));
                let component = Component::from_name(name).with_context(|| format!("no component: {line}"))?;
                section = Some(Self::new(component, Depth::Start).with(rest));
            } else {
                settings.push(section.clone().context("a setting stands before any section")?.with(line));
            }
        }
        settings.retain(|setting| setting.can_be_tried(release));
        Ok(settings)
    }

    pub(super) fn new(component: Component, depth: Depth) -> Self {
        Self { component, depth, flags: Vec::new(), yaml: String::new() }
    }

    pub(super) fn with(mut self, line: &str) -> Self {
        if line.starts_with('!') {
            self.depth = Depth::Runtime;
        }
        let line = line.trim_start_matches('!');
        let (flags, yaml) = line.split_once("<- ").unwrap_or((line, ""));
        let flags = flags.split_whitespace().filter_map(|flag| flag.split_once('='));
        let unescape = |value: &str| if value == "@" { FILE.into() } else { value.replace("\\s", " ") };
        self.flags.extend(flags.map(|(name, value)| (name.to_owned(), unescape(value))));
        let separator = if self.yaml.is_empty() || yaml.is_empty() { "" } else { ", " };
        self.yaml.extend([separator, yaml]);
        self
    }

    fn can_be_tried(&self, release: Release) -> bool {
        let names: BTreeSet<_> = self.flags.iter().map(|(name, _)| name).collect();
        let facts = super::facts(release);
        // The machines have etcd 3.5 only, and a map of flags holds each name once.
        (self.component != Component::Etcd || facts.images().etcd.starts_with("3.5."))
            && (names.len() == self.flags.len() || takes_lists(release))
    }

    /// Puts the config, and the file that it names, on the machine.
    pub(super) fn write(&self, machine: &Machine, release: Release) -> Result<()> {
        let facts = super::facts(release);
        let api = facts.kubeadm_api_versions().pop().context("the release reads no config")?;
        let flags: Value = if takes_lists(release) {
            self.flags.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        } else {
            self.flags.iter().map(|(name, value)| (name.clone(), json!(value))).collect()
        };
        let mut init = json!({
            "apiVersion": api, "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": "192.0.2.11"},
            "nodeRegistration": {"criSocket": "unix:///run/containerd/containerd.sock"},
        });
        let mut cluster =
            json!({"apiVersion": api, "kind": "ClusterConfiguration", "kubernetesVersion": release.tag()});
        let volumes = json!([{"name": "files", "hostPath": FILES, "mountPath": FILES}]);
        let pod = json!({"extraArgs": flags, "extraVolumes": volumes});
        match self.component {
            Component::ApiServer => cluster["apiServer"] = pod,
            Component::ControllerManager => cluster["controllerManager"] = pod,
            Component::Scheduler => cluster["scheduler"] = pod,
            Component::Etcd => cluster["etcd"] = json!({"local": {"extraArgs": flags}}),
            Component::Kubelet => init["nodeRegistration"]["kubeletExtraArgs"] = flags,
            Component::KubeProxy | Component::Kubeadm => {}
        }
        // Go takes a text that starts with a brace for JSON.
        let file = format!("# YAML\n{{{}}}\n", self.yaml);
        let mut config = format!("{}---\n{}", kubewright_yaml::to_yaml(&init)?, kubewright_yaml::to_yaml(&cluster)?);
        if !self.yaml.is_empty() {
            machine.write(FILE, &file)?;
            if matches!(self.component, Component::Kubelet | Component::KubeProxy) {
                config.extend(["---\n", &file]);
            }
        }
        machine.write(CONFIG, config)
    }
}

fn takes_lists(release: Release) -> bool {
    super::facts(release).reads_kubeadm_api("kubeadm.k8s.io/v1beta4")
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.component)?;
        self.flags.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        match self.depth {
            Depth::Parsing => f.write_str(" (parsing only)"),
            _ if self.yaml.is_empty() => Ok(()),
            _ => write!(f, " <- {}", self.yaml),
        }
    }
}
