use kubewright_config::Kind;
use kubewright_config::net::{parse_endpoint, parse_ip};
use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::input::text;
use crate::{Command, Evidence, OnNode, Origin, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "join-cannot-follow-init",
    summary: "A file's JoinConfiguration does not fit the cluster that its other documents make",
    explanation: "\
A control plane can join only a cluster that has a `controlPlaneEndpoint`, which kubeadm cannot add later. A \
joining node also needs a token that `init` created, the key that `init` encrypted the certificates with, and the \
port that the API server listens on.

Make the documents agree. A token or key that is made later, by `token create` or `upload-certs`, is a good reason \
to silence this.",
    evidence: Evidence::Config,
    on_node: OnNode::Handled,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let documents = subject.documents;
    let (Origin::File, Some(join)) = (&subject.context.origin, &documents.join) else {
        return;
    };
    let lacks_endpoint = documents
        .cluster
        .as_ref()
        .is_some_and(|doc| doc.control_plane_endpoint.is_empty() && !doc.is_unknown("controlPlaneEndpoint"));
    if join.control_plane.is_some() && lacks_endpoint && subject.serves(Command::Init) {
        let message = "a control plane cannot join a cluster that has no controlPlaneEndpoint";
        let finding = Finding::error(RULE.name, join.key_span("controlPlane"), message).label("`kubeadm join` refuses");
        findings.push(finding.help("set `controlPlaneEndpoint` in ClusterConfiguration before `init`"));
    }
    let made = subject.node(Kind::Init, "bootstrapTokens").map(Node::items).unwrap_or_default();
    let may_be = |token: &str| {
        made.iter()
            .map(|made| text(made, "token"))
            .any(|made| made == token || made.is_empty() || subject.is_unknown(made))
    };
    if let Some(token) = subject
        .written(Kind::Join, "discovery.bootstrapToken.token")
        .filter(|token| !made.is_empty() && !may_be(token.text))
    {
        let finding =
            Finding::warning(RULE.name, token.span(), "this token is not among InitConfiguration's `bootstrapTokens`");
        findings.push(finding.label("discovery times out").help("use the same token in both"));
    }
    let keys =
        subject.written(Kind::Init, "certificateKey").zip(subject.written(Kind::Join, "controlPlane.certificateKey"));
    if let Some((first, later)) = keys.filter(|(first, later)| !first.text.eq_ignore_ascii_case(later.text)) {
        let finding = Finding::warning(RULE.name, later.span(), "this `certificateKey` is not InitConfiguration's");
        findings.push(
            finding
                .label("the certificates cannot be decrypted")
                .help("use the same key in both")
                .related(first.span(), "the other"),
        );
    }
    findings.extend(port(subject));
}

fn port(subject: &Subject<'_>) -> Option<Finding> {
    let written = subject.written(Kind::Join, "discovery.bootstrapToken.apiServerEndpoint")?;
    let (host, port) = parse_endpoint(written.text)?;
    let first = subject.endpoints().into_iter().next()?;
    let is_first = first.address.is_some_and(|(address, _)| parse_ip(host) == Some(address));
    let is_shared =
        subject.written(Kind::Cluster, "controlPlaneEndpoint").is_some_and(|shared| shared.text == written.text);
    let (port, bound) = port.zip(first.port).filter(|(port, bound)| is_first && !is_shared && port != bound)?;
    let finding = Finding::warning(
        RULE.name,
        written.span(),
        format!("apiServerEndpoint has port {port}, but that node's bindPort is {bound}"),
    );
    Some(finding.label("discovery times out").help(format!("use port {bound}")))
}
