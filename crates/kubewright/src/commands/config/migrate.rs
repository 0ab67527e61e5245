//! `config migrate`.
//!
//! Unlike kubeadm's, it keeps the file's other documents and its comments, and writes in nothing of the machine that it runs on.

use std::path::PathBuf;

use anyhow::Result;
use kubewright_agent::input::Input;
use kubewright_catalog::{Catalog, Release};
use kubewright_config::{ApiVersion, Kind, Reading, Taint, UpgradeConfiguration, rule, stored_api, to_versioned};
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_planner::edits::with_comments;
use serde_json::Value;

#[derive(clap::Args)]
pub struct Migrate {
    /// The file to convert
    #[arg(long, value_name = "FILE")]
    old_config: PathBuf,
    /// Where the result goes [default: standard output]
    #[arg(long, value_name = "FILE")]
    new_config: Option<PathBuf>,
    /// Write v1beta4 even for 1.30, which knows it only as an experiment
    #[arg(long)]
    allow_experimental_api: bool,
}

impl Migrate {
    pub fn run(self, reporter: &dyn Reporter) -> Result<()> {
        let input = Input::load(Some(&self.old_config))?;
        let reading = super::validate::strictly(read_at_any_api(&input), reporter)?;
        let api = [input.release(), Input::default().release()].map(stored_api).into_iter().max();
        let api = api.filter(|_| !self.allow_experimental_api).unwrap_or(ApiVersion::V1Beta4);
        let text = super::to_file(&convert(reading, api, Catalog::current().release(Catalog::NEWEST)))?;
        let text = input.source().map_or(text.clone(), |old| with_comments(old.text(), text));
        match self.new_config {
            // It may hold a token.
            Some(path) => disk::write(&path, text, disk::mode(&path)?.unwrap_or(0o600))?,
            None => reporter.output(&text),
        }
        Ok(())
    }
}

/// The file as its own release reads it or, if that release has dropped its API version, as the last one that had it.
fn read_at_any_api(input: &Input) -> Reading {
    let own = input.release();
    let older = Catalog::current().releases().rev().filter(|release| release.minor() < own.minor());
    let knows_api = |reading: &Reading| reading.findings.iter().all(|finding| finding.rule != rule::API_VERSION);
    let mut readings = std::iter::once(own).chain(older).map(|release| input.read_all(release));
    readings.find(knows_api).unwrap_or_else(|| input.read_all(own))
}

fn convert(Reading { documents, foreign, .. }: Reading, api: ApiVersion, release: Release) -> Vec<Value> {
    let components = [Kind::Kubelet, Kind::KubeProxy].into_iter().filter_map(|kind| documents.written(kind));
    let untouched: Vec<Value> =
        components.chain(foreign.iter().map(|other| &other.root)).map(|root| root.to_json()).collect();
    let init = documents.init.map(|mut init| {
        let node = &mut init.value.node_registration;
        node.image_pull_serial.get_or_insert(true);
        node.taints.get_or_insert_with(|| vec![Taint::control_plane()]);
        to_versioned(Kind::Init, &init.value, api.max(init.api), release)
    });
    let cluster = documents.cluster.map(|doc| to_versioned(Kind::Cluster, &doc.value, api.max(doc.api), release));
    let join = documents.join.map(|mut join| {
        let node = &mut join.value.node_registration;
        node.image_pull_serial.get_or_insert(true);
        if join.value.control_plane.is_some() {
            node.taints.get_or_insert_with(|| vec![Taint::control_plane()]);
        }
        to_versioned(Kind::Join, &join.value, api.max(join.api), release)
    });
    let reset = documents.reset.map(|doc| to_versioned(Kind::Reset, &doc.value, doc.api, release));
    let upgrade = documents.upgrade.map(|mut upgrade| {
        spell_out_upgrade(&mut upgrade.value);
        to_versioned(Kind::Upgrade, &upgrade.value, upgrade.api, release)
    });
    [init, cluster, join, reset, upgrade].into_iter().flatten().chain(untouched).collect()
}

/// Writes in the defaults that the model leaves unset, as kubeadm prints them.
pub(super) fn spell_out_upgrade(UpgradeConfiguration { apply, node, plan, .. }: &mut UpgradeConfiguration) {
    let of_apply = [&mut apply.certificate_renewal, &mut apply.etcd_upgrade, &mut apply.image_pull_serial];
    let of_node = [&mut node.certificate_renewal, &mut node.etcd_upgrade, &mut node.image_pull_serial];
    for switch in of_apply.into_iter().chain(of_node).chain([&mut plan.etcd_upgrade]) {
        switch.get_or_insert(true);
    }
    for policy in
        [&mut apply.image_pull_policy, &mut node.image_pull_policy].into_iter().filter(|policy| policy.is_empty())
    {
        *policy = "IfNotPresent".to_owned();
    }
}
