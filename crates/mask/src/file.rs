//! Secrets in a file that is shown as it was written.

use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Source, Span};
use kubewright_yaml::{Node, Parsed, parse_embedded_template, parse_template};

use crate::{text, tree, words};

/// A config in a cloud-init file in a Secret.
const DEEPEST_EMBEDDING: usize = 3;
/// How far from a `value` its `name` is looked for, in text that is not YAML.
const NEIGHBOURS: usize = 3;
/// A shorter value would be found in any sentence.
const SHORTEST_QUOTED: usize = 4;

/// The secrets of one file, which need not be YAML.
pub struct FileSecrets {
    source: Arc<Source>,
    /// The place and the value of each that the documents show, in order of their start.
    values: Vec<(Range<usize>, String)>,
    /// Some of it is no document, so lines are judged by their neighbours too.
    is_damaged: bool,
}

impl FileSecrets {
    /// Reads the whole file once.
    pub fn of(source: &Arc<Source>) -> Self {
        let mut secrets = Self { source: source.clone(), values: Vec::new(), is_damaged: false };
        secrets.add(parse_template(source).parsed, 0);
        secrets.values.sort_by_key(|(place, _)| place.start);
        secrets
    }

    /// Whether these are the secrets of that very source.
    pub fn is_of(&self, source: &Arc<Source>) -> bool {
        Arc::ptr_eq(&self.source, source)
    }

    /// The bytes to hide in a line, counted from its start. Lines are counted from 1.
    pub fn in_line(&self, number: usize) -> Vec<Range<usize>> {
        let line = self.source.line_range(number);
        let known = self.within(line.clone()).map(|(place, _)| place);
        let mut found: Vec<_> =
            known.map(|place| place.start.max(line.start) - line.start..place.end.min(line.end) - line.start).collect();
        found.extend(text::in_code(self.line(number)));
        found.extend(self.is_damaged.then(|| self.by_neighbours(number)).flatten().map(|start| start..line.len()));
        found
    }

    /// The bytes of `message` that quote a secret from the lines of `about`.
    pub fn quoted_in(&self, message: &str, about: &Span) -> Vec<Range<usize>> {
        let lines = self.source.line_range(about.line());
        let values = self.within(lines.start..lines.end.max(about.range().end)).map(|(_, value)| value.as_str());
        let quotes =
            values.filter(|value| value.len() >= SHORTEST_QUOTED).flat_map(|value| message.match_indices(value));
        let is_whole_word = |quote: &Range<usize>| {
            !message[..quote.start].ends_with(char::is_alphanumeric)
                && !message[quote.end..].starts_with(char::is_alphanumeric)
        };
        quotes.map(|(at, value)| at..at + value.len()).filter(is_whole_word).collect()
    }

    fn add(&mut self, parsed: Parsed, depth: usize) {
        self.is_damaged |= !parsed.errors.is_empty();
        for mut document in parsed.documents {
            // The tree holds only one value of a key that is set twice.
            self.is_damaged |= !document.duplicates.is_empty();
            tree::scalars(&mut document.root, &tree::Place::default(), &mut |node: &mut Node, is_secret| {
                if is_secret {
                    self.values.push((node.span.range(), node.as_str().unwrap_or(node.span.text()).to_owned()));
                } else if depth < DEEPEST_EMBEDDING && node.as_str().is_some_and(may_be_document) {
                    self.add(parse_embedded_template(node).parsed, depth + 1);
                }
            });
        }
    }

    fn within(&self, bytes: Range<usize>) -> impl Iterator<Item = &(Range<usize>, String)> {
        let started = &self.values[..self.values.partition_point(|(place, _)| place.start < bytes.end)];
        started.iter().filter(move |(place, _)| place.end > bytes.start)
    }

    fn line(&self, number: usize) -> &str {
        self.source.text().get(self.source.line_range(number)).unwrap_or_default()
    }

    /// Where a line's value starts, if a name nearby or a key above says that it may be a secret.
    fn by_neighbours(&self, number: usize) -> Option<usize> {
        let line = self.line(number);
        let is_telling = |name: &str| words::is_telling(name) || words::is_opaque(name);
        let mut parents = self.parents(number).map(|parent| text::names(parent).next().unwrap_or_default());
        let after_value = |(at, key): (usize, &str)| {
            let rest = line[at + key.len()..].trim_start_matches(['"', '\'', ' ']).strip_prefix(':')?;
            Some(line.len() - rest.len())
        };
        let Some(start) = line.match_indices("value").find_map(after_value) else {
            // The text of a block, such as that below `secret: |`.
            let has_key = line.contains(": ") || line.trim_end().ends_with(':');
            return (!has_key && parents.next().is_some_and(|key| key == "value" || is_telling(key))).then_some(0);
        };
        let mut near = (number.saturating_sub(NEIGHBOURS).max(1)..=number + NEIGHBOURS).map(|near| self.line(near));
        (near.any(|line| text::names(line).any(is_telling)) || parents.any(words::is_opaque)).then_some(start)
    }

    /// The lines above that are indented less and less. A list's dash counts as indentation.
    fn parents(&self, number: usize) -> impl Iterator<Item = &str> {
        let content = |line| str::trim_start_matches(line, [' ', '\t', '-']);
        let mut depth = self.line(number).len() - content(self.line(number)).len();
        (1..number).rev().take(1000).map(|above| self.line(above)).filter_map(move |line| {
            let own = line.len() - content(line).len();
            (own < depth && !line.trim().is_empty()).then(|| {
                depth = own;
                content(line)
            })
        })
    }
}

fn may_be_document(text: &str) -> bool {
    text.contains(':') && (text.trim().contains('\n') || text.starts_with(['{', '[']))
}
