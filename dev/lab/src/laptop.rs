//! An operator's machine: a node that belongs to no cluster, on which an ordinary user keeps a cluster's folder.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{Config, Node, Output, Release, SSH_USER, wait_until};

const FOLDER: &str = "/home/ops/cluster";
/// The file `variables` of the folder gives kubewright its environment.
const VARIABLES: &str = "[ ! -e variables ] || export $(cat variables)";
const NEVER_SAID: &str = "\u{1}";
const LOG: &str = "/root/laptop.log";
/// An upgrade of several control planes on one busy machine.
const LONGEST_COMMAND: Duration = Duration::from_mins(25);

/// Its commands run as [`SSH_USER`], in the folder that holds `cluster.yaml`.
#[derive(Clone, Copy, Debug)]
pub struct Laptop<'a> {
    node: &'a Node,
}

impl<'a> Laptop<'a> {
    /// Takes sudo from the user there.
    pub fn on(node: &'a Node) -> Result<Self> {
        node.sh(&format!("rm -f /etc/sudoers.d/{SSH_USER}; install -d -o {SSH_USER} {FOLDER}")).map(|_| Self { node })
    }

    /// Leaves it no route to these hosts, so that it needs a jump host.
    pub fn cut_off_from(&self, hosts: &[Node]) -> Result<()> {
        hosts.iter().try_for_each(|host| self.node.sh(&format!("ip route add prohibit {}", host.address())).map(drop))
    }

    /// Writes a file of the folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.node.write(&format!("{FOLDER}/{name}"), content)?;
        self.node.sh(&format!("chown -hR {SSH_USER} {FOLDER}")).map(drop)
    }

    /// Writes `cluster.yaml`.
    pub fn describe(&self, config: &Config) -> Result<()> {
        self.write("cluster.yaml", config.to_yaml()?)
    }

    /// Has `config` send hosts the settings that containerd needs in the lab, with its network plugins in `plugins`.
    pub fn configure_runtime(&self, config: Config, plugins: &str) -> Result<Config> {
        let registries =
            "[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = \"/etc/containerd/certs.d\"\n";
        self.write(
            "containerd.toml",
            include_str!("../node/containerd.toml").replace("/usr/lib/cni", plugins) + registries,
        )?;
        Ok(config.push("inventory.files", json!({"source": "containerd.toml", "path": "/etc/containerd/config.toml"})))
    }

    /// Fills a folder with all that a bare host needs for `release`, and has `config` name it.
    pub fn supply(&self, config: Config, release: Release) -> Result<Config> {
        self.sh(&format!(
            "own=binaries/{release}/$(uname -m); mkdir -p $own/cni
            ln -s /lab/releases/{release}/{{bin/kubelet,images.tar}} /usr/bin/{{containerd,containerd-shim-runc-v2,ctr}} /usr/sbin/runc $own
            ln -s /usr/lib/cni/{{bridge,host-local,loopback}} $own/cni
            cd $own; sha256sum $(find . -type l) >SHA256SUMS"
        ))?;
        self.configure_runtime(config.set("inventory.kubelet.binaries", "binaries"), "/opt/cni/bin")
    }

    /// The line with which root runs a script as the user.
    pub fn as_user(script: &str) -> String {
        let quoted = script.replace('\'', r"'\''");
        format!("cd {FOLDER}; runuser -u {SSH_USER} -- env -u KUBECONFIG bash -ec '{quoted}'")
    }

    /// Runs a Bash script. Its failure is not an error.
    pub fn try_sh(&self, script: &str) -> Result<Output> {
        Ok(Output { command: format!("laptop: {script}"), ..self.node.try_sh(&Self::as_user(script))? })
    }

    /// Runs a Bash script that must succeed, and returns its standard output.
    pub fn sh(&self, script: &str) -> Result<String> {
        self.try_sh(script)?.ok()
    }

    /// Runs a command of kubewright's on `cluster.yaml`. Its failure is not an error.
    pub fn kubewright(&self, words: &str) -> Result<Output> {
        self.try_sh(&format!("{VARIABLES}; kubewright {words} --config cluster.yaml"))
    }

    /// [`Laptop::kubewright`], however long that takes. All that it said counts as its standard output.
    pub fn run_long(&self, words: &str) -> Result<Output> {
        let began = Instant::now();
        let said = self.start(words).and_then(|()| self.await_text(NEVER_SAID))?;
        let code = said.rsplit("exit ").next().unwrap_or_default().trim().parse()?;
        Ok(Output {
            command: format!("laptop: kubewright {words}"),
            code,
            stdout: said,
            stderr: String::new(),
            elapsed: began.elapsed(),
        })
    }

    /// Runs `apply` to its end, and gives all that it said.
    pub fn apply(&self) -> Result<String> {
        self.run_long("apply --yes")?.ok()
    }

    /// Runs `apply` until it has said `text`, sends it the signal, and gives all that it said.
    pub fn signal_apply(&self, signal: &str, text: &str) -> Result<String> {
        self.start("apply --yes").and_then(|()| self.await_text(text)).and_then(|_| self.signal(signal))
    }

    /// Starts a command of kubewright's on `cluster.yaml`.
    pub fn start(&self, words: &str) -> Result<()> {
        let command = Self::as_user(&format!(
            "{VARIABLES}; echo $$ >/tmp/command.pid; exec kubewright {words} --config cluster.yaml"
        ));
        self.node.sh(&format!("echo >{LOG}"))?;
        self.node.spawn(&format!("({command}) && printf '\\nexit 0\\n' || printf '\\nexit %s\\n' $?"), LOG)
    }

    /// Signals the command that was started, and gives all that it said.
    pub fn signal(&self, signal: &str) -> Result<String> {
        let said = self.node.read(LOG)?;
        ensure!(!said.contains("\nexit "), "it ended before the signal: {said}");
        self.sh(&format!("kill -{signal} $(cat /tmp/command.pid)"))?;
        self.await_text(NEVER_SAID)
    }

    /// Waits until that command has said `text`, or has ended.
    pub fn await_text(&self, text: &str) -> Result<String> {
        let wait = format!(
            "timeout 60 sh -c 'until grep -q -F -e \"$0\" {LOG} || grep -q \"^exit \" {LOG}; do sleep 0.1; done' \"$0\""
        );
        let waited =
            wait_until(text, LONGEST_COMMAND, || Ok(self.node.run(&["sh", "-c", &wait, text], "")?.succeeded()));
        let said = self.node.read(LOG)?;
        waited.map(|()| said.clone()).map_err(|error| error.context(said))
    }
}
