//! `cargo xtask demo`: an ordinary user builds a cluster from bare hosts through a jump host, and then changes it.

use anyhow::Result;
use kubewright_lab::{Config, Lab, Laptop, Node, Release};
use serde_json::json;

use crate::lab::{KEPT_HINT, boot};
use crate::workspace::{self, Binary, step};

const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
const STORY: [&str; 8] = [
    "sed -n '/kubewright.dev/,$p' cluster.yaml",
    "kubewright check cluster.yaml",
    "kubewright apply --config cluster.yaml --yes --write-kubeconfig admin.conf",
    "kubewright status --config cluster.yaml || true",
    "sed -i s/Metadata/Request/ audit-policy.yaml",
    "kubewright apply --config cluster.yaml --yes",
    "kubewright plan --config cluster.yaml",
    "kubectl --kubeconfig admin.conf get nodes",
];

#[derive(clap::Args)]
pub struct Args {
    /// Leave the nodes running afterwards
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    binary: Binary,
}

pub fn run(args: &Args) -> Result<()> {
    let lab = Lab::open()?;
    workspace::prepare(&lab, Release::NEWEST)?;
    let cluster = boot(&lab.with_kubewright(args.binary.debug()?), 6, Release::NEWEST)?;
    let (hosts, outside, jump) = (&cluster.nodes()[..4], cluster.node(5), cluster.node(6));
    step("leaving four hosts with only systemd and sshd");
    hosts.iter().try_for_each(Node::make_bare)?;
    let laptop = Laptop::on(outside)?;
    laptop.write("audit-policy.yaml", include_str!("../../../examples/audit-policy.yaml"))?;
    let config = Config::new(Release::NEWEST)
        .api_server_arg("audit-policy-file", POLICY)
        .api_server_arg("audit-log-path", "/var/log/kubernetes/audit.log")
        .with_hosts(hosts, 3)
        .set("inventory.ssh.proxyJump", jump.name())
        .push("inventory.files", json!({"source": "audit-policy.yaml", "path": POLICY, "role": "control-plane"}));
    laptop.describe(&laptop.supply(config, Release::NEWEST)?)?;
    for line in STORY {
        step(&format!("laptop: {line}"));
        workspace::run(outside.command("sh")?.args(["-c", &Laptop::as_user(line)]))?;
    }
    if args.keep {
        step(KEPT_HINT);
        return cluster.keep();
    }
    step("taking the nodes down");
    Ok(())
}
