//! Debian packages that a test adds to its machines.

use anyhow::Result;

use crate::{Lab, Machine};

/// Where packages come from.
#[derive(Clone, Copy, Debug)]
pub enum Suite {
    /// The release of the machines' own file system.
    Stable,
    /// Whatever Debian's unstable suite held when the cache was filled.
    Unstable,
}

/// Packages in the cache, with all that they need and machines lack.
#[derive(Debug)]
pub struct Packages {
    name_in_cache: String,
}

impl Lab {
    /// Downloads packages once. Call it before [`Lab::cluster`], so that no other test waits for the download.
    pub fn packages(&self, suite: Suite, names: &[&str]) -> Result<Packages> {
        self.rootfs()?;
        let suite = match suite {
            Suite::Stable => "trixie",
            Suite::Unstable => "sid",
        };
        let name_in_cache = format!("packages/{suite}/{}", names.join("+"));
        self.cached(&name_in_cache, |folder| {
            self.call("download_packages", &[&[&*folder.to_string_lossy(), suite], names].concat())
        })?;
        Ok(Packages { name_in_cache })
    }
}

impl Packages {
    /// Where a machine finds their files.
    pub fn folder(&self) -> String {
        format!("/lab/{}", self.name_in_cache)
    }
}

impl Machine {
    /// Installs packages. Config files that are there already stay as they are.
    pub fn add(&self, packages: &Packages) -> Result<()> {
        let install = "DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Options::=--force-confold,unsafe-io install";
        self.sh(&format!("{install} {}/*.deb", packages.folder())).map(drop)
    }
}
