//! Each key is replaced while clients work, and the old one is then refused.

use kubewright_acceptance::lived_in::{KEYS, keys_with};
use kubewright_acceptance::*;

use super::ground::Ground;

const LEGACY_TOKEN: &str = "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
    metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}}";
const SERVED: &str = "for port in 6443 2379 10250; do
    openssl s_client -connect 127.0.0.1:$port </dev/null 2>/dev/null | openssl x509 -noout -fingerprint; done";
const KUBELET_CLIENT: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

fn each_server(ground: &Ground<'_>, script: &str) -> Result<Vec<Output>> {
    ground
        .control_planes
        .iter()
        .map(|node| ground.first().try_sh(&format!("server=https://{}:6443; {script}", node.address())))
        .collect()
}

pub fn certificates(ground: &Ground<'_>) -> Result<()> {
    let in_use = || -> Result<String> {
        let served = ground.control_planes.iter().map(|node| node.sh(SERVED));
        served.chain(ground.hosts().map(|node| node.sh(&format!("sha256sum <{KUBELET_CLIENT}")))).collect()
    };
    let before = in_use()?;
    ground.in_service(|| ground.run("rotate certs --yes").map(drop))?;
    let after = in_use()?;
    assert!(before.lines().all(|line| !after.contains(line)), "{before}\n{after}");
    Ok(())
}

/// It is killed once, and a backup from before it is still readable.
pub fn encryption_key(ground: &Ground<'_>) -> Result<()> {
    let first = ground.first();
    ground.in_service(|| {
        ground.laptop.start("rotate encryption-key --yes")?;
        ground.laptop.await_text("use the new")?;
        shown(ground.laptop.signal("KILL")?);
        ground.run("rotate encryption-key --yes").map(drop)
    })?;
    let stored = first.etcdctl("get --prefix /registry/secrets/")?;
    assert!(stored.contains("aescbc:v1:key-") && !stored.contains("aescbc:v1:key1"));
    assert!(ground.control_planes.iter().all(|node| node.read(KEYS).is_ok_and(|text| !text.contains(&"A".repeat(32)))));
    let older = first.sh("cd /var/lib/kubewright/backups; ls *.tar.zst | tail -n 1")?;
    assert!(ground.run(&format!("backup verify {}", older.trim()))?.contains("proven with"));

    let with_file = |text: String| {
        ground.laptop.write("keys.yaml", text)?;
        let listed = format!(
            "sed '/^files:/a- {{source: keys.yaml, path: {KEYS}, role: control-plane}}' cluster.yaml >old.yaml"
        );
        ground.laptop.try_sh(&format!("{listed}; kubewright plan --config old.yaml")).map(shown)
    };
    assert!(with_file(keys_with("A"))?.ok()?.contains("rotated away"));
    assert!(with_file(keys_with("A") + "\n# edited")?.mentions("[retired-key]"));
    Ok(())
}

pub fn token_key(ground: &Ground<'_>) -> Result<()> {
    let first = ground.first();
    let token = first.sh("kubectl create token default --duration 5h")?;
    let call =
        format!("curl -sk -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {}' $server/api", token.trim());
    first.apply(LEGACY_TOKEN)?;
    ground.in_service(|| {
        ground.refuses("rotate service-account-key --yes", "secrets default/legacy")?;
        ground.refuses("status", "rotate service-account-key")?;
        assert!(each_server(ground, &call)?.iter().all(|it| it.stdout == "200"));
        first.sh("kubectl delete secret legacy")?;
        ground.run("rotate service-account-key --yes").map(drop)
    })?;
    assert!(each_server(ground, &call)?.iter().all(|it| it.stdout == "401"));
    Ok(())
}

pub fn abandoning(ground: &Ground<'_>) -> Result<()> {
    let keys = || {
        ground.first().sh("cd /etc/kubernetes/pki; openssl x509 -noout -fingerprint -in front-proxy-ca.crt; grep -c BEGIN front-proxy-ca.crt")
    };
    let before = keys()?;
    ground.laptop.start("rotate ca front-proxy-ca --yes")?;
    ground.laptop.await_text("use the new")?;
    shown(ground.laptop.signal("KILL")?);
    ground.run("rotate ca --abandon --yes")?;
    assert_eq!(keys()?, before);
    ground.require_sound()
}

/// It is killed while a control plane is at work.
pub fn authorities(ground: &Ground<'_>) -> Result<()> {
    let first = ground.first();
    first.sh("cp -r /etc/kubernetes/admin.conf /etc/kubernetes/pki /root")?;
    ground.in_service(|| {
        ground.laptop.start("rotate ca --yes")?;
        ground.laptop.await_text("restart kube-controller-manager")?;
        shown(ground.laptop.signal("KILL")?);
        let said = ground.run("rotate ca --yes --write-kubeconfig new.conf")?;
        ensure!(said.contains("Restarting") && !said.contains("PRIVATE KEY"), "{said}");
        Ok(())
    })?;
    ground.laptop.sh("kubectl --kubeconfig new.conf get nodes")?;
    let old = "kubectl --kubeconfig /root/admin.conf --insecure-skip-tls-verify --server $server get nodes";
    assert!(each_server(ground, old)?.iter().all(|it| it.code == 1 && it.mentions("logged in")));
    let old_client = "--cert /root/pki/etcd/healthcheck-client.crt --key /root/pki/etcd/healthcheck-client.key";
    for node in ground.control_planes {
        assert!(!first.try_sh(&format!("curl -fsk {old_client} https://{}:2379/health", node.address()))?.succeeded());
    }
    assert_eq!(ground.worker.sh("grep -rl 'PRIVATE KEY' /etc/kubernetes /var/lib/kubewright || true")?, "");
    Ok(())
}

pub fn endpoint(ground: &Ground<'_>) -> Result<()> {
    let target = ground.control_planes.last().context("there is none")?.address();
    let name = |node: &Node| node.sh(&format!("echo '{target} api.lab.test' >>/etc/hosts")).map(drop);
    ground.laptop.sh("sed -i 's/^controlPlaneEndpoint: .*/controlPlaneEndpoint: api.lab.test:6443/' cluster.yaml")?;
    ground.control_planes.iter().chain([ground.outside]).try_for_each(name)?;
    ground.refuses("apply --yes", "must lead to the cluster from every host")?;
    name(ground.worker)?;
    ground.in_service(|| ground.run("apply --yes").map(drop))?;
    ground.worker.sh("grep api.lab.test /etc/kubernetes/kubelet.conf")?;
    for map in [
        "kube-system configmap kube-proxy",
        "kube-system configmap kubeadm-config",
        "kube-public configmap cluster-info",
    ] {
        assert!(ground.first().get(&format!("-n {map}"))?["data"].to_string().contains("api.lab.test:6443"), "{map}");
    }
    require_nothing_to_do(&ground.laptop)
}

/// Stock kubeadm renews each certificate for a second, and openssl the kubelets' for no time at all.
pub fn expiry(ground: &Ground<'_>) -> Result<()> {
    let (first, brief) = (ground.first(), Config::new(Release::NEWEST).set("cluster.certificateValidityPeriod", "1s"));
    for node in ground.hosts() {
        let sign = "openssl x509 -CA /etc/kubernetes/pki/ca.crt -CAkey /etc/kubernetes/pki/ca.key -days 0";
        let expired = first.run(&["sh", "-ec", sign], node.read(KUBELET_CLIENT)?)?.ok()?;
        node.run(
            &["sh", "-ec", &format!("key=$(openssl pkey <{KUBELET_CLIENT}); (cat; echo \"$key\") >{KUBELET_CLIENT}")],
            expired,
        )?
        .ok()?;
    }
    for node in ground.control_planes {
        node.write("/root/brief.yaml", brief.to_yaml()?)?;
        node.sh("kubeadm certs renew all --config /root/brief.yaml")?;
    }
    ground.hosts().try_for_each(Node::cut_power)?;
    ground.hosts().try_for_each(Node::power_on)?;
    ground.refuses("status", "rotate certs")?;
    ground.run("rotate certs --yes")?;
    ground.require_sound()
}

/// The Inventory asks for it, and one certificate is near its end.
pub fn timer(ground: &Ground<'_>) -> Result<()> {
    let first = ground.first();
    first.write(
        "/root/brief.yaml",
        Config::new(Release::NEWEST).set("cluster.certificateValidityPeriod", "48h").to_yaml()?,
    )?;
    first.sh("kubeadm certs renew apiserver --config /root/brief.yaml")?;
    ground
        .laptop
        .sh("sed -i '/^kind: Inventory/a certificates: {renewBefore: 720h}\\nbackup: {every: 24h}' cluster.yaml")?;
    assert!(ground.run("apply --yes")?.contains("Set the timers"));
    require_nothing_to_do(&ground.laptop)?;
    first.sh("systemctl start kubewright-upkeep.service")?;
    first.sh("openssl s_client -connect 127.0.0.1:6443 </dev/null | openssl x509 -noout -checkend 20000000")?;
    assert!(ground.run("backup list")?.contains("schedule"));
    ground.require_sound()
}

pub fn stock_join(ground: &Ground<'_>) -> Result<()> {
    ground.join_with_stock(ground.outside, "")?;
    ground.first().wait_for_ready(&format!("node {}", ground.outside.name()))?;
    ground
        .first()
        .sh("kubeadm upgrade apply v1.34.3 --yes --force --etcd-upgrade=false --ignore-preflight-errors all")
        .map(drop)
}
