//! YAML held in a string of another document, such as a ConfigMap's key.

use std::ops::Range;

use kubewright_finding::Span;

use crate::template::parse_template_placed;
use crate::{Node, Template};

/// Parses the string that `node` holds, which may have placeholders, placing its values in the outer file.
///
/// Where escapes or folding keep the two texts from lining up, every value is placed at the whole string.
pub fn parse_embedded_template(node: &Node) -> Template {
    parse_template_placed(node.as_str().unwrap_or_default(), &embedded_places(node))
}

/// A function that gives the place, in the outer file, of a byte range of the string that `node` holds.
pub fn embedded_places(node: &Node) -> impl Fn(Range<usize>) -> Span {
    let lines = align(node.as_str().unwrap_or_default(), node);
    move |range| {
        let Some(lines) = &lines else { return node.span.clone() };
        let outer = |offset: usize| {
            let line = lines.partition_point(|(inner, _)| *inner <= offset).saturating_sub(1);
            lines.get(line).map_or(node.span.range().start, |(inner, outer)| outer + offset - inner)
        };
        node.span.source().span(outer(range.start)..outer(range.end))
    }
}

/// Where each line of `text` starts, in itself and in the outer file.
fn align(text: &str, node: &Node) -> Option<Vec<(usize, usize)>> {
    let written = node.span.text();
    let is_quoted = written.starts_with(['"', '\'']);
    let end_of_line = |at: usize| Some(at + written.get(at..)?.find('\n')?);
    let (mut inner, mut cursor) = (0, 0);
    let mut lines = Vec::new();
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches('\n');
        let start = if content.trim().is_empty() {
            // A blank line may stand for one of a template's, which must not be taken for the next.
            let next = end_of_line(cursor).and_then(|end| end_of_line(end + 1));
            cursor = next.filter(|_| cursor > 0 && !is_quoted).unwrap_or(cursor);
            cursor
        } else {
            let start = cursor + written.get(cursor..)?.find(content)?;
            cursor = start + content.len();
            start
        };
        lines.push((inner, node.span.range().start + start));
        inner += line.len();
    }
    Some(lines)
}

#[cfg(test)]
mod tests {
    use kubewright_finding::Source;

    use super::*;

    #[test]
    fn values_are_placed_in_the_outer_file() {
        let outer = crate::parse(&Source::new("cm.yaml", "data:\r\n  c: |\r\n    a:\r\n\r\n      b: here\r\n"));
        let inner = parse_embedded_template(outer.documents[0].root.at("data.c").unwrap()).parsed;
        let span = &inner.documents[0].root.at("a.b").unwrap().span;
        assert_eq!((span.to_string().as_str(), span.text()), ("cm.yaml:5:10", "here"));
    }
}
