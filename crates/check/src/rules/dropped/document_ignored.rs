use kubewright_config::Kind;
use kubewright_finding::Finding;

use super::shared_document_ignored::UPGRADE_READS_ONLY_ITS_OWN_SINCE;
use crate::{Command, Evidence, OnNode, Origin, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "document-ignored",
    summary: "A document is given to a command that does not read it",
    explanation: "\
`init` reads InitConfiguration, `join` reads JoinConfiguration, and `upgrade` and `reset` each read their own. \
kubeadm passes over the others, at best with one line of warning, so a node's name, labels or flags are lost.

Put the node's settings in the document that its command reads. One file that serves several commands, as kind's \
does, is sound, and gets only a note.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let (Origin::File, &[command]) = (&subject.context.origin, subject.context.commands.as_slice()) else { return };
    let has = |kind| subject.documents.written(kind).is_some_and(|root| root.get("kind").is_some());
    let own = match command {
        Command::Init => Kind::Init,
        Command::Join => Kind::Join,
        Command::Upgrade if subject.release.minor() < UPGRADE_READS_ONLY_ITS_OWN_SINCE => return,
        Command::Upgrade => Kind::Upgrade,
    };
    for kind in [Kind::Init, Kind::Join, Kind::Upgrade, Kind::Reset].into_iter().filter(|kind| *kind != own) {
        let Some(place) = subject.written(kind, "kind") else { continue };
        // The command has its own document, and this one's command has all that it needs too.
        let is_shared = has(own) && (has(Kind::Cluster) || kind != Kind::Init && kind != Kind::Join);
        let finding = if is_shared || matches!(kind, Kind::Upgrade | Kind::Reset) && command == Command::Init {
            Finding::note(RULE.name, place.span(), format!("`kubeadm {}` passes over {kind}", command.name()))
        } else if command == Command::Upgrade {
            Finding::warning(RULE.name, place.span(), format!("`kubeadm upgrade` does not read {kind}"))
                .help("a node keeps the settings that it joined with; edit its kubelet's flags in place")
        } else {
            Finding::error(RULE.name, place.span(), format!("`kubeadm {}` does not read {kind}", command.name()))
                .help(format!("put this node's settings in {own}"))
        };
        findings.push(finding.label("none of its settings takes effect"));
    }
}
