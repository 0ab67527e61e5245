//! What an Inventory of the right form can still get wrong. All of it is found before any host is contacted.

use std::collections::HashMap;

use kubewright_catalog::Version;
use kubewright_finding::Finding;
use kubewright_yaml::Path;

use super::{Host, Inventory, Ssh};
use crate::net::{is_dns_subdomain, parse_ip};
use crate::{Doc, Documents, WantedVersion, rule};

/// What kubewright or the kernel makes there would fight with a file that is sent.
const TAKEN_PATHS: [&str; 13] = [
    "/dev",
    "/proc",
    "/sys",
    "/var/lib/kubewright",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/kubeadm-flags.env",
    "/var/lib/kubelet/pki",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/manifests/etcd.yaml",
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/etc/kubernetes/manifests/kube-controller-manager.yaml",
    "/etc/kubernetes/manifests/kube-scheduler.yaml",
];

/// What is where a source should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Unknown,
    Nothing,
    File,
    Folder,
}

struct Validator<'a> {
    doc: &'a Doc<Inventory>,
    findings: Vec<Finding>,
}

pub(super) fn validate(doc: &Doc<Inventory>) -> Vec<Finding> {
    let mut it = Validator { doc, findings: Vec::new() };
    it.ssh("ssh", &doc.ssh);
    doc.hosts.iter().enumerate().for_each(|(at, host)| it.host(&format!("hosts[{at}]"), host));
    it.repeats("name", |host| host.name.clone());
    it.repeats("address", |host| parse_ip(&host.address).map_or(host.address.to_lowercase(), |ip| ip.to_string()));
    if !doc.hosts.iter().any(Host::is_control_plane) {
        it.refuse("hosts", "has no control plane", "give at least one host `role: control-plane`");
    }
    (0..doc.files.len()).for_each(|at| it.file(at));
    it.repository();
    if let Some((field, fault)) = doc.backup.as_ref().and_then(super::BackupSchedule::fault) {
        it.refuse(format!("backup.{field}"), fault, "`kubewright backup schedule --help` describes each field");
    }
    if doc.certificates.as_ref().is_some_and(|renewal| renewal.renew_before < crate::Duration::from_secs(3600)) {
        it.refuse("certificates.renewBefore", "must be an hour or more", "leave it out for 90 days");
    }
    it.findings
}

/// A finding for each file or folder that the Inventory names, and that `look` does not find.
pub fn missing_sources(doc: &Doc<Inventory>, look: &dyn Fn(&str) -> Found) -> Vec<Finding> {
    let (file, folder, either) = (&[Found::File][..], &[Found::Folder][..], &[Found::File, Found::Folder][..]);
    let mut sources = vec![
        ("patches".to_owned(), &doc.patches, folder),
        ("kubelet.binaries".to_owned(), &doc.kubelet.binaries, folder),
        ("kubelet.repositoryKey".to_owned(), &doc.kubelet.repository_key, file),
    ];
    sources.extend(doc.files.iter().enumerate().map(|(at, it)| (format!("files[{at}].source"), &it.source, file)));
    sources.extend(doc.hosts.iter().enumerate().map(|(at, it)| (format!("hosts[{at}].patches"), &it.patches, folder)));
    sources.extend(doc.manifests.iter().enumerate().map(|(at, it)| (format!("manifests[{at}]"), it, either)));
    let mut it = Validator { doc, findings: Vec::new() };
    for (path, name, wanted) in sources.into_iter().filter(|(_, name, _)| !name.is_empty()) {
        let (problem, help) = match look(name) {
            _ if name.contains("://") => ("a URL", "download it, and keep it beside this file"),
            found if found == Found::Unknown || wanted.contains(&found) => continue,
            Found::File => ("a file, where a folder is needed", "name the folder that holds it"),
            Found::Folder => ("a folder, where a file is needed", "give each of its files an entry"),
            Found::Nothing | Found::Unknown => ("missing", "a source is relative to the folder of this file"),
        };
        it.refuse(path, format!("names {name}, which is {problem}"), help);
    }
    it.findings
}

/// Where the Inventory and kubeadm's documents in the same file do not go together.
pub fn against_documents(doc: &Doc<Inventory>, documents: &Documents) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut refuse = |span, message: &str, help: &str| {
        findings.push(Finding::error(rule::INVENTORY, span, message).help(help));
    };
    if let Some(join) = &documents.join {
        let help = "take it out: a host's own settings go under `hosts`, and shared ones in the InitConfiguration";
        refuse(join.span("kind"), "with an Inventory, no JoinConfiguration is used", help);
    }
    if let Some(init) = documents.init.as_ref().filter(|_| !doc.is_unknown("hosts")) {
        let name = &init.node_registration.name;
        let is_named = |host: &Host| host.name == *name && host.is_control_plane();
        if !name.is_empty() && !init.is_unknown("nodeRegistration.name") && !doc.hosts.iter().any(is_named) {
            let message = format!("the Inventory has no control plane called {name}");
            refuse(init.span("nodeRegistration.name"), &message, "take the name out, or write that of a host");
        }
    }
    let Some(cluster) = &documents.cluster else { return findings };
    let second = doc.hosts.iter().enumerate().filter(|(_, host)| host.is_control_plane()).nth(1);
    let has_endpoint = !cluster.control_plane_endpoint.is_empty() || cluster.is_unknown("controlPlaneEndpoint");
    if let Some((at, _)) = second.filter(|_| !has_endpoint) {
        let help = "set it in the ClusterConfiguration, to a name or address that leads to all of them";
        refuse(doc.span(format!("hosts[{at}].role")), "a second control plane needs a controlPlaneEndpoint", help);
    }
    let written = cluster.written.get("kubernetesVersion").and_then(|node| node.as_str()?.parse().ok());
    if matches!(written, Some(WantedVersion::Label(_))) && !cluster.is_unknown("kubernetesVersion") {
        let message = "with an Inventory, a label would upgrade the cluster whenever upstream moves it";
        refuse(cluster.span("kubernetesVersion"), message, "write an exact version, such as v1.34.3");
    }
    findings
}

impl Validator<'_> {
    fn refuse(&mut self, path: impl Into<Path>, problem: impl AsRef<str>, help: &str) -> Option<&mut Finding> {
        let path = path.into();
        if self.doc.is_unknown(&path) {
            return None;
        }
        let message = format!("`{path}` {}", problem.as_ref());
        self.findings.push(Finding::error(rule::INVENTORY, self.doc.span(&path), message).help(help));
        self.findings.last_mut()
    }

    fn host(&mut self, at: &str, host: &Host) {
        if !is_dns_subdomain(&host.name) {
            self.refuse(format!("{at}.name"), "is not a DNS name", "use letters, digits, `-` and `.`");
        }
        self.address(&format!("{at}.address"), &host.address);
        self.ssh(&format!("{at}.ssh"), &host.ssh);
        let help = "use up to 63 letters, digits, `-`, `_` and `.`; a key may have a DNS name and `/` before them";
        for (key, _) in host.labels.iter().filter(|(key, value)| !is_label(key, value)) {
            self.refuse(Path::from(format!("{at}.labels")).key(key), "is not a valid label", help);
        }
        for (index, _) in host.taints.iter().flatten().enumerate().filter(|(_, it)| !is_label(&it.key, &it.value)) {
            self.refuse(format!("{at}.taints[{index}]"), "is not a valid taint", help);
        }
        for flag in &host.kubelet_extra_args {
            if !is_word(&flag.name, "-_") || flag.value.contains(char::is_control) {
                let problem = format!("cannot give the kubelet `{}`", flag.name.escape_debug());
                let help = "write a flag's name without its dashes, and its value on one line";
                self.refuse(format!("{at}.kubeletExtraArgs"), problem, help);
            }
        }
        if !host.kubelet_version.is_empty() && host.kubelet_version.parse::<Version>().is_err() {
            self.refuse(format!("{at}.kubeletVersion"), "is not a version", "write all three numbers, as in v1.34.3");
        }
    }

    fn address(&mut self, path: &str, address: &str) {
        if parse_ip(address).is_none() && !is_word(address, "-_.") {
            let help = "a user or a port goes under `ssh`";
            self.refuse(path, "is neither an IP address, a DNS name nor an alias of ssh's", help);
        }
    }

    /// ssh puts these into the shell commands of a user's config, such as a ProxyCommand.
    fn ssh(&mut self, at: &str, ssh: &Ssh) {
        if !ssh.host.is_empty() {
            self.address(&format!("{at}.host"), &ssh.host);
        }
        if !ssh.user.is_empty() && !is_word(&ssh.user, "-_.@") {
            self.refuse(format!("{at}.user"), "is not a user's name", "put an unusual one in your ssh config");
        }
        if !ssh.proxy_jump.is_empty() && !ssh.proxy_jump.split(',').all(|hop| is_word(hop, "-_.@:[]")) {
            self.refuse(format!("{at}.proxyJump"), "is not a jump host", "write [USER@]HOST[:PORT]");
        }
        // ssh hands it to a shell when it starts the connection to a jump host.
        if !ssh.config_file.is_empty() && !is_word(&ssh.config_file, "-_./") {
            self.refuse(
                format!("{at}.configFile"),
                "is not a plain path",
                "use letters, digits, `-`, `_`, `.` and `/`",
            );
        }
    }

    fn repeats(&mut self, field: &str, value: impl Fn(&Host) -> String) {
        let (doc, mut first) = (self.doc, HashMap::new());
        for (at, host) in doc.hosts.iter().enumerate() {
            let earlier = *first.entry(value(host)).or_insert(at);
            if earlier != at {
                let problem = format!("is {}, as is that of an earlier host", value(host));
                self.repeat(format!("hosts[{at}].{field}"), problem, format!("hosts[{earlier}].{field}"));
            }
        }
    }

    fn repeat(&mut self, path: String, problem: String, earlier: String) {
        let span = self.doc.span(earlier);
        if let Some(finding) = self.refuse(path, problem, "change one of the two, or take it out") {
            *finding = finding.clone().related(span, "the earlier one");
        }
    }

    fn file(&mut self, at: usize) {
        let doc = self.doc;
        let Some((file, before)) = doc.files.get(..=at).and_then(<[_]>::split_last) else { return };
        let (path, names) = (format!("files[{at}].path"), file.path.strip_prefix('/').map(|rest| rest.split('/')));
        let is_clean = names.is_some_and(|mut names| names.all(|name| !matches!(name, "" | "." | "..")));
        if !is_clean || file.path.contains(char::is_control) {
            self.refuse(
                path,
                "is not the absolute path of a file",
                "write it from `/` to the file's name, with no `..`",
            );
        } else if TAKEN_PATHS.iter().any(|taken| format!("{}/", file.path).starts_with(&format!("{taken}/"))) {
            self.refuse(path, "is not for a file of yours", "change what is there with the config, or with a patch");
        } else if let Some(earlier) = before.iter().position(|other| {
            other.path == file.path && doc.hosts.iter().any(|host| other.is_for(host) && file.is_for(host))
        }) {
            self.repeat(path, "gets a second file on the same host".to_owned(), format!("files[{earlier}].path"));
        }
        if file.source.is_empty() {
            self.refuse(format!("files[{at}].source"), "is empty", "name a file, relative to the folder of this one");
        }
        for (index, name) in file.hosts.iter().enumerate().filter(|_| !doc.is_unknown("hosts")) {
            if !doc.hosts.iter().any(|host| host.name == *name && file.is_for(host)) {
                self.refuse(
                    format!("files[{at}].hosts[{index}]"),
                    "is no host that could get it",
                    "write a host's name",
                );
            }
        }
    }

    fn repository(&mut self) {
        let source = &self.doc.value.kubelet;
        let rest = ["https://", "http://"].iter().find_map(|scheme| source.repository.strip_prefix(scheme));
        if source.repository.is_empty() {
            return;
        }
        if !source.binaries.is_empty() {
            self.refuse("kubelet.repository", "is not used beside `binaries`", "keep one of the two");
        } else if !rest.is_some_and(|rest| is_word(rest, "-_./:{}[]%~+")) {
            self.refuse(
                "kubelet.repository",
                "is not a plain http or https URL",
                "a password goes in the host's own settings",
            );
        } else if source.repository.starts_with("http:") && source.repository_key.is_empty() {
            let help = "use https, or name the file with its key in `repositoryKey`";
            self.refuse("kubelet.repository", "is not encrypted, so its signing key cannot be fetched from it", help);
        }
    }
}

/// Letters, digits and `others`, and nothing that could be read as an option.
fn is_word(text: &str, others: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
}

fn is_label(key: &str, value: &str) -> bool {
    let is_name = |name: &str| {
        let is_edge = |it: char| it.is_ascii_alphanumeric();
        name.len() <= 63 && is_word(name, "-_.") && name.starts_with(is_edge) && name.ends_with(is_edge)
    };
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && is_name(name) && (value.is_empty() || is_name(value))
}
