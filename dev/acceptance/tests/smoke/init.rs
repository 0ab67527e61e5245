//! A first node's life: a refused config, a failed `init`, its second try, and `reset`.

use kubewright_acceptance::*;

use crate::place_of;

const POLICY: &str = "/etc/kubernetes/audit-policy.yaml";
const ENCRYPTION: &str = "/etc/kubernetes/encryption.yaml";
const AUDIT_LOG: &str = "/var/log/kubernetes/audit.log";
const USERS_FILE: &str = "/etc/kubernetes/pki/notes.txt";

fn policy(level: &str) -> String {
    format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: {level}\n  verbs: [create]\n")
}

fn encryption() -> String {
    let key = json!({"name": "first", "secret": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="});
    encryption_config(json!([{"aescbc": {"keys": [key]}}]))
}

#[test]
#[ignore = "needs root"]
fn init_mounts_explains_resumes_and_resets() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let config = Config::new(Release::NEWEST)
            .api_server_arg("encryption-provider-config", ENCRYPTION)
            .api_server_arg("audit-policy-file", POLICY)
            .api_server_arg("audit-log-path", AUDIT_LOG);
        let text = config.to_yaml()?;
        node.write(CONFIG, &text)?;
        let init = |flags: &str| Tool::Kubewright.run(node, &format!("init --config {CONFIG} {flags}"));

        node.write(POLICY, policy("Everything"))?;
        let refused = init("")?;
        assert!(refused.code == 1 && refused.mentions(&place_of(&text, ENCRYPTION)), "{refused}");
        assert_eq!(node.files("/etc/kubernetes")?, [POLICY]);

        node.write(ENCRYPTION, encryption())?;
        let failed = init("--ignore-preflight-errors=all")?;
        let report = failed.stderr.split_once("component-failed").context(failed.to_string())?.1;
        assert!(
            report.contains("Unsupported value: \"Everything\"") && report.contains(&place_of(&text, POLICY)),
            "{failed}"
        );
        let key = node.read("/etc/kubernetes/pki/ca.key")?;

        node.write(POLICY, policy("Metadata"))?;
        let output = init("")?.ok()?;
        assert!(output.contains(&format!("Mounting {ENCRYPTION} into kube-apiserver")), "{output}");
        assert!(output.contains("kubewright join 192.0.2.11:6443 --token "), "{output}");
        assert_eq!(node.read("/etc/kubernetes/pki/ca.key")?, key);
        node.wait_until_ready()?;
        node.serve_http("web", node.name())?;
        node.sh("kubectl create secret generic vault --from-literal=word=swordfish")?;
        let stored = node.etcdctl("get /registry/secrets/default/vault")?;
        assert!(stored.contains("k8s:enc:aescbc:v1:first") && !stored.contains("swordfish"));
        assert!(node.read(AUDIT_LOG)?.contains("vault"));
        let recorded = stored_config(node)?;
        assert!(recorded.contains(&format!("hostPath: {ENCRYPTION}")), "{recorded}");

        a_backup_is_restored_after_a_rotation(node)?;

        let again = init("")?;
        assert!(again.code == 1 && again.mentions("[ERROR Port-6443]"), "{again}");

        node.write(USERS_FILE, "mine")?;
        assert_eq!(Tool::Kubewright.run(node, "reset")?.code, 1, "it did not ask first");
        let output = Tool::Kubewright.run(node, "reset --force")?.ok()?;
        assert!(output.contains(USERS_FILE), "{output}");
        assert_eq!(node.files("/etc/kubernetes")?, [POLICY, ENCRYPTION, USERS_FILE]);
        assert!(output.contains("/var/lib/etcd/set-aside-") && !node.exists("/var/lib/etcd/member")?, "{output}");
        assert_eq!(node.files("/var/lib/kubelet")?, [""; 0]);
        assert_eq!(node.sh("ctr -n k8s.io containers list -q")?, "");
        Ok(())
    })
}

fn a_backup_is_restored_after_a_rotation(node: &Node) -> Result<()> {
    assert!(node.sh("kubewright backup create --to /root/backup.tar.zst")?.contains("proven with"));
    shown(node.try_sh("kubewright rotate encryption-key --yes --skip-rehearsal")?).ok()?;
    assert!(node.etcdctl("get /registry/secrets/default/vault")?.contains("k8s:enc:aescbc:v1:key-"));
    node.sh("kubectl delete secret vault; kubewright etcd defrag --yes")?;
    shown(node.try_sh("kubewright backup restore /root/backup.tar.zst --yes")?).ok()?;
    assert_eq!(node.get("secret vault")?["data"]["word"], "c3dvcmRmaXNo");
    Ok(())
}
