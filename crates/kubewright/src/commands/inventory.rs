//! `plan` and `apply` with an Inventory.

use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use kubewright_fleet::converge::{Options, Proposal, Reached};
use kubewright_host::disk;
use kubewright_model::{Error, Reporter};
use kubewright_pki::Kubeconfig;
use kubewright_planner::cluster::Admin;
use kubewright_planner::desired::Terms;
use kubewright_planner::edits;
use kubewright_planner::words::listed;

use super::hosts::{Access, Described};
use crate::output::{Format, Terminal};

pub fn plan(described: &Described, terms: &Terms, access: &Access, format: &Format, terminal: &Terminal) -> Result<()> {
    let wanted = described.wanted(terms)?;
    access.operate(described.roster(), terminal, |operator| {
        let preview = Proposal::new(operator, &wanted, false)?.preview;
        terminal.output(&format.render(&preview, || printable(&preview))?);
        Ok(preview.require_safe()?)
    })
}

pub fn apply(
    described: &Described,
    terms: &Terms,
    access: &Access,
    (options, kubeconfig): (Options, Option<&Path>),
    terminal: &Terminal,
) -> Result<()> {
    let wanted = described.wanted(terms)?;
    terminal.catch_interrupts()?;
    access.operate(described.roster(), terminal, |operator| {
        operator.lock_all()?;
        let proposal = Proposal::new(operator, &wanted, true)?;
        let is_written = kubeconfig.map(|path| has_kubeconfig(path, proposal.authorities())).transpose()?;
        let changes = proposal.preview.changes;
        if changes || !proposal.preview.refusals.is_empty() {
            terminal.output(&printable(&proposal.preview));
        }
        proposal.preview.require_safe()?;
        operator.reporter.require_consent("Make these changes?", options.confirmed || !changes)?;
        let unchanged = (!changes).then(|| printable(&proposal.preview));
        let Reached { lead, unready, hand_edits } = proposal.carry_out(options).map_err(with_way_on)?;
        if let Some(path) = kubeconfig.filter(|_| is_written == Some(false)) {
            write_new(path, operator.admin::<String>(lead, Admin::Kubeconfig)?.as_bytes())?;
            terminal.step("apply", &format!("Wrote an administrator's kubeconfig to {}", path.display()));
        }
        let kept = if hand_edits > 0 { format!(", with {} kept", edits::counted(hand_edits)) } else { String::new() };
        match unchanged {
            Some(text) => terminal.output(&text),
            None => terminal.step("apply", &format!("Every host runs this configuration{kept}")),
        }
        if !unready.is_empty() {
            terminal.warn(&format!("not Ready: {}; `kubewright status` says more", listed(&unready)));
        }
        Ok(())
    })
}

/// What hosts have said must not steer the terminal.
pub fn printable(text: &impl ToString) -> String {
    crate::output::redact::printable(&text.to_string())
}

fn with_way_on(error: Error) -> Error {
    match error {
        Error::Failed { message, help: None } => {
            Error::with_help(message, "mend that and run the same command, which resumes")
        }
        other => other,
    }
}

/// Whether the file is a kubeconfig of this cluster already. Any other file there is refused.
fn has_kubeconfig(path: &Path, authorities: &[String]) -> Result<bool> {
    if !disk::exists(path) {
        return Ok(false);
    }
    let own = disk::read(path).ok().and_then(|text| Kubeconfig::parse(text).ok()?.authority_certificates().ok());
    if !own.iter().flatten().any(|ca| authorities.contains(&ca.pin().to_string())) {
        bail!("{} is there and is not for this cluster, so nothing was changed; name a new file", path.display());
    }
    Ok(true)
}

/// Makes a private file, and never replaces one.
pub fn create_new(path: &Path) -> Result<std::fs::File> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let made = folder.map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder));
    let file = made.and_then(|()| OpenOptions::new().write(true).create_new(true).mode(0o600).open(path));
    file.with_context(|| format!("cannot make {}", path.display()))
}

pub fn write_new(path: &Path, content: &[u8]) -> Result<()> {
    create_new(path)?.write_all(content).with_context(|| format!("cannot write {}", path.display()))
}
