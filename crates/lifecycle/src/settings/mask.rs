//! Which values may be secrets, and what is shown in their place.

use serde_json::Value;

use super::Setting;

const MASK: &str = "<masked>";
/// Whatever is below these keys is free text for another program, so its name proves nothing.
const OPAQUE: [&str; 3] = ["extraEnvs", "env", "staticPodURLHeader"];
const TELLING_WORDS: [&str; 5] = ["token", "secret", "password", "passphrase", "credential"];

pub(super) fn masked(setting: &Setting, value: &Value) -> Value {
    if setting.0.iter().any(|key| OPAQUE.contains(&key.as_str())) {
        return MASK.into();
    }
    let name = setting.0.last().map(|name| name.to_ascii_lowercase()).unwrap_or_default();
    mask_texts(value, name.ends_with("key") || TELLING_WORDS.iter().any(|word| name.contains(word)))
}

fn mask_texts(value: &Value, named_secret: bool) -> Value {
    match value {
        Value::String(text) if named_secret && !is_harmless(text) => MASK.into(),
        Value::String(text) => text.split(',').map(without_password).collect::<Vec<_>>().join(",").into(),
        Value::Array(items) => items.iter().map(|item| mask_texts(item, named_secret)).collect(),
        other => other.clone(),
    }
}

/// `token-auth-file` and `enable-bootstrap-token-auth` hold no secret, whatever their names say.
fn is_harmless(text: &str) -> bool {
    let is_duration = text.len() < 12 && text.ends_with(['h', 'm', 's']) && text.starts_with(char::is_numeric);
    matches!(text, "" | "true" | "false") || text.starts_with('/') || is_duration
}

fn without_password(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    match rest.rsplit_once('@') {
        Some((_, host)) => format!("{scheme}://{MASK}@{host}"),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_paths_are_not() {
        for (name, value, shown) in [
            ("extraEnvs.ANY", "x", MASK),
            ("extraArgs.initial-cluster-token", "x", MASK),
            ("extraArgs.token-auth-file", "/etc/tokens", "/etc/tokens"),
            ("extraArgs.enable-bootstrap-token-auth", "true", "true"),
            ("extraArgs.etcd-servers", "https://u:p@a,https://b", "https://<masked>@a,https://b"),
            ("extraArgs.v", "\u{1b}[2J", r#""\u001b[2J""#),
        ] {
            assert_eq!(Setting(name.split('.').map(str::to_owned).collect()).show(&value.into()), shown);
        }
    }
}
