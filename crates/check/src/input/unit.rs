//! One cluster's share of a file, ready to be read at any release.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kubewright_catalog::{Catalog, Minor, Release, Version};
use kubewright_config::{ApiVersion, Documents, Kind, Reader, WantedVersion, rule, stored_api, validate};
use kubewright_finding::{Finding, Source};
use kubewright_yaml::{Document, Node};

use super::{Doubt, text};
use crate::{Context, Origin};

/// kubeadm's documents for one cluster, with what is known around them.
#[derive(Debug, Default, Clone)]
pub(crate) struct Unit {
    pub(crate) context: Context,
    pub(crate) documents: Vec<Document>,
    /// The releases that the holder of the documents can deploy, if it narrows them.
    pub(crate) minors: Option<RangeInclusive<Minor>>,
    pub(crate) doubt: Doubt,
    /// The documents were made up, to lead the rules to one of `context.files`.
    pub(crate) is_made_up: bool,
    /// It is checked for the sake of this one of its files; another unit speaks for the rest.
    pub(crate) only_for: Option<Arc<Source>>,
}

impl Unit {
    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.and(doubt);
        self.context.hidden = self.context.hidden.or(doubt.hidden);
        self.context.is_fragment = self.doubt.is_fragment;
    }

    /// Takes the version from `written`, if that names one.
    pub(super) fn set_version(&mut self, written: Option<&Node>) {
        self.context.version = written.and_then(version_of);
        self.context.version_span = written.map(|node| node.span.clone());
    }

    pub(crate) fn document(&self, kind: Kind) -> Option<&Node> {
        self.documents.iter().map(|document| &document.root).find(|root| text(root, "kind") == kind.name())
    }

    pub(crate) fn has_control_plane(&self) -> bool {
        self.document(Kind::Cluster).is_some()
    }

    /// Every string that the documents set.
    pub(crate) fn strings(&self) -> Vec<&Node> {
        let mut strings = Vec::new();
        for document in &self.documents {
            document.root.strings(&|key| matches!(key, "kind" | "apiVersion" | "metadata"), &mut strings);
        }
        strings
    }

    /// The releases that could be meant where no version is given, oldest first.
    pub(crate) fn possible_releases(&self) -> Vec<Release> {
        let headers = self.documents.iter().map(|Document { root, .. }| (text(root, "apiVersion"), text(root, "kind")));
        let headers: Vec<_> = headers.filter(|(api_version, _)| ApiVersion::from_name(api_version).is_some()).collect();
        let possible = |release: &Release| match &self.minors {
            Some(minors) => minors.contains(&release.minor()),
            None => headers.iter().all(|(api_version, kind)| release.schema(api_version, kind).is_some()),
        };
        let releases: Vec<_> = Catalog::current().releases().filter(possible).collect();
        if releases.is_empty() { Catalog::current().releases().collect() } else { releases }
    }

    /// The documents as `release` holds them, and what its kubeadm would refuse or drop.
    pub(crate) fn read(&self, release: Release) -> (Documents, Vec<Finding>) {
        let is_cluster_api = matches!(self.context.origin, Origin::ClusterApi(_));
        // Cluster API has its own fields, whatever the release, and they were put in the shape of v1beta4.
        let newest_measured = || Catalog::current().releases().rfind(Release::is_measured).unwrap_or(release);
        let mut reader = Reader::new(if is_cluster_api { newest_measured() } else { release }).placeholders(true);
        self.documents.iter().for_each(|document| reader.add(document));
        let reading = reader.finish();
        let (mut documents, mut findings) = (reading.documents, reading.findings);

        if is_cluster_api {
            findings.iter_mut().for_each(super::cluster_api::reword);
            documents.cluster.iter_mut().for_each(|doc| doc.api = stored_api(release));
            documents.init.iter_mut().for_each(|doc| doc.api = stored_api(release));
            documents.join.iter_mut().for_each(|doc| doc.api = stored_api(release));
        }
        if matches!(self.context.origin, Origin::KindPatches) {
            // kind chooses the apiVersion, and a patch that names another is reported as such.
            findings.retain(|finding| finding.rule != rule::API_VERSION);
        }
        let mut refusals = validate(&documents, release);
        if self.doubt.is_fragment {
            // A refusal that is not placed on a value is about what is missing, which the rest may give.
            let values = self.strings();
            refusals.retain(|refusal| values.iter().any(|value| value.span == refusal.span));
        }
        findings.append(&mut refusals);
        if let (Some(cluster), Some(version)) = (&mut documents.cluster, &self.context.version) {
            cluster.value.kubernetes_version = version.to_string();
        }
        (documents, findings)
    }
}

/// The version that a field names. A label such as `stable-1.33` stands for that line's first.
fn version_of(written: &Node) -> Option<Version> {
    match written.as_str()?.parse().ok()? {
        WantedVersion::Exact(version) => Some(version),
        label => label.minor().map(|minor| Version::new(1, minor.0, 0)),
    }
}
