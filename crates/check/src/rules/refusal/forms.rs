//! Values, read as Go and Kubernetes read them.

use kubewright_config::Duration;
use kubewright_config::net::{is_dns_subdomain, parse_cidrs};

pub(crate) use kubewright_catalog::boolean;

pub(crate) const TLS_VERSIONS: &[&str] = &["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"];
pub(crate) const TAINT_EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];
pub(crate) const AUTHORIZERS: &[&str] = &["AlwaysAllow", "AlwaysDeny", "ABAC", "Webhook", "RBAC", "Node"];
pub(crate) const LOG_FORMATS: &[&str] = &["text", "json"];

/// A whole number in any of Go's bases. A leading zero means octal.
pub(crate) fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (base, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned.as_str()),
        _ => (10, unsigned.as_str()),
    };
    if digits.contains(['+', '-']) || unsigned.split('_').any(str::is_empty) {
        return None;
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), base).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// A duration such as `1m30s`, in seconds.
pub(crate) fn seconds(text: &str) -> Option<f64> {
    Some(text.parse::<Duration>().ok()?.as_nanos() as f64 / 1e9)
}

/// The first and last port of `PORT`, `FIRST-LAST` or `FIRST+MORE`.
pub(crate) fn port_range(text: &str) -> Option<(u16, u16)> {
    let text = text.trim();
    let (first, last) = text.split_once(['-', '+']).unwrap_or((text, text));
    let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
    let last = if text.contains('+') { first.checked_add(last)? } else { last };
    (first <= last).then_some((first, last))
}

/// Whether `name` is the flag `pattern`, or starts with a pattern that ends in `-`.
pub(crate) fn matches_flag(pattern: &str, name: &str) -> bool {
    name == pattern || (pattern.ends_with('-') && name.starts_with(pattern))
}

/// A label's or taint's key: a name, with an optional DNS prefix and a slash.
pub(crate) fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_dns_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.len() <= 63
        && text.trim_matches(['-', '_', '.']) == text
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Whether `domain` is `parent` or lies under it.
pub(crate) fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub(crate) fn is_kubernetes_domain(domain: &str) -> bool {
    is_within(domain, "kubernetes.io") || is_within(domain, "k8s.io")
}

/// Whether `text` is no CIDR, one, or one of each family.
pub(crate) fn is_dual_stack_at_most(text: &str) -> bool {
    match parse_cidrs(text).as_deref() {
        Some([] | [_]) => true,
        Some([one, other]) => one.addr().is_ipv4() != other.addr().is_ipv4(),
        _ => false,
    }
}

/// The scheme of a URL that Go can parse, in lower case. Go takes far more than the URL standard does, and text with
/// no scheme too.
pub(crate) fn url_scheme(text: &str) -> Option<String> {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let text = text.split(['#', '?']).next().unwrap_or(text);
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let is_escape = |after: &str| after.get(..2).is_some_and(|pair| pair.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let is_sound = match rest.strip_prefix("//").and_then(|rest| rest.split('/').next()?.rsplit('@').next()) {
        Some(host) => {
            let port = host.rsplit(']').next().and_then(|end| end.rsplit_once(':')).map_or("", |(_, port)| port);
            !host.contains([' ', '^', '`', '{', '|', '}', '\\']) && port.bytes().all(|byte| byte.is_ascii_digit())
        }
        None if scheme.is_empty() => !rest.split('/').next().unwrap_or(rest).contains(':'),
        None => return Some(scheme.to_lowercase()),
    };
    (is_sound && rest.split('%').skip(1).all(is_escape)).then(|| scheme.to_lowercase())
}

pub(crate) fn is_https(text: &str) -> bool {
    url_scheme(text).is_some_and(|scheme| scheme == "https")
}

/// Where a Kubernetes client finds its server: a URL, or a host with an optional port.
pub(crate) fn is_server(text: &str) -> bool {
    let has_host = text.split_once("://").is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with('/'));
    (has_host && url_scheme(text).is_some())
        || (!text.trim_end_matches('/').contains('/') && is_https(&format!("https://{text}")))
}

/// A container runtime's socket. A Windows node has pipes and ports too.
pub(crate) fn is_cri_endpoint(text: &str) -> bool {
    text.starts_with(['/', '\\'])
        || url_scheme(text).is_some_and(|scheme| ["unix", "npipe", "tcp"].contains(&scheme.as_str()))
}

/// The URL of a token issuer: https, with no user, query or fragment.
pub(crate) fn is_issuer_url(text: &str) -> bool {
    let authority = text.split('/').nth(2).unwrap_or_default();
    is_https(text) && !authority.contains('@') && !text.trim_end_matches(['?', '#']).contains(['?', '#'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_read_in_every_base() {
        let read = ["0x10", "010", "0", "-7", "1_000", "08", "1__0", "--1", "", "1.0"].map(integer);
        assert_eq!(read, [Some(16), Some(8), Some(0), Some(-7), Some(1000), None, None, None, None, None]);
    }

    #[test]
    fn urls_are_parsed_as_go_parses_them() {
        for url in ["HTTPS://a:1/b c", "https://[::1]", "https:a", "https://u:p@a/%2F?%"] {
            assert_eq!(url_scheme(url).as_deref(), Some("https"), "{url}");
        }
        assert_eq!(url_scheme("a/b:c").as_deref(), Some(""));
        for url in ["https://a b", "https://a:b", "127.0.0.1:1", "::1", "50%", "https://a:1 "] {
            assert_eq!(url_scheme(url), None, "{url}");
        }
    }

    #[test]
    fn port_ranges_have_three_forms() {
        let read = ["80", "80-90", "80+5", "90-80", "65535+1", "80:90"].map(port_range);
        assert_eq!(read, [Some((80, 80)), Some((80, 90)), Some((80, 85)), None, None, None]);
    }
}
