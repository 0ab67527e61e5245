//! What each flag takes beyond its type, as the components validate it.

use kubewright_catalog::Component::{self, ApiServer, ControllerManager, Etcd, Kubelet, Scheduler};
use kubewright_config::net::{parse_cidrs, split_host_port};

use self::Wants::{Each, EachOf, Form, Number, OneOf};
use crate::rules::refusal::{ALWAYS, Releases, TRIED, forms, since};

/// What a flag takes. The text says it, and reads on from "it must be".
pub(super) enum Wants {
    /// One of these, or nothing.
    OneOf(&'static [&'static str]),
    /// A comma list of these.
    EachOf(&'static [&'static str]),
    /// A number, or a duration in seconds, from the first to the second.
    Number(f64, f64, &'static str),
    /// Text that passes the test.
    Form(fn(&str) -> bool, &'static str),
    /// A comma list whose entries pass the test.
    Each(fn(&str) -> bool, &'static str),
}

/// Components, flags parted by spaces, the releases that refuse, the conditions under which they do (see
/// `Process::meets`), and what they want. Only the first row that a value fails is reported.
pub(super) type Constraint = (&'static [Component], &'static str, Releases, &'static str, Wants);

const API: &[Component] = &[ApiServer];
const MANAGER: &[Component] = &[ControllerManager];
const SCHEDULER: &[Component] = &[Scheduler];
const ELECTED: &[Component] = &[ControllerManager, Scheduler];
const PODS: &[Component] = &[ApiServer, ControllerManager, Scheduler];
const KUBELET: &[Component] = &[Kubelet];
const KUBERNETES: &[Component] = &[ApiServer, ControllerManager, Scheduler, Kubelet];
const ETCD: &[Component] = &[Etcd];

const NOT_NEGATIVE: Wants = Number(0.0, f64::MAX, "zero or more");
const POSITIVE: Wants = Number(f64::MIN_POSITIVE, f64::MAX, "above zero");
const FILLED: Wants = Form(|text| !text.is_empty(), "given a value, or left out");
const NOT_ZERO: Wants = Form(|text| forms::integer(text) != Some(0) && forms::seconds(text) != Some(0.0), "above zero");
const PORT: Wants = Number(0.0, 65535.0, "a port, or 0");
const PRINTS_AND_ENDS: &str = "left out: the program only prints something, and ends";

const SIGNATURES: &[&str] = &["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"];
const MEDIA_TYPES: &[&str] = &["application/json", "application/yaml", "application/vnd.kubernetes.protobuf"];
const OLD_LOCKS: &[&str] = &["leases", "endpointsleases", "configmapsleases", "endpoints", "configmaps"];
const AUDIT_MODES: &[&str] = &["batch", "blocking", "blocking-strict"];

const LOG: &str = "audit-log-path";
const HOOK: &str = "audit-webhook-config-file";
const ELECTS: &str = "leader-elect?=true";

#[rustfmt::skip]
pub(super) const CONSTRAINTS: &[Constraint] = &[
    (KUBERNETES, "help", ALWAYS, "", Form(|text| forms::boolean(text) != Some(true), PRINTS_AND_ENDS)),
    (KUBERNETES, "version", ALWAYS, "", Form(|text| forms::boolean(text) == Some(false) || text.starts_with("v1."), PRINTS_AND_ENDS)),
    (KUBERNETES, "log-flush-frequency", TRIED, "", POSITIVE),
    (KUBERNETES, "logging-format", TRIED, "", FILLED),
    (PODS, "tls-min-version", ALWAYS, "", OneOf(forms::TLS_VERSIONS)),
    (PODS, "logging-format", ALWAYS, "", OneOf(forms::LOG_FORMATS)),
    (KUBERNETES, "v", since(23), "", NOT_NEGATIVE),
    (PODS, "bind-address", 0..=33, "", Form(|text| !text.is_empty(), "an IP address")),
    (PODS, "requestheader-username-headers requestheader-group-headers requestheader-extra-headers-prefix requestheader-allowed-names requestheader-uid-headers", TRIED, "", Each(|name| !name.trim().is_empty(), "a list with no empty entry")),
    (PODS, "requestheader-uid-headers", ALWAYS, "", Form(|list| list.is_empty() || list.split(',').any(|name| name.eq_ignore_ascii_case("x-remote-uid")), "a list that holds X-Remote-Uid")),
    (PODS, "allow-metric-labels", TRIED, "", Form(is_label_allowance, "METRIC,LABEL=VALUE")),

    (API, "secure-port", ALWAYS, "", Number(1.0, 65535.0, "a port from 1 to 65535")),
    (API, "admission-control oidc-required-claim", TRIED, "", FILLED),
    (API, "kubernetes-service-node-port", TRIED, "", PORT),
    (API, "authorization-mode", since(30), "", EachOf(forms::AUTHORIZERS)),
    (API, "authorization-webhook-version", ALWAYS, "authorization-webhook-config-file", OneOf(&["v1", "v1beta1"])),
    (API, "authorization-webhook-version", TRIED, "authorization-webhook-config-file", FILLED),
    (API, "authentication-token-webhook-version", ALWAYS, "authentication-token-webhook-config-file", OneOf(&["v1", "v1beta1"])),
    (API, "authentication-token-webhook-version", TRIED, "authentication-token-webhook-config-file", FILLED),
    (API, "audit-log-format", ALWAYS, LOG, OneOf(&["json", "legacy"])),
    (API, "audit-log-mode", ALWAYS, LOG, OneOf(AUDIT_MODES)),
    (API, "audit-log-version", since(24), LOG, OneOf(&["audit.k8s.io/v1"])),
    (API, "audit-log-format audit-log-mode audit-log-version", TRIED, LOG, FILLED),
    (API, "audit-log-maxage audit-log-maxbackup audit-log-maxsize", ALWAYS, LOG, NOT_NEGATIVE),
    (API, "audit-log-truncate-max-event-size", TRIED, LOG, POSITIVE),
    (API, "audit-log-batch-buffer-size audit-log-batch-max-size", TRIED, "audit-log-path audit-log-mode=batch", POSITIVE),
    (API, "audit-log-batch-throttle-qps audit-log-batch-throttle-burst", TRIED, "audit-log-path audit-log-mode=batch audit-log-batch-throttle-enable=true", POSITIVE),
    (API, "audit-webhook-mode", ALWAYS, HOOK, OneOf(AUDIT_MODES)),
    (API, "audit-webhook-version", since(24), HOOK, OneOf(&["audit.k8s.io/v1"])),
    (API, "audit-webhook-mode audit-webhook-version", TRIED, HOOK, FILLED),
    (API, "audit-webhook-truncate-max-event-size", TRIED, HOOK, POSITIVE),
    (API, "audit-webhook-batch-buffer-size audit-webhook-batch-max-size", TRIED, "audit-webhook-config-file audit-webhook-mode?=batch", POSITIVE),
    (API, "audit-webhook-batch-throttle-qps audit-webhook-batch-throttle-burst", TRIED, "audit-webhook-config-file audit-webhook-mode?=batch audit-webhook-batch-throttle-enable?=true", POSITIVE),
    (API, "oidc-issuer-url", ALWAYS, "oidc-client-id", Form(forms::is_https, "an https URL")),
    (API, "oidc-issuer-url", since(29), "oidc-client-id", Form(forms::is_issuer_url, "a URL with no user, query or fragment")),
    (API, "oidc-signing-algs", ALWAYS, "oidc-issuer-url", EachOf(SIGNATURES)),
    (API, "oidc-username-claim", TRIED, "oidc-issuer-url", FILLED),
    (API, "oidc-required-claim", TRIED, "oidc-issuer-url", Form(|pair| !pair.trim_start().starts_with('='), "CLAIM=VALUE")),
    (API, "service-account-issuer", since(20), "", Form(is_issuer, "a URL or a name")),
    (API, "service-account-jwks-uri", since(20), "", Form(|url| url.is_empty() || forms::is_https(url), "an https URL")),
    (API, "service-account-max-token-expiration", since(20), "", Form(is_token_lifetime, "an hour or more")),
    (API, "service-account-signing-key-file service-account-key-file", TRIED, "!service-account-signing-endpoint", FILLED),
    (API, "service-cluster-ip-range", ALWAYS, "", Form(|text| parse_cidrs(text).is_some(), "one or two CIDRs")),
    (API, "service-cluster-ip-range", TRIED, "", Form(are_service_ranges, "one range, or one of each family, of eight addresses or more")),
    (API, "endpoint-reconciler-type", ALWAYS, "", OneOf(&["lease", "master-count", "none"])),
    (API, "storage-backend", ALWAYS, "", OneOf(&["etcd3"])),
    (API, "storage-media-type", ALWAYS, "", OneOf(MEDIA_TYPES)),
    (API, "goaway-chance", since(31), "", Number(0.0, 0.02, "from 0 to 0.02")),
    (API, "max-requests-inflight max-mutating-requests-inflight request-timeout min-request-timeout livez-grace-period", since(31), "", NOT_NEGATIVE),
    (API, "shutdown-delay-duration shutdown-watch-termination-grace-period storage-initialization-timeout", since(31), "", NOT_NEGATIVE),
    (API, "max-requests-inflight", 0..=18, "", NOT_NEGATIVE),
    (API, "apiserver-count", ALWAYS, "", POSITIVE),
    (API, "cors-allowed-origins", ALWAYS, "", Each(|one| !one.starts_with('*'), "regular expressions, not globs")),
    (API, "cors-allowed-origins", since(31), "", Each(is_pinned, "expressions that start with ^ or // and end with $ or :")),
    (API, "watch-cache-sizes", since(20), "watch-cache?=true", Each(is_cache_size, "entries such as pods#100")),
    (API, "etcd-servers", TRIED, "", FILLED),
    (API, "etcd-servers", TRIED, "", Form(|list| list.split(',').any(is_etcd_server), "URLs such as https://HOST:2379")),
    (API, "etcd-servers-overrides", ALWAYS, "", Each(is_etcd_override, "entries such as /events#https://etcd:2379")),
    (API, "strict-transport-security-directives", since(31), "", Each(is_hsts_directive, "max-age=SECONDS, includeSubDomains and preload, with no spaces")),

    (ELECTED, "secure-port", TRIED, "", PORT),
    (ELECTED, "leader-elect-resource-lock", 0..=23, ELECTS, OneOf(OLD_LOCKS)),
    (ELECTED, "leader-elect-resource-lock", 24..=28, ELECTS, OneOf(&["leases", "endpointsleases", "configmapsleases"])),
    (ELECTED, "leader-elect-resource-lock", since(29), ELECTS, OneOf(&["leases"])),
    (ELECTED, "leader-elect-resource-lock", TRIED, ELECTS, FILLED),
    (ELECTED, "leader-elect-retry-period", TRIED, ELECTS, POSITIVE),
    (ELECTED, "authorization-always-allow-paths", TRIED, "", Each(|path| !path.strip_suffix('*').unwrap_or(path).contains('*'), "paths with `*` only at the end")),
    (ELECTED, "master", TRIED, "", Form(forms::is_server, "a URL, or a host and port")),
    (SCHEDULER, "kube-api-burst", ALWAYS, "!config", NOT_NEGATIVE),
    (SCHEDULER, "kube-api-burst", TRIED, "!config !kube-api-qps", POSITIVE),
    (SCHEDULER, "kubeconfig", TRIED, "!config !master", FILLED),
    (SCHEDULER, "write-config-to", ALWAYS, "", Form(str::is_empty, "left out: the scheduler only writes that file, and ends")),

    (MANAGER, "kube-api-burst", TRIED, "!kube-api-qps", POSITIVE),
    (MANAGER, "kubeconfig", TRIED, "!master", FILLED),
    (MANAGER, "concurrent-job-syncs concurrent-statefulset-syncs concurrent-horizontal-pod-autoscaler-syncs", ALWAYS, "", POSITIVE),
    (MANAGER, "concurrent-cron-job-syncs concurrent-daemonset-syncs concurrent-ephemeralvolume-syncs", TRIED, "", POSITIVE),
    (MANAGER, "concurrent-service-endpoint-syncs", ALWAYS, "", Number(1.0, 50.0, "from 1 to 50")),
    (MANAGER, "mirroring-concurrent-service-endpoint-syncs", TRIED, "", Number(1.0, 50.0, "from 1 to 50")),
    (MANAGER, "max-endpoints-per-slice", ALWAYS, "", Number(1.0, 1000.0, "from 1 to 1000")),
    (MANAGER, "mirroring-max-endpoints-per-subset", TRIED, "", Number(1.0, 1000.0, "from 1 to 1000")),
    (MANAGER, "attach-detach-reconcile-sync-period", TRIED, "runs:attach", Number(1.0, f64::MAX, "1s or more")),
    (MANAGER, "legacy-service-account-token-clean-up-period", TRIED, "runs:legacy", POSITIVE),
    // CloudAllocator has a rule of its own.
    (MANAGER, "cidr-allocator-type", since(32), "", Form(|name| ["", "RangeAllocator", "CloudAllocator"].contains(&name), "RangeAllocator")),
    (MANAGER, "cluster-cidr", TRIED, "allocate-node-cidrs runs:ipam allocate-node-cidrs?=true", Form(|text| !text.is_empty() && forms::is_dual_stack_at_most(text.trim()), "one CIDR, or one of each family")),

    // In KubeletConfiguration a zero or an empty string gets the default. A flag comes after that.
    (KUBELET, "port sync-frequency runtime-request-timeout file-check-frequency", TRIED, "", NOT_ZERO),
    (KUBELET, "kube-api-burst", TRIED, "!kube-api-qps", NOT_ZERO),
    (KUBELET, "authorization-mode container-log-max-size container-runtime-endpoint cpu-manager-policy hairpin-mode", TRIED, "", FILLED),
    (KUBELET, "memory-manager-policy root-dir topology-manager-policy topology-manager-scope", TRIED, "", FILLED),
    (KUBELET, "container-runtime-endpoint", TRIED, "", Form(forms::is_cri_endpoint, "a socket such as unix:///run/containerd/containerd.sock")),
    (KUBELET, "help", TRIED, "", Form(|_| false, PRINTS_AND_ENDS)),
    (KUBELET, "kubeconfig cpu-manager-policy-options", TRIED, "", FILLED),
    (KUBELET, "register-with-taints", TRIED, "", Each(|taint| taint.contains(':'), "taints such as key=value:NoSchedule")),
    (KUBELET, "minimum-container-ttl-duration", TRIED, "", NOT_NEGATIVE),

    (ETCD, "version", ALWAYS, "", Form(|text| forms::boolean(text) != Some(true), PRINTS_AND_ENDS)),
    (ETCD, "auto-compaction-mode", ALWAYS, "", OneOf(&["periodic", "revision"])),
    (ETCD, "auto-compaction-retention", ALWAYS, "", Form(is_retention, "a number, or a duration in h, m or s")),
    (ETCD, "election-timeout", ALWAYS, "", Number(1.0, 50_000.0, "at most 50000 milliseconds")),
    (ETCD, "heartbeat-interval experimental-compact-hash-check-time compact-hash-check-time", ALWAYS, "", POSITIVE),
    (ETCD, "initial-cluster-state", ALWAYS, "", OneOf(&["new", "existing"])),
    (ETCD, "initial-cluster", ALWAYS, "", Each(|member| is_etcd_url(member.split_once('=').map_or("", |(_, url)| url)), "entries such as NAME=https://ADDRESS:2380")),
    (ETCD, "discovery-fallback", ALWAYS, "", OneOf(&["exit", "proxy"])),
    (ETCD, "proxy", ALWAYS, "", OneOf(&["off", "readonly", "on"])),
    (ETCD, "v2-deprecation", ALWAYS, "", OneOf(&["not-yet", "write-only", "write-only-drop-data", "gone"])),
    (ETCD, "log-level", ALWAYS, "", Form(is_log_level, "debug, info, warn, error, panic or fatal")),
    (ETCD, "log-format", ALWAYS, "", OneOf(&["json", "console"])),
    (ETCD, "log-outputs", ALWAYS, "", Form(|list| !list.split(',').any(|one| one == "default") || list.split(',').all(|one| one == "default"), "`default` alone, or a list without it")),
    (ETCD, "logger", ALWAYS, "", OneOf(&["zap"])),
    (ETCD, "initial-cluster-state discovery-fallback proxy v2-deprecation logger name", ALWAYS, "", FILLED),
    (ETCD, "cipher-suites cors log-outputs", ALWAYS, "", FILLED),
    (ETCD, "cors", ALWAYS, "", Form(|list| list == "*" || list.split(',').all(is_etcd_url), "`*`, or URLs with a port and no path")),
    (ETCD, "tls-min-version tls-max-version", ALWAYS, "", OneOf(&["TLS1.2", "TLS1.3"])),
    (ETCD, "auth-token", ALWAYS, "", Form(is_token_provider, "simple, or jwt with its options")),
    (ETCD, "max-concurrent-streams", ALWAYS, "", Number(0.0, 4_294_967_295.0, "a number of 32 bits")),
    (ETCD, "experimental-distributed-tracing-sampling-rate", ALWAYS, "experimental-enable-distributed-tracing=true", Number(0.0, 1e6, "from 0 to 1000000")),
];

fn is_label_allowance(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    match text.trim_matches('"').split_once('=') {
        // Several pairs are read as CSV, in which each needs quotes around its comma.
        Some((_, values)) if values.contains('=') => text.contains('"'),
        Some((key, _)) => key.split_once(',').is_some_and(|(metric, label)| is_name(metric) && is_name(label)),
        None => false,
    }
}

fn is_issuer(text: &str) -> bool {
    !text.is_empty() && (!text.contains(':') || forms::url_scheme(text).is_some())
}

fn is_token_lifetime(text: &str) -> bool {
    forms::seconds(text).is_none_or(|seconds| seconds == 0.0 || seconds >= 3600.0)
}

fn are_service_ranges(text: &str) -> bool {
    let first = parse_cidrs(text).and_then(|ranges| ranges.first().copied());
    forms::is_dual_stack_at_most(text) && first.is_none_or(|range| range.max_prefix_len() - range.prefix_len() >= 3)
}

fn is_pinned(expression: &str) -> bool {
    (expression.contains('^') || expression.contains("//")) && expression.contains(['$', ':'])
}

fn is_cache_size(entry: &str) -> bool {
    entry.split_once('#').is_some_and(|(_, size)| size.parse::<u64>().is_ok())
}

/// With no scheme, the client needs a port.
fn is_etcd_server(url: &str) -> bool {
    let has_port = || split_host_port(url).is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    ["http:", "https:", "unix:", "unixs:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme)) || has_port()
}

fn is_etcd_override(entry: &str) -> bool {
    let parts = entry.split_once('#').filter(|(_, servers)| !servers.contains('#'));
    parts.is_some_and(|(resource, _)| resource.matches('/').count() == 1)
}

fn is_hsts_directive(text: &str) -> bool {
    text.strip_prefix("max-age=").is_some_and(|age| !age.contains('='))
        || ["includeSubDomains", "preload"].contains(&text)
}

fn is_retention(text: &str) -> bool {
    text.is_empty() || text.parse::<u64>().is_ok() || forms::seconds(text).is_some()
}

fn is_etcd_url(url: &str) -> bool {
    match url.trim().to_lowercase().split_once(':') {
        Some(("http" | "https", rest)) => {
            rest.strip_prefix("//").and_then(split_host_port).is_some_and(|(_, port)| port.parse::<u32>().is_ok())
        }
        Some(("unix" | "unixs", _)) => true,
        _ => false,
    }
}

fn is_log_level(text: &str) -> bool {
    ["", "debug", "info", "warn", "error", "dpanic", "panic", "fatal"].contains(&text.to_lowercase().as_str())
}

fn is_token_provider(text: &str) -> bool {
    let mut parts = text.split(',');
    let kind = parts.next().unwrap_or_default();
    let is_complete = kind != "jwt" || text.contains("sign-method=");
    ["", "simple", "jwt"].contains(&kind) && is_complete && parts.all(|option| option.matches('=').count() == 1)
}
