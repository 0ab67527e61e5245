//! The one word list: which names tell of a secret, and which values are none whatever their name.

/// Anywhere in a name.
pub(crate) const TELLING: [&str; 6] = ["token", "secret", "password", "passwd", "passphrase", "credential"];
const TELLING_ENDS: [&str; 6] = ["key", "keydata", "pass", "pwd", "auth", "header"];
/// Such a name says where a secret is, or something about it.
const HARMLESS_ENDS: [&str; 16] = [
    "file",
    "path",
    "dir",
    "config",
    "name",
    "url",
    "ttl",
    "seconds",
    "expiration",
    "size",
    "topologykey",
    "bypass",
    "usages",
    "groups",
    "provider",
    "providers",
];
/// Whatever is below these keys is free text for another program, so its name proves nothing.
const OPAQUE: [&str; 4] = ["extraEnvs", "env", "staticPodURLHeader", "httpHeaders"];
const TOP_FOLDERS: [&str; 8] = ["/etc/", "/var/", "/run/", "/opt/", "/srv/", "/usr/", "/home/", "/root/"];
const KEY_FILES: [&str; 4] = [".key", ".pem", ".crt", ".pub"];
const PLACEHOLDERS: [(&str, &str); 3] = [("${", "}"), ("{{", "}}"), ("$(", ")")];

/// Whether `value` may be a secret, going by the key, flag or variable that it is given to.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    is_telling(name) && !is_harmless(value)
}

pub(crate) fn is_telling(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let ends_in = |ends: &[&str]| ends.iter().any(|end| letters.ends_with(end));
    // The `key` of a taint, a toleration or a selector is a label's name.
    let tells = name != "key" && (ends_in(&TELLING_ENDS) || TELLING.iter().any(|word| letters.contains(word)));
    tells && !ends_in(&HARMLESS_ENDS)
}

pub(crate) fn is_opaque(key: &str) -> bool {
    OPAQUE.contains(&key)
}

fn is_harmless(value: &str) -> bool {
    let is_duration = value.ends_with(['h', 'm', 's'])
        && value.split_terminator(['h', 'm', 's']).all(|count| count.len() < 6 && count.parse::<f32>().is_ok());
    // Base64 may start with a slash too, but it has no dot.
    let is_path = value.starts_with('/') && value.contains('.')
        || TOP_FOLDERS.iter().any(|folder| value.starts_with(folder))
        || KEY_FILES.iter().any(|ending| value.ends_with(ending));
    matches!(value, "" | "true" | "false" | "null" | "nil") || is_path || is_duration || is_placeholder(value)
}

/// It names a variable and no more: a default may be the secret itself.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let mut insides = PLACEHOLDERS.iter().filter_map(|(open, close)| value.strip_prefix(open)?.strip_suffix(close));
    insides.any(|inside| inside.trim().chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c)))
}
