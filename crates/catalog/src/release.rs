//! The handle through which one release's facts are asked for.

use crate::Minor;
use crate::catalog::Tables;
use crate::table::{Row, Table, Topic};

/// The facts of one release. The accessors are beside the types that they return.
#[derive(Clone, Copy)]
pub struct Release {
    minor: Minor,
    answered_from: Minor,
    tables: &'static Tables,
    basis: Basis,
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
        Self { minor, answered_from, tables, basis }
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

    pub(crate) fn row(&self, topic: Topic, scope: &str, name: &str) -> Option<Row<'static>> {
        self.table(topic).named(scope, name).find(|row| row.covers(self.answered_from))
    }

    pub(crate) fn rows<'a>(&self, topic: Topic, scope: &'a str) -> impl Iterator<Item = Row<'static>> + use<'a> {
        let minor = self.answered_from;
        self.table(topic).scope(scope).filter(move |row| row.covers(minor))
    }
}

impl std::fmt::Debug for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Release({}, {:?})", self.minor, self.basis)
    }
}
