//! kind's `kubeadmConfigPatches`: merge patches over the config that kind writes for each node.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kubewright_catalog::ImageName;
use kubewright_catalog::{Minor, Version};
use kubewright_config::{ApiVersion, Kind, duplicate_keys};
use kubewright_finding::Finding;
use kubewright_yaml::{Document, Node, Value};

use super::{Unit, characters, embedded, items, text};
use crate::rules::dropped::kind_patch_ignored;
use crate::{Command, Options, Origin};

/// The releases for which kind writes each version of kubeadm's API.
const WRITTEN_FOR: [(ApiVersion, RangeInclusive<Minor>); 3] = [
    (ApiVersion::V1Beta2, Minor(0)..=Minor(22)),
    (ApiVersion::V1Beta3, Minor(23)..=Minor(35)),
    (ApiVersion::V1Beta4, Minor(36)..=Minor(u16::MAX)),
];

/// Every node gets the cluster's patches anew, so past this many only its own are checked.
const MOST_NODES_MERGED: usize = 20;

pub(super) fn units(documents: &[Document], options: &Options<'_>, findings: &mut Vec<Finding>) -> Vec<Unit> {
    let mut units = Vec::new();
    for document in documents.iter().filter(|document| text(&document.root, "apiVersion").starts_with("kind.")) {
        findings.extend(duplicate_keys(document));
        let cluster = &document.root;
        let shared = patches(cluster, findings);
        let pinned = shared.iter().rev().find_map(|patch| text(patch, "kubernetesVersion").parse::<Version>().ok());
        let only_node = [Node { value: Value::Null, span: cluster.span.clone() }];
        let nodes = Some(items(cluster, "nodes")).filter(|nodes| !nodes.is_empty()).unwrap_or(&only_node);
        let first = nodes.iter().position(|node| text(node, "role") != "worker");
        for (index, node) in nodes.iter().enumerate() {
            let command = if Some(index) == first { Command::Init } else { Command::Join };
            let own = patches(node, findings);
            findings.extend(own.iter().filter_map(|patch| kind_patch_ignored::on_wrong_node(patch, command)));
            let shared = shared.iter().filter(|_| index < MOST_NODES_MERGED);
            let read = |patch: &&Node| Kind::from_name(text(patch, "kind")).is_some_and(|kind| command.reads(kind));
            let patches: Vec<_> = shared.chain(&own).filter(read).collect();
            let version = options.version.clone().or_else(|| image_version(node)).or_else(|| pinned.clone());
            for api in api_versions(&patches, version.as_ref(), findings) {
                let mut unit = merge_all(&patches, api);
                (unit.context.commands, unit.context.version) = (vec![command], version.clone());
                if [cluster, node].iter().any(|holder| holder.get("kubeadmConfigPatchesJSON6902").is_some()) {
                    unit.context.hidden = Some("a JSON 6902 patch");
                }
                units.push(unit);
            }
        }
    }
    units
}

fn patches(holder: &Node, findings: &mut Vec<Finding>) -> Vec<Node> {
    let documents: Vec<_> =
        items(holder, "kubeadmConfigPatches").iter().flat_map(|patch| embedded(patch, findings)).collect();
    for document in &documents {
        findings.extend(duplicate_keys(document));
        findings.extend(kind_patch_ignored::of_no_kind(&document.root));
        characters::find(&document.root, findings);
    }
    documents.into_iter().map(|document| document.root).collect()
}

/// The tag of an image such as `kindest/node:v1.33.4@sha256:...`.
fn image_version(node: &Node) -> Option<Version> {
    ImageName::split(text(node, "image")).kind_version()
}

fn named_api(patch: &Node) -> Option<ApiVersion> {
    ApiVersion::from_name(text(patch, "apiVersion"))
}

/// The versions of kubeadm's API to check the patches in. A patch for another than kind writes is reported.
fn api_versions(patches: &[&Node], version: Option<&Version>, findings: &mut Vec<Finding>) -> BTreeSet<ApiVersion> {
    let written = version.and_then(|version| WRITTEN_FOR.iter().find(|(_, minors)| minors.contains(&version.minor())));
    let likely = written.map_or(ApiVersion::V1Beta3, |(api, _)| *api);
    // Configs that serve several releases hold each patch once for each version.
    let served: BTreeSet<_> =
        patches.iter().filter(|patch| named_api(patch) == Some(likely)).map(|patch| text(patch, "kind")).collect();
    for patch in patches.iter().filter(|patch| text(patch, "apiVersion").starts_with("kubeadm.")) {
        if !served.contains(text(patch, "kind")) {
            findings.extend(kind_patch_ignored::of_other_version(patch, likely, version));
        }
    }
    let by_shape =
        |patch: &&Node| named_api(patch).or_else(|| flags_shape(patch).filter(|api| *api == ApiVersion::V1Beta4));
    let mut apis: BTreeSet<_> = patches.iter().filter_map(by_shape).filter(|_| written.is_none()).collect();
    if apis.is_empty() && !patches.is_empty() {
        // kind converts flags that are written as a map for the releases that want a list.
        let has_map =
            patches.iter().any(|patch| named_api(patch).is_none() && flags_shape(patch) == Some(ApiVersion::V1Beta3));
        apis.insert(if has_map { likely.min(ApiVersion::V1Beta3) } else { likely });
    }
    apis
}

/// The version of kubeadm's API that a patch's flags are written for.
fn flags_shape(patch: &Node) -> Option<ApiVersion> {
    kubewright_config::FLAG_FIELDS.iter().find_map(|path| match patch.at(*path)?.value {
        Value::List(_) => Some(ApiVersion::V1Beta4),
        Value::Map(_) => Some(ApiVersion::V1Beta3),
        _ => None,
    })
}

fn merge_all(patches: &[&Node], api: ApiVersion) -> Unit {
    let mut unit = Unit::default();
    unit.context.origin = Origin::KindPatches;
    unit.minors = WRITTEN_FOR.into_iter().find(|(written, _)| *written == api).map(|(_, minors)| minors);
    for kind in Kind::ALL {
        let api_version = kind.api_version(api);
        let fits = |patch: &Node| api != ApiVersion::V1Beta4 || flags_shape(patch) != Some(ApiVersion::V1Beta3);
        let applies = |patch: &&&Node| {
            let named = text(patch, "apiVersion");
            text(patch, "kind") == kind.name() && (named == api_version || named.is_empty() && fits(patch))
        };
        let mut applying = patches.iter().filter(applies);
        let Some(mut root) = applying.next().map(|first| (*first).clone()) else { continue };
        applying.for_each(|patch| merge(&mut root, patch));
        // kind names its documents for its own matching.
        root.remove("metadata");
        let place = root.closest("kind").0.span.clone();
        root.set("apiVersion", Node { value: Value::String(api_version.to_owned()), span: place.clone() });
        for path in filled_by_kind(kind) {
            if root.at(*path).is_none() || *path == "discovery" {
                root.set(*path, Node { value: Value::Unknown, span: place.clone() });
            }
        }
        unit.documents.push(Document { root, duplicates: Vec::new() });
    }
    unit
}

fn filled_by_kind(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Cluster => &["networking.podSubnet", "networking.serviceSubnet", "controlPlaneEndpoint"],
        Kind::Join => &["discovery"],
        _ => &[],
    }
}

/// RFC 7386. A null is kept, which reads as the absence that it asks for.
fn merge(target: &mut Node, patch: &Node) {
    let (Value::Map(entries), Value::Map(changes)) = (&mut target.value, &patch.value) else {
        return target.clone_from(patch);
    };
    let positions: std::collections::HashMap<_, _> =
        entries.iter().enumerate().map(|(position, entry)| (entry.key.clone(), position)).collect();
    for change in changes {
        match positions.get(&change.key).and_then(|position| entries.get_mut(*position)) {
            Some(entry) => merge(&mut entry.value, &change.value),
            None => entries.push(change.clone()),
        }
    }
}
