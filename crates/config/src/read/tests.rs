use kubewright_catalog::{Catalog, Minor};
use serde_json::json;

use super::*;
use crate::{ApiVersion, Arg, ClusterConfiguration, Duration, to_versioned, validate};

fn release(minor: u16) -> Release {
    Catalog::embedded().release(Minor(minor))
}

fn document(api: &str, kind: &str, body: &str) -> String {
    format!("apiVersion: kubeadm.k8s.io/{api}\nkind: {kind}Configuration\n{body}\n")
}

fn reading(text: &str) -> Reading {
    read(&Source::new("c.yaml", text), release(34))
}

/// The rule and line of every finding, validation's too.
fn faults(text: &str) -> Vec<(&'static str, usize)> {
    let reading = reading(text);
    let all = reading.findings.into_iter().chain(validate(&reading.documents, release(34)));
    all.map(|finding| (finding.rule, finding.span.line())).collect()
}

#[test]
fn empty_values_get_kubeadms_defaults() {
    let body = "clusterName: ''\netcd: {}\nnetworking:\n  serviceSubnet:\napiServer:";
    let cluster = reading(&document("v1beta4", "Cluster", body)).documents.cluster.unwrap();
    assert_eq!(cluster.value, ClusterConfiguration::default());
}

#[test]
fn v1beta3_is_converted_and_keeps_its_places() {
    let body = "apiServer:\n  timeoutForControlPlane: 9m\n  extraArgs:\n    v: '2'\n    profiling: 'false'";
    let Reading { documents, findings, .. } = reading(&document("v1beta3", "Cluster", body));
    let cluster = documents.cluster.unwrap();
    assert_eq!(findings, []);
    assert_eq!(cluster.api_server.component.extra_args, [Arg::new("profiling", "false"), Arg::new("v", "2")]);
    assert_eq!(cluster.span("apiServer.extraArgs[1].value").to_string(), "c.yaml:6:8");
    assert_eq!(documents.init.unwrap().timeouts.control_plane_component_health_check, Duration::from_secs(540));
    let written = to_versioned(Kind::Cluster, &cluster.value, ApiVersion::V1Beta3, release(30));
    assert_eq!(written["apiServer"]["extraArgs"], json!({"profiling": "false", "v": "2"}));
    assert_eq!(written.get("proxy"), None);
}

#[test]
fn all_errors_come_at_once_with_their_lines() {
    let cluster = "networking:\n  podsubnet: x\n  serviceSubnet: 10.0.0.0/8\nclusterName: 7\ncertificatesDir: pki";
    let init = "localAPIEndpoint: {bindPort: 70000}\nskipPhases: addon";
    let text = format!("{}---\n{}", document("v1beta4", "Cluster", cluster), document("v1beta4", "Init", init));
    let mut found = faults(&text);
    found.sort_by_key(|(_, line)| *line);
    let (unknown, wrong, invalid) = (rule::UNKNOWN_FIELD, rule::WRONG_TYPE, rule::INVALID_VALUE);
    assert_eq!(found, [(unknown, 4), (invalid, 5), (wrong, 6), (invalid, 7), (invalid, 11), (wrong, 12)]);
}

#[test]
fn unknown_keys_say_where_they_belong() {
    let help = |body: &str| reading(&document("v1beta4", "Cluster", body)).findings.remove(0).help.unwrap();
    assert!(help("podSubnet: x").contains("`networking.podSubnet`"));
    assert!(help("networking: {clusterName: x}").contains("`clusterName`"));
    assert!(help("criSocket: x").contains("`nodeRegistration.criSocket` of InitConfiguration"));
    assert!(help("imageRepositry: x").contains("`imageRepository`"));
}

#[test]
fn placeholders_are_unknown_only_when_asked() {
    let text = document("v1beta4", "Init", "localAPIEndpoint:\n  advertiseAddress: ${IP}\n  bindPort: ${PORT}");
    assert_eq!(faults(&text), [(rule::WRONG_TYPE, 5), (rule::INVALID_VALUE, 4)]);
    let mut reader = Reader::new(release(34)).placeholders(true);
    reader.add(&kubewright_yaml::parse(&Source::new("c.yaml", text)).documents[0]);
    let Reading { documents, findings, .. } = reader.finish();
    assert_eq!((findings, validate(&documents, release(34))), (vec![], vec![]));
    assert!(documents.init.unwrap().is_unknown("localAPIEndpoint.bindPort"));
}

#[test]
fn only_a_value_that_stands_where_it_is_placed_is_put_in_quotes() {
    let repairs = |findings: Vec<Finding>| Vec::from_iter(findings[0].fix.iter().map(|edit| edit.replacement.clone()));
    assert_eq!(repairs(reading(&document("v1beta4", "Cluster", "clusterName: 1.30")).findings), ["\"1.30\""]);

    let escaped = json!(document("v1beta4", "Cluster", "clusterName: 1.30")).to_string();
    let outer = kubewright_yaml::parse(&Source::new("c.yaml", escaped.replace("1.30", "1\\x2e30")));
    let mut reader = Reader::new(release(34));
    reader.add(&kubewright_yaml::parse_embedded_template(&outer.documents[0].root).parsed.documents[0]);
    assert_eq!(repairs(reader.finish().findings), [""; 0]);
}

#[test]
fn headers_are_checked() {
    assert_eq!(faults(&document("v1beta2", "Cluster", "")), [(rule::API_VERSION, 1)]);
    assert_eq!(faults(&document("v1beta3", "Reset", "")), [(rule::API_VERSION, 1)]);
    assert_eq!(faults(&document("v1beta4", "Clutser", "")), [(rule::API_VERSION, 2)]);
    assert_eq!(faults(&format!("{0}---\n{0}", document("v1beta4", "Init", ""))), [(rule::DUPLICATE_DOCUMENT, 6)]);
    assert_eq!(reading("apiVersion: v1\nkind: Secret\n").foreign.len(), 1);
}

#[test]
fn a_bad_secret_is_never_quoted() {
    let body = "certificateKey: hunter2\nbootstrapTokens:\n- token: hunter2";
    let documents = reading(&document("v1beta4", "Init", body)).documents;
    let findings = validate(&documents, release(34));
    assert_eq!(findings.len(), 2);
    assert!(!format!("{findings:?}{documents:?}").contains("hunter2"));
}
