//! Where and how the kubelet asks a static Pod whether it is well.

use kubewright_catalog::Component;
use kubewright_config::net::split_host_port;
use kubewright_config::{ApiVersion, Arg, Timeouts};
use serde_json::{Value, json};

use super::etcd::METRICS_PORT;
use crate::{Quirk, Renderer};

const PORT_NAME: &str = "probe-port";
const PERIOD_SECONDS: u64 = 10;

/// A component's health endpoints, before patches.
struct Probe {
    https: bool,
    /// Empty when the component listens everywhere; the kubelet then uses the node's address.
    host: String,
    port: i32,
    liveness: &'static str,
    readiness: Option<&'static str>,
    startup: &'static str,
}

impl Renderer<'_> {
    /// Where the kubelet probes a static Pod. As in kubeadm, it does not follow `--secure-port`.
    fn probe(&self, component: Component) -> Probe {
        let bound = Arg::last_value(self.user_flags(component), "bind-address").unwrap_or("127.0.0.1");
        let (host, port) = match component {
            Component::Etcd => return self.etcd_probe(),
            Component::ApiServer => (self.node.endpoint.advertise_address.as_str(), self.node.endpoint.bind_port),
            Component::ControllerManager => (bound, 10257),
            _ => (bound, 10259),
        };
        let has_livez =
            component == Component::ApiServer || component == Component::Scheduler && self.has(Quirk::SchedulerLivez);
        let liveness = if has_livez { "/livez" } else { "/healthz" };
        let host = if matches!(host, "0.0.0.0" | "::") { "" } else { host }.to_owned();
        Probe { https: true, host, port, liveness, readiness: has_livez.then_some("/readyz"), startup: liveness }
    }

    fn etcd_probe(&self) -> Probe {
        let urls = Arg::last_value(self.user_flags(Component::Etcd), "listen-metrics-urls").unwrap_or_default();
        let (scheme, rest) = urls.split(',').next().and_then(|url| url.split_once("://")).unwrap_or_default();
        let authority = rest.split('/').next().unwrap_or_default();
        let (host, port) = split_host_port(authority).unwrap_or((authority.trim_matches(['[', ']']), ""));
        let (liveness, readiness, startup) = if self.has(Quirk::EtcdLivez) {
            ("/livez", Some("/readyz"), "/readyz")
        } else {
            ("/health?exclude=NOSPACE&serializable=true", None, "/health?serializable=false")
        };
        Probe {
            https: scheme == "https",
            host: if host.is_empty() { self.loopback() } else { host }.to_owned(),
            port: port.parse().unwrap_or(METRICS_PORT).into(),
            liveness,
            readiness,
            startup,
        }
    }

    pub(super) fn add_probes(&self, component: Component, container: &mut Value) {
        let probe = self.probe(component);
        let mut target = json!({"port": probe.port, "scheme": if probe.https { "HTTPS" } else { "HTTP" }});
        if !probe.host.is_empty() {
            target["host"] = json!(probe.host);
        }
        if self.has(Quirk::NamedProbePorts) {
            target["port"] = json!(PORT_NAME);
            container["ports"] = json!([{"containerPort": probe.port, "name": PORT_NAME, "protocol": "TCP"}]);
        }
        let check = |path: &str, delay: u64, period: u64, failures: u64| {
            let mut check = json!({"httpGet": target, "periodSeconds": period, "timeoutSeconds": 15});
            check["httpGet"]["path"] = json!(path);
            for (name, number) in [("initialDelaySeconds", delay), ("failureThreshold", failures)] {
                if number > 0 {
                    check[name] = json!(number);
                }
            }
            check
        };
        let is_ignored = self.cluster.api < ApiVersion::V1Beta4 && self.has(Quirk::IgnoresOldTimeout);
        let default = Timeouts::default().control_plane_component_health_check;
        let attempts =
            if is_ignored { default } else { self.node.startup_timeout }.to_std().as_secs().div_ceil(PERIOD_SECONDS);
        container["livenessProbe"] = check(probe.liveness, 10, PERIOD_SECONDS, 8);
        container["startupProbe"] = check(probe.startup, 10, PERIOD_SECONDS, attempts);
        if let Some(path) = probe.readiness {
            container["readinessProbe"] = check(path, 0, 1, 3);
        }
    }
}
