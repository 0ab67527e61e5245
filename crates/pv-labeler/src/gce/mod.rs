//! The little of Google Cloud that the labeller needs.

mod compute;
mod http;
mod metadata;
mod token;

pub use compute::{Compute, Place};
pub use http::CallError;
pub use metadata::Metadata;

/// A zone's name up to its last hyphen.
pub fn region_of(zone: &str) -> Option<&str> {
    zone.rsplit_once('-').map(|(region, _)| region).filter(|region| !region.is_empty())
}

/// Whether a project's, zone's or disk's name is safe as one segment of a URL. The API judges the rest.
pub fn is_name(text: &str) -> bool {
    text.len() <= 255
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:".contains(&byte))
}

/// The API names zones and regions by URL.
fn last_segment(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}
