//! `plan`, `apply` and `drift` on a node, and what they leave running.

use anyhow::{Result, ensure};
use kubewright_lab::{Config, Laptop, Machine, Output};

/// Where [`with_config`] puts the config.
pub const WANTED: &str = "/root/wanted.yaml";

/// Writes `config` to [`WANTED`], and runs a command such as `apply --yes` on it. Its failure is not an error.
pub fn with_config(machine: &Machine, command: &str, config: &Config) -> Result<Output> {
    machine.write(WANTED, config.to_yaml()?)?;
    machine.try_sh(&format!("kubewright {command} --config {WANTED}")).map(shown)
}

/// Writes a patch that spares a test most of each wait for the API server's end, and gives its folder.
pub fn quick_restarts(machine: &Machine) -> Result<&'static str> {
    machine.write("/root/patches/kube-apiserver.yaml", "spec: {terminationGracePeriodSeconds: 2}")?;
    Ok("/root/patches")
}

/// Fails unless `drift` finds nothing.
pub fn require_no_drift(machine: &Machine) -> Result<()> {
    let drift = machine.try_sh("kubewright drift")?;
    ensure!(drift.succeeded() && drift.mentions("No drift"), "{drift}");
    Ok(())
}

/// Fails unless `plan` has nothing to do on any host of the laptop's cluster.
pub fn require_nothing_to_do(laptop: &Laptop<'_>) -> Result<()> {
    let plan = laptop.kubewright("plan -o json")?;
    ensure!(plan.succeeded() && plan.json()?["changes"] == false, "{plan}");
    Ok(())
}

/// Which processes run a node's components. The id of one that is not running is empty.
#[derive(Debug)]
pub struct ProcessIds {
    pub etcd: String,
    pub api_server: String,
    pub controller_manager: String,
    pub scheduler: String,
    pub kubelet: String,
}

/// The ids at this moment. A restart changes one.
pub fn process_ids(machine: &Machine) -> Result<ProcessIds> {
    let ids = machine.sh(
        "for name in etcd kube-apiserver kube-controller kube-scheduler kubelet; do echo $(pgrep -x $name); done",
    )?;
    let mut lines = ids.lines().map(str::to_owned);
    let [etcd, api_server, controller_manager, scheduler, kubelet] =
        std::array::from_fn(|_| lines.next().unwrap_or_default());
    Ok(ProcessIds { etcd, api_server, controller_manager, scheduler, kubelet })
}

/// Passes on what it has put into the test's own output.
#[expect(clippy::print_stderr, reason = "the test runner shows this beside a failure")]
pub fn shown<T: std::fmt::Display>(output: T) -> T {
    eprintln!("{output}");
    output
}
