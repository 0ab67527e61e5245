//! A lived-in stock cluster: made by kubeadm with patches and encryption, and then edited by hand.

use anyhow::{Context, Result, ensure};
use kubewright_lab::{Cluster, Config, Node, Release};
use serde_json::json;

use crate::{AUDIT_POLICY, Invitation, Tool, encryption_config, process_ids};

/// The folder of patches that every node was made with.
pub const PATCHES: &str = "/srv/tweaks";
/// The API server's encryption config, whose one key is `key1`.
pub const KEYS: &str = "/etc/kubernetes/encryption/config.yaml";
/// The audit policy that a hand edit names.
pub const POLICY: &str = "/etc/kubernetes/audit/policy.yaml";
/// It stands in a comment of a patch.
pub const PASSWORD: &str = "made-up-swordfish";

/// Adds audit logging with its mounts, a flag of the controller manager and a setting of the kubelet.
const HAND_EDITS: &str = r#"
cd /etc/kubernetes/manifests
volume() { printf '  - name: %s\\n    hostPath: {path: %s, type: DirectoryOrCreate}' "$1" "$2"; }
mount() { printf '    - {name: %s, mountPath: %s}' "$1" "$2"; }
sed -e '/^    - kube-apiserver$/a\    # The auditors ask for this.\n    - --audit-policy-file=/etc/kubernetes/audit/policy.yaml\n    - --audit-log-path=/var/log/audit/api.log' \
    -e "/^    volumeMounts:/a\\$(mount policy /etc/kubernetes/audit)\n$(mount log /var/log/audit)" \
    -e "/^  volumes:/a\\$(volume policy /etc/kubernetes/audit)\n$(volume log /var/log/audit)" kube-apiserver.yaml >../new.yaml
mv ../new.yaml kube-apiserver.yaml
sed '/^    - kube-controller-manager$/a\    - --terminated-pod-gc-threshold=77' kube-controller-manager.yaml >../new.yaml
mv ../new.yaml kube-controller-manager.yaml
echo 'podPidsLimit: 4321 # fork bombs' >>/var/lib/kubelet/config.yaml
until test -s /var/log/audit/api.log; do sleep 0.5; done
systemctl restart kubelet"#;

/// Makes each node a control plane of such a cluster, and gives the file that built it.
pub fn lived_in_cluster(nodes: &[Node], release: Release) -> Result<Config> {
    lived_in_cluster_from(nodes, Config::new(release))
}

/// The same, from a config of the test's own.
pub fn lived_in_cluster_from(nodes: &[Node], config: Config) -> Result<Config> {
    let folder = "/etc/kubernetes/encryption";
    let config = config
        .set("init.patches.directory", PATCHES)
        .set("cluster.apiServer.extraVolumes", json!([{"name": "keys", "hostPath": folder, "mountPath": folder}]))
        .api_server_arg("encryption-provider-config", KEYS);
    for node in nodes {
        let memory = json!({"name": "kube-apiserver", "resources": {"requests": {"memory": "321Mi"}}});
        let patch = json!({"spec": {"terminationGracePeriodSeconds": 2, "containers": [memory]}});
        node.write(
            &format!("{PATCHES}/kube-apiserver.yaml"),
            format!("# The vault's password: {PASSWORD}\n{patch}\n"),
        )?;
        node.write(&format!("{PATCHES}/kubeletconfiguration.yaml"), "maxPods: 200\n")?;
        node.write(KEYS, keys_with("A"))?;
        node.write(POLICY, AUDIT_POLICY.replace("Metadata", "Metadata, verbs: [create]"))?;
    }
    let first = nodes.first().context("there is no node")?;
    let invitation =
        Invitation::from_init(&Tool::Stock.init(first, &config, "--upload-certs --skip-phases addon/coredns")?)?;
    for node in nodes.iter().skip(1) {
        Tool::Stock.run(node, &format!("{} --patches {PATCHES}", invitation.control_plane(node)))?.ok()?;
    }
    first.sh("kubectl create secret generic kept --from-literal a=b")?;
    for node in nodes.iter().rev() {
        node.sh(HAND_EDITS)?;
    }
    for node in nodes {
        node.wait_for_sh("pgrep -f 'terminated-pod-gc-threshold=7[7]'")?;
        node.wait_for_control_plane()?;
    }
    first.wait_for_ready("nodes")?;
    first.wait_for_ready("-n kube-system pods --selector k8s-app=kube-proxy")?;
    Ok(config)
}

/// The text of [`KEYS`], with a secret of this letter.
pub fn keys_with(letter: &str) -> String {
    encryption_config(json!([{"aescbc": {"keys": [{"name": "key1", "secret": letter.repeat(32)}]}}, {"identity": {}}]))
}

/// [`require_settings_in_effect`], and the files still have people's comments.
pub fn require_edits_in_effect(node: &Node) -> Result<()> {
    require_settings_in_effect(node)?;
    node.sh("grep 'The auditors ask for this' /etc/kubernetes/manifests/kube-apiserver.yaml")?;
    node.sh("grep 'fork bombs' /var/lib/kubelet/config.yaml").map(drop)
}

/// Fails unless every patch and hand edit is in effect on the node, and the data can be read through it.
pub fn require_settings_in_effect(node: &Node) -> Result<()> {
    let (name, server) = (node.name(), format!("--server https://{}:6443", node.address()));
    let audited =
        node.sh(&format!("kubectl {server} create configmap audited-$RANDOM -o jsonpath='{{.metadata.name}}'"))?;
    node.wait_for_sh(&format!("grep -q {audited} /var/log/audit/api.log"))?;
    node.wait_for_sh("pgrep -f 'terminated-pod-gc-threshold=7[7]'")?;
    node.wait_for_sh(&format!("kubectl -n kube-system get pod kube-apiserver-{name} -o yaml | grep 'memory: 321Mi'"))?;
    let kubelet = node.wait_for_sh(&format!("kubectl get --raw /api/v1/nodes/{name}/proxy/configz"))?;
    ensure!(kubelet.contains(r#""maxPods":200"#) && kubelet.contains(r#""podPidsLimit":4321"#), "{kubelet}");
    ensure!(node.sh(&format!("kubectl {server} get secret kept -o jsonpath='{{.data.a}}'"))? == "Yg==");
    Ok(())
}

/// Runs `command` on the first node, and fails unless it succeeds and restarts nothing but each node's scheduler.
pub fn require_only_schedulers_restart(
    cluster: &Cluster,
    command: impl FnOnce(&Node) -> Result<String>,
) -> Result<String> {
    let ids = || cluster.nodes().iter().map(|node| process_ids(node)).collect::<Result<Vec<_>>>();
    let (before, said) = (ids()?, command(cluster.node(1))?);
    for (old, new) in before.iter().zip(ids()?) {
        let [were, are] = [old, &new].map(|ids| [&ids.etcd, &ids.api_server, &ids.controller_manager, &ids.kubelet]);
        ensure!(were == are && old.scheduler != new.scheduler, "{old:?} became {new:?}\n{said}");
    }
    Ok(said)
}
