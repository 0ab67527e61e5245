//! `backup schedule`, and the hidden command that its timer runs.

use std::process::ExitCode;

use anyhow::{Result, bail};
use kubewright_backup::Recipients;
use kubewright_config::Duration;
use kubewright_config::inventory::BackupSchedule;
use kubewright_fleet::backups;
use kubewright_model::Reporter;

use crate::cli::{Invocation, Run};
use crate::commands::hosts::Target;
use crate::output::Terminal;

#[derive(clap::Args)]
pub struct Schedule {
    /// The time between two backups [default: 6h]
    #[arg(long, value_name = "DURATION")]
    every: Option<Duration>,
    /// How many to keep. The newest that is proven always stays [default: 28]
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// A folder of the control planes, or s3://BUCKET/PREFIX [default: each one's own folder]
    #[arg(long, value_name = "DIR|s3://...")]
    to: Option<String>,
    /// A public key of age's or ssh's to encrypt to. Repeat it for several. A bucket needs one
    #[arg(long, value_name = "KEY")]
    recipient: Vec<String>,
    /// A file on every control plane with the AWS_ variables for a bucket, as lines of NAME=VALUE
    #[arg(long, value_name = "PATH")]
    credentials_file: Option<String>,
    /// End the schedule
    #[arg(long, conflicts_with_all = ["every", "keep", "to", "recipient", "credentials_file"])]
    off: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Upkeep {}

impl Schedule {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let ((roster, described), usual) = (self.target.find(true, terminal)?, BackupSchedule::default());
        let listed = described.and_then(|it| it.inventory.backup.clone());
        let has_flags =
            self.off || self.every.is_some() || self.keep.is_some() || self.to.is_some() || !self.recipient.is_empty();
        if listed.is_some() && has_flags {
            bail!("the Inventory has a `backup` section, which the next `apply` would bring back; change that instead");
        }
        let schedule = listed.unwrap_or(BackupSchedule {
            every: self.every.unwrap_or(usual.every),
            keep: self.keep.unwrap_or(usual.keep),
            to: self.to.unwrap_or_default(),
            recipients: self.recipient,
            credentials_file: self.credentials_file.unwrap_or_default(),
        });
        Recipients::parse(&schedule.recipients)?;
        if let Some((field, fault)) = schedule.fault() {
            bail!("the schedule's `{field}` {fault}");
        }
        let wanted = (!self.off).then_some(&schedule);
        self.target.access.operate(roster, terminal, |operator| Ok(backups::schedule(operator, wanted, self.yes)?))?;
        terminal.step(
            "backup",
            if self.off {
                "The schedule has ended"
            } else {
                "The timers run; `status` shows a backup that fails or is overdue"
            },
        );
        Ok(())
    }
}

impl Run for Upkeep {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        invocation.terminal.catch_interrupts()?;
        kubewright_agent::upkeep::run(invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}
