//! Checks of the machine, under the names by which kubeadm's callers ignore them.

mod control_plane;
mod external_etcd;
mod kernel;
mod kubelet;
mod machine;
mod proxy;
mod runtime;

use std::net::{IpAddr, Ipv4Addr};

use kubewright_host::{disk, system};

pub use control_plane::Arrival;
pub use kubelet::Kubelet;

use crate::{Error, Reporter, Result};

/// Gathers every problem, so that all are reported at once. End it with [`Preflight::finish`].
pub struct Preflight<'a> {
    ignored: &'a [String],
    reporter: &'a dyn Reporter,
    resuming: bool,
    errors: Vec<(String, String)>,
}

impl<'a> Preflight<'a> {
    /// `ignored` holds `--ignore-preflight-errors` and the config's own list.
    pub fn new(ignored: &'a [String], reporter: &'a dyn Reporter) -> Self {
        Self { ignored, reporter, resuming: false, errors: Vec::new() }
    }

    /// An unfinished run of the same command came before, so taken ports and existing files are its own.
    #[must_use]
    pub fn resuming(self, resuming: bool) -> Self {
        Self { resuming, ..self }
    }

    /// A problem that stops the command, unless `check` is ignored.
    pub fn error(&mut self, check: &str, message: impl Into<String>) {
        if is_ignored(self.ignored, check) {
            self.warn(check, &message.into());
        } else {
            self.errors.push((check.to_owned(), message.into()));
        }
    }

    /// A problem that stops nothing.
    pub fn warn(&self, check: &str, message: &str) {
        self.reporter.preflight_warning(check, message);
    }

    pub fn root(&mut self) -> &mut Self {
        if system::uid() != 0 {
            self.error("IsPrivilegedUser", "user is not running as root");
        }
        self
    }

    pub fn port_free(&mut self, port: u16) -> &mut Self {
        self.port_free_at(&[Ipv4Addr::UNSPECIFIED.into()], port)
    }

    fn port_free_at(&mut self, addresses: &[IpAddr], port: u16) -> &mut Self {
        if !self.resuming && addresses.iter().any(|address| system::port_in_use_at(*address, port)) {
            self.error(&format!("Port-{port}"), format!("Port {port} is in use"));
        }
        self
    }

    pub fn file_absent(&mut self, path: &str) -> &mut Self {
        if !self.resuming && disk::exists(path) {
            self.file_in_the_way(path, "already exists");
        }
        self
    }

    /// `fault` follows the path in the message.
    pub fn file_in_the_way(&mut self, path: &str, fault: &str) {
        self.error(&name_for_path("FileAvailable", path), format!("{path} {fault}"));
    }

    pub fn folder_empty(&mut self, path: &str) -> &mut Self {
        match disk::list(path) {
            // A disk of its own, as etcd is often given, is never quite empty.
            Ok(paths) if self.resuming || paths.iter().all(|path| path.ends_with("lost+found")) => {}
            Ok(_) => self.error(&name_for_path("DirAvailable", path), format!("{path} is not empty")),
            Err(error) => self.error(&name_for_path("DirAvailable", path), error.to_string()),
        }
        self
    }

    /// Fails with every error that was found since the last call.
    pub fn finish(&mut self) -> Result<()> {
        let errors = std::mem::take(&mut self.errors);
        if errors.is_empty() {
            return Ok(());
        }
        let lines: String = errors.iter().map(|(check, message)| format!("\n\t[ERROR {check}]: {message}")).collect();
        let is_used = errors.iter().any(|(check, _)| check.starts_with("FileAvailable"));
        let help = if is_used {
            "this node is already part of a cluster: `kubewright apply` changes it, and `kubewright reset` wipes it"
        } else {
            "mend these, or make a check a warning with `--ignore-preflight-errors=NAME`"
        };
        Err(Error::with_help(format!("[preflight] Some fatal errors occurred:{lines}"), help))
    }
}

/// Whether the names of `--ignore-preflight-errors` cover `check`.
pub(crate) fn is_ignored(ignored: &[String], check: &str) -> bool {
    ignored.iter().any(|name| [check, "all"].iter().any(|own| name.trim().eq_ignore_ascii_case(own)))
}

fn name_for_path(check: &str, path: &str) -> String {
    format!("{check}-{}", path.replace('/', "-"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Silent;

    #[test]
    fn errors_carry_kubeadms_names_and_come_at_once() {
        let error = Preflight::new(&[], &Silent).file_absent("/proc/version").folder_empty("/proc").finish();
        let message = error.unwrap_err().to_string();
        assert!(message.contains("[ERROR FileAvailable--proc-version]"), "{message}");
        assert!(message.contains("[ERROR DirAvailable--proc]"), "{message}");
    }

    #[test]
    fn a_check_is_ignored_by_its_name_in_any_case_or_by_all() {
        for name in ["diravailable--proc", "all"] {
            assert!(Preflight::new(&[name.to_owned()], &Silent).folder_empty("/proc").finish().is_ok());
        }
        assert!(Preflight::new(&["Swap".to_owned()], &Silent).folder_empty("/proc").finish().is_err());
    }
}
