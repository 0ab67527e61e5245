//! Which versions a cluster may move to.

use std::collections::BTreeMap;

use kubewright_catalog::Version;
use kubewright_model::kubelet::KUBELET_SKEW;

use crate::desired::Unstable;

/// A reason not to upgrade.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Objection {
    pub message: String,
    /// Whether `--force` overrides it.
    pub forceable: bool,
}

/// What speaks against `target`, given the version of each API server and kubelet by node.
pub(super) fn objections(
    target: &Version,
    api_servers: &BTreeMap<String, Version>,
    kubelets: &BTreeMap<String, Version>,
    unstable: Unstable,
) -> Vec<Objection> {
    let mut found = Vec::new();
    let mut object = |forceable, message| found.push(Objection { message, forceable });
    let prerelease = !target.pre.is_empty();
    for (node, current) in api_servers.iter().filter(|(_, current)| current.minor.abs_diff(target.minor) > 1) {
        let next = if target.minor > current.minor { current.minor + 1 } else { current.minor - 1 };
        let rule = "a control plane moves one minor release at a time";
        object(prerelease, format!("{target} is too far from {current} on {node}: {rule}, so go to 1.{next} first"));
    }
    if prerelease && !unstable.experimental && !(unstable.release_candidates && target.pre.starts_with("rc")) {
        let flag = if target.pre.starts_with("rc") { "release-candidate" } else { "experimental" };
        object(true, format!("{target} is an unstable version; --allow-{flag}-upgrades allows it"));
    }
    for (node, kubelet) in kubelets {
        if kubelet.minor > target.minor {
            let rule = format!("and may not be newer than an API server at {target}");
            object(true, format!("the kubelet on {node} is at {kubelet}, {rule}; downgrade it first"));
        }
        if target.minor > kubelet.minor.saturating_add(KUBELET_SKEW) {
            let rule = format!("more than {KUBELET_SKEW} minor releases behind {target}");
            object(true, format!("the kubelet on {node} is at {kubelet}, {rule}; upgrade it first"));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_are_kubeadms() {
        let rc = Unstable { release_candidates: true, ..Unstable::default() };
        for (target, kubelet, unstable, forceable) in [
            ("1.34.3", "1.31.0", Unstable::default(), vec![]),
            ("1.33.4", "1.33.4", Unstable::default(), vec![]),
            ("1.32.0", "1.32.0", Unstable::default(), vec![]),
            ("1.32.0", "1.33.4", Unstable::default(), vec![true]),
            ("1.35.0", "1.33.4", Unstable::default(), vec![false]),
            ("1.31.0", "1.31.0", Unstable::default(), vec![false]),
            ("1.34.3", "1.30.0", Unstable::default(), vec![true]),
            ("1.34.0-rc.1", "1.33.4", Unstable::default(), vec![true]),
            ("1.34.0-rc.1", "1.33.4", rc, vec![]),
            ("1.35.0-alpha.1", "1.33.4", rc, vec![true, true]),
        ] {
            let on_node = |version: &str| BTreeMap::from([("a".to_owned(), version.parse().unwrap())]);
            let found = objections(&target.parse().unwrap(), &on_node("1.33.4"), &on_node(kubelet), unstable);
            assert_eq!(found.iter().map(|each| each.forceable).collect::<Vec<_>>(), forceable, "{target}");
        }
    }
}
