//! The keys, items and words of a text that need not be YAML yet, nested by their indentation and brackets.

mod scan;

use std::ops::Range;

/// The parts of a text, in written order.
pub(crate) struct Outline<'t> {
    text: &'t str,
    parts: Vec<Stored>,
}

/// What a part is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A document of the file, or what a block scalar holds, which is often a document too.
    Document,
    Key,
    Item,
    /// A scalar that can be nothing else.
    Value,
    /// A scalar that would become a key if a colon were typed after it.
    Word,
}

struct Stored {
    role: Role,
    /// Without quotes. It is empty for a document or an item.
    range: Range<usize>,
    is_quoted: bool,
    is_in_brackets: bool,
    parent: Option<usize>,
    children: Vec<usize>,
}

/// One part of an [`Outline`].
#[derive(Clone, Copy)]
pub(crate) struct Part<'o> {
    outline: &'o Outline<'o>,
    index: usize,
}

impl<'t> Outline<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        Self { text, parts: scan::parts(text) }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        (0..self.parts.len()).map(|index| Part { outline: self, index })
    }

    /// The key or scalar that holds `offset`, or ends there.
    pub(crate) fn scalar_at(&self, offset: usize) -> Option<Part<'_>> {
        let scalars = self.parts().filter(|part| !matches!(part.role(), Role::Document | Role::Item));
        scalars.take_while(|part| part.range().start <= offset).last().filter(|part| offset <= part.range().end)
    }
}

impl<'o> Part<'o> {
    fn stored(self) -> &'o Stored {
        &self.outline.parts[self.index]
    }

    pub(crate) fn outline(self) -> &'o Outline<'o> {
        self.outline
    }

    pub(crate) fn role(self) -> Role {
        self.stored().role
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.stored().range.clone()
    }

    pub(crate) fn text(self) -> &'o str {
        self.outline.text.get(self.range()).unwrap_or_default()
    }

    pub(crate) fn is_quoted(self) -> bool {
        self.stored().is_quoted
    }

    pub(crate) fn is_in_brackets(self) -> bool {
        self.stored().is_in_brackets
    }

    pub(crate) fn is_key(self, name: &str) -> bool {
        self.role() == Role::Key && self.text() == name
    }

    /// Whether it may have an `apiVersion` and a `kind`: a document, or an item of a `List`.
    pub(crate) fn is_object(self) -> bool {
        self.role() == Role::Document
            || self.role() == Role::Item && self.parent().is_some_and(|key| key.is_key("items"))
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.stored().parent.map(|index| Self { index, ..self })
    }

    /// Itself, and then each part that holds it.
    pub(crate) fn outwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |part| part.parent())
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.stored().children.iter().map(move |&index| Self { index, ..self })
    }

    /// The key under keys joined by dots.
    pub(crate) fn get(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self, |part, name| part.children().find(|child| child.is_key(name)))
    }

    /// The scalar under keys joined by dots, or nothing.
    pub(crate) fn value(self, path: &str) -> &'o str {
        let first = self.get(path).and_then(|key| key.children().next());
        first.filter(|part| part.role() == Role::Value).map_or("", Self::text)
    }
}

impl PartialEq for Part<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The way to the word `here`, with `-` for an item and `|` for a document.
    fn way(text: &str) -> String {
        let outline = Outline::new(text);
        let step = |part: Part<'_>| match part.role() {
            Role::Document => "|".to_owned(),
            Role::Item => "-".to_owned(),
            _ => part.text().to_owned(),
        };
        let mut steps: Vec<_> = outline.scalar_at(text.find("here").unwrap()).unwrap().outwards().map(step).collect();
        steps.reverse();
        steps.join(" ")
    }

    #[test]
    fn parts_nest_by_indentation() {
        assert_eq!(way("a:\n  b: 1\n  c:\n  - d: 1\n    e: here # no\n"), "| a c - e here");
        assert_eq!(way("a:\r\n  - b\r\n\r\n# c: d\r\n  - - 'here'\r\n"), "| a - - here");
        assert_eq!(way("a:\n- b: 1\nhere"), "| here");
        assert_eq!(way("a:\n  b: 1\n--- # next\n  \"c\": &x !!str here"), "| c here");
        assert_eq!(way("a:\n- |\n  b: 1\n  ---\n  c:\n    here\n"), "| a - | c here");
        assert_eq!(way("a:\n- b: >-\n    c\n- here"), "| a - here");
    }

    #[test]
    fn parts_nest_by_brackets() {
        assert_eq!(way("a: [{b: 1}, {c: [x, here]}]"), "| a - c - here");
        assert_eq!(way("{\n\"a\":{\"b\":1,\n\"here\"\n}}"), "| a here");
        assert_eq!(way("a: {b: ${C}, d: {{ e }}, f: here"), "| a f here");
        assert_eq!(way("a: [\n  b,\n]\nc: here"), "| c here");
    }

    #[test]
    fn a_broken_line_does_not_move_the_others() {
        assert_eq!(way("a:\n  b: [1, {\n  c: \"open\nhalf\n{{- if x: y }}\n  d: here"), "| a d here");
    }
}
