use kubewright_catalog::{Catalog, Release, Workflow};
use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity, nearest};
use kubewright_yaml::edit;

use crate::{Evidence, OnNode, Rule, Subject, Written};

pub(super) const RULE: Rule = Rule {
    name: "unknown-phase",
    summary: "`skipPhases` names a phase that the command does not have",
    explanation: "\
kubeadm stops with `invalid phase name`, though `config validate` accepts the file. A sub-phase is written with its \
parent, as in `addon/kube-proxy`, and each item holds one name. `join` has no `addon` phases, so skip those only for \
`init`.

`kubeadm init --help` lists the phases of a release. `--fix` mends a name that has only one possible meaning.",
    evidence: Evidence::Line,
    on_node: OnNode::StopsStock,
    check: Some(check),
};

const LISTS: [(Kind, &str, Workflow); 5] = [
    (Kind::Init, "skipPhases", Workflow::Init),
    (Kind::Join, "skipPhases", Workflow::Join),
    (Kind::Reset, "skipPhases", Workflow::Reset),
    (Kind::Upgrade, "apply.skipPhases", Workflow::UpgradeApply),
    (Kind::Upgrade, "node.skipPhases", Workflow::UpgradeNode),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (kind, field, workflow) in LISTS {
        for written in subject.written_items(kind, field) {
            findings.extend(judge(written, workflow, subject.release));
        }
    }
}

fn judge(written: Written<'_>, workflow: Workflow, release: Release) -> Option<Finding> {
    let has = |release: &Release, workflow, name: &str| release.phases(workflow).any(|phase| phase == name);
    let (name, command) = (written.text, workflow.command());
    if has(&release, workflow, name) {
        return None;
    }
    let rename = |meant: &str| edit::replace_scalar(written.node, &meant.into());
    if let Some(group) = name.strip_suffix("/all").filter(|group| has(&release, workflow, group)) {
        let finding = Finding::error(RULE.name, written.span(), format!("skipping {name} skips nothing"));
        return Some(finding.help(format!("write {group} (`--fix` does)")).fix(rename(group)));
    }
    let elsewhere: Vec<_> = Catalog::current().releases().filter(|other| has(other, workflow, name)).collect();
    let last_part = |phase: &str| phase.rsplit('/').next().unwrap_or_default().to_lowercase();
    let alike: Vec<_> = release.phases(workflow).filter(|phase| last_part(phase) == last_part(name)).collect();
    let owner = Workflow::ALL.into_iter().find(|other| has(&release, *other, name));
    let (help, repair) = match (elsewhere.first().zip(elsewhere.last()), owner, alike.as_slice()) {
        (Some((first, _)), ..) if first.minor() > release.minor() => {
            (format!("it was added in {}", first.minor()), None)
        }
        (Some((_, last)), ..) => (format!("{} was the last release to have it; delete it", last.minor()), None),
        _ if name.contains(',') => ("give each phase an item of its own".to_owned(), None),
        (_, None, [meant]) => (format!("write {meant} (`--fix` does)"), rename(meant)),
        (_, Some(other), _) => (format!("it is a phase of `{}`; delete it here", other.command()), None),
        _ => match nearest(name, release.phases(workflow)) {
            Some(meant) => (format!("did you mean {meant}?"), None),
            None => (format!("`kubeadm {command} --help` lists the phases"), None),
        },
    };
    // An unmeasured release may have a new phase, but not under another's name or a misspelling.
    let is_sure = release.is_measured() || elsewhere.is_empty() && (owner.is_some() || !alike.is_empty());
    let severity = if is_sure { Severity::Error } else { Severity::Warning };
    let message = format!("`kubeadm {command}` {} has no phase {name}", release.minor());
    Some(
        Finding::new(RULE.name, severity, written.span(), message)
            .label("the command will fail")
            .help(help)
            .fix(repair),
    )
}
