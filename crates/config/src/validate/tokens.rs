//! Validation of bootstrap tokens and of the certificate key. No message quotes either.

use super::Validator;
use crate::{BootstrapToken, Secret};

pub(super) fn bootstrap_token<T>(v: &mut Validator<'_, T>, path: &str, entry: &BootstrapToken) {
    if !entry.token.is_empty() {
        token(v, &format!("{path}.token"), &entry.token);
    }
    for (index, usage) in entry.usages.iter().enumerate() {
        v.one_of(format!("{path}.usages[{index}]"), usage, &["signing", "authentication"]);
    }
    if !entry.groups.is_empty() && !entry.usages.iter().any(|usage| usage == "authentication") {
        v.refuse(format!("{path}.usages"), "lacks `authentication`, which the token's groups need", "add it");
    }
    for (index, group) in entry.groups.iter().enumerate().filter(|(_, group)| !is_token_group(group)) {
        let help = "write `system:bootstrappers:` followed by lower-case letters, digits, `:` and `-`";
        v.refuse(format!("{path}.groups[{index}]"), format!("is not a group for tokens: {group}"), help);
    }
    if entry.expires.is_some() && entry.ttl.is_some() {
        v.refuse(
            format!("{path}.expires"),
            "conflicts with `ttl`, which kubeadm sets even if you do not",
            "use `ttl` alone",
        );
    }
}

pub(super) fn token<T>(v: &mut Validator<'_, T>, path: &str, token: &Secret) {
    let is_part = |part: &str, length| part.len() == length && part.bytes().all(is_lower_alphanumeric);
    if !token.expose().split_once('.').is_some_and(|(id, secret)| is_part(id, 6) && is_part(secret, 16)) {
        let help = "a token is 6 and 16 characters of a-z and 0-9, joined by a dot; `token generate` makes one";
        v.refuse(path, "is not a bootstrap token", help);
    }
}

pub(super) fn certificate_key<T>(v: &mut Validator<'_, T>, path: &str, key: &Secret) {
    let text = key.expose();
    if !text.is_empty() && (text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        v.refuse(path, "is not 64 hexadecimal digits", "`certs certificate-key` makes one");
    }
}

fn is_token_group(group: &str) -> bool {
    group.strip_prefix("system:bootstrappers:").is_some_and(|name| {
        name.len() <= 256
            && name.bytes().next_back().is_some_and(is_lower_alphanumeric)
            && name.bytes().all(|byte| is_lower_alphanumeric(byte) || byte == b':' || byte == b'-')
    })
}

fn is_lower_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}
