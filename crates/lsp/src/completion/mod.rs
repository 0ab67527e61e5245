//! What could be typed at a position.

use std::ops::Range;

use kubewright_catalog::Minor;

use crate::cursor::{Candidates, Cursor, Usage};
use crate::outline::{Outline, Part, Role};
use crate::vocabulary::{Category, Form, Meaning, Term};

/// Typed at the cursor before the text is read, so that there is a word there even on an empty line.
const PROBE: char = '_';

/// The offers for one position.
#[derive(Default)]
pub(crate) struct Completion {
    /// The text that an offer replaces.
    pub(crate) word: Range<usize>,
    pub(crate) offers: Vec<Offer>,
}

pub(crate) struct Offer {
    pub(crate) term: Term,
    /// The name, with the punctuation that the place needs.
    pub(crate) text: String,
}

pub(crate) fn complete(text: &str, offset: usize, of_project: Option<Minor>) -> Option<Completion> {
    let (before, after) = text.split_at_checked(offset)?;
    let probed = format!("{before}{PROBE}{after}");
    let outline = Outline::new(&probed);
    let cursor = Cursor::at(&outline, offset, of_project)?;
    let mut candidates = cursor.candidates(cursor.release)?;
    let word = candidates.word.clone();
    // Such as in the indentation before a key, or straight after a colon.
    if word.end <= offset || probed.get(word.clone())?.contains([' ', '\t', ':']) {
        return None;
    }
    let taken = taken(cursor.part, &candidates);
    candidates.terms.retain(|term| !taken.contains(&term.name));
    let has_setting = probed.get(word.end..)?.starts_with('=');
    let offer = |term: Term| Offer { text: spell(&term, candidates.usage, cursor.part, has_setting), term };
    let mut offers: Vec<_> = candidates.terms.into_iter().map(offer).collect();
    offers.extend(new_items(&cursor).unwrap_or_default());
    // Helix filters only by what follows the last hyphen.
    let typed = probed.get(word.start..offset)?;
    offers.retain(|offer| has_in_order(offer.term.name, typed));
    Some(Completion { word: word.start..word.end - PROBE.len_utf8(), offers })
}

fn has_in_order(name: &str, typed: &str) -> bool {
    let mut letters = name.chars();
    typed.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

/// The names that are written beside the cursor's, and would be repeats.
fn taken<'o>(part: Part<'o>, candidates: &Candidates) -> Vec<&'o str> {
    let siblings = |part: Part<'o>| part.parent().into_iter().flat_map(Part::children);
    match (candidates.usage, part.parent()) {
        (Usage::Key, _) => siblings(part).filter(|key| key.role() == Role::Key).map(Part::text).collect(),
        (Usage::Member, _) => part.text().split(',').filter_map(|member| member.trim().split('=').next()).collect(),
        (_, Some(item)) if item.role() == Role::Item => {
            siblings(item).flat_map(Part::children).map(Part::text).collect()
        }
        _ => Vec::new(),
    }
}

fn spell(term: &Term, usage: Usage, part: Part<'_>, has_setting: bool) -> String {
    let name = term.name;
    match (usage, term.switch) {
        (Usage::Member, Some(setting)) if !has_setting => format!("{name}={setting}"),
        _ if part.is_quoted() || part.role() == Role::Key => name.to_owned(),
        (Usage::Key, _) if term.category == Category::Section && !part.is_in_brackets() => format!("{name}:"),
        (Usage::Key, _) => format!("{name}: "),
        (Usage::Text, _) if name.parse::<bool>().is_ok() => format!("\"{name}\""),
        _ => name.to_owned(),
    }
}

/// For someone who starts an item without its dash, or a flag without its `name:`.
fn new_items(cursor: &Cursor<'_>) -> Option<Vec<Offer>> {
    let part = Some(cursor.part).filter(|part| part.role() == Role::Word && !part.is_quoted())?;
    let slot = cursor.slot(cursor.release)?;
    let (dash, item) = match slot.form() {
        Form::List(item) if !part.is_in_brackets() => ("- ", item),
        _ if part.parent().is_some_and(|item| item.role() == Role::Item && item.get("name").is_none()) => ("", slot),
        _ => return None,
    };
    let (key, usage, terms) = match (item.meaning, item.form()) {
        (Meaning::Flags(_), _) => ("name: ", Usage::Value, item.get("name")?.values()),
        _ if dash.is_empty() => return None,
        (_, Form::Mapping) => ("", Usage::Key, item.keys()),
        _ => ("", Usage::Value, item.values()),
    };
    let offer = |term: Term| Offer { text: format!("{dash}{key}{}", spell(&term, usage, part, false)), term };
    Some(terms.into_iter().map(offer).collect())
}

#[cfg(test)]
mod tests;
