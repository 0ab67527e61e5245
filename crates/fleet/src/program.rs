//! This very build of kubewright on another host: one that is installed there, or one that is sent along.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kubewright_model::{Context, Error, Result};
use kubewright_pki::digest;
use object::{Architecture, Object};

use crate::sources;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Far above any build of this program.
const LARGEST: u64 = 1 << 30;

/// The program that runs here, and those that the user has for other processors.
pub struct Builds {
    pub(crate) own_path: PathBuf,
    /// A digest of the program's sources, which its build for another processor shares.
    pub(crate) sources: String,
    all: Vec<Build>,
}

/// One for Linux.
pub(crate) struct Build {
    pub bytes: Arc<Vec<u8>>,
    pub digest: String,
    architecture: &'static str,
}

/// How a host comes to run the program.
pub(crate) enum Presence<'a> {
    /// At this path.
    Installed(String),
    /// It is sent. This is the name to install it under, which leaves another build alone.
    Lacking(&'a Build, String),
}

impl Builds {
    /// `own_path` leads to the running program, which need not be for Linux.
    pub fn new(own_path: &Path, sources: &str, others: &[PathBuf]) -> Result<Self> {
        let other = |path: &PathBuf| Build::read(path)?.context(format!("{} is no program for Linux", path.display()));
        let all = Build::read(own_path)?.into_iter().map(Ok).chain(others.iter().map(other)).collect::<Result<_>>()?;
        Ok(Self { own_path: own_path.to_owned(), sources: sources.to_owned(), all })
    }

    /// The processor of the first, on which a host need not ask its programs for their sources.
    pub(crate) fn architecture(&self) -> &str {
        self.all.first().map_or("", |build| build.architecture)
    }

    /// Each of `programs` is its file's digest, that of its sources and its path. Many builds have one version number.
    pub(crate) fn presence(&self, architecture: &str, programs: &[String]) -> Result<Presence<'_>> {
        let build = self.all.iter().find(|build| build.architecture == architecture);
        let mut each =
            programs.iter().filter_map(|line| <[&str; 3]>::try_from(Vec::from_iter(line.splitn(3, ' '))).ok());
        let is_same =
            |[file, sources, _]: &[&str; 3]| build.map_or(*sources == self.sources, |own| *file == own.digest);
        match (each.find(is_same), build) {
            (Some([.., path]), _) => Ok(Presence::Installed(path.to_owned())),
            (None, Some(build)) if programs.is_empty() => Ok(Presence::Lacking(build, "kubewright".to_owned())),
            (None, Some(build)) => Ok(Presence::Lacking(build, format!("kubewright-{VERSION}"))),
            (None, None) => Err(Error::new(format!(
                "it needs this build of kubewright for Linux on {architecture}: name one with --program, or install it there"
            ))),
        }
    }
}

impl Build {
    fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = sources::read(path, LARGEST)?;
        let architecture = match object::File::parse(&bytes[..]).map(|file| file.architecture()) {
            Ok(Architecture::X86_64) => "x86_64",
            Ok(Architecture::Aarch64) => "aarch64",
            Ok(Architecture::PowerPc64) => "ppc64le",
            Ok(Architecture::S390x) => "s390x",
            Ok(Architecture::Riscv64) => "riscv64",
            _ => return Ok(None),
        };
        Ok(Some(Self { digest: digest(&bytes), bytes: Arc::new(bytes), architecture }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_build_counts_as_installed() {
        let build =
            |architecture, digest: &str| Build { bytes: Arc::default(), digest: digest.to_owned(), architecture };
        let all = vec![build("x86_64", "sha256:a"), build("s390x", "sha256:c")];
        let builds = Builds { own_path: PathBuf::new(), sources: "s".to_owned(), all };
        let presence = |architecture, programs: &[&str]| match builds
            .presence(architecture, &Vec::from_iter(programs.iter().map(ToString::to_string)))
            .ok()?
        {
            Presence::Installed(path) => Some(path),
            Presence::Lacking(build, name) => Some(format!("{} as {name}", build.digest)),
        };
        assert_eq!(presence("x86_64", &["sha256:b s /bin/k", "sha256:a s /opt/my bin/k"]).unwrap(), "/opt/my bin/k");
        assert_eq!(presence("aarch64", &["sha256:b s /opt/k"]).unwrap(), "/opt/k");
        assert_eq!(presence("s390x", &[]).unwrap(), "sha256:c as kubewright");
        assert_eq!(presence("x86_64", &["sha256:b s /bin/k"]).unwrap(), format!("sha256:a as kubewright-{VERSION}"));
        assert_eq!(presence("aarch64", &["sha256:b unknown /bin/k"]), None);
    }
}
