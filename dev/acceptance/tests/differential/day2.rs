//! `plan` and `drift` on stock kubeadm's files, against a real etcd and API server. There is no kubelet, so other
//! nodes are objects that the test makes.

use kubewright_acceptance::*;

const KEYS: &str = "/etc/kubernetes/encryption/config.yaml";
const MANIFESTS: &str = "/etc/kubernetes/manifests";

#[test]
#[ignore = "needs root"]
fn plans_guard_keys_and_nodes_keep_their_own_settings() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let plain = Config::new(Release::NEWEST);
    let volume =
        json!([{"name": "keys", "hostPath": "/etc/kubernetes/encryption", "mountPath": "/etc/kubernetes/encryption"}]);
    let config =
        plain.clone().set("cluster.apiServer.extraVolumes", volume).api_server_arg("encryption-provider-config", KEYS);
    let config = config.api_server_arg("encryption-provider-config-automatic-reload", "true");
    write_keys(&machine, &["key1"])?;
    start_stock_control_plane(&machine, &config)?;
    machine.sh("kubectl -n kube-system create secret generic sealed --from-literal a=b")?;
    let refuses = |config: &Config, reason: &str| -> Result<()> {
        let plan = with_config(&machine, "plan", config)?;
        ensure!(plan.code == 1 && plan.mentions(reason) && !plan.mentions("key1key1"), "{plan}");
        Ok(())
    };

    refuses(&plain, "secrets in etcd are stored with the aescbc key `key1`")?;
    assert!(with_config(&machine, "apply", &config)?.ok()?.starts_with("No changes"));
    let own_issuer = config.clone().api_server_arg("service-account-issuer", "https://node1.example");
    let refused = with_config(&machine, "apply --yes --this-node", &own_issuer)?;
    assert!(refused.code == 1 && refused.mentions("its own apiServer.extraArgs.service-account-issuer"), "{refused}");
    with_config(&machine, "plan", &own_issuer)?.ok()?;
    let retag = |from: &str, to: &str| machine.sh(&format!("sed -i 's/:{from}$/:{to}/' {MANIFESTS}/kube-*.yaml"));
    retag("v1.34.3", "v1.34.1")?;
    refuses(&config, "kube-apiserver would go from v1.34.1 to v1.34.3")?;
    retag("v1.34.1", "v1.34.3")?;
    write_keys(&machine, &["key2"])?;
    refuses(&config, "secrets in etcd are stored with the aescbc key `key1`")?;

    add_control_plane(&machine, "node2", "192.0.2.12")?;
    write_keys(&machine, &["key2", "key1"])?;
    refuses(&config, "node2 cannot read the aescbc key `key2` yet")?;
    write_keys(&machine, &["key1", "key2"])?;
    let staged = with_config(&machine, "apply --yes", &config)?.ok()?;
    assert!(staged.contains("reloads by itself") && staged.contains("Restarts: nothing"), "{staged}");
    machine.sh("kubewright rollback --yes")?;
    assert!(!machine.read(KEYS)?.contains("key2"));

    let place = |drift: &Value| json!([drift["node"], drift["setting"], drift["expected"], drift["actual"]]);
    let drift = machine.try_sh("kubewright drift -o json")?.json()?;
    let elsewhere = drift["drift"].as_array().into_iter().flatten().filter(|drift| drift["node"] == "node2");
    assert_eq!(
        elsewhere.map(place).collect::<Vec<_>>(),
        [json!(["node2", "--leader-elect", "true", "false"])],
        "{drift}"
    );

    // Without its manifests the node is a worker, with only its kubelet's rights.
    let own = plain.without("init").without("cluster").without("proxy").set("kubelet.maxPods", 33);
    machine.sh(&format!(
        "mv {MANIFESTS} /root/manifests; kubectl label node node1 node-role.kubernetes.io/control-plane-"
    ))?;
    refuses(&own.clone().set("kubelet.clusterDomain", "own.example"), "no node can have its own clusterDomain")?;
    assert!(with_config(&machine, "apply --yes", &own)?.ok()?.contains("on node1 only"));
    assert!(with_config(&machine, "plan", &own)?.ok()?.starts_with("No changes"));
    assert!(machine.sh("kubewright drift")?.contains("KubeletConfiguration.maxPods: 33"));
    assert!(!machine.get("-n kube-system configmap kubelet-config")?.to_string().contains("maxPods"));
    with_config(&machine, "apply --yes --drop-own-settings", &own.without("kubelet.maxPods"))?.ok()?;
    assert!(!machine.read("/var/lib/kubelet/config.yaml")?.contains("maxPods"));
    require_no_drift(&machine)
}

#[test]
#[ignore = "needs root"]
fn whether_a_new_encryption_config_reads_the_data_is_decided_from_the_data() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let folder = "/etc/kubernetes/encryption";
    let volume = json!([{"name": "keys", "hostPath": folder, "mountPath": folder}]);
    let config = Config::new(Release::NEWEST).quick_keys().set("cluster.apiServer.extraVolumes", volume);
    let config = config.api_server_arg("encryption-provider-config", KEYS);
    let write = |rules: &[(&[&str], &str, &str)]| {
        let rule = |(resources, provider, letter): &(&[&str], &str, &str)| {
            let keys = json!({"keys": [{"name": "key1", "secret": format!("{}0=", letter.repeat(42))}]});
            json!({"resources": resources, "providers": [{*provider: keys}]})
        };
        let mut config = yaml(&encryption_config(json!([])))?;
        config["resources"] = rules.iter().map(rule).collect();
        machine.write(KEYS, config.to_string())
    };
    let things: &[&str] = &["widgets.example.com", "gadgets.example.com"];
    let sound =
        [(&["secrets"][..], "aescbc", "A"), (&["*.apps", "configmaps"], "aesgcm", "A"), (things, "secretbox", "A")];
    write(&sound)?;
    start_stock_control_plane(&machine, &config)?;
    machine.sh("kubectl create secret generic a --from-literal a=b; kubectl create deployment a --image a")?;
    for kind in ["Widget", "Gadget"] {
        let (plural, schema) = (format!("{}s", kind.to_lowercase()), json!({"openAPIV3Schema": {"type": "object"}}));
        let spec = json!({"group": "example.com", "scope": "Cluster", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
        machine.apply(
            &json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.example.com")}, "spec": spec})
            .to_string(),
        )?;
        let object = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}});
        wait_for("the kind to be served", PATIENCE, || machine.apply(&object.to_string()))?;
    }
    with_config(&machine, "apply", &config)?.ok()?;

    for (index, rule, lost) in [
        (0, (sound[0].0, "aescbc", "B"), "secrets"),
        (1, (sound[1].0, "aesgcm", "B"), "deployments.apps"),
        (2, (things, "secretbox", "B"), "widgets.example.com"),
        (2, (&things[..1], "secretbox", "A"), "gadgets.example.com"),
        (2, (&["*.example.com"], "secretbox", "A"), ""),
    ] {
        let mut rules = sound;
        rules[index] = rule;
        write(&rules)?;
        let plan = with_config(&machine, "plan", &config)?;
        let is_refused = plan.code == 1 && plan.mentions(&format!("{lost} in etcd are stored with"));
        assert!(if lost.is_empty() { plan.succeeded() } else { is_refused }, "{plan}");
    }
    Ok(())
}

/// The first key writes.
fn write_keys(machine: &Machine, names: &[&str]) -> Result<()> {
    let keys: Vec<_> = names.iter().map(|name| json!({"name": name, "secret": name.repeat(8)})).collect();
    machine.write(KEYS, encryption_config(json!([{"aescbc": {"keys": keys}}, {"identity": {}}])))
}

fn start_stock_control_plane(machine: &Machine, config: &Config) -> Result<()> {
    machine.write(CONFIG, config.to_yaml()?)?;
    Tool::Stock
        .phases(machine, &["certs all", "kubeconfig all", "etcd local", "control-plane all", "kubelet-start"])?;
    for name in ["etcd", "kube-apiserver"] {
        let words = static_pod_command(machine, name)?;
        let program = if name == "etcd" { name.to_owned() } else { Release::NEWEST.program(name) };
        machine.spawn(&format!("{program} {}", words[1..].join(" ")), &format!("/root/{name}.log"))?;
    }
    machine.wait_for_sh("kubectl --kubeconfig /etc/kubernetes/super-admin.conf get --raw /readyz")?;
    Tool::Stock.phases(machine, &["upload-config kubeadm"])?;
    add_node(machine, "node1")?;
    Tool::Stock.phases(machine, &["upload-config kubelet"]).map(drop)
}

fn add_node(machine: &Machine, name: &str) -> Result<()> {
    let labels = json!({"kubernetes.io/hostname": name, "node-role.kubernetes.io/control-plane": ""});
    machine
        .apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}).to_string())
}

/// Its mirror Pods are this node's manifests, with a hand edit of the scheduler.
fn add_control_plane(machine: &Machine, name: &str, address: &str) -> Result<()> {
    add_node(machine, name)?;
    for component in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"] {
        let text = machine
            .read(&format!("{MANIFESTS}/{component}.yaml"))?
            .replace("192.0.2.11", address)
            .replace("node1", name);
        let mut pod =
            yaml(&if component == "kube-scheduler" { text.replace("elect=true", "elect=false") } else { text })?;
        pod["metadata"]["name"] = json!(format!("{component}-{name}"));
        pod["metadata"]["annotations"]["kubernetes.io/config.mirror"] = json!("0");
        pod["spec"]["nodeName"] = json!(name);
        machine.apply(&pod.to_string())?;
    }
    Ok(())
}
