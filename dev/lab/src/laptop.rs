//! An operator's machine: a node that belongs to no cluster, on which an ordinary user keeps a cluster's folder.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{Config, Node, Output, Release, SSH_USER, wait_until};

const FOLDER: &str = "/home/ops/cluster";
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
        self.try_sh(&format!("kubewright {words} --config cluster.yaml"))
    }

    /// Runs `apply` to its end, however long that takes, and gives all that it said.
    pub fn apply(&self) -> Result<String> {
        let said = self.start_apply().and_then(|()| self.await_text("\nexit "))?;
        ensure!(said.ends_with("exit 0\n"), "{said}");
        Ok(said)
    }

    /// Runs `apply` until it has said `text`, sends it the signal, and gives all that it said.
    pub fn signal_apply(&self, signal: &str, text: &str) -> Result<String> {
        let said = self.start_apply().and_then(|()| self.await_text(text))?;
        ensure!(!said.contains("\nexit "), "it ended before the signal: {said}");
        self.sh(&format!("kill -{signal} $(cat /tmp/apply.pid)"))?;
        self.await_text("\nexit ")
    }

    fn start_apply(&self) -> Result<()> {
        let apply = Self::as_user("echo $$ >/tmp/apply.pid; exec kubewright apply --config cluster.yaml --yes");
        self.node.sh(&format!(": >{LOG}"))?;
        self.node.spawn(&format!("({apply}) && echo exit 0 || echo exit $?"), LOG)
    }

    fn await_text(&self, text: &str) -> Result<String> {
        let has_come = |said: String| said.contains(text) || said.contains("\nexit ");
        let waited = wait_until(text, LONGEST_COMMAND, || self.node.read(LOG).map(has_come));
        let said = self.node.read(LOG)?;
        waited.map(|()| said.clone()).map_err(|error| error.context(said))
    }
}
