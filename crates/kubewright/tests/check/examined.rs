//! Nothing passes unexamined: configs wherever they lie, and the count of what was passed over.

use serde_json::{Value, json};

use crate::{FAULTY, check_text, folder_of, places_in, run};

const POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metdata\n";
const KEY: &str = "c2hvcnRlcnRoYW5hbnlrZXlzaG91bGRiZQ";

fn indented(text: &str, width: usize) -> String {
    text.lines().map(|line| format!("{:width$}{line}\n", "")).collect()
}

#[test]
fn a_named_input_with_nothing_to_check_is_refused() {
    let folder = folder_of(&[("empty.yaml", "# soon\n"), ("web/app.yaml", "apiVersion: apps/v1\nkind: Deployment\n")]);
    for path in ["-", "empty.yaml", "web/app.yaml", "web", "."] {
        let result = run(folder.path(), &["check", path], "");
        assert_eq!((result.code, result.stdout.as_str()), (2, ""), "{path}");
        assert!(result.stderr.contains("nothing to check"), "{}", result.stderr);
        assert_eq!(run(folder.path(), &["check", "--only-relevant", path], "").code, 0, "{path}");
    }
    assert_eq!(check_text(&["--fix", "--only-relevant"], "a: 1\n").stdout, "a: 1\n");
}

#[test]
fn a_components_file_is_checked_without_its_cluster() {
    let encryption = format!(
        "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n- resources: [secrets]\n  \
         providers:\n  - aescbc:\n      keys: [{{name: a, secret: {KEY}==}}]\n"
    );
    let security = "apiVersion: pod-security.admission.config.k8s.io/v1\nkind: PodSecurityConfiguration\ndefaults: {enforce: strict}\n";
    let scheduler = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nparallelism: -1\n";
    for (name, text, wanted) in [
        ("a.yaml", POLICY, "4 audit-policy"),
        ("a.yaml", &POLICY.replace("Policy", "policy"), "2 audit-policy"),
        ("a.yaml", &encryption, "7 encryption-config"),
        ("a.yaml", security, "3 admission-config"),
        ("a.yaml", scheduler, "3 scheduler-config"),
        ("kube-apiserver.yaml", "\nspec:\n  containers:\n  - name: apiserver\n", "4 patch-ignored"),
        ("etcd+json.yaml", "spec: {}\n", "1 bad-patch"),
        ("kubeletconfiguration.yaml", "maxPod: 10\n", "1 patch-ignored"),
    ] {
        let folder = folder_of(&[(name, text)]);
        for path in [name, "."] {
            let result = run(folder.path(), &["check", "-o", "json", path], "");
            assert_eq!((result.places(), result.code), (vec![format!("{name}:{wanted}")], 1), "{}", result.stdout);
        }
        assert!(!run(folder.path(), &["check"], "").stdout.contains(KEY));
    }
}

#[test]
fn each_branch_of_a_components_template_is_checked() {
    let text =
        POLICY.replace("- level", "{% if a %}\n- level: None\n{% else %}\n- level") + "{% endif %}\n- level: None\n";
    assert_eq!(places_in(folder_of(&[("a.yaml.j2", &text)]).path(), &[]), ["a.yaml.j2:7 audit-policy"]);
    let written_by_tag = POLICY.replace("- level: Metdata", "{% if a %}\n{{ rules }}\n{% endif %}");
    assert_eq!(places_in(folder_of(&[("a.yaml.j2", &written_by_tag)]).path(), &[]), [""; 0]);
}

#[test]
fn other_programs_files_with_like_names_are_left_alone() {
    let folder = folder_of(&[
        ("talos/patches/etcd.yaml", "cluster: {etcd: {}}\n"),
        ("values/kube-apiserver.yaml", "enabled: true\n"),
        ("kyverno.yaml", "apiVersion: kyverno.io/v1\nkind: Policy\n"),
        ("Makefile.in", "all:\n\techo kubeadm.k8s.io: StorageClass: [\n"),
        ("chart/pvc.yaml", "kind: PersistentVolumeClaim\na: [\n"),
    ]);
    assert_eq!(
        run(folder.path(), &["check", "--only-relevant"], "").stdout,
        "Checked 0 files: no findings.\nPassed over: 5 other files.\n"
    );
}

#[test]
fn a_config_is_found_in_whatever_carries_it() {
    let array = json!([{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "networking": {"podsubnet": ""}}]);
    let config_map =
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: any}}\ndata:\n  a: |\n{}", indented(FAULTY, 4));
    let script = format!("#!/bin/sh\nset -e\ncat >/a <<'EOF'\n{FAULTY}EOF\nkubeadm init: [\n");
    for (name, text, line) in [
        ("a.yaml", format!("apiVersion: v1\nkind: List\nitems:\n-\n{}", indented(FAULTY, 2)), 9),
        ("a.json", array.to_string(), 1),
        ("a.yaml", config_map.replace("ConfigMap", "Secret").replace("\ndata", "\nstringData"), 10),
        ("a.yaml.gotmpl", config_map, 10),
        ("a.tftpl", format!("#cloud-config\nwrite_files:\n- path: /a\n  content: |\n{}", indented(FAULTY, 4)), 9),
        ("a.sh.in", script, 8),
        ("a.envsubst", format!("- name: write it\n  copy:\n    content: |\n{}", indented(FAULTY, 6)), 8),
    ] {
        let folder = folder_of(&[(name, &text)]);
        assert_eq!(places_in(folder.path(), &[]), [format!("{name}:{line} unknown-field")], "{text}");
        assert_eq!(places_in(folder.path(), &["--fix"]), [""; 0], "{text}");
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).unwrap(), text.replace("podsubnet", "podSubnet"));
    }
}

#[test]
fn base64_is_read_but_neither_shown_nor_repaired() {
    // FAULTY, less its comments.
    let packed = "YXBpVmVyc2lvbjoga3ViZWFkbS5rOHMuaW8vdjFiZXRhNApraW5kOiBDbHVzdGVyQ29uZmlndXJhdGlvbgpuZXR3b3JraW5nOgogIHBvZHN1Ym5ldDogYQo=";
    let text = format!("apiVersion: v1\nkind: Secret\ndata:\n  kubeadm.yaml: {packed}\n");
    let result = check_text(&["--fix"], &text);
    assert_eq!((result.code, result.stdout), (1, text));
    assert!(result.stderr.contains("podsubnet") && !result.stderr.contains(&packed[..20]), "{}", result.stderr);
}

#[test]
fn cloud_init_gives_the_nodes_files() {
    let cluster = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v1.30.2\napiServer:\n  \
                   extraArgs: {audit-policy-file: /etc/kubernetes/pki/a, audit-log-path: '-'}\n";
    let text = format!(
        "write_files:\n- path: /etc/kubernetes/pki/a\n  content: |\n{}- path: /b\n  content: |\n{}",
        indented(POLICY, 4),
        indented(cluster, 4)
    );
    let result = check_text(&["-o", "json"], &text);
    assert_eq!(result.places(), ["<stdin>:7 audit-policy"]);
    assert_eq!(result.findings()[0]["related"][0]["line"], 14);
}

#[test]
fn the_summary_counts_what_was_passed_over() {
    let text = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: ${VERSION}\napiServer:\n  \
                extraArgs: {enable-admission-plugins: NODE_RESTRICTION}\na: 1 # kubewright: ignore unknown-field\n";
    let folder = folder_of(&[
        ("a.yaml", text),
        ("b.yaml", "a: 1"),
        ("c.yaml", "kind: StorageClass\n---\nkind: Pod\n"),
        ("d.yaml", FAULTY),
    ]);
    assert_eq!(
        run(folder.path(), &["check", "--exclude", "d.*"], "").stdout,
        "Checked 2 files: no findings.\n\
         Passed over: 2 placeholders (a.yaml:3, ...), 1 silenced finding, 1 other document, 1 other file, 1 excluded path.\n"
    );
    let report: Value =
        serde_json::from_str(&run(folder.path(), &["check", "-o", "json", "a.yaml"], "").stdout).unwrap();
    assert_eq!(report["summary"]["placeholders"][1], json!({"file": "a.yaml", "line": 5, "column": 41}));
}
