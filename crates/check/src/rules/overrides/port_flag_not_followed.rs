use kubewright_catalog::Component;
use kubewright_config::net::parse_ip;
use kubewright_finding::{Finding, Severity};

use serde_json::Value;

use crate::subject::main_container;
use crate::{Endpoint, Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "port-flag-not-followed",
    summary: "A port or address is changed by flag, while probes and kubeconfigs keep the old one",
    explanation: "\
kubeadm writes the API server's probes and every kubeconfig from `localAPIEndpoint`, and probes the controller \
manager and the scheduler on fixed ports. A `secure-port` or `bind-address` flag moves only the server, so the \
kubelet keeps killing a healthy component, or nothing can reach it.

For the API server, set `localAPIEndpoint.bindPort` and delete the flag. For the others, patch the probes too.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const PROBED_PORTS: [(Component, u16); 2] = [(Component::ControllerManager, 10257), (Component::Scheduler, 10259)];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for endpoint in subject.endpoints() {
        findings.extend(api_server_port(subject, &endpoint));
        findings.extend(api_server_address(subject, &endpoint));
    }
    for (component, probed) in PROBED_PORTS {
        let Some((flag, port)) = secure_port(subject, component).filter(|(_, port)| *port != probed) else { continue };
        let message = format!("secure-port moves {component} to {port}, but kubeadm's probes stay on {probed}");
        let finding = Finding::error(RULE.name, flag.value_span.clone(), message);
        findings
            .push(finding.label("the kubelet keeps restarting it").help("delete the flag, or patch the probes too"));
    }
}

fn secure_port<'a>(subject: &'a Subject<'a>, component: Component) -> Option<(&'a UserFlag<'a>, u16)> {
    let flag = subject.flag(component, "secure-port")?;
    let port = flag.value.parse().ok()?;
    let is_probed = |container: &Value, target: &Value| {
        let mut declared = container["ports"].as_array().into_iter().flatten();
        target["port"] == port || declared.any(|own| own["name"] == target["port"] && own["containerPort"] == port)
    };
    (!patched_probes_follow(subject, component, is_probed)).then_some((flag, port))
}

/// Whether the Pod is patched, and each probe that it still has passes `follows`.
fn patched_probes_follow(
    subject: &Subject<'_>,
    component: Component,
    follows: impl Fn(&Value, &Value) -> bool,
) -> bool {
    subject.patched.iter().flat_map(|patched| &patched.pods).filter(|pod| pod.component == component).any(|pod| {
        let container = main_container(component, &pod.after);
        let targets = ["startupProbe", "livenessProbe"].map(|probe| &container[probe]["httpGet"]);
        targets.into_iter().all(|target| target.is_null() || follows(container, target))
    })
}

fn api_server_port(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let (flag, port) = secure_port(subject, Component::ApiServer)?;
    let (severity, bound) = match (endpoint.port, &endpoint.port_span) {
        (Some(bound), _) => (Severity::Error, bound),
        // The Cluster, which is not in the file, may give the port.
        (None, None) => (Severity::Warning, kubewright_config::DEFAULT_API_PORT),
        (None, Some(_)) => return None,
    };
    let message = format!(
        "secure-port is {port}, but probes and kubeconfigs follow `bindPort` of {}, which is {bound}",
        endpoint.kind
    );
    let finding = Finding::new(RULE.name, severity, flag.value_span.clone(), message)
        .label("nothing listens where they look")
        .help(format!("delete the flag, and set `localAPIEndpoint.bindPort: {port}` for each control plane"));
    (port != bound).then(|| endpoint.port_span.iter().fold(finding, |all, span| all.related(span.clone(), "bindPort")))
}

fn api_server_address(subject: &Subject<'_>, endpoint: &Endpoint) -> Option<Finding> {
    let flag = subject.flag(Component::ApiServer, "bind-address")?;
    let bound = parse_ip(flag.value).filter(|address| !address.is_unspecified())?;
    if patched_probes_follow(subject, Component::ApiServer, |_, target| target["host"] == flag.value) {
        return None;
    }
    let advertised = match &endpoint.address {
        Some((address, _)) if *address != bound => address.to_string(),
        None if bound.is_loopback() => "the node's own address".to_owned(),
        _ => return None,
    };
    let message = format!("bind-address is {bound}, but probes and kubeconfigs use {advertised}");
    let finding = Finding::error(RULE.name, flag.value_span.clone(), message).label("nothing listens there");
    Some(finding.help("delete the flag, or make it the node's `advertiseAddress`"))
}
