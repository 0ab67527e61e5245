//! The URL of an object, or of all of a kind.

use std::fmt::Write;

use kubewright_model::objects::Kind;

use super::{Error, Result};

pub(super) fn collection_url(kind: Kind<'_>, namespace: &str) -> String {
    let root = if kind.api_version.contains('/') { "apis" } else { "api" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("/{root}/{}{scope}/{}", kind.api_version, plural(kind))
}

pub(super) fn object_url(kind: Kind<'_>, namespace: &str, name: &str) -> Result<String> {
    // Such a name would address the whole collection, and a delete would empty it.
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(Error::Malformed(format!("{name:?} cannot be the name of a {}", kind.name)));
    }
    Ok(format!("{}/{}", collection_url(kind, namespace), escape(name)))
}

/// This rule holds for every kind that is built into Kubernetes.
fn plural(kind: Kind<'_>) -> String {
    let name = kind.name.to_lowercase();
    match name.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if name == "endpoints" => name,
        None if name.ends_with('s') => name + "es",
        None => name + "s",
    }
}

pub(super) fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-._:".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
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
