//! Why a release lacks a name.

use crate::{Catalog, Component, Release};

/// What the other releases say about a name that this one lacks.
#[derive(Debug)]
pub enum Absence {
    /// `when` reads "in 1.33", or "between 1.26 and 1.29". `last` is the last release known to have had it.
    Removed {
        when: String,
        last: Release,
    },
    Added {
        when: String,
    },
    /// No release has it. That is `certain` only for one that was measured.
    Unknown {
        certain: bool,
    },
}

impl Absence {
    /// `find` gives `Some(guessed)` for a release that has the name.
    pub fn of(release: Release, component: Component, find: impl Fn(Release) -> Option<bool>) -> Self {
        let is_etcd = component == Component::Etcd;
        let number = |other: Release| if is_etcd { other.etcd_line() } else { other.answered_from().0 };
        let name = |number: u16| if is_etcd { format!("etcd 3.{number}") } else { format!("1.{number}") };
        let timeline: Vec<_> = match is_etcd {
            true => Catalog::ETCD_LINES.filter_map(|line| release.with_etcd(&format!("3.{line}"))).collect(),
            false => Catalog::current().releases().collect(),
        };
        let having = timeline.into_iter().filter_map(|other| Some((other, find(other)?)));
        let (before, after): (Vec<_>, Vec<_>) = having.partition(|(other, _)| number(*other) < number(release));
        let is_sure = |(_, guessed): &&(Release, bool)| !guessed;
        if let Some(&(latest, _)) = before.last() {
            let last = before.iter().rfind(is_sure).map_or(latest, |(sure, _)| *sure);
            let when = match (number(last) + 1, number(latest) + 1) {
                (earliest, gone) if earliest == gone => format!("in {}", name(gone)),
                (earliest, gone) => format!("between {} and {}", name(earliest), name(gone)),
            };
            return Self::Removed { when, last };
        }
        match (after.first(), after.iter().find(is_sure)) {
            (Some((first, true)), sure) => {
                Self::Added { when: format!("by {}", name(number(sure.map_or(*first, |(sure, _)| *sure)))) }
            }
            (Some((first, false)), _) => Self::Added { when: format!("in {}", name(number(*first))) },
            // Upstream's lists of etcd's flags are complete.
            (None, _) => Self::Unknown { certain: release.is_measured() || is_etcd },
        }
    }

    /// Words to follow the name in a message.
    pub fn clause(&self) -> String {
        match self {
            Self::Removed { when, .. } => format!(": it was removed {when}"),
            Self::Added { when } => format!(": it was added {when}"),
            Self::Unknown { .. } => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Minor;

    #[test]
    fn a_missing_flag_is_dated_as_closely_as_is_known() {
        let clause = |minor, component, name| {
            let find = |other: Release| other.flag(component, name).map(|flag| flag.guessed);
            Absence::of(Catalog::embedded().release(Minor(minor)), component, find).clause()
        };
        assert_eq!(clause(34, Component::ApiServer, "cloud-provider"), ": it was removed in 1.33");
        assert_eq!(clause(34, Component::KubeProxy, "udp-timeout"), ": it was removed between 1.26 and 1.29");
        assert_eq!(clause(25, Component::ApiServer, "authentication-config"), ": it was added by 1.29");
        assert_eq!(clause(34, Component::Etcd, "enable-v2"), ": it was removed in etcd 3.6");
        assert_eq!(clause(34, Component::Kubelet, "no-such-flag"), "");
    }
}
