//! `SystemVerification`. It asks the running kernel, where kubeadm needs the kernel's build configuration on disk.

use kubewright_catalog::Minor;
use kubewright_host::{disk, system};

use super::{Kubelet, Preflight};

const CHECK: &str = "SystemVerification";
const OLDEST_KERNEL: (u32, u32) = (3, 10);
const OLDEST_ADVISED_KERNEL: (u32, u32) = (4, 19);
const NAMESPACES: [&str; 4] = ["ipc", "net", "pid", "uts"];
const V1_CONTROLLERS: &[&str] = &["cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"];
const V2_CONTROLLERS: &[&str] = &["cpu", "cpuset", "memory", "pids"];
const V2_LIST: &str = "/sys/fs/cgroup/cgroup.controllers";
const V1_IN_MAINTENANCE: Minor = Minor(31);
const V1_REFUSED: Minor = Minor(35);

impl Preflight<'_> {
    /// What any kubelet needs of the kernel.
    pub fn kernel(&mut self) -> &mut Self {
        let release = system::kernel_release();
        match kernel_version(&release) {
            Some(version) if version < OLDEST_KERNEL => self.error(CHECK, format!("kernel {release} is too old")),
            Some(version) if version < OLDEST_ADVISED_KERNEL => {
                self.warn(CHECK, &format!("kernel {release} is older than 4.19, which Kubernetes advises"));
            }
            _ => {}
        }
        for namespace in NAMESPACES.iter().filter(|name| !disk::exists(format!("/proc/self/ns/{name}"))) {
            self.error(CHECK, format!("the kernel has no {namespace} namespaces"));
        }
        let v2 = disk::read_text(V2_LIST).ok();
        let missing = match &v2 {
            Some(list) => missing(V2_CONTROLLERS, list.split_whitespace()),
            None => missing(V1_CONTROLLERS, enabled_v1(&disk::read_text("/proc/cgroups").unwrap_or_default())),
        };
        if !missing.is_empty() {
            self.error(CHECK, format!("missing required cgroups: {}", missing.join(" ")));
        }
        self
    }

    /// Whether this kubelet starts on the machine's version of cgroups.
    pub fn cgroup_version(&mut self, kubelet: &Kubelet) -> &mut Self {
        if disk::exists(V2_LIST) || kubelet.minor < V1_IN_MAINTENANCE {
            return self;
        }
        let way_out = "move the machine to cgroup v2, or set `failCgroupV1: false` in the KubeletConfiguration";
        if refuses_v1(kubelet) {
            let minor = kubelet.minor;
            self.error(
                CHECK,
                format!("this machine uses cgroup v1, on which the {minor} kubelet will not start: {way_out}"),
            );
        } else if kubelet.fails_on_cgroup_v1().is_none() {
            self.warn(
                CHECK,
                &format!("this machine uses cgroup v1, which the kubelet refuses from {V1_REFUSED}: {way_out}"),
            );
        } else {
            self.warn(CHECK, "this machine uses cgroup v1, which a later kubelet will drop");
        }
        self
    }
}

fn refuses_v1(kubelet: &Kubelet) -> bool {
    kubelet.fails_on_cgroup_v1().unwrap_or(kubelet.minor >= V1_REFUSED)
}

fn kernel_version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn enabled_v1(table: &str) -> impl Iterator<Item = &str> {
    table
        .lines()
        .filter(|row| row.split_whitespace().nth(3) == Some("1"))
        .filter_map(|row| row.split_whitespace().next())
}

fn missing<'a>(wanted: &[&'static str], present: impl Iterator<Item = &'a str>) -> Vec<&'static str> {
    let present: Vec<&str> = present.collect();
    wanted.iter().copied().filter(|name| !present.contains(name)).collect()
}

#[cfg(test)]
mod tests {
    use kubewright_config::Arg;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_kubelets_own_release_and_settings_decide_on_cgroup_v1() {
        for (minor, config, flag, refuses) in [
            (34, None, None, false),
            (35, None, None, true),
            (35, Some(false), None, false),
            (34, Some(true), None, true),
            (36, Some(true), Some("false"), false),
        ] {
            let flags = flag.map(|value| Arg::new("fail-cgroupv1", value)).into_iter().collect();
            let kubelet = Kubelet { minor: Minor(minor), config: json!({"failCgroupV1": config}), flags };
            assert_eq!(refuses_v1(&kubelet), refuses, "{kubelet:?}");
        }
    }

    #[test]
    fn a_controller_that_is_switched_off_is_missing() {
        let table = "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpu\t2\t9\t1\nmemory\t0\t1\t0\n";
        assert_eq!(missing(&["cpu", "memory", "pids"], enabled_v1(table)), ["memory", "pids"]);
    }

    #[test]
    fn a_vendors_suffix_is_passed_over() {
        assert_eq!(kernel_version("4.18.0-553.el8_10.x86_64"), Some((4, 18)));
    }
}
