//! A text that is open in the editor, and the protocol's positions in it.

use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Encoding, Finding, LINE_BREAKS, Source, split_lines};
use serde_json::{Value as Json, json};
use url::Url;

use super::protocol::{self, Change, Position};

const BOM: char = '\u{feff}';

pub(super) struct Document {
    pub(super) source: Arc<Source>,
    pub(super) version: Option<i64>,
    /// What the editor was last told.
    pub(super) findings: Vec<Finding>,
    /// The text, or something else that the findings depend on, has changed since.
    pub(super) is_stale: bool,
}

impl Document {
    pub(super) fn open(uri: &str, text: String, version: Option<i64>) -> Self {
        let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        let name = path.as_ref().map_or(uri.into(), |path| path.to_string_lossy());
        Self { source: source(&name, text), version, findings: Vec::new(), is_stale: true }
    }

    pub(super) fn change(&mut self, change: Change) {
        let text = match change.range {
            None => change.text,
            Some(range) => {
                let mut text = self.source.text().to_owned();
                text.replace_range(offsets(&self.source, range), &change.text);
                if has_bom(&self.source) { format!("{BOM}{text}") } else { text }
            }
        };
        (self.source, self.is_stale) = (source(self.source.name(), text), true);
    }

    /// The edit that turns the text into `wanted`. It leaves the lines around the change alone, and the cursor in them.
    pub(super) fn edit_to(&self, wanted: &str) -> Json {
        let [old, new] = [self.source.text(), wanted].map(|text| Vec::from_iter(split_lines(text)));
        let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let [old, new] = [&old, &new].map(|lines| lines.get(same_start..).unwrap_or_default());
        let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
        let [old, new] = [old, new].map(|lines| lines.get(..lines.len() - same_end).unwrap_or_default().concat());
        let start = self.source.line_range(same_start + 1).start;
        json!({"range": range(&self.source, start..start + old.len()), "newText": new})
    }
}

/// Most editors keep a byte order mark to themselves. From the others it counts as the first line's first character.
fn source(name: &str, text: String) -> Arc<Source> {
    if text.starts_with(BOM) { Source::decode(name, text.into_bytes()) } else { Source::new(name, text) }
}

fn has_bom(source: &Source) -> bool {
    source.encoding() == Encoding::Utf8WithBom
}

pub(super) fn range(source: &Source, bytes: Range<usize>) -> protocol::Range {
    let position = |offset| {
        let line = source.line_of(offset);
        let before = source.text().get(source.line_range(line).start..offset).unwrap_or_default();
        let units = if before.is_ascii() { before.len() } else { before.encode_utf16().count() };
        Position { line: line - 1, character: units + usize::from(line == 1 && has_bom(source)) }
    };
    protocol::Range { start: position(bytes.start), end: position(bytes.end) }
}

/// A position past the end of its line, or of the text, stands for that end.
pub(super) fn offset(source: &Source, position: Position) -> usize {
    let line = source.line_range(position.line.saturating_add(1));
    let content = source.text().get(line.clone()).unwrap_or_default().trim_end_matches(LINE_BREAKS);
    let mut units = usize::from(position.line == 0 && has_bom(source));
    let is_past = |(_, character): &(usize, char)| {
        units += character.len_utf16();
        units > position.character
    };
    line.start + content.char_indices().find(is_past).map_or(content.len(), |(at, _)| at)
}

pub(super) fn offsets(source: &Source, range: protocol::Range) -> Range<usize> {
    let start = offset(source, range.start);
    start..offset(source, range.end).max(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_every_line_end() {
        let source = source("a", "\u{feff}a\r\né🚀b\rc\n".to_owned());
        for (at, line, character) in [(0, 0, 1), (1, 0, 2), (5, 1, 1), (9, 1, 3), (11, 2, 0), (13, 3, 0)] {
            assert_eq!(range(&source, at..at).start, Position { line, character });
            assert_eq!(offset(&source, Position { line, character }), at);
        }
        for (line, character, at) in [(0, 0, 0), (0, 99, 1), (1, 2, 5), (usize::MAX, usize::MAX, 13)] {
            assert_eq!(offset(&source, Position { line, character }), at);
        }
    }
}
