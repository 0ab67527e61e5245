//! The URL of an object, or of all of a kind.

use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Resource};
use kubewright_model::objects::Kind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Error, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

pub(super) fn collection_url(kind: Kind<'_>, namespace: &str) -> String {
    let (group, version) = kind.api_version.split_once('/').unwrap_or(("", kind.api_version));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind.name));
    DynamicObject::url_path(&resource, (!namespace.is_empty()).then(|| escape(namespace)).as_deref())
}

pub(super) fn object_url(kind: Kind<'_>, namespace: &str, name: &str) -> Result<String> {
    // Such a name would address the whole collection, and a delete would empty it.
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(Error::Malformed(format!("{name:?} cannot be the name of a {}", kind.name)));
    }
    Ok(format!("{}/{}", collection_url(kind, namespace), escape(name)))
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_follow_from_kinds() {
        assert_eq!(object_url(Kind::POD, "a", "b?c").unwrap(), "/api/v1/namespaces/a/pods/b%3Fc");
        assert_eq!(collection_url(Kind::new("g/v1", "StorageClass"), ""), "/apis/g/v1/storageclasses");
        assert_eq!(collection_url(Kind::new("g/v1", "NetworkPolicy"), ""), "/apis/g/v1/networkpolicies");
    }

    #[test]
    fn no_name_addresses_a_collection() {
        assert!(["", ".", "..", "a/.."].iter().all(|name| object_url(Kind::SECRET, "a", name).is_err()));
    }
}
