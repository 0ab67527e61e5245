//! What the host must have: installed where apt can do that, else named.

use std::env;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::run;

pub(crate) fn has_program(name: &str) -> bool {
    env::var_os("PATH").is_some_and(|path| env::split_paths(&path).any(|folder| folder.join(name).is_file()))
}

/// Makes sure that `program` is on the PATH. As root on Debian or Ubuntu, it installs `package` for that.
pub fn require_program(program: &str, package: &str) -> Result<()> {
    if has_program(program) {
        return Ok(());
    }
    let missing = format!("`{program}` is not on the PATH: install the package {package}, or your system's equivalent");
    ensure!(is_root() && has_program("apt-get"), missing);
    let apt = |args: &[&str]| {
        let quiet = ["-qq", "-o", "DPkg::Lock::Timeout=300"];
        run(Command::new("apt-get").env("DEBIAN_FRONTEND", "noninteractive").args(quiet).args(args))
    };
    let install = || apt(&["install", "--yes", "--no-install-recommends", package]);
    install().or_else(|_| apt(&["update"]).and_then(|_| install())).context(missing.clone())?;
    ensure!(has_program(program), missing);
    Ok(())
}

/// Makes sure that this process can create nodes and sandboxes.
pub(crate) fn require_namespaces() -> Result<()> {
    ensure!(
        is_root(),
        "test nodes are made of namespaces and mounts, which need root: run this as root, \
         such as with `sudo --preserve-env env \"PATH=$PATH\" cargo xtask ...`"
    );
    let programs = [("bash", "bash"), ("ip", "iproute2"), ("unshare", "util-linux"), ("nsenter", "util-linux")];
    for (program, package) in programs {
        require_program(program, package)?;
    }
    let has_overlay = fs::read_to_string("/proc/filesystems")?.contains("overlay");
    ensure!(
        has_overlay || run(Command::new("modprobe").arg("overlay")).is_ok(),
        "test nodes need the kernel's overlay file system, and `modprobe overlay` failed"
    );
    Ok(())
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
