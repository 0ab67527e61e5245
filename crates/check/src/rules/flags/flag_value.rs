use kubewright_catalog::Component::{self, ApiServer, ControllerManager, Etcd, Scheduler};
use kubewright_config::net::parse_cidrs;
use kubewright_finding::Finding;

use self::Wants::{EachOf, Form, Number, OneOf};
use crate::certainty::as_tried;
use crate::rules::refusal::{ALWAYS, Process, Releases, advice, forms, mend_case, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "flag-value",
    summary: "A flag's value is not one that the component accepts",
    explanation: "\
The value has the right type, but the component validates it further and exits: it is not one of the flag's choices, \
is out of range, or is not in the flag's format. Choices are case-sensitive, and lists take no spaces.

Use the value or the range that the finding gives. `--fix` mends case, and takes spaces out of lists.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// What a flag takes.
enum Wants {
    OneOf(&'static [&'static str]),
    /// A comma list of these.
    EachOf(&'static [&'static str]),
    /// A number, or a duration in seconds, from the first to the second; and how to say that.
    Number(f64, f64, &'static str),
    /// Text that passes the test; and how to say that.
    Form(fn(&str) -> bool, &'static str),
}

/// Components, flags parted by spaces, the releases that refuse, and what they want. A flag written `a/b` is validated
/// only when `b` is given too.
type Constraint = (&'static [Component], &'static str, Releases, Wants);

const API: &[Component] = &[ApiServer];
const MANAGER: &[Component] = &[ControllerManager];
const ELECTED: &[Component] = &[ControllerManager, Scheduler];
const PODS: &[Component] = &[ApiServer, ControllerManager, Scheduler];
const ETCD: &[Component] = &[Etcd];
const NOT_NEGATIVE: Wants = Number(0.0, f64::MAX, "zero or more");
const POSITIVE: Wants = Number(1.0, f64::MAX, "one or more");
const SIGNATURES: &[&str] = &["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"];
const MEDIA_TYPES: &[&str] = &["application/json", "application/yaml", "application/vnd.kubernetes.protobuf"];
const OLD_LOCKS: &[&str] = &["leases", "endpointsleases", "configmapsleases", "endpoints", "configmaps"];

#[rustfmt::skip]
const CONSTRAINTS: &[Constraint] = &[
    (PODS, "tls-min-version", ALWAYS, OneOf(forms::TLS_VERSIONS)),
    (PODS, "logging-format", ALWAYS, OneOf(forms::LOG_FORMATS)),
    (PODS, "v", since(23), NOT_NEGATIVE),
    (PODS, "bind-address", 0..=33, Form(|text| !text.is_empty(), "an IP address")),
    (API, "secure-port", ALWAYS, Number(1.0, 65535.0, "a port from 1 to 65535")),
    (API, "authorization-mode", since(30), EachOf(forms::AUTHORIZERS)),
    (API, "authorization-webhook-version/authorization-webhook-config-file", ALWAYS, OneOf(&["v1", "v1beta1"])),
    (API, "authentication-token-webhook-version/authentication-token-webhook-config-file", ALWAYS, OneOf(&["v1", "v1beta1"])),
    (API, "audit-log-format/audit-log-path", ALWAYS, OneOf(&["json", "legacy"])),
    (API, "audit-log-mode/audit-log-path audit-webhook-mode/audit-webhook-config-file", ALWAYS, OneOf(&["batch", "blocking", "blocking-strict"])),
    (API, "audit-log-version/audit-log-path audit-webhook-version/audit-webhook-config-file", since(24), OneOf(&["audit.k8s.io/v1"])),
    (API, "audit-log-maxage/audit-log-path audit-log-maxbackup/audit-log-path audit-log-maxsize/audit-log-path", ALWAYS, NOT_NEGATIVE),
    (API, "oidc-issuer-url/oidc-client-id", ALWAYS, Form(forms::is_https, "an https URL")),
    (API, "oidc-issuer-url/oidc-client-id", since(29), Form(|url| !forms::is_https(url) || forms::is_issuer_url(url), "a URL with no user, query or fragment")),
    (API, "oidc-signing-algs/oidc-issuer-url", ALWAYS, EachOf(SIGNATURES)),
    (API, "service-account-issuer", since(20), Form(|issuer| !issuer.is_empty(), "a URL or a name")),
    (API, "service-account-jwks-uri", since(20), Form(|url| url.is_empty() || forms::is_https(url), "an https URL")),
    (API, "service-account-max-token-expiration", since(20), Form(is_token_lifetime, "an hour or more")),
    (API, "service-cluster-ip-range", ALWAYS, Form(|text| parse_cidrs(text).is_some(), "one or two CIDRs")),
    (API, "endpoint-reconciler-type", ALWAYS, OneOf(&["lease", "master-count", "none"])),
    (API, "storage-backend", ALWAYS, OneOf(&["etcd3"])),
    (API, "storage-media-type", ALWAYS, OneOf(MEDIA_TYPES)),
    (API, "goaway-chance", since(31), Number(0.0, 0.02, "from 0 to 0.02")),
    (API, "max-requests-inflight max-mutating-requests-inflight request-timeout min-request-timeout", since(31), NOT_NEGATIVE),
    (API, "max-requests-inflight", 0..=18, NOT_NEGATIVE),
    (API, "apiserver-count", ALWAYS, POSITIVE),
    (API, "cors-allowed-origins", ALWAYS, Form(|list| !list.split(',').any(|one| one.starts_with('*')), "regular expressions, not globs")),
    (API, "cors-allowed-origins", since(31), Form(are_pinned, "expressions that start with ^ or // and end with $ or :")),
    (API, "watch-cache-sizes", since(20), Form(each_has_hash, "entries such as pods#100")),
    (API, "etcd-servers-overrides", ALWAYS, Form(each_has_hash, "entries such as /events#https://etcd:2379")),
    (API, "strict-transport-security-directives", since(31), Form(are_hsts_directives, "max-age=SECONDS, includeSubDomains and preload")),
    (API, "requestheader-uid-headers", ALWAYS, Form(|list| list.is_empty() || list.to_lowercase().contains("x-remote-uid"), "a list that holds X-Remote-Uid")),
    (ELECTED, "leader-elect-resource-lock", 0..=23, OneOf(OLD_LOCKS)),
    (ELECTED, "leader-elect-resource-lock", 24..=28, OneOf(&["leases", "endpointsleases", "configmapsleases"])),
    (ELECTED, "leader-elect-resource-lock", since(29), OneOf(&["leases"])),
    (&[Scheduler], "kube-api-burst", ALWAYS, NOT_NEGATIVE),
    (MANAGER, "concurrent-job-syncs concurrent-statefulset-syncs concurrent-horizontal-pod-autoscaler-syncs", ALWAYS, POSITIVE),
    (MANAGER, "concurrent-service-endpoint-syncs", ALWAYS, Number(1.0, 50.0, "from 1 to 50")),
    (MANAGER, "max-endpoints-per-slice", ALWAYS, Number(1.0, 1000.0, "from 1 to 1000")),
    (ETCD, "auto-compaction-mode", ALWAYS, OneOf(&["periodic", "revision"])),
    (ETCD, "auto-compaction-retention", ALWAYS, Form(is_retention, "a number, or a duration in h, m or s")),
    (ETCD, "election-timeout", ALWAYS, Number(1.0, 50_000.0, "at most 50000 milliseconds")),
    (ETCD, "initial-cluster-state", ALWAYS, OneOf(&["new", "existing"])),
    (ETCD, "log-level", ALWAYS, Form(is_log_level, "debug, info, warn, error, panic or fatal")),
    (ETCD, "logger", ALWAYS, Form(|name| name != "capnslog", "zap")),
    (ETCD, "tls-min-version tls-max-version", ALWAYS, OneOf(&["TLS1.2", "TLS1.3"])),
    (ETCD, "auth-token", ALWAYS, Form(|text| ["", "simple", "jwt"].contains(&text.split(',').next().unwrap_or(text)), "simple, or jwt with its options")),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for process in Process::all(subject).filter(|process| !process.set.flags.is_empty()) {
        let applies = |(components, _, releases, _): &&Constraint| {
            // etcd's were confirmed on 3.5, and 3.4 lets more through.
            let is_old_etcd = process.component == Etcd && process.release.etcd_line() < 5;
            components.contains(&process.component) && process.is_at(releases) && !is_old_etcd
        };
        findings.extend(versions(process).map(|finding| as_tried(subject, finding.label(process.exits()))));
        for (_, names, _, wants) in CONSTRAINTS.iter().filter(applies) {
            for (name, partner) in names.split(' ').map(|name| name.split_once('/').unwrap_or((name, ""))) {
                if partner.is_empty() || process.filled(partner).is_some() {
                    let found = faults(process, name, wants).into_iter();
                    findings.extend(found.map(|finding| as_tried(subject, finding.label(process.exits()))));
                }
            }
        }
    }
}

fn faults(process: Process<'_>, name: &str, wants: &Wants) -> Vec<Finding> {
    let refuse = |span, value: &str| Finding::error(RULE.name, span, format!("{name} cannot be `{value}`"));
    if let EachOf(choices) = wants {
        let wrong = process.items(name).into_iter().filter(|item| !choices.contains(&item.text));
        let finding = |item: crate::rules::refusal::Item<'_>| match item.text.trim() {
            word if word.is_empty() || choices.contains(&word) => {
                refuse(item.span(), item.text).help("take out spaces and spare commas (`--fix` does)").fix(item.tidy())
            }
            word => refuse(item.span(), word).help(advice(word, choices.iter().copied())).fix(mend_case(
                &item.span(),
                word,
                choices.iter().copied(),
            )),
        };
        return wrong.map(finding).collect();
    }
    let Some(flag) = process.get(name).filter(|flag| !process.is_unknown(flag.value)) else { return Vec::new() };
    let (value, finding) = (flag.value, refuse(flag.value_span.clone(), flag.value));
    let number = forms::seconds(value).or_else(|| value.parse().ok());
    Vec::from_iter(match wants {
        OneOf(choices) if !value.is_empty() && !choices.contains(&value) => {
            Some(finding.help(advice(value, choices.iter().copied())).fix(mend_case(
                &flag.value_span,
                value,
                choices.iter().copied(),
            )))
        }
        Number(least, most, wanted) if number.is_some_and(|number| number < *least || number > *most) => {
            Some(finding.help(format!("it must be {wanted}")))
        }
        Form(is_valid, wanted) if !is_valid(value) => Some(finding.help(format!("it must be {wanted}"))),
        _ => None,
    })
}

/// Flags that take a release close to the component's own, and so go stale with an upgrade.
fn versions(process: Process<'_>) -> impl Iterator<Item = Finding> {
    let own = process.release.minor().0;
    let previous = own.saturating_sub(1);
    let allowed = [
        ("show-hidden-metrics-for-version", previous..=previous),
        ("emulated-version", own.saturating_sub(3).max(31)..=own),
    ];
    allowed.into_iter().filter_map(move |(name, minors)| {
        let flag = process.get(name)?;
        let minor: u16 = flag.value.trim_start_matches("kube=").strip_prefix("1.")?.parse().ok()?;
        let choices = Vec::from_iter(minors.clone().map(|minor| format!("1.{minor}"))).join(" or ");
        let message = format!("{name} cannot be `{}` for {}", flag.value, process.title());
        let finding =
            Finding::error(RULE.name, flag.value_span.clone(), message).help(format!("use {choices}, or remove it"));
        (!minors.contains(&minor)).then_some(finding)
    })
}

fn is_token_lifetime(text: &str) -> bool {
    forms::seconds(text).is_none_or(|seconds| seconds == 0.0 || seconds >= 3600.0)
}

fn are_pinned(list: &str) -> bool {
    let is_pinned = |one: &str| (one.contains('^') || one.contains("//")) && one.contains(['$', ':']);
    // A glob is reported as one.
    list.is_empty() || list.split(',').all(|one| one.starts_with('*') || is_pinned(one))
}

fn each_has_hash(list: &str) -> bool {
    list.is_empty() || list.split(',').all(|entry| entry.matches('#').count() == 1)
}

fn are_hsts_directives(list: &str) -> bool {
    let is_directive = |one: &str| one.starts_with("max-age=") || ["", "includeSubDomains", "preload"].contains(&one);
    list.split(',').map(str::trim).all(is_directive)
}

fn is_retention(text: &str) -> bool {
    text.is_empty() || text.parse::<u64>().is_ok() || forms::seconds(text).is_some()
}

fn is_log_level(text: &str) -> bool {
    ["", "debug", "info", "warn", "error", "dpanic", "panic", "fatal"].contains(&text.to_lowercase().as_str())
}
