//! Files that belong together are read together, and two clusters are never mixed.

use crate::{folder_of, places_in};

const NOTHING: [&str; 0] = [];

fn cluster(subnet: &str) -> String {
    format!(
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\nnetworking: {{serviceSubnet: {subnet}.0.0/16}}\n"
    )
}

fn kubelet(subnet: &str) -> String {
    format!("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nclusterDNS: [{subnet}.0.10]\n")
}

#[test]
fn a_clusters_documents_are_joined_over_its_folder() {
    let join = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\ndiscovery: {file: {kubeConfigPath: /a}}\ncontrolPlane: {}\n";
    let folder =
        folder_of(&[("cluster.yaml", &cluster("10.1")), ("kubelet.yaml", &kubelet("10.2")), ("join.yaml", join)]);
    let wanted = ["join.yaml:4 join-cannot-follow-init", "kubelet.yaml:3 cluster-network-differs"];
    assert_eq!(places_in(folder.path(), &[]), wanted);
    assert_eq!(places_in(folder.path(), &["cluster.yaml", "join.yaml", "kubelet.yaml"]), wanted);
    assert_eq!(places_in(folder.path(), &["kubelet.yaml"]), NOTHING);
}

#[test]
fn each_of_several_kubelets_is_checked_with_the_cluster() {
    let files =
        [("c.yaml", cluster("10.1")), ("kubelet.yaml", kubelet("10.1")), ("kubelet-workers.yaml", kubelet("10.2"))];
    let folder = folder_of(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    assert_eq!(places_in(folder.path(), &[]), ["kubelet-workers.yaml:3 cluster-network-differs"]);
}

#[test]
fn two_clusters_in_one_folder_are_told_apart_by_name_or_not_joined() {
    let files = [
        ("prod-cluster.yaml", cluster("10.1")),
        ("prod-kubelet.yaml", kubelet("10.1")),
        ("dev.yaml", cluster("10.2")),
        ("kubelet-dev.yaml", kubelet("10.1")),
        ("kubelet.yaml", kubelet("10.3")),
        ("test-kubelet.yaml", kubelet("10.4")),
        ("other/kubelet.yaml", kubelet("10.5")),
    ];
    let folder = folder_of(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    assert_eq!(places_in(folder.path(), &[]), ["kubelet-dev.yaml:3 cluster-network-differs"]);
    // As a hook names only the files that changed.
    assert_eq!(places_in(folder.path(), &["dev.yaml", "prod-kubelet.yaml", "kubelet.yaml"]), NOTHING);
}

#[test]
fn referenced_files_and_patches_beside_a_config_are_its_nodes() {
    let config = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\npatches: {directory: /etc/kubernetes/patches}\n---\n\
                  apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\napiServer:\n  extraArgs:\n  \
                  - {name: audit-policy-file, value: /audit/policy.yaml}\n  - {name: audit-log-path, value: '-'}\n  \
                  - {name: token-auth-file, value: /tokens/all}\n";
    let mount = "spec:\n  volumes: [{name: a, hostPath: {path: /audit}}]\n  containers:\n  - name: kube-apiserver\n    \
                 volumeMounts: [{name: a, mountPath: /audit}]\n";
    let folder = folder_of(&[
        ("a/kubeadm.yaml", config),
        ("a/files/policy.yaml", "apiVersion: audit.k8s.io/v1beta1\nkind: Policy\nrules: [{level: None}]\n"),
        ("a/patches/kube-apiserver.yaml", mount),
        ("a/patches/scheduler.yaml", "spec: {}\n"),
    ]);
    let result = crate::run(folder.path(), &["check", "-o", "json"], "");
    assert_eq!(
        result.places(),
        [
            "a/files/policy.yaml:1 audit-policy",
            "a/kubeadm.yaml:12 path-not-mounted",
            "a/patches/scheduler.yaml:1 patch-ignored"
        ]
    );
    assert!(result.findings().iter().all(|finding| finding["severity"] == "error"), "{}", result.stdout);
}

fn object(kind: &str, name: &str, spec: &str) -> String {
    let group = if kind.starts_with("KubeadmConfig") { "bootstrap." } else { "" };
    format!("apiVersion: {group}cluster.x-k8s.io/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}

/// Its flag is gone from 1.27.
fn template(name: &str) -> String {
    let spec =
        "{template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {container-runtime: remote}}}}}}";
    object("KubeadmConfigTemplate", name, spec)
}

fn machines(template: &str, version: &str) -> String {
    let bootstrap = format!("{{configRef: {{kind: KubeadmConfigTemplate, name: {template}}}}}");
    object(
        "MachineDeployment",
        "md",
        &format!("{{template: {{spec: {{version: {version}, bootstrap: {bootstrap}}}}}}}"),
    )
}

fn errors(files: &[(&str, String)]) -> Vec<String> {
    let folder = folder_of(&Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_str()))));
    let findings = crate::run(folder.path(), &["check", "-o", "json"], "").findings();
    findings
        .iter()
        .filter(|found| found["severity"] == "error")
        .map(|found| found["file"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn cluster_api_objects_find_each_other_across_files() {
    let (old, new) = (machines("w", "v1.25.1"), machines("w", "v1.33.4"));
    let two = [
        ("a/t.yaml", template("w")),
        ("a/m.yaml", new.clone()),
        ("b/t.yaml", template("w")),
        ("b/m.yaml", old.clone()),
    ];
    assert_eq!(errors(&two), ["a/t.yaml"]);
    assert_eq!(
        errors(&[("a.yaml", format!("{}---\n{old}", template("w"))), ("b.yaml", template("w")), ("m.yaml", new)]),
        NOTHING
    );

    let workers =
        "{workers: {machineDeployments: [{template: {bootstrap: {ref: {kind: KubeadmConfigTemplate, name: w}}}}]}}";
    let classed = [
        ("classes/class.yaml", object("ClusterClass", "c", workers)),
        ("classes/t.yaml", template("w")),
        ("clusters/a.yaml", object("Cluster", "a", "{topology: {class: c, version: v1.33.4}}")),
    ];
    assert_eq!(errors(&classed), ["classes/t.yaml"]);
    assert_eq!(errors(&classed[..2]), NOTHING);
}

#[test]
fn one_base_built_twice_is_two_clusters() {
    let overlay = |version: &str, patch: &str| {
        format!(
            "namePrefix: {version}-\nresources: [../base]\npatches:\n- target: {{kind: MachineDeployment}}\n  \
             patch: '[{{op: replace, path: /spec/template/spec/version, value: {version}}}]'\n{patch}"
        )
    };
    let without_flag = "- target: {kind: KubeadmConfigTemplate}\n  patch: '[{op: remove, path: /spec/template/spec/joinConfiguration}]'\n";
    let mut files = vec![
        ("kustomization.yaml", "resources: [old, new]".to_owned()),
        ("base/kustomization.yaml", "resources: [t.yaml, m.yaml]".to_owned()),
        ("base/t.yaml", template("w")),
        ("base/m.yaml", machines("w", "v1.33.4")),
        ("old/kustomization.yaml", overlay("v1.25.1", "")),
        ("new/kustomization.yaml", overlay("v1.33.4", without_flag)),
    ];
    assert_eq!(errors(&files), NOTHING);
    files.push(("new/kustomization.yaml", overlay("v1.33.4", "")));
    assert_eq!(errors(&files), ["base/t.yaml"]);
}
