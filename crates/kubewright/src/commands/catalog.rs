//! `catalog`: the releases that kubewright knows, and those that it learns on this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use kubewright_catalog::table::Topic;
use kubewright_catalog::{self as catalog, Basis};
use kubewright_host::{disk, system};
use kubewright_model::Reporter;

use crate::cli::{Invocation, Run};
use crate::output::columns;

/// What root learns, every user reads.
const SYSTEM_FOLDER: &str = "/usr/local/share/kubewright/catalog";
const EXTENSION: &str = "catalog";

#[derive(clap::Args)]
pub struct Catalog {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Measure a vendor's build or a newer release, for later runs to use
    ///
    /// Each binary is run, unprivileged and with no network.
    Learn {
        /// A folder with kubeadm, kubelet, kube-proxy, kube-apiserver, kube-controller-manager and kube-scheduler
        bin_dir: PathBuf,
    },
    /// List the releases, and where the facts of each come from
    List,
}

impl Run for Catalog {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        match self.action {
            Action::Learn { bin_dir } => learn(&bin_dir, invocation.terminal)?,
            Action::List => invocation.terminal.output(&listing()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Adds the learned releases to the catalogue of this run. One that cannot be read is left out, with a warning.
pub fn install_learned(reporter: &dyn Reporter) {
    let warn = |error: &disk::Error| reporter.warn(&format!("{error}; releases that were learned there are not used"));
    let files = folders().into_iter().flat_map(|folder| disk::list(folder).inspect_err(warn).unwrap_or_default());
    let mut catalog = catalog::Catalog::embedded();
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
        let read = || -> Result<_> { Ok(catalog.with_learned(disk::read_text(&path)?)?) };
        match read() {
            Ok(extended) => catalog = extended,
            Err(error) => reporter.warn(&format!(
                "{} is not used: {error:#}; run `kubewright catalog learn` again, or delete it",
                path.display()
            )),
        }
    }
    catalog.install();
}

/// The folders that are read. The last wins, and is the one written to. Root never reads what another user wrote.
fn folders() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(folder) = variable("KUBEWRIGHT_CATALOG") {
        return vec![folder];
    }
    let data = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
    let own = data.filter(|_| system::uid() != 0).map(|data| data.join("kubewright/catalog"));
    [PathBuf::from(SYSTEM_FOLDER)].into_iter().chain(own).collect()
}

fn learn(bin_dir: &Path, reporter: &dyn Reporter) -> Result<()> {
    reporter.progress(&format!("measuring the binaries in {}", bin_dir.display()));
    let measurement = kubewright_measure::measure(bin_dir)?;
    let minor = measurement.version.minor();
    let path = folders().pop().context("there is no folder to store it in")?.join(format!("{minor}.{EXTENSION}"));
    disk::write(&path, measurement.to_stored(), 0o644)?;
    let count = |topic| measurement.facts.count(topic);
    let (flags, gates) = (count(Topic::Flags), count(Topic::Gates));
    reporter.step("catalog", &format!("Learned {}: {flags} flags and {gates} feature gates", measurement.version));
    reporter.step("catalog", &format!("Later runs use them for {minor}; delete {} to undo that", path.display()));
    Ok(())
}

fn listing() -> String {
    let rows = catalog::Catalog::current().releases().map(|release| {
        let source = match release.basis() {
            Basis::Measured => "measured",
            Basis::Learned => "learned on this machine",
            Basis::Inferred | Basis::Newer | Basis::Older => "inferred",
        };
        columns::row(&[&release.minor().to_string(), source])
    });
    columns::table(&["RELEASE", "FACTS"], rows)
}
