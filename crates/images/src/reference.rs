//! Image names, completed as container runtimes complete them.

use std::str::FromStr;

use kubewright_catalog::ImageName;

use crate::Error;

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// An image's full name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    /// The host, with its port if it has one.
    pub registry: String,
    pub repository: String,
    /// `latest` where the name has neither a tag nor a digest.
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Reference {
    /// What a runtime asks the registry for: a digest beats a tag.
    pub(crate) fn version(&self) -> &str {
        self.digest.as_deref().or(self.tag.as_deref()).unwrap_or_default()
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let ImageName { repository: name, tag, digest } = ImageName::split(text);
        let tag = tag.or(digest.is_none().then_some("latest"));
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        let faults = [
            (text.contains("://"), "it starts with a URL scheme"),
            (!is_host(registry), "its registry is not a host and port"),
            (!path.split('/').all(is_path_part), "its path has an empty part, a capital letter or a stray character"),
            (!tag.is_none_or(is_tag), "a tag holds up to 128 letters, digits, `_`, `.` and `-`"),
            (!digest.is_none_or(is_digest), "its digest is malformed"),
        ];
        if let Some((_, why)) = faults.into_iter().find(|(holds, _)| *holds) {
            return Err(Error::BadName(why));
        }
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        let (tag, digest) = (tag.map(String::from), digest.map(String::from));
        Ok(Self { registry: registry.into(), repository: format!("{library}{path}"), tag, digest })
    }
}

fn holds_only(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|next| next.is_ascii_alphanumeric() || punctuation.contains(next))
}

fn is_host(text: &str) -> bool {
    holds_only(text, ".-:[]") && !text.ends_with(':') && url::Url::parse(&format!("https://{text}")).is_ok()
}

fn is_path_part(text: &str) -> bool {
    let is_trimmed = text.trim_matches(['.', '_', '-']) == text;
    holds_only(text, "._-") && is_trimmed && !text.contains(|next: char| next.is_ascii_uppercase())
}

fn is_tag(text: &str) -> bool {
    holds_only(text, "._-") && text.len() <= 128 && !text.starts_with(['.', '-'])
}

/// Whether `text` is a digest, and so is safe in a URL or a path.
pub(crate) fn is_digest(text: &str) -> bool {
    let is_hash = |hash: &str| hash.len() >= 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split_once(':').is_some_and(|(algorithm, hash)| holds_only(algorithm, "") && is_hash(hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (text, parts) in [
            ("busybox", ["docker.io", "library/busybox", "latest"]),
            ("index.docker.io/team/tool:1", ["docker.io", "team/tool", "1"]),
            ("localhost/a/b", ["localhost", "a/b", "latest"]),
            ("[::1]:5000/pause:3.10", ["[::1]:5000", "pause", "3.10"]),
            (&format!("mirror:5000/etcd:3@{digest}"), ["mirror:5000", "etcd", &digest]),
        ] {
            let name: Reference = text.parse().unwrap();
            assert_eq!([&name.registry, &name.repository, name.version()], parts);
        }
    }

    #[test]
    fn what_no_runtime_takes_is_refused() {
        for text in
            ["", "https://a.b/c", "a.b//c", "a.b/C", "a.b/../c", "a.b/c:v1+x", "a.b/c@sha256:1", "a.b:x/c", "u@a.b/c"]
        {
            assert!(matches!(text.parse::<Reference>(), Err(Error::BadName(_))), "{text}");
        }
    }
}
