//! `cargo xtask demo`: from a checkout to a Ready node.

use anyhow::Result;
use kubewright_lab::{Lab, Release};

use crate::lab::{KEPT_HINT, boot};
use crate::workspace::{self, Binary, step};

const EXAMPLE: &str = "examples/demo.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Leave the node running afterwards
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    binary: Binary,
}

pub fn run(args: &Args) -> Result<()> {
    let lab = Lab::open()?;
    workspace::prepare(&lab, Release::NEWEST)?;
    let cluster = boot(&lab.with_kubewright(args.binary.debug()?), 1, Release::NEWEST)?;
    let node = cluster.node(1);
    node.put(workspace::root()?.join(EXAMPLE), &format!("/{EXAMPLE}"))?;
    node.write("/etc/kubernetes/audit-policy.yaml", include_str!("../../../examples/audit-policy.yaml"))?;
    let show = |line: &str| {
        step(&format!("node1: {line}"));
        workspace::run(node.command("sh")?.args(["-c", line]))
    };
    show(&format!("kubewright init --config {EXAMPLE}"))?;
    step("waiting for the node to be Ready");
    node.wait_until_ready()?;
    show("kubectl get nodes")?;
    show("ls -l /var/log/kubernetes/audit.log")?;
    if args.keep {
        step(KEPT_HINT);
        return cluster.keep();
    }
    step("taking the node down");
    Ok(())
}
