use std::net::IpAddr;

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::split_host_port;
use kubewright_finding::{Finding, Severity};

use crate::{Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "etcd-url",
    summary: "One of local etcd's URL flags is malformed, or drops an address that kubeadm relies on",
    explanation: "\
kubeadm has etcd listen on `https://127.0.0.1:2379`, where the API server dials it, and on the node's address, where \
`join` and `upgrade` do. Its member name and peer URL must also stand in `initial-cluster`. A flag replaces one of \
these values and leaves the rest. etcd binds only to addresses, not names, and a probe has no client certificate.

Keep kubeadm's URLs in the list. `--fix` adds the loopback one.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const LOOPBACK: &str = "https://127.0.0.1:2379";
const EXITS: &str = "etcd exits at start";
const URL_FLAGS: [&str; 5] = [
    "advertise-client-urls",
    "initial-advertise-peer-urls",
    "listen-client-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
];

/// A URL in the only form that etcd takes for the network.
struct Address<'a> {
    is_https: bool,
    host: &'a str,
    port: u16,
}

impl<'a> Address<'a> {
    fn parse(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
        let (host, port) = split_host_port(rest)?;
        Some(Self { is_https: scheme == "https", host, port: port.parse().ok()? })
    }

    fn is_loopback(&self) -> bool {
        matches!(self.host, "127.0.0.1" | "::1" | "localhost")
    }

    /// Whether a server that listens here answers a TLS client of `host` at etcd's client port.
    fn serves(&self, host: &str) -> bool {
        let is_same = self.host == host || self.host == "localhost" && host == "127.0.0.1";
        self.is_https && self.port == 2379 && (is_same || matches!(self.host, "0.0.0.0" | "::"))
    }
}

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let flag = |name| subject.flag(Component::Etcd, name).filter(|flag| !subject.is_unknown(flag.value));
    let before = findings.len();
    for flag in URL_FLAGS.into_iter().filter_map(flag) {
        findings.extend(flag.items().filter(|url| !url.starts_with("unix")).filter_map(|url| malformed(flag, url)));
    }
    if findings.len() == before {
        findings.extend(flag("listen-client-urls").and_then(|flag| client_urls(subject, flag)));
        findings.extend(flag("listen-metrics-urls").and_then(metrics_urls));
        findings.extend(flag("listen-peer-urls").and_then(|flag| peer_urls(subject, flag)));
        findings.extend(membership(subject));
    }
}

fn malformed(flag: &UserFlag<'_>, url: &str) -> Option<Finding> {
    let (problem, help) = match Address::parse(url) {
        None => ("is not a scheme, a host and a port", "write it as https://ADDRESS:PORT, with no path"),
        Some(Address { host, .. })
            if flag.name.starts_with("listen-") && host != "localhost" && host.parse::<IpAddr>().is_err() =>
        {
            ("has a name where etcd needs an address to bind", "write the address, or 0.0.0.0")
        }
        Some(_) => return None,
    };
    Some(
        Finding::error(RULE.name, flag.span_of(url), format!("{url} in {} {problem}", flag.name))
            .label(EXITS)
            .help(help),
    )
}

fn client_urls(subject: &Subject<'_>, flag: &UserFlag<'_>) -> Option<Finding> {
    let serves = |host: &str| flag.items().filter_map(Address::parse).any(|address| address.serves(host));
    let own = subject.endpoints().into_iter().find_map(|endpoint| endpoint.address).map(|(address, _)| address);
    // kubeadm uses the loopback address of the family that the node advertises.
    let serves_loopback = match own {
        Some(address) => serves(if address.is_ipv6() { "::1" } else { "127.0.0.1" }),
        None => serves("127.0.0.1") || serves("::1"),
    };
    // kubeadm gives the API server the URLs that the user has etcd advertise.
    let is_default_url = |url| Address::parse(url).is_some_and(|address| address.is_loopback() && address.port == 2379);
    let advertised = subject.flag(Component::Etcd, "advertise-client-urls");
    let dials_loopback = subject.flag(Component::ApiServer, "etcd-servers").is_none()
        && advertised.is_none_or(|urls| urls.items().all(is_default_url));
    if dials_loopback && !serves_loopback {
        let wanted = if own.is_some_and(|address| address.is_ipv6()) { "https://[::1]:2379" } else { LOOPBACK };
        let is_free = flag.items().filter_map(Address::parse).all(|address| address.is_https && address.port == 2379);
        let message = format!("listen-client-urls lacks {wanted}, where the API server dials etcd");
        let finding = Finding::error(RULE.name, flag.value_span.clone(), message).label("the API server never starts");
        let mended = [wanted].into_iter().chain(flag.items()).collect::<Vec<_>>().join(",");
        return Some(
            finding.help(format!("put {wanted} in the list")).fix(flag.set_value(&mended).filter(|_| is_free)),
        );
    }
    let serves_own = match own {
        Some(address) => serves(&address.to_string()),
        None => flag.items().filter_map(Address::parse).any(|address| !address.is_loopback()),
    };
    let finding = Finding::warning(
        RULE.name,
        flag.value_span.clone(),
        "listen-client-urls lacks the node's own address, which etcd advertises",
    )
    .label("`join` and `upgrade` cannot reach this member")
    .help("add it, or listen on https://0.0.0.0:2379");
    (!serves_own && advertised.is_none()).then_some(finding)
}

fn peer_urls(subject: &Subject<'_>, flag: &UserFlag<'_>) -> Option<Finding> {
    let is_reachable = |address: Address<'_>| address.is_https && address.port == 2380 && !address.is_loopback();
    let is_redirected = subject.flag(Component::Etcd, "initial-advertise-peer-urls").is_some();
    let message = "listen-peer-urls lacks https on the node's address and port 2380, which etcd advertises";
    let finding = Finding::warning(RULE.name, flag.value_span.clone(), message)
        .label("a second member cannot reach this one")
        .help("delete it, or listen on https://0.0.0.0:2380");
    (!is_redirected && !flag.items().filter_map(Address::parse).any(is_reachable)).then_some(finding)
}

fn metrics_urls(flag: &UserFlag<'_>) -> Option<Finding> {
    let first = Address::parse(flag.items().next()?)?;
    let (severity, problem, effect) = match first.port {
        2379 | 2380 => (Severity::Error, "takes a port that etcd already listens on", EXITS),
        _ if first.is_https => {
            (Severity::Warning, "starts with an https URL, which asks for a client certificate", "the probes fail")
        }
        _ => return None,
    };
    let finding = Finding::new(RULE.name, severity, flag.value_span.clone(), format!("listen-metrics-urls {problem}"));
    Some(finding.label(effect).help("put http://127.0.0.1:2381 first"))
}

/// The member's name and peer URL, against `initial-cluster`.
fn membership(subject: &Subject<'_>) -> Option<Finding> {
    let flag = |name| subject.flag(Component::Etcd, name);
    let node_name = subject.written(Kind::Init, "nodeRegistration.name").map(|name| name.text);
    let help = "set name, initial-advertise-peer-urls and initial-cluster together, or none of them";
    let refused = |flag: &UserFlag<'_>, message| {
        Finding::error(RULE.name, flag.value_span.clone(), message).label(EXITS).help(help)
    };
    if let Some(members) = flag("initial-cluster") {
        let name = flag("name").map(|name| name.value).or(node_name).filter(|name| !subject.is_unknown(name))?;
        let is_listed = members.items().any(|member| member.split('=').next() == Some(name));
        return (!is_listed).then(|| refused(members, format!("initial-cluster lacks this member, {name}")));
    }
    if let Some((name, node_name)) = flag("name").zip(node_name).filter(|(name, node_name)| name.value != *node_name) {
        return Some(refused(
            name,
            format!("etcd's name is {}, but kubeadm's initial-cluster says {node_name}", name.value),
        ));
    }
    let peers = flag("initial-advertise-peer-urls")?;
    let (own, _) = subject.endpoints().into_iter().next()?.address?;
    // etcd resolves a name before it compares.
    let is_other = |peer: Address<'_>| {
        peer.host.parse().is_ok_and(|host: IpAddr| host != own) || peer.port != 2380 || !peer.is_https
    };
    let message =
        format!("initial-advertise-peer-urls is {}, but kubeadm's initial-cluster has {own}, port 2380", peers.value);
    peers.items().filter_map(Address::parse).any(is_other).then(|| refused(peers, message))
}
