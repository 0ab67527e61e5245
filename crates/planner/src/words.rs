//! Names and sizes, as messages give them.

use kubewright_model::json::text;
use serde_json::Value;

const MOST_NAMED: usize = 8;

/// Names for a sentence. Of many, the first few stand for all.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(MOST_NAMED).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A number of bytes, for people.
pub fn sized(bytes: u64) -> String {
    let (unit, shift) =
        [("GiB", 30), ("MiB", 20)].into_iter().find(|(_, shift)| bytes >> shift > 0).unwrap_or(("KiB", 10));
    format!("{}.{} {unit}", bytes >> shift, (bytes.saturating_mul(10) >> shift) % 10)
}

/// Such as `default/web-1`.
pub fn full_name(object: &Value) -> String {
    format!("{}/{}", text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}
