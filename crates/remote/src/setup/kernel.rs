//! The modules and sysctls of a node, now and after each boot.

use std::time::Duration;

use kubewright_host::{disk, system};
use kubewright_model::{Context, Reporter, Result};

use super::Needs;

const MODULES_FILE: &str = "/etc/modules-load.d/kubewright.conf";
const SYSCTLS_FILE: &str = "/etc/sysctl.d/90-kubewright.conf";
/// Each with what shows that the kernel has it, built in or loaded.
const MODULES: [(&str, &str); 2] = [("overlay", "/sys/module/overlay"), ("br_netfilter", "/proc/sys/net/bridge")];

fn sysctls(needs: &Needs) -> Vec<&'static str> {
    let ipv6 =
        ["net/ipv6/conf/all/forwarding", "net/ipv6/conf/default/forwarding", "net/bridge/bridge-nf-call-ip6tables"];
    ["net/ipv4/ip_forward", "net/bridge/bridge-nf-call-iptables"]
        .into_iter()
        .chain(ipv6.into_iter().filter(|_| needs.has_ipv6))
        .collect()
}

pub(super) fn lacks(needs: &Needs) -> Vec<String> {
    let modules =
        (!disk::exists(MODULES_FILE)).then(|| format!("load {} at each boot", MODULES.map(|it| it.0).join(" and ")));
    let names = sysctls(needs).join(", ").replace('/', ".");
    modules.into_iter().chain((!disk::exists(SYSCTLS_FILE)).then(|| format!("set {names} to 1"))).collect()
}

/// A module that cannot be loaded is no fault: only some Pod networks need `br_netfilter`.
pub(super) fn prepare(needs: &Needs, reporter: &dyn Reporter) -> Result<()> {
    let mut modules = String::new();
    for (module, sign) in MODULES {
        let load =
            || system::run("modprobe", &[module], Duration::from_secs(30)).and_then(system::Output::checked).is_ok();
        if disk::exists(sign) || load() {
            modules += &format!("{module}\n");
        } else {
            reporter.detail(&format!("this kernel has no module {module}"));
        }
    }
    let mut settings = String::new();
    for (name, value) in sysctls(needs).into_iter().filter_map(|name| Some((name, system::sysctl(name)?))) {
        if value != "1" {
            std::fs::write(format!("/proc/sys/{name}"), "1").context(format!("cannot set {name}"))?;
        }
        settings += &format!("{} = 1\n", name.replace('/', "."));
    }
    let mut files =
        [(MODULES_FILE, modules), (SYSCTLS_FILE, settings)].into_iter().filter(|(path, _)| !disk::exists(path));
    Ok(files.try_for_each(|(path, text)| disk::write(path, text, 0o644))?)
}
