//! One thing to try on a component, and the config that holds it.
//!
//! In the files of `settings/`, `= COMPONENT [FLAGS] [<- YAML]` starts a section and each line `[FLAGS] [<- YAML]` adds
//! to it. The YAML is the inside of a flow map: the file that a flag's value `@` names, or else the component's own
//! config document. `\s` is a space. A line that starts with `!` is tried at [`Depth::Runtime`].

use std::collections::{BTreeMap, BTreeSet};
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

/// A component may have written over the files, or made those that were missing.
const RESTORE_FILES: &str = "rm -rf /lab-files; mkdir -p /lab-originals; cp -a /lab-originals /lab-files";
/// The etcd that the machines have.
pub(super) const ETCD_TAG: &str = "3.5.16-0";

const WRITTEN: [&str; 3] = [
    include_str!("../../settings/flags.txt"),
    include_str!("../../settings/files.txt"),
    include_str!("../../settings/components.txt"),
];
/// Settings whose rules make no claim about releases before [`RECENT_SINCE`].
const RECENT: &str = include_str!("../../settings/recent.txt");
const RECENT_SINCE: u32 = 30;

/// Flags and a file for one component.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(super) component: Component,
    pub(super) depth: Depth,
    flags: Vec<(String, String)>,
    pub(super) yaml: String,
    /// For kubeadm itself, the other document that `init` needs.
    pub(super) beside: Value,
}

/// A way to write the flags of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// The newest API version of the release's kubeadm.
    Newest,
    V1Beta3,
    ClusterApi,
}

/// How far a component must get for the setting to count as accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Through its command line.
    Parsing,
    /// Until it serves, or needs something that a sandbox lacks.
    Start,
    /// Further, where it can: the kubelet until it has started on a real container runtime, and the controller
    /// manager until it leads and has made its controllers.
    Runtime,
}

impl Setting {
    /// The settings of `settings/`, or of `$AGREEMENT_FILE`, that can be written for `release`.
    pub(super) fn written(release: Release) -> Result<Vec<Self>> {
        let (mut section, mut settings) = (None, Vec::new());
        let own = std::env::var_os("AGREEMENT_FILE").map(std::fs::read_to_string).transpose()?;
        let recent = if release.minor >= RECENT_SINCE { RECENT } else { "" };
        for line in own.unwrap_or_else(|| WRITTEN.concat() + recent).lines() {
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
        Self { component, depth, flags: Vec::new(), yaml: String::new(), beside: Value::Null }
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

    pub(super) fn with_flags(mut self, flags: &BTreeMap<String, String>) -> Self {
        let value = |value: &String| if value == "@" { FILE.into() } else { value.clone() };
        self.flags.extend(flags.iter().map(|(name, given)| (name.clone(), value(given))));
        self
    }

    pub(super) fn with_documents(self, document: &Value, beside: &Value) -> Self {
        let entries = document.as_object().into_iter().flatten().map(|(key, value)| format!("{}: {value}", json!(key)));
        Self { yaml: Vec::from_iter(entries).join(", "), beside: beside.clone(), ..self }
    }

    /// Whether its YAML is a document of the config, and not a file that a flag names.
    pub(super) fn has_own_document(&self) -> bool {
        matches!(self.component, Component::Kubelet | Component::KubeProxy | Component::Kubeadm)
            && !self.yaml.is_empty()
            && !self.yaml.contains("CredentialProviderConfig")
            && self.flags.iter().all(|(_, value)| value != FILE)
    }

    fn can_be_tried(&self, release: Release) -> bool {
        let names: BTreeSet<_> = self.flags.iter().map(|(name, _)| name).collect();
        let facts = super::facts(release);
        // The machines have etcd 3.5 only, and a map of flags holds each name once.
        (self.component != Component::Etcd || facts.images().etcd >= "3.5")
            && (names.len() == self.flags.len() || takes_lists(release))
    }

    /// Puts the config, and the file that it names, on the machine.
    pub(super) fn write(&self, machine: &Machine, release: Release, dialect: Dialect) -> Result<()> {
        // Go takes a text that starts with a brace for JSON.
        let file = format!("# YAML\n{{{}}}\n", self.yaml);
        let mut documents = match self.component {
            Component::Kubeadm if self.has_own_document() => vec![self.beside.clone()],
            _ => self.kubeadm_documents(release, dialect)?,
        };
        documents.retain(|document| !document.is_null());
        let mut texts: Vec<_> = documents.iter().map(kubewright_yaml::to_yaml).collect::<Result<_, _>>()?;
        texts.extend(self.has_own_document().then(|| file.clone()));
        let script = format!(r#"{RESTORE_FILES}; printf %s "$1" >{FILE}; cat >{CONFIG}"#);
        machine.run(&["sh", "-ec", &script, "sh", &file], texts.join("---\n"))?.ok().map(drop)
    }

    fn kubeadm_documents(&self, release: Release, dialect: Dialect) -> Result<Vec<Value>> {
        let facts = super::facts(release);
        let flags: Value = if takes_lists(release) && dialect == Dialect::Newest {
            self.flags.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        } else {
            self.flags.iter().map(|(name, value)| (name.clone(), json!(value))).collect()
        };
        let mut init =
            json!({"nodeRegistration": {"name": "node1", "criSocket": "unix:///run/containerd/containerd.sock"}});
        let mut cluster = json!({});
        let volumes = json!([{"name": "files", "hostPath": FILES, "mountPath": FILES}]);
        let pod = json!({"extraArgs": flags, "extraVolumes": volumes});
        match self.component {
            Component::ApiServer => cluster["apiServer"] = pod,
            Component::ControllerManager => cluster["controllerManager"] = pod,
            Component::Scheduler => cluster["scheduler"] = pod,
            Component::Etcd => cluster["etcd"] = json!({"local": {"extraArgs": flags, "imageTag": ETCD_TAG}}),
            Component::Kubelet => init["nodeRegistration"]["kubeletExtraArgs"] = flags,
            Component::KubeProxy | Component::Kubeadm => {}
        }
        let api = match dialect {
            Dialect::Newest => facts.kubeadm_api_versions().pop().context("the release reads no config")?,
            Dialect::V1Beta3 => "kubeadm.k8s.io/v1beta3",
            Dialect::ClusterApi => {
                let spec = json!({"initConfiguration": init, "clusterConfiguration": cluster});
                return Ok(vec![json!({
                    "apiVersion": "controlplane.cluster.x-k8s.io/v1beta1", "kind": "KubeadmControlPlane",
                    "metadata": {"name": "a"}, "spec": {"version": release.tag(), "kubeadmConfigSpec": spec},
                })]);
            }
        };
        init["localAPIEndpoint"] = json!({"advertiseAddress": "192.0.2.11"});
        cluster["kubernetesVersion"] = json!(release.tag());
        for (document, kind) in [(&mut init, "InitConfiguration"), (&mut cluster, "ClusterConfiguration")] {
            (document["apiVersion"], document["kind"]) = (json!(api), json!(kind));
        }
        Ok(vec![init, cluster])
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
