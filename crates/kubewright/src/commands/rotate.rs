//! `rotate`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kubewright_config::Duration;
use kubewright_fleet::rotation::{self, Options};
use kubewright_host::disk;
use kubewright_model::Reporter;
use kubewright_model::files::Content;
use kubewright_model::rotation::{Pair, Rotation, Subject};
use kubewright_planner::cluster::Admin;
use kubewright_planner::rotation::Wish;
use kubewright_render::{Ca, paths};

use super::all_nodes::Batches;
use super::hosts::{Described, Target};
use super::inventory::write_new;
use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Rotate {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Renew every certificate and kubeconfig on every host, even after all have run out
    Certs(Flags),
    /// Replace the cluster's, etcd's and the front proxy's CA
    Ca(Authorities),
    /// Replace the key that signs service account tokens
    ServiceAccountKey(Flags),
    /// Replace the key that encrypts what is stored, and rewrite all of that
    EncryptionKey(Flags),
}

#[derive(clap::Args)]
struct Flags {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Go back to the old, which is possible until that is being dropped
    #[arg(long)]
    abandon: bool,
    /// Go on although something in the cluster still depends on the old
    #[arg(long)]
    force: bool,
    /// Restart components without running them on a copy of the data first
    #[arg(long)]
    skip_rehearsal: bool,
    /// At the end, write an administrator's kubeconfig here. No file is ever replaced
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    batches: Batches,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Authorities {
    /// Which to replace [default: all, or those that --from has]
    #[arg(value_name = "CA", value_parser = Ca::ALL.map(Ca::name))]
    names: Vec<String>,
    /// A folder with the new CAs and their keys, named as in /etc/kubernetes/pki [default: new ones are made]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["algorithm", "validity"])]
    from: Option<PathBuf>,
    /// That of the new keys [default: the config's encryptionAlgorithm]
    #[arg(long, value_name = "NAME")]
    algorithm: Option<String>,
    /// How long the new CAs last [default: the config's caCertificateValidityPeriod]
    #[arg(long, value_name = "DURATION")]
    validity: Option<Duration>,
    #[command(flatten)]
    flags: Flags,
}

impl Authorities {
    fn wish(&self, described: Option<&Described>) -> Result<Wish> {
        let mut cas = BTreeMap::new();
        for ca in
            Ca::ALL.into_iter().filter(|ca| self.names.is_empty() || self.names.iter().any(|name| name == ca.name()))
        {
            let supplied = self.from.as_deref().map(|folder| read_pair(folder, ca)).transpose()?;
            ensure!(
                self.names.is_empty() || supplied.as_ref().is_none_or(Option::is_some),
                "--from has no {}",
                ca.keys().accepted
            );
            cas.extend(
                supplied.as_ref().is_none_or(Option::is_some).then(|| (ca.name().to_owned(), supplied.flatten())),
            );
        }
        ensure!(!cas.is_empty(), "--from has none of ca.crt, front-proxy-ca.crt and etcd/ca.crt");
        let file = described.map(Described::documents).transpose()?.and_then(|documents| documents.cluster);
        let written = |field| file.as_ref().filter(|cluster| cluster.is_written(field));
        let algorithm =
            self.algorithm.clone().or(written("encryptionAlgorithm").map(|it| it.encryption_algorithm.clone()));
        let validity =
            self.validity.or(written("caCertificateValidityPeriod").map(|it| it.ca_certificate_validity_period));
        ensure!(validity.is_none_or(|it| it >= Duration::from_secs(3600)), "a CA must last an hour or more");
        Ok(Wish::Authorities { cas, algorithm, validity })
    }
}

fn read_pair(folder: &Path, ca: Ca) -> Result<Option<Pair>> {
    let [public, private] = ca.keys().files().map(|name| disk::read_optional(folder.join(name)));
    let (text, private) = (|bytes| kubewright_finding::Source::decode("", bytes).text().to_owned(), private?);
    Ok(public?.map(|public| Pair { public: text(public), private: private.map(|key| Content::from(text(key))) }))
}

impl Run for Rotate {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let terminal = invocation.terminal;
        let (Command::Certs(flags)
        | Command::ServiceAccountKey(flags)
        | Command::EncryptionKey(flags)
        | Command::Ca(Authorities { flags, .. })) = &self.command;
        let (roster, described) = flags.target.find(true, terminal)?;
        let wish = match &self.command {
            Command::Certs(_) => Wish::Certificates,
            Command::Ca(authorities) => authorities.wish(described.as_ref())?,
            Command::ServiceAccountKey(_) => Wish::Tokens,
            Command::EncryptionKey(_) => Wish::Encryption,
        };
        let taken = flags.write_kubeconfig.as_ref().filter(|path| disk::exists(path));
        taken.map_or(Ok(()), |path| {
            None.with_context(|| format!("{} is there already, so nothing was changed", path.display()))
        })?;
        let options = Options {
            confirmed: flags.yes,
            abandons: flags.abandon,
            forces: flags.force,
            skips_rehearsal: flags.skip_rehearsal,
            batch_size: flags.batches.size(),
            now: jiff::Timestamp::now(),
        };
        let unlisted = described.is_none().then(|| flags.target.access.with_user(roster.ssh.clone()));
        terminal.catch_interrupts()?;
        flags.target.access.operate(roster, terminal, |operator| {
            let done = rotation::rotate(operator, &wish, unlisted.as_ref(), options)?;
            terminal.step("rotate", &conclusion(&done));
            if let Some(path) = &flags.write_kubeconfig {
                let (lead, _) = operator.lead(operator.control_planes())?;
                write_new(path, operator.admin::<String>(lead, Admin::Kubeconfig)?.as_bytes())?;
                terminal.step("rotate", &format!("Wrote an administrator's kubeconfig to {}", path.display()));
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn conclusion(done: &Rotation) -> String {
    let admin = format!("The new administrator's is {} on each control plane", paths::ADMIN_KUBECONFIG);
    match &done.subject {
        subject if done.is_abandoned => format!("The cluster has its former {} again", subject.noun()),
        Subject::Certificates => format!("Every certificate that the cluster signs is new, and in use. Kubeconfigs that people hold keep their own dates. {admin}"),
        subject @ Subject::Authorities(_) if subject.concerns_workers() => {
            format!("The old CA is gone, and with it every kubeconfig and join command that people hold. {admin}")
        }
        Subject::Tokens(_) => "The old key is gone, and with it every token that people hold, as from `kubectl create token`".to_owned(),
        Subject::Encryption(_) => "The old key is gone; older backups have their own copy. Make a new backup, to have the new key off the nodes".to_owned(),
        subject => format!("The old {} is gone", subject.noun()),
    }
}
