//! Stock kubeadm writes kubewright's mounts again from what kubewright recorded.

use kubewright_acceptance::*;

const SCHEDULER: &str = "apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/admin.conf}
";
const POLICY: &str = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}";

#[test]
#[ignore = "needs root"]
fn stock_kubeadm_keeps_added_mounts_and_accepts_fixed_ones() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    machine.write("/etc/scheduler/config.yaml", SCHEDULER)?;
    machine.write("/srv/audit/policy.yaml", POLICY)?;
    machine.write("/opt/tokens-2/all.csv", "token,user,1\n")?;
    machine.sh("mkdir /root/patches /opt/tokens; ln -s ../tokens-2/all.csv /opt/tokens/current.csv")?;
    let config = Config::new(Release::NEWEST)
        .api_server_arg("audit-policy-file", "/srv/audit/policy.yaml")
        .api_server_arg("audit-log-path", "/srv/audit/audit.log")
        .api_server_arg("token-auth-file", "/opt/tokens/current.csv")
        .arg("cluster.scheduler.extraArgs", "config", "/etc/scheduler/config.yaml")
        .arg("cluster.etcd.local.extraArgs", "wal-dir", "/srv/etcd-wal/wal")
        .set("init.patches.directory", "/root/patches");
    machine.write(CONFIG, config.to_yaml()?)?;
    let render = |tool: Tool| tool.phases(&machine, &["control-plane all", "etcd local"]);
    let pod = |name: &str| yaml(&machine.read(&format!("/etc/kubernetes/manifests/{name}.yaml"))?);

    let announced = render(Tool::Kubewright)?;
    let mounted = ["/srv/audit", "/opt/tokens", "/opt/tokens-2", "/etc/scheduler", "/etc/kubernetes/admin.conf"];
    for path in mounted.into_iter().chain(["/srv/etcd-wal/wal"]) {
        ensure!(announced.contains(&format!("Mounting {path} into")), "{path} was not announced:\n{announced}");
    }
    let etcd = pod("etcd")?;

    machine.try_sh(&format!("rm /etc/kubernetes/manifests/*; kubewright check --fix --root / {CONFIG}"))?;
    machine.sh(&format!("kubeadm config validate --config {CONFIG}"))?;
    render(Tool::Stock)?;
    assert_eq!(differences("etcd", &etcd, &pod("etcd")?), [""; 0]);
    let volumes = format!("{}{}", pod("kube-apiserver")?["spec"]["volumes"], pod("kube-scheduler")?["spec"]["volumes"]);
    for path in mounted {
        ensure!(volumes.contains(&format!("\"{path}\"")), "stock lacks {path}: {volumes}");
    }
    Ok(())
}
