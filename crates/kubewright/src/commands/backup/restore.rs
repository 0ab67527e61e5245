//! `backup verify` and `backup restore`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kubewright_backup::{Identity, Store};
use kubewright_fleet::backups::{self, Source};
use kubewright_fleet::restore::{self, Options};
use kubewright_model::Reporter;
use kubewright_model::backup::Proof;
use kubewright_model::places::BACKUPS;
use kubewright_planner::desired::Terms;
use serde_json::json;

use crate::commands::hosts::Target;
use crate::output::{Format, Terminal};

#[derive(clap::Args)]
struct Named {
    /// A name from `backup list`, a file of this machine, or s3://BUCKET/PREFIX/NAME
    #[arg(value_name = "BACKUP")]
    backup: String,
    /// The private key of one of its recipients, from age-keygen or ssh-keygen. It stays on this machine
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    named: Named,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Restore it without a proof, or despite one that fails
    #[arg(long, alias = "skip-rehearsal")]
    skip_proof: bool,
    /// A control plane that is wiped, or off for good. Repeat it for several
    #[arg(long, value_name = "NAME")]
    dead: Vec<String>,
    /// The owner of the external etcd has restored its data, so start the control planes
    #[arg(long)]
    etcd_restored: bool,
}

impl Named {
    fn source(&self) -> Result<Source> {
        let identity = self.identity.as_deref().map(Identity::read).transpose()?.unwrap_or_default();
        let (text, path) = (self.backup.trim_end_matches('/'), Path::new(&self.backup));
        // What the first release's upgrades left is no archive until its node has made one of it.
        let own = text
            .strip_prefix(BACKUPS)
            .filter(|_| !path.is_file() || text.ends_with(".db"))
            .and_then(|it| it.split('/').nth(1));
        if let Some(name) = own.or(Some(text).filter(|name| !name.contains('/') && !path.is_file())) {
            return Ok(Source { name: name.to_owned(), store: None, identity });
        }
        let (store, name) = Store::at(text)?;
        let name =
            name.with_context(|| format!("{text} is no backup; `backup list {text}` shows those that are there"))?;
        Ok(Source { name, store: Some(store), identity })
    }
}

impl Verify {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let (source, target) = (self.named.source()?, &self.named.target);
        if !self.format.is_text() {
            terminal.move_steps_to_stderr();
        }
        let (header, proof) = target
            .access
            .operate(target.find_or_bare(terminal)?.0, terminal, |it| Ok(backups::verify(it, &source)?))?;
        let text = || {
            format!("{} is whole: Kubernetes {}, of {:.0}, {proof}\n", source.name, header.kubernetes, header.created)
        };
        terminal.output(&self.format.render(&json!({"name": source.name, "header": header, "proof": proof}), text)?);
        match proof {
            Proof::Failed { reason, .. } => bail!("the backup fails its proof: {reason}"),
            Proof::Untried if header.snapshot.is_some() => bail!("the backup could not be proven"),
            _ => Ok(()),
        }
    }
}

impl Restore {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let (source, target) = (self.named.source()?, &self.named.target);
        let (roster, described) = target.find_or_bare(terminal)?;
        let wanted = described.map(|described| described.wanted(&Terms::of_apply())).transpose()?;
        let options = Options {
            confirmed: self.yes,
            skips_proof: self.skip_proof,
            dead: &self.dead,
            is_etcd_restored: self.etcd_restored,
            wanted: wanted.as_ref(),
            now: jiff::Timestamp::now(),
        };
        let intent =
            target.access.operate(roster, terminal, |operator| Ok(restore::restore(operator, &source, options)?))?;
        let kept = format!("; what it replaced is kept as set-aside-{} in etcd's data folder", intent.id());
        let kept = if intent.has_external_etcd { "" } else { &kept };
        terminal.step("restore", &format!("The cluster is back at {}{kept}", source.name));
        terminal.step("restore", "`drift` shows the settings that have changed since, and `apply` brings them back");
        Ok(())
    }
}
