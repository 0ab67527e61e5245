//! Validation of kubeadm's own feature gates.

use kubewright_catalog::{Absence, Component, Release, Stage};
use kubewright_finding::{Finding, Severity, nearest};
use kubewright_yaml::{Entry, Node, edit};

use super::Validator;
use crate::{ClusterConfiguration, has_placeholder, rule};

const ELSEWHERE: &str = "it is a gate of Kubernetes: set it in each component's feature-gates flag, or in the \
                         featureGates of KubeletConfiguration or KubeProxyConfiguration";

pub(super) fn validate(v: &mut Validator<'_, ClusterConfiguration>, release: Release) {
    let Some(map) = v.doc.written.get("featureGates") else { return };
    let is_known = |entry: &&Entry| !(v.doc.templated && has_placeholder(&entry.key));
    let lacking = map.entries().iter().filter(|entry| release.gate(Component::Kubeadm, &entry.key).is_none());
    let found = Vec::from_iter(lacking.filter(is_known).map(|entry| unknown(map, entry, release)));
    v.findings.extend(found);
}

fn unknown(map: &Node, entry: &Entry, release: Release) -> Finding {
    let name = entry.key.as_str();
    let own = |release: Release| release.gate(Component::Kubeadm, name);
    let absence = Absence::of(release, Component::Kubeadm, |other| own(other).map(|gate| gate.guessed));
    let message = format!("kubeadm has no feature gate {name}{}", absence.clause());
    let mut finding =
        Finding::error(rule::INVALID_VALUE, entry.key_span.clone(), message).label("kubeadm refuses the config");
    match absence {
        Absence::Removed { last, .. } => {
            let is_needless =
                entry.value.to_json() == true && own(last).is_some_and(|gate| gate.stage == Stage::Stable);
            finding.help("remove it").fix(edit::remove_entry(map, name).filter(|_| is_needless))
        }
        Absence::Added { .. } => finding.help("remove it until the cluster is upgraded"),
        Absence::Unknown { .. } if release.gate(Component::ApiServer, name).is_some() => finding.help(ELSEWHERE),
        Absence::Unknown { certain } => {
            if !certain {
                finding.severity = Severity::Warning;
                finding.label = Some(format!("unless {} added it: that release was not measured", release.minor()));
            }
            let near = nearest(name, release.gates(Component::Kubeadm).map(|gate| gate.name));
            finding.help(near.map_or_else(|| "remove it".to_owned(), |near| format!("did you mean `{near}`?")))
        }
    }
}
