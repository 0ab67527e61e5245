use kubewright_catalog::Component;
use kubewright_config::Kind;
use kubewright_config::net::{parse_endpoint, parse_ip, split_host_port};
use kubewright_finding::{Finding, Span};
use kubewright_yaml::{Node, edit};

use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "refused-later",
    summary: "A string passes kubeadm's validation, and cannot be parsed when it is used",
    explanation: "\
To `kubeadm config validate` some fields are any text. A CA hash and the API server's port are parsed only when `join` \
connects, and the kubelet's DNS addresses when it starts. A stray \
space, or the line end of a `|` block, is part of the value.

Write the value in the form that the finding gives. `--fix` takes off the space around one that is otherwise sound.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

/// What a string must be.
struct Form {
    is_sound: fn(&str) -> bool,
    /// It reads on from "is not".
    name: &'static str,
    effect: &'static str,
    help: &'static str,
}

const CA_HASH: Form = Form {
    is_sound: is_ca_hash,
    name: "`sha256:` and 64 hexadecimal digits",
    effect: "`join` fails",
    help: "copy it from `token create --print-join-command`",
};

const ENDPOINT: Form = Form {
    is_sound: is_endpoint,
    name: "a host and a port",
    effect: "`join` cannot connect",
    help: "give it as HOST:6443, with no scheme or path",
};

const DNS_ADDRESS: Form = Form {
    is_sound: |text| parse_ip(text).is_some(),
    name: "an IP address",
    effect: "the kubelet leaves it out of each Pod's resolv.conf",
    help: "give one address to an item, with no port or mask",
};

/// Each holds one string or a list of them.
const FIELDS: [(Kind, &str, Form); 3] = [
    (Kind::Join, "discovery.bootstrapToken.caCertHashes", CA_HASH),
    (Kind::Join, "discovery.bootstrapToken.apiServerEndpoint", ENDPOINT),
    (Kind::Kubelet, "clusterDNS", DNS_ADDRESS),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for (kind, field, form) in &FIELDS {
        let strings = subject.written(*kind, field).into_iter().chain(subject.written_items(*kind, field));
        findings.extend(strings.filter_map(|written| form.judge_node(field, written.node)));
    }
    for flag in subject.flags_named(Component::Kubelet, "cluster-dns").filter(|flag| !flag.value.contains(['"', '\'']))
    {
        findings
            .extend(flag.items().filter_map(|address| DNS_ADDRESS.judge(flag.name, address, flag.span_of(address))));
    }
}

impl Form {
    fn judge_node(&self, field: &str, node: &Node) -> Option<Finding> {
        let text = node.as_str()?;
        let finding = self.judge(&format!("`{field}`"), text, node.span.clone())?;
        Some(match (self.is_sound)(text.trim()) {
            true => finding
                .help("take off the space around it (`--fix` does)")
                .fix(edit::replace_scalar(node, &text.trim().into())),
            false => finding,
        })
    }

    fn judge(&self, setting: &str, text: &str, place: Span) -> Option<Finding> {
        let finding = || Finding::error(RULE.name, place, format!("{setting} holds a value that is not {}", self.name));
        (!(self.is_sound)(text)).then(|| finding().label(self.effect).help(self.help))
    }
}

fn is_ca_hash(text: &str) -> bool {
    text.split_once(':').is_some_and(|(format, digits)| {
        format.eq_ignore_ascii_case("sha256")
            && digits.len() == 64
            && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// Validation refuses what has no port at all. A resolver takes capitals, `_` and a last dot, as Kubernetes' names do not.
fn is_endpoint(text: &str) -> bool {
    let as_resolved = text.to_lowercase().replace('_', "a").replace(".:", ":");
    split_host_port(text).is_none() || parse_endpoint(&as_resolved).is_some()
}
