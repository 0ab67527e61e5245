//! Other people's programs that tests need on the host, or copy to a node.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::Lab;
use crate::prerequisites::{has_program, require_program};
use crate::process::run;

impl Lab {
    /// `age` or `age-keygen`.
    pub fn age(&self, program: &str) -> Result<PathBuf> {
        self.host_program(program, "age=1", "age")
    }

    /// SeaweedFS, as real S3-compatible storage.
    pub fn seaweedfs(&self) -> Result<PathBuf> {
        require_program("micromamba", "micromamba").and_then(|()| self.host_program("weed", "seaweedfs=4", ""))
    }

    /// A program from conda-forge if micromamba is installed, since the system's may be too old.
    pub(crate) fn host_program(&self, program: &str, conda_package: &str, debian_package: &str) -> Result<PathBuf> {
        if !has_program("micromamba") {
            return require_program(program, debian_package).map(|()| program.into());
        }
        let prefix = self.cached(&conda_package.replace('=', "-"), |prefix| {
            let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", conda_package, "--prefix"];
            run(Command::new("micromamba").args(create).arg(prefix)).map(drop)
        })?;
        Ok(prefix.join("bin").join(program))
    }
}
