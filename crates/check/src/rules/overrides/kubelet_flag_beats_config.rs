use std::collections::BTreeSet;

use kubewright_config::Kind;
use kubewright_config::{Duration, normalize_socket};
use kubewright_finding::{Finding, Span};
use kubewright_yaml::Node;
use serde_json::Value as Json;

use crate::{Evidence, FlagSet, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-flag-beats-config",
    summary: "A kubelet flag beats the KubeletConfiguration field for the same setting",
    explanation: "\
Flags win over the kubelet's config file. A flag in `kubeletExtraArgs` therefore hides the field on this node, while \
nodes without the flag follow the field. A map such as `eviction-hard` is replaced whole, not merged. kubeadm itself \
passes `criSocket` in place of `containerRuntimeEndpoint`.

Keep each setting in one place. For one node's own value, use a `kubeletconfiguration` patch.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// The fields whose names are not their flag's in camel case.
const RENAMED: [(&str, &str); 19] = [
    ("anonymous-auth", "authentication.anonymous.enabled"),
    ("authentication-token-webhook", "authentication.webhook.enabled"),
    ("authorization-mode", "authorization.mode"),
    ("client-ca-file", "authentication.x509.clientCAFile"),
    ("event-qps", "eventRecordQPS"),
    ("image-gc-high-threshold", "imageGCHighThresholdPercent"),
    ("image-gc-low-threshold", "imageGCLowThresholdPercent"),
    ("kernel-memcg-notification", "kernelMemcgNotification"),
    ("logging-format", "logging.format"),
    ("manifest-url", "staticPodURL"),
    ("minimum-image-ttl-duration", "imageMinimumGCAge"),
    ("pod-manifest-path", "staticPodPath"),
    ("pod-max-pids", "podPidsLimit"),
    ("registry-qps", "registryPullQPS"),
    ("reserved-cpus", "reservedSystemCPUs"),
    ("rotate-server-certificates", "serverTLSBootstrap"),
    ("streaming-idle-timeout", "streamingConnectionIdleTimeout"),
    ("system-cgroups", "systemCgroups"),
    ("v", "logging.verbosity"),
];

/// The kubelet merges feature gates, and taints have another form as a flag.
const NOT_COMPARED: [&str; 2] = ["feature-gates", "register-with-taints"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for set in subject.kubelets() {
        findings.extend(own_config_file(subject, set));
        let Some(config) = &subject.documents.kubelet else { continue };
        for flag in &set.flags {
            let Some((field, node)) = field_of(flag.name, &config.written) else { continue };
            if !config.is_unknown(&field) && !agrees(flag, &node.to_json()) {
                findings.push(beaten(flag.name_span.clone(), flag.name, &field, node));
            }
        }
        findings.extend(runtime(subject, set));
    }
}

fn beaten(place: Span, winner: &str, field: &str, loser: &Node) -> Finding {
    Finding::warning(
        RULE.name,
        place,
        format!("{winner} beats `{field}` of KubeletConfiguration, which has another value"),
    )
    .label("the field does nothing on this node")
    .help("keep the setting in one of the two places")
    .related(loser.span.clone(), "the value that loses")
}

fn field_of<'a>(flag: &str, config: &'a Node) -> Option<(String, &'a Node)> {
    let plain = flag.replace('-', "");
    let by_name =
        || config.entries().iter().map(|entry| entry.key.as_str()).find(|key| key.eq_ignore_ascii_case(&plain));
    let field = RENAMED.iter().find(|(name, _)| *name == flag).map(|(_, field)| *field).or_else(by_name)?;
    let node = config.at(field).filter(|node| !node.is_null() && !NOT_COMPARED.contains(&flag))?;
    Some((field.to_owned(), node))
}

fn agrees(flag: &UserFlag<'_>, field: &Json) -> bool {
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let items = || flag.items().map(|item| item.replace('<', "=")).collect::<BTreeSet<_>>();
    match field {
        Json::Bool(on) => flag.as_bool() == Some(*on),
        Json::Array(list) => items() == list.iter().map(text).collect(),
        Json::Object(map) => items() == map.iter().map(|(key, value)| format!("{key}={}", text(value))).collect(),
        _ => match (text(field).parse::<Duration>(), flag.value.parse::<Duration>()) {
            (Ok(one), Ok(other)) => one == other,
            _ => text(field) == flag.value,
        },
    }
}

fn runtime(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    const FIELD: &str = "containerRuntimeEndpoint";
    let (socket, field) =
        subject.written(set.kind, "nodeRegistration.criSocket").zip(subject.written(Kind::Kubelet, FIELD))?;
    let real = |socket: &str| normalize_socket(socket).replace("/var/run/", "/run/");
    (real(socket.text) != real(field.text)).then(|| beaten(socket.span(), "`criSocket`", FIELD, field.node))
}

fn own_config_file(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    let flag = set.get("config").filter(|flag| flag.value != kubewright_render::paths::KUBELET_CONFIG)?;
    let message = "the kubelet's `config` flag replaces the file that kubeadm writes";
    let finding = Finding::warning(RULE.name, flag.value_span.clone(), message)
        .label("KubeletConfiguration, its patches and kubeadm's defaults do not reach this node")
        .help("delete the flag, and use a `kubeletconfiguration` patch");
    (!subject.is_unknown(flag.value)).then_some(finding)
}
