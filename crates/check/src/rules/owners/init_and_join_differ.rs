use std::collections::{BTreeSet, HashMap};

use kubewright_config::{Kind, Taint};
use kubewright_finding::{Finding, Span};
use kubewright_yaml::Value;
use serde_json::{Value as Json, json};

use crate::rules::is_same_socket;
use crate::rules::refusal::kubelet_field;
use crate::{Evidence, MachineRole, OnNode, Origin, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "init-and-join-differ",
    summary: "A setting is made for the first machine only, or for all but the first",
    explanation: "\
Under Cluster API the first machine runs `initConfiguration`. \
Every later one, including each replacement in a rollout, runs \
`joinConfiguration` and sees nothing of the other. A kubelet flag, a socket, a port or a patches folder in only one \
of them makes control planes that differ, and a setting that vanishes at the first upgrade.

Write it in both. A YAML anchor keeps them the same. A default that one of them spells out is no difference. \
 In a plain kubeadm file, only what no node may have of its \
own is compared.",
    evidence: Evidence::Config,
    on_node: OnNode::Handled,
    check: Some(check),
};

/// The flags that must agree even between nodes that are each configured by hand.
const CLUSTER_WIDE_FLAGS: [&str; 3] = ["cloud-provider", "cluster-dns", "cluster-domain"];
const NODE_FIELDS: [&str; 3] = ["nodeRegistration.name", "nodeRegistration.criSocket", "nodeRegistration.taints"];
/// A setting's path in each of the two sections.
const CONTROL_PLANE_FIELDS: [[&str; 2]; 2] =
    [["patches.directory"; 2], ["localAPIEndpoint.bindPort", "controlPlane.localAPIEndpoint.bindPort"]];
/// What kubeadm finds by itself, if it is told no socket.
const CONTAINERD: &str = "unix:///run/containerd/containerd.sock";

/// Defaults of the kubelet's config file that hardening guides have people repeat as flags.
const KUBELET_DEFAULTS: [(&str, &str); 3] =
    [("read-only-port", "0"), ("make-iptables-util-chains", "true"), ("max-pods", "110")];

const SIDES: [Kind; 2] = [Kind::Init, Kind::Join];

/// One side's value for a setting.
type Given = Option<(Json, Span)>;

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let is_control_plane_object = subject.cluster_api().is_some_and(|object| object.role == MachineRole::ControlPlane);
    let has_both = subject.documents.init.is_some() && subject.documents.join.is_some();
    let is_one_file = matches!(subject.context.origin, Origin::File) && has_both;
    if !is_control_plane_object && !is_one_file || subject.context.hidden.is_some() {
        return;
    }
    let flags = SIDES.map(|kind| {
        let flags = subject.kubelets().filter(|set| set.kind == kind).flat_map(|set| &set.flags);
        flags
            .filter(|flag| is_control_plane_object || CLUSTER_WIDE_FLAGS.contains(&flag.name))
            .map(|flag| (flag.name, flag))
            .collect::<HashMap<_, _>>()
    });
    let is_list = |kind| {
        subject.node(kind, "nodeRegistration.kubeletExtraArgs").is_none_or(|node| matches!(node.value, Value::List(_)))
    };
    for name in flags
        .iter()
        .flat_map(HashMap::keys)
        .filter(|_| is_list(Kind::Init) && is_list(Kind::Join))
        .collect::<BTreeSet<_>>()
    {
        let given = flags.each_ref().map(|side| side.get(name).map(|flag| (flag.value.into(), flag.name_span.clone())));
        let is_lone_default = given.iter().flatten().count() == 1
            && given.iter().flatten().all(|(value, _)| restates_default(subject, name, value));
        if !is_lone_default {
            findings.extend(compare(subject, &format!("the kubelet's {name}"), given));
        }
    }
    let joins_control_plane = is_control_plane_object || subject.endpoints().len() > 1;
    let of_node = NODE_FIELDS.into_iter().filter(|_| is_control_plane_object).map(|path| [path; 2]);
    for paths in of_node.chain(CONTROL_PLANE_FIELDS.into_iter().filter(|_| joins_control_plane)) {
        let given =
            [0, 1].map(|side| subject.node(SIDES[side], paths[side]).map(|node| (node.to_json(), node.span.clone())));
        findings.extend(compare(
            subject,
            &format!("`{}`", paths[0]),
            given.map(|side| side.filter(|(value, _)| !is_default(value))),
        ));
    }
}

fn is_default(value: &Json) -> bool {
    let is_containerd = value.as_str().is_some_and(|socket| is_same_socket(socket, CONTAINERD));
    *value == ""
        || *value == 0
        || *value == kubewright_config::DEFAULT_API_PORT
        || is_containerd
        || *value == json!([Taint::control_plane()])
}

/// Whether a kubelet without the flag has the same setting from its config file.
fn restates_default(subject: &Subject<'_>, flag: &str, value: &Json) -> bool {
    let Some((field, _)) = kubelet_field(subject.release, flag).filter(|_| !subject.has_patches()) else {
        return false;
    };
    let config = subject.renderer().kubelet_config();
    match field.split('.').fold(&config, |map, key| &map[key]) {
        Json::Null => KUBELET_DEFAULTS.iter().any(|(name, default)| *name == flag && value == default),
        Json::String(own) => value == own,
        own => value.as_str().and_then(|text| text.parse::<Json>().ok()).as_ref() == Some(own),
    }
}

fn compare(subject: &Subject<'_>, setting: &str, given: [Given; 2]) -> Option<Finding> {
    let is_unknown = |value: &Json| subject.is_unknown(&value.to_string());
    let plain = |value: &Json| value.to_string().replace("unix://", "").replace("/var/run/", "/run/");
    let (init, join) = match subject.cluster_api() {
        Some(_) => ("initConfiguration", "joinConfiguration"),
        None => (Kind::Init.name(), Kind::Join.name()),
    };
    let finding = match given {
        [Some((first, _)), Some((later, _))]
            if plain(&first) == plain(&later) || is_unknown(&first) || is_unknown(&later) =>
        {
            return None;
        }
        [Some((_, first)), Some((_, later))] => {
            Finding::warning(RULE.name, later, format!("{setting} differs between {init} and {join}"))
                .label("the first machine differs from the rest")
                .related(first, "the first machine's")
        }
        [Some((_, place)), None] => {
            Finding::warning(RULE.name, place, format!("{setting} is in {init} but not in {join}"))
                .label("only the first machine gets it, until it is replaced")
        }
        [None, Some((_, place))] => {
            Finding::warning(RULE.name, place, format!("{setting} is in {join} but not in {init}"))
                .label("the first machine lacks it")
        }
        [None, None] => return None,
    };
    Some(finding.help("give both sections the same value"))
}
