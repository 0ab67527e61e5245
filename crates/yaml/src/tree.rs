//! Builds the tree from parser events, without recursion and within limits.

use std::collections::HashMap;
use std::ops::Range;

use base64::Engine;
use granit_parser::{Event, ScalarStyle, StructureStyle};
use kubewright_finding::Span;

use crate::{Document, Duplicate, Entry, Node, ParseError, Value, scalar};

/// The deepest nesting, aliases included. It lets the rest of kubewright walk trees by recursion.
pub const MAX_DEPTH: usize = 100;

/// The most memory, in bytes, that the anchors and aliases of one text may copy.
const MAX_EXPANSION: usize = 64 << 20;

/// The most keys and values in one text. With [`MAX_EXPANSION`] it bounds the memory that a tree takes.
const MAX_VALUES: usize = 500_000;

/// What a text has used of its limits.
#[derive(Default)]
pub(crate) struct Budget {
    expansion: usize,
    values: usize,
}

impl Budget {
    pub(crate) fn is_spent(&self) -> bool {
        self.expansion > MAX_EXPANSION || self.values > MAX_VALUES
    }
}

/// A finished value with what it costs to copy.
#[derive(Clone)]
struct Built {
    node: Node,
    weight: usize,
    depth: usize,
    is_merge_key: bool,
}

/// A list or map whose end has not come yet. A map's children are its keys and values in turn.
struct Open {
    is_map: bool,
    is_flow: bool,
    anchor: usize,
    start: Span,
    children: Vec<Built>,
}

pub(crate) struct Builder<'a> {
    place: &'a dyn Fn(Range<usize>) -> Span,
    budget: &'a mut Budget,
    shared: &'a mut Vec<Span>,
    open: Vec<Open>,
    anchors: HashMap<usize, Built>,
    duplicates: Vec<Duplicate>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(
        place: &'a dyn Fn(Range<usize>) -> Span,
        budget: &'a mut Budget,
        shared: &'a mut Vec<Span>,
    ) -> Self {
        Self { place, budget, shared, open: Vec::new(), anchors: HashMap::new(), duplicates: Vec::new() }
    }

    /// Takes the next event, and gives the document that it completes.
    pub(crate) fn push(&mut self, event: Event<'_>, range: Range<usize>) -> Result<Option<Document>, ParseError> {
        let span = (self.place)(range);
        let (built, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let resolved =
                    resolve(&value, plain, tag.as_ref().map(|tag| tag.core_suffix().unwrap_or(tag.suffix())))
                        .map_err(|message| error(message, &span))?;
                let (weight, is_merge_key) = (size_of::<Entry>() + value.len(), plain && value == "<<");
                (Built { node: Node { value: resolved, span }, weight, depth: 0, is_merge_key }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => (self.expand(anchor_id, span)?, 0),
            Event::SequenceStart { style, anchor_id, .. } => return self.start(false, style, anchor_id, span),
            Event::MappingStart { style, anchor_id, .. } => return self.start(true, style, anchor_id, span),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) => {
                    let anchor = open.anchor;
                    (self.finish(open, &span)?, anchor)
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        self.budget.values += 1;
        if self.budget.values > MAX_VALUES {
            return Err(error(format!("the file holds more than {MAX_VALUES} keys and values"), &built.node.span));
        }
        if anchor != 0 {
            self.spend(built.weight, &built.node.span)?;
            self.anchors.insert(anchor, built.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(built),
            None => return Ok(Some(Document { root: built.node, duplicates: std::mem::take(&mut self.duplicates) })),
        }
        Ok(None)
    }

    fn start(
        &mut self,
        is_map: bool,
        style: StructureStyle,
        anchor: usize,
        start: Span,
    ) -> Result<Option<Document>, ParseError> {
        self.check_depth(1, &start)?;
        self.open.push(Open { is_map, is_flow: style == StructureStyle::Flow, anchor, start, children: Vec::new() });
        Ok(None)
    }

    fn expand(&mut self, anchor: usize, span: Span) -> Result<Built, ParseError> {
        let Some(built) = self.anchors.get(&anchor).cloned() else {
            return Err(error("an alias stands inside its own anchor", &span));
        };
        self.check_depth(built.depth, &span)?;
        self.spend(built.weight, &span)?;
        self.shared.push(built.node.span.clone());
        Ok(built)
    }

    fn check_depth(&self, more: usize, span: &Span) -> Result<(), ParseError> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(error(format!("nested more than {MAX_DEPTH} levels deep"), span));
        }
        Ok(())
    }

    fn spend(&mut self, weight: usize, span: &Span) -> Result<(), ParseError> {
        self.budget.expansion += weight;
        if self.budget.expansion > MAX_EXPANSION {
            return Err(error(format!("aliases expand to more than {} MiB", MAX_EXPANSION >> 20), span));
        }
        Ok(())
    }

    fn finish(&mut self, open: Open, end: &Span) -> Result<Built, ParseError> {
        let weight = size_of::<Entry>() + open.children.iter().map(|child| child.weight).sum::<usize>();
        let depth = 1 + open.children.iter().map(|child| child.depth).max().unwrap_or_default();
        // A block ends where the next token starts, which may be many comment lines later.
        let last = open.children.iter().map(|child| &child.node.span).max_by_key(|span| span.range().end);
        let span = open.start.through(last.filter(|_| !open.is_flow).unwrap_or(end));
        let value = if open.is_map {
            Value::Map(self.entries(open.children)?)
        } else {
            Value::List(open.children.into_iter().map(|child| child.node).collect())
        };
        Ok(Built { node: Node { value, span }, weight, depth, is_merge_key: false })
    }

    /// Sets keys in Go's order, in which `<<` takes its turn like any other key.
    fn entries(&mut self, children: Vec<Built>) -> Result<Vec<Entry>, ParseError> {
        let mut entries: Vec<Entry> = Vec::with_capacity(children.len() / 2);
        let mut seen: HashMap<String, (usize, bool)> = HashMap::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let merged = key.is_merge_key;
            let incoming = if merged { merged_entries(value.node)? } else { vec![entry(key.node, value.node)?] };
            for entry in incoming {
                let (position, was_merged) = *seen.entry(entry.key.clone()).or_insert((entries.len(), merged));
                let Some(earlier) = entries.get_mut(position) else {
                    entries.push(entry);
                    continue;
                };
                let (key, kept) = (entry.key.clone(), entry.key_span.clone());
                let lost = std::mem::replace(earlier, entry).key_span;
                self.duplicates.push(Duplicate { key, lost, kept, merged: merged || was_merged });
            }
        }
        Ok(entries)
    }
}

fn entry(key: Node, mut value: Node) -> Result<Entry, ParseError> {
    let name = match key.value {
        Value::String(text) => text,
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => key.to_json().to_string(),
        _ => return Err(error(format!("a key must be text, and this is {}", key.describe()), &key.span)),
    };
    if value.is_null() && !matches!(value.span.text(), "~" | "null" | "Null" | "NULL") {
        let end = key.span.range().end;
        value.span = key.span.source().span(end..end);
    }
    Ok(Entry { key: name, key_span: key.span, value })
}

fn merged_entries(node: Node) -> Result<Vec<Entry>, ParseError> {
    let maps = match node.value {
        Value::List(maps) => maps,
        _ => vec![node],
    };
    let mut entries = Vec::new();
    for map in maps.into_iter().rev() {
        let Value::Map(more) = map.value else {
            return Err(error("`<<` takes a map or a list of maps", &map.span));
        };
        entries.extend(more);
    }
    Ok(entries)
}

fn resolve(text: &str, plain: bool, tag: Option<&str>) -> Result<Value, String> {
    let value = match tag {
        None if plain => scalar::resolve(text),
        Some("binary") => {
            let encoded: String = text.split_whitespace().collect();
            let bytes =
                base64::prelude::BASE64_STANDARD.decode(encoded).map_err(|_| "!!binary holds invalid base64")?;
            Value::String(String::from_utf8_lossy(&bytes).into_owned())
        }
        Some(tag @ ("int" | "float" | "bool" | "null")) => match (tag, scalar::resolve(text)) {
            ("int" | "float", value @ Value::Int(_))
            | ("float", value @ Value::Float(_))
            | ("bool", value @ Value::Bool(_))
            | ("null", value @ Value::Null) => value,
            _ => return Err(format!("the value does not fit its tag !!{tag}")),
        },
        _ => Value::String(text.to_owned()),
    };
    match value {
        Value::Float(number) if !number.is_finite() => Err("infinity and NaN cannot be converted to JSON".to_owned()),
        value => Ok(value),
    }
}

fn error(message: impl Into<String>, span: &Span) -> ParseError {
    ParseError { message: message.into(), span: span.clone() }
}
