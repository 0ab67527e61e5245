//! What CoreDNS's own builds accept, from `plugin.cfg` and each plugin's parser at every tag from 1.6.9 to 1.14.7.

/// The minor and the patch number of a 1.x release.
pub(crate) type Tag = (u16, u16);

/// The last release that was read. A later one may have any plugin.
pub(crate) const NEWEST: Tag = (14, 7);

/// The plugins that all of those releases have, and Caddy's `import`.
pub(crate) const ALWAYS: &str = "acl any auto autopath azure bind bufsize cache cancel chaos clouddns debug dnssec \
    dnstap erratic errors etcd file forward grpc health hosts import k8s_external kubernetes loadbalance log loop \
    metadata nsid on pprof prometheus ready reload rewrite root route53 secondary sign template tls trace transfer whoami";

/// A plugin, its option or nothing, and the first release that has it.
pub(crate) const ADDED: &[(&str, &str, Tag)] = &[
    ("dns64", "", (7, 0)),
    ("local", "", (8, 1)),
    ("minimal", "", (8, 4)),
    ("geoip", "", (8, 5)),
    ("header", "", (8, 5)),
    ("errors", "stacktrace", (9, 3)),
    ("cache", "disable", (9, 4)),
    ("cache", "servfail", (9, 4)),
    ("header", "query", (9, 4)),
    ("header", "response", (9, 4)),
    ("tsig", "", (9, 4)),
    ("view", "", (10, 0)),
    ("cache", "keepttl", (10, 1)),
    ("template", "ederror", (10, 1)),
    ("timeouts", "", (10, 1)),
    ("k8s_external", "fallthrough", (11, 0)),
    ("forward", "next", (11, 4)),
    ("multisocket", "", (12, 0)),
    ("forward", "failfast_all_unhealthy_upstreams", (12, 1)),
    ("file", "fallthrough", (12, 2)),
    ("kubernetes", "multicluster", (12, 2)),
    ("quic", "", (12, 2)),
    ("ready", "monitor", (12, 2)),
    ("grpc", "fallthrough", (12, 3)),
    ("kubernetes", "startup_timeout", (12, 3)),
    ("forward", "failover", (13, 0)),
    ("nomad", "", (13, 0)),
    ("forward", "max_connect_attempts", (13, 2)),
    ("grpc_server", "", (14, 0)),
    ("https", "", (14, 0)),
    ("https3", "", (14, 0)),
    ("kubernetes", "apiserver_burst", (14, 0)),
    ("kubernetes", "apiserver_max_inflight", (14, 0)),
    ("kubernetes", "apiserver_qps", (14, 0)),
    ("forward", "max_idle_conns", (14, 1)),
    ("forward", "max_age", (14, 3)),
    ("proxyproto", "", (14, 3)),
    ("forward", "next_on_nodata", (14, 4)),
    ("forward", "resolver", (14, 4)),
    ("forward", "doh_method", (14, 5)),
    ("forward", "read_timeout", (14, 5)),
    ("forward", "source_address", (14, 6)),
    ("cache", "prefer_positive", (14, 7)),
    ("cache", "serve_stale_policy", (14, 7)),
    ("kubernetes", "zonal", (14, 7)),
    ("shed", "", (14, 7)),
];

/// What to do about something that a release has removed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Way {
    /// It had long been ignored.
    Drop,
    /// It means the same after this word.
    Prefix(&'static str),
    /// Only the user can say what it should become.
    Ask(&'static str),
}

const TRANSFER: Way = Way::Ask("use the transfer plugin");

/// A plugin, its option or nothing, and the first release that refuses it.
pub(crate) const REMOVED: &[(&str, &str, Tag, Way)] = &[
    ("proxy", "", (5, 0), Way::Ask("use forward")),
    ("federation", "", (7, 0), Way::Ask("take it out")),
    ("kubernetes", "resyncperiod", (7, 0), Way::Drop),
    ("kubernetes", "upstream", (7, 0), Way::Drop),
    ("auto", "transfer", (8, 0), TRANSFER),
    ("file", "transfer", (8, 0), TRANSFER),
    ("kubernetes", "transfer", (8, 0), TRANSFER),
    ("secondary", "upstream", (8, 0), Way::Drop),
    ("header", "clear", (12, 4), Way::Prefix("response ")),
    ("header", "set", (12, 4), Way::Prefix("response ")),
];
