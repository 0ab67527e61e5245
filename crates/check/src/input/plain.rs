//! A file for kubeadm's `--config`.

use kubewright_config::{Kind, has_placeholder, inventory, rule};
use kubewright_finding::{Finding, Severity};
use kubewright_yaml::{Document, Node};

use super::{Unit, text};
use crate::Command;
use crate::rules::dropped::foreign_document;

/// One unit for each cluster: a second document of some kind starts the next.
pub(super) fn units(kubeadm: Vec<Document>, others: &[Document], findings: &mut Vec<Finding>) -> Vec<Unit> {
    let units = collection(kubeadm);
    if units.iter().any(|unit| !unit.context.commands.is_empty()) {
        let strangers = others.iter().filter(|document| !inventory::is_inventory(&document.root));
        findings.extend(strangers.map(|document| stranger(&document.root)));
    }
    if let Some((first, later)) = units.split_first() {
        findings.extend(later.iter().filter_map(|unit| repeated(first, unit)));
    }
    units
}

/// The clusters of documents that never reach kubeadm as one file, such as the items of a `List`.
pub(super) fn collection(kubeadm: Vec<Document>) -> Vec<Unit> {
    let mut units = group(kubeadm);
    for unit in &mut units {
        unit.context.commands = commands(unit);
    }
    units
}

/// Splits documents into clusters, each with the version that it names or else that of the one before.
pub(super) fn group(documents: Vec<Document>) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    for document in documents {
        let kind = Kind::from_name(text(&document.root, "kind"));
        match units.last_mut() {
            Some(unit) if kind.is_none_or(|kind| unit.document(kind).is_none()) => unit.documents.push(document),
            _ => units.push(Unit { documents: vec![document], ..Unit::default() }),
        }
    }
    let mut version = None;
    for unit in &mut units {
        let at = |kind, path| unit.document(kind)?.at(path);
        let own = at(Kind::Upgrade, "apply.kubernetesVersion").or_else(|| at(Kind::Cluster, "kubernetesVersion"));
        // Before v1alpha3 the one document had another name.
        let mut roots = unit.documents.iter().map(|document| &document.root);
        let own =
            own.or_else(|| roots.find(|root| text(root, "kind") == "MasterConfiguration")?.get("kubernetesVersion"));
        version = own.cloned().or(version);
        unit.set_version(version.as_ref());
    }
    units
}

/// The commands that the documents serve. A kubelet's or kube-proxy's document alone serves none.
fn commands(unit: &Unit) -> Vec<Command> {
    let has = |kind| unit.document(kind).is_some();
    let served = [
        (Command::Init, has(Kind::Init) || has(Kind::Cluster)),
        (Command::Join, has(Kind::Join)),
        (Command::Upgrade, has(Kind::Upgrade)),
    ];
    served.into_iter().filter_map(|(command, served)| served.then_some(command)).collect()
}

fn stranger(root: &Node) -> Finding {
    let has = |key| !text(root, key).is_empty();
    if has("kind") && has("apiVersion") || root.as_str().is_some_and(has_placeholder) {
        return foreign_document::finding(root);
    }
    let start = root.entries().first().map_or(&root.span, |entry| &entry.key_span);
    let subject = root
        .entries()
        .first()
        .map_or("this document".to_owned(), |entry| format!("the document that starts at `{}`", entry.key));
    Finding::error(rule::API_VERSION, start.clone(), format!("{subject} lacks `apiVersion` or `kind`"))
        .label("kubeadm refuses the file")
        .help("add both, or take out the `---` above if it belongs to the document before")
}

fn repeated(first: &Unit, later: &Unit) -> Option<Finding> {
    let root = &later.documents.first()?.root;
    let kind = Kind::from_name(text(root, "kind"))?;
    let mut finding = Finding::error(
        rule::DUPLICATE_DOCUMENT,
        root.get("kind")?.span.clone(),
        format!("the file holds a second {kind}"),
    )
    .label("kubeadm refuses the file")
    .help("merge the two documents, or give each cluster its own file");
    if let Some(earlier) = first.document(kind).and_then(|earlier| earlier.get("kind")) {
        finding = finding.related(earlier.span.clone(), "the first one");
    }
    // Clusters of different names are a collection, which was never meant to reach kubeadm whole.
    let names = [first, later].map(|unit| unit.document(Kind::Cluster).map_or("", |root| text(root, "clusterName")));
    if names[0] != names[1] && !names.contains(&"") {
        finding.severity = Severity::Warning;
    }
    Some(finding)
}
