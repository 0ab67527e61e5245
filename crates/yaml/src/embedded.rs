//! YAML held in a string of another document, such as a ConfigMap's key.

use std::ops::Range;

use crate::template::parse_template_placed;
use crate::{Node, Template};

/// Parses the string that `node` holds, which may have placeholders, placing its values in the outer file.
///
/// Where escapes or folding keep the two texts from lining up, every value is placed at the whole string.
pub fn parse_embedded_template(node: &Node) -> Template {
    let text = node.as_str().unwrap_or_default();
    let Some(lines) = align(text, node) else {
        return parse_template_placed(text, &|_| node.span.clone());
    };
    let outer = |offset: usize| {
        let line = lines.partition_point(|(inner, _)| *inner <= offset).saturating_sub(1);
        lines.get(line).map_or(node.span.range().start, |(inner, outer)| outer + offset - inner)
    };
    parse_template_placed(text, &|range: Range<usize>| node.span.source().span(outer(range.start)..outer(range.end)))
}

/// Where each line of `text` starts, in itself and in the outer file.
fn align(text: &str, node: &Node) -> Option<Vec<(usize, usize)>> {
    let written = node.span.text();
    let (mut inner, mut cursor) = (0, 0);
    let mut lines = Vec::new();
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches('\n');
        let start = cursor + written.get(cursor..)?.find(content)?;
        lines.push((inner, node.span.range().start + start));
        inner += line.len();
        cursor = start + content.len();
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
