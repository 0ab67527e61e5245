use kubewright_catalog::{CloudProvider, Component, Minor};
use kubewright_finding::{Finding, Severity};

use super::providers::{EXTERNAL, PROVIDER, gate_setting, live_flag};
use crate::{Evidence, FlagSet, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "cloud-provider-unavailable",
    summary: "`cloud-provider` names a provider that the release lacks or has switched off",
    explanation: "\
The providers that were built into Kubernetes have been removed: OpenStack in 1.26, AWS in 1.27, Azure and vSphere in \
1.30, and GCE in 1.31. In 1.29 and 1.30 those that remain are off unless the feature gate `DisableCloudProviders` is \
false. A component that is given such a name, or a name that never existed, exits at start.

Set `cloud-provider: external` on the kubelet and the controller manager, take the flag off the API server, and deploy \
your cloud's cloud-controller-manager and CSI driver.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const DISABLED: &str = "DisableCloudProviders";
/// The API server wants both gates off for a built-in provider, and both on for `external`.
const API_SERVER_GATES: &[&str] = &[DISABLED, "DisableKubeletCloudCredentialProviders"];
/// Before this the API server took any name.
const API_SERVER_VALIDATES: Minor = Minor(29);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for set in subject.flag_sets() {
        let is_lenient = set.component == Component::ApiServer && subject.release.minor() < API_SERVER_VALIDATES;
        let Some(flag) = live_flag(subject, set, PROVIDER).filter(|_| !is_lenient) else { continue };
        let provider = CloudProvider::named(flag.value);
        let is_present = provider.is_some_and(|provider| subject.release.minor() < provider.removed);
        let finding =
            if is_present || flag.value == EXTERNAL { gated(subject, set, flag) } else { Some(absent(flag, provider)) };
        findings.extend(finding.map(|finding| finding.label(format!("{} exits at start", set.component))));
    }
}

fn absent(flag: &UserFlag<'_>, provider: Option<CloudProvider>) -> Finding {
    let (component, name) = (flag.component, flag.value);
    let why = match provider {
        Some(provider) => format!("was removed in {}", provider.removed),
        None => "is not one that Kubernetes has".to_owned(),
    };
    Finding::error(RULE.name, flag.value_span.clone(), format!("{component}'s cloud-provider `{name}` {why}"))
        .help(go_external(flag))
}

fn gated(subject: &Subject<'_>, set: &FlagSet<'_>, flag: &UserFlag<'_>) -> Option<Finding> {
    let wanted = flag.value == EXTERNAL;
    let gates = match set.component {
        Component::ApiServer => API_SERVER_GATES,
        _ if wanted => return None,
        _ => &[DISABLED],
    };
    let is_wrong = |name: &&str| {
        let gate = subject.release.gate(set.component, name).filter(|gate| !gate.locked);
        gate.is_some_and(|gate| gate_setting(subject, set, name).unwrap_or(gate.default) != wanted)
    };
    let wrong: Vec<_> = gates.iter().copied().filter(is_wrong).map(|gate| format!("{gate}={wanted}")).collect();
    if wrong.is_empty() || set.each("feature-gates").any(|flag| subject.is_unknown(flag.value)) {
        return None;
    }
    // A joining kubelet's configuration comes from the cluster, and may set the gate.
    let is_unseen =
        set.component == Component::Kubelet && subject.documents.init.is_none() && subject.cluster_api().is_none();
    let severity = if is_unseen { Severity::Warning } else { Severity::Error };
    let (component, minor, gates) = (set.component, subject.release.minor(), wrong.join(","));
    let message = format!("at {minor}, {component} refuses cloud-provider `{}` without {gates}", flag.value);
    let help = format!("{}; or set those feature gates, which works until 1.30", go_external(flag));
    Some(Finding::new(RULE.name, severity, flag.value_span.clone(), message).help(help))
}

fn go_external(flag: &UserFlag<'_>) -> String {
    let step = if flag.component == Component::ApiServer { "remove the flag" } else { "set it to `external`" };
    let successor = CloudProvider::named(flag.value).map_or("your cloud", |provider| provider.successor);
    format!("{step}, and deploy the cloud-controller-manager of {successor}")
}
