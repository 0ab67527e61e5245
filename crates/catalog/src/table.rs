//! The stored form of facts, shared by the catalogue and its generator.
//!
//! A table is lines of `scope TAB name TAB releases TAB value`, sorted by scope and name. `releases` is a comma
//! list of minors and ranges, such as `17-25,26-28?,35-`: `?` marks a guess, and an open range has no known end.

use crate::Minor;

/// A kind of fact. Each has a table of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// Component, flag → type and marks.
    Flags,
    /// `kubernetes` or `kubeadm`, gate → stage, default and marks.
    Gates,
    /// List, member → marks.
    Names,
    /// Struct or apiVersion, field or kind → type and marks.
    Schemas,
}

impl Topic {
    /// Every topic.
    pub const ALL: [Self; 4] = [Self::Flags, Self::Gates, Self::Names, Self::Schemas];

    /// The stem of its file, and its heading in a learned catalogue.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Flags => "flags",
            Self::Gates => "gates",
            Self::Names => "names",
            Self::Schemas => "schemas",
        }
    }
}

/// Sorted rows, searched without being parsed first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Table<'a>(pub &'a str);

/// One fact and the releases where it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub scope: &'a str,
    pub name: &'a str,
    pub releases: &'a str,
    pub value: &'a str,
}

/// How sure a row is of one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Carried over from a neighbouring release.
    Guessed,
    /// Measured, or published by upstream.
    Stated,
}

impl<'a> Table<'a> {
    /// Every row.
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        self.0.lines().map(Row::parse)
    }

    /// The rows of one scope.
    pub fn scope(self, scope: &str) -> impl Iterator<Item = Row<'a>> {
        self.starting_at(scope, "").rows().take_while(move |row| row.scope == scope)
    }

    /// The rows of one name: one for each value that it has had.
    pub fn named(self, scope: &str, name: &str) -> impl Iterator<Item = Row<'a>> {
        self.starting_at(scope, name).rows().take_while(move |row| row.scope == scope && row.name == name)
    }

    /// The rest of the table from the first row that does not sort before the key.
    fn starting_at(self, scope: &str, name: &str) -> Self {
        let bytes = self.0.as_bytes();
        let (mut low, mut high) = (0, bytes.len());
        while low < high {
            let middle = low.midpoint(high);
            let start = bytes[low..middle].iter().rposition(|&byte| byte == b'\n').map_or(low, |at| low + at + 1);
            let mut columns = bytes[start..].split(|&byte| byte == b'\t' || byte == b'\n');
            let by_scope = columns.next().unwrap_or_default().cmp(scope.as_bytes());
            if by_scope.then_with(|| columns.next().unwrap_or_default().cmp(name.as_bytes())).is_lt() {
                low = bytes[middle..].iter().position(|&byte| byte == b'\n').map_or(bytes.len(), |at| middle + at + 1);
            } else {
                high = start;
            }
        }
        Self(self.0.get(low..).unwrap_or_default())
    }
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Self {
        let mut columns = line.splitn(4, '\t');
        let mut next = || columns.next().unwrap_or_default();
        Self { scope: next(), name: next(), releases: next(), value: next() }
    }

    /// Whether the fact holds at `minor`, and how sure that is.
    pub fn evidence(&self, minor: Minor) -> Option<Evidence> {
        self.releases.split(',').find_map(|range| {
            let (range, evidence) = match range.strip_suffix('?') {
                Some(range) => (range, Evidence::Guessed),
                None => (range, Evidence::Stated),
            };
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let last = if last.is_empty() { u16::MAX } else { last.parse().ok()? };
            (first.parse().ok()?..=last).contains(&minor.0).then_some(evidence)
        })
    }

    /// Whether the fact holds at `minor`, surely or not.
    pub fn covers(&self, minor: Minor) -> bool {
        self.evidence(minor).is_some()
    }

    /// The value's first word. The others are its marks.
    pub fn first_word(&self) -> &'a str {
        self.value.split(' ').next().unwrap_or_default()
    }

    /// Whether the value has the word `mark`.
    pub fn has(&self, mark: &str) -> bool {
        self.value.split(' ').any(|word| word == mark)
    }

    /// What follows `key=` in the value.
    pub fn setting(&self, key: &str) -> Option<&'a str> {
        self.value.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: Table = Table("a\tx\t1\tone\na\txy\t2-4,6?\ttwo k=v\na\txy\t7-\tthree\na-b\té\t1\t\nb\tx\t1\tlast");

    #[test]
    fn every_row_is_found_by_its_key_and_no_other() {
        for row in TABLE.rows() {
            assert!(TABLE.named(row.scope, row.name).any(|found| found == row), "{row:?}");
        }
        assert_eq!(TABLE.scope("a").count(), 3);
        for (scope, name) in [("", ""), ("a", "w"), ("a", "xz"), ("c", "x")] {
            assert_eq!(TABLE.named(scope, name).count(), 0);
        }
    }

    #[test]
    fn ranges_are_closed_open_or_guessed() {
        let rows: Vec<_> = TABLE.named("a", "xy").collect();
        let seen = [1, 2, 4, 5, 6].map(|minor| rows[0].evidence(Minor(minor)));
        assert_eq!(seen, [None, Some(Evidence::Stated), Some(Evidence::Stated), None, Some(Evidence::Guessed)]);
        assert!(rows[1].covers(Minor(99)));
        assert_eq!(rows[0].setting("k"), Some("v"));
    }
}
