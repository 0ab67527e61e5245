//! What the user gave a command: a config file, flags laid over it, and the release that they are meant for.

mod version;

use std::path::Path;
use std::sync::Arc;

use kubewright_catalog::{Catalog, Release, Version};
use kubewright_check::Policy;
use kubewright_config::inventory::{self, Inventory};
use kubewright_config::{ApiVersion, Doc, Documents, Kind, Reader, Reading, WantedVersion, rule};
use kubewright_finding::{Finding, Source, Span};
use kubewright_host::disk;
use kubewright_model::observed::Observed;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::plan::checked_documents;
use kubewright_yaml::{Document, Node};
use serde::Serialize;
use serde_json::json;

pub use version::{ask_kubelet, installed_kubelet, resolve_label, supported_release};

/// A config that is parsed but not yet read, since how it reads depends on the release.
#[derive(Clone, Default)]
pub struct Input {
    documents: Vec<Document>,
    findings: Vec<Finding>,
    flags: Vec<(Kind, &'static str, Node)>,
}

impl Input {
    /// The file that `--config` names. Without one, there are no documents.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let name = path.display().to_string();
        let bytes = match name.as_str() {
            "-" => disk::read_stream(std::io::stdin(), disk::MAX_FILE_SIZE).context("cannot read standard input")?,
            _ if disk::is_inherited(path) => std::fs::File::open(path)
                .and_then(|pipe| disk::read_stream(pipe, disk::MAX_FILE_SIZE))
                .context(format!("cannot read {name}"))?,
            _ => disk::read(path)?,
        };
        Ok(Self::parse(&Source::decode(name, bytes)))
    }

    /// A config that is already in memory.
    pub fn parse(source: &Arc<Source>) -> Self {
        let parsed = kubewright_yaml::parse(source);
        let findings = parsed.errors.iter().map(kubewright_config::syntax_error).collect();
        Self { documents: parsed.documents, findings, flags: Vec::new() }
    }

    /// Adds the documents of another text.
    pub fn add(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.findings.extend(other.findings);
    }

    /// The file's Inventory, if it has one. One with a fault is an error, and so is a file that does not parse.
    pub fn inventory(&self) -> Result<Option<Doc<Inventory>>> {
        let mut findings = self.findings.clone();
        let inventory = inventory::read(&self.documents, false, &mut findings);
        if findings.is_empty() { Ok(inventory) } else { Err(Error::refused(findings)) }
    }

    /// Lays a flag, if it was given, over the field at `path` of the document of `kind`. Findings about that field
    /// then point at `--flag`. The path is of keys alone, so a list is set whole.
    pub fn set(&mut self, flag: &str, kind: Kind, path: &'static str, value: Option<impl Serialize>) {
        let Some(value) = value.and_then(|value| serde_json::to_value(value).ok()) else { return };
        let text = if flag.starts_with(char::is_uppercase) { flag.to_owned() } else { format!("--{flag}") };
        let span = Source::new("command line", text.as_str()).span(0..text.len());
        self.flags.push((kind, path, Node::from_json(&value, &span)));
    }

    /// The same with a node's patches folder made absolute, since the rules know no working directory.
    #[must_use]
    pub fn with_absolute_patches(&self) -> Self {
        const FIELD: &str = "patches.directory";
        let mut input = self.clone();
        let written = input.documents.iter_mut().filter_map(|document| document.root.at_mut(FIELD));
        let flags = input.flags.iter_mut().filter(|(_, path, _)| *path == FIELD).map(|(.., node)| node);
        for node in written.chain(flags) {
            if let Some(folder) = node.as_str().and_then(|folder| std::path::absolute(folder).ok()) {
                *node = Node::from_json(&json!(folder.to_string_lossy()), &node.span);
            }
        }
        input
    }

    /// The same without the documents of other kinds, for a command that they are not meant for.
    #[must_use]
    pub fn only(&self, kind: Kind) -> Self {
        let mut input = self.clone();
        input.documents.retain(|document| is_kind(document, kind));
        input
    }

    /// The same without the documents of these kinds, and without the flags that are laid over them.
    #[must_use]
    pub fn without(&self, kinds: &[Kind]) -> Self {
        let mut input = self.clone();
        input.documents.retain(|document| !kinds.iter().any(|kind| is_kind(document, *kind)));
        input.flags.retain(|(kind, ..)| !kinds.contains(kind));
        input
    }

    /// The file, if it holds any document.
    pub fn source(&self) -> Option<Arc<Source>> {
        Some(self.documents.first()?.root.span.source().clone())
    }

    /// Where the file's document of `kind` says what it is.
    pub fn place_of(&self, kind: Kind) -> Option<Span> {
        Some(self.documents.iter().find(|document| is_kind(document, kind))?.root.get("kind")?.span.clone())
    }

    /// Whether the file holds a document of `kind`.
    pub fn has(&self, kind: Kind) -> bool {
        self.documents.iter().any(|document| is_kind(document, kind))
    }

    /// The version that a flag or the ClusterConfiguration asks for, if either does. Only a label asks the network.
    pub fn wanted_version(&self, reporter: &dyn Reporter) -> Result<Option<Version>> {
        match self.written_version() {
            Some(WantedVersion::Exact(version)) => Ok(Some(version)),
            Some(WantedVersion::Label(label)) => resolve_label(&label, reporter).map(Some),
            None => Ok(None),
        }
    }

    /// The version for a command that has no cluster to ask: the wanted one, else the installed kubelet's, else the
    /// newest that kubewright has been run with.
    pub fn version(&self, reporter: &dyn Reporter) -> Result<Version> {
        Ok(self.wanted_version(reporter)?.or_else(installed_kubelet).unwrap_or_else(version::newest_run))
    }

    /// The release by which to read the documents, for a command that needs no exact version. It never asks the network.
    pub fn release(&self) -> Release {
        let written = self.written_version().and_then(|wanted| wanted.minor());
        let minor = written.unwrap_or_else(|| installed_kubelet().unwrap_or_else(version::newest_run).minor());
        Catalog::current().release(minor)
    }

    /// Text that is no version is left for validation, which gives its line.
    fn written_version(&self) -> Option<WantedVersion> {
        let flag = self.flags.iter().rfind(|(kind, path, _)| (*kind, *path) == (Kind::Cluster, "kubernetesVersion"));
        let written = flag.map(|(_, _, node)| node).or_else(|| kubewright_config::written_version(&self.documents));
        written?.as_str()?.parse().ok()
    }

    /// Reads and validates the documents as `release` would. Faults that leave no usable config are an error that
    /// holds every finding; the others stay in the reading, for the rules to weigh.
    pub fn read(&self, release: Release) -> Result<Reading> {
        let reading = self.read_all(release);
        if reading.findings.iter().any(|finding| finding.is_error() && rule::FATAL.contains(&finding.rule)) {
            return Err(Error::refused(reading.findings));
        }
        Ok(reading)
    }

    /// The documents of a change of this node, unless a rule stops it.
    pub fn checked(&self, seen: &Observed, policy: Policy<'_>, reporter: &dyn Reporter) -> Result<Documents> {
        let reading = self.with_absolute_patches().read(supported_release(&seen.stored.version, reporter)?)?;
        checked_documents(seen, reading, policy, reporter)
    }

    /// As [`Input::read`], but every fault is left among the reading's findings.
    pub fn read_all(&self, release: Release) -> Reading {
        let mut reader = Reader::new(release);
        self.with_flags(kubewright_config::stored_api(release)).iter().for_each(|document| reader.add(document));
        let mut reading = reader.finish();
        reading.findings.extend(self.findings.iter().cloned());
        reading.findings.extend(kubewright_config::validate(&reading.documents, release));
        reading
    }

    fn with_flags(&self, api: ApiVersion) -> Vec<Document> {
        let mut documents = self.documents.clone();
        for (kind, path, value) in &self.flags {
            if !documents.iter().any(|document| is_kind(document, *kind)) {
                // Older releases have no Reset or UpgradeConfiguration, but the flags must still have a home.
                let api = if matches!(kind, Kind::Reset | Kind::Upgrade) { ApiVersion::V1Beta4 } else { api };
                let header = json!({"apiVersion": kind.api_version(api), "kind": kind.name()});
                let root = Node::from_json(&header, &Span::unwritten("command line"));
                documents.push(Document { root, duplicates: Vec::new() });
            }
            if let Some(document) = documents.iter_mut().find(|document| is_kind(document, *kind)) {
                document.root.set(*path, value.clone());
            }
        }
        documents
    }
}

fn is_kind(document: &Document, kind: Kind) -> bool {
    document.root.get("kind").and_then(Node::as_str) == Some(kind.name())
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::Minor;

    use super::*;
    use kubewright_model::Silent;

    const CLUSTER: &str =
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.1\n";

    fn release() -> Release {
        Catalog::embedded().release(Minor(33))
    }

    #[test]
    fn a_flag_makes_the_document_that_it_belongs_to() {
        let mut input = Input::parse(&Source::new("a.yaml", CLUSTER));
        input.set("node-name", Kind::Init, "nodeRegistration.name", Some("First"));
        assert_eq!(input.read(release()).unwrap().documents.init.unwrap().node_registration.name, "first");
        assert_eq!(input.wanted_version(&Silent).unwrap(), Some(Version::new(1, 33, 1)));
    }

    #[test]
    fn a_relative_patches_folder_keeps_its_place_when_made_absolute() {
        let text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\npatches: {directory: mine}\n";
        let mut input = Input::parse(&Source::new("a.yaml", text));
        let folder_and_place = |input: &Input| {
            let init = input.with_absolute_patches().read(release()).unwrap().documents.init.unwrap();
            (init.patches.clone().unwrap().directory, init.span("patches.directory").text().to_owned())
        };
        let here = std::env::current_dir().unwrap().display().to_string();
        assert_eq!(folder_and_place(&input), (format!("{here}/mine"), "mine".to_owned()));
        input.set("patches", Kind::Init, "patches.directory", Some("./other"));
        assert_eq!(folder_and_place(&input), (format!("{here}/other"), "--patches".to_owned()));
    }

    #[test]
    fn a_bad_flag_is_named_by_its_finding() {
        let mut input = Input::default();
        input.set("service-cidr", Kind::Cluster, "networking.serviceSubnet", Some("x"));
        let Err(Error::Findings { findings, .. }) = input.read(release()) else { panic!("it was accepted") };
        assert_eq!(findings[0].span.text(), "--service-cidr");
    }
}
