use super::*;

const TOKEN: &str = "abcdef.0123456789abcdef";

/// Starts a real etcd and API server as plain processes.
fn serve(machine: &Machine) -> Result<()> {
    machine.spawn("etcd --data-dir /root/etcd --unsafe-no-fsync", "/root/etcd.log")?;
    let flags = "--etcd-servers http://127.0.0.1:2379 --advertise-address 192.0.2.11 --client-ca-file ca.crt \
                 --tls-cert-file apiserver.crt --tls-private-key-file apiserver.key --enable-bootstrap-token-auth \
                 --service-account-issuer x --service-account-key-file sa.pub --service-account-signing-key-file sa.key";
    let server = Release::NEWEST.program("kube-apiserver");
    machine.spawn(&format!("cd /etc/kubernetes/pki; {server} {flags}"), "/root/apiserver.log")?;
    machine.wait_for_sh("kubectl get namespace kube-system").map(drop)
}

#[test]
#[ignore = "needs root"]
fn tokens_are_made_listed_and_deleted_as_by_kubeadm() -> Result<()> {
    let machine = with_pki(&quick_config().set("init.bootstrapTokens", json!([{"token": TOKEN, "ttl": "0"}])))?;
    serve(&machine)?;
    assert_eq!(same(&machine, "token list")?, "");
    let key = "ab".repeat(32);
    let lines = [
        TOKEN.to_owned(),
        format!(
            "{TOKEN} --ttl 0 --description 'a b' --usages authentication --groups system:bootstrappers:a,system:bootstrappers:b"
        ),
        format!("{TOKEN} --ttl 90m --print-join-command"),
        format!("{TOKEN} --print-join-command --certificate-key {key}"),
        format!("--config {CONFIG}"),
    ];
    for line in lines {
        let made_by = |tool: Tool| {
            let printed = tool.run(&machine, &format!("token create {line}"))?.ok()?;
            let mut secret = machine.get("-n kube-system secret bootstrap-token-abcdef")?;
            let expires = secret["data"].as_object_mut().and_then(|data| data.remove("expiration")).is_some();
            let left = machine.sh("kubeadm token list | awk '{print $2}' | tr -d '\n'")?;
            let deleted = tool.run(&machine, &format!("token delete {TOKEN}"))?.ok()?;
            anyhow::Ok((printed, secret["type"].take(), secret["data"].take(), expires, left, deleted))
        };
        assert_eq!(made_by(Tool::DropIn)?, made_by(Tool::Stock)?, "{line}");
    }

    machine
        .sh(&format!("kubewright token create {TOKEN} --ttl 0 --description x; kubewright token create --ttl 150m"))?;
    // kubeadm's columns go out of line after a token that never expires.
    same_but_for(&machine, "token list", |text| {
        text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    })?;
    for format in ["json", "yaml", "jsonpath='{.token} {.groups[0]},'"] {
        assert!(same(&machine, &format!("token list -o {format}"))?.contains(TOKEN));
    }
    let who = machine.sh(&format!(
        "KUBECONFIG= kubectl -s https://192.0.2.11:6443 --insecure-skip-tls-verify --token {TOKEN} auth whoami"
    ))?;
    assert!(who.contains("system:bootstrap:abcdef"), "{who}");

    let before = same(&machine, "token list -o json")?;
    machine.sh("kubewright token create --dry-run; kubewright token --dry-run delete abcdef")?;
    both_refuse(&machine, &format!("token create {TOKEN}"), "already exists")?;
    both_refuse(&machine, "token create ABC.def", "not a bootstrap token")?;
    both_refuse(&machine, "token create --groups system:masters", "system:masters")?;
    both_refuse(&machine, &format!("token create --config {CONFIG} --ttl 1h"), "can not mix")?;
    both_refuse(&machine, "token delete zzzzzz", "not found")?;
    both_refuse(&machine, "token delete Z", "neither a token")?;
    refuses(&machine, &format!("token create --certificate-key {key}"), "without --print-join-command")?;
    assert_eq!(same(&machine, "token list -o json")?, before);
    machine.sh("kubeadm token create $(kubewright token generate)")?;

    // With no --config, these take the cluster's.
    let stored =
        quick_config().set("cluster.apiServer.certSANs", json!(["lb.test"])).set("cluster.imageRepository", "a.test");
    machine.write(CONFIG, stored.to_yaml()?)?;
    machine.sh(&format!("kubeadm init phase upload-config kubeadm --config {CONFIG}"))?;
    assert!(machine.sh("kubewright certs renew apiserver")?.contains("added: lb.test"));
    assert!(machine.sh("kubewright config images list --kubeconfig $KUBECONFIG")?.starts_with("a.test/kube-apiserver"));
    Ok(())
}
