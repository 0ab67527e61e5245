//! Finds the string literals that a program declares beside known ones, such as the other keys of a map.

use std::collections::BTreeSet;

use super::{Binary, words};

const LENGTHS: std::ops::RangeInclusive<u64> = 3..=80;
/// The keys of a static map are string headers side by side.
const DATA_GAP: u64 = 16;
/// The most code between two entries of a map or flag set that is filled at start.
const CODE_GAP: u64 = 700;

/// A literal and the place that refers to it.
type Reference<'a> = (u64, &'a str);

impl Binary {
    /// The `plausible` literals that sit in a run of which many are `known`. They are leads, to be confirmed.
    pub fn literals_among(&self, known: &BTreeSet<&str>, plausible: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        for (mut references, gap) in [(self.data_references(), DATA_GAP), (self.code_references(), CODE_GAP)] {
            references.retain(|(_, text)| plausible(text));
            for run in references.chunk_by(|a, b| b.0.abs_diff(a.0) <= gap) {
                let familiar = run.iter().filter(|(_, text)| known.contains(text)).count();
                if familiar >= 2 && familiar * 4 >= run.len() {
                    found.extend(run.iter().map(|(_, text)| *text));
                }
            }
        }
        found
    }

    fn literal(&self, address: u64, length: u64) -> Option<&str> {
        LENGTHS.contains(&length).then(|| self.text(address, length))?
    }

    fn data_references(&self) -> Vec<Reference<'_>> {
        let sections =
            self.sections.iter().filter(|section| [".rodata", ".data", ".data.rel.ro"].contains(&&*section.name));
        let headers = sections.flat_map(|section| {
            let bytes = self.contents(section);
            (section.address..u64::MAX).step_by(8).zip(words(bytes).zip(words(bytes).skip(1)))
        });
        headers.filter_map(|(place, (address, length))| Some((place, self.literal(address, length)?))).collect()
    }

    /// x86-64 loads a literal's address with `LEA reg, [rip+offset]`, and its length right after.
    fn code_references(&self) -> Vec<Reference<'_>> {
        let Some(section) = self.section(".text") else { return Vec::new() };
        let reference = |(place, code): (u64, &[u8])| {
            let &[0x48 | 0x4c, 0x8d, register, a, b, c, d, ref next @ ..] = code else { return None };
            let length = match *next {
                _ if register & 0xc7 != 0x05 => return None,
                // In a register, since Go 1.17.
                [0xb8..=0xbf, length, 0, 0, 0, ..] | [0x41, 0xb8..=0xbf, length, 0, 0, 0, ..] => length,
                // On the stack, before.
                [0x48, 0x89, _, 0x24, _, 0x48, 0xc7, 0x44, 0x24, _, length, 0, 0, 0] => length,
                _ => return None,
            };
            let address = place.checked_add(7)?.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into())?;
            Some((place, self.literal(address, length.into())?))
        };
        (section.address..u64::MAX).zip(self.contents(section).windows(21)).filter_map(reference).collect()
    }
}
