//! Who still has what a rotation is about to drop.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use kubewright_config::net::join_host_port;
use kubewright_model::json::{items, text};
use kubewright_model::node::endpoint_of;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::rotation::{Pair, Rotation, Subject};
use kubewright_model::state;
use kubewright_pki::{Certificate, Kubeconfig, digest};
use kubewright_render::Ca;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::begin::host_of;
use super::{blocks, holds};
use crate::words::full_name;

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----";

/// A running Pod that may have read the old CA, token or address once, and never again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StalePod {
    pub node: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// One round of restarts, within every budget.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub restarts: Vec<Restart>,
    /// A line for each Pod that a budget holds back.
    pub waiting: Vec<String>,
    /// Those that run to completion, and so cannot be restarted.
    pub lasting: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restart {
    pub pod: StalePod,
    /// With its grace period. An eviction would lose it, or its local data, so its node restarts its containers.
    pub in_place: Option<u64>,
    /// Its controller's uid, or its own.
    pub owner: String,
    pub restart_count: u64,
    /// How many Pods of that owner were ready.
    pub were_ready: usize,
}

/// What a file in a Pod's volume has of this rotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Nothing,
    OnlyOld,
    New,
}

/// The paths at which [`reason`] has something to look for.
pub fn places(subject: &Subject) -> &'static [&'static str] {
    match subject {
        Subject::Authorities(_) => &[
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
            "/apis/apiregistration.k8s.io/v1/apiservices",
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            "/api/v1/secrets",
        ],
        Subject::Tokens(_) => &["/api/v1/secrets"],
        Subject::Endpoint { keeps_old_name: false, .. } => &["/api/v1/configmaps", "/api/v1/secrets", "/api/v1/pods"],
        Subject::Endpoint { .. } | Subject::Certificates | Subject::Encryption(_) => &[],
    }
}

/// Why an object at one of the [`places`] would break without the old, if it would. It quotes nothing of the object's.
pub fn reason(subject: &Subject, place: &str, object: &Value) -> Option<String> {
    let name =
        format!("{} {}", place.rsplit('/').next().unwrap_or_default(), full_name(object).trim_start_matches('/'));
    let decoded = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok();
    let data = object["data"].as_object().into_iter().flatten().map(|(_, value)| value);
    match subject {
        Subject::Authorities(all) => all.iter().find_map(|(ca, keys)| {
            let hooks = items(object, "/webhooks").iter().map(|hook| &hook["clientConfig"]["caBundle"]);
            let mut bundles = hooks.chain([
                &object["spec"]["caBundle"],
                &object["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"],
            ]);
            if bundles.any(|it| decoded(it).is_some_and(|text| holds(&text, &keys.old) && !holds(&text, &keys.new))) {
                return Some(format!("{name}: its caBundle has only the old `{ca}`"));
            }
            let old = Certificate::from_pem(&keys.old.public).ok()?;
            let has_leaf = data
                .clone()
                .filter_map(decoded)
                .flat_map(|text| certificates(&text))
                .any(|it| !it.is_ca() && it.is_signed_by(&old));
            has_leaf.then(|| format!("{name}: it holds a certificate that the old `{ca}` signed"))
        }),
        Subject::Tokens(keys) => {
            let is_legacy = object["type"] == "kubernetes.io/service-account-token";
            let token = decoded(&object["data"]["token"]).filter(|token| is_legacy && !token.is_empty())?;
            let used = object["metadata"]["labels"]["kubernetes.io/legacy-token-last-used"]
                .as_str()
                .unwrap_or("an unknown day");
            (!is_signed_by(&token, &keys.new))
                .then(|| format!("{name}: its token is of the old key, and was last used on {used}"))
        }
        Subject::Endpoint { urls, .. } => {
            let old = host_of(&urls.old);
            let plain =
                |it: &Value| if place.ends_with("secrets") { decoded(it) } else { it.as_str().map(str::to_owned) };
            let names_it =
                |text: &str| text.split(|it: char| !it.is_alphanumeric() && !".-".contains(it)).any(|word| word == old);
            let has_it_as_ipv6 = |text: &str| text == old || text.contains(&format!("[{old}]"));
            let mut texts = data.filter_map(plain).chain(settings_of(object).map(str::to_owned));
            (!is_past(object) && texts.any(|it| names_it(&it) || has_it_as_ipv6(&it)))
                .then(|| format!("{name}: it names {old}"))
        }
        Subject::Certificates | Subject::Encryption(_) => None,
    }
}

/// The words and variables of a Pod's containers.
fn settings_of(pod: &Value) -> impl Iterator<Item = &str> {
    let containers = ["/spec/containers", "/spec/initContainers"].into_iter().flat_map(|list| items(pod, list));
    containers.flat_map(|it| {
        let words = items(it, "/command").iter().chain(items(it, "/args")).filter_map(Value::as_str);
        words.chain(items(it, "/env").iter().map(|variable| text(variable, "/value")))
    })
}

/// Whether it only tells of what has been.
fn is_past(object: &Value) -> bool {
    ["Succeeded", "Failed"].contains(&text(object, "/status/phase"))
        || !object["metadata"]["deletionTimestamp"].is_null()
        || full_name(object) == format!("{NAMESPACE}/{}", state::CONFIG_MAP)
}

/// Whether `url` is that of one of these API servers itself, whose certificate has its address for good.
pub fn is_a_servers_own(url: &str, servers: &[Value]) -> bool {
    servers
        .iter()
        .filter_map(endpoint_of)
        .any(|it| url == format!("https://{}", join_host_port(&it.advertise_address, it.bind_port)))
}

/// `name` is the file's own.
pub fn holding(rotation: &Rotation, name: &str, content: &str) -> Holding {
    let (has_old, has_new) = match &rotation.subject {
        Subject::Authorities(all) if name == "ca.crt" => all
            .get(Ca::Kubernetes.name())
            .map_or((false, false), |keys| (holds(content, &keys.old), holds(content, &keys.new))),
        Subject::Tokens(keys) => (is_signed_by(content, &keys.old), is_signed_by(content, &keys.new)),
        Subject::Endpoint { urls, .. } if name == "kubeconfig.conf" => {
            let server = Kubeconfig::parse(content).map(|it| it.server().to_owned()).unwrap_or_default();
            (server == urls.old, server == urls.new)
        }
        _ => (false, false),
    };
    match (has_old, has_new) {
        (_, true) => Holding::New,
        (true, _) => Holding::OnlyOld,
        _ => Holding::Nothing,
    }
}

/// A token names its key by the digest of that key's public half.
fn is_signed_by(token: &str, key: &Pair) -> bool {
    let named = || {
        let header: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').next()?).ok()?).ok()?;
        let bytes = URL_SAFE_NO_PAD.decode(header["kid"].as_str()?).ok()?;
        Some(bytes.iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}")))
    };
    let own = blocks(&key.public).next().and_then(|(_, block)| STANDARD.decode(block.split("-----").nth(2)?).ok());
    own.is_some_and(|der| Some(digest(&der)) == named())
}

/// Those in PEM, and that of a kubeconfig's user.
fn certificates(text: &str) -> Vec<Certificate> {
    let embedded = text
        .contains("client-certificate-data")
        .then(|| Kubeconfig::parse(text).ok()?.client_certificate().ok())
        .flatten();
    let plain = blocks(text)
        .filter(|(block, _)| block.starts_with(CERTIFICATE))
        .filter_map(|(block, _)| Certificate::from_pem(block).ok());
    plain.chain(embedded).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kubewright_model::rotation::Swap;
    use kubewright_pki::{Algorithm, Authority, CertSpec, PrivateKey};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bundle_with_only_the_old_ca_and_a_certificate_from_it_depend_on_it() {
        let key = || PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        let [old, new, other] =
            [(); 3].map(|()| Authority::create("kubernetes", key(), Duration::from_secs(60)).unwrap());
        let pem = |ca: &Authority| ca.certificate().to_pem();
        let [old_pair, new_pair] = [&old, &new].map(|ca| Pair { public: pem(ca), private: None });
        let subject = Subject::Authorities([("ca".to_owned(), Swap { old: old_pair, new: new_pair })].into());
        let hook = |bundle: String| json!({"metadata": {"name": "a"}, "webhooks": [{"clientConfig": {"caBundle": STANDARD.encode(bundle)}}]});
        let secret = |text: String| json!({"metadata": {"name": "a"}, "data": {"tls.crt": STANDARD.encode(text)}});
        let spec = CertSpec { common_name: "web".to_owned(), ..old.certificate().to_spec(Duration::from_secs(60)) };
        let leaf = |ca: &Authority| ca.issue(&spec, &key()).unwrap().to_pem();
        for (object, depends) in [
            (hook(pem(&old).replace('\n', "\r\n")), true),
            (hook(pem(&old) + &pem(&new)), false),
            (hook(pem(&other)), false),
            (secret(leaf(&old)), true),
            (secret(leaf(&new)), false),
            (secret(pem(&old)), false),
        ] {
            assert_eq!(reason(&subject, "", &object).is_some(), depends, "{object}");
        }
    }

    #[test]
    fn what_names_the_old_endpoint_depends_on_it_unless_the_name_stays() {
        let moving = |old: &str, keeps_old_name| {
            let urls = Swap { old: format!("https://{old}:6443"), new: "https://new.test:6443".to_owned() };
            Subject::Endpoint { settings: urls.clone(), urls, keeps_old_name }
        };
        let pod = |container: Value| json!({"spec": {"containers": [container]}});
        let variable = |value: &str| pod(json!({"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": value}]}));
        let records = json!({"name": state::CONFIG_MAP, "namespace": NAMESPACE});
        for (old, place, object, depends) in [
            ("api.test", "pods", variable("api.test"), true),
            ("api.test", "pods", variable("my-api.test"), false),
            ("api.test", "pods", pod(json!({"args": ["--master=https://api.test:6443"]})), true),
            ("api.test", "pods", json!({"spec": variable("api.test")["spec"], "status": {"phase": "Failed"}}), false),
            ("192.0.2.1", "configmaps", json!({"data": {"host": "192.0.2.1"}}), true),
            ("192.0.2.1", "configmaps", json!({"data": {"host": "192.0.2.11"}}), false),
            ("192.0.2.1", "configmaps", json!({"metadata": records, "data": {"host": "192.0.2.1"}}), false),
            ("[2001:db8::1]", "pods", variable("2001:db8::1"), true),
            ("[2001:db8::1]", "secrets", json!({"data": {"url": STANDARD.encode("https://[2001:db8::1]")}}), true),
            ("[2001:db8::1]", "pods", variable("2001:db8::11"), false),
        ] {
            assert_eq!(reason(&moving(old, false), place, &object).is_some(), depends, "{object}");
        }
        assert!(places(&moving("api.test", true)).is_empty());
    }
}
