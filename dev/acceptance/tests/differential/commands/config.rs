use super::*;

const HEADER: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n";

#[test]
#[ignore = "needs root"]
fn defaults_and_images_are_printed_as_kubeadm_prints_them() -> Result<()> {
    for release in [Release::V1_30, Release::NEWEST] {
        let machine = sandbox(release)?;
        same(&machine, "config print init-defaults --component-configs KubeProxyConfiguration,KubeletConfiguration")?;
        same(&machine, "config print join-defaults")?;
        same(&machine, &format!("config images list --kubernetes-version {release}"))?;
        same(&machine, "version -o short")?;
    }
    let machine = sandbox(Release::NEWEST)?;
    same(&machine, "config print reset-defaults")?;
    same(&machine, "config print upgrade-defaults")?;
    let config =
        Config::new(Release::NEWEST).set("cluster.imageRepository", "a.test/k").set("cluster.proxy.disabled", true);
    machine.write(CONFIG, config.to_yaml()?)?;
    machine.write("/root/template", r#"{range .images[1:3]}{@}{"\n"}{end}"#)?;
    let templates =
        ["jsonpath='{.images[-1]} {.no}'", "jsonpath-as-json='{.images[0,1]}{.kind}'", "jsonpath-file=/root/template"];
    for format in ["text", "json", "yaml"].into_iter().chain(templates) {
        assert!(same(&machine, &format!("config images list --config {CONFIG} -o {format}"))?.contains("a.test/k/"));
    }
    let list = "config images list --kubernetes-version 1.34.3";
    same(&machine, &format!("{list} --image-repository b.test --feature-gates RootlessControlPlane=true"))?;
    both_refuse(&machine, &format!("{list} --feature-gates Nonsense=true"), "Nonsense")?;
    both_refuse(
        &machine,
        &format!("{list} -o jsonpath={{.no}} --allow-missing-template-keys=false"),
        "no is not found",
    )?;
    refuses(&machine, &format!("{list} -o go-template={{{{.kind}}}}"), "go-template needs")?;
    let version = Tool::DropIn.run(&machine, "version -o json")?.json()?;
    assert_eq!(version["clientVersion"]["gitVersion"], Release::NEWEST.tag());
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn validate_gives_kubeadms_verdict() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let kubelet = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
    let cases = [
        ("", true),
        ("apiServer: {extraArgs: [{name: no-such-flag, value: x}]}", true),
        (&format!("{kubelet}maxPods: 5"), true),
        (&format!("{kubelet}maxPod: 5"), false),
        ("metadata: {name: x}", false),
        ("clustername: x", false),
        ("clusterName: x\nclusterName: y", false),
        ("networking: {serviceSubnet: 10.0.0.0/33}", false),
        ("apiServer: {extraArgs: {v: '2'}}", false),
        ("a: [", false),
        ("featureGates: {NoSuchGate: true}", false),
        ("---\napiVersion: v1\nkind: Pod", false),
        ("---\nclusterName: x", false),
        ("---", true),
        ("---\n# a comment alone", false),
        (&format!("---\n\n{kubelet}"), false),
        (&kubelet.replace("---", "--- # a comment"), true),
        (&kubelet.replace("---", "----"), false),
        (&kubelet.replace("---", "..."), true),
    ];
    let validate = format!("config validate --config {CONFIG}");
    for (text, is_valid) in cases {
        machine.write(CONFIG, format!("{HEADER}{text}\n"))?;
        if is_valid {
            assert_eq!(same(&machine, &validate)?, "ok\n", "{text}");
        } else {
            both_refuse(&machine, &validate, CONFIG)?;
        }
    }
    machine.write(CONFIG, kubelet)?;
    same(&machine, &validate)?;

    machine.write(CONFIG, HEADER.replace("v1beta4", "v1beta3"))?;
    for (flag, warns) in [("", true), ("--allow-deprecated-api", false)] {
        let output = Tool::Kubewright.run(&machine, &format!("{validate} {flag}"))?;
        assert_eq!((output.stdout.as_str(), output.mentions("deprecated,")), ("ok\n", warns), "{output}");
    }

    let old = sandbox(Release::V1_30)?;
    old.write(CONFIG, "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ResetConfiguration\n")?;
    both_refuse(&old, &validate, "v1beta4")
}

#[test]
#[ignore = "needs root"]
fn migrate_converts_as_kubeadm_does_and_loses_no_document() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let node = json!({"name": "first", "criSocket": "unix:///run/c.sock", "kubeletExtraArgs": {"v": "2", "node-ip": "192.0.2.11"}});
    let old = Config::new(Release::V1_30)
        .set("cluster.kubernetesVersion", "v1.34.3")
        .set(
            "cluster.apiServer",
            json!({"timeoutForControlPlane": "7m", "extraArgs": {"v": "2", "profiling": "false"}}),
        )
        .set("init.bootstrapTokens", json!([{"token": "abcdef.0123456789abcdef", "ttl": "0"}]))
        .set("init.nodeRegistration", node.clone())
        .set("join.nodeRegistration", node)
        .set("join.controlPlane.localAPIEndpoint.advertiseAddress", "192.0.2.12")
        .set("join.discovery", json!({"file": {"kubeConfigPath": CONFIG}, "timeout": "9m"}));
    let own = old.clone().without("kubelet").without("proxy");
    for config in [own.clone().without("join"), own.without("init").without("cluster")] {
        machine.write(CONFIG, config.to_yaml()?)?;
        same(&machine, &format!("config migrate --old-config {CONFIG}"))?;
    }

    machine.write(CONFIG, old.without("proxy.featureGates").to_yaml()?.replace("v1beta3", "v1beta2") + "# ours\n")?;
    machine.sh(&format!("kubewright config migrate --old-config {CONFIG} --new-config /root/new.yaml"))?;
    let new = machine.read("/root/new.yaml")?;
    assert!(new.contains("# ours\n"), "{new}");
    assert!(new.contains("mode: nftables") && new.contains("failSwapOn: false") && !new.contains("v1beta2"), "{new}");
    assert_eq!(machine.sh("stat -c %a /root/new.yaml; kubeadm config validate --config /root/new.yaml")?, "600\nok\n");

    machine.write(CONFIG, format!("{HEADER}podSubnet: 10.0.0.0/16\n"))?;
    both_refuse(&machine, &format!("config migrate --old-config {CONFIG}"), "podSubnet")
}
