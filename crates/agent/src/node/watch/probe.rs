//! A component's own health endpoint.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::net::{join_host_port, parse_ip};
use kubewright_host::http::Client;
use kubewright_model::{Context, Result};
use serde_json::Value;

const REPLY_LIMIT: Duration = Duration::from_secs(2);
const KUBELET_HEALTH_PORT: u64 = 10248;

/// What a starting API server still does for a second or two after it has begun to serve.
#[derive(Debug, Clone, Copy)]
pub enum Hook {
    /// Without them the kubelet cannot make mirror Pods.
    PriorityClasses,
    DefaultRoles,
}

/// Asks one component of this node whether it is healthy.
pub struct Probe {
    pub component: Component,
    url: String,
    client: Client,
}

impl Probe {
    /// A controller may still fail just after it has started.
    pub const CONTROLLERS_SETTLE: Duration = Duration::from_secs(1);

    /// The probe by which the kubelet decides that this static Pod is ready. `None` if it has no HTTP probe.
    pub fn of_pod(component: Component, pod: &Value) -> Result<Option<Self>> {
        pod_url(component, pod).map(|url| Self::new(component, url)).transpose()
    }

    /// The kubelet's, from its KubeletConfiguration. `None` if that switches the endpoint off.
    pub fn of_kubelet(config: &Value) -> Result<Option<Self>> {
        let port = config["healthzPort"].as_u64().unwrap_or(KUBELET_HEALTH_PORT);
        let address = join_host_port(reachable(config["healthzBindAddress"].as_str()), port);
        (port != 0).then(|| Self::new(Component::Kubelet, format!("http://{address}/healthz"))).transpose()
    }

    fn new(component: Component, url: String) -> Result<Self> {
        Ok(Self { component, url, client: Client::for_health(REPLY_LIMIT).context("cannot make an HTTP client")? })
    }

    /// An API server's probe, which passes while these hooks still run.
    #[must_use]
    pub fn but_for(self, pending: &[Hook]) -> Self {
        Self { url: excluding(&self.url, pending), ..self }
    }

    /// Asks once. The error says what is missing.
    pub fn ask(&self) -> Result<(), String> {
        self.get(&self.url).map(drop)
    }

    /// A controller manager adds a check for each controller once all have started.
    pub fn has_controllers(&self) -> Result<(), String> {
        let report = self.get(&format!("{}{}verbose", self.url, if self.url.contains('?') { '&' } else { '?' }))?;
        report.contains("-controller ok").then_some(()).ok_or("its controllers have not started".to_owned())
    }

    fn get(&self, url: &str) -> Result<String, String> {
        let reply = self.client.get(url).map_err(|_| format!("{} does not answer", self.url))?;
        if reply.is_success() {
            return Ok(reply.text());
        }
        Err(format!("{} answers {}: {}", self.url, reply.status, in_short(&reply.text())))
    }
}

pub(super) fn excluding(endpoint: &str, hooks: &[Hook]) -> String {
    hooks.iter().fold(endpoint.to_owned(), |url, hook| {
        let name = match hook {
            Hook::PriorityClasses => "scheduling/bootstrap-system-priority-classes",
            Hook::DefaultRoles => "rbac/bootstrap-roles",
        };
        format!("{url}{}exclude=poststarthook/{name}", if url.contains('?') { '&' } else { '?' })
    })
}

/// The names of the failing checks in a health report, or else its first line.
pub fn in_short(report: &str) -> String {
    let failing: Vec<&str> = report.split("[-]").skip(1).filter_map(|rest| rest.split(' ').next()).collect();
    if failing.is_empty() {
        report.lines().next().unwrap_or_default().to_owned()
    } else {
        format!("not yet {}", failing.join(", "))
    }
}

fn pod_url(component: Component, pod: &Value) -> Option<String> {
    let container =
        pod["spec"]["containers"].as_array()?.iter().find(|container| container["name"] == component.name())?;
    // A scheduler is ready only once it has read the cluster, which nothing here needs to wait for.
    let order =
        if component == Component::Scheduler { ["livenessProbe"; 2] } else { ["readinessProbe", "livenessProbe"] };
    let get = order.iter().find_map(|probe| container[probe].get("httpGet"))?;
    let named =
        || container["ports"].as_array()?.iter().find(|port| port["name"] == get["port"])?["containerPort"].as_u64();
    let address = join_host_port(reachable(get["host"].as_str()), get["port"].as_u64().or_else(named)?);
    let scheme = get["scheme"].as_str().unwrap_or("http").to_lowercase();
    Some(format!("{scheme}://{address}{}", get["path"].as_str().unwrap_or("/")))
}

fn reachable(host: Option<&str>) -> &str {
    host.filter(|host| !host.is_empty() && !parse_ip(host).is_some_and(|ip| ip.is_unspecified())).unwrap_or("127.0.0.1")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_named_port_is_looked_up_and_readiness_is_preferred() {
        let get =
            |path| json!({"httpGet": {"host": "2001:db8::1", "port": "probe-port", "scheme": "HTTPS", "path": path}});
        let pod = json!({"spec": {"containers": [{
            "name": "kube-apiserver",
            "ports": [{"name": "probe-port", "containerPort": 6443}],
            "livenessProbe": get("/livez"),
            "readinessProbe": get("/readyz"),
        }]}});
        assert_eq!(pod_url(Component::ApiServer, &pod).unwrap(), "https://[2001:db8::1]:6443/readyz");
    }
}
