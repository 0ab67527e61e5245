//! Reads the file of `plan` and `apply`, and runs the rules of `check` on the parts that this node will use.

use kubewright_check::{Command, Policy, Surroundings, Verdict, check_node};
use kubewright_config::{Documents, Kind, WantedVersion};
use kubewright_finding::Finding;
use kubewright_host::disk::Root;

use super::node_document::NodeDocument;
use super::{Observed, Plan};
use crate::input::{Input, supported_release};
use crate::{Error, Reporter, Result};

/// The documents of `input`, unless a rule stops the command. Other findings go to the reporter.
/// With no documents the node is to follow the stored config, so that is checked against its disk.
pub fn checked_documents(
    seen: &Observed,
    input: &Input,
    policy: Policy<'_>,
    reporter: &dyn Reporter,
) -> Result<Documents> {
    let version = &seen.stored.version;
    let reading = input.with_absolute_patches().read(supported_release(version, reporter)?)?;
    let given = reading.documents;
    let node = NodeDocument::find(seen, &given, &mut Plan::default()).map(|document| document.kind);
    let used =
        Documents { init: given.init.clone().filter(|_| node == Some(Kind::Init)), ..seen.documents_with(&given) };
    let surroundings = Surroundings { disk: &Root::machine(), images: None };
    let mut findings = check_node(&used, reading.findings, Command::Init, version, surroundings);
    if node == Some(Kind::Join) {
        let join = Documents { join: given.join.clone(), ..Documents::default() };
        findings.extend(check_node(&join, Vec::new(), Command::Join, version, surroundings));
    }
    // The stored documents are there for the rules' sake. Their own faults are not this change's.
    let follows = Kind::ALL.iter().all(|kind| given.written(*kind).is_none());
    let is_stored = |finding: &Finding| !follows && finding.span.file().starts_with("ConfigMap ");
    findings.retain(|finding| !is_stored(finding) && matches!(policy.verdict(finding), Verdict::Stop | Verdict::Show));
    if policy.stops(&findings) && !asks_for_another_version(seen, &given) {
        return Err(Error::refused(findings));
    }
    reporter.findings(&findings);
    Ok(given)
}

/// This node's own version asks for nothing new, nor does a label such as `stable-1.34` that names the release.
pub(super) fn asks_for_another_version(seen: &Observed, documents: &Documents) -> bool {
    let own = seen.record(&seen.node.name).version;
    let mut present = own.iter().chain([&seen.stored.version]);
    match documents
        .cluster
        .as_ref()
        .filter(|_| seen.node.is_control_plane())
        .and_then(|cluster| cluster.kubernetes_version.parse().ok())
    {
        Some(WantedVersion::Exact(version)) => present.all(|present| *present != version),
        Some(label) => present.all(|present| label.minor() != Some(present.minor())),
        None => false,
    }
}
