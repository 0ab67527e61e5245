//! From YAML documents to the model.

mod conform;
mod convert;
mod decode;
mod duplicates;
mod header;
mod hints;
mod reshape;

use std::sync::Arc;

use kubewright_catalog::Release;
use kubewright_finding::{Finding, Source};
use kubewright_yaml::{Document, Node, ParseError};

pub use convert::{FLAG_FIELDS, flag_map_to_list};
pub use duplicates::duplicate_keys;
pub use header::is_kubeadm_document;
pub use header::schema_near;
pub use reshape::reshape_flags;

use crate::{Documents, Kind, rule};

/// What a file holds, and everything that was wrong with reading it.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub documents: Documents,
    /// Documents that kubeadm does not read, such as a StorageClass.
    pub foreign: Vec<Document>,
    pub findings: Vec<Finding>,
}

/// Reads a whole file as `release` would. Validation is a separate step: see [`crate::validate`].
pub fn read(source: &Arc<Source>, release: Release) -> Reading {
    let parsed = kubewright_yaml::parse(source);
    let mut reader = Reader::new(release);
    reader.reading.findings.extend(parsed.errors.iter().map(syntax_error));
    parsed.documents.iter().for_each(|document| reader.add(document));
    reader.finish()
}

/// The finding for text that is not YAML.
pub fn syntax_error(error: &ParseError) -> Finding {
    let help =
        error.span.source().text().contains('\0').then(|| "it has NUL bytes, as UTF-16 does; save it as UTF-8".into());
    let message = format!("this is not valid YAML: {}", error.message);
    Finding {
        help,
        ..Finding::error(rule::YAML_SYNTAX, error.span.clone(), message).label("kubeadm cannot read the file")
    }
}

/// Gathers the documents of one cluster.
pub struct Reader {
    release: Release,
    templated: bool,
    /// v1beta3 keeps this timeout of the node in the cluster's document.
    control_plane_timeout: Option<Node>,
    reading: Reading,
}

impl Reader {
    /// A reader that knows the fields of `release`.
    pub fn new(release: Release) -> Self {
        Self { release, templated: false, control_plane_timeout: None, reading: Reading::default() }
    }

    /// Takes placeholders such as `${VAR}` as unknown values instead of as text.
    #[must_use]
    pub fn placeholders(mut self, templated: bool) -> Self {
        self.templated = templated;
        self
    }

    /// Reads one document. One that is not kubeadm's is kept among the foreign ones.
    pub fn add(&mut self, document: &Document) {
        if !is_kubeadm_document(&document.root) {
            self.reading.foreign.push(document.clone());
            return;
        }
        let findings = &mut self.reading.findings;
        findings.extend(duplicate_keys(document));
        let Some(header) = header::read(&document.root, self.release, findings) else { return };
        if let Some(first) = self.reading.documents.written(header.kind) {
            findings.push(second_document(header.kind, first, &document.root));
            return;
        }
        let mut written = document.root.clone();
        conform::Conformer::new(header, self.release, self.templated, findings).document(&mut written);
        let timeout = convert::to_v1beta4(header, &mut written);
        self.control_plane_timeout = self.control_plane_timeout.take().or(timeout);
        decode::store(header, written, self.templated, &mut self.reading);
    }

    /// Ends the reading.
    pub fn finish(mut self) -> Reading {
        if let Some(timeout) = self.control_plane_timeout {
            convert::move_control_plane_timeout(timeout, &mut self.reading.documents);
        }
        self.reading
    }
}

fn second_document(kind: Kind, first: &Node, second: &Node) -> Finding {
    let place = |root: &Node| root.closest("kind").0.span.clone();
    Finding::error(rule::DUPLICATE_DOCUMENT, place(second), format!("the file holds a second {kind}"))
        .label("kubeadm refuses the file")
        .help("merge the two documents, or give each cluster its own file")
        .related(place(first), "the first one")
}

#[cfg(test)]
mod tests;
