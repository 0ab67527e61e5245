use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_finding::Finding;

use crate::input::text;
use crate::{ClusterApi, Command, Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-certificate-unsigned",
    summary: "The API server is told to verify kubelets, whose certificates are self-signed",
    explanation: "\
Each kubelet makes its own serving certificate unless told otherwise. With `kubelet-certificate-authority` set the \
API server refuses it, so `kubectl logs`, `exec` and `port-forward` fail on a cluster that looks healthy.

Set `serverTLSBootstrap: true` in KubeletConfiguration and approve the kubelets' requests, or give each kubelet a \
signed certificate.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let flag = subject.flag(Component::ApiServer, "kubelet-certificate-authority");
    let Some(flag) = flag.filter(|flag| !flag.value.is_empty()) else { return };
    let by_field = ["serverTLSBootstrap", "tlsCertFile"].iter().filter_map(|field| subject.node(Kind::Kubelet, field));
    let by_flag = ["rotate-server-certificates", "tls-cert-file"]
        .iter()
        .filter_map(|name| subject.flag(Component::Kubelet, name));
    let declared = subject.cluster_api().into_iter().flat_map(ClusterApi::files);
    let is_signed = by_field.into_iter().any(|node| node.to_json() != false)
        || by_flag.into_iter().any(|flag| flag.as_bool() != Some(false))
        || declared.into_iter().any(|file| text(file, "content").contains("serverTLSBootstrap"));
    // Other commands, and a dump of kubeadm-config alone, do not show the kubelets' settings.
    if is_signed || !subject.serves(Command::Init) && subject.documents.kubelet.is_none() {
        return;
    }
    let message = "kubelet-certificate-authority is set, but nothing gives the kubelets signed serving certificates";
    findings.push(
        Finding::warning(RULE.name, flag.name_span.clone(), message)
            .label("`kubectl logs` and `exec` will fail")
            .help("set `serverTLSBootstrap: true` in KubeletConfiguration, and approve the kubelets' requests"),
    );
}
