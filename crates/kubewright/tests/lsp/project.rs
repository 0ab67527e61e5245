//! What the repository around a file changes, as it does for `check`.

use std::fs;

use super::*;

const PLANE: &str = "\
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: a}
spec:
  version: v1.33.4
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
";

fn rules(shown: Option<Vec<Value>>) -> Vec<Value> {
    shown.unwrap_or_default().iter().map(|found| found["code"].clone()).collect()
}

#[test]
fn the_projects_settings_hold_from_when_they_are_saved() {
    let (mut editor, folder) = (editor(), tempfile::tempdir().unwrap());
    let uri = format!("file://{}/pr%C3%BCf%20stand/cluster.yaml", folder.path().display());
    let header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";
    editor.write(&uri, &format!("{header}apiServer:\n  extraArgs:\n  - name: cloud-config\n    value: ''\n")).unwrap();
    let mut with = |settings: &str| {
        fs::write(folder.path().join(".kubewright.yaml"), settings).unwrap();
        editor.notify("workspace/didChangeWatchedFiles", json!({"changes": []})).unwrap();
        let is_offered = editor.ask("completion", &uri, (4, 12)).unwrap().to_string().contains("\"cloud-config\"");
        (rules(editor.shown(&uri)).into_iter().find(|rule| rule == "removed-flag" || rule == "not-checked"), is_offered)
    };
    assert_eq!(with("kubernetesVersion: v1.33.4"), (Some(json!("removed-flag")), false));
    assert_eq!(with("kubernetesVersion: v1.31.4"), (None, true));
    assert_eq!(with("kubernetesVersion: v1.33.4\nignore: [removed-flag]"), (None, false));
    assert_eq!(with("kubernetesVersion: v1.33.4\nexclude: [prüf stand/]"), (None, false));
    assert_eq!(with("ignor: []"), (Some(json!("not-checked")), false));
}

#[test]
fn a_patch_of_an_overlay_is_judged_with_its_base() {
    let (mut editor, folder) = (editor(), tempfile::tempdir().unwrap());
    let mount = "        extraVolumes: [{name: audit, hostPath: /etc/audit, mountPath: /etc/audit}]\n";
    let patch = format!("{PLANE}        extraArgs:\n          audit-policy-file: /etc/audit/policy.yaml\n");
    let kustomization = "resources: [base.yaml]\npatches:\n- path: audit.yaml\n";
    let files =
        [("base.yaml", &*format!("{PLANE}{mount}")), ("kustomization.yaml", kustomization), ("audit.yaml", PLANE)];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut is_unmounted = |uri: &str, text: &str| {
        editor.write(uri, text).unwrap();
        rules(settled(&mut editor, uri)).contains(&json!("path-not-mounted"))
    };
    let uri = format!("file://{}/audit.yaml", folder.path().display());
    assert!(!is_unmounted(&uri, &patch));
    assert!(is_unmounted(&uri, &patch.replace("/etc/audit/", "/etc/other/")), "the unsaved text counts");
}
