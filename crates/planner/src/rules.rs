//! Runs the rules of `check` before a command changes the node.

use kubewright_catalog::Version;
use kubewright_check::{Command, Policy, Surroundings, Verdict, check_node};
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_model::{Error, Reporter, Result};
use kubewright_render::Disk;

/// Shows the findings, and fails if one of them stops the command. `from_reading` is what reading the config found.
pub fn enforce(
    disk: &dyn Disk,
    documents: &Documents,
    from_reading: Vec<Finding>,
    command: Command,
    version: &Version,
    policy: Policy<'_>,
    reporter: &dyn Reporter,
) -> Result<()> {
    let surroundings = Surroundings { disk, images: None };
    weigh(check_node(documents, from_reading, command, version, surroundings), policy, reporter)
}

/// Shows findings that are already made, and fails if one of them stops the command.
pub fn weigh(mut findings: Vec<Finding>, policy: Policy<'_>, reporter: &dyn Reporter) -> Result<()> {
    findings.retain(|finding| matches!(policy.verdict(finding), Verdict::Stop | Verdict::Show));
    if policy.stops(&findings) {
        return Err(Error::refused(findings));
    }
    reporter.findings(&findings);
    Ok(())
}
