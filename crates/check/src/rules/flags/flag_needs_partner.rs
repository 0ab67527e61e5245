use kubewright_catalog::Component;
use kubewright_config::shape::quantity;
use kubewright_finding::{Finding, Span};

use crate::certainty::as_tried;
use crate::rules::refusal::{ALWAYS, Process, Releases, TRIED, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-needs-partner",
    summary: "A flag is refused without another flag or a feature gate",
    explanation: "\
Some flags work only in pairs, and the component exits when it has one half: the `Webhook` authorizer without its \
config file, an OIDC issuer without a client ID, `EventRateLimit` without an admission configuration, or a flag \
whose feature gate is off.

Add what the finding names, or remove the flag.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A setting, the setting that it needs, and the releases that insist. `flag=entry` is an entry of the flag's list.
const PARTNERS: &[(&str, &str, Releases)] = &[
    ("authorization-mode=Webhook", "authorization-webhook-config-file", ALWAYS),
    ("authorization-mode=ABAC", "authorization-policy-file", ALWAYS),
    ("authorization-webhook-config-file", "authorization-mode=Webhook", ALWAYS),
    ("authorization-policy-file", "authorization-mode=ABAC", ALWAYS),
    ("enable-admission-plugins=EventRateLimit", "admission-control-config-file", ALWAYS),
    ("enable-admission-plugins=ImagePolicyWebhook", "admission-control-config-file", ALWAYS),
    ("encryption-provider-config-automatic-reload=true", "encryption-provider-config", ALWAYS),
    ("oidc-issuer-url", "oidc-client-id", ALWAYS),
    ("oidc-client-id", "oidc-issuer-url", ALWAYS),
    ("service-account-issuer", "service-account-signing-key-file", 0..=18),
    ("exit-on-lock-contention=true", "lock-file", ALWAYS),
    ("image-credential-provider-config", "image-credential-provider-bin-dir", TRIED),
    ("image-credential-provider-bin-dir", "image-credential-provider-config", TRIED),
    ("emulation-forward-compatible=true", "emulated-version", ALWAYS),
    ("runtime-config-emulation-forward-compatible=true", "emulated-version", ALWAYS),
    ("enable-log-rotation=true", "log-outputs", ALWAYS),
    ("experimental-enable-lease-checkpoint-persist=true", "experimental-enable-lease-checkpoint", ALWAYS),
];

/// A flag, and the gate without which it is refused.
const GATED: &[(&str, &str)] = &[
    ("authentication-config", "StructuredAuthenticationConfiguration"),
    ("authorization-config", "StructuredAuthorizationConfiguration"),
    ("peer-advertise-ip", "UnknownVersionInteroperabilityProxy"),
    ("peer-advertise-port", "UnknownVersionInteroperabilityProxy"),
    ("peer-ca-file", "UnknownVersionInteroperabilityProxy"),
    ("service-account-signing-endpoint", "ExternalServiceAccountTokenSigner"),
    ("requestheader-uid-headers", "RemoteRequestHeaderUID"),
    ("logging-format=json", "LoggingBetaOptions"),
    ("log-json-split-stream=true", "LoggingAlphaOptions"),
    ("log-text-split-stream=true", "LoggingAlphaOptions"),
    ("log-json-info-buffer-size", "LoggingAlphaOptions"),
    ("log-text-info-buffer-size", "LoggingAlphaOptions"),
];

/// Flags that name a certificate and its key, less the endings that tell the two apart.
const KEY_PAIRS: [(Component, &str); 11] = [
    (Component::ApiServer, "tls-"),
    (Component::ControllerManager, "tls-"),
    (Component::Scheduler, "tls-"),
    (Component::Etcd, ""),
    (Component::Etcd, "peer-"),
    (Component::ControllerManager, "cluster-signing-kube-apiserver-client-"),
    (Component::ControllerManager, "cluster-signing-kubelet-client-"),
    (Component::ControllerManager, "cluster-signing-kubelet-serving-"),
    (Component::ControllerManager, "cluster-signing-legacy-unknown-"),
    (Component::Etcd, "client-"),
    (Component::Etcd, "peer-client-"),
];

/// From here on any `oidc-` flag, even an empty one, needs the issuer and the client.
const OIDC_IS_STRICT: Releases = since(29);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject).filter(|process| !process.set.flags.is_empty()) {
        let partners = PARTNERS.iter().filter(|(.., releases)| process.is_at(releases));
        let mut found = Vec::from_iter(partners.filter_map(|(given, needed, _)| lacks(process, given, needed)));
        found.extend(GATED.iter().filter_map(|(name, gate)| gated(process, name, gate)));
        found.extend(stray_oidc_flag(process));
        let pairs = KEY_PAIRS.iter().filter(|(component, _)| *component == process.component && process.is_at(&TRIED));
        found.extend(pairs.filter_map(|(_, prefix)| half_a_pair(process, prefix)));
        findings.extend(found.into_iter().map(|finding| as_tried(subject, finding.label(process.exits()))));
    }
}

fn place(process: Process<'_>, setting: &str) -> Option<Span> {
    match setting.split_once('=') {
        Some((name, "true")) => {
            process.get(name).filter(|flag| flag.as_bool() == Some(true)).map(|flag| flag.span_of(flag.value))
        }
        Some((name, entry)) => process.items(name).iter().find(|item| item.text == entry).map(|item| item.span()),
        None => {
            process.filled(setting).filter(|flag| !process.is_unknown(flag.value)).map(|flag| flag.name_span.clone())
        }
    }
}

fn lacks(process: Process<'_>, given: &str, needed: &str) -> Option<Finding> {
    let span = place(process, given)?;
    let is_missing = match needed.split_once('=') {
        Some((name, entry)) => {
            !process.lists(name, entry)? && !process.in_pod(name).is_some_and(|list| list.contains(entry))
        }
        None => !process.has(needed),
    };
    // With a config file these flags are in conflict, and adding more would not help.
    let by_file = [("oidc-", "authentication-config"), ("authorization-", "authorization-config")];
    let is_replaced = by_file.iter().any(|(prefix, file)| given.starts_with(prefix) && process.filled(file).is_some());
    (is_missing && !is_replaced).then(|| {
        Finding::error(RULE.name, span, format!("{given} needs {needed}")).help(format!("add {needed}, or remove this"))
    })
}

fn gated(process: Process<'_>, name: &str, gate: &str) -> Option<Finding> {
    // The kubelet's flags for logs are judged with the fields that they stand for.
    let is_its_format = process.component == Component::Kubelet && name.starts_with("logging-");
    let is_zero = process.get(name).is_some_and(|flag| quantity(flag.value) == Some(0.0));
    let span = place(process, name).filter(|_| !is_its_format && !is_zero && process.gate_is_off(gate))?;
    let finding = Finding::error(RULE.name, span, format!("{name} needs the feature gate {gate}, which is off"));
    Some(finding.help(format!("add {gate}=true to the component's feature-gates")))
}

fn half_a_pair(process: Process<'_>, prefix: &str) -> Option<Finding> {
    let key = if prefix == "tls-" { "private-key-file" } else { "key-file" };
    let names = [format!("{prefix}cert-file"), format!("{prefix}{key}")];
    let flag = names.iter().find_map(|name| process.get(name))?;
    // With no Pod to ask, the other half may be kubeadm's own.
    process.in_pod(flag.name)?;
    let [missing] = Vec::from_iter(names.iter().filter(|name| !process.has(name)))[..] else { return None };
    let message = format!("{} and {} work only together, and {missing} has no value", names[0], names[1]);
    Some(Finding::error(RULE.name, flag.name_span.clone(), message).help("give both, or neither"))
}

fn stray_oidc_flag(process: Process<'_>) -> Option<Finding> {
    let (flag, _) = process.known().find(|(_, flag)| flag.name.starts_with("oidc-"))?;
    let has_none = ["oidc-issuer-url", "oidc-client-id", "authentication-config"].iter().all(|n| !process.has(n));
    (has_none && process.is_at(&OIDC_IS_STRICT)).then(|| {
        let message = format!("{} needs values for oidc-issuer-url and oidc-client-id", flag.name);
        Finding::error(RULE.name, flag.name_span.clone(), message).help("give both, or remove every oidc- flag")
    })
}
