//! Runs one binary where it can do no harm.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use kubewright_catalog::{Component, Version};
use tempfile::TempDir;

use crate::Error;
use crate::go::Binary;

/// Every probe is built to fail at once; this only ends one that did not, even on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(90);
const OUTPUT_LIMIT: u64 = 16 << 20;
const NOBODY: &str = "65534";

/// A binary, run with no network and no privileges.
pub struct Program {
    pub component: Component,
    path: PathBuf,
    scratch: TempDir,
}

impl Program {
    pub fn open(component: Component, path: &Path) -> Result<Self, Error> {
        let unreadable = |source| Error::Read { path: path.into(), source };
        if !fs::metadata(path).map_err(unreadable)?.is_file() {
            return Err(unreadable(io::Error::other("not a regular file")));
        }
        // The binary arrives as standard input, because `nobody` may not be able to reach its folder.
        let scratch = tempfile::tempdir().and_then(|scratch| {
            fs::set_permissions(scratch.path(), Permissions::from_mode(0o755))?;
            symlink("/proc/self/fd/0", scratch.path().join(component.name()))?;
            Ok(scratch)
        });
        let scratch = scratch.map_err(|error| Error::Sandbox { component, reason: error.to_string() })?;
        Ok(Self { component, path: path.into(), scratch })
    }

    pub fn load(&self) -> Result<Binary, Error> {
        let bytes = fs::read(&self.path).map_err(|source| Error::Read { path: self.path.clone(), source })?;
        Binary::parse(bytes).ok_or(Error::NotGo { component: self.component })
    }

    /// Puts a file in the program's working folder.
    pub fn provide(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.scratch.path().join(name);
        let written = fs::write(&path, text).and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)));
        written.map_err(|error| self.no_sandbox(&error))
    }

    /// All that the program prints, on either stream.
    pub fn run(&self, args: &[&str]) -> Result<String, Error> {
        let binary = File::open(&self.path).map_err(|source| Error::Read { path: self.path.clone(), source })?;
        let (reader, writer) = io::pipe().map_err(|error| self.no_sandbox(&error))?;
        let mut child = self.spawn(args, binary, writer).map_err(|error| self.no_sandbox(&error))?;
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(reader.take(OUTPUT_LIMIT).read_to_end(&mut bytes).map(|_| bytes))
        });
        let output = receiver.recv_timeout(TIME_LIMIT);
        child.kill().and_then(|()| child.wait()).map_err(|error| self.no_sandbox(&error))?;
        let output = output.map_err(|_| Error::Hung { component: self.component, seconds: TIME_LIMIT.as_secs() })?;
        let text = String::from_utf8_lossy(&output.map_err(|error| self.no_sandbox(&error))?).into_owned();
        match text.strip_prefix("unshare: ") {
            Some(reason) => Err(self.no_sandbox(&reason.trim())),
            None => Ok(text),
        }
    }

    /// What `--version` says.
    pub fn version(&self) -> Result<Version, Error> {
        let output = self.run(&["--version"])?;
        let version = output.split_whitespace().find_map(|word| word.parse().ok());
        version.ok_or_else(|| self.unexpected("its version", &output))
    }

    fn spawn(&self, args: &[&str], binary: File, output: io::PipeWriter) -> io::Result<std::process::Child> {
        let isolation: &[&str] = if rustix::process::geteuid().is_root() {
            &["--net", "--setuid", NOBODY, "--setgid", NOBODY]
        } else {
            &["--net", "--user"]
        };
        Command::new("unshare")
            .args(isolation)
            .arg(self.scratch.path().join(self.component.name()))
            .args(args)
            .current_dir(self.scratch.path())
            .env_clear()
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("GOGC", "off")
            .stdin(binary)
            .stdout(Stdio::from(output.try_clone()?))
            .stderr(output)
            .spawn()
    }

    fn no_sandbox(&self, reason: &dyn std::fmt::Display) -> Error {
        Error::Sandbox { component: self.component, reason: reason.to_string() }
    }

    /// The error for an answer that lacks what was wanted.
    pub fn unexpected(&self, wanted: &'static str, output: &str) -> Error {
        let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("nothing");
        Error::Unexpected { component: self.component, wanted, said: last.chars().take(300).collect() }
    }

    /// Arguments that make a server stop soon after it has checked its flags.
    pub fn doomed(&self) -> &'static [&'static str] {
        match self.component {
            // It has no etcd and no address to advertise.
            Component::ApiServer => &[],
            Component::Kubelet => &["--kubeconfig=/nonexistent", "--cert-dir=/proc/nonexistent"],
            Component::KubeProxy => &["--kubeconfig=/nonexistent"],
            _ => &["--kubeconfig=/nonexistent", "--secure-port=0"],
        }
    }
}

/// The names that directly follow each occurrence of `prefix`.
pub fn names_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(prefix).skip(1).filter_map(|rest| rest.split(|c: char| !is_name_char(c)).next())
}

/// Whether `c` can be part of the name of a flag, gate, plugin or phase.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '/')
}
