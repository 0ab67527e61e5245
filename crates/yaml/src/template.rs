//! YAML that a template engine or `envsubst` has yet to fill in.
//!
//! Each placeholder is masked by as many harmless bytes, so that every place still holds, and is put back afterwards.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Source, Span, split_lines};

use crate::logic::Outline;
use crate::parse::parse_placed;
use crate::{Entry, Node, Parsed, Value};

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

/// What stands for the lines that a tag writes.
const UNKNOWN_OUTPUT: &str = "{{ ... }}";

/// A text that may hold placeholders.
#[derive(Debug, Default)]
pub struct Template {
    /// With the first branch of every condition.
    pub parsed: Parsed,
    /// Whole lines, such as conditions and loops, had to be left out for it to parse.
    pub has_logic: bool,
    /// The same text with other branches, until every branch has been taken.
    pub alternatives: Vec<Parsed>,
    /// The named templates, such as Helm's `define` blocks, in order. Each starts documents of its own.
    pub definitions: Vec<Span>,
}

/// Parses every document of `source`, taking each placeholder as plain text whatever it holds.
pub fn parse_template(source: &Arc<Source>) -> Template {
    parse_template_placed(source.text(), &|range| source.span(range))
}

pub(crate) fn parse_template_placed(text: &str, place: &dyn Fn(Range<usize>) -> Span) -> Template {
    if !text.contains('{') && !text.contains("<%") {
        return Template { parsed: parse_placed(text, place), ..Template::default() };
    }
    let whole = parse_masked(text, place);
    if whole.errors.is_empty() {
        return Template { parsed: whole, ..Template::default() };
    }
    let outline = Outline::new(text);
    let branches: Vec<_> = outline.conditional_lines().map(|(line, branch)| (place(line).range(), branch)).collect();
    let mut renderings = outline.renderings().into_iter().map(|rendering| {
        let mut parsed = parse_masked(&rendering.text, place);
        let continued: Vec<_> =
            rendering.continued.into_iter().map(|(line, tag)| (place(line).range(), place(tag))).collect();
        for document in &mut parsed.documents {
            add_unknown_output(&mut document.root, &continued);
            // Two conditions may well exclude each other.
            let branch = |key: &Span| on_line(&branches, key.range().start);
            document.duplicates.retain(|key| branch(&key.lost).zip(branch(&key.kept)).is_none_or(|(a, b)| a == b));
        }
        parsed
    });
    let faults = |parsed: &Parsed| parsed.errors.iter().map(|error| error.span.range()).collect::<Vec<_>>();
    let Some(parsed) = renderings.next().filter(|first| faults(first) != faults(&whole)) else {
        return Template { parsed: whole, ..Template::default() };
    };
    let definitions = outline.definitions.iter().cloned().map(place).collect();
    Template { parsed, has_logic: true, alternatives: renderings.collect(), definitions }
}

fn parse_masked(text: &str, place: &dyn Fn(Range<usize>) -> Span) -> Parsed {
    let mut masks = Masks::default();
    let masked: String = split_lines(text).map(|line| masks.line(line)).collect();
    let mut parsed = parse_placed(&masked, place);
    parsed.documents.iter_mut().for_each(|document| masks.restore(&mut document.root));
    parsed
}

/// What is noted of the line that holds `offset`. The lines are in order.
fn on_line<T>(lines: &[(Range<usize>, T)], offset: usize) -> Option<&T> {
    let (line, note) = lines.get(lines.partition_point(|(line, _)| line.end <= offset))?;
    line.contains(&offset).then_some(note)
}

/// Where a tag writes the lines under a key, or more items of a list, puts a placeholder for them.
fn add_unknown_output(node: &mut Node, continued: &[(Range<usize>, Span)]) {
    let output_after = |span: &Span| {
        let tag = on_line(continued, span.range().end.saturating_sub(1))?;
        Some(Node { value: Value::String(UNKNOWN_OUTPUT.to_owned()), span: tag.clone() })
    };
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| add_unknown_output(item, continued)),
        Value::Map(entries) => {
            for Entry { key_span, value, .. } in entries {
                add_unknown_output(value, continued);
                match (&mut value.value, output_after(key_span)) {
                    (Value::Null, Some(output)) => *value = output,
                    (Value::List(items), first) if !value.span.text().ends_with(']') => {
                        items.extend(first.or_else(|| output_after(&value.span)));
                    }
                    (Value::String(text), _) => restore_output(text, key_span, &value.span, continued),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Puts back into a literal block the tags that write some of its lines.
fn restore_output(text: &mut String, key: &Span, block: &Span, continued: &[(Range<usize>, Span)]) {
    let (source, start) = (key.source(), key.range().end);
    let first = continued.partition_point(|(line, _)| line.end <= start);
    let inside = continued.iter().skip(first).take_while(|(line, _)| line.start < block.range().end.max(start));
    let tags: Vec<_> = inside.map(|(_, tag)| tag).collect();
    let header = || source.text().get(start..source.line_range(key.line()).end).unwrap_or_default();
    if tags.is_empty() || !header().trim_start_matches([':', ' ']).starts_with('|') {
        return;
    }
    // The block's span starts at its first line that is not blank.
    let mut lines: Vec<_> = text.lines().skip_while(|line| line.trim().is_empty()).collect();
    let mut above = Vec::new();
    for tag in tags {
        match tag.line().checked_sub(block.line()).map(|index| lines.get_mut(index)) {
            Some(Some(line)) if line.trim().is_empty() => *line = tag.text(),
            Some(_) => lines.push(tag.text()),
            None => above.push(tag.text()),
        }
    }
    *text = format!("{}\n", [above, lines].concat().join("\n").trim_end());
}

#[derive(Default)]
struct Masks<'a> {
    marks: HashMap<&'a str, char>,
    placeholders: Vec<&'a str>,
}

impl<'a> Masks<'a> {
    fn line(&mut self, line: &'a str) -> String {
        let (mut masked, mut rest) = (String::with_capacity(line.len()), line);
        let mut unclosed = 0;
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
                    masked.push(character);
                    character.len_utf8()
                }
            };
            rest = rest.get(length..).unwrap_or_default();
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
pub(crate) fn opening(text: &str) -> Option<(&'static str, &'static str)> {
    text.starts_with(['{', '$', '%', '<']).then(|| DELIMITERS.into_iter().find(|(open, _)| text.starts_with(open)))?
}

/// The placeholder that `text` starts with. It may hold others, as `${A:=${B}}` does.
pub(crate) fn placeholder(text: &str) -> Option<&str> {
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

    fn renderings(text: &str) -> serde_json::Value {
        let template = parsed(text);
        let all = std::iter::once(&template.parsed).chain(&template.alternatives);
        assert!(all.clone().all(|parsed| parsed.errors.is_empty()), "{template:?}");
        let documents = all.flat_map(|parsed| &parsed.documents);
        assert!(documents.clone().all(|document| document.duplicates.is_empty()), "{template:?}");
        documents.map(|document| document.root.to_json()).collect()
    }

    #[test]
    fn each_branch_is_read_apart_in_every_language() {
        for [open, other, end] in [
            ["{{- if .x }}", "{{- else if .y }}", "{{- end }} # x"],
            ["{% if x %}", "{%- elif y %}", "{% endif %}"],
            ["%{ if x ~}", "%{ else ~}", "%{ endif ~}"],
            ["<% if x -%>", "<% else -%>", "<% end -%>"],
        ] {
            let text = format!("k: 0\r\n{open}\r\na: 1\r\n{other}\r\na: 2\r\n{end}\r\n");
            assert_eq!(renderings(&text), json!([{"k": 0, "a": 1}, {"k": 0, "a": 2}]), "{text}");
        }
    }

    #[test]
    fn nested_branches_are_all_taken_and_equal_conditions_agree() {
        let text = "{{ if x }}\n{{ if y }}\na: 1\n{{ else }}\na: 2\n{{ end }}\n{{ else }}\na: 3\n{{ end }}\n\
                    {{ if x }}\nb: 1\n{{ else }}\nb: 2\n{{ end }}\n";
        assert_eq!(renderings(text), json!([{"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 3, "b": 2}]));
    }

    #[test]
    fn a_key_is_repeated_only_where_both_are_sure_to_be_kept() {
        assert_eq!(renderings("{{ if x }}\na: 1\n{{ end }}\n{{ if not x }}\na: 2\n{{ end }}\n"), json!([{"a": 2}]));
        assert_eq!(parsed("a: 1\n{{ if x }}\na: 2\n{{ end }}\n").parsed.documents[0].duplicates.len(), 1);
    }

    #[test]
    fn each_definition_is_a_document() {
        let text = "{{/*\nUse: {{ include \"a\" . }}\n*/}}\n{{- define \"a\" -}}\nk: {{ if x }}1{{ end }}\n{{- end }}\n\
                    {{- define \"b\" -}}\nk: 2\n{{- end }}\n";
        assert_eq!(renderings(text), json!([{"k": "{{ if x }}1{{ end }}"}, {"k": 2}]));
        assert_eq!(Vec::from_iter(parsed(text).definitions.iter().map(Span::line)), [4, 7]);
    }

    #[test]
    fn lines_that_a_tag_writes_are_an_unknown_value_or_item() {
        let text = "a:\n{{ toYaml .a }}\nb:\n- 1\n{{- with .b }}\n{{ toYaml . }}\n{{- end }}\nc:\n{{- $x := 1 }}\n";
        assert_eq!(renderings(text), json!([{"a": UNKNOWN_OUTPUT, "b": [1, UNKNOWN_OUTPUT], "c": null}]));
    }

    #[test]
    fn a_literal_block_keeps_the_tags_that_write_its_lines() {
        let text = "{{ if x }}\na: |\n  {{ one }}\nb: |\n  k:\n{{ two }}\n  z: 1\n{{ three }}\nc: |\n    {{ four }}\n  k: 1\n{{ end }}\n";
        let wanted =
            json!([{"a": "{{ one }}\n", "b": "k:\n{{ two }}\nz: 1\n{{ three }}\n", "c": "{{ four }}\nk: 1\n"}]);
        assert_eq!(renderings(text), wanted);
    }
}
