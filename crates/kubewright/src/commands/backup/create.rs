//! `backup create`.

use anyhow::{Result, bail};
use kubewright_agent::backup;
use kubewright_backup::{Recipients, Store};
use kubewright_fleet::backups;
use kubewright_model::Reporter;
use kubewright_model::backup::{Order, Proof, Reason};
use kubewright_planner::words::sized;

use crate::commands::hosts::Target;
use crate::output::{Format, Terminal};

#[derive(clap::Args)]
pub struct Create {
    /// A file or a folder of this machine, or s3://BUCKET/PREFIX [default: the control plane's own folder]
    #[arg(long, value_name = "FILE|DIR|s3://...")]
    to: Option<String>,
    /// A public key of age's or ssh's to encrypt to. Repeat it for several. What leaves the node needs one
    #[arg(long, value_name = "KEY")]
    recipient: Vec<String>,
    /// Do not restore it in a sandbox
    #[arg(long, alias = "skip-rehearsal")]
    skip_proof: bool,
    /// It asks nothing in any case
    #[arg(long, short, hide = true)]
    yes: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Create {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        Recipients::parse(&self.recipient)?;
        let leaves_node = self.to.as_ref().is_some_and(|to| self.target.config.is_some() || to.starts_with("s3://"));
        if leaves_node && self.recipient.is_empty() {
            return Err(backup::backup_must_be_encrypted().into());
        }
        if !self.format.is_text() {
            terminal.move_steps_to_stderr();
        }
        let order = Order { reason: Reason::Manual, recipients: self.recipient, skips_proof: self.skip_proof };
        let (store, name) = self.to.as_deref().map(Store::at).transpose()?.unzip();
        let (place, record) = if self.target.config.is_some() {
            let create = |operator: &mut kubewright_fleet::Operator<'_>| {
                Ok(backups::create(operator, &order, store.as_ref().zip(name))?)
            };
            self.target.access.operate(self.target.find(false, terminal)?.0, terminal, create)?
        } else {
            let store = store.unwrap_or_else(backup::own_store);
            let record = backup::create(&order, &store, name.flatten(), terminal)?;
            (store.place_of(&record.name), record)
        };
        terminal.output(
            &self.format.render(&record, || format!("Wrote {place} ({}, {})\n", sized(record.size), record.proof))?,
        );
        if record.header.is_some_and(|header| header.has_external_etcd) {
            terminal.warn("etcd is external: its own keys and settings are not in this backup, and restoring its data is its owner's job");
        }
        if let Proof::Failed { reason, .. } = record.proof {
            bail!("the backup is kept, but failed its proof: {reason}");
        }
        Ok(())
    }
}
