use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::parse_ip;
use kubewright_finding::Finding;
use kubewright_yaml::Node;
use url::Url;

use crate::{Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "etcd-tls",
    summary: "The API server cannot trust or reach etcd at the URLs that it is given",
    explanation: "\
An external etcd at an `https` URL needs `caFile`, unless a public CA signed it, and nearly always a client \
certificate. Its clients use port 2379; 2380 is for its peers. A local etcd's certificates hold the node's name and \
address only, so another host in an advertised URL must be added to `serverCertSANs` or `peerCertSANs`.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for endpoint in subject.written_items(Kind::Cluster, "etcd.external.endpoints") {
        let Ok(url) = Url::parse(endpoint.text) else { continue };
        let lacks = |field: &str, flag| {
            let is_empty = |node: &Node| node.as_str() == Some("");
            subject.node(Kind::Cluster, &format!("etcd.external.{field}")).is_none_or(is_empty)
                && subject.flag(Component::ApiServer, flag).is_none()
        };
        let port = url.port().or_else(|| endpoint.text.trim_end_matches('/').rsplit(':').next()?.parse().ok());
        let (problem, help) = match (url.scheme(), port) {
            ("http" | "https", Some(2380)) => ("has port 2380, which is for etcd's peers", "use the client port, 2379"),
            ("http" | "https", None) => ("has no port", "add the client port, 2379"),
            ("https", _) if lacks("caFile", "etcd-cafile") => {
                ("is https, but `caFile` is not set", "set `caFile`, `certFile` and `keyFile`")
            }
            ("https", _) if lacks("certFile", "etcd-certfile") => {
                ("is https, but `certFile` is not set", "set `certFile` and `keyFile`, unless etcd lets any client in")
            }
            _ => continue,
        };
        let message = format!("etcd's endpoint {} {problem}", endpoint.text);
        findings.push(
            Finding::warning(RULE.name, endpoint.span(), message)
                .label("the API server will probably not connect")
                .help(help),
        );
    }
    for (name, field) in [("advertise-client-urls", "serverCertSANs"), ("initial-advertise-peer-urls", "peerCertSANs")]
    {
        findings.extend(subject.flag(Component::Etcd, name).and_then(|flag| uncertified(subject, flag, field)));
    }
}

fn uncertified(subject: &Subject<'_>, flag: &UserFlag<'_>, field: &str) -> Option<Finding> {
    let path = format!("etcd.local.{field}");
    if subject.documents.cluster.as_ref()?.is_unknown(&path) || subject.flag(Component::Etcd, "cert-file").is_some() {
        return None;
    }
    let own_address = subject.endpoints().into_iter().find_map(|endpoint| endpoint.address);
    let own_name = subject.written(Kind::Init, "nodeRegistration.name");
    let is_certified = |host: &str| {
        let is_own = match parse_ip(host) {
            Some(address) => address.is_loopback() || own_address.as_ref().is_none_or(|(own, _)| *own == address),
            None => host == "localhost" || own_name.is_none_or(|own| own.text == host),
        };
        is_own
            || subject.written_items(Kind::Cluster, &path).any(|name| name.text == host || name.text.starts_with('*'))
    };
    let urls = flag.items().filter_map(|url| Url::parse(url).ok()).filter(|url| url.scheme() == "https");
    let host = urls
        .filter_map(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()))
        .find(|host| !is_certified(host))?;
    let message = format!("{} names {host}, which etcd's certificate will not hold", flag.name);
    Some(
        Finding::warning(RULE.name, flag.span_of(&host), message)
            .label("clients refuse it")
            .help(format!("add it to `{path}`")),
    )
}
