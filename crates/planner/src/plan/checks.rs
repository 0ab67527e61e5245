//! Runs the rules of `check` on the parts of a file that this node will use.

use std::sync::Arc;

use kubewright_check::{Command, Policy, Surroundings, Verdict, check_node};
use kubewright_config::{Documents, Kind, Reading, WantedVersion};
use kubewright_finding::{Finding, Span};
use kubewright_model::observed::Observed;
use kubewright_model::{Error, Reporter, Result};

use super::Plan;
use super::node_document::NodeDocument;

/// The documents of `reading`, unless a rule stops the command. Other findings go to the reporter.
/// With no documents the node is to follow the stored config, so that is checked against its disk.
pub fn checked_documents(
    seen: &Observed,
    reading: Reading,
    policy: Policy<'_>,
    reporter: &dyn Reporter,
) -> Result<Documents> {
    let version = &seen.stored.version;
    let given = reading.documents;
    let node = NodeDocument::find(seen, &given, &mut Plan::default()).map(|document| document.kind);
    let used =
        Documents { init: given.init.clone().filter(|_| node == Some(Kind::Init)), ..seen.documents_with(&given) };
    let surroundings = Surroundings { disk: seen.disk(), images: None };
    let mut findings = check_node(&used, reading.findings, Command::Init, version, surroundings);
    if node == Some(Kind::Join) {
        let join = Documents { join: given.join.clone(), ..Documents::default() };
        findings.extend(check_node(&join, Vec::new(), Command::Join, version, surroundings));
    }
    // The stored documents are there for the rules' sake. Their own faults are not this change's.
    let follows = Kind::ALL.iter().all(|kind| given.written(*kind).is_none());
    let stored = Kind::ALL.into_iter().filter(|kind| given.written(*kind).is_none() || !seen.takes(*kind));
    let stored: Vec<_> = stored.filter_map(|kind| used.written(kind)).map(|document| document.span.source()).collect();
    let is_stored =
        |finding: &Finding| !follows && stored.iter().any(|source| Arc::ptr_eq(source, finding.span.source()));
    findings.retain(|finding| !is_stored(finding) && matches!(policy.verdict(finding), Verdict::Stop | Verdict::Show));
    if policy.stops(&findings) && other_version(seen, &given).is_none() {
        return Err(Error::refused(findings));
    }
    reporter.findings(&findings);
    Ok(given)
}

/// How a file's `kubernetesVersion` departs from the cluster's.
pub(super) enum OtherVersion {
    /// As a file's does once the cluster has been upgraded. It is written here.
    Older(Span),
    Newer,
}

/// This node's own version asks for nothing new, nor does a label such as `stable-1.34` that names the release.
pub(super) fn other_version(seen: &Observed, documents: &Documents) -> Option<OtherVersion> {
    let cluster = documents.cluster.as_ref().filter(|_| seen.node.is_control_plane())?;
    let (own, stored) = (seen.record(&seen.node.name).version, &seen.stored.version);
    let mut present = own.iter().chain([stored]);
    let (is_other, is_older) = match cluster.kubernetes_version.parse().ok()? {
        WantedVersion::Exact(version) => (present.all(|present| *present != version), version < *stored),
        label => {
            (present.all(|it| label.minor() != Some(it.minor())), label.minor().is_some_and(|it| it < stored.minor()))
        }
    };
    is_other
        .then(|| if is_older { OtherVersion::Older(cluster.span("kubernetesVersion")) } else { OtherVersion::Newer })
}
