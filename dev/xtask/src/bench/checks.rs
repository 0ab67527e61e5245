//! The jobs that only read configs. They run in a sandbox, and are timed inside it.

use anyhow::{Context, Result};
use kubewright_lab::{Config, Lab, Machine, Release, require_program};

use super::Tool;
use super::report::median;

/// One process is too short to time well, so a run is the median of this many.
const PROCESSES: usize = 51;

/// Stands for the number that makes each file of a folder differ.
const NUMBER: &str = "NUMBER";

/// For each number up to `$2`, five files under `$1`: an overlay of one base, and a cluster in three files of a folder
/// that all the clusters share.
const WRITE_REPOSITORY: &str = r#"
set -e; mkdir -p "$1"/{base,flat} $(seq -f "$1/overlays/%g" "$2"); cd "$1"
plane=$'apiVersion: controlplane.cluster.x-k8s.io/v1beta1\nkind: KubeadmControlPlane\nmetadata: {name: cp}\nspec:'
kubeadm=$'apiVersion: kubeadm.k8s.io/v1beta4\nkind:'
echo 'resources: [cp.yaml]' >base/kustomization.yaml
echo "$plane {version: v1.34.3, machineTemplate: {}, kubeadmConfigSpec: {}}" >base/cp.yaml
for n in $(seq "$2"); do
  echo "{namespace: n$n, resources: [../../base], patches: [{path: size.yaml}]}" >overlays/$n/kustomization.yaml
  echo "$plane {replicas: 3}" >overlays/$n/size.yaml
  echo "$kubeadm ClusterConfiguration"$'\nkubernetesVersion: v1.34.3' >flat/c$n-cluster.yaml
  echo "$kubeadm InitConfiguration" >flat/c$n-init.yaml
  echo $'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 50' >flat/c$n-kubelet.yaml
done
"#;

/// Milliseconds, and MiB of peak resident memory.
pub fn one_file(lab: &Lab, tool: Tool) -> Result<Vec<f64>> {
    require_program("time", "time")?;
    let machine = lab.sandbox(Release::NEWEST)?;
    machine.put("/usr/bin/time", "/root/time")?;
    write_configs(&machine, "/root/one", 1)?;
    let command = match tool {
        Tool::Kubewright => "kubewright check /root/one/1.yaml",
        Tool::Kubeadm => "kubeadm config validate --config /root/one/1.yaml",
    };
    let kibibytes = machine.sh(&format!("/root/time -f %M -o /root/peak {command} >/dev/null; cat /root/peak"))?;
    Ok(vec![seconds(&machine, command, PROCESSES)? * 1000.0, kibibytes.trim().parse::<f64>()? / 1024.0])
}

/// Seconds for 1,000 files. For kubewright also a tenth of the time for 10,000, which is the same if it is linear.
pub fn folder(lab: &Lab, tool: Tool) -> Result<Vec<f64>> {
    let machine = lab.sandbox(Release::NEWEST)?;
    write_configs(&machine, "/root/some", 1000)?;
    if tool == Tool::Kubeadm {
        let on_every_core = "find /root/some -type f | xargs -n 1 -P $(nproc) kubeadm config validate --config";
        return Ok(vec![seconds(&machine, on_every_core, 1)?]);
    }
    write_configs(&machine, "/root/many", 10_000)?;
    let check = |folder: &str| seconds(&machine, &format!("kubewright check {folder}"), 1);
    Ok(vec![check("/root/some")?, check("/root/many")? / 10.0])
}

/// Seconds for 1,000 files that belong together, and a tenth of the time for 10,000.
pub fn repository(lab: &Lab, tool: Tool) -> Result<Vec<f64>> {
    if tool == Tool::Kubeadm {
        return Ok(Vec::new());
    }
    let machine = lab.sandbox(Release::NEWEST)?;
    machine.write("/root/write-repository", WRITE_REPOSITORY)?;
    let check = |files: usize| {
        machine.sh(&format!("bash /root/write-repository /root/{files} {}", files / 5))?;
        seconds(&machine, &format!("kubewright check /root/{files}"), 1)
    };
    Ok(vec![check(1000)?, check(10_000)? / 10.0])
}

/// Writes `1.yaml` and so on: four documents each, with no fault.
fn write_configs(machine: &Machine, folder: &str, count: usize) -> Result<()> {
    let config = Config::new(Release::NEWEST)
        .set("cluster.clusterName", format!("cluster-{NUMBER}"))
        .api_server_arg("enable-admission-plugins", "NodeRestriction,AlwaysPullImages")
        .api_server_arg("profiling", "false");
    machine.write("/root/template", config.to_yaml()?)?;
    let write = format!(r#"printf '%s\n' "${{text//{NUMBER}/$n}}" > {folder}/$n.yaml"#);
    machine.sh(&format!("mkdir {folder}; text=$(</root/template); for n in $(seq {count}); do {write}; done")).map(drop)
}

/// The median time of a command that must succeed, from the start of its process to its end.
fn seconds(machine: &Machine, command: &str, times: usize) -> Result<f64> {
    let now = "${EPOCHREALTIME/[.,]/}";
    let timed = format!("start={now}; {command} >/dev/null; echo $(({now} - start))");
    let microseconds = machine.sh(&format!("for _ in $(seq {times}); do {timed}; done"))?;
    let microseconds = microseconds.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    Ok(median(&microseconds).context("nothing was timed")? / 1e6)
}
