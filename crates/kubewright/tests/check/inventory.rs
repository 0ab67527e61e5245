//! An Inventory and the files that it sends are judged with no host.

use std::os::unix::fs::PermissionsExt;

use super::*;

const CLUSTER: &str = "\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
apiServer:
  extraArgs: [{name: audit-policy-file, value: /etc/kubernetes/audit/policy.yaml}, {name: audit-log-path, value: /var/log/a/api.log}]
---
apiVersion: kubewright.dev/v1alpha1
kind: Inventory
hosts:
- {name: one, address: one.test, role: control-plane}
- {name: two, address: two.test, role: worker}
files: [{source: policy.yaml, path: /etc/kubernetes/audit/policy.yaml}]
patches: patches
";
const POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n";
const PATCH: &str = "[{op: add, path: /spec/containers/0/command/-, value: --v=2}]";

fn folder_with(cluster: &str, policy: &str, patch: &str) -> tempfile::TempDir {
    folder_of(&[("cluster.yaml", cluster), ("policy.yaml", policy), ("patches/kube-scheduler+json.yaml", patch)])
}

#[test]
fn the_files_and_patches_that_it_sends_are_judged() {
    let rules = |policy: &str, patch: &str| {
        let findings =
            run(folder_with(CLUSTER, policy, patch).path(), &["check", "cluster.yaml", "-o", "json"], "").findings();
        Vec::from_iter(findings.iter().map(|finding| finding["rule"].to_string().replace('"', "")))
    };
    assert_eq!(rules(POLICY, PATCH), [""; 0]);
    assert_eq!(rules(&POLICY.replace("Metadata", "Metdata"), PATCH), ["audit-policy"]);
    assert_eq!(rules(POLICY, &PATCH.replace("--v=2", "--vv=2")), ["unknown-flag"]);
}

#[test]
fn a_bad_one_is_refused_at_its_line_before_any_host_is_contacted() {
    for (old, new, line) in [
        ("name: two", "name: ONE", 11),
        ("two.test", "one.test", 11),
        ("two.test", "'-oProxyCommand=touch x'", 11),
        ("name: two", "name: 'a;touch x'", 11),
        ("role: worker", "rol: worker", 11),
        ("role: control-plane", "role: worker", 9),
        ("source: policy.yaml", "source: polcy.yaml", 12),
    ] {
        let folder = folder_with(&CLUSTER.replace(old, new), POLICY, PATCH);
        let ssh = folder.path().join("ssh");
        std::fs::write(&ssh, "#!/bin/sh\n: >contacted\n").unwrap();
        std::fs::set_permissions(&ssh, PermissionsExt::from_mode(0o755)).unwrap();
        for words in ["check", "plan --config", "apply --yes --config"] {
            let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright"));
            let output = command
                .args(words.split(' '))
                .arg("cluster.yaml")
                .current_dir(&folder)
                .env("PATH", folder.path())
                .output()
                .unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(
                output.status.code() == Some(1) && said.contains(&format!("cluster.yaml:{line}:")),
                "{words}, {new}: {said}"
            );
        }
        assert!(!folder.path().join("contacted").exists(), "{new}");
    }
}
