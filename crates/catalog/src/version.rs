//! Kubernetes version numbers.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// A release line such as 1.34. Kubernetes has only ever had major version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor(pub u16);

/// A semantic version such as `v1.34.3` or `v1.31.2-rc.0+vendor.1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
    pub patch: u16,
    /// What follows `-`; empty for a final release.
    pub pre: String,
    /// What follows `+`; it only breaks ties in the order.
    pub build: String,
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
        Self { major, minor, patch, pre: String::new(), build: String::new() }
    }

    /// The release line that this version belongs to.
    pub fn minor(&self) -> Minor {
        Minor(self.minor)
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (text, build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, pre) = split_suffix(text, '-')?;
        let mut numbers = text.split('.').map(number);
        let (major, minor, patch) = (numbers.next()??, numbers.next()??, numbers.next()??);
        numbers.next().is_none().then(|| Self { major, minor, patch, pre: pre.into(), build: build.into() })
    }

    /// Semantic versioning's precedence: numeric identifiers sort by value and before words.
    fn pre_identifiers(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.pre.split('.').map(|part| part.parse().map_err(|_| part))
    }
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((head, suffix)) = text.split_once(mark) else { return Some((text, "")) };
    let valid = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    suffix.split('.').all(valid).then_some((head, suffix))
}

fn number(text: &str) -> Option<u16> {
    let plain = text.bytes().all(|byte| byte.is_ascii_digit()) && (text == "0" || !text.starts_with('0'));
    plain.then(|| text.parse().ok())?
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
        let short = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.").and_then(number);
        let whole = || Version::parse(text).filter(|version| version.major == 1).map(|version| version.minor);
        short.or_else(whole).map(Minor).ok_or_else(|| VersionError { text: text.into(), example: "1.34 or v1.34.3" })
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let numbers = |version: &Self| (version.major, version.minor, version.patch, version.pre.is_empty());
        numbers(self)
            .cmp(&numbers(other))
            .then_with(|| self.pre_identifiers().cmp(other.pre_identifiers()))
            .then_with(|| (&self.pre, &self.build).cmp(&(&other.pre, &other.build)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)?;
        for (mark, suffix) in [('-', &self.pre), ('+', &self.build)] {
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
