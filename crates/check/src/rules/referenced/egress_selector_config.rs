use kubewright_finding::Finding;

use super::contents::Holds;
use super::decode::Format;
use super::file::{self, File};
use crate::rules::refusal::{Field, Outcome, TRIED, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "egress-selector-config",
    summary: "The API server will refuse its egress selector configuration",
    explanation: "\
The API server exits if the file named by `egress-selector-config-file` selects an unknown kind of traffic, or gives \
a protocol a transport that it cannot use. Its group is `apiserver.k8s.io`, without the `config` of the other files.

Mend the field that the finding names.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format = Format { groups: "apiserver.k8s.io", kinds: "EgressSelectorConfiguration", strict: since(32) };

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        let root = file.inspection.root(&file.document.root);
        if root.is_at(FORMAT.strict) {
            FORMAT.decode(file, |root| validate(file, root));
        } else if root.is_at(since(18)) {
            // These releases read any apiVersion, and keys in any case.
            let is_as_declared = |selection: &Field<'_>| selection.get("connection.proxyProtocol").is_set();
            root.get("egressSelections").items().iter().all(is_as_declared).then(|| validate(file, &root));
        } else {
            for selection in root.get("egressSelections").items() {
                selection.get("connection.type").required().one_of(&["direct", "http-connect"]);
            }
        }
    });
}

fn validate(file: &File<'_>, root: &Field<'_>) {
    let selections = root.get("egressSelections").items();
    for selection in &selections {
        let is_traffic =
            |name: &str| ["cluster", "controlplane", "master", "etcd"].contains(&name.to_lowercase().as_str());
        selection.get("name").required().form(is_traffic, "cluster, controlplane or etcd");
        let (protocol, transport) = (selection.get("connection.proxyProtocol"), selection.get("connection.transport"));
        protocol.required().one_of(&["Direct", "HTTPConnect", "GRPC"]);
        match protocol.text() {
            "Direct" => transport.forbidden("for a direct connection"),
            "GRPC" => _ = transport.get("uds.udsName").required(),
            "HTTPConnect" if root.is_at(TRIED) => http_transport(file, transport.required()),
            "HTTPConnect" if transport.required().get("tcp.url").text().starts_with("https:") => {
                transport.get("tcp.tlsConfig").required();
            }
            _ => {}
        }
    }
    Field::distinct(selections.iter().map(|selection| selection.get("name")).filter(|name| name.is_at(since(23))));
}

fn http_transport(file: &File<'_>, transport: &Field<'_>) {
    let (tcp, socket) = (transport.get("tcp"), transport.get("uds"));
    if socket.is_set() {
        socket.get("udsName").required();
        return tcp.forbidden("beside `uds`");
    }
    let (url, tls) = (tcp.get("url"), tcp.get("tlsConfig"));
    let is_url =
        |text: &str| ["http://", "https://"].iter().any(|it| text.starts_with(it)) && forms::url_scheme(text).is_some();
    if transport.is_set() {
        url.required().form(is_url, "an http or https URL");
    }
    if url.text().starts_with("http://") {
        tls.forbidden("for an http URL");
    } else if url.text().starts_with("https://") && tls.required().is_set() {
        file.require_pair(tls.get("clientCert").required(), tls.get("clientKey").required(), Outcome::Exits);
        file.require_content(&tls.get("caBundle"), Holds::Certificates);
    }
}
