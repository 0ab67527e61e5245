//! Command-line flags.

use crate::table::{Row, Topic};
use crate::{Component, PathUse, Release};

/// A flag that a component accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag {
    /// Without dashes.
    pub name: &'static str,
    pub value_type: FlagType,
    /// How the value names files, if it does.
    pub path: Option<PathUse>,
    /// The component warns of it, and a later release will drop it.
    pub deprecated: bool,
    /// Neither measured nor published for this release, but carried over from a neighbour.
    pub guessed: bool,
}

/// A boolean as Go's flag parser reads it.
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// How a component parses a flag's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagType {
    Bool,
    Int {
        bits: u8,
    },
    Uint {
        bits: u8,
    },
    Float,
    Duration,
    Ip,
    String,
    /// Values from every occurrence of the flag add up.
    List,
    /// `key=value` pairs, separated by commas.
    Map,
    /// A syntax of the flag's own, or one that was not measured.
    Other,
}

impl Release {
    /// The component's flag of this name, given without dashes. For etcd it is that of the release's default etcd.
    pub fn flag(&self, component: Component, name: &str) -> Option<Flag> {
        self.row(Topic::Flags, component.name(), name).map(|row| Flag::of(*self, component, row))
    }

    /// Every flag of the component, in alphabetical order.
    pub fn flags(&self, component: Component) -> impl Iterator<Item = Flag> + use<> {
        let release = *self;
        self.rows(Topic::Flags, component.name()).map(move |row| Flag::of(release, component, row))
    }
}

impl Flag {
    fn of(release: Release, component: Component, row: Row<'static>) -> Self {
        Self {
            name: row.name,
            value_type: FlagType::parse(row.first_word()),
            path: component.path_use(row.name),
            deprecated: row.has("deprecated"),
            guessed: release.guesses(row),
        }
    }
}

impl FlagType {
    fn parse(word: &str) -> Self {
        let bits = |prefix| word.strip_prefix(prefix).and_then(|bits: &str| bits.parse().ok());
        match (word, bits("int"), bits("uint")) {
            (_, Some(bits), _) => Self::Int { bits },
            (_, _, Some(bits)) => Self::Uint { bits },
            ("bool", ..) => Self::Bool,
            ("float", ..) => Self::Float,
            ("duration", ..) => Self::Duration,
            ("ip", ..) => Self::Ip,
            ("string", ..) => Self::String,
            ("list", ..) => Self::List,
            ("map", ..) => Self::Map,
            _ => Self::Other,
        }
    }
}
