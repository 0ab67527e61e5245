//! One connection to a real host, over which it comes to run this program and then answers requests.

use std::fs::File;
use std::io::{Cursor, Read};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use kubewright_config::Secret;
use kubewright_config::inventory::Host;
use kubewright_model::{Activity, Context, Error, Result};
use kubewright_planner::procedure::Fault;
use serde_json::{Value, json};

use crate::pool::{Connect, Listener, Session};
use crate::program::{Builds, Presence, VERSION};
use crate::ssh::{self, Channel, Cut, Limits};
use crate::wire::{COMMAND, Envelope, Event, MOST_BYTES};

/// A host tells its progress while it waits, but not while it takes a snapshot or a service stops. Its pulls may take hours.
const LIMITS: Limits =
    Limits { silence: Duration::from_mins(10), total: Duration::from_hours(6), output_bytes: MOST_BYTES };
/// A login that hangs, as on a home folder whose server is gone, must not hold up the check of every host.
const LOGIN: Limits = Limits { silence: Duration::from_secs(90), ..LIMITS };

/// Connects to real hosts.
pub struct Links {
    pub builds: Builds,
    /// The name of the node that this program runs on. It needs no ssh.
    pub local: Option<String>,
    /// Empty where sudo asks for none.
    pub sudo_password: Secret,
}

struct Link {
    channel: Channel,
    target: String,
    lacking: Option<String>,
}

impl Connect for Links {
    fn connect(&self, host: &Host) -> Result<Box<dyn Session>> {
        let mut link =
            if self.local.as_ref() == Some(&host.name) { self.to_this_node()? } else { self.over_ssh(host)? };
        let greeting = |line: &str| {
            if let Ok(Event::Greeting(sources)) = serde_json::from_str(line) { Some(sources) } else { None }
        };
        let sources = link.channel.receive(LOGIN, greeting).map_err(|cut| Error::new(link.explain(cut)))?;
        if sources != self.builds.sources {
            return Err(Error::new("the program for its processor was built from other sources than this one"));
        }
        link.channel.start_heartbeats();
        Ok(Box::new(link))
    }
}

impl Links {
    fn to_this_node(&self) -> Result<Link> {
        let mut command = Command::new(&self.builds.own_path);
        command.arg(COMMAND);
        let channel = Channel::open(command).context("cannot start a second kubewright")?;
        Ok(Link { channel, target: "this node".to_owned(), lacking: None })
    }

    fn over_ssh(&self, host: &Host) -> Result<Link> {
        if ssh::destination(host).is_empty() {
            return Err(Error::new("its Node has no InternalIP"));
        }
        // Not every login shell takes a line break inside quotes, so the script comes as input.
        let script = include_str!("start.sh");
        let read = format!(r#"eval "$(dd bs=1 count={} 2>/dev/null)""#, script.len());
        let command = ssh::command(host, &["sh", "-c", &read, "sh", VERSION, COMMAND, self.builds.architecture()]);
        let channel = Channel::open(command).context("cannot run ssh; install an OpenSSH client on this machine")?;
        let login = Some(format!("{}@", host.ssh.user)).filter(|_| !host.ssh.user.is_empty()).unwrap_or_default();
        let mut link = Link { channel, target: login + ssh::destination(host), lacking: None };
        link.channel.send(Cursor::new(format!("{}\n{script}", self.sudo_password.expose())));

        let (mut architecture, mut programs) = (String::new(), Vec::new());
        let surveyed = link.channel.receive(LOGIN, |line| {
            line.strip_prefix("kubewright-host ").inspect(|own| architecture = (*own).to_owned());
            programs.extend(line.strip_prefix("kubewright-program ").map(str::to_owned));
            (line == "kubewright-ready").then_some(())
        });
        surveyed.map_err(|cut| Error::new(format!("cannot reach it: {}", link.explain(cut))))?;
        match self.builds.presence(&architecture, &programs)? {
            Presence::Installed(path) => link.channel.send(Cursor::new(format!("run - - {path}\n"))),
            Presence::Lacking(build, name) => {
                let order = Cursor::new(format!("take {} {}\n", build.bytes.len(), build.digest));
                link.channel.send(order.chain(Cursor::new(Shared(Arc::clone(&build.bytes)))));
                link.lacking = Some(name);
            }
        }
        Ok(link)
    }
}

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Link {
    fn explain(&self, cut: Cut) -> String {
        let target = &self.target;
        match cut {
            Cut::Ended(Some(ssh::FAILED) | None, said) => {
                format!(
                    "ssh to {target} failed: {said}; `ssh {target} true` must work without a prompt, with the host key known"
                )
            }
            Cut::Ended(_, said) if said.contains("sudo") && said.contains("password") => {
                format!("on {target}, {said}; give it in KUBEWRIGHT_SUDO_PASSWORD, or let that user do without")
            }
            Cut::Ended(_, said) => format!("a command on {target} failed: {said}"),
            Cut::Limit(reason) => format!("gave up on {target}: {reason}"),
        }
    }
}

impl Session for Link {
    fn call(&mut self, envelope: &Envelope, payload: Option<File>, listener: Listener<'_>) -> Result<Value, Fault> {
        self.channel.send(Cursor::new(format!("{}\n", json!(envelope))));
        // A file that has shrunk meanwhile is filled up, and fails by its digest.
        payload.into_iter().for_each(|file| self.channel.send(file.chain(std::io::repeat(0)).take(envelope.payload)));
        let answer = self.channel.receive(LIMITS, |line| {
            match serde_json::from_str(line) {
                Ok(Event::Done(value)) => return Some(Ok(value)),
                Ok(Event::Failed(message)) => return Some(Err(Fault::Failed(message))),
                Ok(Event::Step(message)) => listener(Activity::Did(&message)),
                Ok(Event::Warning(message)) => listener(Activity::Warns(&message)),
                Ok(Event::Progress(status)) => listener(Activity::Waits(&status)),
                Ok(Event::Greeting(_)) | Err(_) => {}
            }
            None
        });
        listener(Activity::Idle);
        answer.unwrap_or_else(|cut| Err(Fault::Lost(self.explain(cut))))
    }

    fn is_open(&mut self) -> bool {
        self.channel.is_open()
    }

    fn lacking(&self) -> Option<String> {
        self.lacking.clone()
    }
}
