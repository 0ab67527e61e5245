//! Characters that look like YAML's own and are not: what a web page or a word processor leaves in pasted text.

use kubewright_finding::{Edit, Finding, LINE_BREAKS, Span};
use kubewright_yaml::{Node, Value};

use crate::rules::dropped::lookalike_character::RULE;

/// Fields that hold prose, scripts or whole files.
const FREE_TEXT: [&str; 6] =
    ["description", "content", "metadata", "preKubeadmCommands", "postKubeadmCommands", "users"];

/// What a character is called, and what was meant.
fn lookalike(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{a0}' | '\u{202f}' => ("a non-breaking space", " "),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a typographic space", " "),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => ("a zero-width space", ""),
        '“' | '”' | '„' => ("a smart quote", "\""),
        '‘' | '’' => ("a smart quote", "'"),
        '•' | '◦' | '▪' | '●' | '‣' | '·' => ("a bullet", "-"),
        '\u{2010}'..='\u{2014}' | '\u{2212}' => ("a typographic dash", "-"),
        '：' => ("a full-width colon", ":"),
        '，' => ("a full-width comma", ","),
        _ => return None,
    })
}

fn name(character: char) -> Option<String> {
    lookalike(character).map(|(name, _)| format!("{name} (U+{:04X})", u32::from(character)))
}

/// Names the character behind a syntax error, if its line or the one before holds a likely one.
pub(super) fn blame(finding: Finding) -> Finding {
    let (source, line) = (finding.span.source().clone(), finding.span.line());
    if source.text().get(source.line_range(line)).is_some_and(|text| text.trim_start().starts_with("```")) {
        let message = "this is not valid YAML: the line is a Markdown fence".to_owned();
        return Finding { message, ..finding }.help("delete the lines of backticks");
    }
    let culprit = [line, line - 1].into_iter().find_map(|line| {
        let range = source.line_range(line);
        let code = source.text().get(range.clone())?.split('#').next()?;
        let indent = code.len() - code.trim_start().len();
        code.char_indices().find_map(|(at, character)| {
            let is_tab = character == '\t' && at < indent;
            let name = if is_tab { Some("a tab (U+0009)".to_owned()) } else { name(character) };
            Some((name?, source.span(range.start + at..range.start + at + 1)))
        })
    });
    let Some((name, span)) = culprit else { return finding };
    let message = format!("this is not valid YAML: the line holds {name}");
    Finding { span, message, ..finding }
        .help("retype it: YAML indents with plain spaces and knows only plain quotes and `-`")
}

/// Reports each key or value under `node` that holds a lookalike.
pub(super) fn find(node: &Node, findings: &mut Vec<Finding>) {
    match &node.value {
        Value::String(text) => findings.extend(in_scalar(text, &node.span, false)),
        Value::List(items) => items.iter().for_each(|item| find(item, findings)),
        Value::Map(entries) => {
            for entry in entries.iter().filter(|entry| !FREE_TEXT.contains(&entry.key.as_str())) {
                findings.extend(in_scalar(&entry.key, &entry.key_span, true));
                find(&entry.value, findings);
            }
        }
        _ => {}
    }
}

fn in_scalar(text: &str, span: &Span, is_key: bool) -> Option<Finding> {
    let name = text.chars().find_map(name)?;
    let written = span.text();
    let is_odd = |character| lookalike(character).is_some();
    // In the middle of a value, or inside real quotes, it may be meant.
    let is_structure = is_key || written.starts_with(is_odd) || written.ends_with(is_odd);
    let what = if is_key { "key" } else { "value" };
    let finding = Finding::warning(RULE.name, span.clone(), format!("this {what} holds {name}"))
        .label(format!("to YAML it is one more letter of the {what}"));
    if !is_structure {
        return Some(finding.help("retype it, unless it is meant"));
    }
    let plain =
        |character: char| lookalike(character).map_or_else(|| character.to_string(), |(_, meant)| meant.to_owned());
    let repair = Edit { span: span.clone(), replacement: written.chars().map(plain).collect() };
    let is_alone = written == text || written.contains(LINE_BREAKS);
    let finding = Finding { severity: kubewright_finding::Severity::Error, ..finding };
    Some(finding.help("retype it as the plain character (`--fix` does)").fix(is_alone.then_some(repair)))
}
