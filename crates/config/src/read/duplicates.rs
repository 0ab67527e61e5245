//! Keys that are set twice.

use kubewright_finding::Finding;
use kubewright_yaml::{Document, Duplicate};

use crate::rule::DUPLICATE_KEY;

/// A finding for each key that the document sets twice.
pub fn duplicate_keys(document: &Document) -> Vec<Finding> {
    let is_header = |duplicate: &Duplicate| {
        matches!(duplicate.key.as_str(), "kind" | "apiVersion")
            && document.root.entry(&duplicate.key).is_some_and(|entry| entry.key_span == duplicate.kept)
    };
    let finding = |duplicate: &Duplicate| {
        let (key, kept) = (&duplicate.key, duplicate.kept.clone());
        let finding = if duplicate.merged {
            Finding::warning(DUPLICATE_KEY, kept, format!("`{key}` is set both through `<<` and beside it"))
                .label("the later one wins, and `kubeadm config validate` refuses both")
                .help("write the map out without the merge")
        } else if is_header(duplicate) {
            Finding::error(DUPLICATE_KEY, kept, format!("`{key}` is set twice, so two documents are read as one"))
                .label("the first kind and its settings are lost")
                .help("put a `---` line between the documents")
        } else {
            Finding::error(DUPLICATE_KEY, kept, format!("`{key}` is set twice in one map"))
                .label("this replaces the first, which does nothing")
                .help("keep one, and merge the other into it")
        };
        finding.related(duplicate.lost.clone(), "this one is lost")
    };
    document.duplicates.iter().map(finding).collect()
}
