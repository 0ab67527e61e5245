//! What patches add, change and remove goes through the rules.

use kubewright_catalog::{Catalog, Version};
use kubewright_check::{Command, check_rendered_node};
use kubewright_finding::Source;
use kubewright_render::{HostFacts, NodeSettings, Renderer, UnknownDisk};

const CLUSTER: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";

/// The rule, file and line of each finding, for a cluster with these settings and patches that are in no folder.
fn found(settings: &str, patches: &[(&str, &str)]) -> Vec<String> {
    let version = Version::new(1, 34, 3);
    let release = Catalog::embedded().release(version.minor());
    let documents = kubewright_config::read(&Source::new("input", format!("{CLUSTER}{settings}")), release).documents;
    let host =
        HostFacts { hostname: "node1".into(), default_address: "192.0.2.11".parse().ok(), ..HostFacts::default() };
    let mut renderer = Renderer::new(&documents, NodeSettings::of(&documents), &version, host, &UnknownDisk);
    patches.iter().for_each(|(name, text)| renderer.patches.add(name, text, release).unwrap());
    let findings = check_rendered_node(&documents, Vec::new(), Command::Init, &renderer);
    findings.iter().map(|found| format!("{} {}:{}", found.rule, found.span.file(), found.span.line())).collect()
}

fn appending(flag: &str) -> String {
    format!("- op: add\n  path: /spec/containers/0/command/-\n  value: {flag}\n")
}

const API: &str = "kube-apiserver+json.yaml";
const NOTHING: [&str; 0] = [];

#[test]
fn a_flag_is_judged_however_a_patch_brings_it() {
    assert_eq!(found("", &[(API, &appending("--insecure-port=0"))]), [format!("removed-flag {API}:3")]);
    for words in ["[--insecure-port=0]", "[--insecure-port, '0']", "[--insecure_port=0]"] {
        let patch = format!("spec:\n  containers:\n  - name: kube-apiserver\n    args: {words}\n");
        assert_eq!(found("", &[("kube-apiserver.yaml", &patch)]), ["removed-flag kube-apiserver.yaml:4"], "{words}");
    }
}

#[test]
fn a_patch_adds_to_kubeadms_lists_and_overrides_single_values() {
    assert_eq!(found("", &[(API, &appending("--enable-admission-plugins=AlwaysPullImages"))]), NOTHING);
    assert_eq!(found("", &[(API, &appending("--authorization-mode=AlwaysDeny"))]), NOTHING);
    assert_eq!(found("", &[(API, &appending("--authorization-mode=RBAC"))]), [format!("flag-conflict {API}:3")]);
    let settings = "apiServer: {extraArgs: [{name: allow-privileged, value: 'false'}]}";
    assert_eq!(found(settings, &[]), ["needed-feature-off input:3"]);
    assert_eq!(found(settings, &[(API, &appending("--allow-privileged=true"))]), NOTHING);
}

#[test]
fn a_flag_that_a_patch_removes_is_not_judged() {
    let settings = "scheduler: {extraArgs: [{name: address, value: 0.0.0.0}]}";
    assert_eq!(found(settings, &[]), ["removed-flag input:3"]);
    let removal = "- {op: remove, path: /spec/containers/0/command/1}";
    assert_eq!(found(settings, &[("kube-scheduler+json.yaml", removal)]), NOTHING);
}

#[test]
fn flags_follow_the_image_that_a_patch_chooses() {
    let patch = |image| format!("spec:\n  containers:\n  - {{name: etcd, {image} args: [--enable-v2=false]}}");
    assert_eq!(found("", &[("etcd.yaml", &patch(""))]), ["removed-flag etcd.yaml:3"]);
    assert_eq!(
        found("", &[("etcd.yaml", &patch("image: 'example.com:5000/etcd:3.5.16-0',"))]),
        ["image-lacks-flag etcd.yaml:3"]
    );
}

#[test]
fn probes_that_are_patched_with_the_port_clear_it() {
    let settings = "scheduler: {extraArgs: [{name: secure-port, value: '10300'}]}";
    let ports = "- {op: replace, path: /spec/containers/0/ports/0/containerPort, value: 10300}";
    assert_eq!(found(settings, &[]), ["port-flag-not-followed input:3"]);
    assert_eq!(found(settings, &[("kube-scheduler+json.yaml", ports)]), NOTHING);
}

#[test]
fn the_kubelets_settings_are_judged_as_patched() {
    const MERGE: &str = "kubeletconfiguration.yaml";
    const JSON: &str = "kubeletconfiguration+json.yaml";
    assert_eq!(found("", &[(MERGE, "maxPods: 50\nhairpinMode: bridge")]), [format!("kubelet-setting {MERGE}:2")]);
    assert_eq!(found("", &[(MERGE, "featureGates:\n  NoSuchGate: true")]), [format!("unknown-gate {MERGE}:2")]);
    let operations =
        "- {op: add, path: /maxPods, value: 50}\n- {op: add, path: /evictionSoft, value: {pid.available: 5%}}";
    assert_eq!(found("", &[(JSON, operations)]), [format!("kubelet-setting {JSON}:2")]);
    assert_eq!(found("", &[(JSON, "- {op: add, path: /maxPod, value: 5}")]), [format!("patch-ignored {JSON}:1")]);
    assert_eq!(found("", &[(MERGE, "rotateCertificates: false\naddress: 192.0.2.11")]), NOTHING);

    let settings =
        "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncpuManagerPolicy: static";
    assert_eq!(found(settings, &[(MERGE, "maxPods: 50")]), ["kubelet-setting input:6"]);
    assert_eq!(found(settings, &[(MERGE, "reservedSystemCPUs: '0'")]), NOTHING);
    assert_eq!(found(settings, &[(MERGE, "cpuManagerPolicy: null")]), NOTHING);
}

#[test]
fn every_rule_reads_repeated_and_underscored_flags_alike() {
    let flags = |list: &str| found(&format!("apiServer: {{extraArgs: [{list}]}}"), &[]);
    assert_eq!(flags("{name: secure_port, value: '7443'}"), ["port-flag-not-followed input:3"]);
    // kubeadm 1.34 sorts by value, so 7443 wins though it is written first.
    let twice = flags("{name: secure-port, value: '7443'}, {name: secure-port, value: '6443'}");
    assert_eq!(twice, ["port-flag-not-followed input:3", "repeated-flag input:3"]);
    assert_eq!(flags("{name: authorization-mode, value: Node}, {name: authorization-mode, value: RBAC}"), NOTHING);
    assert_eq!(flags("{name: enable_admission_plugins, value: AlwaysPullImages}"), NOTHING);
}
