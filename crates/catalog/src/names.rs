//! Closed lists of names that flags take.

use crate::Release;
use crate::table::{Row, Topic};

/// A list of names that differs by release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameList {
    /// What `--enable-admission-plugins` takes.
    AdmissionPlugins,
    /// What `--controllers` takes, older aliases included.
    Controllers,
    /// The `group/version` pairs that the API server can serve; the core group is `v1`.
    ApiVersions,
    /// What `--tls-cipher-suites` takes.
    CipherSuites,
}

/// A member of a [`NameList`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub name: &'static str,
    /// A plugin or controller that is off unless it is named.
    pub off_by_default: bool,
    /// Neither measured nor published for this release, but carried over from a neighbour.
    pub guessed: bool,
}

impl NameList {
    /// The scope of its rows.
    pub const fn scope(self) -> &'static str {
        match self {
            Self::AdmissionPlugins => "admission-plugin",
            Self::Controllers => "controller",
            Self::ApiVersions => "api-version",
            Self::CipherSuites => "cipher-suite",
        }
    }
}

impl Release {
    /// The list's member of this name.
    pub fn name(&self, list: NameList, name: &str) -> Option<Name> {
        self.row(Topic::Names, list.scope(), name).map(|row| Name::of(*self, row))
    }

    /// The list's members, in alphabetical order.
    pub fn names(&self, list: NameList) -> impl Iterator<Item = Name> + use<> {
        let release = *self;
        self.rows(Topic::Names, list.scope()).map(move |row| Name::of(release, row))
    }
}

impl Name {
    fn of(release: Release, row: Row<'static>) -> Self {
        Self { name: row.name, off_by_default: row.has("off"), guessed: release.guesses(row) }
    }
}
