//! YAML that a template engine or `envsubst` has yet to fill in.
//!
//! Each placeholder is masked by as many harmless bytes, so that every place still holds, and is put back afterwards.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Source, Span, split_lines};

use crate::parse::parse_placed;
use crate::{Node, Parsed, Value};

/// How the placeholders of Go, Jinja, the shell, Terraform and ERB open and close.
const DELIMITERS: [(&str, &str); 6] =
    [("{{", "}}"), ("{%", "%}"), ("{#", "#}"), ("${", "}"), ("%{", "}"), ("<%", "%>")];

/// A mask is one character from here on, which numbers the placeholder, and then padding. They are for private use.
const FIRST_MARK: u32 = 0xF_0000;
const MARK_BYTES: usize = 4;

/// It keeps the search for the end linear in a line of nothing but openings.
const LONGEST_PLACEHOLDER: usize = 400;

/// A line with this many openings that never close is no template, and is not searched further.
const MOST_UNCLOSED: usize = 4;

/// A text that may hold placeholders.
#[derive(Debug)]
pub struct Template {
    pub parsed: Parsed,
    /// Whole lines, such as conditions and loops, had to be left out for it to parse.
    pub has_logic: bool,
}

/// Parses every document of `source`, taking each placeholder as plain text whatever it holds.
pub fn parse_template(source: &Arc<Source>) -> Template {
    parse_template_placed(source.text(), &|range| source.span(range))
}

pub(crate) fn parse_template_placed(text: &str, place: &dyn Fn(Range<usize>) -> Span) -> Template {
    let attempt = |without_logic| {
        let mut masks = Masks::default();
        let masked: String = split_lines(text).map(|line| masks.line(line, without_logic)).collect();
        let mut parsed = parse_placed(&masked, place);
        parsed.documents.iter_mut().for_each(|document| masks.restore(&mut document.root));
        parsed
    };
    if !text.contains('{') && !text.contains("<%") {
        return Template { parsed: parse_placed(text, place), has_logic: false };
    }
    let whole = attempt(false);
    let faults = |parsed: &Parsed| parsed.errors.iter().map(|error| error.span.range()).collect::<Vec<_>>();
    if whole.errors.is_empty() {
        return Template { parsed: whole, has_logic: false };
    }
    let stripped = attempt(true);
    let has_logic = faults(&stripped) != faults(&whole);
    Template { parsed: if has_logic { stripped } else { whole }, has_logic }
}

#[derive(Default)]
struct Masks<'a> {
    marks: HashMap<&'a str, char>,
    placeholders: Vec<&'a str>,
}

impl<'a> Masks<'a> {
    fn line(&mut self, line: &'a str, without_logic: bool) -> String {
        let (mut masked, mut rest) = (String::with_capacity(line.len()), line);
        let (mut is_logic, mut unclosed) = (true, 0);
        while let Some(character) = rest.chars().next() {
            let found = if unclosed < MOST_UNCLOSED { placeholder(rest) } else { None };
            unclosed += usize::from(found.is_none() && unclosed < MOST_UNCLOSED && opening(rest).is_some());
            let length = match found.and_then(|found| Some((found, self.mark(found)?))) {
                Some((found, mark)) => {
                    masked.push(mark);
                    masked.extend(std::iter::repeat_n('_', found.len() - MARK_BYTES));
                    found.len()
                }
                None => {
                    is_logic &= character.is_whitespace();
                    masked.push(character);
                    character.len_utf8()
                }
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        if is_logic && without_logic {
            return line.bytes().map(|byte| if matches!(byte, b'\r' | b'\n') { byte.into() } else { ' ' }).collect();
        }
        masked
    }

    fn mark(&mut self, placeholder: &'a str) -> Option<char> {
        let next = char::from_u32(FIRST_MARK + u32::from(u16::try_from(self.placeholders.len()).ok()?))?;
        let mark = *self.marks.entry(placeholder).or_insert(next);
        self.placeholders.extend((mark == next).then_some(placeholder));
        Some(mark)
    }

    fn restore(&self, node: &mut Node) {
        match &mut node.value {
            Value::String(text) => self.unmask(text),
            Value::List(items) => items.iter_mut().for_each(|item| self.restore(item)),
            Value::Map(entries) => entries.iter_mut().for_each(|entry| {
                self.unmask(&mut entry.key);
                self.restore(&mut entry.value);
            }),
            _ => {}
        }
    }

    fn unmask(&self, text: &mut String) {
        if text.is_ascii() {
            return;
        }
        let (mut plain, mut characters) = (String::with_capacity(text.len()), text.chars());
        while let Some(character) = characters.next() {
            match u32::from(character).checked_sub(FIRST_MARK).and_then(|index| self.placeholders.get(index as usize)) {
                Some(placeholder) => {
                    plain.push_str(placeholder);
                    characters.by_ref().take(placeholder.len() - MARK_BYTES).for_each(drop);
                }
                None => plain.push(character),
            }
        }
        *text = plain;
    }
}

/// The delimiters of what `text` starts with.
fn opening(text: &str) -> Option<(&'static str, &'static str)> {
    text.starts_with(['{', '$', '%', '<']).then(|| DELIMITERS.into_iter().find(|(open, _)| text.starts_with(open)))?
}

/// The placeholder that `text` starts with. It may hold others, as `${A:=${B}}` does.
fn placeholder(text: &str) -> Option<&str> {
    let (open, close) = opening(text)?;
    let mut depth = 1;
    for at in open.len()..text.len().min(LONGEST_PLACEHOLDER) {
        let rest = text.as_bytes().get(at..)?;
        depth += usize::from(rest.starts_with(open.as_bytes()));
        depth -= usize::from(rest.starts_with(close.as_bytes()));
        if depth == 0 {
            return text.get(..at + close.len()).filter(|found| found.len() >= MARK_BYTES);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(text: &str) -> Template {
        parse_template(&Source::new("in.yaml", text))
    }

    #[test]
    fn placeholders_are_text_wherever_they_stand() {
        let template = parsed("a: {{ x | f(\"é: \") }}:1\nb: [${B:=${C}}, 2]\nc: |\n  ${D}\n");
        let root = &template.parsed.documents[0].root;
        assert_eq!(root.to_json(), json!({"a": "{{ x | f(\"é: \") }}:1", "b": ["${B:=${C}}", 2], "c": "${D}\n"}));
        assert_eq!(root.at("b[1]").unwrap().span.to_string(), "in.yaml:2:17");
        assert!(!template.has_logic);
    }

    #[test]
    fn lines_of_logic_are_left_out_but_excuse_no_other_fault() {
        let template = parsed("a: 1\n{% if b %}\nb: 2\n{{- end }}\n");
        assert_eq!(template.parsed.documents[0].root.to_json(), json!({"a": 1, "b": 2}));
        assert!(template.has_logic);
        assert!(!parsed("a: |\n  ${A}\nb: [\n").has_logic);
    }

    #[test]
    fn lines_of_logic_may_end_in_a_bare_carriage_return() {
        let template = parsed("a: 1\r{% if b %}\rb: 2\r");
        assert_eq!(template.parsed.documents[0].root.to_json(), json!({"a": 1, "b": 2}));
    }
}
