//! The RBD provisioner on the last release that has it: what `check` predicts is what the cluster does.

use std::os::unix::fs::PermissionsExt;

use kubewright_acceptance::*;

const RELEASE: Release = Release::V1_30;
const IMAGE: &str = "lab.test/controller-manager-with-rbd:1";
const CLASS: &str = "\
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: block}
provisioner: kubernetes.io/rbd
parameters:
  monitors: 192.0.2.1:6789
  pool: volumes
  adminSecretName: ceph
  adminSecretNamespace: default
  userSecretName: ceph
";
const CLAIM: &str = "\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: block, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

#[test]
#[ignore = "needs root"]
fn an_rbd_class_fails_as_predicted_until_the_suggested_patch_selects_an_image_with_rbd() -> Result<()> {
    on_nodes(1, RELEASE, |cluster| {
        let node = cluster.node(1);
        node.sh("mkdir /root/patches")?;
        let config = Config::new(RELEASE).set("init.patches.directory", "/root/patches");
        Tool::Stock.init(node, &config, "--skip-phases preflight,addon")?;
        node.write("/root/all.yaml", format!("{}\n---\n{CLASS}", config.to_yaml()?))?;
        import_image_with_rbd(node)?;
        node.sh(&format!(
            "ctr -n k8s.io images export /root/images.tar {IMAGE} registry.k8s.io/kube-controller-manager:v{RELEASE}"
        ))?;

        let predicted = missing_programs(node, "--images /root/images.tar")?;
        assert!(matches!(&predicted[..], [only] if only["severity"] == "error"), "{predicted:?}");
        assert!(predicted[0]["message"].as_str().is_some_and(|text| text.contains("the image registry.k8s.io/")));
        node.sh("kubectl create secret generic ceph --type kubernetes.io/rbd --from-literal key=unused")?;
        node.apply(&format!("{CLASS}---\n{CLAIM}"))?;
        node.wait_for_sh("kubectl get events | grep 'failed to create rbd image: executable file not found'")?;

        let help = predicted[0]["help"].as_str().and_then(|help| help.split_once("patches.directory: "));
        let patch = help.context("the help holds no patch")?.1.replace("YOUR-IMAGE", IMAGE);
        node.write("/root/patches/kube-controller-manager.yaml", patch)?;
        assert_eq!(missing_programs(node, "")?[0]["severity"], "warning");
        assert_eq!(missing_programs(node, "--images /root/images.tar")?, [] as [Value; 0]);
        node.sh(&format!("kubeadm init phase control-plane controller-manager --config {CONFIG}"))?;
        wait_until("the claim to be bound", PATIENCE, || Ok(node.get("pvc data")?["status"]["phase"] == "Bound"))?;
        let calls = node.sh("cat /proc/[0-9]*/root/rbd-calls")?;
        assert!(calls.starts_with("create kubernetes-dynamic-pvc-") && calls.contains("--pool volumes"), "{calls}");
        live_findings_follow_the_release_and_the_drivers(node)
    })
}

/// The cluster holds an RBD class and a volume made from it.
fn live_findings_follow_the_release_and_the_drivers(node: &Node) -> Result<()> {
    let storage_drift =
        || -> Result<Value> { Ok(Tool::Kubewright.run(node, "drift --output json")?.json()?["storage"].take()) };
    node.apply("---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: pd}, provisioner: kubernetes.io/gce-pd}")?;
    let problems = storage_drift()?;
    assert_eq!((&problems[0]["objects"], &problems[1]), (&json!(["StorageClass/pd"]), &Value::Null), "{problems}");
    let drift = Tool::Kubewright.run(node, "drift")?;
    assert!(drift.code == 1 && drift.mentions("pd.csi.storage.gke.io, which is not installed"), "{drift}");
    node.apply(
        "---\n{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: pd.csi.storage.gke.io}, spec: {}}",
    )?;
    assert_eq!(storage_drift()?, json!([]));

    node.wait_until_ready()?;
    let plan = Tool::Kubewright.run(node, &format!("upgrade plan {}", Release::V1_31.tag()))?;
    let parts = ["StorageClass/block, PersistentVolume/pvc-", "will stop working at 1.31", "rbd.csi.ceph.com"];
    assert!(parts.iter().all(|part| plan.mentions(part)) && !plan.mentions("gce-pd"), "{plan}");
    Ok(())
}

/// The real controller manager, and an `rbd` that records its arguments and succeeds.
fn import_image_with_rbd(node: &Node) -> Result<()> {
    let (lab, folder) = (lab()?, tempfile::tempdir()?);
    let script = folder.path().join("rbd");
    std::fs::write(&script, "#!/bin/sh\necho \"$*\" >>/rbd-calls\n")?;
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755))?;
    let image = Image::new(IMAGE)
        .program("/usr/local/bin/kube-controller-manager", &lab.binaries(RELEASE)?.join("kube-controller-manager"))?
        .file("/bin/sh", lab.rootfs()?.join("usr/bin/busybox"))
        .file("/opt/ceph/rbd", script)
        .link("/usr/bin/rbd", "../../opt/ceph/rbd");
    node.import(&image)
}

fn missing_programs(node: &Node, flags: &str) -> Result<Vec<Value>> {
    let output = node.try_sh(&format!("kubewright check /root/all.yaml --root / --output json {flags}"))?;
    Ok(findings(&output)?.into_iter().filter(|finding| finding["rule"] == "program-missing").collect())
}
