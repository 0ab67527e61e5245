//! The lab's folder: everything that is built once, and the script that works on it.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::prerequisites::{require_namespaces, require_program};
use crate::process::Output;

const DEFAULT_FOLDER: &str = "/var/tmp/kubewright-lab";
/// Raise the number when `rootfs.sh` changes, so that caches are rebuilt.
const ROOTFS: &str = "rootfs-1";

/// The lab of this machine, from which clusters and sandboxes start. What they need is built on first use.
#[derive(Clone, Debug)]
pub struct Lab {
    pub(crate) folder: PathBuf,
    /// The network namespace of the bridge. Labs in different folders do not share one.
    pub(crate) switch: String,
    pub(crate) kubewright: Option<PathBuf>,
}

impl Lab {
    /// Opens the lab in `$KUBEWRIGHT_LAB`, or in `/var/tmp/kubewright-lab`.
    pub fn open() -> Result<Self> {
        let folder = env::var_os("KUBEWRIGHT_LAB").map_or_else(|| DEFAULT_FOLDER.into(), PathBuf::from);
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}; KUBEWRIGHT_LAB names another folder", folder.display()))?;
        let switch = format!("kubewright-{}", fs::metadata(&folder)?.ino());
        Ok(Self { folder: folder.canonicalize()?, switch, kubewright: None })
    }

    /// Has every machine carry this program as `kubewright`, and behind the link [`crate::DROP_IN`].
    pub fn with_kubewright(self, binary: impl Into<PathBuf>) -> Self {
        Self { kubewright: Some(binary.into()), ..self }
    }

    /// The root file system of all machines: a source of programs and libraries for an [`crate::Image`].
    pub fn rootfs(&self) -> Result<PathBuf> {
        require_namespaces()?;
        self.cached(ROOTFS, |root| {
            require_program("debootstrap", "debootstrap")?;
            let mut script = Command::new("unshare");
            script.args(["--mount", "bash", "-c", include_str!("../scripts/rootfs.sh"), "rootfs"]).arg(root);
            Output::capture(&mut script, "rootfs.sh", b"")?.ok().map(drop)
        })
    }

    /// The path of `name` in the cache. If it is absent, one process at a time has `build` make it at another
    /// path, so that a build that was killed never passes for a finished one.
    pub(crate) fn cached(&self, name: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if path.exists() {
            return Ok(path);
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        let lock = File::create(path.with_added_extension("lock"))?;
        lock.lock()?;
        if !path.exists() {
            let partial = path.with_added_extension("partial");
            if partial.is_dir() {
                fs::remove_dir_all(&partial)?;
            }
            build(&partial).with_context(|| format!("cannot build {}", path.display()))?;
            fs::rename(&partial, &path)?;
        }
        Ok(path)
    }

    /// A command that runs one function of `machines.sh`.
    pub(crate) fn script(&self, function: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", include_str!("../scripts/machines.sh"), "machines", function]);
        command.env("LAB", &self.folder).env("ROOTFS", self.folder.join(ROOTFS)).env("SWITCH", &self.switch);
        command.env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin").current_dir("/");
        command
    }

    /// Runs one function of `machines.sh` to its end.
    pub(crate) fn call(&self, function: &str, args: &[&str]) -> Result<()> {
        let label = format!("machines.sh {function} {}", args.join(" "));
        Output::capture(self.script(function).args(args), &label, b"")?.ok().map(drop)
    }
}
