//! From a component's error back to the config line behind it.

use kubewright_catalog::Component;
use kubewright_config::{Documents, Kind};
use kubewright_finding::Span;
use kubewright_yaml::Node;

/// Shorter values, such as `true`, turn up in errors by chance.
const SHORTEST_TELLING_VALUE: usize = 6;

/// Where the user wrote what `error` speaks of. The longest match wins.
pub fn setting(documents: &Documents, component: Component, error: &str) -> Option<Span> {
    let mut clues: Vec<(&str, &Node)> = Vec::new();
    let mut flags: Vec<(String, &Node)> = Vec::new();
    for (kind, section) in sections(component) {
        let Some(node) = documents.written(*kind).and_then(|document| document.at(*section)) else { continue };
        for flag in ["extraArgs", "kubeletExtraArgs"].iter().filter_map(|key| node.get(key)).flat_map(Node::items) {
            let (Some(name), value) = (flag.get("name"), flag.get("value")) else { continue };
            flags.push((format!("-{}", name.as_str().unwrap_or_default()), name));
            clues.extend(value.into_iter().flat_map(parts));
        }
        let volumes = node.get("extraVolumes").into_iter().flat_map(Node::items);
        clues.extend(volumes.filter_map(|volume| volume.get("hostPath")).flat_map(parts));
        clues.extend(["imageTag", "dataDir"].iter().filter_map(|key| node.get(key)).flat_map(parts));
    }
    clues.extend(
        documents.written(Kind::Cluster).and_then(|node| node.get("imageRepository")).into_iter().flat_map(parts),
    );
    clues.extend(flags.iter().map(|(flag, node)| (flag.as_str(), *node)));
    let kubelet = documents.written(Kind::Kubelet).filter(|_| component == Component::Kubelet);
    for entry in kubelet.into_iter().flat_map(Node::entries).filter(|entry| entry.key != "apiVersion") {
        clues.push((&entry.key, &entry.value));
        clues.extend(parts(&entry.value).filter(|_| entry.key != "kind"));
        clues.extend(entry.value.entries().iter().map(|inner| (inner.key.as_str(), &inner.value)));
    }
    let found = clues.into_iter().filter(|(clue, _)| clue.len() >= SHORTEST_TELLING_VALUE || clue.starts_with('-'));
    let (_, node) = found.filter(|(clue, _)| mentions(error, clue)).max_by_key(|(clue, _)| clue.len())?;
    Some(node.span.clone())
}

fn sections(component: Component) -> &'static [(Kind, &'static str)] {
    match component {
        Component::ApiServer => &[(Kind::Cluster, "apiServer")],
        Component::ControllerManager => &[(Kind::Cluster, "controllerManager")],
        Component::Scheduler => &[(Kind::Cluster, "scheduler")],
        Component::Etcd => &[(Kind::Cluster, "etcd.local")],
        Component::Kubelet => &[(Kind::Init, "nodeRegistration"), (Kind::Join, "nodeRegistration")],
        Component::KubeProxy | Component::Kubeadm => &[],
    }
}

/// A value, and the members of a list or map that is written in it.
fn parts(node: &Node) -> impl Iterator<Item = (&str, &Node)> {
    node.as_str().into_iter().flat_map(|text| text.split([',', '=']).chain([text])).map(move |part| (part, node))
}

/// Whether `clue` stands in `text` as a whole, and not as the start of a longer name.
fn mentions(text: &str, clue: &str) -> bool {
    let (text, clue) = (text.to_lowercase(), clue.to_lowercase());
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(&clue).any(|(start, _)| {
        let (before, after) = (text.get(..start).unwrap_or(""), text.get(start + clue.len()..).unwrap_or(""));
        !before.ends_with(is_in_name) && !after.starts_with(|c| is_in_name(c) || c == '-')
    })
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor};
    use kubewright_finding::Source;

    use super::*;

    const CONFIG: &str = "apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
  - {name: audit-log, value: 'true'}
  - {name: audit-policy-file, value: /etc/audit/policy.yaml}
  - {name: enable-admission-plugins, value: 'NodeRestriction,Imaginary'}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: upstart
";

    fn line(component: Component, error: &str) -> Option<usize> {
        let reading = kubewright_config::read(&Source::new("a.yaml", CONFIG), Catalog::embedded().release(Minor(34)));
        setting(&reading.documents, component, error).map(|span| span.line())
    }

    #[test]
    fn flags_paths_and_members_of_lists_are_traced() {
        assert_eq!(line(Component::ApiServer, "unknown flag: --audit-log"), Some(5));
        assert_eq!(line(Component::ApiServer, "bad level: from file /etc/audit/policy.yaml"), Some(6));
        assert_eq!(line(Component::ApiServer, "plugin \"Imaginary\" is unknown"), Some(7));
        assert_eq!(line(Component::Kubelet, "invalid CgroupDriver"), Some(11));
    }

    #[test]
    fn a_chance_likeness_is_not() {
        assert_eq!(line(Component::ApiServer, "--audit-log-maxage must be true"), None);
        assert_eq!(line(Component::Scheduler, "unknown flag: --audit-log"), None);
    }
}
