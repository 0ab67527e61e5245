//! Takes a file, as people have it, apart into clusters.

mod carried;
mod characters;
pub(crate) mod cluster_api;
mod config_map;
pub(crate) mod doubt;
mod file;
mod kind;
pub(crate) mod loose;
pub(crate) mod marks;
mod part;
mod plain;
mod unit;

use kubewright_config::syntax_error;
use kubewright_finding::Finding;
use kubewright_yaml::{Document, Node};

pub(crate) use self::doubt::Doubt;
pub(crate) use self::file::{File, unpack_list, whole_text};
pub(crate) use self::part::Part;
pub(crate) use self::unit::Unit;

/// The string at `path`, or nothing.
pub(crate) fn text<'a>(node: &'a Node, path: &str) -> &'a str {
    under(node, path).and_then(Node::as_str).unwrap_or_default()
}

/// The list at `path`, or nothing.
pub(crate) fn items<'a>(node: &'a Node, path: &str) -> &'a [Node] {
    under(node, path).map(Node::items).unwrap_or_default()
}

/// [`Node::at`], without building a path for plain keys: every document is asked for its kind many times.
fn under<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    if path.is_empty() || path.contains('[') { node.at(path) } else { path.split('.').try_fold(node, Node::get) }
}

/// Parses the YAML that a string holds, and reports what is wrong with it as text.
fn embedded(string: &Node, findings: &mut Vec<Finding>) -> Vec<Document> {
    let parsed = kubewright_yaml::parse_embedded_template(string).parsed;
    findings.extend(parsed.errors.iter().map(|error| characters::blame(syntax_error(error))));
    parsed.documents
}
