//! What a command knows about how it was run.

use std::path::Path;

use anyhow::{Result, bail};
use clap::ArgMatches;
use clap::parser::ValueSource;
use kubewright_agent::input::Input;

use crate::output::Terminal;

/// The flags that kubeadm allows beside `--config`, with those that start with `skip-`.
const BESIDE_CONFIG: [&str; 13] = [
    "config",
    "ignore-preflight-errors",
    "dry-run",
    "kubeconfig",
    "node-name",
    "cri-socket",
    "kubeconfig-dir",
    "upload-certs",
    "print-join-command",
    "print-manifest",
    "rootfs",
    "v",
    "yes",
];

/// One run of the program.
pub struct Invocation<'a> {
    /// The command's `Reporter`.
    pub terminal: &'a Terminal,
    /// It was run through a link named `kubeadm`.
    pub as_kubeadm: bool,
    pub(super) matches: &'a ArgMatches,
}

impl Invocation<'_> {
    /// The word that the user started the program with, for advice that names a command.
    pub fn program(&self) -> &'static str {
        if self.as_kubeadm { super::KUBEADM } else { "kubewright" }
    }

    /// Loads `--config`. As kubeadm does, it refuses flags beside it that the file could hold too, other than those
    /// in `also_allowed`. A flag's field must have the flag's name.
    pub fn load_config(&self, path: Option<&Path>, also_allowed: &[&str]) -> Result<Input> {
        let leaf = std::iter::successors(Some(self.matches), |matches| Some(matches.subcommand()?.1)).last();
        let allowed =
            |flag: &str| BESIDE_CONFIG.contains(&flag) || also_allowed.contains(&flag) || flag.starts_with("skip-");
        let mixed: Vec<String> = leaf.into_iter().flat_map(given_flags).filter(|flag| !allowed(flag)).collect();
        if path.is_some() && !mixed.is_empty() {
            bail!("can not mix '--config' with arguments [{}]: put those settings in the file", mixed.join(" "));
        }
        Ok(Input::load(path)?)
    }
}

fn given_flags(matches: &ArgMatches) -> impl Iterator<Item = String> {
    let ids = matches.ids().map(clap::Id::as_str);
    // clap also lists a group for each struct of arguments, under the struct's name.
    ids.filter(|id| id.starts_with(char::is_lowercase) && matches.value_source(id) == Some(ValueSource::CommandLine))
        .map(|id| id.replace('_', "-"))
}
