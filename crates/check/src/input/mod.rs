//! Takes a file, as people have it, apart into clusters.

mod characters;
pub(crate) mod cluster_api;
mod config_map;
mod kind;
mod plain;
mod unit;

use std::sync::Arc;

use kubewright_config::{is_kubeadm_document, rule, syntax_error};
use kubewright_finding::{Finding, Source};
use kubewright_yaml::{Document, Node, Template};

pub(crate) use self::unit::Unit;
use crate::rules::dropped::file_form;
use crate::{Options, certainty};

const TEMPLATE: &str = "the template's logic";

/// One of these stands in every input that a rule can judge.
const MARKS: [&str; 9] = [
    "kubeadm.k8s.io",
    "kubeadmConfigPatches",
    "kind: Kubeadm",
    "\"Kubeadm",
    "kubelet.config.k8s.io",
    "kubeproxy.config.k8s.io",
    "ClusterConfiguration",
    "StorageClass",
    "PersistentVolume",
];

/// Whether a file that was met in a folder is worth checking. Other programs' YAML is not, even if it is broken.
pub fn is_relevant(source: &Source) -> bool {
    // Samba's and pip's files also open with `[global]`.
    let name = kubewright_render::paths::file_name(source.name());
    let is_named_for_cloud = name.contains("gce") || name.contains("cloud");
    MARKS.iter().any(|mark| source.text().contains(mark)) || is_named_for_cloud && is_cloud_config(source)
}

/// The clusters of a file, and what is wrong with the file itself.
pub(crate) fn units(source: &Arc<Source>, options: &Options<'_>) -> (Vec<Unit>, Vec<Finding>) {
    let (mut units, findings) = if is_cloud_config(source) {
        let mut unit = Unit::default();
        unit.context.cloud_config = Some(Arc::clone(source));
        (vec![unit], Vec::new())
    } else {
        yaml_units(source, options)
    };
    for context in units.iter_mut().map(|unit| &mut unit.context) {
        context.placeholders = true;
        if let Some(command) = options.command {
            (context.commands, context.command_given) = (vec![command], true);
        }
        if options.version.is_some() {
            (context.version, context.version_span) = (options.version.clone(), None);
        }
    }
    (units, findings)
}

fn yaml_units(source: &Arc<Source>, options: &Options<'_>) -> (Vec<Unit>, Vec<Finding>) {
    let Template { parsed, has_logic } = kubewright_yaml::parse_template(source);
    let mut findings: Vec<_> = parsed.errors.iter().map(|error| characters::blame(syntax_error(error))).collect();
    // A broken first line parses as a document of one string, which is no fault of its own.
    let is_debris = |document: &Document| document.root.as_str().is_some() && !parsed.errors.is_empty();
    let documents = parsed.documents.into_iter().filter(|document| !is_debris(document));
    let (kubeadm, others): (Vec<_>, Vec<_>) = documents.partition(|document| is_kubeadm_document(&document.root));
    kubeadm.iter().for_each(|document| characters::find(&document.root, &mut findings));
    let mut units = plain::units(kubeadm, &others, &mut findings);
    // A syntax error may be a limit, past which nothing more is to be read.
    if parsed.errors.is_empty() && units.iter().any(|unit| !unit.context.commands.is_empty()) {
        file_form::check(source, &mut findings);
    }

    let others: Vec<_> = others.into_iter().flat_map(unpack_list).collect();
    units.extend(config_map::units(&others, &mut findings));
    units.extend(cluster_api::units(&others, &mut findings));
    units.extend(kind::units(&others, options, &mut findings));
    share_foreign(others.into_iter().map(|document| document.root).collect(), &mut units);

    if has_logic {
        units.iter_mut().for_each(|unit| (unit.context.hidden, unit.has_logic) = (Some(TEMPLATE), true));
        findings.iter_mut().for_each(excuse_template);
    }
    // A document that did not parse may hold what the others lack.
    if !parsed.errors.is_empty() {
        units.iter_mut().for_each(|unit| _ = unit.context.hidden.get_or_insert("the document that did not parse"));
    }
    (units, findings)
}

/// Only one branch of a template may be kept, so its shape proves nothing.
fn excuse_template(finding: &mut Finding) {
    let about_shape =
        [rule::YAML_SYNTAX, rule::DUPLICATE_KEY, rule::DUPLICATE_DOCUMENT, rule::API_VERSION, file_form::RULE.name];
    if finding.is_error() && about_shape.contains(&finding.rule) {
        certainty::soften(finding, &format!("unless {TEMPLATE} changes that"));
    }
}

/// Gives the foreign documents to the file's one cluster. Among several versions, they are judged on their own.
fn share_foreign(foreign: Arc<[Node]>, units: &mut Vec<Unit>) {
    let mut clusters = units.iter_mut().filter(|unit| unit.has_control_plane());
    match clusters.next() {
        Some(first) if clusters.all(|other| other.context.version == first.context.version) => {
            first.context.foreign = foreign;
        }
        _ if foreign.is_empty() => {}
        _ => {
            let mut unit = Unit::default();
            unit.context.foreign = foreign;
            if let [only] = units.as_slice() {
                unit.context.version.clone_from(&only.context.version);
            }
            units.push(unit);
        }
    }
}

/// The items of a `List`, each with the repeated keys that lie in it; any other document as it is.
fn unpack_list(mut document: Document) -> Vec<Document> {
    if !text(&document.root, "kind").ends_with("List") || document.root.get("items").is_none() {
        return vec![document];
    }
    document.duplicates.sort_by_key(|duplicate| duplicate.kept.range().start);
    let before = |offset| document.duplicates.partition_point(|duplicate| duplicate.kept.range().start < offset);
    let item = |root: &Node| {
        let inside = before(root.span.range().start)..before(root.span.range().end);
        Document { root: root.clone(), duplicates: document.duplicates.get(inside).unwrap_or_default().to_vec() }
    };
    items(&document.root, "items").iter().map(item).collect()
}

/// Whether the text opens with a section header, as gce.conf does and no Kubernetes YAML can.
fn is_cloud_config(source: &Source) -> bool {
    let first = source.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    source.name().ends_with("gce.conf") || first.is_some_and(|line| line.to_lowercase().starts_with("[global]"))
}

/// The string at `path`, or nothing.
pub(crate) fn text<'a>(node: &'a Node, path: &str) -> &'a str {
    node.at(path).and_then(Node::as_str).unwrap_or_default()
}

/// The list at `path`, or nothing.
pub(crate) fn items<'a>(node: &'a Node, path: &str) -> &'a [Node] {
    node.at(path).map(Node::items).unwrap_or_default()
}

/// Parses the YAML that a string holds, and reports what is wrong with it as text.
fn embedded(string: &Node, findings: &mut Vec<Finding>) -> Vec<Document> {
    let parsed = kubewright_yaml::parse_embedded_template(string).parsed;
    findings.extend(parsed.errors.iter().map(|error| characters::blame(syntax_error(error))));
    parsed.documents
}
