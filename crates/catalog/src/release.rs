//! The handle through which one release's facts are asked for.

use crate::catalog::{EMBEDDED, Tables};
use crate::table::{Evidence, Row, Table, Topic};
use crate::{Catalog, Component, Minor};

/// The facts of one release. The accessors are beside the types that they return.
#[derive(Clone, Copy)]
pub struct Release {
    minor: Minor,
    answered_from: Minor,
    tables: &'static Tables,
    basis: Basis,
    /// Another etcd than the default one.
    etcd_line: Option<u16>,
}

/// Where a release's facts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Its real binaries, when the catalogue was generated.
    Measured,
    /// Its real binaries, by `catalog learn`.
    Learned,
    /// Its neighbours and upstream's published lists.
    Inferred,
    /// It is newer than the catalogue, and the newest release stands in.
    Newer,
    /// It is older than the catalogue, and the oldest release stands in.
    Older,
}

impl Release {
    pub(crate) fn new(minor: Minor, answered_from: Minor, tables: &'static Tables, basis: Basis) -> Self {
        Self { minor, answered_from, tables, basis, etcd_line: None }
    }

    /// The release that was asked for.
    pub fn minor(&self) -> Minor {
        self.minor
    }

    /// The release whose facts are given: another one only if this one is outside the catalogue.
    pub fn answered_from(&self) -> Minor {
        self.answered_from
    }

    /// Where the facts come from.
    pub fn basis(&self) -> Basis {
        self.basis
    }

    /// Whether real binaries gave the facts, so that what is absent from them does not exist.
    pub fn is_measured(&self) -> bool {
        matches!(self.basis, Basis::Measured | Basis::Learned)
    }

    /// The version of the binaries that gave the facts.
    pub fn measured_version(&self) -> Option<crate::Version> {
        self.row(Topic::Names, "measured", "kubernetes").filter(|_| self.is_measured())?.value.parse().ok()
    }

    pub(crate) fn table(&self, topic: Topic) -> Table<'static> {
        self.tables[topic as usize]
    }

    /// The etcd whose flags and gates are given: 5 for etcd 3.5.
    pub fn etcd_line(&self) -> u16 {
        self.etcd_line.or_else(|| etcd_line_of(self.default_tag("etcd")?)).unwrap_or_default()
    }

    /// This release with the etcd of an image tag such as `3.5.16-0`, if the catalogue has that etcd.
    pub fn with_etcd(self, tag: &str) -> Option<Self> {
        let line = etcd_line_of(tag).filter(|line| Catalog::ETCD_LINES.contains(line))?;
        Some(Self { etcd_line: Some(line), ..self })
    }

    pub(crate) fn row(&self, topic: Topic, scope: &str, name: &str) -> Option<Row<'static>> {
        let (table, minor) = self.source(topic, scope);
        table.named(scope, name).find(|row| row.covers(minor))
    }

    pub(crate) fn rows<'a>(&self, topic: Topic, scope: &'a str) -> impl Iterator<Item = Row<'static>> + use<'a> {
        let (table, minor) = self.source(topic, scope);
        table.scope(scope).filter(move |row| row.covers(minor))
    }

    /// Whether one of this release's rows was only carried over from a neighbour.
    pub(crate) fn guesses(&self, row: Row<'_>) -> bool {
        row.evidence(self.source(Topic::Flags, row.scope).1) == Some(Evidence::Guessed)
    }

    /// etcd's rows count its own versions, and are never learned.
    fn source(&self, topic: Topic, scope: &str) -> (Table<'static>, Minor) {
        if scope == Component::Etcd.name() {
            (EMBEDDED[topic as usize], Minor(self.etcd_line()))
        } else {
            (self.table(topic), self.answered_from)
        }
    }
}

fn etcd_line_of(tag: &str) -> Option<u16> {
    tag.trim_start_matches('v').strip_prefix("3.")?.split('.').next()?.parse().ok()
}

impl std::fmt::Debug for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Release({}, {:?})", self.minor, self.basis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn etcd_is_the_default_one_unless_a_tag_names_another() {
        let has_gates = |release: Release| release.flag(Component::Etcd, "feature-gates").is_some();
        let release = |minor| Catalog::embedded().release(Minor(minor));
        assert!(has_gates(release(34)) && !has_gates(release(33)));
        assert!(release(33).flag(Component::Etcd, "enable-v2").is_some());
        assert_eq!(release(34).with_etcd("3.5.16-0").map(has_gates), Some(false));
        assert!(release(34).with_etcd("3.3.10").is_none() && release(34).with_etcd("latest").is_none());
    }
}
