use std::net::IpAddr;

use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::parse_ip;
use kubewright_finding::{Finding, Span};

use crate::{ClusterApi, Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "node-value-shared",
    summary: "One node's address or name stands in a setting that many nodes share",
    explanation: "\
ClusterConfiguration, KubeletConfiguration and KubeProxyConfiguration are stored in the cluster and given to every \
node that joins or is upgraded, and a Cluster API template configures all of its machines alike. An address of the \
first node is wrong on the second, whose component then cannot bind it or claims to be the first.

Let kubeadm fill the value in, listen on `0.0.0.0`, or put each node's own value in a patch. With one control plane \
it works until another joins or the node is replaced.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

const CONTROL_PLANE_FLAGS: [(Component, &str); 10] = [
    (Component::ApiServer, "advertise-address"),
    (Component::ApiServer, "bind-address"),
    (Component::ControllerManager, "bind-address"),
    (Component::Scheduler, "bind-address"),
    (Component::Etcd, "advertise-client-urls"),
    (Component::Etcd, "initial-advertise-peer-urls"),
    (Component::Etcd, "initial-cluster"),
    (Component::Etcd, "listen-client-urls"),
    (Component::Etcd, "listen-metrics-urls"),
    (Component::Etcd, "listen-peer-urls"),
];

const SHARED_FIELDS: [(Kind, &str); 5] = [
    (Kind::Kubelet, "address"),
    (Kind::Kubelet, "healthzBindAddress"),
    (Kind::KubeProxy, "bindAddress"),
    (Kind::KubeProxy, "healthzBindAddress"),
    (Kind::KubeProxy, "metricsBindAddress"),
];

/// What a Cluster API template must leave to each machine.
const MACHINE_FIELDS: [&str; 3] =
    ["nodeRegistration.name", "localAPIEndpoint.advertiseAddress", "controlPlane.localAPIEndpoint.advertiseAddress"];
const MACHINE_FLAGS: [&str; 3] = ["node-ip", "hostname-override", "provider-id"];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut report = |place: Span, setting: &str, value: &str, sharers: &str| {
        if subject.is_in_patch(&place) {
            return;
        }
        findings.push(
            Finding::warning(
                RULE.name,
                place,
                format!("{setting} holds one node's {value}, but {sharers} will get it"),
            )
            .label("it is wrong on all the others")
            .help("leave it out, use 0.0.0.0 to listen, or give each node its own value with a patch"),
        );
    };
    for flag in CONTROL_PLANE_FLAGS.iter().filter_map(|(component, name)| subject.flag(*component, name)) {
        let is_shared_on_purpose =
            |address: &IpAddr| flag.name == "advertise-address" && is_endpoint(subject, *address);
        if let Some(address) = node_address(flag.value).filter(|address| !is_shared_on_purpose(address)) {
            report(flag.value_span.clone(), flag.name, &address.to_string(), "every control plane");
        }
    }
    if let Some(flag) = subject.flag(Component::Etcd, "name") {
        report(flag.value_span.clone(), "etcd's name", flag.value, "every control plane");
    }
    for (kind, field) in SHARED_FIELDS {
        if let Some(written) = subject.written(kind, field).filter(|written| node_address(written.text).is_some()) {
            report(written.span(), field, written.text, "every node");
        }
    }
    if let Some(written) = subject.written(Kind::Kubelet, "providerID") {
        report(written.span(), "providerID", written.text, "every node");
    }
    let has_many_machines = |object: &ClusterApi| object.replicas > Some(1) || object.is_template();
    // Only one machine ever runs `init`.
    for set in
        subject.kubelets().filter(|set| set.kind == Kind::Join && subject.cluster_api().is_some_and(has_many_machines))
    {
        let fields = MACHINE_FIELDS
            .iter()
            .filter_map(|field| subject.written(set.kind, field).map(|w| (*field, w.text, w.span())));
        let flags = MACHINE_FLAGS
            .iter()
            .filter_map(|name| set.get(name))
            .map(|flag| (flag.name, flag.value, flag.value_span.clone()));
        for (setting, value, place) in fields.chain(flags).filter(|(_, value, _)| is_one_machines(value)) {
            report(place, setting, value, "every machine of the template");
        }
    }
}

/// The first address in a value that belongs to one machine.
fn node_address(value: &str) -> Option<IpAddr> {
    let words = value.split([',', '=', '/', '[', ']']);
    let addresses = words.filter_map(|word| parse_ip(word).or_else(|| parse_ip(word.rsplit_once(':')?.0)));
    addresses.into_iter().find(|address| !address.is_unspecified() && !address.is_loopback())
}

/// A word in capitals is a mark for a script to replace.
fn is_one_machines(value: &str) -> bool {
    let is_wildcard = parse_ip(value).is_some_and(|address| address.is_unspecified());
    !value.is_empty() && !is_wildcard && !value.contains(|c: char| c.is_ascii_uppercase())
}

fn is_endpoint(subject: &Subject<'_>, address: IpAddr) -> bool {
    let endpoint = subject.written(Kind::Cluster, "controlPlaneEndpoint");
    endpoint.and_then(|endpoint| node_address(endpoint.text)) == Some(address)
}
