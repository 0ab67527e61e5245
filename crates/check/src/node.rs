//! The rules, as the commands that change a node run them.

use kubewright_catalog::{Catalog, Version};
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_render::Renderer;

use crate::{Command, Context, OnNode, Subject, Surroundings, certainty, silence};

/// Runs every rule on the documents that `command` is about to act on.
///
/// `from_reading` is what reading and validation found; it is returned with the rest, in the order of the file.
/// Leave out a document that the command will not use, or its faults are reported too.
pub fn check_node(
    documents: &Documents,
    from_reading: Vec<Finding>,
    command: Command,
    version: &Version,
    surroundings: Surroundings<'_>,
) -> Vec<Finding> {
    let context = on_node(command, version);
    let subject = Subject::new(documents, Catalog::current().release(version.minor()), &context, surroundings);
    silence::settle(certainty::judge(&subject, crate::rules(), from_reading))
}

/// Like [`check_node`], for a node that the command has already rendered.
///
/// The Pods and the kubelet's configuration are those of `renderer`, and so are the version and the disk. Its patches
/// stand in for the folder that the documents name, so they may hold some that are in no file.
pub fn check_rendered_node(
    documents: &Documents,
    from_reading: Vec<Finding>,
    command: Command,
    renderer: &Renderer<'_>,
) -> Vec<Finding> {
    let context = on_node(command, &renderer.version);
    let surroundings = Surroundings { disk: renderer.disk, images: None };
    let subject = Subject::new(documents, renderer.release, &context, surroundings).rendered_by(renderer);
    silence::settle(certainty::judge(&subject, crate::rules(), from_reading))
}

fn on_node(command: Command, version: &Version) -> Context {
    Context { commands: vec![command], version: Some(version.clone()), on_node: true, ..Context::default() }
}

/// What decides whether an error stops a node command.
#[derive(Debug, Clone, Copy, Default)]
pub struct Policy<'a> {
    /// The program was run through a link named `kubeadm`.
    pub as_kubeadm: bool,
    /// `--ignore-preflight-errors`, together with the config's own list.
    pub ignored: &'a [String],
}

/// What a node command does about a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Show it, and change nothing.
    Stop,
    /// Show it and go on.
    Show,
    /// Make the repair and say so.
    Repair,
    /// Nothing: it is about what stock kubeadm ignores, and this command handles that input itself.
    Handled,
}

impl Policy<'_> {
    /// What to do about `finding`. An error of no known rule stops the command.
    pub fn verdict(&self, finding: &Finding) -> Verdict {
        let ignored = |name: &String| name.eq_ignore_ascii_case(finding.rule) || name.eq_ignore_ascii_case("all");
        match crate::rule(finding.rule).map_or(OnNode::StopsStock, |rule| rule.on_node) {
            OnNode::Repaired => Verdict::Repair,
            OnNode::Handled => Verdict::Handled,
            _ if !finding.is_error() || self.ignored.iter().any(ignored) => Verdict::Show,
            OnNode::Stops if self.as_kubeadm => Verdict::Show,
            OnNode::Stops | OnNode::StopsStock | OnNode::Refuses => Verdict::Stop,
        }
    }

    /// Whether any of `findings` stops the command.
    pub fn stops(&self, findings: &[Finding]) -> bool {
        findings.iter().any(|finding| self.verdict(finding) == Verdict::Stop)
    }
}
