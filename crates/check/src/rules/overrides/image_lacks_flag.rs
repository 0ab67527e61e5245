use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_finding::{Finding, Span};

use crate::rules::refusal::Process;
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "image-lacks-flag",
    summary: "An image of another version lacks a flag that kubeadm itself passes",
    explanation: "\
kubeadm writes each component's flags for the version that it ships. Up to 1.33 it gives etcd two `experimental-` \
flags, which etcd 3.7 no longer has, whatever `imageTag` says. A patch that changes an image changes no flag at all.

Choose a version that has the flags, or take them out with a `+json` patch.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject).filter(|process| process.set.kind == Kind::Cluster) {
        let Some((place, view)) = chosen_at(process).and_then(|at| Some((at, subject.view_of(process.component)?)))
        else {
            continue;
        };
        let own = view.flags.iter().map(|flag| flag.name.as_str()).filter(|name| process.set.get(name).is_none());
        let lacking: Vec<_> = own.filter(|name| process.release.flag(process.component, name).is_none()).collect();
        if !lacking.is_empty() {
            let message = format!(
                "{} lacks {}, which kubeadm {} passes",
                process.title(),
                lacking.join(" and "),
                subject.release.minor()
            );
            let help = "choose a version that this kubeadm supports, or take those flags out with a patch";
            findings.push(Finding::error(RULE.name, place, message).label(process.exits()).help(help));
        }
    }
}

/// Where the user chooses the component's version.
fn chosen_at(process: Process<'_>) -> Option<Span> {
    let Some((tag, patched)) = process.set.patched_tag.zip(process.subject.patched) else {
        let tag = process.subject.written(Kind::Cluster, "etcd.local.imageTag");
        return tag.filter(|_| process.component == Component::Etcd).map(|tag| tag.span());
    };
    let sources = patched.patches.of(process.component.name()).map(|file| &file.source);
    sources.filter_map(|source| source.text().rfind(tag).map(|at| source.span(at..at + tag.len()))).last()
}
