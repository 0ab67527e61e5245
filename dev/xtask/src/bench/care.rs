//! The jobs that kubeadm leaves to its user. Their peer is the same work by hand, with etcd's own tools.

use anyhow::{Context, Result, ensure};
use kubewright_lab::{CONFIG, Cluster, Config, Node, Release};

use super::Tool;
use super::nodes::settled_cluster;

const ETCD_CLIENT: &str = "--cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/etcd/healthcheck-client.crt \
    --key /etc/kubernetes/pki/etcd/healthcheck-client.key";
/// Prints the time of each answer that has the ConfigMap `probed`.
const PROBE: &str = r"
    cd /etc/kubernetes/pki
    while sleep 0.2 && [ -e /root/answers ]; do
        ! curl -fsk --max-time 2 -o /dev/null --cert apiserver-kubelet-client.crt --key apiserver-kubelet-client.key \
            https://127.0.0.1:6443/api/v1/namespaces/default/configmaps/probed || echo $EPOCHREALTIME
    done";
/// Sends half of a request, and the rest a second after the API server has stopped listening.
const IN_FLIGHT: &str = r#"
    cd /etc/kubernetes/pki
    body() {
        printf '{"metadata": '
        while (: </dev/tcp/127.0.0.1/6443) 2>/dev/null; do sleep 0.2; done
        sleep 1; printf '{"name": "in-flight"}}'
    }
    body | curl -sSk --http1.1 --cert apiserver-kubelet-client.crt --key apiserver-kubelet-client.key -X POST -T - \
        -H 'Content-Type: application/json' https://127.0.0.1:6443/api/v1/namespaces/default/configmaps"#;
const EDIT_BY_HAND: &str = r"cd /etc/kubernetes
    sed '/^    - kube-apiserver$/a\    - --event-ttl=2h' manifests/kube-apiserver.yaml >new.yaml
    mv new.yaml manifests/kube-apiserver.yaml";
const RESTORE_BY_HAND: &str = r#"cd /var/lib/etcd; peer=https://192.0.2.11:2380
    etcdutl snapshot restore /root/etcd.db --data-dir restored --bump-revision 1000000000 --mark-compacted \
        --name node1 --initial-advertise-peer-urls $peer --initial-cluster node1=$peer
    mkdir /root/aside; mv /etc/kubernetes/manifests/* /root/aside
    while pgrep -x 'etcd|kube-apiserver'; do sleep 1; done
    mv member /root; mv restored/member .; cp /root/aside/* /etc/kubernetes/manifests; systemctl restart kubelet"#;

pub fn measure(cluster: &Cluster, tool: Tool) -> Result<Vec<f64>> {
    let (node, mut figures) = (cluster.node(1), Vec::new());
    settled_cluster(node, Release::NEWEST)?;
    node.sh("kubectl create configmap probed")?;
    for job in [outage, restore, backup] {
        node.wait_for_control_plane()?;
        // That ends the probe.
        node.sh("rm -f /root/answers; sleep 2.5")?;
        figures.extend(job(node, tool)?);
    }
    Ok(figures)
}

fn answers(node: &Node) -> Result<Vec<f64>> {
    Ok(node.read("/root/answers")?.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn outage(node: &Node, tool: Tool) -> Result<Vec<f64>> {
    node.write(CONFIG, Config::new(Release::NEWEST).api_server_arg("event-ttl", "2h").to_yaml()?)?;
    node.spawn(PROBE, "/root/answers")?;
    node.spawn(IN_FLIGHT, "/root/in-flight")?;
    node.wait_for_sh("test -s /root/answers")?;
    node.sh(&if tool == Tool::Kubeadm {
        EDIT_BY_HAND.to_owned()
    } else {
        format!("kubewright apply --yes --config {CONFIG}")
    })?;
    node.wait_for_sh("pgrep -f 'event-ttl=2[h]'; kubectl get configmap probed; sleep 2")?;
    ensure!(node.read("/root/in-flight")?.contains(r#""uid""#), "a request in flight was cut off");
    Ok(vec![answers(node)?.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 1.0).sum()])
}

/// Its data cannot be compressed, which is the worst case.
fn backup(node: &Node, tool: Tool) -> Result<Vec<f64>> {
    node.put("/usr/bin/time", "/root/time")?;
    node.sh(&format!(
        r#"echo "{{\"key\": \"YnVsaw==\", \"value\": \"$(head -c 1048576 /dev/urandom | base64 -w0)\"}}" >/root/bulk
        curl -fsS {ETCD_CLIENT} --json @/root/bulk 'https://127.0.0.1:2379/v3/kv/put?n=[1-1024]' >/dev/null; sync"#
    ))?;
    let command = match tool {
        Tool::Kubeadm => format!("etcdctl {ETCD_CLIENT} snapshot save /root/etcd.db"),
        Tool::Kubewright => "kubewright backup create --skip-proof".to_owned(),
    };
    let figures =
        node.sh(&format!("/root/time -f '%e %M' -o /root/figures {command} >/dev/null; cat /root/figures"))?;
    let (seconds, kibibytes) = figures.trim().split_once(' ').context("time gave no figures")?;
    Ok(vec![seconds.parse()?, kibibytes.parse::<f64>()? / 1024.0])
}

fn restore(node: &Node, tool: Tool) -> Result<Vec<f64>> {
    node.sh(&format!(
        "etcdctl {ETCD_CLIENT} snapshot save /root/etcd.db; kubewright backup create --to /root/backup.tar.zst"
    ))?;
    node.sh("kubectl delete configmap probed")?;
    node.spawn(PROBE, "/root/answers")?;
    let began: f64 = node.sh("echo $EPOCHREALTIME")?.trim().parse()?;
    node.sh(if tool == Tool::Kubeadm {
        RESTORE_BY_HAND
    } else {
        "kubewright backup restore /root/backup.tar.zst --yes"
    })?;
    node.wait_for_sh("test -s /root/answers")?;
    Ok(vec![answers(node)?.first().context("it never served")? - began])
}
