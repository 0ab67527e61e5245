//! What nodes and sandboxes share: running commands as root, and files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{Output, Release};

/// A link named `kubeadm` that leads to kubewright. Plain `kubeadm` is the stock program.
pub const DROP_IN: &str = "/opt/drop-in/kubeadm";
pub(crate) const KUBEWRIGHT: &str = "/usr/local/bin/kubewright";
/// Seconds after which a command counts as hung. Stock kubeadm's own waits run to five minutes.
const COMMAND_LIMIT: &str = "600";

const DIAGNOSE: &str = r#"
    echo "--- kubelet"; journalctl --unit kubelet --lines 25 --output cat --no-pager | cut -c -400
    for log in /var/log/pods/*/*/*.log; do
        [ ! -f "$log" ] || { echo "--- $log"; tail -n 8 "$log" | cut -c -400; }
    done
    echo "--- pods"; kubectl get pods --all-namespaces --output wide --request-timeout 3s 2>&1 | tail -n 40"#;

/// Runs its arguments on the emulated node. One connection serves all commands, since a handshake is slow there.
const OVER_SSH: &str = r#"exec ssh -p 2222 -o HostKeyAlias=node1 -o BatchMode=yes -o ConnectTimeout=20 \
    -o ControlMaster=auto -o ControlPath=/run/ssh-control -o ControlPersist=yes 127.0.0.1 "${*@Q}""#;

/// A node or a sandbox. Its PATH holds `kubewright` and its release's `kubeadm`, `kubelet` and `kubectl`, and
/// `KUBECONFIG` names `admin.conf`.
#[derive(Debug)]
pub struct Machine {
    pub(crate) name: String,
    pub(crate) first_process: FirstProcess,
}

#[derive(Debug)]
pub(crate) enum FirstProcess {
    Id(String),
    /// A node's changes at each boot.
    IdInFile(PathBuf),
    /// That of the sandbox in which an emulator runs the machine.
    OfEmulator(String),
}

impl Machine {
    /// The host name, such as `node1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A command that runs `program` on this machine, for a caller that needs the process itself.
    pub fn command(&self, program: &str) -> Result<Command> {
        let id = match &self.first_process {
            FirstProcess::Id(id) | FirstProcess::OfEmulator(id) => id.clone(),
            FirstProcess::IdInFile(file) => {
                fs::read_to_string(file).with_context(|| format!("{} is off", self.name))?
            }
        };
        let mut command = Command::new("nsenter");
        command.args(["-t", id.trim(), "-m", "-u", "-i", "-n", "-p", "-r", "-w"]);
        if let FirstProcess::OfEmulator(_) = self.first_process {
            command.args(["/usr/bin/env", "-i", "/usr/bin/bash", "-c", OVER_SSH, "ssh"]);
        }
        command.args(["/usr/bin/env", "-i", "HOME=/root"]);
        command
            .args(["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "KUBECONFIG=/etc/kubernetes/admin.conf"]);
        command.arg(program);
        Ok(command)
    }

    /// Runs a program with exactly these words and this standard input. Its failure is not an error.
    pub fn run(&self, words: &[&str], input: impl AsRef<[u8]>) -> Result<Output> {
        let mut command = self.command("timeout")?;
        command.args(["--signal=KILL", COMMAND_LIMIT]).args(words);
        Output::capture(&mut command, &format!("{}: {}", self.name, words.join(" ")), input.as_ref())
    }

    /// Runs a Bash script, which stops at its first failing command. Its failure is not an error.
    pub fn try_sh(&self, script: &str) -> Result<Output> {
        let output = self.run(&["bash", "-ec", script], "")?;
        Ok(Output { command: format!("{}: {script}", self.name), ..output })
    }

    /// Runs a Bash script that must succeed, and returns its standard output.
    pub fn sh(&self, script: &str) -> Result<String> {
        self.try_sh(script)?.ok()
    }

    /// Starts a Bash script that runs until the machine stops, with its output in the machine's file `log`.
    pub fn spawn(&self, script: &str, log: &str) -> Result<()> {
        self.run(&["sh", "-c", r#"setsid -f bash -ec "$1" >"$2" 2>&1 </dev/null"#, "sh", script, log], "")?
            .ok()
            .map(drop)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.run(&["sh", "-c", r#"mkdir -p "${1%/*}/" && cat >"$1""#, "sh", path], content)?.ok().map(drop)
    }

    /// Copies a file of the host here, with its mode.
    pub fn put(&self, source: impl AsRef<Path>, path: &str) -> Result<()> {
        let source = source.as_ref();
        self.write(path, fs::read(source).with_context(|| format!("cannot read {}", source.display()))?)?;
        let mode = format!("{:o}", fs::metadata(source)?.permissions().mode() & 0o777);
        self.run(&["chmod", &mode, path], "")?.ok().map(drop)
    }

    /// Copies files and folders, named by absolute paths, to the same places on another machine.
    pub fn copy_to(&self, other: &Self, paths: &[&str]) -> Result<()> {
        let archive = self.command("tar")?.arg("-cP").args(paths).stderr(Stdio::inherit()).output()?;
        anyhow::ensure!(archive.status.success(), "cannot pack {paths:?} on {}", self.name);
        other.run(&["tar", "-xP"], archive.stdout)?.ok().map(drop)
    }

    /// Reads a text file.
    pub fn read(&self, path: &str) -> Result<String> {
        self.run(&["cat", path], "")?.ok()
    }

    /// Whether a path exists. One that cannot be looked at, or a machine that does not answer, is an error.
    pub fn exists(&self, path: &str) -> Result<bool> {
        let looked = self.run(&["stat", "--dereference", "--", path], "")?;
        let says = |reason| looked.stderr.starts_with("stat: ") && looked.stderr.trim_end().ends_with(reason);
        if says("No such file or directory") || says("Not a directory") { Ok(false) } else { looked.ok().map(|_| true) }
    }

    /// The paths of all files under a folder, sorted. A missing folder has none.
    pub fn files(&self, folder: &str) -> Result<Vec<String>> {
        if !self.exists(folder)? {
            return Ok(Vec::new());
        }
        let found = self.run(&["find", "-H", folder, "-ignore_readdir_race", "-type", "f"], "")?.ok()?;
        let mut paths: Vec<_> = found.lines().map(Into::into).collect();
        paths.sort();
        Ok(paths)
    }

    /// The ends of the kubelet's journal and of every container's log, and the list of pods.
    pub fn diagnostics(&self) -> String {
        let report = self.try_sh(DIAGNOSE).map_or_else(|error| format!("{error:#}\n"), |output| output.stdout);
        format!("===== {}\n{report}", self.name)
    }
}

/// Links a release's programs and the drop-in name into a machine's new disk, which the host sees at `root`.
pub(crate) fn link_programs(root: &Path, release: Release) -> Result<()> {
    for program in ["kubeadm", "kubelet", "kubectl"] {
        symlink(release.program(program), place(root, &format!("/usr/bin/{program}"))?)?;
    }
    Ok(symlink(KUBEWRIGHT, place(root, DROP_IN)?)?)
}

/// The host's path for a machine's `path`, with the folders above it made.
pub(crate) fn place(root: &Path, path: &str) -> Result<PathBuf> {
    let path = root.join(path.trim_start_matches('/'));
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    Ok(path)
}
