//! Makes a user's text safe to show. Each character becomes exactly one other, so columns still hold.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Secrets that are known by their shape. The last group that matches is the part to hide.
const BY_SHAPE: &str = concat!(
    r"\b[a-z0-9]{6}\.([a-z0-9]{16})\b",
    r"|://[^/\s:@]*:([^/\s@]+)@",
    r"|sha256:[0-9a-fA-F]+|\b([0-9a-fA-F]{64})\b",
    r"|([A-Za-z0-9+/]{22,}={1,2})(?:[^A-Za-z0-9=]|$)",
);

/// A key, flag or variable whose name ends like that of a secret, and what follows it.
const BY_NAME: &str = concat!(
    r#"(?i)(?:token|token[-_]?bod\w*|passw(?:or)?d|passphrase|secret|credentials?|(?:certificate|private|secret|access|api)[-_]?key"#,
    r#"|key-data|key-?data|secret_?id)["']?\s*(?:,\s*["']?value["']?\s*)?[:=]\s*([^\s{\[].*)"#,
);

static PATTERNS: LazyLock<[Option<Regex>; 2]> =
    LazyLock::new(|| [BY_SHAPE, BY_NAME].map(|pattern| Regex::new(pattern).ok()));

/// A message with its control characters and the secrets that it may quote hidden.
pub fn message(text: &str) -> String {
    hide(text, secrets(&PATTERNS[0], text).collect())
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

/// A line of a file. `above` is the line before it, which may say what a `value:` is.
pub fn line(text: &str, above: &str) -> String {
    let mut hidden: Vec<_> = PATTERNS.iter().flat_map(|pattern| secrets(pattern, text)).collect();
    let start = text.len() - text.trim_start().len();
    let name = above.trim().trim_end_matches(['|', '>', '-', ' ', ':', '"', '\'', ',']);
    let names_secret = || secrets(&PATTERNS[1], &format!("{name}: x")).any(|secret| secret.start > name.len());
    let has_key = text.contains(": ") || text.trim_end().ends_with(':');
    if let Some((key, _)) = text.split_once(':').filter(|(key, _)| key.trim_matches([' ', '"']) == "value") {
        hidden.extend(names_secret().then_some(key.len() + 1..text.len()));
    } else if !has_key && names_secret() || is_key_material(text.trim()) {
        hidden.push(start..text.len());
    }
    hide(text, hidden)
}

/// A line of a PEM block.
fn is_key_material(text: &str) -> bool {
    text.len() >= 60 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

fn secrets<'a>(pattern: &'a Option<Regex>, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    let matches = pattern.iter().flat_map(move |pattern| pattern.captures_iter(text));
    matches.filter_map(|groups| Some(groups.iter().skip(1).flatten().last()?.range()))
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
    fn secrets_are_hidden_by_name_and_by_shape() {
        let key = "ab".repeat(32);
        let cases = [
            ("- token: hunter2", ""),
            ("{tlsBootstrapToken: hunter2}", ""),
            ("  certificateKey: 'hunter2'", ""),
            ("- {name: DB_PASSWORD, value: hunter2}", ""),
            ("  value: hunter2", "- name: AWS_SECRET_ACCESS_KEY"),
            ("    hunter2", "  secret: |"),
            ("value: https://me:hunter2@proxy", ""),
            ("tokn: abcdef.hunter2hunter2hu", ""),
            ("secrt: hunter2hunter2hunter2A==", ""),
            (&format!("key: {key}"), ""),
        ];
        for (text, above) in cases {
            let shown = line(text, above);
            assert!(!shown.contains("hunter2") && !shown.contains(&key), "{shown}");
            assert_eq!(shown.len(), text.len());
        }
    }

    #[test]
    fn a_paragraph_keeps_its_lines_and_loses_its_secrets() {
        let text = "cannot ask etcd at https://me:hunter2@etcd\n\tfor abcdef.0123456789abcdef";
        assert_eq!(paragraph(text), "cannot ask etcd at https://me:*******@etcd\n\tfor abcdef.****************");
    }

    #[test]
    fn paths_and_hashes_are_shown_and_controls_are_not() {
        for text in ["token-auth-file: /etc/kubernetes/tokens.csv", &format!("- sha256:{}", "ab".repeat(32))] {
            assert_eq!(line(text, "  bootstrapToken:x"), text);
        }
        assert_eq!(line("    apiServerEndpoint: a:1", "  bootstrapToken:"), "    apiServerEndpoint: a:1");
        assert_eq!(message("a\x1b[2J\n\u{9b}"), "a␛[2J␊\u{fffd}");
    }
}
