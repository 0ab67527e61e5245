use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const TOKEN: &str = "abcdef.0123456789abcdef";

fn key() -> PrivateKey {
    PrivateKey::generate(Algorithm::EcdsaP256).unwrap()
}

fn authority() -> Authority {
    Authority::create("kubernetes", key(), DAY).unwrap()
}

fn server_spec() -> CertSpec {
    CertSpec {
        common_name: "kube-apiserver".into(),
        organizations: vec!["a".into(), "b".into()],
        dns_names: vec!["*.example.com".into(), "kubernetes".into()],
        ips: vec!["10.96.0.1".parse().unwrap(), "2001:db8::1".parse().unwrap()],
        usages: vec![Usage::Server],
        validity: DAY,
    }
}

#[test]
fn keys_are_written_as_go_writes_them_and_sign_after_reading() {
    for (algorithm, label) in [(Algorithm::Rsa2048, "RSA"), (Algorithm::EcdsaP256, "EC"), (Algorithm::EcdsaP384, "EC")]
    {
        let made = Authority::create("ca", PrivateKey::generate(algorithm).unwrap(), DAY).unwrap();
        assert!(made.key().to_pem().starts_with(&format!("-----BEGIN {label} PRIVATE KEY-----\n")));
        let read = Authority::from_pem(made.certificate().to_pem(), made.key().to_pem()).unwrap();
        assert_eq!(read.key().algorithm(), Some(algorithm));
        assert_eq!(read.key().public_pem(), made.key().public_pem());
        assert!(read.issue(&server_spec(), &key()).unwrap().is_signed_by(made.certificate()));
    }
}

#[test]
fn a_leaf_says_what_its_spec_says() {
    let (ca, key) = (authority(), key());
    let leaf = Certificate::from_pem(ca.issue(&server_spec(), &key).unwrap().to_pem()).unwrap();
    assert_eq!(leaf.to_spec(DAY), server_spec());
    assert!(leaf.matches_key(&key) && !leaf.is_ca() && leaf.is_valid_at(jiff::Timestamp::now()));
    assert!(leaf.covers("API.example.com") && !leaf.covers("a.b.example.com") && leaf.covers("2001:db8:0::1"));
    assert!(leaf.chains_to(&[ca.certificate().clone()], &[]));
    assert!(!leaf.chains_to(&[authority().certificate().clone()], &[]));
    let wider = CertSpec { dns_names: vec!["lb".into()], usages: vec![Usage::Client], ..server_spec() };
    assert_eq!(leaf.shortfalls(&wider), [Shortfall::Name("lb".into()), Shortfall::Usage(Usage::Client)]);
}

#[test]
fn renewal_keeps_everything_but_the_dates() {
    let (ca, key) = (authority(), key());
    let old = ca.issue(&server_spec(), &key).unwrap();
    let new = ca.issue(&old.to_spec(DAY * 30), &key).unwrap();
    assert_eq!(new.to_spec(DAY), old.to_spec(DAY));
    assert!(new.not_after() > old.not_after());
}

#[test]
fn a_wrong_pair_is_no_authority() {
    let (ca, key) = (authority(), key());
    let leaf = ca.issue(&server_spec(), &key).unwrap();
    assert!(matches!(Authority::new(ca.certificate().clone(), key.clone()), Err(Error::KeyMismatch(_))));
    assert!(matches!(Authority::new(leaf, key), Err(Error::NotAnAuthority(_))));
}

#[test]
fn a_signing_request_is_signed_by_its_own_key() {
    let key = key();
    let request = pem::parse(signing_request(&server_spec(), &key).unwrap()).unwrap();
    assert_eq!(request.tag(), "CERTIFICATE REQUEST");
    assert!(signature::verify(request.contents(), &key.public_key().unwrap()));
}

#[test]
fn a_pin_reads_back_in_any_case() {
    let pin = authority().certificate().pin();
    assert_eq!(pin.to_string().to_uppercase().parse(), Ok(pin));
    assert!("sha256:00".parse::<Pin>().is_err());
}

#[test]
fn only_the_same_certificate_key_decrypts() {
    let key = CertificateKey::generate().unwrap();
    let sealed = key.encrypt(b"ca.key").unwrap();
    assert_eq!(sealed.len(), 12 + 6 + 16);
    assert_eq!(key.expose().parse::<CertificateKey>().unwrap().decrypt(&sealed).unwrap(), b"ca.key");
    assert_eq!(CertificateKey::generate().unwrap().decrypt(&sealed), Err(Error::Decryption));
    assert_eq!(key.decrypt(b"short"), Err(Error::Decryption));
}

#[test]
fn a_token_signs_as_another_hmac_implementation_does() {
    let token: BootstrapToken = TOKEN.parse().unwrap();
    let signature = "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..3ZR7IfHD4V0NLYjj9trDyCFIZSwMzkyMpnxx9vCiSPI";
    assert!(token.verify("kind: Config\n", signature));
    assert!(!token.verify("kind: Forged\n", signature));
}

#[test]
fn a_token_survives_its_secret() {
    let spec = TokenSpec {
        token: BootstrapToken::generate().unwrap(),
        description: "for node2".into(),
        expires: Some("2030-01-02T03:04:05Z".parse().unwrap()),
        usages: vec!["authentication".into(), "signing".into()],
        groups: vec!["system:bootstrappers:a".into(), "system:bootstrappers:b".into()],
    };
    let mut secret = spec.to_secret();
    assert_eq!(TokenSpec::from_secret(&secret), Ok(spec));
    secret["metadata"] = json!({"name": "other"});
    assert!(TokenSpec::from_secret(&secret).is_err());
}

#[test]
fn a_kubeconfig_has_kubeadms_layout() {
    let ca = Material::Embedded(b"CA".to_vec());
    let config = Kubeconfig::new("c", "https://a:1", ca, "u", Credentials::Token(TOKEN.into()));
    let expected = "apiVersion: v1\nclusters:\n- cluster:\n    certificate-authority-data: Q0E=\n    server: https://a:1\n  \
        name: c\ncontexts:\n- context:\n    cluster: c\n    user: u\n  name: u@c\ncurrent-context: u@c\nkind: Config\n\
        users:\n- name: u\n  user:\n    token: abcdef.0123456789abcdef\n";
    assert_eq!(config.to_yaml().unwrap(), expected);
    assert!(!format!("{config:?} {:?}", config.credentials()).contains("0123456789"));
}

#[test]
fn cluster_info_has_no_user() {
    let ca = authority();
    let text = Kubeconfig::cluster_info("https://a:1", ca.certificate().into()).to_yaml().unwrap();
    let config = Kubeconfig::parse(text).unwrap();
    assert_eq!((config.cluster_name(), config.credentials()), ("", Credentials::None));
    assert_eq!(config.authority_certificates().unwrap(), [ca.certificate().clone()]);
}

#[test]
fn edits_touch_only_the_current_context() {
    let text = "current-context: b\ncontexts: [{name: b, context: {cluster: two, user: me}}]\n\
        clusters: [{name: one, cluster: {server: first}}, {name: two, cluster: {server: second, proxy-url: kept}}]\n\
        users: [{name: me, user: {client-certificate: me.crt, client-key: /keys/me.key}}]";
    let (ca, key) = (authority(), key());
    let leaf = ca.issue(&server_spec(), &key).unwrap();
    let read = |path: &Path| match path.to_str() {
        Some("/conf/me.crt") => Ok(leaf.to_pem().into_bytes()),
        Some("/keys/me.key") => Ok(key.to_pem().into_bytes()),
        _ => Err(path.to_owned()),
    };
    let mut config = Kubeconfig::parse(text).unwrap().embed(Path::new("/conf"), read).unwrap();
    assert_eq!(config.client_certificate().unwrap(), leaf);
    assert_eq!(config.credentials(), Credentials::embedded(&leaf, &key));
    config.set_server("third");
    config.set_credentials(Credentials::Token(TOKEN.into()));
    let written = config.to_yaml().unwrap();
    assert!(["first", "third", "kept"].iter().all(|word| written.contains(word)) && !written.contains("client-"));
}

#[test]
fn broken_kubeconfigs_are_refused() {
    let bad_data = "clusters: [{cluster: {server: a, certificate-authority-data: '!'}}]";
    for text in ["", "[", "- a", "clusters: 1", "clusters: [1]", "current-context: gone", bad_data] {
        assert!(matches!(Kubeconfig::parse(text), Err(Error::Kubeconfig(_))), "{text}");
    }
}
