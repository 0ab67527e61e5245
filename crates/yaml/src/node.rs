//! The tree, with aliases expanded, merges applied and each key held once.

use kubewright_finding::Span;
use serde_json::Value as Json;

use crate::path::{Path, Step};

/// A value and where it was written.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

/// What a [`Node`] holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// Within the range of `i64` or `u64`.
    Int(i128),
    Float(f64),
    String(String),
    List(Vec<Node>),
    /// In written order.
    Map(Vec<Entry>),
    /// Something was written, but a reader could not use it. The parser never makes this.
    Unknown,
}

/// One key of a map.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    /// A tree for a value that was not parsed from YAML, every part of it placed at `span`.
    pub fn from_json(json: &Json, span: &Span) -> Self {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => {
                number.as_i128().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
            }
            Json::String(text) => Value::String(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(|item| Self::from_json(item, span)).collect()),
            Json::Object(map) => Value::Map(
                map.iter()
                    .map(|(key, item)| Entry {
                        key: key.clone(),
                        key_span: span.clone(),
                        value: Self::from_json(item, span),
                    })
                    .collect(),
            ),
        };
        Self { value, span: span.clone() }
    }

    /// The JSON that Go would convert this to.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null | Value::Unknown => Json::Null,
            Value::Bool(flag) => Json::Bool(*flag),
            Value::Int(number) => serde_json::Number::from_i128(*number).map_or(Json::Null, Json::Number),
            // Go writes a whole float without a fraction, so `1e3` fits an integer field.
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => Json::from(*number as i64),
            Value::Float(number) => Json::from(*number),
            Value::String(text) => Json::String(text.clone()),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// Whether this is null, as an empty value is.
    pub fn is_null(&self) -> bool {
        self.value == Value::Null
    }

    /// A list's items. Anything else has none.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// A map's entries. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A map's entry for `key`.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// A map's value for `key`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The value at `path`.
    pub fn at(&self, path: impl Into<Path>) -> Option<&Node> {
        path.into().0.iter().try_fold(self, |node, step| match step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.items().get(*index),
        })
    }

    /// The strings under this value, and this value if it is one. Nothing under a key that `skips` is given.
    pub fn strings<'a>(&'a self, skips: &dyn Fn(&str) -> bool, found: &mut Vec<&'a Node>) {
        match &self.value {
            Value::String(_) => found.push(self),
            Value::List(items) => items.iter().for_each(|item| item.strings(skips, found)),
            Value::Map(entries) => {
                entries.iter().filter(|entry| !skips(&entry.key)).for_each(|entry| entry.value.strings(skips, found));
            }
            _ => {}
        }
    }

    /// The value at `path`, to change.
    pub fn at_mut(&mut self, path: impl Into<Path>) -> Option<&mut Node> {
        path.into().0.iter().try_fold(self, |node, step| match (step, &mut node.value) {
            (Step::Key(key), Value::Map(entries)) => {
                entries.iter_mut().find(|entry| entry.key == *key).map(|entry| &mut entry.value)
            }
            (Step::Index(index), Value::List(items)) => items.get_mut(*index),
            _ => None,
        })
    }

    /// The deepest value on the way to `path`, with the place of its key if it has one.
    pub fn closest(&self, path: impl Into<Path>) -> (&Node, Option<&Span>) {
        let mut reached = (self, None);
        for step in &path.into().0 {
            let next = match step {
                Step::Key(key) => reached.0.entry(key).map(|entry| (&entry.value, Some(&entry.key_span))),
                Step::Index(index) => reached.0.items().get(*index).map(|item| (item, None)),
            };
            let Some(next) = next else { break };
            reached = next;
        }
        reached
    }

    /// Takes a map's entry out.
    pub fn remove(&mut self, key: &str) -> Option<Entry> {
        let Value::Map(entries) = &mut self.value else { return None };
        let position = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(position))
    }

    /// Puts `value` under the keys of `path`, making the maps on the way. New keys are placed where the value is.
    pub fn set(&mut self, path: impl Into<Path>, value: Node) {
        self.set_steps(&path.into().0, value);
    }

    fn set_steps(&mut self, steps: &[Step], value: Node) {
        match (steps.split_first(), &mut self.value) {
            (None, _) => *self = value,
            (Some((Step::Index(index), rest)), Value::List(items)) => match items.get_mut(*index) {
                Some(item) => item.set_steps(rest, value),
                None => items.push(Self::holding(rest, value)),
            },
            (Some((Step::Key(key), rest)), Value::Map(entries)) => {
                match entries.iter_mut().find(|entry| entry.key == *key) {
                    Some(entry) => entry.value.set_steps(rest, value),
                    None => {
                        let key_span = value.span.clone();
                        entries.push(Entry { key: key.clone(), key_span, value: Self::holding(rest, value) });
                    }
                }
            }
            _ => *self = Self::holding(steps, value),
        }
    }

    fn holding(steps: &[Step], value: Node) -> Self {
        steps.iter().rev().fold(value, |inner, step| {
            let span = inner.span.clone();
            let value = match step {
                Step::Key(key) => Value::Map(vec![Entry { key: key.clone(), key_span: span.clone(), value: inner }]),
                Step::Index(_) => Value::List(vec![inner]),
            };
            Self { value, span }
        })
    }

    /// What this is, for a message: "a list", "a number".
    pub fn describe(&self) -> &'static str {
        match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::String(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Unknown => "unknown",
        }
    }
}
