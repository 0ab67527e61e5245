//! What the commands for a whole cluster share: finding its hosts, and reaching them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kubewright_agent::input::Input;
use kubewright_agent::known_nodes;
use kubewright_config::Documents;
use kubewright_config::inventory::{self, Host, Inventory, Ssh};
use kubewright_config::{Doc, rule};
use kubewright_fleet::{Builds, Links, Operator, sources};
use kubewright_host::poll;
use kubewright_model::{Error, Reporter};
use kubewright_planner::cluster::Wanted;
use kubewright_planner::desired::Terms;

/// A digest of this program's sources.
pub const SOURCES: &str = env!("KUBEWRIGHT_SOURCES");
/// Not a flag, which every user of the machine could read.
const SUDO_PASSWORD: &str = "KUBEWRIGHT_SUDO_PASSWORD";

#[derive(clap::Args)]
pub struct Access {
    /// The login on the hosts [default: the Inventory's, or the ssh config's]
    #[arg(long, value_name = "NAME")]
    ssh_user: Option<String>,
    /// This build of kubewright for Linux on another processor, for such hosts. Repeat it for several
    #[arg(long, value_name = "FILE")]
    program: Vec<PathBuf>,
}

/// The flags of a command that finds the hosts in an Inventory, or else from the control plane that it runs on.
#[derive(clap::Args)]
pub struct Target {
    /// A file with an Inventory [default: the nodes of this control plane's cluster]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub access: Access,
}

/// A config file that has an Inventory.
pub struct Described {
    input: Input,
    pub inventory: Doc<Inventory>,
    folder: PathBuf,
}

/// The hosts of one cluster.
pub struct Roster {
    pub hosts: Vec<Host>,
    /// What they share, for a node that is not among them.
    pub ssh: Ssh,
    /// The first is the node that this runs on.
    is_on_first: bool,
}

impl Described {
    /// `None` if the file has no Inventory.
    pub fn of(input: &Input, path: &Path) -> Result<Option<Self>> {
        let folder =
            path.parent().filter(|_| !kubewright_host::disk::is_inherited(path)).unwrap_or(Path::new("")).to_owned();
        Ok(input.inventory()?.map(|inventory| Self { input: input.clone(), inventory, folder }))
    }

    pub fn roster(&self) -> Roster {
        let unlisted =
            Inventory { hosts: vec![Host::default()], ssh: self.inventory.ssh.clone(), ..Inventory::default() };
        let ssh = sources::hosts(&unlisted, &self.folder).pop().unwrap_or_default().ssh;
        Roster { hosts: sources::hosts(&self.inventory, &self.folder), ssh, is_on_first: false }
    }

    /// Those beside the Inventory.
    pub fn documents(&self) -> Result<Documents> {
        Ok(self.input.read(self.input.release())?.documents)
    }

    /// Reads the other documents and every source. The rules need a host's disk, so each host runs them.
    pub fn wanted(&self, terms: &Terms) -> Result<Wanted> {
        let reading = self.input.read(self.input.release())?;
        let mut findings = inventory::against_documents(&self.inventory, &reading.documents);
        // No host sees the InitConfiguration as it was written.
        let is_dropped = |rule| [rule::UNKNOWN_FIELD, rule::DUPLICATE_KEY].contains(&rule);
        findings.extend(
            reading
                .findings
                .into_iter()
                .filter(|it| is_dropped(it.rule) && terms.policy().stops(std::slice::from_ref(it))),
        );
        if !findings.is_empty() {
            return Err(Error::refused(findings).into());
        }
        let (source, contents) = (self.inventory.written.span.source(), sources::load(&self.inventory, &self.folder)?);
        Ok(Wanted::new(source, self.inventory.value.clone(), reading.documents, contents, terms))
    }
}

impl Roster {
    /// `hosts` are the nodes of the cluster, and `name` is this one.
    pub fn from_node(mut hosts: Vec<Host>, name: &str) -> Self {
        if hosts.iter().all(|host| host.name != name) {
            hosts.push(Host { name: name.to_owned(), role: inventory::Role::ControlPlane, ..Host::default() });
        }
        hosts.sort_by_key(|host| (host.name != name, host.role));
        Self { hosts, ssh: Ssh::default(), is_on_first: true }
    }
}

impl Target {
    /// [`Target::find`], but a machine that is no node stands for itself, as the one control plane.
    pub fn find_or_bare(&self, reporter: &dyn Reporter) -> Result<(Roster, Option<Described>)> {
        if self.config.is_some() || kubewright_host::disk::exists(kubewright_render::paths::KUBELET_KUBECONFIG) {
            return self.find(false, reporter);
        }
        Ok((Roster::from_node(Vec::new(), &kubewright_host::system::hostname()), None))
    }

    /// With `remembers`, a control plane notes its cluster's nodes for the day on which no API server answers.
    pub fn find(&self, remembers: bool, reporter: &dyn Reporter) -> Result<(Roster, Option<Described>)> {
        let Some(path) = &self.config else {
            let (hosts, name) = (known_nodes::hosts(remembers, reporter)?, kubewright_agent::local::name()?);
            return Ok((Roster::from_node(hosts, &name), None));
        };
        let described = Described::of(&Input::load(Some(path))?, path)?;
        let described = described.with_context(|| {
            format!("{} holds no Inventory; on a control plane, leave out --config", path.display())
        })?;
        Ok((described.roster(), Some(described)))
    }
}

impl Access {
    pub fn is_given(&self) -> bool {
        self.ssh_user.is_some() || !self.program.is_empty()
    }

    /// The flag's user takes the place of any other.
    pub fn with_user(&self, ssh: Ssh) -> Ssh {
        Ssh { user: self.ssh_user.clone().unwrap_or(ssh.user), ..ssh }
    }

    /// The connections end when `work` does.
    pub fn operate<T>(
        &self,
        roster: Roster,
        reporter: &dyn Reporter,
        work: impl FnOnce(&mut Operator<'_>) -> Result<T>,
    ) -> Result<T> {
        let own = Some(PathBuf::from("/proc/self/exe"))
            .filter(|path| path.exists())
            .map_or_else(std::env::current_exe, Ok)?;
        let links = Links {
            builds: Builds::new(&own, SOURCES, &self.program)?,
            local: roster.hosts.first().filter(|_| roster.is_on_first).map(|host| host.name.clone()),
            sudo_password: std::env::var(SUDO_PASSWORD).unwrap_or_default().into(),
        };
        let hosts =
            roster.hosts.into_iter().map(|host| Host { ssh: self.with_user(host.ssh.clone()), ..host }).collect();
        work(&mut Operator::new(hosts, &links, &poll::interrupted, reporter)).map_err(|error| {
            match error.downcast_ref() {
                Some(Error::Interrupted) => {
                    let help = "run the same command again to resume, from this machine or another";
                    Error::with_help("interrupted, and stopped between two steps", help).into()
                }
                _ => error,
            }
        })
    }
}
