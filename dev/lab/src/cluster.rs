//! A set of nodes on one bridge, and the lock that allows one such set at a time.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Result, anyhow, ensure};

use crate::binaries::link_or_copy;
use crate::node::SHARED_KUBEWRIGHT;
use crate::{Lab, Node, PATIENCE, Release, wait_until};

/// Where nodes and pods reach a program started by [`Cluster::in_switch`].
pub const SWITCH_ADDRESS: &str = "192.0.2.1";
/// While this file exists, the nodes outlive the process that made them.
const KEPT: &str = "nodes/kept";

/// Running nodes, which go when this is dropped or its process ends, however it ends.
#[derive(Debug)]
pub struct Cluster {
    lab: Lab,
    nodes: Vec<Node>,
    /// Holds the lock, and takes the nodes down when its standard input closes.
    guard: Child,
}

impl Lab {
    /// Waits for its turn, then boots `count` nodes at once. Kubernetes is not set up on them.
    pub fn cluster(&self, count: usize, release: Release) -> Result<Cluster> {
        ensure!((1..=9).contains(&count), "a cluster has 1 to 9 nodes, not {count}");
        self.prepare(release)?;
        let lock = self.wait_for_turn()?;
        self.call("remove_all", &[])?;
        // A process group of its own spares the guard the Ctrl-C that ends its owner.
        let mut guard = self.script("guard");
        guard.stdin(Stdio::piped()).stdout(lock).stderr(Stdio::null()).process_group(0);
        let mut cluster = Cluster { lab: self.clone(), nodes: Vec::new(), guard: guard.spawn()? };

        fs::create_dir(self.folder.join("nodes"))?;
        if let Some(binary) = &self.kubewright {
            link_or_copy(binary, &self.folder.join(SHARED_KUBEWRIGHT))?;
        }
        self.call("create_switch", &[])?;
        cluster.nodes = thread::scope(|scope| {
            let boots: Vec<_> = (1..=count).map(|n| scope.spawn(move || Node::create(self, n, release))).collect();
            boots.into_iter().map(|boot| boot.join().map_err(|_| anyhow!("a boot panicked"))?).collect::<Result<_>>()
        })?;
        Ok(cluster)
    }

    /// The lock that a cluster holds while it runs. The kernel queues those who wait in the order of their arrival.
    pub(crate) fn wait_for_turn(&self) -> Result<File> {
        let lock = File::create(self.folder.join("cluster.lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// A node of the cluster that [`Cluster::keep`] left running.
    pub fn kept_node(&self, number: usize) -> Result<Node> {
        ensure!(self.folder.join(KEPT).exists(), "no nodes are up: start some with `cargo xtask lab up`");
        Ok(Node::existing(self, number))
    }

    /// Takes down the cluster that [`Cluster::keep`] left running, if any. It never touches a test's.
    pub fn take_down_kept(&self) -> Result<()> {
        let Ok(owner) = fs::read_to_string(self.folder.join(KEPT)) else { return Ok(()) };
        fs::remove_file(self.folder.join(KEPT))?;
        // An ended guard that nobody has reaped yet has no program either.
        wait_until("the nodes to stop", PATIENCE, || Ok(fs::read_link(format!("/proc/{owner}/exe")).is_err()))
    }
}

impl Cluster {
    /// Node `number`, counted from 1. It panics if there is no such node.
    pub fn node(&self, number: usize) -> &Node {
        &self.nodes[number - 1]
    }

    /// Every node, in order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// A command that runs a program of the host on the nodes' network, at [`SWITCH_ADDRESS`].
    pub fn in_switch(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/run/netns/{}", self.lab.switch)).arg(program);
        command
    }

    /// The [`crate::Machine::diagnostics`] of every node.
    pub fn diagnostics(&self) -> String {
        self.nodes.iter().map(|node| node.diagnostics()).collect()
    }

    /// Leaves the nodes running and the lock taken, until [`Lab::take_down_kept`].
    pub fn keep(self) -> Result<()> {
        Ok(fs::write(self.lab.folder.join(KEPT), self.guard.id().to_string())?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.lab.folder.join(KEPT).exists() {
            let _ = self.guard.wait();
        }
    }
}
