//! `config export`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kubewright_config::inventory::Inventory;
use kubewright_fleet::inspect;
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_planner::export::CONFIG_FILE;
use kubewright_render::paths;

use crate::commands::hosts::Target;
use crate::commands::inventory::write_new;

#[derive(clap::Args)]
pub struct Export {
    /// The folder to fill. No file that is in it is replaced
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Export keys and other secrets too
    #[arg(long)]
    with_secrets: bool,
    #[command(flatten)]
    target: Target,
}

impl Export {
    pub fn run(self, reporter: &dyn Reporter) -> Result<()> {
        let ((roster, described), access) = (self.target.find(false, reporter)?, &self.target.access);
        let mut base = described
            .map_or_else(|| Inventory { hosts: roster.hosts.clone(), ..Inventory::default() }, |it| it.inventory.value);
        base.ssh = access.with_user(base.ssh);
        let (files, notes) =
            access.operate(roster, reporter, |operator| Ok(inspect::export(operator, &base, self.with_secrets)?))?;
        // No path that a host gives leads out of the folder.
        let place = |name: &str| self.to.join(paths::join("/", name).trim_start_matches('/'));
        for path in files.keys().map(|name| place(name)) {
            ensure!(
                !disk::exists(&path),
                "{} is there already, so nothing was written; name a new folder",
                path.display()
            );
        }
        files.iter().try_for_each(|(name, content)| write_new(&place(name), &content.0))?;
        notes.iter().for_each(|note| reporter.step("note", note));
        reporter.step(
            "export",
            &format!("Wrote {}, and {} files beside it", place(CONFIG_FILE).display(), files.len() - 1),
        );
        Ok(())
    }
}
