//! The commands: one file and one row each.

mod addon;
mod all_nodes;
mod backup;
pub mod catalog;
mod certs;
mod change;
mod check;
mod completion;
mod config;
mod documents;
mod drift;
mod etcd;
mod explain;
mod hosts;
mod init;
mod inventory;
mod join;
mod kubeconfig;
mod lsp;
mod manual;
mod node;
mod procedures;
mod reset;
mod rotate;
mod sandbox;
mod status;
mod token;
mod upgrade;
mod version;

use crate::cli::Row;

/// Every command, in the order of the help.
pub const COMMANDS: &[Row] = &[
    // Checking
    Row::verdict::<check::Check>("check", "Find the settings that will be ignored, overwritten or fatal"),
    Row::verdict::<explain::Explain>("explain", "Say what a rule means, or list the rules"),
    Row::new::<lsp::Lsp>("lsp", "Serve an editor: findings as you type, quick fixes, hover and completion"),
    Row::new::<catalog::Catalog>("catalog", "List the releases that are known, or learn one from its binaries"),
    // Making and unmaking nodes
    Row::new::<init::Init>("init", "Start a new cluster on this machine"),
    Row::new::<join::Join>("join", "Make this machine a worker or another control plane of a cluster"),
    Row::new::<reset::Reset>("reset", "Undo init or join on this machine, keeping your own files"),
    // Changing a running cluster
    Row::new::<change::Plan>("plan", "Show what applying a config would change"),
    Row::new::<change::Apply>("apply", "Make every host of an Inventory, or this node, match a config"),
    Row::new::<change::Rollback>("rollback", "Undo the last change"),
    Row::verdict::<drift::Drift>("drift", "Compare what runs with the stored config"),
    Row::verdict::<status::Status>("status", "Show how every node and etcd are, and what mends each problem"),
    Row::new::<status::SupportBundle>("support-bundle", "Gather the status, logs and masked configs of every node"),
    Row::new::<node::Node>("node", "Take a node out of the cluster"),
    Row::new::<upgrade::Upgrade>("upgrade", "Move the cluster to another Kubernetes version"),
    Row::new::<addon::Addons>("addon", "See or change who manages CoreDNS and kube-proxy"),
    Row::new::<rotate::Rotate>("rotate", "Replace the certificates, the CAs or a key, on every host"),
    // The worst day
    Row::new::<backup::Backup>("backup", "Make, prove, schedule and restore backups"),
    Row::new::<etcd::Etcd>("etcd", "Recover etcd from a lost quorum, or give its space back"),
    // For kubewright's own use
    Row::new::<backup::Upkeep>(kubewright_agent::upkeep::COMMAND, "Do what a control plane's timer finds due").hidden(),
    Row::new::<all_nodes::FleetStep>(kubewright_fleet::wire::COMMAND, "Do this host's part for an operator").hidden(),
    Row::new::<change::RecoverAtBoot>(
        kubewright_agent::apply::BOOT_COMMAND,
        "Finish or undo a change after a power cut",
    )
    .hidden(),
    Row::new::<sandbox::Sandbox>(kubewright_agent::sandbox::COMMAND, "Do the work inside a rehearsal's sandbox")
        .hidden(),
    // The rest of kubeadm's commands
    Row::new::<token::Token>("token", "Manage the tokens with which nodes join"),
    Row::new::<certs::Certs>("certs", "Show, renew and request certificates").also("certificates"),
    Row::new::<kubeconfig::Kubeconfig>("kubeconfig", "Make kubeconfigs"),
    Row::new::<config::Config>("config", "Print, validate, convert and export configurations, and list their images"),
    Row::new::<version::Version>("version", "Print the version"),
    Row::new::<completion::Completion>("completion", "Print a shell's completion script"),
    Row::new::<manual::Manual>("manual", "Write the manual pages to a folder"),
];
