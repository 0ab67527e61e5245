use kubewright_catalog::Component;
use kubewright_finding::Finding;

use crate::certainty::as_tried;
use crate::rules::refusal::{ALWAYS, Item, Process, Releases, advice, forms, mend_case, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-without-effect",
    summary: "A flag is accepted, but does nothing as things stand",
    explanation: "\
The component starts and says nothing, but the flag has no effect. An audit log without a policy stays empty, and a \
policy without a log or webhook records nothing. The scheduler ignores its client and profiling flags once it has a \
config file.

Add what the finding names, or remove the flag.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A flag, or a prefix that ends in `-`; the flags of which it needs one; and what happens without.
const IDLE_WITHOUT: &[(&str, &[&str], &str)] = &[
    ("audit-log-path", &["audit-policy-file"], "no event is ever recorded"),
    ("audit-webhook-config-file", &["audit-policy-file"], "no event is ever sent"),
    ("audit-policy-file", &["audit-log-path", "audit-webhook-config-file"], "the events go nowhere"),
    // With a policy, the row above reports it.
    ("audit-log-", &["audit-log-path", "audit-policy-file"], "there is no audit log"),
    ("oidc-", &["oidc-issuer-url", "oidc-client-id", "authentication-config"], "no OIDC token is accepted"),
];

/// The scheduler's flags that its config file overrules, with the field for each.
const IN_SCHEDULER_FILE: [(&str, &str); 5] = [
    ("profiling", "enableProfiling"),
    ("contention-profiling", "enableContentionProfiling"),
    ("kube-api-qps", "clientConnection.qps"),
    ("kube-api-burst", "clientConnection.burst"),
    ("kube-api-content-type", "clientConnection.contentType"),
];

/// A list flag, its choices, the releases that pass over any other entry, and what comes of that.
type Skipped = (&'static str, &'static [&'static str], Releases, &'static str);
const SKIPPED: [Skipped; 2] = [
    (
        "kubelet-preferred-address-types",
        &["Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"],
        ALWAYS,
        "kubelets are never reached by it",
    ),
    ("authorization-mode", forms::AUTHORIZERS, 0..=29, "kubeadm leaves it out"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut found = Vec::new();
    if let Some(process) = Process::of(subject, Component::ApiServer) {
        found.extend(IDLE_WITHOUT.iter().filter_map(|row| idle(process, row)));
        found.extend(SKIPPED.iter().filter(|row| process.is_at(&row.2)).flat_map(|row| skipped_entries(process, row)));
    }
    if let Some(process) = Process::of(subject, Component::Scheduler).filter(|it| it.filled("config").is_some()) {
        found.extend(IN_SCHEDULER_FILE.iter().filter_map(|(name, field)| {
            // Only a warning, since the file may well say the same.
            let message = format!("kube-scheduler ignores {name} when it has a config file");
            let finding = Finding::warning(RULE.name, process.get(name)?.name_span.clone(), message);
            Some(finding.label("the file's value or default counts").help(format!("set `{field}` in that file")))
        }));
    }
    findings.extend(found.into_iter().map(|finding| as_tried(subject, finding)));
}

fn idle(process: Process<'_>, (name, partners, effect): &(&str, &[&str], &str)) -> Option<Finding> {
    let (flag, _) =
        process.known().find(|(given, flag)| forms::matches_flag(name, flag.name) && !given.value.is_empty())?;
    // Later releases refuse these outright. Earlier ones could take audit sinks from the API.
    let is_moot =
        if *name == "oidc-" { process.is_at(&since(29)) } else { process.get("audit-dynamic-configuration").is_some() };
    (!is_moot && partners.iter().all(|partner| !process.has(partner))).then(|| {
        let needed = partners.first().copied().unwrap_or_default();
        Finding::error(RULE.name, flag.name_span.clone(), format!("{} does nothing without {needed}", flag.name))
            .label(*effect)
            .help(format!("add {needed}, or remove this flag"))
    })
}

fn skipped_entries(process: Process<'_>, (name, choices, _, effect): &Skipped) -> Vec<Finding> {
    let unknown = process.items(name).into_iter().filter(|item| !item.text.is_empty() && !choices.contains(&item.text));
    let finding = |item: Item<'_>| {
        let (word, names) = (item.text.trim(), choices.iter().copied());
        let fix = if choices.contains(&word) { item.tidy() } else { mend_case(&item.span(), word, names.clone()) };
        Finding::error(RULE.name, item.span(), format!("{name} holds `{}`, which is not one of its choices", item.text))
            .label(*effect)
            .help(advice(word, names))
            .fix(fix)
    };
    unknown.map(finding).collect()
}
