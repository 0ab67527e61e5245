//! kustomize's patches, on trees that know their places.
//!
//! It has no schema for Cluster API's objects, so a strategic merge joins maps and replaces every list whole.

use std::collections::HashMap;

use kubewright_finding::Span;
use kubewright_yaml::{Document, Entry, MAX_DEPTH, Node, Value};

use crate::input::text;

const DIRECTIVE: &str = "$patch";

pub(super) fn deletes(patch: &Node) -> bool {
    text(patch, DIRECTIVE) == "delete"
}

/// Applies a strategic merge patch, or a list of JSON patch operations.
pub(super) fn apply(object: &mut Node, patch: &Node) {
    if let Value::List(operations) = &patch.value {
        return operations.iter().for_each(|operation| operate(object, operation));
    }
    // The header only says which object is meant.
    let mut patch = patch.clone();
    ["apiVersion", "kind"].iter().for_each(|key| _ = patch.remove(key));
    if let Some(metadata) = patch.at_mut("metadata") {
        ["name", "namespace"].iter().for_each(|key| _ = metadata.remove(key));
    }
    merge(object, &patch);
}

/// What a patch sets, as an object of the kind that it is for.
pub(super) fn alone(patch: &Document, target: Option<&Node>) -> Option<Document> {
    let place = target.and_then(|target| target.get("kind")).or(patch.root.get("kind"))?;
    let mut root = Node { value: Value::Map(Vec::new()), span: patch.root.span.clone() };
    apply(&mut root, &patch.root);
    let of_target = target.filter(|target| !text(target, "group").is_empty() && !text(target, "version").is_empty());
    let of_target = of_target.map(|target| format!("{}/{}", text(target, "group"), text(target, "version")));
    let of_target = of_target.map(|name| Node { value: Value::String(name), span: place.span.clone() });
    root.set("apiVersion", patch.root.get("apiVersion").cloned().or(of_target)?);
    root.set("kind", place.clone());
    Some(Document { root, duplicates: patch.duplicates.clone() })
}

fn merge(target: &mut Node, patch: &Node) {
    let Value::Map(changes) = &patch.value else {
        target.clone_from(patch);
        if let Value::List(items) = &mut target.value {
            items.retain(|item| item.get(DIRECTIVE).is_none());
        }
        return;
    };
    if text(patch, DIRECTIVE) == "replace" || !matches!(target.value, Value::Map(_)) {
        *target = Node { value: Value::Map(Vec::new()), span: patch.span.clone() };
    }
    let Value::Map(entries) = &mut target.value else { return };
    let positions: HashMap<_, _> = entries.iter().enumerate().map(|(at, entry)| (entry.key.clone(), at)).collect();
    let mut kept: Vec<_> = std::mem::take(entries).into_iter().map(Some).collect();
    for change in changes.iter().filter(|change| change.key != DIRECTIVE) {
        let slot = positions.get(&change.key).copied().unwrap_or(kept.len());
        kept.resize(kept.len().max(slot + 1), None);
        let Some(slot) = kept.get_mut(slot) else { continue };
        let mut value =
            slot.take().map_or_else(|| Node { value: Value::Null, ..change.value.clone() }, |old| old.value);
        if !change.value.is_null() && !deletes(&change.value) {
            merge(&mut value, &change.value);
            *slot = Some(Entry { key: change.key.clone(), key_span: change.key_span.clone(), value });
        }
    }
    entries.extend(kept.into_iter().flatten());
}

/// One operation of RFC 6902. What is missing on the way is made, so that a patch can be checked without its object.
fn operate(object: &mut Node, operation: &Node) {
    let Some(path) = operation.get("path") else { return };
    let steps = |key| -> Vec<_> {
        text(operation, key).split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
    };
    let (to, from) = (steps("path"), steps("from"));
    let value = match text(operation, "op") {
        "add" | "replace" => operation.get("value").cloned(),
        "remove" => return drop(take(object, &to)),
        "move" => take(object, &from),
        // A copy of a whole map into itself would double the object with each operation.
        "copy" => reach(object, &from).map(|value| match value.as_str() {
            Some(_) => value.clone(),
            None => Node { value: Value::Unknown, span: path.span.clone() },
        }),
        _ => None,
    };
    if let Some(value) = value.filter(|value| to.len() + depth(value) <= MAX_DEPTH) {
        put(object, &to, value, text(operation, "op") != "replace", &path.span);
    }
}

fn depth(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    children.map(depth).max().map_or(0, |deepest| deepest + 1)
}

fn child<'a>(node: &'a mut Node, step: &str) -> Option<&'a mut Node> {
    match &mut node.value {
        Value::List(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Map(entries) => entries.iter_mut().find(|entry| entry.key == step).map(|entry| &mut entry.value),
        _ => None,
    }
}

fn reach<'a>(node: &'a mut Node, steps: &[String]) -> Option<&'a mut Node> {
    steps.iter().try_fold(node, |node, step| child(node, step))
}

fn take(node: &mut Node, steps: &[String]) -> Option<Node> {
    let (last, above) = steps.split_last()?;
    let parent = reach(node, above)?;
    match &mut parent.value {
        Value::List(items) => Some(items.remove(last.parse().ok().filter(|index| *index < items.len())?)),
        _ => parent.remove(last).map(|entry| entry.value),
    }
}

/// `place` stands for the keys that the path makes.
fn put(node: &mut Node, steps: &[String], value: Node, inserts: bool, place: &Span) {
    let Some((step, rest)) = steps.split_first() else { return *node = value };
    if !rest.is_empty()
        && let Some(inner) = child(node, step)
    {
        return put(inner, rest, value, inserts, place);
    }
    let index = if step == "-" { Some(usize::MAX) } else { step.parse().ok() };
    // Of an item that is not seen, one field says nothing.
    if index.is_some() && !rest.is_empty() {
        return;
    }
    let mut inner = Node { value: Value::Null, span: place.clone() };
    put(&mut inner, rest, value, inserts, place);
    match (&mut node.value, index) {
        (Value::List(items), Some(index)) => match items.get_mut(index).filter(|_| !inserts) {
            Some(item) => *item = inner,
            None => items.insert(index.min(items.len()), inner),
        },
        (Value::Map(entries), _) => {
            entries.retain(|entry| entry.key != *step);
            entries.push(Entry { key: step.clone(), key_span: crate::span_within(place, step), value: inner });
        }
        (other, Some(_)) => *other = Value::List(vec![inner]),
        (other, None) => {
            *other =
                Value::Map(vec![Entry { key: step.clone(), key_span: crate::span_within(place, step), value: inner }]);
        }
    }
}

/// Puts `unknown` at a replacement's `field`, such as `spec.files.[path=/a].content`.
pub(super) fn forget(node: &mut Node, field: &str, unknown: &Node) {
    let (step, rest) = match field.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
        Some((selector, rest)) => (selector, rest.trim_start_matches('.')),
        None => field.split_once('.').unwrap_or((field, "")),
    };
    match &mut node.value {
        _ if step.is_empty() => node.clone_from(unknown),
        Value::List(items) => {
            let is_meant = |index: usize, item: &Node| match step.split_once('=') {
                Some((key, value)) => text(item, key) == value,
                None => step == "*" || step.parse() == Ok(index),
            };
            let meant = items.iter_mut().enumerate().filter(|(index, item)| is_meant(*index, item));
            meant.for_each(|(_, item)| forget(item, rest, unknown));
        }
        Value::Map(entries) => match entries.iter_mut().find(|entry| entry.key == step) {
            Some(entry) => forget(&mut entry.value, rest, unknown),
            None => {
                entries.push(Entry { key: step.to_owned(), key_span: unknown.span.clone(), value: unknown.clone() })
            }
        },
        _ => node.clone_from(unknown),
    }
}
