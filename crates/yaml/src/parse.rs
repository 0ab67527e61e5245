//! From text to documents.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Options, Parser};
use kubewright_finding::{Source, Span, split_lines};

use crate::Node;
use crate::tree::{Budget, Builder};

/// The most documents in one text, empty ones included.
const MAX_DOCUMENTS: usize = 20_000;

/// The documents of a text. A fault in one document does not hide the others.
#[derive(Debug, Default)]
pub struct Parsed {
    /// Every document that parsed and is not empty.
    pub documents: Vec<Document>,
    pub errors: Vec<ParseError>,
    /// The values that an alias repeats. A change inside one changes every use.
    pub shared: Vec<Span>,
}

/// One YAML document.
#[derive(Debug, Clone)]
pub struct Document {
    pub root: Node,
    /// Keys that were set twice. The tree holds the value that Go keeps.
    pub duplicates: Vec<Duplicate>,
}

/// A key set twice in one map.
#[derive(Debug, Clone)]
pub struct Duplicate {
    pub key: String,
    pub lost: Span,
    pub kept: Span,
    /// One of the two came through `<<`.
    pub merged: bool,
}

/// Text that is not YAML, or is past a limit. The message never quotes the text.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{span}: {message}")]
pub struct ParseError {
    pub message: String,
    pub span: Span,
}

/// Parses every document of `source`.
pub fn parse(source: &Arc<Source>) -> Parsed {
    parse_placed(source.text(), &|range| source.span(range))
}

/// The first document of a text as JSON, or null if it has none. `name` places errors.
pub fn parse_json_value(name: &str, text: &str) -> Result<serde_json::Value, ParseError> {
    let parsed = parse(&Source::new(name, text));
    match parsed.errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(parsed.documents.first().map(|document| document.root.to_json()).unwrap_or_default()),
    }
}

/// Parses `text`, asking `place` where each of its byte ranges is to be shown.
pub(crate) fn parse_placed(text: &str, place: &dyn Fn(Range<usize>) -> Span) -> Parsed {
    let mut parsed = Parsed::default();
    let mut budget = Budget::default();
    let chunks = split_documents(text);
    if let Some(&(at, _)) = chunks.get(MAX_DOCUMENTS + 1) {
        let message = format!("there are more than {MAX_DOCUMENTS} documents");
        return Parsed { errors: vec![ParseError { message, span: place(at..at + 3) }], ..parsed };
    }
    for (offset, chunk) in chunks {
        let place = |range: Range<usize>| place(range.start + offset..range.end + offset);
        if let Err(error) = parse_chunk(chunk, &place, &mut budget, &mut parsed) {
            parsed.errors.push(error);
        }
        if budget.is_spent() {
            break;
        }
    }
    parsed
}

fn parse_chunk(
    text: &str,
    place: &dyn Fn(Range<usize>) -> Span,
    budget: &mut Budget,
    parsed: &mut Parsed,
) -> Result<(), ParseError> {
    let mut options = Options::default();
    options.emit_comments = false;
    // Go accepts the lines of a flow collection or a quoted string at any indentation.
    options.strict_indentation = false;
    let mut builder = Builder::new(place, budget, &mut parsed.shared);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or_default();
            ParseError { message: error.info(), span: place(at..at + 1) }
        })?;
        let range = span.start.byte_offset().unwrap_or_default()..span.end.byte_offset().unwrap_or_default();
        parsed.documents.extend(builder.push(event, range)?.filter(|document| !document.root.is_null()));
    }
    Ok(())
}

/// Cuts before each `---` line, as Kubernetes does before it parses. Anchors therefore end with their document.
fn split_documents(text: &str) -> Vec<(usize, &str)> {
    let mut starts = vec![0];
    let mut offset = 0;
    let mut in_directives = false;
    for line in split_lines(text) {
        let separator =
            line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        if separator && !in_directives {
            starts.push(offset);
        }
        in_directives = line.starts_with('%') || (in_directives && !separator);
        offset += line.len();
        if starts.len() > MAX_DOCUMENTS + 1 {
            break;
        }
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).filter_map(|(&start, end)| Some((start, text.get(start..end)?))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> Parsed {
        parse(&Source::new("in.yaml", text))
    }

    #[test]
    fn values_and_keys_know_their_place() {
        let parsed = parsed("---\n# é\n---\na:\n  - b: \"x\"\n    c: 2\nd:\n");
        let root = &parsed.documents[0].root;
        assert_eq!(root.at("a[0].b").unwrap().span.to_string(), "in.yaml:5:8");
        assert_eq!(root.at("a[0]").unwrap().span.text(), "b: \"x\"\n    c: 2");
        assert_eq!(root.closest("a[0].c.missing").1.unwrap().to_string(), "in.yaml:6:5");
        assert_eq!(root.get("d").unwrap().span.line(), 7);
    }

    #[test]
    fn a_broken_document_does_not_hide_the_next() {
        let parsed = parsed("a: [1\n---\nb: 2\n");
        assert_eq!(parsed.errors.len(), 1);
        assert_eq!(parsed.documents[0].root.to_json(), json!({"b": 2}));
    }

    #[test]
    fn a_bare_carriage_return_ends_a_line() {
        let parsed = parsed("a: [1\r---\rb:\r  c: 2\r");
        assert_eq!(parsed.errors.len(), 1);
        assert_eq!(parsed.documents[0].root.at("b.c").unwrap().span.to_string(), "in.yaml:4:6");
    }

    #[test]
    fn a_later_merge_beats_an_explicit_key_and_the_first_merged_map_wins() {
        let text = "x: &x {a: 1, b: 1}\nz: &z {a: 2, c: 2}\nm:\n  a: 0\n  <<: [*x, *z]\n  b: 3\n";
        assert_eq!(parse_json_value("", text).unwrap()["m"], json!({"a": 1, "b": 3, "c": 2}));
    }

    #[test]
    fn the_last_duplicate_wins_and_is_reported() {
        let document = parsed("a: {x: 1}\na: {z: 2}\n").documents.remove(0);
        assert_eq!(document.root.to_json(), json!({"a": {"z": 2}}));
        let duplicate = &document.duplicates[0];
        assert_eq!((duplicate.lost.line(), duplicate.kept.line(), duplicate.merged), (1, 2, false));
    }

    #[test]
    fn keys_and_tags_resolve_as_in_go() {
        let json = parse_json_value("", "on: !!str 1\n010: 'y'\n\"<<\": !!int '7'\nb: !!binary aGk=\n").unwrap();
        assert_eq!(json, json!({"true": "1", "8": "y", "<<": 7, "b": "hi"}));
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let mut bomb = "a0: &a0 [x]\n".to_owned();
        for level in 1..40 {
            bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        }
        assert!(parsed(&bomb).errors[0].message.contains("aliases"));
        assert!(parsed(&"- ".repeat(5000)).errors[0].message.contains("deep"));
        let mut tower = "a0: &a0 [x]\n".to_owned();
        for level in 1..200 {
            tower += &format!("a{level}: &a{level} [*a{}]\n", level - 1);
        }
        assert!(parsed(&tower).errors[0].message.contains("deep"));
        assert_eq!(parsed("a: &a [*a]\n").errors.len(), 1);
    }
}
