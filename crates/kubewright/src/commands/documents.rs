//! How the commands that only consult a config come by it: from a file, from flags, or from the cluster.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use kubewright_agent::input::Input;
use kubewright_agent::node::identity;
use kubewright_catalog::Version;
use kubewright_config::Documents;
use kubewright_finding::Source;
use kubewright_host::kube::Api;
use kubewright_model::Reporter;
use kubewright_model::stored::ConfigMapKey;
use kubewright_render::{HostFacts, NodeSettings, Renderer, UnknownDisk};

/// Certificates are often renewed because the cluster is down, so it gets one short try.
const ONE_TRY: Duration = Duration::from_secs(5);

/// The ClusterConfiguration that the cluster of `kubeconfig` stores, if it is usable.
pub fn from_cluster(kubeconfig: &Path) -> Result<Input> {
    let api = Api::from_file(kubeconfig)?.without_retries(ONE_TRY);
    let map = ConfigMapKey::CLUSTER.get(&api)?.unwrap_or_default();
    let text = map["data"][ConfigMapKey::CLUSTER.key].as_str().context("the cluster stores no ClusterConfiguration")?;
    let input = Input::parse(&Source::new(ConfigMapKey::CLUSTER.config_map, text));
    input.read(input.release())?;
    Ok(input)
}

/// The documents. What is wrong with them is shown, and stops the command only if it leaves no usable config.
pub fn read(input: &Input, reporter: &dyn Reporter) -> Result<Documents> {
    let reading = input.read(input.release())?;
    reporter.findings(&reading.findings);
    Ok(reading.documents)
}

/// A renderer for what no machine has a part in, such as the names of images.
pub fn renderer(documents: &Documents, version: &Version) -> Renderer<'static> {
    Renderer::new(documents, NodeSettings::of(documents), version, HostFacts::default(), &UnknownDisk)
}

/// A renderer for this machine as a control plane, under its own name and address unless the config gives others.
pub fn renderer_here(input: &Input, reporter: &dyn Reporter) -> Result<Renderer<'static>> {
    let documents = read(input, reporter)?;
    let mut node = NodeSettings::of(&documents);
    identity::settle_endpoint(&mut node.endpoint)?;
    Ok(Renderer::new(&documents, node, &input.version(reporter)?, identity::host_facts(), &UnknownDisk))
}
