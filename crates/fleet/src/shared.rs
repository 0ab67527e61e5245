//! The part of a config file that may leave the node.

use kubewright_config::Kind;
use kubewright_finding::Source;
use kubewright_yaml::{Document, Node};

const SHARED: [Kind; 3] = [Kind::Cluster, Kind::Kubelet, Kind::KubeProxy];

/// The file with every other document blanked out, so that a finding from another node still has the right line.
pub(super) fn shared_documents(text: &str) -> String {
    let mut documents: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        match documents.last_mut() {
            Some(document) if !line.starts_with("---") => document.push_str(line),
            _ => documents.push(line.to_owned()),
        }
    }
    let blank = |document: &String| "\n".repeat(document.matches('\n').count());
    documents.iter().map(|document| if is_shared(document) { document.clone() } else { blank(document) }).collect()
}

fn is_shared(text: &str) -> bool {
    let parsed = kubewright_yaml::parse(&Source::new("", text));
    let kind = |document: &Document| document.root.get("kind").and_then(Node::as_str).and_then(Kind::from_name);
    parsed.errors.is_empty()
        && !parsed.documents.is_empty()
        && parsed.documents.iter().all(|document| kind(document).is_some_and(|kind| SHARED.contains(&kind)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nodes_own_documents_stay_behind_and_lines_keep_their_numbers() {
        let text = "kind: InitConfiguration\ncertificateKey: k\n---\nkind: ClusterConfiguration\n--- # next\n\
                    kind: JoinConfiguration\n---\nkind: Secret\n---\nkind: KubeletConfiguration";
        assert_eq!(
            shared_documents(text),
            "\n\n---\nkind: ClusterConfiguration\n\n\n\n\n---\nkind: KubeletConfiguration"
        );
    }
}
