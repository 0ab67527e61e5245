//! The labeller, deployed from its own manifests, with a stand-in for Google Cloud on the nodes' network.

use std::process::Command;

use kubewright_acceptance::*;

const IMAGE: &str = "lab.test/pv-labeler:1";
const DEPLOYMENT: &str = "-n kube-system deployment/kubewright-pv-labeler";
const PODS: &str = "-n kube-system pods -l app.kubernetes.io/name=kubewright-pv-labeler";
const ZONE: &str = "topology.kubernetes.io/zone";

#[test]
#[ignore = "needs root"]
fn the_labeller_honours_multizone_in_a_real_cluster() -> Result<()> {
    let (labeler, standin) = (built_program("kubewright-pv-labeler")?, built_program("kubewright-gce-standin")?);
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let cloud = format!("{SWITCH_ADDRESS}:8080");
        let disks = ["near=us-central1-a", "far=us-central1-f", "mirrored=us-central1-c,us-central1-b"];
        let mut command = cluster.in_switch(&standin);
        let _cloud =
            Background::spawn(command.args(["--listen", &cloud]).args(disks.map(|disk| format!("--disk={disk}"))))?;
        let (program, roots) = ("/usr/local/bin/kubewright-pv-labeler", "/etc/ssl/certs/ca-certificates.crt");
        node.import(&Image::new(IMAGE).program(program, &labeler)?.file(roots, roots).entrypoint(&[program]))?;
        Tool::Stock.init(node, &Config::new(Release::NEWEST), "")?;

        let deploy = |keys: &str| -> Result<String> {
            let conf = tempfile::NamedTempFile::new()?;
            std::fs::write(&conf, format!("[global]\napi-endpoint = http://{cloud}/compute/v1/\n{keys}\n"))?;
            let mut command = Command::new(&labeler);
            command.args(["manifests", "--image", IMAGE, "--env", &format!("GCE_METADATA_HOST={cloud}")]);
            node.apply(&Output::capture(command.arg("--cloud-config").arg(conf.path()), "manifests", b"")?.ok()?)?;
            node.sh(&format!("kubectl rollout status {DEPLOYMENT} --timeout=240s"))?;
            wait_until("the old replicas to go", PATIENCE, || Ok(replicas(node)? == 2))?;
            node.sh(&format!("kubectl logs {DEPLOYMENT}"))
        };

        let log = deploy("multi-zone = true")?;
        assert!(log.contains("unknown key `multi-zone`") && log.contains("managing zones us-central1-a of"), "{log}");
        assert_eq!(admitted(node, "near", in_tree("near"))?["metadata"]["labels"][ZONE], "us-central1-a");
        let refusal = create(node, "far", in_tree("far"))?;
        assert!(
            !refusal.succeeded() && refusal.mentions("found in no managed zone, and `multizone` is off"),
            "{refusal}"
        );

        deploy("multizone = true")?;
        let far = admitted(node, "far", in_tree("far"))?;
        assert_eq!(
            far["metadata"]["labels"],
            json!({ZONE: "us-central1-f", "topology.kubernetes.io/region": "us-central1"})
        );
        let requirement = &far["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0];
        assert_eq!(*requirement, json!({"key": ZONE, "operator": "In", "values": ["us-central1-f"]}));
        let handle = "projects/demo-project/regions/us-central1/disks/mirrored";
        let regional = admitted(node, "mirrored", csi("pd.csi.storage.gke.io", handle))?;
        assert_eq!(regional["metadata"]["labels"][ZONE], "us-central1-b__us-central1-c");

        node.sh(&format!("kubectl scale {DEPLOYMENT} --replicas=0"))?;
        wait_until("every replica to go", PATIENCE, || Ok(replicas(node)? == 0))?;
        create(node, "nfs", json!({"nfs": {"server": SWITCH_ADDRESS, "path": "/"}}))?.ok()?;
        create(node, "other-driver", csi("csi.example.com", "1"))?.ok()?;
        let unlabelled = create(node, "late", in_tree("near"))?;
        assert!(!unlabelled.succeeded() && unlabelled.mentions("failed calling webhook"), "{unlabelled}");
        Ok(())
    })
}

fn replicas(node: &Node) -> Result<usize> {
    Ok(node.get(PODS)?["items"].as_array().map_or(0, Vec::len))
}

fn in_tree(disk: &str) -> Value {
    json!({"gcePersistentDisk": {"pdName": disk}})
}

fn csi(driver: &str, handle: &str) -> Value {
    json!({"csi": {"driver": driver, "volumeHandle": handle}})
}

fn create(node: &Node, name: &str, mut spec: Value) -> Result<Output> {
    spec["capacity"] = json!({"storage": "1Gi"});
    spec["accessModes"] = json!(["ReadWriteOnce"]);
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec});
    node.run(&["kubectl", "create", "-o", "json", "-f", "-"], volume.to_string())
}

/// The stored volume. It tries again, since the Service and the webhook take effect a moment after the rollout.
fn admitted(node: &Node, name: &str, spec: Value) -> Result<Value> {
    wait_for("the volume to be admitted", PATIENCE, || {
        Ok(serde_json::from_str(&create(node, name, spec.clone())?.ok()?)?)
    })
}
