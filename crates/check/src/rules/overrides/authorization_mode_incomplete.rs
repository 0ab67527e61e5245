use kubewright_catalog::Component;
use kubewright_finding::{Finding, Severity};

use crate::{Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "authorization-mode-incomplete",
    summary: "`authorization-mode` leaves out `Node` or `RBAC`",
    explanation: "\
The flag replaces kubeadm's `Node,RBAC`. Without `Node` no kubelet may register, and without `RBAC` neither the \
controllers nor `admin.conf` have any rights, so `init` times out. It is only a warning if a `Webhook` or `ABAC` \
mode might grant those rights.

Keep both and add yours after them; `--fix` does.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const NEEDED: [&str; 2] = ["Node", "RBAC"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(flag) = subject.flag(Component::ApiServer, "authorization-mode") else { return };
    let modes = || subject.flags_named(Component::ApiServer, "authorization-mode").flat_map(UserFlag::items);
    let has = |mode: &str| modes().any(|item| item.eq_ignore_ascii_case(mode));
    let missing: Vec<_> = NEEDED.into_iter().filter(|mode| !has(mode)).collect();
    let has_config_file = subject.flag(Component::ApiServer, "authorization-config").is_some();
    if missing.is_empty() || flag.value.is_empty() || has("AlwaysAllow") || has_config_file {
        return;
    }
    let severity = if has("Webhook") || has("ABAC") { Severity::Warning } else { Severity::Error };
    let effect = if has("RBAC") { "no kubelet may register its node" } else { "the controllers have no rights" };
    let others = flag.items().filter(|mode| !NEEDED.iter().any(|needed| needed.eq_ignore_ascii_case(mode)));
    let is_elsewhere = |mode: &&str| has(mode) && !flag.items().any(|item| item.eq_ignore_ascii_case(mode));
    let mended = NEEDED.into_iter().filter(|mode| !is_elsewhere(mode)).chain(others).collect::<Vec<_>>().join(",");
    let message = format!("authorization-mode replaces kubeadm's Node,RBAC and lacks {}", missing.join(" and "));
    // A mode that is put first could grant what the user's own authorizer denies.
    let repair = flag.set_value(&mended).filter(|_| severity == Severity::Error);
    let finding = Finding::new(RULE.name, severity, flag.value_span.clone(), message);
    findings.push(finding.label(effect).help(format!("write {mended}")).fix(repair));
}
