//! The whole catalogue: the embedded tables, and releases learned on this machine.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use crate::table::{Table, Topic};
use crate::{Basis, Minor, Release, Version};

/// The first line of a learned catalogue. The number changes when older files can no longer be read.
pub const LEARNED_FORMAT: &str = "kubewright-catalog 1";

pub(crate) const EMBEDDED: Tables = [
    Table(include_str!("../data/generated/flags.tsv")),
    Table(include_str!("../data/generated/gates.tsv")),
    Table(include_str!("../data/generated/names.tsv")),
    Table(include_str!("../data/generated/schemas.tsv")),
];

static INSTALLED: OnceLock<Catalog> = OnceLock::new();

/// One table for each [`Topic`], in the order of [`Topic::ALL`].
pub(crate) type Tables = [Table<'static>; Topic::ALL.len()];

/// The facts of every release.
#[derive(Clone, Copy, Debug, Default)]
pub struct Catalog {
    learned: &'static [Learned],
}

#[derive(Clone, Copy, Debug)]
struct Learned {
    minor: Minor,
    tables: Tables,
}

/// Why a stored catalogue cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LearnedError {
    /// Another version of kubewright wrote it, or it is not a catalogue.
    #[error("it does not start with `{LEARNED_FORMAT}`")]
    Format,
    /// It was cut short or edited.
    #[error("its `{0}` part is missing or damaged")]
    Damaged(&'static str),
}

impl Catalog {
    /// The oldest release with facts.
    pub const OLDEST: Minor = Minor(17);
    /// The newest release with embedded facts.
    pub const NEWEST: Minor = Minor(37);
    /// etcd 3.4 to 3.7.
    pub const ETCD_LINES: RangeInclusive<u16> = 4..=7;

    /// The facts that are built into the program.
    pub const fn embedded() -> Self {
        Self { learned: &[] }
    }

    /// The catalogue that the program [installed](Self::install) at start, else the embedded one.
    pub fn current() -> Self {
        INSTALLED.get().copied().unwrap_or_default()
    }

    /// Makes this the [current](Self::current) catalogue. Only the first call has an effect.
    pub fn install(self) {
        INSTALLED.get_or_init(|| self);
    }

    /// Adds a release that `catalog learn` stored. It stays in memory until the program ends.
    pub fn with_learned(self, text: String) -> Result<Self, LearnedError> {
        let (version, tables) = parse_learned(text.leak())?;
        let added = Learned { minor: version.minor(), tables };
        let kept = self.learned.iter().copied().filter(|learned| learned.minor != added.minor);
        let all: Vec<_> = kept.chain([added]).collect();
        Ok(Self { learned: all.leak() })
    }

    /// The facts of one release. One that the catalogue lacks is answered from the nearest: see [`Release::basis`].
    pub fn release(&self, minor: Minor) -> Release {
        let newest_known = self.learned.iter().filter(|learned| learned.minor <= minor).max_by_key(|l| l.minor);
        match newest_known {
            Some(learned) if learned.minor == minor => Release::new(minor, minor, &learned.tables, Basis::Learned),
            Some(learned) if learned.minor >= Self::NEWEST => {
                Release::new(minor, learned.minor, &learned.tables, Basis::Newer)
            }
            _ if minor > Self::NEWEST => Release::new(minor, Self::NEWEST, &EMBEDDED, Basis::Newer),
            _ if minor < Self::OLDEST => Release::new(minor, Self::OLDEST, &EMBEDDED, Basis::Older),
            _ => {
                let measured = EMBEDDED[Topic::Names as usize].scope("measured").any(|row| row.covers(minor));
                Release::new(minor, minor, &EMBEDDED, if measured { Basis::Measured } else { Basis::Inferred })
            }
        }
    }

    /// The releases whose kubeadm may manage a cluster of `minor`: its own, and the next.
    pub fn managers_of(&self, minor: Minor) -> [Release; 2] {
        [minor, Minor(minor.0.saturating_add(1))].map(|minor| self.release(minor))
    }

    /// The exact versions whose binaries gave the embedded facts, oldest first.
    pub fn measured_versions(&self) -> impl Iterator<Item = Version> + use<> {
        EMBEDDED[Topic::Names as usize].scope("measured").filter_map(|row| row.value.parse().ok())
    }

    /// Every release with facts of its own, oldest first.
    pub fn releases(&self) -> impl DoubleEndedIterator<Item = Release> + use<> {
        let catalog = *self;
        let newest = self.learned.iter().map(|learned| learned.minor).fold(Self::NEWEST, Minor::max);
        (Self::OLDEST.0..=newest.0)
            .map(move |minor| catalog.release(Minor(minor)))
            .filter(|release| release.basis() != Basis::Newer)
    }
}

/// The version that a learned catalogue was measured at, and its tables in the order of [`Topic::ALL`].
pub fn parse_learned(text: &str) -> Result<(Version, [Table<'_>; Topic::ALL.len()]), LearnedError> {
    let text = text.strip_prefix(LEARNED_FORMAT).and_then(|rest| rest.strip_prefix('\n'));
    let mut parts = text.ok_or(LearnedError::Format)?.split("\n\n");
    let version = parts.next().and_then(|line| line.parse().ok()).ok_or(LearnedError::Damaged("version"))?;
    let mut tables = [Table::default(); Topic::ALL.len()];
    for (table, topic) in tables.iter_mut().zip(Topic::ALL) {
        let part = parts.next().and_then(|part| part.strip_prefix(topic.name())).map(str::trim_start);
        *table = Table(part.ok_or(LearnedError::Damaged(topic.name()))?);
    }
    if parts.next() != Some("end\n") {
        return Err(LearnedError::Damaged("end"));
    }
    Ok((version, tables))
}
