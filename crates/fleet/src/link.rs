//! How one of the other nodes is reached, and how it comes to run this program.

use std::net::IpAddr;
use std::sync::OnceLock;

use kubewright_model::{Reporter, Result};
use kubewright_planner::procedure::{Answer, Stage, Task};

use crate::program::{Build, Presence};
use crate::ssh::Ssh;
use crate::wire;

pub struct Link<'a> {
    node: String,
    ssh: Ssh,
    build: &'a Build,
    found: OnceLock<Presence>,
    copied: OnceLock<Presence>,
}

impl<'a> Link<'a> {
    /// With no `user`, the ssh config decides.
    pub fn new(node: &str, address: IpAddr, user: Option<&str>, build: &'a Build) -> Self {
        Self {
            node: node.to_owned(),
            ssh: Ssh::new(address, user),
            build,
            found: OnceLock::new(),
            copied: OnceLock::new(),
        }
    }

    /// Has the node do a stage, and passes on what it says. Nothing is left there but what the stage does.
    pub fn call(&self, task: &Task, stage: Stage, reporter: &dyn Reporter) -> Answer {
        let presence = self.presence()?;
        wire::call(&self.node, task, stage, reporter, |request, on_line| {
            self.build.ask(&self.ssh, presence, request, on_line)
        })
    }

    /// The name under which [`Link::install`] would copy the program, if the node was found to lack it.
    pub fn lacking(&self) -> Option<&str> {
        if let Some(Presence::Lacking(name)) = self.copied.get().or(self.found.get()) { Some(name) } else { None }
    }

    /// Gives the node the program, with which `rollback` works there.
    pub fn install(&self, reporter: &dyn Reporter) -> Result<()> {
        if let Some(name) = self.lacking() {
            let path = self.build.install(&self.ssh, name)?;
            reporter.step(&self.node, &format!("Copied kubewright to {path}"));
            self.copied.get_or_init(|| Presence::Installed(path));
        }
        Ok(())
    }

    fn presence(&self) -> Result<&Presence> {
        match self.copied.get().or(self.found.get()) {
            Some(known) => Ok(known),
            None => self.build.find(&self.ssh).map(|found| self.found.get_or_init(|| found)),
        }
    }
}
