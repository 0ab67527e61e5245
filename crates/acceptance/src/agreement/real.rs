//! Runs a real component on the command line that the real kubeadm gives it.

use anyhow::{Context, Result, bail, ensure};
use kubewright_catalog::Component;
use kubewright_lab::{Machine, Output, Release};

use super::setting::{FILE, FILES};
use super::{Depth, Setting};
use crate::{CONFIG, Tool, static_pod_command};

/// Exits 0 when the program prints a line that matches `$1`, 1 if it ends first, and 2 if it falls silent.
/// With `KEEP` set, a program that got there runs on.
const UNTIL: &str = r#"
marker=$1; shift
exec 3< <(exec "$@" 2>&1)
pid=$!
while IFS= read -r -t 120 line <&3 || { (($? > 128)) && kill -KILL $pid && exit 2; exit 1; }; do
    echo "$line"
    [[ $line =~ $marker ]] && break
done
if [ -n "$KEEP" ]; then cat <&3 >/dev/null 2>&1 & else kill -KILL $pid; cat <&3 >/dev/null; fi
exit 0"#;

const WEBHOOK: &str = "clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]
contexts: [{name: a, context: {cluster: a}}]
current-context: a
";

/// Without a runtime the kubelet and kube-proxy run unprivileged, and have passed when they miss this kubeconfig.
const NO_KUBECONFIG: &str = "/nonexistent";
const UNPRIVILEGED: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

/// What a component made of a setting.
#[derive(Debug)]
pub(super) enum Verdict {
    Accepted,
    /// With its last words.
    Refused(String),
}

/// One release's components on one machine.
pub(super) struct Components<'a> {
    machine: &'a Machine,
    release: Release,
    standing: Vec<Component>,
}

impl<'a> Components<'a> {
    pub(super) fn prepare(machine: &'a Machine, release: Release) -> Result<Self> {
        Setting::new(Component::Kubeadm, Depth::Start).write(machine, release)?;
        machine.write(&format!("{FILES}/webhook.conf"), WEBHOOK)?;
        Tool::Stock.phases(machine, &["certs all", "kubeconfig all"])?;
        machine.sh(&format!("cp {CONFIG} {CONFIG}.plain"))?;
        Ok(Self { machine, release, standing: Vec::new() })
    }

    /// Judges the setting that was last written to the machine.
    pub(super) fn try_out(&mut self, setting: &Setting) -> Result<Verdict> {
        let needs: &[_] = match (setting.component, setting.depth) {
            (Component::ApiServer, Depth::Start) => &[Component::Etcd],
            (Component::ControllerManager | Component::Scheduler, Depth::Start) => {
                &[Component::Etcd, Component::ApiServer]
            }
            _ => &[],
        };
        needs.iter().try_for_each(|component| self.keep_running(*component))?;
        let output = self.run(setting.component, setting.depth, CONFIG, "")?;
        match output.code {
            0 => Ok(Verdict::Accepted),
            2 => bail!("{setting} neither started nor ended: {output}"),
            _ => Ok(Verdict::Refused(complaint(&output))),
        }
    }

    fn keep_running(&mut self, component: Component) -> Result<()> {
        if !self.standing.contains(&component) {
            let output = self.run(component, Depth::Start, &format!("{CONFIG}.plain"), "1")?;
            ensure!(output.succeeded(), "{component} does not start with kubeadm's own flags: {output}");
            self.standing.push(component);
        }
        Ok(())
    }

    fn run(&self, component: Component, depth: Depth, config: &str, keep: &str) -> Result<Output> {
        let (phase, marker) = match component {
            Component::ApiServer => ("control-plane apiserver", "Serving securely on"),
            Component::ControllerManager => ("control-plane controller-manager", "ttempting to acquire leader lease"),
            Component::Scheduler => ("control-plane scheduler", "ttempting to acquire leader lease"),
            Component::Etcd => ("etcd local", "ready to serve client requests"),
            Component::Kubelet if depth == Depth::Runtime => ("kubelet-start", "Started kubelet"),
            Component::Kubelet => ("kubelet-start", "(stat|open) /nonexistent"),
            Component::KubeProxy | Component::Kubeadm => ("", "(stat|open) /nonexistent"),
        };
        if !phase.is_empty() {
            let mut rendered = self.machine.try_sh(&format!("kubeadm init phase {phase} --config {config}"))?;
            if !rendered.succeeded() {
                rendered.code = 1;
                return Ok(rendered);
            }
        }
        let mut command = self.command(component, depth)?;
        let command = if depth == Depth::Parsing {
            command.push("--help".into());
            command
        } else {
            let until = ["env", &format!("KEEP={keep}"), "GOGC=400", "bash", "-c", UNTIL, "until", marker];
            until.map(str::to_owned).into_iter().chain(command).collect()
        };
        let mut output = self.machine.run(&Vec::from_iter(command.iter().map(String::as_str)), "")?;
        if depth == Depth::Parsing {
            output.code = output.code.min(1);
        }
        Ok(output)
    }

    fn command(&self, component: Component, depth: Depth) -> Result<Vec<String>> {
        let program = self.release.program(component.name());
        let line = match component {
            Component::Kubelet => {
                let flags = self.machine.sh(
                    "chmod 755 /var/lib/kubelet; . /var/lib/kubelet/kubeadm-flags.env; echo \"$KUBELET_KUBEADM_ARGS\"",
                )?;
                let common = format!("{program} --config=/var/lib/kubelet/config.yaml {flags}");
                match depth {
                    Depth::Runtime => {
                        // A kubelet refuses the checkpoints of one that had other policies.
                        self.machine.sh("rm -f /var/lib/kubelet/*_state")?;
                        format!("{common} --kubeconfig=/etc/kubernetes/kubelet.conf")
                    }
                    _ => format!(
                        "{UNPRIVILEGED} {common} --kubeconfig={NO_KUBECONFIG} --root-dir=/tmp/kubelet --cert-dir=/tmp/pki"
                    ),
                }
            }
            Component::KubeProxy => {
                let connection = format!("{{clientConnection: {{kubeconfig: {NO_KUBECONFIG}}}, ");
                self.machine.write("/tmp/proxy.yaml", self.machine.read(FILE)?.replacen('{', &connection, 1))?;
                format!("{UNPRIVILEGED} {program} --config=/tmp/proxy.yaml")
            }
            _ => return self.control_plane_command(component),
        };
        Ok(line.split_whitespace().map(str::to_owned).collect())
    }

    fn control_plane_command(&self, component: Component) -> Result<Vec<String>> {
        let mut command = static_pod_command(self.machine, component.name())?;
        if component == Component::Etcd {
            self.machine.sh("rm -rf /var/lib/etcd/member")?;
            // These are for etcd 3.6.
            let is_newer = |word: &String| word.starts_with("--watch-progress") || word.contains("InitialCorruptCheck");
            command.retain(|word| super::facts(self.release).images().etcd < "3.6" || !is_newer(word));
        } else {
            *command.first_mut().context("the Pod has no command")? = self.release.program(component.name());
        }
        Ok(command)
    }
}

/// The line that most likely gives the reason.
fn complaint(output: &Output) -> String {
    let lines = || output.stdout.lines().chain(output.stderr.lines()).filter(|line| !line.trim().is_empty());
    let is_fatal = |line: &&str| ["Error", "error", "panic", "invalid", "F0", "F1"].iter().any(|s| line.starts_with(s));
    let line = lines().find(is_fatal).or_else(|| lines().next_back()).unwrap_or("nothing");
    line.replace('\t', " ").chars().take(400).collect()
}
