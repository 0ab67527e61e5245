//! What every node needs.

use std::net::ToSocketAddrs;
use std::ops::RangeInclusive;
use std::sync::mpsc;
use std::time::Duration;

use kubewright_catalog::Version;
use kubewright_config::NodeRegistration;
use kubewright_host::cri::Runtime;
use kubewright_host::{system, systemd};
use kubewright_model::kubelet::KUBELET_SKEW;

use super::Preflight;
use crate::input::ask_kubelet;
use crate::node::kubelet::UNIT;

const KUBELET_PORT: u16 = 10250;
/// The result is only a warning, so a resolver that does not answer is not waited for.
const LOOKUP_LIMIT: Duration = Duration::from_secs(1);

/// The programs that a kubelet runs, the releases at which it does, and whether it fails without them.
const PROGRAMS: &[(&str, RangeInclusive<u16>, bool)] = &[
    ("conntrack", 0..=31, true),
    ("ip", 0..=32, true),
    ("iptables", 0..=32, true),
    ("nsenter", 0..=32, true),
    ("mount", 0..=u16::MAX, true),
    ("losetup", 33..=u16::MAX, true),
    ("cp", 33..=u16::MAX, true),
    ("ethtool", 0..=32, false),
    ("tc", 0..=32, false),
    ("touch", 0..=32, false),
];

impl Preflight<'_> {
    /// The checks of any node. `version` is the cluster's; before discovery it is unknown, and the kubelet's serves.
    pub fn machine(&mut self, node: &NodeRegistration, version: Option<&Version>) -> &mut Self {
        let kubelet = ask_kubelet();
        self.runtime(&node.cri_socket);
        if system::swap_is_on() {
            self.warn("Swap", "swap is on, so the kubelet will not start unless its config has `failSwapOn: false`");
        }
        if let Some(version) = version.or(kubelet.ok()) {
            self.programs(version.minor);
        }
        self.kernel();
        self.hostname(&node.name);
        match (kubelet, version) {
            (Err(why), _) => self.error("KubeletVersion", format!("couldn't get kubelet version: {why}")),
            (Ok(kubelet), Some(version)) => drop(self.kubelet_skew(kubelet, version)),
            (Ok(_), None) => {}
        }
        self.kubelet_service();
        self.port_free(KUBELET_PORT)
    }

    /// The kubelet may not be newer than the control plane, nor too far behind it.
    pub fn kubelet_skew(&mut self, kubelet: &Version, control_plane: &Version) -> &mut Self {
        if !(control_plane.minor.saturating_sub(KUBELET_SKEW)..=control_plane.minor).contains(&kubelet.minor) {
            let rule = format!("it must be of that release or at most {KUBELET_SKEW} behind");
            self.error(
                "KubeletVersion",
                format!("the kubelet is {kubelet} and the control plane {control_plane}: {rule}"),
            );
        }
        self
    }

    /// The kernel must forward packets of this family.
    pub fn forwarding(&mut self, ipv6: bool) -> &mut Self {
        let setting = if ipv6 { "net/ipv6/conf/default/forwarding" } else { "net/ipv4/ip_forward" };
        if system::sysctl(setting).as_deref().map(str::trim) != Some("1") {
            let path = format!("/proc/sys/{setting}");
            self.error(&super::name_for_path("FileContent", &path), format!("{path} contents are not set to 1"));
        }
        self
    }

    fn runtime(&mut self, socket: &str) {
        let status = Runtime::new(socket).and_then(|runtime| runtime.status());
        if let Some(reason) = status.map_or_else(|error| Some(error.to_string()), |status| status.not_ready) {
            self.error("CRI", format!("container runtime is not running: {reason}"));
        }
    }

    fn programs(&mut self, minor: u16) {
        let needed = PROGRAMS.iter().filter(|(_, releases, _)| releases.contains(&minor));
        for (name, _, is_vital) in needed.filter(|(name, ..)| system::find_program(name).is_none()) {
            let (check, message) = (format!("FileExisting-{name}"), format!("{name} not found in system path"));
            if *is_vital { self.error(&check, message) } else { self.warn(&check, &message) }
        }
    }

    fn hostname(&self, name: &str) {
        let (sender, answer) = mpsc::channel();
        let owned = name.to_owned();
        std::thread::spawn(move || sender.send((owned.as_str(), 0).to_socket_addrs().is_ok()));
        if answer.recv_timeout(LOOKUP_LIMIT) != Ok(true) {
            self.warn("Hostname", &format!("hostname \"{name}\" could not be reached"));
        }
    }

    fn kubelet_service(&self) {
        let problem = match systemd::is_present().then(|| systemd::unit(UNIT)) {
            None => "systemd does not run this machine, so the kubelet is yours to start",
            Some(Ok(unit)) if !unit.exists => "kubelet service does not exist",
            Some(Ok(unit)) if !unit.enabled => "kubelet service is not enabled: `systemctl enable kubelet.service`",
            Some(_) => return,
        };
        self.warn("Service-Kubelet", problem);
    }
}
