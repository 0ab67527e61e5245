//! Changes to a text that keep its comments and layout.
//!
//! Each gives `None` where the node is not written in a form that can be changed safely.

use std::ops::Range;

use kubewright_finding::{Edit, LINE_BREAKS, Span, split_lines};
use serde_json::{Value as Json, json};

use crate::{Entry, Node, Value};

/// `text` with `edits` made, in its own line ends. An edit that overlaps an earlier one is left out.
pub fn apply<'a>(text: &str, edits: impl IntoIterator<Item = &'a Edit>) -> String {
    let first = split_lines(text).next().unwrap_or_default();
    let line_end = ["\r\n", "\r"].into_iter().find(|end| first.ends_with(end)).unwrap_or("\n");
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|edit| edit.span.range().start);
    let (mut edited, mut done) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        if let Some(kept) = text.get(done..edit.span.range().start) {
            edited += kept;
            edited += &edit.replacement.replace("\r\n", "\n").replace('\n', line_end);
            done = edit.span.range().end;
        }
    }
    edited + text.get(done..).unwrap_or_default()
}

/// Gives a scalar another value. Quotes stay as they were where they can.
pub fn replace_scalar(node: &Node, value: &Json) -> Option<Edit> {
    let written = node.span.text();
    let is_scalar = !matches!(node.value, Value::List(_) | Value::Map(_));
    if !is_scalar || written.contains(LINE_BREAKS) || read(written)? != node.to_json() {
        return None;
    }
    let is_bare = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:,+@".contains(&byte));
    let replacement = match (value.as_str(), written.chars().next()) {
        (Some(text), Some('\'')) if !text.contains(['\'', '\n']) => format!("'{text}'"),
        (Some(text), Some(first)) if first != '"' && is_bare(text) && read(text).as_ref() == Some(value) => {
            if text.contains(',') && may_be_in_flow(&node.span) { value.to_string() } else { text.to_owned() }
        }
        (_, None) => return None,
        _ => value.to_string(),
    };
    Some(Edit { span: node.span.clone(), replacement })
}

/// Gives a key another name.
pub fn rename_key(entry: &Entry, name: &str) -> Option<Edit> {
    replace_scalar(&Node { value: Value::String(entry.key.clone()), span: entry.key_span.clone() }, &name.into())
}

/// Deletes an item of a list, or a flag of a map that was converted to a list.
pub fn remove_item(list: &Node, index: usize) -> Option<Edit> {
    remove(list, &list.items().get(index)?.span)
}

/// Deletes a key of a map, with its value.
pub fn remove_entry(map: &Node, key: &str) -> Option<Edit> {
    let entry = map.entry(key).filter(|entry| entry.value.span.range().end >= entry.key_span.range().end)?;
    remove(map, &entry.key_span.through(&entry.value.span))
}

/// Adds an item at the end of a list.
pub fn append_item(list: &Node, item: &Json) -> Option<Edit> {
    let Value::List(items) = &list.value else { return None };
    if is_flow(list) {
        return append_in_flow(list, items.last(), &item.to_string());
    }
    let indent = items.first()?.span.before().trim_end().strip_suffix('-').filter(|indent| indent.trim().is_empty())?;
    append_lines(&list.span, indent.len(), &json!([item]))
}

/// Adds a key to the map at `path` under `root`, making the maps on the way. `path` is keys joined by dots.
pub fn add_entry(root: &Node, path: &str, value: &Json) -> Option<Edit> {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    let inner = || rest.rsplit('.').filter(|key| !key.is_empty()).fold(value.clone(), |inner, key| json!({key: inner}));
    match root.entry(key) {
        Some(entry) if entry.value.is_null() => fill(entry, &inner()),
        Some(entry) => add_entry(&entry.value, Some(rest).filter(|rest| !rest.is_empty())?, value),
        None if !matches!(root.value, Value::Map(_)) => None,
        None if is_flow(root) => {
            let written =
                root.entries().iter().map(|entry| &entry.value).filter(|value| holds(&root.span, &value.span));
            append_in_flow(
                root,
                written.max_by_key(|value| value.span.range().end),
                &format!("{}:{}", json!(key), inner()),
            )
        }
        None => {
            let first = root.entries().iter().find(|entry| holds(&root.span, &entry.key_span))?;
            append_lines(&root.span, key_indent(&first.key_span)?, &json!({key: inner()}))
        }
    }
}

/// Adds an item to the list at `path` under `root`, making the list if there is none.
pub fn add_item(root: &Node, path: &str, item: &Json) -> Option<Edit> {
    match root.at(path) {
        Some(list) if !list.is_null() => append_item(list, item),
        _ => add_entry(root, path, &json!([item])),
    }
}

fn fill(entry: &Entry, value: &Json) -> Option<Edit> {
    if !entry.value.span.text().is_empty() {
        return Some(Edit { span: entry.value.span.clone(), replacement: value.to_string() });
    }
    append_lines(&entry.key_span, key_indent(&entry.key_span)? + 2, value)
}

fn remove(parent: &Node, child: &Span) -> Option<Edit> {
    let (text, range) = (child.source().text(), child.range());
    let range = if !holds(&parent.span, child) {
        return None;
    } else if is_flow(parent) {
        let (ahead, behind) = (text.get(range.end..)?.trim_start(), text.get(..range.start)?.trim_end());
        match (ahead.strip_prefix(','), behind.strip_suffix(',')) {
            (Some(next), _) => range.start..text.len() - next.trim_start().len(),
            (_, Some(previous)) => previous.len()..range.end,
            _ => range,
        }
    } else {
        let indent = child.before();
        let is_item = matches!(parent.value, Value::List(_));
        if !(indent.trim().is_empty() || indent.trim() == "-" && is_item) {
            return None;
        }
        range.start - indent.len()..last_line(child).end
    };
    Some(Edit { span: child.source().span(range), replacement: String::new() })
}

fn append_in_flow(parent: &Node, last: Option<&Node>, text: &str) -> Option<Edit> {
    let (at, replacement) = match last {
        Some(last) if holds(&parent.span, &last.span) => (last.span.range().end, format!(", {text}")),
        Some(_) => return None,
        None => (parent.span.range().start + 1, text.to_owned()),
    };
    Some(Edit { span: parent.span.source().span(at..at), replacement })
}

/// Puts `value` on new lines after the last line of `after`.
fn append_lines(after: &Span, indent: usize, value: &Json) -> Option<Edit> {
    let (source, line) = (after.source(), last_line(after));
    let at = line.start + source.text().get(line)?.trim_end_matches(LINE_BREAKS).len();
    let replacement = crate::emit::to_yaml_name_first(value)
        .ok()?
        .lines()
        .map(|line| format!("\n{}{line}", " ".repeat(indent)))
        .collect();
    Some(Edit { span: source.span(at..at), replacement })
}

fn read(text: &str) -> Option<Json> {
    crate::parse_json_value("", text).ok()
}

/// A block list that is not indented starts at its first item, which may itself be in brackets.
fn is_flow(node: &Node) -> bool {
    let first = node.items().first().map(|item| &item.span).or(node.entries().first().map(|entry| &entry.key_span));
    node.span.text().starts_with(['[', '{']) && first.is_none_or(|first| first.range().start != node.span.range().start)
}

fn holds(outer: &Span, inner: &Span) -> bool {
    outer.range().start <= inner.range().start && inner.range().end <= outer.range().end
}

/// Whether a comma could end a plain scalar here.
fn may_be_in_flow(span: &Span) -> bool {
    let rest = span.source().text().get(span.range().end..).unwrap_or_default();
    rest.trim_start().starts_with([',', ']', '}'])
}

/// How far a key is indented, if it is the first thing on its line but for the dashes of lists.
fn key_indent(key: &Span) -> Option<usize> {
    Some(key.before()).filter(|indent| indent.trim_matches([' ', '-']).is_empty()).map(str::len)
}

fn last_line(span: &Span) -> Range<usize> {
    let last = span.range().start + span.text().trim_end().len().saturating_sub(1);
    span.source().line_range(span.source().line_of(last))
}

#[cfg(test)]
mod tests {
    use kubewright_finding::Source;

    use super::*;

    fn edited(text: &str, edit: impl Fn(&Node) -> Option<Edit>) -> String {
        apply(text, &[edit(&crate::parse(&Source::new("a", text)).documents[0].root).unwrap()])
    }

    #[test]
    fn a_scalar_keeps_its_quotes_and_gains_those_that_it_needs() {
        let set = |text, value: &str| edited(text, |root| replace_scalar(root.get("a")?, &value.into()));
        assert_eq!(set("a: x # why", "x,z"), "a: x,z # why");
        assert_eq!(set("{a: x}", "x,z"), "{a: \"x,z\"}");
        assert_eq!(set("a: 'x'", "z"), "a: 'z'");
        assert_eq!(set("a: 1", "1"), "a: \"1\"");
    }

    #[test]
    fn items_and_keys_are_removed_in_either_style() {
        let second = |text| edited(text, |root| remove_item(root.get("a")?, 1));
        assert_eq!(second("a:\n- 1 # one\n- b: 2\n  c: 3\n# end\n"), "a:\n- 1 # one\n# end\n");
        assert_eq!(second("a: [1, 2, 3]"), "a: [1, 3]");
        assert_eq!(second("a: [1, 2]"), "a: [1]");
        assert_eq!(edited("a:\n- 1\n- 2\n", |root| remove_item(root.get("a")?, 0)), "a:\n- 2\n");
        assert_eq!(edited("a:\nb: 2\n", |root| remove_entry(root, "a")), "b: 2\n");
    }

    #[test]
    fn an_item_is_added_with_whatever_is_missing_above_it() {
        let add = |text| edited(text, |root| add_item(root, "a.b", &json!({"c": 1})));
        assert_eq!(add("a:\r\n  b:\r\n    - x # why\r\nz: 1"), "a:\r\n  b:\r\n    - x # why\r\n    - c: 1\r\nz: 1");
        assert_eq!(add("a:\n  k: |\n    text\nz: 1\n"), "a:\n  k: |\n    text\n  b:\n  - c: 1\nz: 1\n");
        assert_eq!(add("a:\nz: 1\n"), "a:\n  b:\n  - c: 1\nz: 1\n");
        assert_eq!(add("z: 1"), "z: 1\na:\n  b:\n  - c: 1");
        assert_eq!(add("a: {}"), "a: {\"b\":[{\"c\":1}]}");
        assert_eq!(add("{\"a\": {\"b\": [2]}}"), "{\"a\": {\"b\": [2, {\"c\":1}]}}");
    }

    #[test]
    fn lines_that_end_in_a_bare_carriage_return_are_edited_one_by_one() {
        let text = "a:\r- 1\r- 2\rz: 1\r";
        assert_eq!(edited(text, |root| add_item(root, "a", &json!(3))), "a:\r- 1\r- 2\r- 3\rz: 1\r");
        assert_eq!(edited(text, |root| remove_entry(root, "a")), "z: 1\r");
    }
}
