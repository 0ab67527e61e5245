//! Reads the file of an upgrade, and says which parts of it will not be used.

use kubewright_catalog::Catalog;
use kubewright_check::Policy;
use kubewright_config::{Doc, Kind, Timeouts, UpgradeConfiguration};
use kubewright_finding::Finding;
use kubewright_model::{Error, Reporter, Result};

use crate::input::Input;

/// The UpgradeConfiguration of a file with the flags laid over it. Other documents are reported, and not used.
pub fn read_config(
    input: &Input,
    ignored: &[String],
    as_kubeadm: bool,
    reporter: &dyn Reporter,
) -> Result<Doc<UpgradeConfiguration>> {
    let reading = input.only(Kind::Upgrade).read(Catalog::current().release(Catalog::NEWEST))?;
    let mut findings = reading.findings;
    let unused = Kind::ALL.into_iter().filter(|kind| *kind != Kind::Upgrade);
    findings.extend(unused.filter_map(|kind| Some((kind, input.place_of(kind)?))).map(|(kind, span)| {
        Finding::warning(
            "document-ignored",
            span,
            format!("`upgrade` does not use this {kind}: it takes the cluster's stored config"),
        )
        .help("to change a setting, run `kubewright apply` with this file before or after the upgrade")
    }));
    if (Policy { as_kubeadm, ignored }).stops(&findings) {
        return Err(Error::refused(findings));
    }
    reporter.findings(&findings);
    let config = reading.documents.upgrade.unwrap_or_default();
    for name in unused_timeouts(&config.timeouts) {
        reporter.warn(&format!(
            "{}: `upgrade` does not use this timeout, only upgradeManifests and controlPlaneComponentHealthCheck",
            config.key_span(format!("timeouts.{name}").as_str())
        ));
    }
    Ok(config)
}

/// One that stands at its default asks for nothing: `config migrate` writes them all.
fn unused_timeouts(timeouts: &Timeouts) -> impl Iterator<Item = &'static str> {
    let default = Timeouts::default();
    [
        ("kubeletHealthCheck", timeouts.kubelet_health_check != default.kubelet_health_check),
        ("kubernetesAPICall", timeouts.kubernetes_api_call != default.kubernetes_api_call),
        ("etcdAPICall", timeouts.etcd_api_call != default.etcd_api_call),
        ("tlsBootstrap", timeouts.tls_bootstrap != default.tls_bootstrap),
        ("discovery", timeouts.discovery != default.discovery),
    ]
    .into_iter()
    .filter_map(|(name, is_set)| is_set.then_some(name))
}
