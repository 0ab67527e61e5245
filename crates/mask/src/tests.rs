use kubewright_finding::Source;
use serde_json::json;

use super::*;

fn shown(text: &str) -> String {
    let source = Source::new("", text);
    let secrets = FileSecrets::of(&source);
    let lines = kubewright_finding::split_lines(text).zip(1..);
    lines.map(|(line, number)| text::replaced(line, secrets.in_line(number), "*")).collect()
}

const SECRET_FILES: [&str; 30] = [
    "- token: hunter2",
    "{tlsBootstrapToken: hunter2}",
    "certificateKey: 'hunter2'",
    "- {name: DB_PASSWORD, value: hunter2}",
    "- {value: hunter2, name: API_TOKEN}",
    r#"[{"value":"hunter2","other":1,"name":"API_TOKEN"}]"#,
    "- name: AWS_SECRET_ACCESS_KEY\n  value: hunter2",
    "- value: hunter2\n  # why\n  name: oidc-client-secret",
    "- value: >-\r\n    hunter2\r\n    hunter2\r\n  name: API_TOKEN",
    "- value:\n    hunter2\n  name: API_TOKEN",
    "extraEnvs:\n- name: ANY\n  value: hunter2",
    "extraEnvs: [{value: hunter2, name: ANY}]",
    "secret: |\n  hunter2",
    "value: https://me:hunter2@proxy",
    "value: https://hunter2@proxy",
    "value: https://me:a/b,c@hunter2@proxy",
    "tokn: abcdef.hunter2hunter2hu",
    "secrt: hunter2hunter2hunter2A==",
    "command: [etcd, --initial-cluster-token=hunter2]",
    "args:\n- --password\n- hunter2",
    "run: login --password hunter2 now",
    "a: 1 # the password is hunter2",
    "token: one\ntoken: hunter2",
    "ARGS=\"--v=2 --manifest-url-header=X-Team:hunter2\"",
    "[global]\ntoken-body = hunter2",
    "- {op: add, path: /spec/containers/0/env/-, value: {name: A, value: hunter2}}",
    "- {op: add, path: /spec/containers/0/env/0/value, value: hunter2}",
    "data:\n  config: |\n    extraArgs:\n    - value: hunter2\n      name: client-secret\n",
    "password: ${PASSWORD:-hunter2}",
    "key: |\n  hunter2hunter2hunter2hunter2hunter2hunter2hunter2hunter2hunter2A",
];

#[test]
fn a_files_secrets_are_hidden_in_any_order_and_style() {
    let only_whole = [
        "kind: Secret\nstringData: {user: hunter2}",
        "a: &it hunter2\npassword: *it",
        "staticPodURLHeader: {X: [hunter2]}",
        r#"data: "a: 1\nenv: [{value: hunter2, name: A}]\n""#,
    ];
    for text in SECRET_FILES.iter().chain(&only_whole) {
        assert!(!shown(text).contains("hunter2"), "{text}: {}", shown(text));
    }
}

#[test]
fn they_are_hidden_in_a_file_that_does_not_parse() {
    for text in SECRET_FILES.iter().filter(|text| !text.starts_with("args:")) {
        let shown = shown(&format!("{text}\n]: ["));
        assert!(!shown.contains("hunter2"), "{text}: {shown}");
    }
}

#[test]
fn what_only_speaks_of_a_secret_is_shown() {
    for text in [
        "token-auth-file: tokens.csv",
        "- {name: kubelet-client-key, value: /etc/keys/client}",
        "- {name: enable-bootstrap-token-auth, value: 'true'}",
        "- --service-account-max-token-expiration=24h",
        "feature-gates: ServiceAccountTokenJTI=true,Other=false",
        "bootstrapToken:\n  apiServerEndpoint: a:1\n  caCertHashes: [sha256:abababababababababababababababababababababababababababababababab]",
        "taints: [{key: node-role, value: a}]\ntopologyKey: kubernetes.io/hostname",
        "image: oci://example.test/secret-sync:v1@sha256:ab",
        "env: [{name: A, valueFrom: {secretKeyRef: {name: b, key: c}}}]",
        "labels: {env: prod}",
        "token: ${TOKEN}",
        "token: '{{ kubeadm_token }}'",
    ] {
        assert_eq!(shown(text), text);
    }
}

#[test]
fn a_document_keeps_its_shape_and_loses_its_secrets() {
    let with = |secret: &str| {
        let (pairs, flag) = (json!([{"name": "A", "value": secret}]), format!("--initial-cluster-token={secret}"));
        json!({
            "annotations": {"push": format!("https://{secret}@a,https://b"), "api-key": secret},
            "tolerations": [{"key": "node-role"}],
            "command": ["etcd", "--v=2", flag, "--password", secret, "--name", "one"],
            "scheduler": {"extraEnvs": pairs, "extraArgs": [{"name": "v", "value": "2"}, {"name": "client-secret", "value": secret}]},
            "livenessProbe": {"httpGet": {"port": 1, "httpHeaders": pairs}},
        })
    };
    assert_eq!(document(&with("hunter2")), with(MASK));
}

#[test]
fn a_setting_is_judged_by_its_keys() {
    for (name, value, shown) in [
        ("extraEnvs.ANY", "x", MASK),
        ("extraArgs.initial-cluster-token", "x", MASK),
        ("extraArgs.token-auth-file", "/etc/tokens", "/etc/tokens"),
        ("extraArgs.client-secret", "/9jQ4AAQ+k==", MASK),
        ("extraArgs.client-secret", "4horses", MASK),
        ("extraArgs.token-cache", "2m30s", "2m30s"),
        ("extraArgs.etcd-servers", "https://u:p@a,https://b", "https://<masked>@a,https://b"),
    ] {
        let keys: Vec<_> = name.split('.').map(str::to_owned).collect();
        assert_eq!(setting(&keys, &value.into()), shown, "{name}");
    }
    let headers = setting(&["httpHeaders".to_owned()], &json!([{"name": "A", "value": "x"}]));
    assert_eq!(headers, json!([{"name": "A", "value": MASK}]));
}

#[test]
fn a_message_loses_what_it_quotes_and_no_more() {
    let said = r#"the token: expired; got `--client-secret=hunter2` and password="a b" with --v=2"#;
    let wanted = r#"the token: expired; got `--client-secret=*` and password="*" with --v=2"#;
    assert_eq!(text::replaced(said, in_message(said), "*"), wanted);

    let source = Source::new("", "a: 1\nenv: [{value: hunter2, name: A}]");
    let (secrets, said) = (FileSecrets::of(&source), "`hunter2` is no number");
    assert_eq!(text::replaced(said, secrets.quoted_in(said, &source.span(5..8)), "*"), "`*` is no number");
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = ["é", "token", "=", ":", " ", "\"", "--", "#", "://", "@", "\n", "\r", "value", "${", "}", "- "];
    let mut state = 1u64;
    for _ in 0..2000 {
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            pieces[(state >> 60) as usize]
        };
        let text: String = (0..12).map(|_| next()).collect();
        shown(&text);
        text::replaced(&text, in_message(&text), "*");
    }
}
