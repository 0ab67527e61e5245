//! Makes a user's text safe to show. Each character becomes exactly one other, so columns still hold.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use kubewright_finding::{Finding, Source, Span};
use kubewright_mask::FileSecrets;

/// Findings come file by file, and point into few others.
const FILES_REMEMBERED: usize = 8;

/// A message with its control characters and the secrets that it may quote hidden.
pub fn message(text: &str) -> String {
    hide(text, kubewright_mask::in_message(text))
}

/// A finding whose words quote no secret from the lines that it points at.
pub fn finding(finding: &Finding) -> Finding {
    let places: Vec<_> =
        std::iter::once(&finding.span).chain(finding.related.iter().map(|other| &other.span)).collect();
    let mut shown = finding.clone();
    let related = shown.related.iter_mut().map(|other| &mut other.message);
    for text in related.chain([&mut shown.message]).chain(&mut shown.label).chain(&mut shown.help) {
        let quoted = |span: &&Span| with_secrets(span.source(), |secrets| secrets.quoted_in(text, span));
        *text = hide(text, places.iter().flat_map(quoted).collect());
    }
    shown
}

/// [`message`], for text of several lines. What goes to standard error may quote a component's log or a URL.
pub fn paragraph(text: &str) -> String {
    text.lines().map(message).collect::<Vec<_>>().join("\n")
}

/// Text from a config or a log, which must not be able to steer the terminal. Secrets stay: some commands print them.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && !matches!(c, '\n' | '\t') { '\u{fffd}' } else { c }).collect()
}

/// A file's name, with its control characters made visible.
pub fn controls(text: &str) -> String {
    hide(text, Vec::new())
}

/// A line of a file, without its end. Lines are counted from 1.
pub fn line(source: &Arc<Source>, number: usize) -> String {
    let text = source.text().get(source.line_range(number)).unwrap_or_default().trim_end_matches(['\r', '\n']);
    hide(text, with_secrets(source, |secrets| secrets.in_line(number)))
}

/// The whole text of a file.
pub fn file(text: &str) -> String {
    let source = Source::new("", text);
    (1..=kubewright_finding::split_lines(text).count()).map(|number| line(&source, number) + "\n").collect()
}

fn with_secrets<T>(source: &Arc<Source>, ask: impl FnOnce(&FileSecrets) -> T) -> T {
    thread_local!(static RECENT: RefCell<Vec<FileSecrets>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|secrets| secrets.is_of(source));
        let secrets = known.map_or_else(|| FileSecrets::of(source), |at| recent.remove(at));
        let answer = ask(&secrets);
        recent.truncate(FILES_REMEMBERED - 1);
        recent.insert(0, secrets);
        answer
    })
}

fn hide(text: &str, hidden: Vec<Range<usize>>) -> String {
    let shown = |(at, character): (usize, char)| match character {
        ' ' | '\t' => character,
        _ if hidden.iter().any(|range| range.contains(&at)) => '*',
        // Unicode has a picture for each C0 control.
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.char_indices().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_columns_and_loses_its_secrets() {
        assert_eq!(file("a:\r\n- {value: é2, name: API_TOKEN}"), "a:\n- {value: **, name: API_TOKEN}\n");
    }

    #[test]
    fn a_finding_does_not_quote_what_its_line_hides() {
        let source = Source::new("", "- {value: hunter2, name: client-secret}");
        let shown = finding(&Finding::error("rule", source.span(10..17), "`hunter2` is bad").help("quote hunter2"));
        assert_eq!((shown.message.as_str(), shown.help.as_deref()), ("`*******` is bad", Some("quote *******")));
    }

    #[test]
    fn a_paragraph_keeps_its_lines_and_loses_its_secrets_and_controls() {
        let text = "cannot ask etcd at https://me:hunter2@etcd\n\tfor abcdef.0123456789abcdef";
        assert_eq!(paragraph(text), "cannot ask etcd at https://**********@etcd\n\tfor abcdef.****************");
        assert_eq!(message("a\x1b[2J\n\u{9b}"), "a␛[2J␊\u{fffd}");
    }
}
