//! Runs a real component on the command line that the real kubeadm gives it.

use anyhow::{Context, Result, ensure};
use kubewright_catalog::Component;
use kubewright_lab::{Machine, Output, Release};

use super::setting::{FILE, FILES};
use super::{Depth, Dialect, Setting, Verdict};
use crate::{CONFIG, Tool, static_pod_command};

/// A component is tried before the standing one of its kind takes its ports.
pub(super) const ORDER: [Component; 7] = [
    Component::Kubeadm,
    Component::KubeProxy,
    Component::Kubelet,
    Component::Etcd,
    Component::ApiServer,
    Component::Scheduler,
    Component::ControllerManager,
];

/// Exits 0 when the program prints a line that matches `$1`, 1 if it ends first, and 2 if it does neither.
/// With `KEEP` set, a program that got there runs on.
const UNTIL: &str = r#"
marker=$1; shift
cd /lab-files
unset KUBECONFIG
exec 3< <(ulimit -d 4000000; exec "$@" 2>&1)
pid=$!
timeout 60 sed -E "\#$marker#q9" <&3
case $? in
    9) code=0 ;;
    0) exit 1 ;;
    *) code=2 ;;
esac
if [ -n "$KEEP" ]; then echo $pid >>/run/standing; cat <&3 >/dev/null 2>&1 & else kill -KILL $pid; cat <&3 >/dev/null; fi
exit $code"#;

/// Makes the files that settings name. Names resolve on loopback alone, so that an unknown one fails at once.
const MAKE_FILES: &str = r#"
echo nameserver 127.0.0.1 >/etc/resolv.conf
cd /lab-originals
mkdir -p folder
for pair in pki/ca.crt=ca.pem pki/ca.key=ca-key.pem pki/apiserver.crt=cert.pem pki/apiserver.key=key.pem scheduler.conf=scheduler.conf; do
    cp "/etc/kubernetes/${pair%=*}" "${pair#*=}"
done
: >empty
echo some words >text
echo secret,alice,1 >tokens.csv
echo '{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": {"user": "a"}}' >abac.jsonl
install /bin/true folder/plugin
cat >webhook.conf <<END
clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1'}}]
contexts: [{name: a, context: {cluster: a}}]
current-context: a
END
chmod -R a+rwX . /etc/kubernetes"#;

/// Gives an unprivileged kubelet a runtime, folders of its own, and a read-only view of the cgroups.
const START_RUNTIME: &str = r#"
if [ "$(wc -l </proc/self/cgroup)" = 1 ]; then
    mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup
else
    mount -t tmpfs tmpfs /sys/fs/cgroup
    grep -v '::\|name=' /proc/self/cgroup | while IFS=: read -r _ controllers _; do
        mkdir "/sys/fs/cgroup/$controllers"
        mount -t cgroup -o "ro,$controllers" cgroup "/sys/fs/cgroup/$controllers"
    done
fi
mkdir -p /var/lib/containerd /var/lib/kubelet /var/log/pods /var/log/containers /etc/kubernetes/manifests
mount -t tmpfs tmpfs /var/lib/containerd
mount -t tmpfs tmpfs /var/lib/kubelet
containerd --log-level error >/dev/null 2>&1 &
echo $! >>/run/standing
until ctr version >/dev/null 2>&1; do kill -0 $!; sleep 0.2; done
chmod a+rwX / /run/containerd /run/containerd/containerd.sock /var/log /var/log/pods /var/log/containers"#;

/// Without a runtime the kubelet, like kube-proxy, has passed when it misses this kubeconfig.
const NO_KUBECONFIG: &str = "/nonexistent";
const MISSES_KUBECONFIG: &str = "(stat|open) (/nonexistent|/var/lib/kube-proxy/kubeconfig.conf)";
const UNPRIVILEGED: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
/// The informers that these wait for are started once every controller is made.
const CONTROLLERS_RUN: &str = "Caches are synced.*(namespace|job|deployment|endpoint|service account|disruption|TTL)\"";

/// One release's components in one sandbox.
pub(super) struct Components<'a> {
    machine: &'a Machine,
    release: Release,
    standing: Vec<Component>,
    has_runtime: bool,
    /// How many controller managers have run. Each takes a lease of its own, so as not to wait for the last one's.
    leases: usize,
}

impl<'a> Components<'a> {
    pub(super) fn prepare(machine: &'a Machine, release: Release) -> Result<Self> {
        if !machine.exists(&format!("{CONFIG}.plain"))? {
            Setting::new(Component::Kubeadm, Depth::Start).write(machine, release, Dialect::Newest)?;
            Tool::Stock.phases(machine, &["certs all", "kubeconfig all"])?;
            machine.sh(&format!("cp {CONFIG} {CONFIG}.plain; {MAKE_FILES}"))?;
        }
        Ok(Self { machine, release, standing: Vec::new(), has_runtime: false, leases: 0 })
    }

    pub(super) fn try_out(&mut self, setting: &Setting) -> Result<Verdict> {
        let (component, depth) = (setting.component, setting.depth);
        let needs: &[_] = match component {
            _ if depth == Depth::Parsing => &[],
            Component::ApiServer => &[Component::Etcd],
            Component::ControllerManager | Component::Scheduler => &[Component::Etcd, Component::ApiServer],
            _ => &[],
        };
        setting.write(self.machine, self.release, Dialect::Newest)?;
        needs.iter().try_for_each(|component| self.keep_running(*component))?;
        if (component, depth) == (Component::Kubelet, Depth::Runtime) && !self.has_runtime {
            self.machine.sh(START_RUNTIME)?;
            self.has_runtime = true;
        }
        let output = match component {
            Component::Kubeadm => self.run_kubeadm(setting)?,
            _ => self.run(component, depth, CONFIG, "")?,
        };
        let reason = complaint(&output);
        Ok(match output.code {
            0 => Verdict::Accepted,
            1 if !reason.contains("permission denied") && !reason.contains("not permitted") => Verdict::Refused(reason),
            _ => Verdict::Undecided(reason),
        })
    }

    /// Ends the programs that stand by, and takes away what the trials left for `check` to find.
    pub(super) fn stop(self) -> Result<()> {
        let script = "[ ! -e /run/standing ] || xargs kill -KILL </run/standing; rm -f /run/standing; sleep 0.2
            umount -qRl /sys/fs/cgroup /var/lib/containerd /var/lib/kubelet || true
            rm -rf /etc/kubernetes/manifests/* /var/lib/etcd";
        self.machine.sh(script).map(drop)
    }

    fn keep_running(&mut self, component: Component) -> Result<()> {
        if !self.standing.contains(&component) {
            let output = self.run(component, Depth::Start, &format!("{CONFIG}.plain"), "1")?;
            ensure!(output.succeeded(), "{component} does not start with kubeadm's own flags: {output}");
            self.standing.push(component);
        }
        Ok(())
    }

    fn run_kubeadm(&self, setting: &Setting) -> Result<Output> {
        let mut script = format!("kubeadm config validate --config {CONFIG}");
        if !setting.beside.is_null() {
            // What preflight finds is about the sandbox. The config skips it, unless that is what was changed.
            let ignore = if setting.yaml.contains("ignorePreflight") { "" } else { "--ignore-preflight-errors=all" };
            let init = format!("kubeadm init --dry-run {ignore} --config {CONFIG} >/dev/null");
            script += &format!("; unshare -m sh -ec 'mount -t tmpfs tmpfs /etc/kubernetes; cd {FILES}; {init}'");
        } else if setting.yaml.contains("UpgradeConfiguration") {
            // It is validated only by an upgrade, which then misses the cluster.
            script += &format!(
                "; ! kubeadm upgrade node --dry-run --config {CONFIG} 2>&1 | grep -E 'Invalid value|^error: json'"
            );
        }
        self.machine.try_sh(&script).map(failed_or_not)
    }

    fn run(&mut self, component: Component, depth: Depth, config: &str, keep: &str) -> Result<Output> {
        const ASKS_FOR_LEASE: &str = "ttempting to acquire leader lease";
        let goes_on = depth == Depth::Runtime;
        let (phase, marker) = match component {
            Component::ApiServer => ("control-plane apiserver", "Serving securely on"),
            Component::ControllerManager if goes_on => ("control-plane controller-manager", CONTROLLERS_RUN),
            Component::ControllerManager => ("control-plane controller-manager", ASKS_FOR_LEASE),
            Component::Scheduler => ("control-plane scheduler", ASKS_FOR_LEASE),
            Component::Etcd => ("etcd local", "serving client (requests|traffic)"),
            Component::Kubelet if goes_on => ("kubelet-start", "Started kubelet"),
            Component::Kubelet => ("kubelet-start", MISSES_KUBECONFIG),
            Component::KubeProxy if goes_on => ("addon kube-proxy --print-manifest", MISSES_KUBECONFIG),
            Component::KubeProxy | Component::Kubeadm => ("", MISSES_KUBECONFIG),
        };
        let mut printed = String::new();
        if !phase.is_empty() {
            let rendered = self.machine.try_sh(&format!("kubeadm init phase {phase} --config {config}"))?;
            if !rendered.succeeded() {
                return Ok(failed_or_not(rendered));
            }
            printed = rendered.stdout;
        }
        let mut command = match component {
            Component::Kubelet => self.kubelet_command(depth)?,
            Component::KubeProxy => self.proxy_command(&printed)?,
            _ => self.control_plane_command(component)?,
        };
        if depth == Depth::Parsing {
            command.push("--help".into());
        } else {
            let until = ["env", &format!("KEEP={keep}"), "GOGC=400", "bash", "-c", UNTIL, "until", marker];
            command.splice(..0, until.map(str::to_owned));
        }
        let output = self.machine.run(&Vec::from_iter(command.iter().map(String::as_str)), "")?;
        Ok(if depth == Depth::Parsing { failed_or_not(output) } else { output })
    }

    fn kubelet_command(&self, depth: Depth) -> Result<Vec<String>> {
        // A kubelet refuses the checkpoints of one that had other policies. The flags are split as systemd splits them.
        let flags = self.machine.sh("cd /var/lib/kubelet; rm -f ./*_state; chmod 777 .
            sed 's/^[^\"]*\"//; s/\"$//' kubeadm-flags.env")?;
        let kubeconfig = match depth {
            Depth::Runtime => "/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/lab-files/scheduler.conf",
            _ => NO_KUBECONFIG,
        };
        let program = self.release.program("kubelet");
        Ok(words(&format!(
            "{UNPRIVILEGED} {program} --config=/var/lib/kubelet/config.yaml --kubeconfig={kubeconfig} {flags}"
        )))
    }

    /// Its config is the one in the `manifest` that kubeadm printed, if it did, or else the user's own document.
    fn proxy_command(&self, manifest: &str) -> Result<Vec<String>> {
        let config = match manifest.split("\n---").find(|document| document.contains("config.conf: |")) {
            Some(map) => crate::yaml(map)?["data"]["config.conf"].as_str().unwrap_or_default().to_owned(),
            None => {
                let connection = format!("{{clientConnection: {{kubeconfig: {NO_KUBECONFIG}}}, ");
                self.machine.read(FILE)?.replacen('{', &connection, 1)
            }
        };
        self.machine.write("/tmp/proxy.yaml", config)?;
        let program = self.release.program("kube-proxy");
        Ok(words(&format!("{UNPRIVILEGED} {program} --config=/tmp/proxy.yaml --hostname-override=node1")))
    }

    fn control_plane_command(&mut self, component: Component) -> Result<Vec<String>> {
        let mut command = static_pod_command(self.machine, component.name())?;
        if component == Component::Etcd {
            self.machine.sh("rm -rf /var/lib/etcd/member")?;
            // These are for etcd 3.6.
            let is_newer = |word: &String| word.starts_with("--watch-progress") || word.contains("InitialCorruptCheck");
            command.retain(|word| super::facts(self.release).images().etcd < "3.6" || !is_newer(word));
        } else {
            *command.first_mut().context("the Pod has no command")? = self.release.program(component.name());
        }
        if component == Component::ControllerManager {
            self.leases += 1;
            command.insert(1, format!("--leader-elect-resource-name=trial-{}", self.leases));
        }
        Ok(command)
    }
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

fn failed_or_not(output: Output) -> Output {
    Output { code: i32::from(!output.succeeded()), ..output }
}

/// The line that most likely gives the reason.
fn complaint(output: &Output) -> String {
    const FATAL: [&str; 7] = ["Error", "error", "panic", "invalid", "fatal", "F0", "F1"];
    let says_little = |line: &&str| line.trim().is_empty() || line.starts_with("To see the stack trace");
    let lines = || output.stdout.lines().chain(output.stderr.lines()).filter(|line| !says_little(line));
    let is_fatal = |line: &&str| FATAL.iter().any(|start| line.starts_with(start)) || line.contains("command failed");
    let line = lines().find(is_fatal).or_else(|| lines().next_back()).unwrap_or("nothing");
    line.replace(['\t', '\r'], " ").chars().take(500).collect()
}
