//! Which field of KubeletConfiguration a kubelet flag stands for.

use std::collections::BTreeSet;

use kubewright_catalog::{Release, Schema, Shape};
use kubewright_config::{ApiVersion, Kind};
use kubewright_yaml::{Entry, Node, Value};

use super::{Process, forms};
use crate::UserFlag;

/// The fields whose names are not their flag's in camel case.
const RENAMED: [(&str, &str); 16] = [
    ("anonymous-auth", "authentication.anonymous.enabled"),
    ("authentication-token-webhook", "authentication.webhook.enabled"),
    ("authorization-mode", "authorization.mode"),
    ("client-ca-file", "authentication.x509.clientCAFile"),
    ("event-qps", "eventRecordQPS"),
    ("image-gc-high-threshold", "imageGCHighThresholdPercent"),
    ("image-gc-low-threshold", "imageGCLowThresholdPercent"),
    ("logging-format", "logging.format"),
    ("manifest-url", "staticPodURL"),
    ("minimum-image-ttl-duration", "imageMinimumGCAge"),
    ("pod-manifest-path", "staticPodPath"),
    ("pod-max-pids", "podPidsLimit"),
    ("registry-qps", "registryPullQPS"),
    ("reserved-cpus", "reservedSystemCPUs"),
    ("rotate-server-certificates", "serverTLSBootstrap"),
    ("v", "logging.verbosity"),
];

/// The path and type of the field that a flag replaces. Gates are merged, and the others have another form as a flag.
pub fn kubelet_field(release: Release, flag: &str) -> Option<(&'static str, Schema)> {
    if ["feature-gates", "register-with-taints", "reserved-memory"].contains(&flag) {
        return None;
    }
    let root = release.schema(Kind::Kubelet.api_version(ApiVersion::V1Beta4), Kind::Kubelet.name())?;
    let plain = flag.replace(['-', '_'], "");
    // Most are the flag in camel case, which spares reading every field.
    let mut words = flag.split(['-', '_']);
    let first = words.next().unwrap_or_default().to_owned();
    let camel = words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |all, (start, rest)| all + &start.to_uppercase() + rest);
    let by_letters = || root.fields().find(|field| field.name.eq_ignore_ascii_case(&plain));
    let by_name = || root.field(&camel).or_else(by_letters).map(|field| field.name);
    let path = RENAMED.iter().find(|(name, _)| *name == flag).map(|(_, path)| *path).or_else(by_name)?;
    Some((path, path.split('.').try_fold(root, |schema, name| Some(schema.field(name)?.schema))?))
}

/// Lays a kubelet's flags over its config, each placed where the flag is written.
pub(crate) fn overlay_kubelet_flags(config: &mut Node, process: Process<'_>) {
    for name in BTreeSet::from_iter(process.known().map(|(_, flag)| flag.name)) {
        if let Some((given, (path, schema))) = process.get(name).zip(kubelet_field(process.release, name)) {
            let value = value_of(given, schema.shape()).filter(|_| !process.is_unknown(given.value));
            config.set(path, Node { value: value.unwrap_or(Value::Unknown), span: given.value_span.clone() });
        }
    }
}

fn value_of(flag: &UserFlag<'_>, shape: Shape) -> Option<Value> {
    let text = |part: &str| Node { value: Value::String(part.to_owned()), span: flag.span_of(part) };
    let entry = |pair: &str| {
        let (key, value) = pair.split_once(['=', '<'])?;
        Some(Entry { key: key.trim().to_owned(), key_span: flag.span_of(key), value: text(value.trim()) })
    };
    match shape {
        Shape::Bool => flag.as_bool().map(Value::Bool),
        Shape::Int { .. } | Shape::Uint { .. } => forms::integer(flag.value).map(Value::Int),
        Shape::List(_) => Some(Value::List(flag.items().map(text).collect())),
        Shape::Map(_) => flag.items().map(entry).collect::<Option<_>>().map(Value::Map),
        _ => Some(Value::String(flag.value.to_owned())),
    }
}
