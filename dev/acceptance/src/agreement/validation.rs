//! Holds `config validate` against the real kubeadm's, on the documents of `settings/kubeadm.txt`.

use anyhow::{Result, ensure};
use kubewright_lab::Release;

use crate::{CONFIG, Tool, sandbox};

/// `= KIND` starts a section, and each other line is the inside of a flow map: one document of v1beta4.
const DOCUMENTS: &str = include_str!("../../settings/kubeadm.txt");

/// Fails, listing each, if the two programs disagree on whether a document is valid.
pub fn assert_same_validation(release: Release) -> Result<()> {
    let machine = sandbox(release)?;
    let (mut kind, mut accepted, mut disagreements) = ("", 0, Vec::new());
    let version = format!("kubernetesVersion: {}", release.tag());
    let document =
        |kind: &str, fields: &str| format!("# YAML\n{{apiVersion: kubeadm.k8s.io/v1beta4, kind: {kind}, {fields}}}\n");
    for line in DOCUMENTS.lines() {
        if let Some(heading) = line.strip_prefix("= ") {
            kind = heading;
            continue;
        }
        // With no version, kubeadm would ask the network for one.
        let config = match kind {
            "ClusterConfiguration" => document(kind, &format!("{version}, {line}")),
            "InitConfiguration" => [document(kind, line), document("ClusterConfiguration", &version)].join("---\n"),
            _ => document(kind, line),
        };
        machine.write(CONFIG, config)?;
        let arguments = format!("config validate --config {CONFIG}");
        let (stock, ours) = (Tool::Stock.run(&machine, &arguments)?, Tool::Kubewright.run(&machine, &arguments)?);
        // kubeadm validates an UpgradeConfiguration only when it upgrades, before it looks for a cluster.
        let is_refused_later = kind == "UpgradeConfiguration"
            && Tool::Stock
                .run(&machine, &format!("upgrade node --dry-run --config {CONFIG}"))?
                .mentions("Invalid value");
        accepted += usize::from(stock.succeeded());
        if (stock.succeeded() && !is_refused_later) != ours.succeeded() {
            disagreements
                .push(format!("{kind} {line}\n    kubeadm: {:?}\n    kubewright: {:?}", stock.stderr, ours.stderr));
        }
    }
    ensure!(disagreements.is_empty(), "at {release}, validation differs on:\n{}", disagreements.join("\n"));
    ensure!(accepted > 0, "at {release}, kubeadm refused every document");
    Ok(())
}
