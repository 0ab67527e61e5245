//! Running kubewright or stock kubeadm on a machine.

use anyhow::Result;
use kubewright_lab::{CONFIG, Config, DROP_IN, Machine, Output};

/// One of the programs that take kubeadm's command lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Kubewright,
    /// kubewright, through a link named `kubeadm`.
    DropIn,
    /// The machine's real kubeadm.
    Stock,
}

impl Tool {
    /// The word that starts it on a machine.
    pub fn program(self) -> &'static str {
        match self {
            Self::Kubewright => "kubewright",
            Self::DropIn => DROP_IN,
            Self::Stock => "kubeadm",
        }
    }

    /// Runs it with arguments that a shell splits. Its failure is not an error.
    pub fn run(self, machine: &Machine, args: &str) -> Result<Output> {
        machine.try_sh(&format!("{} {args}", self.program()))
    }

    /// Writes `config` to [`CONFIG`] and runs `init`. Its failure is not an error.
    pub fn try_init(self, machine: &Machine, config: &Config, args: &str) -> Result<Output> {
        machine.write(CONFIG, config.to_yaml()?)?;
        self.run(machine, &format!("init --config {CONFIG} {args}"))
    }

    /// As [`Self::try_init`], but it must succeed. Returns its standard output.
    pub fn init(self, machine: &Machine, config: &Config, args: &str) -> Result<String> {
        self.try_init(machine, config, args)?.ok()
    }

    /// Runs one phase of `init`, such as `certs all`, on [`CONFIG`]. Its failure is not an error.
    pub fn try_phase(self, machine: &Machine, phase: &str) -> Result<Output> {
        self.run(machine, &format!("init phase {phase} --config {CONFIG}"))
    }

    /// As [`Self::try_phase`] for each in turn, but they must succeed. Returns their standard output.
    pub fn phases(self, machine: &Machine, phases: &[&str]) -> Result<String> {
        phases.iter().map(|phase| self.try_phase(machine, phase)?.ok()).collect()
    }
}
