//! A machine without services, for programs that only read and write files or talk to each other.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Result, ensure};

use crate::machine::{FirstProcess, KUBEWRIGHT, link_programs};
use crate::{Lab, Machine, Release};

/// A machine named `node1` at 192.0.2.11, with a node's disk held in memory, no services and no route out.
/// Any number can run at once. Its files and processes go when it is dropped.
#[derive(Debug)]
pub struct Sandbox {
    machine: Machine,
    /// The id by which the host knows its first process.
    pub(crate) id: String,
    keeper: Child,
}

impl Lab {
    /// Starts a sandbox with a release's programs.
    pub fn sandbox(&self, release: Release) -> Result<Sandbox> {
        self.rootfs()?;
        self.binaries(release)?;
        let mut script = self.script("sandbox");
        if let Some(binary) = &self.kubewright {
            script.arg(std::path::absolute(binary)?).arg(KUBEWRIGHT);
        }
        let mut keeper = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut id = String::new();
        if let Some(stdout) = keeper.stdout.take() {
            BufReader::new(stdout).read_line(&mut id)?;
        }
        let id = id.trim();
        let machine = Machine { name: "node1".into(), first_process: FirstProcess::Id(id.into()) };
        let sandbox = Sandbox { machine, id: id.into(), keeper };
        ensure!(!id.is_empty(), "the sandbox did not start; the reason is on standard error");
        link_programs(&sandbox.root(), release)?;
        Ok(sandbox)
    }
}

impl Sandbox {
    /// Where the host sees its disk.
    pub(crate) fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.id).into()
    }
}

impl Deref for Sandbox {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input, which ends it and with it every process inside.
        let _ = self.keeper.wait();
    }
}
