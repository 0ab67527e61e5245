//! Repairs that rewrite flags from one API version's shape to the other's, in place.

use std::collections::HashSet;

use kubewright_finding::{Edit, LINE_BREAKS, Span};
use kubewright_yaml::{Node, Value};

/// The edits that turn a map of flags into a list of names and values, or such a list into a map. `key` is the place
/// of the key above them. There are none unless every flag is written plainly, in block style.
pub fn reshape_flags(flags: &Node, key: &Span) -> Vec<Edit> {
    let edits = match &flags.value {
        Value::Map(entries) => entries.iter().map(|entry| to_item(&entry.key_span, &entry.value)).collect(),
        Value::List(items) => {
            let mut names = HashSet::new();
            items
                .iter()
                .map(|item| to_entry(item, key).filter(|_| names.insert(item.get("name").and_then(Node::as_str))))
                .collect()
        }
        _ => None,
    };
    edits.unwrap_or_default()
}

fn to_item(name: &Span, value: &Node) -> Option<Edit> {
    let indent = Some(name.before()).filter(|indent| indent.trim().is_empty())?;
    let span =
        up_to(name.range().start, value).filter(|span| !span.text().contains(LINE_BREAKS) && name.text() != "name")?;
    let is_plain = span.text().strip_prefix(name.text())?.trim() == ":";
    is_plain.then(|| Edit { replacement: format!("- name: {}\n{indent}  value: ", name.text()), span })
}

fn to_entry(item: &Node, key: &Span) -> Option<Edit> {
    let [name, value] = item.entries() else { return None };
    let dash =
        Some(name.key_span.before()).filter(|dash| dash.trim() == "-" && name.key == "name" && value.key == "value")?;
    let span = up_to(name.key_span.range().start - dash.len(), &value.value)
        .filter(|span| !span.text().contains(['#', '&']))?;
    // A list may stand level with its key, but a map may not.
    let indent = dash.find('-')?.max(key.before().len() + 2);
    Some(Edit { replacement: format!("{}{}: ", " ".repeat(indent), name.value.span.text()), span })
}

/// From `start` to a scalar that is written on one line after it.
fn up_to(start: usize, scalar: &Node) -> Option<Span> {
    let (text, end) = (scalar.span.text(), scalar.span.range().start);
    let is_simple =
        !matches!(scalar.value, Value::Map(_) | Value::List(_) | Value::Null) && !text.contains(LINE_BREAKS);
    (is_simple && start < end).then(|| scalar.span.source().span(start..end))
}
