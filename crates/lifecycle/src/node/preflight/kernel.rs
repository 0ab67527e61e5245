//! `SystemVerification`. It asks the running kernel, where kubeadm needs the kernel's build configuration on disk.

use kubewright_catalog::Minor;
use kubewright_host::{disk, system};

use super::Preflight;

const CHECK: &str = "SystemVerification";
const OLDEST_KERNEL: (u32, u32) = (3, 10);
const OLDEST_ADVISED_KERNEL: (u32, u32) = (4, 19);
const NAMESPACES: [&str; 4] = ["ipc", "net", "pid", "uts"];
const V1_CONTROLLERS: &[&str] = &["cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"];
const V2_CONTROLLERS: &[&str] = &["cpu", "cpuset", "memory", "pids"];
const V1_IN_MAINTENANCE: Minor = Minor(31);
const V1_REFUSED: Minor = Minor(35);

impl Preflight<'_> {
    pub(super) fn kernel(&mut self, minor: Minor) {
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
        let v2 = disk::read_text("/sys/fs/cgroup/cgroup.controllers").ok();
        let missing = match &v2 {
            Some(list) => missing(V2_CONTROLLERS, list.split_whitespace()),
            None => missing(V1_CONTROLLERS, enabled_v1(&disk::read_text("/proc/cgroups").unwrap_or_default())),
        };
        if !missing.is_empty() {
            self.error(CHECK, format!("missing required cgroups: {}", missing.join(" ")));
        }
        if v2.is_none() && minor >= V1_REFUSED {
            let advice = "move to cgroup v2, or set `failCgroupV1: false` for the kubelet and ignore this check";
            self.error(CHECK, format!("from {V1_REFUSED} the kubelet refuses cgroup v1: {advice}"));
        } else if v2.is_none() && minor >= V1_IN_MAINTENANCE {
            self.warn(CHECK, &format!("this machine uses cgroup v1, which the kubelet refuses from {V1_REFUSED}"));
        }
    }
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
    use super::*;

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
