//! A node with a kernel of its own, and so with cgroup v2 whatever the host has.

use std::fs::File;
use std::ops::Deref;

use anyhow::{Context, Result};

use crate::machine::FirstProcess;
use crate::node::configure;
use crate::{Lab, Machine, Release, Sandbox, Suite};

const PACKAGES: [&str; 3] = ["qemu-system-x86", "linux-image-cloud-amd64", "e2fsprogs"];
const SCRIPT: &str = include_str!("../scripts/emulator.sh");
const CONSOLE: &str = "/run/console.log";

/// `node1` at 192.0.2.11 on Debian's kernel, with containerd set to the systemd cgroup driver. qemu emulates its
/// processors in software, so it needs no KVM and is some ten times slower than a [`crate::Node`]. qemu runs in a
/// sandbox: the node has no route out, and goes when this is dropped.
#[derive(Debug)]
pub struct EmulatedNode {
    machine: Machine,
    _emulator: Sandbox,
    _turn: File,
}

impl Lab {
    /// Makes a disk, waits for its turn as a cluster does, and returns when the node's containerd answers.
    pub fn emulated_node(&self, release: Release) -> Result<EmulatedNode> {
        self.prepare(release)?;
        let emulator = self.sandbox(release)?;
        emulator.add(&self.packages(Suite::Stable, &PACKAGES)?)?;
        configure(&emulator.root(), 1, include_str!("../node/containerd-systemd.toml"))?;
        emulator.run(&["bash", "-c", SCRIPT, "emulator", "make_disk", &release.to_string()], "")?.ok()?;

        let turn = self.wait_for_turn()?;
        emulator.run(&["bash", "-c", SCRIPT, "emulator", "boot", CONSOLE], "")?.ok()?;
        let machine = Machine { name: "node1".into(), first_process: FirstProcess::OfEmulator(emulator.id.clone()) };
        machine
            .wait_for_sh("systemctl start containerd")
            .with_context(|| emulator.read(CONSOLE).unwrap_or_default())?;
        Ok(EmulatedNode { machine, _emulator: emulator, _turn: turn })
    }
}

impl Deref for EmulatedNode {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}
