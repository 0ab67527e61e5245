use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_finding::Finding;
use kubewright_render::Entry;

use crate::UserFlag;
use crate::certainty::{as_tried, soften};
use crate::rules::refusal::{ALWAYS, Process, Releases, TRIED, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-conflict",
    summary: "Two flags exclude or contradict each other",
    explanation: "\
Each flag is valid alone, but the component exits when it has both. One of the two may be kubeadm's own: it always \
sets `enable-admission-plugins`, the service account key files and the cluster signing files, and before 1.30 it \
sets `authorization-mode` even beside `authorization-config`.

Remove one of the two, or bring the values in line. An empty value switches off one of kubeadm's own file flags.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A flag, and the flags that cannot stand beside it. A name that ends in `-` is a prefix.
const EXCLUSIVE: [(&str, &[&str], &str); 4] = [
    ("admission-control", &["enable-admission-plugins", "disable-admission-plugins"], "remove admission-control"),
    ("peer-cert-allowed-cn", &["peer-cert-allowed-hostname"], "keep one of them"),
    ("authentication-config", &["oidc-"], "move the issuer into the file's `jwt` list"),
    (
        "authorization-config",
        &["authorization-mode", "authorization-webhook-"],
        "list the authorizers in the file alone",
    ),
];

/// A flag, the flag of kubeadm's own that it excludes, the releases that set that one, and the way out.
const EXCLUDES_DEFAULT: [(&str, &str, Releases, &str); 5] = [
    ("discovery", "initial-cluster", ALWAYS, "set that flag to \"\""),
    ("authorization-config", "authorization-mode", 0..=29, "upgrade to 1.30, or remove that flag with a patch"),
    ("admission-control", "enable-admission-plugins", ALWAYS, "use enable-admission-plugins instead"),
    ("service-account-signing-endpoint", "service-account-signing-key-file", ALWAYS, "set that flag to \"\""),
    ("discovery-srv", "initial-cluster", ALWAYS, "set that flag to \"\""),
];

/// Of each pair of flags with their defaults, the first must exceed the second times a factor, under a condition.
type Order = ((&'static str, f64), (&'static str, f64), f64, &'static str);
/// A factor that lets the two be equal.
const OR_EQUAL: f64 = 0.999_999_999;
#[rustfmt::skip]
const ORDERS: [Order; 7] = [
    (("coordinated-leadership-renew-deadline", 10.0), ("coordinated-leadership-retry-period", 2.0), 1.0, ""),
    (("leader-elect-lease-duration", 15.0), ("leader-elect-renew-deadline", 10.0), 1.0, "leader-elect?=true"),
    (("leader-elect-renew-deadline", 10.0), ("leader-elect-retry-period", 2.0), 1.2, "leader-elect?=true"),
    (("coordinated-leadership-lease-duration", 15.0), ("coordinated-leadership-renew-deadline", 10.0), 1.0, ""),
    (("election-timeout", 1000.0), ("heartbeat-interval", 100.0), 5.0 * OR_EQUAL, ""),
    (("audit-log-truncate-max-batch-size", 10_485_760.0), ("audit-log-truncate-max-event-size", 102_400.0), OR_EQUAL, "audit-log-path"),
    (("audit-webhook-truncate-max-batch-size", 10_485_760.0), ("audit-webhook-truncate-max-event-size", 102_400.0), OR_EQUAL, "audit-webhook-config-file"),
];

const HTTP2_SUITES: [&str; 2] = ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let is_plain = |process: &Process<'_>| process.set.flags.is_empty() && process.component != Component::Etcd;
    for process in Process::all(subject).filter(|process| !is_plain(process)) {
        let mut found = exclusive(process);
        found.extend(EXCLUDES_DEFAULT.iter().filter_map(|row| excludes_default(process, row)));
        found.extend(ORDERS.iter().filter_map(|order| out_of_order(process, order)));
        found.extend(plugins_on_and_off(process));
        found.extend(shadowed_variables(process));
        let single = [signers, node_port, no_requests, verbosity, http2_suites, etcd_tls, etcd_v2, repeated_entry];
        found.extend(single.iter().filter_map(|find| find(process)));
        findings.extend(found.into_iter().map(|finding| as_tried(subject, finding.label(process.exits()))));
    }
}

fn conflict(flag: &UserFlag<'_>, message: String, help: &str) -> Finding {
    Finding::error(RULE.name, flag.value_span.clone(), message).help(help)
}

fn exclusive(process: Process<'_>) -> Vec<Finding> {
    let mut found = Vec::new();
    for (name, others, help) in EXCLUSIVE {
        let Some(flag) = process.filled(name) else { continue };
        let is_other = |given: &str| others.iter().any(|other| forms::matches_flag(other, given));
        for (other, _) in process.known().filter(|(_, known)| is_other(known.name)) {
            let message = format!("{} and {name} exclude each other", other.name);
            let finding = Finding::error(RULE.name, other.name_span.clone(), message).help(help);
            found.push(finding.related(flag.name_span.clone(), "the other one"));
        }
    }
    found
}

fn excludes_default(process: Process<'_>, row: &(&str, &str, Releases, &str)) -> Option<Finding> {
    let (name, default, releases, help) = row;
    let flag = process.filled(name).filter(|_| process.is_at(releases) && process.get(default).is_none())?;
    // A patch may have taken it out.
    if process.in_pod(default) == Some("") {
        return None;
    }
    let message = format!("{name} excludes {default}, which kubeadm {} sets", process.release.minor());
    Some(Finding::error(RULE.name, flag.name_span.clone(), message).help(*help))
}

fn out_of_order(process: Process<'_>, (long, short, factor, condition): &Order) -> Option<Finding> {
    let read = |(name, default): (&str, f64)| match process.get(name) {
        Some(flag) if name.contains("leader") => forms::seconds(flag.value),
        Some(flag) => flag.value.parse().ok(),
        None => Some(default),
    };
    let flag = process.get(long.0).or(process.get(short.0))?;
    let (longer, shorter) = (read(*long)?, read(*short)?);
    (longer <= shorter * factor && process.meets(condition)).then(|| {
        let times = if *factor <= 1.0 { String::new() } else { format!("{factor:.1} times ") };
        let message = format!("{} ({longer}) must exceed {times}{} ({shorter})", long.0, short.0);
        let finding =
            conflict(flag, message, "raise the first or lower the second; one that is not given has its default");
        process
            .get(short.0)
            .into_iter()
            .fold(finding, |found, other| found.related(other.value_span.clone(), "the shorter"))
    })
}

fn plugins_on_and_off(process: Process<'_>) -> impl Iterator<Item = Finding> {
    let disabled = process.items("disable-admission-plugins").into_iter();
    disabled.filter(move |item| process.lists("enable-admission-plugins", item.text) == Some(true)).map(|item| {
        let message = format!("{} is in both enable-admission-plugins and disable-admission-plugins", item.text);
        Finding::error(RULE.name, item.span(), message).help("take it off one of the lists")
    })
}

/// kubeadm leaves its own signing flags empty only when the CA's key is not on the node.
fn signers(process: Process<'_>) -> Option<Finding> {
    const SHARED: [&str; 2] = ["cluster-signing-cert-file", "cluster-signing-key-file"];
    let is_single =
        |name: &str| name.starts_with("cluster-signing-") && name.ends_with("-file") && !SHARED.contains(&name);
    let (flag, _) = process.known().find(|(given, flag)| is_single(flag.name) && !given.value.is_empty())?;
    let shared = SHARED.into_iter().find(|name| process.get(name).is_none_or(|flag| !flag.value.is_empty()))?;
    let message = format!("{} excludes {shared}, which kubeadm sets", flag.name);
    let mut finding = conflict(flag, message, "set cluster-signing-cert-file and cluster-signing-key-file to \"\"");
    let key = kubewright_render::paths::join(&process.subject.documents.cluster.as_ref()?.certificates_dir, "ca.key");
    if process.get(shared).is_none() && kubewright_render::resolve(process.subject.disk(), &key).1 != Entry::File {
        soften(&mut finding, "unless the CA is external");
    }
    Some(finding)
}

fn node_port(process: Process<'_>) -> Option<Finding> {
    let flag = process.get("kubernetes-service-node-port")?;
    let (first, last) = forms::port_range(process.get("service-node-port-range").map_or("30000-32767", |f| f.value))?;
    let port = flag.value.parse::<u16>().ok().filter(|port| *port != 0 && !(first..=last).contains(port))?;
    let message = format!("{} {port} is outside service-node-port-range {first}-{last}", flag.name);
    Some(conflict(flag, message, "choose a port in the range, or widen it"))
}

fn no_requests(process: Process<'_>) -> Option<Finding> {
    let zero = |name| process.get(name).filter(|flag| flag.value == "0");
    let flag = zero("max-mutating-requests-inflight").and(zero("max-requests-inflight"))?;
    let is_fair = process.leaves_on("enable-priority-and-fairness");
    let message = "max-requests-inflight and max-mutating-requests-inflight are both 0, which leaves no seats to share";
    (is_fair && process.is_at(&since(23))).then(|| conflict(flag, message.into(), "raise one of them"))
}

fn verbosity(process: Process<'_>) -> Option<Finding> {
    let flag = process.filled("vmodule").filter(|_| process.is_at(&since(23)))?;
    process.get("logging-format").filter(|format| format.value == "json")?;
    Some(conflict(flag, "vmodule works only with the text logging-format".into(), "remove one of the two"))
}

fn http2_suites(process: Process<'_>) -> Option<Finding> {
    let name = if process.component == Component::Etcd { "cipher-suites" } else { "tls-cipher-suites" };
    let flag = process.filled(name).filter(|_| process.component != Component::Kubelet)?;
    let is = |name, value| process.get(name).is_some_and(|flag| flag.value == value || process.is_unknown(flag.value));
    let is_needless = (is("tls-min-version", "VersionTLS13") && process.is_at(&since(22)))
        || process.get("disable-http2-serving").is_some_and(|flag| flag.as_bool() != Some(false))
        || is("secure-port", "0")
        || is("tls-min-version", "TLS1.3")
        || (process.component == Component::Etcd && process.release.etcd_line() < 5);
    let lacks_both = HTTP2_SUITES.iter().all(|suite| process.lists(flag.name, suite) == Some(false));
    let message = format!("{name} lacks the suite that HTTP/2 requires");
    (lacks_both && !is_needless).then(|| conflict(flag, message, &format!("add {}", HTTP2_SUITES.join(" or "))))
}

fn etcd_tls(process: Process<'_>) -> Option<Finding> {
    let least =
        process.get("tls-min-version").filter(|flag| flag.value == "TLS1.3" && process.component == Component::Etcd)?;
    let other =
        process.filled("cipher-suites").or(process.get("tls-max-version").filter(|most| most.value == "TLS1.2"))?;
    let finding = conflict(other, format!("{} cannot stand beside tls-min-version TLS1.3", other.name), "remove it");
    Some(finding.related(least.value_span.clone(), "the other one"))
}

fn etcd_v2(process: Process<'_>) -> Option<Finding> {
    let stage =
        process.get("v2-deprecation").filter(|stage| stage.value.starts_with("write") || stage.value == "gone")?;
    let message = format!("enable-v2 cannot stand beside v2-deprecation {}", stage.value);
    process.meets("enable-v2=true").then(|| conflict(stage, message, "remove enable-v2"))
}

/// etcd reads each flag from the environment too, and refuses to choose between the two.
fn shadowed_variables(process: Process<'_>) -> Vec<Finding> {
    let is_etcd = process.component == Component::Etcd && process.is_at(&TRIED);
    let list = process.subject.node(Kind::Cluster, "etcd.local.extraEnvs").filter(|_| is_etcd);
    let shadowed = |variable: &kubewright_yaml::Node| {
        // The name looks like a placeholder, and a finding that is placed on it would be dropped.
        let entry = variable.entry("name")?;
        let name = entry.value.as_str()?;
        let flag = name.strip_prefix("ETCD_")?.to_lowercase().replace('_', "-");
        let message = format!("{name} sets {flag}, which etcd is given as a flag too");
        let finding = Finding::error(RULE.name, entry.key_span.clone(), message);
        process.has(&flag).then(|| finding.help(format!("remove it, and set {flag} in `extraArgs`")))
    };
    list.iter().flat_map(|list| list.items()).filter_map(shadowed).collect()
}

fn repeated_entry(process: Process<'_>) -> Option<Finding> {
    ["authorization-mode", "service-account-issuer"].into_iter().find_map(|name| {
        let mut seen = std::collections::HashSet::new();
        let again = process.items(name).into_iter().find(|item| !seen.insert(item.text))?;
        Some(conflict(again.flag, format!("{name} names {} twice", again.text), "name it once"))
    })
}
