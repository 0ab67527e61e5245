//! A named text, and places in it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Encoding;

/// The characters that end a line.
pub const LINE_BREAKS: [char; 2] = ['\r', '\n'];

/// A text that findings point into: a file, standard input or a command-line flag.
pub struct Source {
    name: String,
    text: String,
    encoding: Encoding,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// The largest file that is read. Real configs are a thousandth of it.
    pub const MAX_BYTES: u64 = 16 << 20;

    /// Shares `text` under the name that the user knows it by.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), encoding: Encoding::Utf8, line_starts: OnceLock::new() })
    }

    /// The text of a file, which may have a byte order mark or be UTF-16.
    pub fn decode(name: impl Into<String>, bytes: Vec<u8>) -> Arc<Self> {
        let (text, encoding) = Encoding::decode(&bytes);
        Arc::new(Self { name: name.into(), text, encoding, line_starts: OnceLock::new() })
    }

    /// The same file with another text.
    pub fn with_text(&self, text: String) -> Arc<Self> {
        Arc::new(Self { name: self.name.clone(), text, encoding: self.encoding, line_starts: OnceLock::new() })
    }

    /// How the file was stored.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The name shown in findings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The place of a byte range, widened to whole characters and cut to the text.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.ceil_char_boundary(range.end.clamp(start, self.text.len()));
        Span { source: Arc::clone(self), range: start..end }
    }

    /// The bytes of a 1-based line, with its line end. Empty past the last line.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start_of = |index: usize| self.line_starts().get(index).copied().unwrap_or(self.text.len());
        start_of(line.saturating_sub(1))..start_of(line)
    }

    /// The 1-based line that holds a byte offset.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let mut starts = vec![0];
            let mut offset = 0;
            for line in split_lines(&self.text) {
                offset += line.len();
                starts.extend(line.ends_with(LINE_BREAKS).then_some(offset));
            }
            starts
        })
    }
}

/// The lines of `text`, each with its end: LF, CRLF or, as YAML has it, a bare CR.
pub fn split_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let end = match bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(at) if bytes.get(at..at + 2) == Some(b"\r\n") => at + 2,
            Some(at) => at + 1,
            None => text.len(),
        };
        let line;
        (line, text) = text.split_at_checked(end)?;
        (!line.is_empty()).then_some(line)
    })
}

// The text may hold tokens and keys.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

/// A place in a [`Source`]. It displays as `file:line:column`.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    range: Range<usize>,
}

impl Span {
    /// The place of something that no file holds, such as a default. `name` says what it is.
    pub fn unwritten(name: &str) -> Self {
        Source::new(name, "").span(0..0)
    }

    /// The text that this points into.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The source's name.
    pub fn file(&self) -> &str {
        self.source.name()
    }

    /// Byte offsets into the source, on character boundaries.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The text as the user wrote it.
    pub fn text(&self) -> &str {
        self.source.text.get(self.range()).unwrap_or_default()
    }

    /// The 1-based line of the start.
    pub fn line(&self) -> usize {
        self.source.line_of(self.range.start)
    }

    /// The 1-based column of the start, in characters.
    pub fn column(&self) -> usize {
        self.before().chars().count() + 1
    }

    /// What stands before the start, on its line.
    pub fn before(&self) -> &str {
        self.source.text.get(self.source.line_range(self.line()).start..self.range.start).unwrap_or_default()
    }

    /// From the start of this span to the end of `last`.
    pub fn through(&self, last: &Span) -> Span {
        self.source.span(self.range.start..last.range.end)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.range == other.range && self.file() == other.file()
    }
}

impl Eq for Span {}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let source = Source::new("a.yaml", "a: 1\r\né: über\n");
        let span = source.span(10..15);
        assert_eq!((span.to_string().as_str(), span.text()), ("a.yaml:2:4", "über"));
    }

    #[test]
    fn a_range_off_the_text_or_inside_a_character_is_mended() {
        let source = Source::new("a", "é");
        assert_eq!(source.span(1..1).text(), "é");
        assert_eq!(source.span(7..99).range(), 2..2);
        assert_eq!(source.line_range(5), 2..2);
    }

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let source = Source::new("a", "a\rb\r\n\n\r c\r");
        assert_eq!(Vec::from_iter(split_lines(source.text())), ["a\r", "b\r\n", "\n", "\r", " c\r"]);
        assert_eq!([2, 8, 10].map(|at| source.span(at..at).to_string()), ["a:2:1", "a:5:2", "a:6:1"]);
    }
}
