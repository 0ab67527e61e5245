use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_finding::{Finding, Severity, Span};
use kubewright_yaml::Node;

use crate::{Addon, Command, Evidence, OnNode, Rule, Subject, UserFlag};

pub(super) const RULE: Rule = Rule {
    name: "setting-unused",
    summary: "A valid field has no effect, because kubeadm overwrites it or skips what it configures",
    explanation: "\
kubeadm always turns the kubelet's `rotateCertificates` on, and gives kube-proxy each node's own name whatever \
`hostnameOverride` says. Settings for an addon that is skipped are stored but reach nothing. A `certSANs` entry goes \
only into the certificate that kubeadm makes, which an API server with its own `tls-cert-file` does not serve.

Delete the setting, or undo what hides it.",
    evidence: Evidence::Config,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let mut unused = |severity, span: &Span, message: &str, help: &str| {
        findings.push(Finding::new(RULE.name, severity, span.clone(), message).label("it does nothing").help(help));
    };
    let is_off =
        |node: &&Node| node.to_json() == false && subject.serves(Command::Init) && !subject.is_in_patch(&node.span);
    if let Some(switch) = subject.node(Kind::Kubelet, "rotateCertificates").filter(is_off) {
        let help = "set it in a `kubeletconfiguration` patch instead";
        unused(Severity::Error, &switch.span, "kubeadm always sets `rotateCertificates` to true", help);
    }
    if let Some(name) = subject.written(Kind::KubeProxy, "hostnameOverride") {
        let message = "kubeadm's DaemonSet passes each node's name by flag, which beats `hostnameOverride`";
        unused(Severity::Warning, &name.span(), message, "delete it");
    }
    let has_settings = |root: &Node| root.entries().iter().any(|entry| !HEADER.contains(&entry.key.as_str()));
    let proxy = subject.documents.written(Kind::KubeProxy).filter(|root| has_settings(root));
    if let Some(kind) = proxy.and_then(|root| root.get("kind")).filter(|_| subject.skips(Addon::KubeProxy).is_some()) {
        let message = "KubeProxyConfiguration configures kube-proxy, which is skipped";
        unused(Severity::Warning, &kind.span, message, "delete the document, or stop skipping addon/kube-proxy");
    }
    let is_foreign = |flag: &&UserFlag<'_>| !subject.is_unknown(flag.value) && !flag.value.ends_with("/apiserver.crt");
    let own_certificate = subject.flag(Component::ApiServer, "tls-cert-file").filter(is_foreign);
    if let Some(name) = own_certificate.and(subject.written_items(Kind::Cluster, "apiServer.certSANs").next()) {
        let message = "`certSANs` go into kubeadm's certificate, which tls-cert-file replaces";
        unused(Severity::Warning, &name.span(), message, "serve your own certificate with tls-sni-cert-key instead");
    }
}

const HEADER: [&str; 3] = ["apiVersion", "kind", "metadata"];
