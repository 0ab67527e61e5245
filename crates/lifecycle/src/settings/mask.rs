//! Which values may be secrets, and what is shown in their place.

use kubewright_config::Duration;
use serde_json::Value;

use super::Setting;

const MASK: &str = "<masked>";
/// Whatever is below these keys is free text for another program, so its name proves nothing.
const OPAQUE: [&str; 4] = ["extraEnvs", "env", "staticPodURLHeader", "httpHeaders"];
const TELLING_WORDS: [&str; 5] = ["token", "secret", "password", "passphrase", "credential"];
const PATH_WORDS: [&str; 4] = ["file", "path", "dir", "config"];

pub(super) fn masked(setting: &Setting, value: &Value) -> Value {
    if setting.0.iter().any(|key| OPAQUE.contains(&key.as_str())) {
        return MASK.into();
    }
    under(setting.0.last().map_or("", String::as_str), value)
}

/// A whole Pod, masked as its settings are.
pub fn masked_pod(pod: &Value) -> Value {
    under("", pod)
}

fn under(name: &str, value: &Value) -> Value {
    match value {
        Value::String(text) => masked_text(name, text).into(),
        Value::Array(items) => items.iter().map(|item| under(name, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), field(key, value))).collect(),
        other => other.clone(),
    }
}

fn field(key: &str, value: &Value) -> Value {
    match (key, value) {
        ("command" | "args", Value::Array(words)) => masked_command(words),
        (_, Value::Array(pairs)) if OPAQUE.contains(&key) => pairs.iter().map(masked_pair).collect(),
        // That of a taint, a toleration or a selector is a label's name.
        ("key", _) => under("", value),
        _ => under(key, value),
    }
}

fn masked_pair(pair: &Value) -> Value {
    let mut pair = pair.clone();
    if let Some(value) = pair.get_mut("value") {
        *value = MASK.into();
    }
    pair
}

/// A word after a flag may be that flag's value, and is masked as one.
fn masked_command(words: &[Value]) -> Value {
    let mut flag = "";
    let mask = words.iter().map(|word| match word.as_str() {
        Some(text) if text.starts_with('-') => {
            let value;
            (flag, value) = text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value)));
            value.map_or_else(|| word.clone(), |value| format!("{flag}={}", masked_text(flag, value)).into())
        }
        _ => under(flag, word),
    });
    mask.collect()
}

fn masked_text(name: &str, text: &str) -> String {
    let name = name.to_ascii_lowercase();
    let is_telling = name.ends_with("key") || TELLING_WORDS.iter().any(|word| name.contains(word));
    if is_telling && !is_harmless(&name, text) {
        return MASK.to_owned();
    }
    text.split(',').map(without_password).collect::<Vec<_>>().join(",")
}

/// `token-auth-file` and `enable-bootstrap-token-auth` hold no secret, whatever their names say.
fn is_harmless(name: &str, text: &str) -> bool {
    let is_duration = text.ends_with(['h', 'm', 's']) && text.parse::<Duration>().is_ok();
    // Base64 may start with a slash too, but it has no dot.
    let is_path = text.starts_with('/') && (text.contains('.') || PATH_WORDS.iter().any(|word| name.ends_with(word)));
    matches!(text, "" | "true" | "false") || is_path || is_duration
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
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked_and_paths_are_not() {
        for (name, value, shown) in [
            ("extraEnvs.ANY", "x", MASK),
            ("extraArgs.initial-cluster-token", "x", MASK),
            ("extraArgs.token-auth-file", "/etc/tokens", "/etc/tokens"),
            ("extraArgs.kubelet-client-key", "/etc/client.key", "/etc/client.key"),
            ("extraArgs.client-secret", "/9jQ4AAQ+k==", MASK),
            ("extraArgs.client-secret", "4horses", MASK),
            ("extraArgs.token-cache-ttl", "2m30s", "2m30s"),
            ("livenessProbe.httpGet.httpHeaders", "x", MASK),
            ("extraArgs.enable-bootstrap-token-auth", "true", "true"),
            ("extraArgs.etcd-servers", "https://u:p@a,https://b", "https://<masked>@a,https://b"),
            ("extraArgs.v", "\u{1b}[2J", r#""\u001b[2J""#),
        ] {
            assert_eq!(Setting(name.split('.').map(str::to_owned).collect()).show(&value.into()), shown);
        }
    }

    #[test]
    fn a_pod_keeps_its_shape_and_loses_its_secrets() {
        let pod = |secret: &str| {
            let (pairs, flag) = (json!([{"name": "A", "value": secret}]), format!("--initial-cluster-token={secret}"));
            json!({"metadata": {"annotations": {"push": format!("https://{secret}@host"), "api-key": secret}}, "spec": {
                "tolerations": [{"key": "node-role"}],
                "containers": [{
                    "command": ["etcd", "--v=2", flag, "--password", secret, "--name", "one"],
                    "env": pairs,
                    "livenessProbe": {"httpGet": {"httpHeaders": pairs}},
                }],
            }})
        };
        assert_eq!(masked_pod(&pod("hunter2")), pod(MASK));
    }

    #[test]
    fn a_list_of_objects_is_looked_into() {
        let shown = Setting::named("hooks").show(&json!([{"token": "hunter2", "url": "https://u:p@a"}]));
        assert_eq!(shown, r#"[{"token":"<masked>","url":"https://<masked>@a"}]"#);
    }
}
