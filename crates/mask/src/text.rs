//! Secrets in text that has no structure to go by.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::words;

/// A bootstrap token, a certificate key, base64, and a bearer token. The group that matches is the part to hide.
const SHAPES: &str = concat!(
    r"\b[a-z0-9]{6}\.([a-z0-9]{16})\b",
    r"|sha256:[0-9a-fA-F]+|\b([0-9a-fA-F]{64})\b",
    r"|([A-Za-z0-9+/]{22,}={1,2})(?:[^A-Za-z0-9=]|$)",
    r"|\bBearer +([A-Za-z0-9._~+/=-]{6,})",
);
/// Far more than any real name, and what keeps the search linear.
const LONGEST_NAME: usize = 120;
const QUOTES: [char; 3] = ['"', '\'', '`'];

static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(SHAPES).ok());

/// The secrets in a sentence, which may quote a URL, a flag or a component's log.
pub fn in_message(text: &str) -> Vec<Range<usize>> {
    let assigned = text.match_indices('=').filter_map(|(at, _)| {
        let (name, value) = (name_before(text, at), word_at(text, at + 1));
        words::is_secret(name, &text[value.clone()]).then_some(value)
    });
    by_shape(text).chain(assigned).collect()
}

/// The secrets in a file's text or in a command. Nothing says where a value ends, so the rest of its line goes.
pub(crate) fn in_code(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::from_iter(by_shape(text)), 0);
    for line in text.split_inclusive(['\n', '\r']) {
        let content = line.trim_end();
        let first = [named_value(content), in_comment(content), key_material(content)].into_iter().flatten().min();
        found.extend(first.filter(|at| *at < content.len()).map(|at| start + at..start + content.len()));
        start += line.len();
    }
    found
}

/// `text` with `mask` in the place of each run of `secrets`.
pub(crate) fn replaced(text: &str, mut secrets: Vec<Range<usize>>, mask: &str) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start > done || shown.is_empty() {
            shown.extend([&text[done..secret.start], mask]);
        }
        done = done.max(secret.end);
    }
    shown + &text[done..]
}

/// The names in a line.
pub(crate) fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c| !is_in_name(c)).filter(|name| !name.is_empty())
}

fn by_shape(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Most texts have no run of characters long enough, and are spared the pattern.
    let is_worth_it = text.contains("Bearer") || text.split([' ', '-', '.', ':']).any(|run| run.len() >= 16);
    let matches = is_worth_it.then(|| SHAPE.as_ref()).flatten().into_iter().flat_map(|shape| shape.captures_iter(text));
    matches.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range())).chain(logins(text))
}

/// What stands before the `@` of a URL. A password may hold any character, and a token may stand as the user.
fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let url = text[start..].split("://").next()?.split(char::is_whitespace).next()?;
        let (login, host) = url.rsplit_once('@')?;
        (!host.starts_with("sha256:")).then_some(start..start + login.len())
    })
}

/// Where the first secret value of `name: value`, `name=value` or `--name value` starts.
fn named_value(line: &str) -> Option<usize> {
    line.match_indices([':', '=', ' ']).find_map(|(at, separator)| {
        let (before, after) = (&line[..at], &line[at + 1..]);
        let name = name_before(line, at);
        let gives_value = match separator {
            // An image's tag is no value.
            ":" => after.starts_with(char::is_whitespace) || before.ends_with(QUOTES),
            " " => name.starts_with("--") && before.ends_with(name) && !after.trim_start().starts_with(['-', '=']),
            _ => true,
        };
        if !gives_value || !words::is_telling(name) {
            return None;
        }
        let value = after.trim_start();
        let start = line.len() - value.len();
        let opens_more = value.starts_with(['{', '[']) || value.trim_matches(['|', '>', '-', '+']).is_empty();
        let is_secret = words::is_secret(name, &line[word_at(line, start)]);
        (is_secret && !opens_more && !words::is_placeholder(value.trim_matches(QUOTES))).then_some(start)
    })
}

/// What a comment says after a word such as "password".
fn in_comment(line: &str) -> Option<usize> {
    let start = if line.starts_with('#') { 0 } else { line.find(" #")? };
    let comment = line[start..].to_ascii_lowercase();
    let word = words::TELLING.iter().filter_map(|word| comment.find(word)).min()?;
    Some(start + word + comment[word..].find(' ')? + 1)
}

/// A line of a PEM block.
fn key_material(line: &str) -> Option<usize> {
    let text = line.trim_start();
    let is_base64 = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    (text.len() >= 60 && is_base64).then_some(line.len() - text.len())
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

fn name_before(text: &str, at: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST_NAME))..at];
    before.trim_end().trim_end_matches(QUOTES).rsplit(|c| !is_in_name(c)).next().unwrap_or_default()
}

/// The word that starts at `start`, or what the quotes there hold.
fn word_at(text: &str, start: usize) -> Range<usize> {
    let rest = &text[start..text.floor_char_boundary(start + 4096)];
    if let Some(quote) = rest.chars().next().filter(|first| QUOTES.contains(first)) {
        return start + 1..start + 1 + rest[1..].find(quote).unwrap_or(rest.len() - 1);
    }
    let word = rest.split(|c: char| c.is_whitespace() || c == ',' || QUOTES.contains(&c)).next().unwrap_or_default();
    let word = if words::is_placeholder(word) { word } else { word.trim_end_matches(['}', ']']) };
    start..start + word.len()
}
