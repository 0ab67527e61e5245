//! Which releases of etcd may follow one another, and which kubeadm takes.

use std::fmt;

use kubewright_catalog::Version;

/// The name by which `--ignore-preflight-errors` lets a [`Shortfall`] pass.
pub const PATCH_CHECK: &str = "EtcdPatchRelease";

/// The patch that every member must have run before one starts the next minor release. 3.6 reads its members from
/// a store that 3.5 let go stale, so voters came back as learners (until 3.5.24) and removed members returned.
const BEFORE_NEXT_MINOR: [Version; 2] = [Version::new(3, 5, 26), Version::new(3, 6, 11)];

/// The oldest external etcd that kubeadm takes, from a release of Kubernetes on. Branches raised it one by one.
const OLDEST_EXTERNAL: [((u16, u16), Version); 9] = [
    ((0, 0), Version::new(3, 4, 13)),
    ((31, 0), Version::new(3, 5, 11)),
    ((31, 14), Version::new(3, 5, 24)),
    ((32, 0), Version::new(3, 5, 11)),
    ((32, 10), Version::new(3, 5, 24)),
    ((33, 0), Version::new(3, 5, 11)),
    ((33, 6), Version::new(3, 5, 24)),
    ((34, 0), Version::new(3, 5, 21)),
    ((34, 2), Version::new(3, 5, 24)),
];

/// The oldest external etcd that the kubeadm of this version takes.
pub fn oldest_external(kubernetes: &Version) -> Version {
    let row = OLDEST_EXTERNAL.into_iter().rfind(|(from, _)| *from <= (kubernetes.minor, kubernetes.patch));
    row.map(|(_, oldest)| oldest).unwrap_or_default()
}

/// What every member must run before one starts the minor release of `wanted`, if etcd asks for anything.
pub fn patch_before(wanted: &Version) -> Option<Version> {
    BEFORE_NEXT_MINOR.into_iter().find(|patch| (patch.major, patch.minor + 1) == (wanted.major, wanted.minor))
}

/// Why no member may start a minor release yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub needed: Version,
    /// Each member that is older, by name.
    behind: Vec<(String, Version)>,
}

impl Shortfall {
    /// What `members`, by name, lack for one of them to start `wanted`.
    pub fn of(wanted: &Version, mut members: Vec<(String, Version)>) -> Option<Self> {
        let needed = patch_before(wanted)?;
        members.retain(|(_, version)| *version < needed);
        members.sort();
        (!members.is_empty()).then_some(Self { needed, behind: members })
    }

    /// The tag of the needed release's image.
    pub fn tag(&self) -> String {
        let Version { major, minor, patch, .. } = self.needed;
        format!("{major}.{minor}.{patch}-0")
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Version { major, minor, .. } = self.needed;
        let behind: Vec<_> = self.behind.iter().map(|(name, version)| format!("{name} runs {version}")).collect();
        let (next, needed, behind) = (minor + 1, &self.needed, behind.join(", "));
        write!(f, "etcd {major}.{next} can fail unless every member has run {needed} or later, and {behind}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_must_run_the_patch_that_the_next_minor_release_needs() {
        for (wanted, members, tag) in [
            ("3.6.5-0", ["3.5.26", "3.5.24"], Some("3.5.26-0")),
            ("3.6.5-0", ["3.5.16", "3.6.5"], Some("3.5.26-0")),
            ("3.6.5-0", ["3.5.26", "3.6.5"], None),
            ("3.7.0-0", ["3.6.8", "3.6.11"], Some("3.6.11-0")),
            ("3.7.0-0", ["3.6.12", "3.6.11"], None),
            ("3.5.21-0", ["3.4.13", "3.5.16"], None),
        ] {
            let running = members.map(|version| ("a".to_owned(), version.parse().unwrap())).to_vec();
            let found = Shortfall::of(&wanted.parse().unwrap(), running);
            assert_eq!(found.map(|found| found.tag()).as_deref(), tag, "{wanted} {members:?}");
        }
    }

    /// These were read from each kubeadm's own refusal.
    #[test]
    fn the_oldest_external_etcd_is_kubeadms() {
        for (kubernetes, etcd) in [
            ("1.30.3", "3.4.13"),
            ("1.31.4", "3.5.11"),
            ("1.32.3", "3.5.11"),
            ("1.33.4", "3.5.11"),
            ("1.34.0", "3.5.21"),
            ("1.34.3", "3.5.24"),
        ] {
            assert_eq!(oldest_external(&kubernetes.parse().unwrap()), etcd.parse().unwrap(), "{kubernetes}");
        }
    }
}
