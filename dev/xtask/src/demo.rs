//! `cargo xtask demo`: an ordinary user builds a cluster from bare hosts through a jump host, changes it, and restores it.

use anyhow::Result;
use kubewright_lab::{Config, Lab, Laptop, Node, Release};
use serde_json::json;
use std::path::PathBuf;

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
/// It is told last, and is the README's picture.
const WORST_DAY: [&str; 4] = [
    "kubewright backup create --config cluster.yaml --to . --recipient \"$(cat ~/.ssh/id_ed25519.pub)\"",
    "kubectl --kubeconfig admin.conf -n kube-system delete daemonset kube-proxy",
    "kubewright backup restore ./*.age --identity ~/.ssh/id_ed25519 --config cluster.yaml --yes",
    "kubectl --kubeconfig admin.conf -n kube-system get daemonset kube-proxy",
];

#[derive(clap::Args)]
pub struct Args {
    /// Leave the nodes running afterwards
    #[arg(long)]
    keep: bool,
    /// Draw the backup and the restore into this SVG file
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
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
    let mut transcript = String::new();
    for line in WORST_DAY {
        step(&format!("laptop: {line}"));
        let said = laptop.sh(&format!("{line} 2>&1"))?;
        print!("{said}");
        transcript.extend(
            [format!("$ {line}\n")]
                .into_iter()
                .chain(said.lines().filter(|it| !it.starts_with("...")).map(|it| format!("{it}\n"))),
        );
    }
    args.picture.iter().try_for_each(|path| std::fs::write(path, crate::picture::of_terminal(&transcript)))?;
    if args.keep {
        step(KEPT_HINT);
        return cluster.keep();
    }
    step("taking the nodes down");
    Ok(())
}
