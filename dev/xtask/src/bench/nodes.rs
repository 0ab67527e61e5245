//! The jobs that change nodes. Each starts on fresh ones, and stock kubeadm makes any cluster that it starts from.
//!
//! After the timed command, each job asks once, without waiting, for what kubeadm leaves working. So returning
//! early wins nothing.

use anyhow::{Context, Result, ensure};
use kubewright_lab::{CONFIG, Cluster, Config, Lab, Node, Output, Release};

use super::Tool;

const IGNORED: &str = "--ignore-preflight-errors=SystemVerification";
/// Prints the seconds from the kubelet's start until the API server is ready, in which Kubernetes does the work.
const FLOOR: &str = r#"
    until [ -e /var/lib/kubelet/config.yaml ]; do sleep 0.05; done; began=$EPOCHREALTIME
    until (: </dev/tcp/127.0.0.1/6443) 2>/dev/null && curl -fsk -o /dev/null https://127.0.0.1:6443/readyz; do sleep 0.2; done
    awk "BEGIN {print $EPOCHREALTIME - $began}""#;
const CONTROL_PLANE: &str = "-n kube-system pods -l tier=control-plane";

/// The nodes that a job needs, and the job, which gives its figures.
#[derive(Clone, Copy)]
pub struct Job {
    nodes: usize,
    release: Release,
    run: fn(&Cluster, Tool) -> Result<Vec<f64>>,
}

pub const INIT: Job = Job { nodes: 1, release: Release::NEWEST, run: init };
pub const JOIN: Job = Job { nodes: 2, release: Release::NEWEST, run: join };
pub const UPGRADE: Job = Job { nodes: 1, release: Release::V1_33, run: upgrade };
pub const CARE: Job = Job { nodes: 1, release: Release::NEWEST, run: super::care::measure };
pub const DEAD_API_SERVER: Job = Job { nodes: 1, release: Release::NEWEST, run: dead_api_server };

pub fn measure(lab: &Lab, tool: Tool, job: Job) -> Result<Vec<f64>> {
    let cluster = lab.cluster(job.nodes, job.release)?;
    (job.run)(&cluster, tool).inspect_err(|_| eprintln!("{}", cluster.diagnostics()))
}

fn init(cluster: &Cluster, tool: Tool) -> Result<Vec<f64>> {
    let node = cluster.node(1);
    node.write(CONFIG, Config::new(Release::NEWEST).to_yaml()?)?;
    node.spawn(FLOOR, "/root/floor")?;
    let output = succeed(node, tool, &format!("init --config {CONFIG}"))?;
    ensure_serving(node)?;
    node.sh("kubectl -n kube-system get deployment/coredns daemonset/kube-proxy configmap/kubeadm-config")?;
    Ok(vec![output.elapsed.as_secs_f64(), node.wait_for_sh("grep . /root/floor")?.trim().parse()?])
}

fn join(cluster: &Cluster, tool: Tool) -> Result<Vec<f64>> {
    let (first, second) = (cluster.node(1), cluster.node(2));
    settled_cluster(first, Release::NEWEST)?;
    let upload = first.sh(&format!("kubeadm init phase upload-certs --upload-certs --config {CONFIG}"))?;
    let key = upload.lines().last().context("upload-certs printed no key")?;
    let line = first.sh(&format!("kubeadm token create --print-join-command --certificate-key {key}"))?;
    let (words, address) = (line.trim().trim_start_matches("kubeadm "), second.address());
    second.spawn(FLOOR, "/root/floor")?;
    let output = succeed(second, tool, &format!("{words} --apiserver-advertise-address {address} {IGNORED}"))?;
    ensure_serving(second)?;
    let voters = first.etcd_voters()?;
    ensure!(voters == 2, "etcd has {voters} voters, not two");
    Ok(vec![output.elapsed.as_secs_f64(), second.wait_for_sh("grep . /root/floor")?.trim().parse()?])
}

fn upgrade(cluster: &Cluster, tool: Tool) -> Result<Vec<f64>> {
    let (node, version) = (cluster.node(1), Release::NEWEST.tag());
    settled_cluster(node, UPGRADE.release)?;
    node.load(Release::NEWEST)?;
    node.install("kubeadm", Release::NEWEST)?;
    // kubeadm's trial Job runs `pause -v`, which never ends in the lab's stand-in for that image. The wait
    // for it is taken out of kubeadm's time.
    let output = succeed(node, tool, &format!("upgrade apply --yes {version} {IGNORED},CreateJob"))?;
    ensure_serving(node)?;
    node.sh(&format!("kubectl get --raw /version | grep -F {version}"))?;
    node.sh(&format!("kubectl -n kube-system get daemonset/kube-proxy -o wide | grep -F {version}"))?;
    Ok(vec![output.elapsed.as_secs_f64() - if output.mentions("did not complete in 15s") { 15.0 } else { 0.0 }])
}

/// The preflight checks are off, so that the API server is really started and really dies.
fn dead_api_server(cluster: &Cluster, tool: Tool) -> Result<Vec<f64>> {
    const FLAG: &str = "service-node-port-range";
    let node = cluster.node(1);
    // kubeadm refuses a check's name beside `all`.
    let config = Config::new(Release::NEWEST).without("init.nodeRegistration.ignorePreflightErrors");
    node.write(CONFIG, config.api_server_arg(FLAG, "40000-30000").to_yaml()?)?;
    let line = format!("{} init --config {CONFIG} --ignore-preflight-errors=all", tool.program());
    let output = node.try_sh(&line)?;
    ensure!(!output.succeeded() && output.mentions("[control-plane]"), "the API server did not die: {output}");
    // These are the API server's own words.
    let cause = format!("for \"--{FLAG}\" flag");
    ensure!(tool == Tool::Kubeadm || output.mentions(&cause), "the cause is not named: {output}");
    Ok(vec![output.elapsed.as_secs_f64()])
}

/// A cluster of one node that has finished starting, so that its start takes nothing from the timed command.
pub(super) fn settled_cluster(node: &Node, release: Release) -> Result<()> {
    node.write(CONFIG, Config::new(release).to_yaml()?)?;
    node.sh(&format!("kubeadm init --config {CONFIG}"))?;
    node.wait_until_ready()?;
    node.wait_for_ready(CONTROL_PLANE)?;
    node.wait_for_ready("-n kube-system pods -l k8s-app=kube-proxy")
}

fn succeed(node: &Node, tool: Tool, words: &str) -> Result<Output> {
    let output = node.try_sh(&format!("{} {words}", tool.program()))?;
    ensure!(output.succeeded(), "{output}");
    Ok(output)
}

/// The node's own API server takes a write, its Node is marked, and its other components are healthy.
fn ensure_serving(node: &Node) -> Result<()> {
    let (name, address) = (node.name(), node.address());
    node.sh(&format!(
        "kubectl --server https://{address}:6443 create configmap written-on-{name}
         kubectl get nodes -l node-role.kubernetes.io/control-plane -o name | grep -x node/{name}
         for port in 10257 10259; do curl -fsSk https://127.0.0.1:$port/healthz; done"
    ))
    .map(drop)
}
