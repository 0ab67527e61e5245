use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_cidr, parse_ip, split_host_port};
use kubewright_finding::Finding;
use kubewright_render::objects::Addon;

use crate::rules::refusal::{Field, Inspection, TRIED, forms, shared, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "kube-proxy-setting",
    summary: "kube-proxy refuses a value of KubeProxyConfiguration",
    explanation: "\
kubeadm does not validate KubeProxyConfiguration, so `init` succeeds. kube-proxy then exits on every node, and no \
Service can be reached.

Use the value that the finding gives. `--fix` mends case.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const KUBECONFIG: &str = "/var/lib/kube-proxy/kubeconfig.conf";

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let Some(config) = subject.documents.written(Kind::KubeProxy) else { return };
    let inspection = Inspection::new(subject, Component::KubeProxy, None);
    let root = inspection.root(config);
    mode(&root);
    addresses(&root);
    local_traffic(&root);
    if subject.documents.cluster.is_some() && subject.skips(Addon::KubeProxy).is_none() && root.is_at(TRIED) {
        let wanted = format!("{KUBECONFIG}, the only one in kubeadm's DaemonSet");
        root.get("clientConnection.kubeconfig").form(|path| path == KUBECONFIG, &wanted);
    }
    root.get("oomScoreAdj").within(-1000.0..=1000.0, "from -1000 to 1000");
    shared::logging(&root);
    shared::hidden_metrics(&root);
    for path in ["maxPerCore", "min", "tcpEstablishedTimeout", "tcpCloseWaitTimeout", "udpTimeout", "udpStreamTimeout"]
    {
        root.get("conntrack").get(path).within(0.0.., "zero or more");
    }
    for path in ["configSyncPeriod", "clientConnection.burst"].iter().filter(|_| root.is_at(TRIED)) {
        root.get(path).within(0.0.., "zero or more");
    }
    findings.extend(inspection.take_findings(RULE.name));
}

fn mode(root: &Field<'_>) {
    const GATE: &str = "NFTablesProxyMode";
    let mode = root.get("mode");
    let modes = [("iptables", since(0)), ("ipvs", since(0)), ("nftables", since(29)), ("userspace", 0..=25)];
    mode.one_of(&Vec::from_iter(modes.into_iter().filter_map(|(name, at)| root.is_at(at).then_some(name))));
    if mode.text() == "nftables" && root.gate_is_off(GATE) {
        mode.refuse(
            format!("is nftables, which needs the feature gate {GATE}"),
            format!("set `featureGates.{GATE}` to true"),
        );
    }
    let section = root.get(if mode.is_filled() { mode.text() } else { "iptables" });
    section.get("masqueradeBit").within(0.0..=31.0, "from 0 to 31");
    if root.is_at(TRIED) {
        if mode.is_filled() && mode.text() != "iptables" {
            root.get("iptables.masqueradeBit").within(0.0..=31.0, "from 0 to 31");
        }
        for path in ["syncPeriod", "tcpTimeout", "tcpFinTimeout", "udpTimeout"] {
            section.get(path).within(0.0.., "zero or more");
        }
    }
    let period = section.get("syncPeriod").nonzero_or(30.0).filter(|period| *period > 0.0);
    section
        .get("minSyncPeriod")
        .within(0.0..=period.unwrap_or(f64::MAX), "at most `syncPeriod`, which is 30s by default");
    if root.is_at(0..=25) {
        section.get("scheduler").one_of(&["rr", "wrr", "lc", "wlc", "lblc", "lblcr", "sh", "dh", "sed", "nq"]);
    }
    for subnet in section.get("excludeCIDRs").items() {
        subnet.required().form(|text| parse_cidr(text).is_some(), "a CIDR such as 192.0.2.1/32");
    }
}

fn addresses(root: &Field<'_>) {
    root.get("bindAddress").form(|text| parse_ip(text).is_some(), "an IP address with no port");
    let is_endpoint = |text: &str| {
        let is_pair = |(host, port): (&str, &str)| parse_ip(host).is_some() && port.parse::<u16>().is_ok_and(|n| n > 0);
        parse_ip(text).is_some() || split_host_port(text).is_some_and(is_pair)
    };
    for path in ["metricsBindAddress", "healthzBindAddress"] {
        root.get(path).form(is_endpoint, "an IP address with an optional port, such as 0.0.0.0:10249");
    }
    if ["", "ClusterCIDR"].contains(&root.get("detectLocalMode").text()) {
        root.get("clusterCIDR").form(forms::is_dual_stack_at_most, "one CIDR, or one of each family");
    }
    if root.is_at(0..=30) {
        root.get("portRange").form(|text| forms::port_range(text).is_some(), "a range such as 300-2000");
    }
    let ranges = root.get("nodePortAddresses").items();
    if root.is_at(since(37)) {
        let is_keyword = |text: &str| ["primary", "localhost", "all"].contains(&text);
        for range in &ranges {
            range
                .form(|text| is_keyword(text) || parse_cidr(text).is_some(), "a CIDR, `primary`, `localhost` or `all`");
        }
        return Field::distinct(ranges.into_iter().filter(|range| is_keyword(range.text())));
    }
    for range in &ranges {
        let is_primary = |text: &str| text == "primary" && ranges.len() == 1 && root.is_at(since(31));
        range
            .required()
            .form(|text| is_primary(text) || parse_cidr(text).is_some(), "a CIDR, or from 1.31 `primary` alone");
    }
}

fn local_traffic(root: &Field<'_>) {
    let detector = root.get("detectLocalMode");
    if root.is_at(since(29)) {
        detector.one_of(&["ClusterCIDR", "NodeCIDR", "BridgeInterface", "InterfaceNamePrefix"]);
    }
    for (name, field) in [("BridgeInterface", "bridgeInterface"), ("InterfaceNamePrefix", "interfaceNamePrefix")] {
        if detector.text() == name && root.is_at(since(24)) && !root.get("detectLocal").get(field).is_filled() {
            detector.refuse(format!("is {name}, which needs `detectLocal.{field}`"), "name the interface there");
        }
    }
}
