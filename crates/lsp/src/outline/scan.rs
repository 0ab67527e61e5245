//! Reads any text into parts, a line at a time, so that a broken line costs only itself.

use std::ops::Range;

use kubewright_finding::{LINE_BREAKS, split_lines};
use kubewright_yaml::MAX_DEPTH;

use super::{Role, Stored};

const BLANKS: [char; 2] = [' ', '\t'];

/// Far more than the parser takes in one file.
const MOST_PARTS: usize = 2_000_000;

pub(super) fn parts(text: &str) -> Vec<Stored> {
    let mut scanner = Scanner::default();
    scanner.start_document(0);
    let mut start = 0;
    for line in split_lines(text) {
        let content = line.trim_end_matches(LINE_BREAKS);
        scanner.line(Line { start, end: start + content.len(), rest: content });
        start += line.len();
    }
    scanner.parts
}

#[derive(Default)]
struct Scanner {
    parts: Vec<Stored>,
    /// The parts that later lines may belong to, outermost first, with their columns. A file's document has none.
    open: Vec<(Option<usize>, usize)>,
    brackets: Vec<Bracket>,
    /// A line that is indented no further than this ends brackets that were never closed.
    bracket_column: Option<usize>,
}

struct Bracket {
    holder: usize,
    is_list: bool,
    /// The key whose value comes next.
    key: Option<usize>,
}

struct Scalar {
    range: Range<usize>,
    is_quoted: bool,
    is_key: bool,
}

/// What is left of a line.
struct Line<'t> {
    start: usize,
    end: usize,
    rest: &'t str,
}

impl Scanner {
    fn line(&mut self, mut line: Line<'_>) {
        if !line.skip_to_content() {
            return;
        }
        if line.starts_with_word("---") {
            return self.separator(&line);
        }
        if Some(line.column()) <= self.bracket_column && !line.rest.starts_with([']', '}']) {
            self.brackets.clear();
        }
        if self.brackets.is_empty() {
            self.block(&mut line);
        }
        while !self.brackets.is_empty() && line.skip_to_content() && self.parts.len() < MOST_PARTS {
            self.in_brackets(&mut line);
        }
    }

    fn separator(&mut self, line: &Line<'_>) {
        self.brackets.clear();
        let inside = self.depth_at(line.column(), Role::Word);
        let is_document = |(_, part): &(_, usize)| self.parts[*part].role == Role::Document;
        match self.open.iter().take(inside).rposition(is_document).filter(|depth| *depth > 0) {
            Some(depth) => {
                self.open.truncate(depth);
                self.start_embedded(line.at());
            }
            None => self.start_document(line.at()),
        }
    }

    fn start_document(&mut self, at: usize) {
        self.open = vec![(None, self.add(Role::Document, None, at..at))];
    }

    /// Starts a document inside the innermost open part, and ends with it.
    fn start_embedded(&mut self, at: usize) {
        if let Some(&(column, holder)) = self.open.last() {
            let document = self.add(Role::Document, Some(holder), at..at);
            self.open.push((column, document));
        }
    }

    fn block(&mut self, line: &mut Line<'_>) {
        let mut has_holder = false;
        while line.starts_with_word("-") && self.parts.len() < MOST_PARTS {
            self.open_part(Role::Item, line.column(), line.at()..line.at());
            line.skip(1);
            line.skip_to_content();
            has_holder = true;
        }
        let mut role = Role::Word;
        while line.skip_to_content() && self.parts.len() < MOST_PARTS {
            let column = line.column();
            let Some(&(holder_column, holder)) = self.open.get(self.depth_at(column, role).saturating_sub(1)) else {
                return;
            };
            if has_holder && line.rest.starts_with(['|', '>']) {
                return self.start_embedded(line.end);
            }
            if line.opens_bracket() {
                self.bracket_column = holder_column;
                return self.open_bracket(holder, line);
            }
            let scalar = line.scalar(false, role == Role::Word);
            if !scalar.is_key {
                // It closes nothing: it may be half a key, or a line of a template's logic.
                self.add_scalar(role, holder, scalar);
                return;
            }
            let key = self.open_part(Role::Key, column, scalar.range);
            self.parts[key].is_quoted = scalar.is_quoted;
            (role, has_holder) = (Role::Value, true);
        }
    }

    /// How many of the open parts hold one that starts at `column`.
    fn depth_at(&self, column: usize, role: Role) -> usize {
        let holds = |&(own, part): &(Option<usize>, usize)| {
            let part = &self.parts[part];
            let has_value = |first: &usize| matches!(self.parts[*first].role, Role::Value | Role::Document);
            // A list may stand level with its key.
            let takes_items = part.role == Role::Key && !part.children.first().is_some_and(has_value);
            own < Some(column) || own == Some(column) && role == Role::Item && takes_items
        };
        self.open.iter().take_while(|open| holds(open)).count()
    }

    fn open_part(&mut self, role: Role, column: usize, range: Range<usize>) -> usize {
        self.open.truncate(self.depth_at(column, role).min(MAX_DEPTH));
        let part = self.add(role, self.open.last().map(|(_, holder)| *holder), range);
        self.open.push((Some(column), part));
        part
    }

    fn open_bracket(&mut self, holder: usize, line: &mut Line<'_>) {
        self.brackets.truncate(MAX_DEPTH);
        self.brackets.push(Bracket { holder, is_list: line.rest.starts_with('['), key: None });
        line.skip(1);
    }

    fn in_brackets(&mut self, line: &mut Line<'_>) {
        let Some(bracket) = self.brackets.last_mut() else { return };
        let (holder, is_list, key) = (bracket.holder, bracket.is_list, bracket.key.take());
        if line.rest.starts_with([',', ']', '}']) {
            self.brackets.pop_if(|_| !line.rest.starts_with(','));
            return line.skip(1);
        }
        let item = || (is_list && key.is_none()).then(|| line.at()..line.at());
        let holder = item().map(|range| self.add(Role::Item, Some(holder), range)).or(key).unwrap_or(holder);
        if line.opens_bracket() {
            return self.open_bracket(holder, line);
        }
        let scalar = line.scalar(true, key.is_none());
        let role = match scalar.is_key {
            true => Role::Key,
            false if is_list || key.is_some() => Role::Value,
            false => Role::Word,
        };
        let part = self.add_scalar(role, holder, scalar);
        if let Some(bracket) = self.brackets.last_mut() {
            bracket.key = (role == Role::Key).then_some(part);
        }
    }

    fn add_scalar(&mut self, role: Role, holder: usize, scalar: Scalar) -> usize {
        let part = self.add(role, Some(holder), scalar.range);
        self.parts[part].is_quoted = scalar.is_quoted;
        part
    }

    fn add(&mut self, role: Role, parent: Option<usize>, range: Range<usize>) -> usize {
        let (index, is_in_brackets) = (self.parts.len(), !self.brackets.is_empty());
        self.parts.push(Stored { role, range, is_quoted: false, is_in_brackets, parent, children: Vec::new() });
        if let Some(parent) = parent {
            self.parts[parent].children.push(index);
        }
        index
    }
}

impl Line<'_> {
    fn at(&self) -> usize {
        self.end - self.rest.len()
    }

    fn column(&self) -> usize {
        self.at() - self.start
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest.get(bytes..).unwrap_or_default();
    }

    /// Passes blanks, anchors and tags, and says whether more than a comment is left.
    fn skip_to_content(&mut self) -> bool {
        self.rest = self.rest.trim_start_matches(BLANKS);
        while self.rest.starts_with(['&', '!']) {
            self.rest = self.rest.trim_start_matches(|c| !BLANKS.contains(&c)).trim_start_matches(BLANKS);
        }
        !self.rest.is_empty() && !self.rest.starts_with('#')
    }

    fn starts_with_word(&self, word: &str) -> bool {
        self.rest.strip_prefix(word).is_some_and(|after| after.is_empty() || after.starts_with(BLANKS))
    }

    fn opens_bracket(&self) -> bool {
        self.rest.starts_with(['[', '{']) && !["{{", "{%", "{#"].iter().any(|mark| self.rest.starts_with(mark))
    }

    /// Takes a scalar, and its colon if it is a key. One whose quote is not closed ends with the line.
    fn scalar(&mut self, in_brackets: bool, may_be_key: bool) -> Scalar {
        let quote = self.rest.bytes().next().filter(|first| matches!(first, b'"' | b'\''));
        let quotes = usize::from(quote.is_some());
        self.skip(quotes);
        let length = match quote {
            Some(quote) => quoted_length(self.rest, quote),
            None => plain_length(self.rest, in_brackets, may_be_key),
        };
        let text = self.rest.get(..length).unwrap_or(self.rest);
        let range = self.at()..self.at() + if quote.is_some() { text } else { text.trim_end_matches(BLANKS) }.len();
        self.skip(length + quotes);
        self.rest = self.rest.trim_start_matches(BLANKS);
        let is_key = may_be_key && self.rest.starts_with(':');
        self.skip(is_key.into());
        Scalar { range, is_quoted: quote.is_some(), is_key }
    }
}

fn quoted_length(text: &str, quote: u8) -> usize {
    let mut at = 0;
    while let Some(rest) = text.as_bytes().get(at..) {
        at += match (quote, rest) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => 2,
            (_, [first, ..]) if *first == quote => return at,
            _ => 1,
        };
    }
    text.len()
}

/// Braces inside a plain scalar are a placeholder's, and nothing between them ends it.
fn plain_length(text: &str, in_brackets: bool, may_be_key: bool) -> usize {
    let bytes = text.as_bytes();
    let mut braces = 0_usize;
    let ends = |(at, byte): (usize, &u8)| match (byte, bytes.get(at + 1)) {
        (b'{', _) => {
            braces += 1;
            false
        }
        _ if braces > 0 => {
            braces -= usize::from(*byte == b'}');
            false
        }
        (b':', None | Some(b' ' | b'\t')) => may_be_key,
        (b' ' | b'\t', Some(b'#')) => true,
        (b',' | b']' | b'}', _) => in_brackets,
        _ => false,
    };
    bytes.iter().enumerate().position(ends).unwrap_or(text.len())
}
