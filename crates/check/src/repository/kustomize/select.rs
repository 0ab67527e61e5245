//! Which objects a patch is for.

use kubewright_yaml::Node;
use regex_lite::Regex;

use super::Object;
use crate::input::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

/// For a patch with no `target`, which names its object as the object does.
pub(super) fn by_header(patch: &Node, object: &Object) -> Match {
    let root = &object.document.root;
    let namespace = text(patch, "metadata.namespace");
    let is_same_type = ["kind", "apiVersion"].iter().all(|key| text(patch, key) == text(root, key));
    let is_in_namespace =
        namespace.is_empty() || object.namespaces.iter().any(|own| own.is_empty() || own == namespace);
    (is_same_type && is_in_namespace && object.names.iter().any(|name| name == text(patch, "metadata.name"))).into()
}

pub(super) fn by_target(target: &Node, object: &Object) -> Match {
    let root = &object.document.root;
    let (group, version) = text(root, "apiVersion").split_once('/').unwrap_or_default();
    let fits_type = [("kind", text(root, "kind")), ("group", group), ("version", version)];
    let fits_any = |key, own: &[String]| own.iter().any(|own| fits(text(target, key), own));
    let is_named = fits_type.iter().all(|(key, own)| fits(text(target, key), own))
        && fits_any("name", &object.names)
        && (fits_any("namespace", &object.namespaces) || text(target, "namespace") == "default");
    let selectors = [("labelSelector", "metadata.labels"), ("annotationSelector", "metadata.annotations")];
    selectors.iter().map(|(key, field)| selects(text(target, key), root.at(*field))).fold(is_named.into(), Match::min)
}

/// Each field of a target is a regular expression for the whole text.
fn fits(pattern: &str, own: &str) -> bool {
    let is_plain = || pattern.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let matches = || Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(own));
    pattern.is_empty() || pattern == own || !is_plain() && matches()
}

fn selects(selector: &str, pairs: Option<&Node>) -> Match {
    if selector.contains('(') {
        return Match::Unknown;
    }
    let value_of = |key: &str| pairs?.get(key.trim())?.as_str();
    let holds = |term: &str| match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
        (Some((key, value)), ..) => value_of(key) != Some(value.trim()),
        (_, Some((key, value)), _) => value_of(key) == Some(value.trim_start_matches('=').trim()),
        (.., Some(key)) => value_of(key).is_none(),
        _ => value_of(term).is_some(),
    };
    selector.split(',').map(str::trim).filter(|term| !term.is_empty()).all(holds).into()
}
