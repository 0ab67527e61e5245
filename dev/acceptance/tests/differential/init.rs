//! What `init` does with bad input and with a PKI that is already there. No node is needed for either.

use kubewright_acceptance::*;

const PKI: &str = "/etc/kubernetes/pki";

fn machine_with(config: &str) -> Result<Sandbox> {
    let machine = sandbox(Release::NEWEST)?;
    machine.write(CONFIG, config)?;
    Ok(machine)
}

fn digest(machine: &Machine) -> Result<String> {
    machine.sh("find /etc /var/lib -newer /etc/hosts -type f | sort | xargs sha256sum")
}

#[test]
#[ignore = "needs root"]
fn bad_input_is_reported_at_once_and_changes_nothing() -> Result<()> {
    let header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";
    let machine = machine_with(&format!("{header}networking:\n  podSubnet: 10.0.0.0/99\ncertificatesDir: [a]\n"))?;
    let before = digest(&machine)?;
    for tool in [Tool::Kubewright, Tool::DropIn] {
        let output = tool.run(&machine, &format!("init --config {CONFIG} --ignore-preflight-errors=all"))?;
        assert_eq!(output.code, 1, "{output}");
        assert!(output.mentions(&format!("{CONFIG}:4:")) && output.mentions(&format!("{CONFIG}:5:")), "{output}");
    }
    for flags in ["--skip-phases=cert", "--pod-network-cidr=x", "--token=short", "--kubernetes-version=1.12.0"] {
        let output = Tool::Kubewright.run(&machine, &format!("init {flags}"))?;
        // A flag that got through would fail too, at preflight, since a sandbox has no runtime.
        assert!(output.code == 1 && !output.mentions("[ERROR "), "{output}");
    }
    let printing = Tool::Kubewright.run(&machine, "init --print-manifest --ignore-preflight-errors=all")?;
    assert!(printing.code == 1 && printing.mentions("only for `init phase addon`"), "{printing}");
    assert_eq!(digest(&machine)?, before);
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_dry_run_shows_the_cluster_and_no_secret_and_changes_nothing() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let before = digest(&machine)?;
    let flags = "--token abcdef.0123456789abcdef --token-ttl 0 --service-cidr 10.9.0.0/16 --upload-certs";
    let output =
        Tool::Kubewright.run(&machine, &format!("init --dry-run --ignore-preflight-errors=all {flags}"))?.ok()?;
    for wanted in ["--service-cluster-ip-range=10.9.0.0/16", "10.9.0.10", "Would write /etc/kubernetes/pki/ca.key"] {
        assert!(output.contains(wanted), "{wanted}: {output}");
    }
    assert!(!output.contains("PRIVATE KEY") && !output.contains("0123456789abcdef"), "{output}");
    assert_eq!(digest(&machine)?, before);
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn the_rules_see_a_relative_patches_folder_and_skipped_phases() -> Result<()> {
    let config = Config::new(Release::NEWEST)
        .set("cluster.apiServer.extraArgs", serde_json::json!([{"name": "allow-privileged", "value": "false"}]))
        .set("init.patches.directory", "mine");
    let machine = machine_with(&config.to_yaml()?)?;
    machine.write("/root/mine/etcd.yml", "spec: {priority: 1}\n")?;
    let init = |flags: &str| {
        machine.sh(&format!("cd /root; kubewright init --dry-run --config {CONFIG} {flags} 2>&1 || true"))
    };

    let whole = init("")?;
    assert!(whole.contains("skips /root/mine/etcd.yml") && whole.contains("needed-feature-off"), "{whole}");
    let without_proxy = init("--skip-phases addon/kube-proxy")?;
    assert!(
        without_proxy.contains("patch-ignored") && !without_proxy.contains("needed-feature-off"),
        "{without_proxy}"
    );
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn a_users_ca_signs_and_stock_kubeadm_accepts_the_result() -> Result<()> {
    let machine = machine_with(&Config::new(Release::NEWEST).quick_keys().to_yaml()?)?;
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /DC=example/DC=corp/CN=Own";
    machine.sh(&format!("mkdir -p {PKI}; openssl {request} -keyout {PKI}/ca.key -out {PKI}/ca.crt"))?;
    let key = machine.read(&format!("{PKI}/ca.key"))?;
    Tool::Kubewright.phases(&machine, &["certs all", "kubeconfig all"])?;
    machine.sh(&format!("openssl verify -CAfile {PKI}/ca.crt {PKI}/apiserver.crt"))?;
    assert_eq!(machine.read(&format!("{PKI}/ca.key"))?, key);
    let before = digest(&machine)?;
    for tool in [Tool::Stock, Tool::Kubewright] {
        tool.phases(&machine, &["certs all", "kubeconfig all"])?;
        assert_eq!(digest(&machine)?, before, "{tool:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn an_external_ca_must_have_signed_everything() -> Result<()> {
    let machine = machine_with(&Config::new(Release::NEWEST).quick_keys().to_yaml()?)?;
    Tool::Stock.phases(&machine, &["certs all", "kubeconfig all"])?;
    machine.sh(&format!("rm {PKI}/ca.key {PKI}/front-proxy-ca.key {PKI}/etcd/ca.key"))?;
    let before = digest(&machine)?;
    assert!(Tool::Kubewright.phases(&machine, &["certs all"])?.contains("keyless"));
    Tool::Kubewright.phases(&machine, &["kubeconfig all"])?;
    assert_eq!(digest(&machine)?, before);
    machine.sh(&format!("rm {PKI}/apiserver.crt"))?;
    for tool in [Tool::Stock, Tool::Kubewright] {
        let output = tool.try_phase(&machine, "certs all")?;
        assert!(output.code == 1 && output.mentions("invalid or incomplete external CA"), "{output}");
    }
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn preflight_fails_under_kubeadms_names() -> Result<()> {
    let machine = machine_with(&Config::new(Release::NEWEST).quick_keys().to_yaml()?)?;
    machine.write("/etc/kubernetes/manifests/etcd.yaml", "")?;
    machine.write("/var/lib/etcd/member/snap", "")?;
    let names = |tool: Tool| -> Result<Vec<String>> {
        let stderr = tool.try_phase(&machine, "preflight")?.stderr;
        let names = stderr.split("[ERROR ").skip(1).filter_map(|rest| Some(rest.split_once(']')?.0.to_owned()));
        // Stock kubeadm notices a missing runtime only when it comes to pull.
        Ok(names.filter(|name| name != "CRI").collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    };
    let stock = names(Tool::Stock)?;
    assert!(stock.len() >= 2, "{stock:?}");
    assert_eq!(names(Tool::Kubewright)?, stock);
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn an_external_etcd_must_be_as_new_as_kubeadm_wants() -> Result<()> {
    let config =
        Config::new(Release::NEWEST).set("cluster.etcd", json!({"external": {"endpoints": ["http://127.0.0.1:2379"]}}));
    let machine = machine_with(&config.to_yaml()?)?;
    machine.sh("mkdir /root/etcd")?;
    machine.spawn("exec busybox httpd -f -p 127.0.0.1:2379 -h /root/etcd", "/root/httpd.log")?;
    for (version, is_refused) in [("3.5.23", true), ("3.5.24", false)] {
        machine.write("/root/etcd/version", json!({"etcdserver": version}).to_string())?;
        for tool in [Tool::Kubewright, Tool::Stock] {
            let output = tool.try_phase(&machine, "preflight")?;
            assert_eq!(output.mentions("[ERROR ExternalEtcdVersion]"), is_refused, "{output}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs root"]
fn what_a_pod_left_in_a_kubeconfigs_place_gives_way() -> Result<()> {
    let machine = machine_with(&Config::new(Release::NEWEST).quick_keys().to_yaml()?)?;
    machine.sh("mkdir -p /etc/kubernetes/{admin.conf,scheduler.conf/mine}; install -m 644 /dev/null /etc/kubernetes/super-admin.conf")?;
    Tool::Kubewright.phases(&machine, &["certs ca", "kubeconfig admin", "kubeconfig super-admin"])?;
    let modes = machine.sh("cd /etc/kubernetes; stat -c %a $(grep -l client-key-data admin.conf super-admin.conf)")?;
    assert_eq!(modes, "600\n600\n");
    assert_eq!(Tool::Kubewright.try_phase(&machine, "kubeconfig scheduler")?.code, 1);
    assert!(machine.exists("/etc/kubernetes/scheduler.conf/mine")?);
    Ok(())
}
