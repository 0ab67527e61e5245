use kubewright_catalog::Minor;
use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "deprecated-setting",
    summary: "A setting works, but upstream is about to take it away",
    explanation: "\
kube-proxy's `ipvs` mode was declared deprecated in 1.35. From 1.37 it stands behind a feature gate, which a later \
release will switch off. The finding is a note until the removal has begun, and a warning from then on.

Move to what the finding names before the upgrade that removes the setting.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

struct Deprecation {
    kind: Kind,
    field: &'static str,
    value: &'static str,
    announced: Minor,
    /// When the first step of the removal was made.
    begun: Minor,
    help: &'static str,
}

const DEPRECATIONS: &[Deprecation] = &[Deprecation {
    kind: Kind::KubeProxy,
    field: "mode",
    value: "ipvs",
    announced: Minor(35),
    begun: Minor(37),
    help: "write `nftables`, or on a kernel older than 5.13 `iptables`",
}];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let minor = subject.release.minor();
    for Deprecation { kind, field, value, announced, begun, help } in DEPRECATIONS {
        if let Some(written) = subject.written(*kind, field).filter(|it| it.text == *value && minor >= *announced) {
            let severity = if minor >= *begun { Severity::Warning } else { Severity::Note };
            let message = format!("`{field}: {value}` of {kind} has been deprecated since {announced}");
            findings.push(
                Finding::new(RULE.name, severity, written.span(), message)
                    .label("a later release removes it")
                    .help(*help),
            );
        }
    }
}
