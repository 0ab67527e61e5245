//! Kubernetes version numbers.

use std::fmt;
use std::str::FromStr;

use semver::{BuildMetadata, Prerelease};

/// A release line such as 1.34. Kubernetes has only ever had major version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor(pub u16);

/// A semantic version such as `v1.34.3` or `v1.31.2-rc.0+vendor.1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
    pub patch: u16,
    /// What follows `-`; empty for a final release.
    pub pre: Prerelease,
    /// What follows `+`; it only breaks ties in the order.
    pub build: BuildMetadata,
}

/// Text that was given as a version and is not one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a version such as {example}")]
pub struct VersionError {
    text: String,
    example: &'static str,
}

impl Version {
    /// A final release.
    pub const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self { major, minor, patch, pre: Prerelease::EMPTY, build: BuildMetadata::EMPTY }
    }

    /// The release line that this version belongs to.
    pub fn minor(&self) -> Minor {
        Minor(self.minor)
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let semver::Version { major, minor, patch, pre, build } =
            text.strip_prefix('v').unwrap_or(text).parse().ok()?;
        let [major, minor, patch] = [major, minor, patch].map(|number| u16::try_from(number).ok());
        Some(Self { major: major?, minor: minor?, patch: patch?, pre, build })
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        Self::parse(text).ok_or_else(|| VersionError { text: text.into(), example: "v1.34.3" })
    }
}

/// Reads `1.34`, `v1.34` or a whole version.
impl FromStr for Minor {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let version =
            Version::parse(text).or_else(|| Version::parse(&format!("{text}.0")).filter(|it| it.pre.is_empty()));
        let minor = version.filter(|version| version.major == 1).map(|version| version.minor());
        minor.ok_or_else(|| VersionError { text: text.into(), example: "1.34 or v1.34.3" })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)?;
        for (mark, suffix) in [('-', self.pre.as_str()), ('+', self.build.as_str())] {
            if !suffix.is_empty() {
                write!(f, "{mark}{suffix}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl serde::Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Version {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_round_trip_and_sort_by_precedence() {
        let ascending = ["v1.9.11", "v1.34.0-alpha.2", "v1.34.0-alpha.10", "v1.34.0-rc.0", "v1.34.0", "v1.34.1+k3s.1"];
        let versions: Vec<Version> = ascending.iter().map(|text| text.parse().unwrap()).collect();
        assert!(versions.windows(2).all(|pair| pair[0] < pair[1]));
        assert_eq!(versions.iter().map(Version::to_string).collect::<Vec<_>>(), ascending);
        assert_eq!("1.34.3".parse(), Ok(Version::new(1, 34, 3)));
    }

    #[test]
    fn malformed_versions_are_refused() {
        for text in ["", "v1.34", "1.034.0", "v1.34.3.1", "v1.34.3-", "stable-1", "v1.+3.0", "v1.99999.0"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_minor_is_read_from_a_short_or_whole_version() {
        for text in ["1.34", "v1.34", "v1.34.3-rc.1"] {
            assert_eq!(text.parse(), Ok(Minor(34)));
        }
        assert!("2.1.0".parse::<Minor>().is_err());
    }
}
