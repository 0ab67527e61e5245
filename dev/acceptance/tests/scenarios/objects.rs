//! After `init`, the cluster holds what it holds after stock kubeadm's.

use kubewright_acceptance::*;

const KINDS: &str = "configmaps,secrets,serviceaccounts,services,deployments,daemonsets,roles,rolebindings,\
                     clusterroles,clusterrolebindings,nodes";
const TOKEN: &str = "abcdef.0123456789abcdef";
/// The rules of `view` are the last to reach `admin`, by way of `edit`.
const CONTROLLERS_ARE_DONE: &str = "
    kubectl -n kube-public get configmap cluster-info -o yaml | grep jws-kubeconfig-abcdef
    kubectl -n kube-system get deployment coredns -o yaml | grep deployment.kubernetes.io/revision
    kubectl get clusterrole admin -o yaml | grep pods/log";

/// Every object that `init` made or marked, less what the cluster adds and what is random.
fn objects(node: &Machine) -> Result<Value> {
    let mut objects = json!({});
    for mut object in node.get(&format!("{KINDS} --all-namespaces"))?["items"].as_array().cloned().unwrap_or_default() {
        let (kind, metadata) = (object["kind"].as_str().unwrap_or_default().to_owned(), object["metadata"].take());
        let name = match metadata["name"].as_str().unwrap_or_default() {
            name if name.starts_with("bootstrap-token-") && !name.ends_with("abcdef") => "the token of kubeadm-certs",
            name => name,
        };
        let is_addon = name.ends_with("coredns") || name == "kube-proxy";
        if kind == "ServiceAccount" && !is_addon
            || name == "kube-root-ca.crt"
            || name.starts_with("kube-apiserver-")
            || name == "extension-apiserver-authentication" && kind == "ConfigMap"
        {
            continue;
        }
        object["status"].take();
        object["labels"] = metadata["labels"].clone();
        object["annotations"] = metadata["annotations"].clone();
        object["owner"] = metadata["ownerReferences"][0]["kind"].clone();
        object.pointer_mut("/annotations/deployment.kubernetes.io~1revision").map(Value::take);
        if kind == "Node" {
            settle_node(&mut object);
        }
        for (key, value) in object["data"].as_object_mut().into_iter().flatten() {
            let is_random =
                ["expiration", "token-id", "token-secret"].contains(&key.as_str()) || key.starts_with("jws-");
            if is_random || name == "kubeadm-certs" {
                *value = json!(*value != "");
            } else if ["ClusterConfiguration", "kubelet", "config.conf", "kubeconfig"].contains(&key.as_str()) {
                *value = yaml(value.as_str().unwrap_or_default())?;
                value["preferences"].take();
            }
        }
        objects[format!("{kind} {}/{name}", metadata["namespace"].as_str().unwrap_or_default())] = object;
    }
    Ok(objects)
}

/// Keeps what `init` sets, and drops what controllers set in their own time.
fn settle_node(node: &mut Value) {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    node["spec"] = taints.filter(|taint| taint["key"] != "node.kubernetes.io/not-ready").cloned().collect();
    for field in ["annotations", "labels"] {
        if let Some(map) = node[field].as_object_mut() {
            map.retain(|key, _| !key.starts_with("node.alpha.") && !key.starts_with("beta."));
        }
    }
}

fn config(release: Release) -> Config {
    Config::new(release)
        .dual_stack()
        .set("init.bootstrapTokens", json!([{"token": TOKEN, "description": "first"}]))
        .set("cluster.controlPlaneEndpoint", "192.0.2.11")
        .api_server_arg("v", "1")
}

fn compare(mut ours: Value, stock: &Value) -> Result<()> {
    ours["ConfigMap kube-system/kubewright-state"].take();
    ensure!(ours["ClusterRoleBinding /kubeadm:apiserver-kubelet-client"].take().is_object(), "a binding is missing");
    ensure!(stock["DaemonSet kube-system/kube-proxy"].is_object(), "nothing to compare");
    let faults = differences("", &ours, stock);
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn after_a_whole_init_on_a_node() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        let after = |tool: Tool| {
            tool.init(node, &config(Release::NEWEST), "--upload-certs")?;
            node.wait_for_sh(CONTROLLERS_ARE_DONE)?;
            objects(node)
        };
        let stock = after(Tool::Stock)?;
        // With one CA, what the objects say of it can be compared too.
        node.sh(
            "cp -a /etc/kubernetes/pki /root/pki; kubewright reset --force; cp -a /root/pki/. /etc/kubernetes/pki",
        )?;
        compare(after(Tool::Kubewright)?, &stock)
    })
}

/// Runs the phases that make objects against a new, empty API server with no kubelet behind it.
fn after_phases(tool: Tool, machine: &Machine, release: Release) -> Result<Value> {
    let (program, server) = (tool.program(), release.program("kube-apiserver"));
    let flags = "$(sed -n 's/^    - --/--/p' /etc/kubernetes/manifests/kube-apiserver.yaml | grep -v ^--etcd-)";
    let storage = format!("--etcd-servers=http://127.0.0.1:2379 --etcd-prefix=/{program}");
    machine.spawn(&format!("echo $$ >/root/server.pid; exec {server} {flags} {storage}"), "/root/server.log")?;
    let kubectl = "kubectl --kubeconfig /etc/kubernetes/super-admin.conf";
    machine.wait_for_sh(&format!("{kubectl} get --raw /readyz"))?;
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node1", "labels": {"kubernetes.io/hostname": "node1"}}});
    machine.sh(&format!(
        "echo '{node}' | {kubectl} create --validate=false -f -
        for phase in 'upload-config all' 'upload-certs --upload-certs' mark-control-plane bootstrap-token 'addon all'; do
            {program} init phase $phase --config {CONFIG}
        done"
    ))?;
    let found = objects(machine);
    machine.sh("kill -9 $(cat /root/server.pid); while ss -ltn | grep -q :6443; do sleep 0.1; done")?;
    found
}

#[test]
#[ignore = "needs root"]
fn after_the_phases_at_every_release() -> Result<()> {
    for release in Release::ALL.into_iter().rev() {
        let machine = sandbox(release)?;
        machine.write(CONFIG, config(release).to_yaml()?)?;
        machine.spawn("etcd --data-dir /root/etcd --unsafe-no-fsync", "/root/etcd.log")?;
        machine.sh(&format!(
            "for phase in certs kubeconfig control-plane; do kubewright init phase $phase all --config {CONFIG}; done"
        ))?;
        let stock = after_phases(Tool::Stock, &machine, release)?;
        compare(after_phases(Tool::Kubewright, &machine, release)?, &stock).with_context(|| format!("at {release}"))?;
    }
    Ok(())
}
