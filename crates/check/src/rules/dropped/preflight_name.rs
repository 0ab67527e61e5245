use kubewright_catalog::Minor;
use kubewright_config::Kind;
use kubewright_finding::{Finding, nearest};

use crate::{Evidence, OnNode, Rule, Subject, Written};

pub(super) const RULE: Rule = Rule {
    name: "preflight-name",
    summary: "`ignorePreflightErrors` names no check, or mixes `all` with names",
    explanation: "\
kubeadm compares each item with a check's name, ignoring case, and says nothing about an item that matches none, so \
the check that was meant still stops the command. It refuses `all` beside other names, and before 1.29 it may refuse \
`all` in a file at all.

Write the name as it stands in `[ERROR Name]`, one to an item.",
    evidence: Evidence::Line,
    on_node: OnNode::Handled,
    check: Some(check),
};

const LISTS: [(Kind, &str); 6] = [
    (Kind::Init, "nodeRegistration.ignorePreflightErrors"),
    (Kind::Join, "nodeRegistration.ignorePreflightErrors"),
    (Kind::Reset, "ignorePreflightErrors"),
    (Kind::Upgrade, "apply.ignorePreflightErrors"),
    (Kind::Upgrade, "node.ignorePreflightErrors"),
    (Kind::Upgrade, "plan.ignorePreflightErrors"),
];

/// The checks that people ask to ignore. Others hold a path or a port, so only a near miss of these is reported.
const COMMON: [&str; 12] = [
    "ControlPlaneNodesReady",
    "CoreDNSMigration",
    "CoreDNSUnsupportedPlugins",
    "ExternalEtcdVersion",
    "Hostname",
    "ImagePull",
    "IsPrivilegedUser",
    "KubeletVersion",
    "KubernetesVersion",
    "NumCPU",
    "Swap",
    "SystemVerification",
];

const LAST_SEEN_TO_REFUSE_ALL: Minor = Minor(25);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (kind, field) in LISTS {
        let is_all = |name: &Written<'_>| name.text.eq_ignore_ascii_case("all");
        let has_names = subject.written_items(kind, field).any(|name| !is_all(&name));
        for name in subject.written_items(kind, field) {
            let refused = |message: &str, help: &str| {
                Finding::error(RULE.name, name.span(), format!("`ignorePreflightErrors` {message}"))
                    .label("the command will fail")
                    .help(help)
            };
            findings.extend(match is_all(&name) {
                true if subject.release.minor() <= LAST_SEEN_TO_REFUSE_ALL => {
                    Some(refused("cannot hold `all` at this release", "name the checks, or pass the flag instead"))
                }
                true => has_names.then(|| refused("holds `all` beside other names", "keep either `all` or the names")),
                false => unmatched(name),
            });
        }
    }
}

fn unmatched(name: Written<'_>) -> Option<Finding> {
    let help = if name.text.contains(',') {
        "give each check an item of its own".to_owned()
    } else if name.text.contains('/') {
        format!("a path's slashes become dashes: {}", name.text.replace('/', "-"))
    } else {
        format!("did you mean {}?", nearest(name.text, COMMON).filter(|meant| !meant.eq_ignore_ascii_case(name.text))?)
    };
    let message = format!("no preflight check is called {}", name.text);
    Some(Finding::error(RULE.name, name.span(), message).label("nothing is ignored").help(help))
}
