use std::collections::BTreeSet;

use ipnet::IpNet;
use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidrs, parse_ip, split_host_port};
use kubewright_finding::{Finding, Severity};
use kubewright_render::paths;

use crate::{Endpoint, Evidence, OnNode, POD_SUBNET, Rule, SERVICE_SUBNET, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "flag-contradicts-field",
    summary: "A flag disagrees with the field that certificates, addons or other nodes follow",
    explanation: "\
kubeadm derives several things from one field. `serviceSubnet` gives the API server's range, an address in its \
certificate and CoreDNS's address; `podSubnet` gives the nodes' ranges and kube-proxy's; `advertiseAddress` goes \
into the certificate. A flag changes only one of them.

Set the field and delete the flag.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// A flag, its field, and what goes on following the field.
const SUBNETS: [(Component, &str, &str, &str); 3] = [
    (
        Component::ApiServer,
        "service-cluster-ip-range",
        SERVICE_SUBNET,
        "the API server's certificate and CoreDNS's address",
    ),
    (Component::ControllerManager, "service-cluster-ip-range", SERVICE_SUBNET, "the API server's Services"),
    (Component::ControllerManager, "cluster-cidr", POD_SUBNET, "kube-proxy and most network plugins"),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (component, name, field, followers) in SUBNETS {
        findings.extend(subject.flag(component, name).and_then(|flag| subnet(subject, flag, field, followers)));
    }
    findings.extend(subject.endpoints().iter().filter_map(|endpoint| advertised(subject, endpoint)));
    findings.extend(etcd_servers(subject));
    findings.extend(etcd_data(subject));
}

fn contradiction(subject: &Subject<'_>, flag: &UserFlag<'_>, severity: Severity, field: &str, value: &str) -> Finding {
    let message = format!("{} is {}, but `{field}` is {value}", flag.name, flag.value);
    let finding = Finding::new(RULE.name, severity, flag.value_span.clone(), message);
    let finding = finding.help(format!("set `{field}` and delete the flag"));
    subject
        .node(Kind::Cluster, field)
        .into_iter()
        .fold(finding, |all, node| all.related(node.span.clone(), "the field"))
}

fn subnet(subject: &Subject<'_>, flag: &UserFlag<'_>, field: &str, followers: &str) -> Option<Finding> {
    let (by_flag, by_field) = (parse_cidrs(flag.value)?, subject.subnets(field));
    let (flags_first, fields_first) = by_flag.first().zip(by_field.first()).filter(|_| by_flag != by_field)?;
    // The `kubernetes` Service takes the range's first address, which the certificate must hold.
    let breaks = flag.component == Component::ApiServer && flags_first.network() != fields_first.network();
    let severity = if breaks { Severity::Error } else { Severity::Warning };
    let value = by_field.iter().map(IpNet::to_string).collect::<Vec<_>>().join(",");
    Some(contradiction(subject, flag, severity, field, &value).label(format!("{followers} follow the field")))
}

fn advertised(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let flag = subject.flag(Component::ApiServer, "advertise-address")?;
    let by_flag = parse_ip(flag.value).filter(|address| !address.is_unspecified())?;
    let (by_field, place) = endpoint.address.clone().filter(|(address, _)| *address != by_flag)?;
    let finding =
        contradiction(subject, flag, Severity::Warning, "localAPIEndpoint.advertiseAddress", &by_field.to_string());
    Some(
        finding
            .label("Pods are sent to the flag's address, probes and kubeconfigs to the field's")
            .related(place, "the field"),
    )
}

fn etcd_servers(subject: &Subject<'_>) -> Option<Finding> {
    let (flag, cluster) = subject.flag(Component::ApiServer, "etcd-servers").zip(subject.documents.cluster.as_ref())?;
    if cluster.is_unknown("etcd") {
        return None;
    }
    let field = "etcd.external.endpoints";
    let Some(external) = &cluster.etcd.external else {
        let own: Vec<_> = subject.endpoints().into_iter().filter_map(|endpoint| Some(endpoint.address?.0)).collect();
        let is_local = |url: &str| {
            let authority = url.split_once("://").map_or(url, |(_, rest)| rest);
            let host = split_host_port(authority).map_or(authority, |(host, _)| host);
            host == "localhost" || parse_ip(host).is_some_and(|address| address.is_loopback() || own.contains(&address))
        };
        let is_elsewhere = !flag.items().any(is_local) && subject.flag(Component::Etcd, "listen-client-urls").is_none();
        let finding = contradiction(subject, flag, Severity::Warning, field, "not set");
        return is_elsewhere.then(|| finding.label("kubeadm still runs, upgrades and backs up an etcd of its own"));
    };
    let differs = flag.items().collect::<BTreeSet<_>>() != external.endpoints.iter().map(String::as_str).collect();
    let finding = contradiction(subject, flag, Severity::Warning, field, &external.endpoints.join(","));
    differs.then(|| finding.label("kubeadm's own checks follow the field"))
}

fn etcd_data(subject: &Subject<'_>) -> Option<Finding> {
    const FIELD: &str = "etcd.local.dataDir";
    let (flag, cluster) = subject.flag(Component::Etcd, "data-dir").zip(subject.documents.cluster.as_ref())?;
    let mounted = paths::clean(&cluster.etcd.local.as_ref().filter(|_| !cluster.is_unknown(FIELD))?.data_dir);
    let is_outside = paths::strip(&paths::clean(flag.value), &mounted).is_none();
    // A written field then does nothing, unless a patch mounts the flag's folder as well.
    let is_void = cluster.is_written(FIELD) && !subject.has_patches();
    let severity = if is_void { Severity::Error } else { Severity::Warning };
    let finding = contradiction(subject, flag, severity, FIELD, &mounted);
    is_outside.then(|| finding.label("only the field's folder is mounted, so the data goes with the container"))
}
