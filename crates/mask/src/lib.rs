//! Which parts of a config, a file or a message may be secrets. Every output asks here, so all hide the same.
//!
//! A secret is known by its name (`words`), by its shape (`text`) or by its place in a document (`tree`).

#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod file;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod words;

use kubewright_finding::Span;
use kubewright_yaml::{Node, Value};

pub use file::FileSecrets;
pub use text::in_message;

/// What a value shows in place of a secret.
pub const MASK: &str = "<masked>";

/// A whole document, such as a Pod or a ClusterConfiguration, without its secrets.
pub fn document(document: &serde_json::Value) -> serde_json::Value {
    masked(document, &tree::Place::default())
}

/// The value that these keys lead to, without its secrets. A flag or a variable counts as a key.
pub fn setting(keys: &[String], value: &serde_json::Value) -> serde_json::Value {
    let place = tree::Place::at(keys.iter().map(String::as_str));
    if place.is_opaque { MASK.into() } else { masked(value, &place) }
}

/// A line of a program's log, without the secrets that it may quote.
pub fn log_line(line: &str) -> String {
    [text::in_message, text::in_code]
        .iter()
        .fold(line.to_owned(), |line, find| text::replaced(&line, find(&line), MASK))
}

fn masked(value: &serde_json::Value, place: &tree::Place) -> serde_json::Value {
    let mut root = Node::from_json(value, &Span::unwritten(""));
    tree::scalars(&mut root, place, &mut |node, is_secret| match &mut node.value {
        value if is_secret => *value = Value::String(MASK.to_owned()),
        Value::String(shown) => *shown = text::replaced(shown, text::in_code(shown), MASK),
        _ => {}
    });
    root.to_json()
}
