//! Checks of the machine, under the names by which kubeadm's callers ignore them.

mod control_plane;
mod external_etcd;
mod kernel;
mod kubelet;
mod machine;
mod proxy;
mod runtime;

use std::net::{IpAddr, Ipv4Addr};
use std::ops::{Deref, DerefMut};

use kubewright_host::{disk, system};
use kubewright_model::Reporter;
use kubewright_planner::checklist::Checklist;

pub use control_plane::Arrival;
pub use kubelet::Kubelet;

/// A [`Checklist`] that can look at this machine.
pub struct Preflight<'a> {
    list: Checklist<'a>,
    resuming: bool,
}

impl<'a> Deref for Preflight<'a> {
    type Target = Checklist<'a>;

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl DerefMut for Preflight<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.list
    }
}

impl<'a> Preflight<'a> {
    /// `ignored` holds `--ignore-preflight-errors` and the config's own list.
    pub fn new(ignored: &'a [String], reporter: &'a dyn Reporter) -> Self {
        Self { list: Checklist::new(ignored, reporter), resuming: false }
    }

    /// An unfinished run of the same command came before, so taken ports and existing files are its own.
    #[must_use]
    pub fn resuming(self, resuming: bool) -> Self {
        Self { resuming, ..self }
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
            // A disk of its own, as etcd is often given, is never quite empty. What a restore set aside outlives `reset`.
            Ok(paths)
                if self.resuming || paths.iter().all(|path| path.ends_with("lost+found") || is_set_aside(path)) => {}
            Ok(_) => self.error(&name_for_path("DirAvailable", path), format!("{path} is not empty")),
            Err(error) => self.error(&name_for_path("DirAvailable", path), error.to_string()),
        }
        self
    }
}

fn is_set_aside(path: &std::path::Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(kubewright_executor::restore::ASIDE))
}

fn name_for_path(check: &str, path: &str) -> String {
    format!("{check}-{}", path.replace('/', "-"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use kubewright_model::Silent;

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
