use kubewright_catalog::{Component, Minor};
use kubewright_config::Kind;

use kubewright_finding::{Finding, Span};
use kubewright_render::{Entry, paths, resolve};
use kubewright_yaml::Node;

use super::names_taint;
use crate::input::text;
use crate::rules::is_same_socket;
use crate::{Evidence, FlagSet, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-breaks-kubeadm",
    summary: "A kubelet setting takes away something that kubeadm or the API server relies on",
    explanation: "\
kubeadm writes the control plane to `/etc/kubernetes/manifests`, waits for the kubelet's health endpoint, and has \
the API server call kubelets with a certificate from the cluster's CA. It also checks, pulls and watches through \
`criSocket`, and taints control planes itself. A kubelet that is set otherwise starts, but `init` times out or the \
node half works.

Leave these settings at kubeadm's values.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let is_control_plane = |kind| subject.endpoints().iter().any(|endpoint| endpoint.kind == kind);
    let by_field = subject.written(Kind::Kubelet, "staticPodPath").filter(|_| is_control_plane(Kind::Init));
    findings.extend(by_field.and_then(|field| manifests(subject, "staticPodPath", field.text, field.span())));
    for set in subject.kubelets() {
        let by_flag = set.get("pod-manifest-path").filter(|flag| !flag.value.is_empty() && is_control_plane(set.kind));
        findings.extend(by_flag.and_then(|flag| manifests(subject, flag.name, flag.value, flag.value_span.clone())));
        findings.extend(runtime(subject, set));
        findings.extend(taints(subject, set));
        findings.extend(
            set.get("healthz-port")
                .filter(|flag| flag.value != "10248")
                .map(|flag| health(flag.name, &flag.value_span)),
        );
    }
    let is_off = |port: &&Node| port.to_json() == 0 && subject.release.minor() < FOLLOWS_HEALTH_FIELDS_SINCE;
    findings.extend(
        subject.node(Kind::Kubelet, "healthzPort").filter(is_off).map(|port| health("healthzPort", &port.span)),
    );
    findings.extend(client_ca(subject));
}

const FOLLOWS_HEALTH_FIELDS_SINCE: Minor = Minor(31);

fn manifests(subject: &Subject<'_>, setting: &str, folder: &str, place: Span) -> Option<Finding> {
    let (real, entry) = resolve(subject.disk(), folder);
    if real == resolve(subject.disk(), paths::MANIFESTS_DIR).0 {
        return None;
    }
    let message = format!("{setting} is {folder}, but kubeadm writes the control plane to {}", paths::MANIFESTS_DIR);
    let help = if entry == Entry::Unknown {
        "delete the setting, or link one folder to the other"
    } else {
        "delete the setting"
    };
    Some(Finding::error(RULE.name, place, message).label("the control plane never starts").help(help))
}

fn health(setting: &str, place: &Span) -> Finding {
    Finding::warning(RULE.name, place.clone(), format!("{setting} moves the kubelet's health endpoint from port 10248"))
        .label("kubeadm waits for it there")
        .help("from 1.31, set `healthzPort` in KubeletConfiguration, which kubeadm follows")
}

fn runtime(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    let (flag, socket) =
        set.get("container-runtime-endpoint").zip(subject.written(set.kind, "nodeRegistration.criSocket"))?;

    let message = format!("container-runtime-endpoint is {}, but `criSocket` is {}", flag.value, socket.text);
    let finding = Finding::warning(RULE.name, flag.value_span.clone(), message)
        .label("kubeadm pulls into and resets another runtime than the kubelet's")
        .help("set `criSocket` and delete the flag")
        .related(socket.span(), "criSocket");
    (!is_same_socket(flag.value, socket.text)).then_some(finding)
}

fn taints(subject: &Subject<'_>, set: &FlagSet<'_>) -> Option<Finding> {
    let flag = set.get("register-with-taints")?;
    let is_lost = |taint: &&Node| {
        taint.get("key").and_then(|key| subject.known(key)).is_some_and(|key| !names_taint(flag, key.text))
    };
    let lost = subject.node(set.kind, "nodeRegistration.taints")?.items().iter().find(is_lost)?;
    // A control plane gets its taints through the API instead.
    let is_worker = subject.endpoints().iter().all(|endpoint| endpoint.kind != set.kind);
    let message = format!("register-with-taints replaces `nodeRegistration.taints`, so {} is lost", text(lost, "key"));
    let finding = Finding::error(RULE.name, flag.value_span.clone(), message).related(lost.span.clone(), "this taint");
    is_worker.then(|| finding.help("list every taint in `nodeRegistration.taints`, and delete the flag"))
}

fn client_ca(subject: &Subject<'_>) -> Option<Finding> {
    let (file, cluster) =
        subject.written(Kind::Kubelet, "authentication.x509.clientCAFile").zip(subject.documents.cluster.as_ref())?;
    let own = paths::join(&cluster.certificates_dir, "ca.crt");
    let has_own_client = subject.flag(Component::ApiServer, "kubelet-client-certificate").is_some();
    let is_other = paths::clean(file.text) != own && !cluster.is_unknown("certificatesDir") && !has_own_client;
    let finding = Finding::warning(RULE.name, file.span(), format!("`clientCAFile` is not the cluster's CA, {own}"))
        .label("unless it holds that CA, `kubectl logs` and `exec` are refused")
        .help("delete it: kubeadm fills it in");
    is_other.then_some(finding)
}
