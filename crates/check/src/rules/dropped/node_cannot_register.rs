use kubewright_catalog::Minor;
use kubewright_config::Kind;
use kubewright_finding::Finding;
use kubewright_yaml::Node;

use crate::input::text;
use crate::rules::refusal::forms::{TAINT_EFFECTS, is_label_key, is_label_value};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "node-cannot-register",
    summary: "`nodeRegistration` holds a taint or a socket that kubeadm accepts and the node cannot use",
    explanation: "\
kubeadm does not validate taints. It hands them to the kubelet, which exits on a bad one, or for a control plane to \
the API server, which refuses the Node's update at the end of the command. It also takes any socket, but from 1.24 \
the kubelet no longer serves `dockershim.sock`.

A taint needs a `key` and one of the three effects, spelt exactly. For Docker, install cri-dockerd and name its \
socket.",
    evidence: Evidence::Line,
    on_node: OnNode::Stops,
    check: Some(check),
};

type Test = fn(&str) -> bool;

const DOCKERSHIM_REMOVED: Minor = Minor(24);

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for kind in [Kind::Init, Kind::Join] {
        let taints = subject.node(kind, "nodeRegistration.taints").map(Node::items).unwrap_or_default();
        findings.extend(taints.iter().filter_map(|taint| bad_taint(subject, taint)));
        let socket = subject.written(kind, "nodeRegistration.criSocket");
        if let Some(socket) = socket
            .filter(|socket| socket.text.ends_with("/dockershim.sock") && subject.release.minor() >= DOCKERSHIM_REMOVED)
        {
            let message = format!("`criSocket` is {}, but dockershim was removed in {DOCKERSHIM_REMOVED}", socket.text);
            let finding = Finding::warning(RULE.name, socket.span(), message).label("probably nothing listens there");
            findings.push(finding.help("name containerd's, CRI-O's or cri-dockerd's socket"));
        }
    }
}

fn bad_taint(subject: &Subject<'_>, taint: &Node) -> Option<Finding> {
    let is_effect = |effect: &str| TAINT_EFFECTS.contains(&effect);
    let parts: [(&str, Test, &str); 3] = [
        (
            "key",
            is_label_key,
            "write a name such as example.com/gpu; the value and the effect have fields of their own",
        ),
        ("value", is_label_value, "use at most 63 letters, digits, `-`, `_` and `.`"),
        ("effect", is_effect, "write NoSchedule, PreferNoSchedule or NoExecute"),
    ];
    // A value of the wrong type is reported as that.
    let is_known = |part: &str| {
        taint.get(part).is_none_or(|node| node.is_null() || node.as_str().is_some_and(|text| !subject.is_unknown(text)))
    };
    let (part, _, help) =
        parts.into_iter().find(|(part, is_sound, _)| is_known(part) && !is_sound(text(taint, part)))?;
    let place = taint.get(part).map(|node| &node.span).or(taint.entries().first().map(|entry| &entry.key_span))?;
    let problem = Some(text(taint, part))
        .filter(|value| !value.is_empty())
        .map_or("is missing".to_owned(), |value| format!("cannot be {value}"));
    let finding = Finding::error(RULE.name, place.clone(), format!("the `{part}` of this item of `taints` {problem}"));
    Some(finding.label("the node cannot register with it").help(help))
}
