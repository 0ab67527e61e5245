//! The Kubernetes releases that the lab runs.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

/// A Kubernetes release. It prints without the `v`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub minor: u32,
    pub patch: u32,
}

impl Release {
    pub const V1_30: Self = Self { minor: 30, patch: 3 };
    pub const V1_31: Self = Self { minor: 31, patch: 4 };
    pub const V1_32: Self = Self { minor: 32, patch: 3 };
    pub const V1_33: Self = Self { minor: 33, patch: 4 };
    pub const V1_34: Self = Self { minor: 34, patch: 3 };
    /// The release of the smoke tests and the demo.
    pub const NEWEST: Self = Self::V1_34;
    /// Every release that nodes are tested at, oldest first.
    pub const ALL: [Self; 5] = [Self::V1_30, Self::V1_31, Self::V1_32, Self::V1_33, Self::V1_34];

    /// The release as configs and image tags name it, such as `v1.34.3`.
    pub fn tag(self) -> String {
        format!("v{self}")
    }

    /// Where a node or a sandbox finds one of this release's real programs.
    pub fn program(self, name: &str) -> String {
        format!("/lab/releases/{self}/bin/{name}")
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}.{}", self.minor, self.patch)
    }
}

impl FromStr for Release {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (minor, patch) = text.trim_start_matches('v').strip_prefix("1.")?.split_once('.')?;
            Some(Self { minor: minor.parse().ok()?, patch: patch.parse().ok()? })
        };
        parse().with_context(|| format!("{text:?} is not a release such as {}", Self::NEWEST))
    }
}
