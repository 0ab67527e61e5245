//! The values that mutations are made of. They know a value's type, and nothing of any rule.
//!
//! Numbers stay small enough to be a count of workers, and every address is loopback or the sandbox's own.

use super::super::dice::Dice;

const WORDS: [&str; 20] = [
    "", "", "abc", "Abc", "a b", "a_b", "a.b", "a/b", "a=b", "a:b", "a,b", "*", "-", "(", "true", "none", "100Mi",
    "50%", "1.33", "v1",
];
const ADDRESSES: [&str; 6] = ["127.0.0.1", "0.0.0.0", "::", "::1", "192.0.2.11", "2001:db8::11"];
const ENDPOINTS: [&str; 7] = [
    "localhost",
    "127.0.0.1:1",
    "[::1]:1",
    "http://127.0.0.1:1",
    "https://127.0.0.1:1",
    "https://localhost/a?b",
    "unix:///lab-files/a.sock",
];
const FILES: [&str; 10] = [
    "missing",
    "missing/below",
    "folder",
    "empty",
    "text",
    "ca.pem",
    "cert.pem",
    "key.pem",
    "tokens.csv",
    "webhook.conf",
];

pub(super) fn integer(dice: &mut Dice) -> i64 {
    let digits = dice.pick(&[10, 100, 1000, 70_000]);
    let any = dice.below(digits) as i64;
    dice.pick(&[0, 0, -1, -any, 1, any, any, any, 101, 65_536])
}

pub(super) fn fraction(dice: &mut Dice) -> f64 {
    integer(dice) as f64 / dice.pick(&[1.0, 100.0])
}

pub(super) fn duration(dice: &mut Dice) -> String {
    let any = dice.below(100) as i64;
    format!("{}{}", dice.pick(&[0, -any, 1, any, any]), dice.pick(&["ms", "s", "s", "m", "h"]))
}

pub(super) fn address(dice: &mut Dice) -> String {
    dice.pick(&ADDRESSES).into()
}

pub(super) fn path(dice: &mut Dice) -> String {
    format!("{}/{}", super::super::setting::FILES, dice.pick(&FILES))
}

/// Text of any form.
pub(super) fn text(dice: &mut Dice) -> String {
    match dice.below(12) {
        0 => integer(dice).to_string(),
        1 => duration(dice),
        2 => address(dice),
        3 if dice.chance(70) => format!("198.18.0.0/{}", 8 + dice.below(26)),
        3 => format!("fd00::/{}", 40 + dice.below(90)),
        4 | 5 => dice.pick(&ENDPOINTS).into(),
        6 => path(dice),
        _ => dice.pick(&WORDS).into(),
    }
}

/// Text for a place that is known to take the `valid` values: one of them, one with a slip in it, or any.
pub(super) fn text_like(dice: &mut Dice, valid: &[String]) -> String {
    if valid.is_empty() || dice.chance(35) {
        return if valid.iter().any(|value| value.starts_with('/')) { path(dice) } else { text(dice) };
    }
    let value = dice.pick(valid);
    if dice.chance(15) { value } else { slip(dice, &value) }
}

/// `value`, with one slip of the kind that people make.
pub(super) fn slip(dice: &mut Dice, value: &str) -> String {
    const SEPARATORS: [char; 6] = [',', '=', ':', '/', '<', '#'];
    let mut pieces = Vec::from_iter(value.split_inclusive(SEPARATORS).map(str::to_owned));
    let letters = Vec::from_iter(value.match_indices(char::is_alphabetic).map(|(at, _)| at));
    let at = dice.below(pieces.len().max(1));
    match dice.below(10) {
        0 => value.to_uppercase(),
        1 => value.to_lowercase() + dice.pick(&["", "s"]),
        2 if !letters.is_empty() => {
            let mut shorter = value.to_owned();
            shorter.remove(dice.pick(&letters));
            shorter
        }
        3 => format!("{value},{value}"),
        4 => format!("{value}{}", dice.pick(&[" ", ",", "/", "."])),
        5 => value.replacen(SEPARATORS, dice.pick(&[", ", ";", "=", ":"]), 1),
        6 if pieces.len() > 1 => {
            pieces.remove(at);
            pieces.concat()
        }
        choice if !pieces.is_empty() => {
            let separator = pieces[at].matches(SEPARATORS).collect::<String>();
            let new = if choice == 7 { integer(dice).to_string() } else { dice.pick(&WORDS).into() };
            pieces[at] = new + &separator;
            pieces.concat()
        }
        _ => text(dice),
    }
}
