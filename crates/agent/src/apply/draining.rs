//! An API server that is told to stop finishes its requests, and then waits out its grace period for watches that
//! never end. It logs that moment only if it was started verbose. But it closes the etcd clients of its two health
//! checks then, and no other until it exits, and that can be seen from outside.

use std::collections::HashSet;
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::net::parse_endpoint;
use kubewright_host::cri::{self, Container, Runtime};
use kubewright_host::poll::Deadline;
use kubewright_host::process::Process;
use kubewright_host::system::sockets;
use kubewright_model::node::endpoint_of;
use kubewright_model::settings::pod_flag;
use serde_json::Value;

use crate::access::own_api;
use crate::node::static_pod::running_container;

const HEALTH_CLIENTS: usize = 2;
const AUDITED: &str = "audit backend shutdown completed";
/// For the last answers to leave its buffers.
const FLUSH: Duration = Duration::from_millis(200);

/// A running API server that is about to be stopped.
pub(super) struct Draining {
    container: Container,
    process: u32,
    port: u16,
    /// Its connections to etcd, before it was told to stop.
    to_etcd: HashSet<u64>,
    /// It still has audit events to send once its requests are done.
    buffers_audit: bool,
    flushed: Option<Deadline>,
}

impl Draining {
    /// `pod` is the manifest that it runs.
    pub fn prepare(runtime: &Runtime, node: &str, pod: &Value) -> Option<Self> {
        let container = running_container(runtime, node, Component::ApiServer)?;
        let (process, flag) = (Process::of_container(&container.id)?.id, |name| pod_flag(pod, name));
        let is_batched = flag("audit-webhook-config-file").is_some() || flag("audit-log-mode") == Some("batch");
        let buffers_audit = is_batched && flag("audit-policy-file").is_some();
        if buffers_audit && flag("v").is_none_or(|level| level == "0") {
            // With profiling off this is refused, and the server gets its whole grace period.
            drop(own_api().map(|api| api.without_retries(Duration::from_secs(2)).put_text("/debug/flags/v", "1")));
        }
        let urls = flag("etcd-servers")?.split(',');
        let ports = Vec::from_iter(urls.filter_map(|url| parse_endpoint(url.split_once("://")?.1)?.1));
        let port = endpoint_of(pod)?.bind_port.try_into().ok()?;
        Some(Self {
            container,
            process,
            port,
            to_etcd: sockets::connections(process, &ports),
            buffers_audit,
            flushed: None,
        })
    }

    /// Ends it if it has no more to do. Call it from a poll.
    pub fn end_if_done(&mut self, runtime: &Runtime) {
        match self.flushed {
            Some(flushed) if flushed.has_passed() => drop(runtime.stop_container(&self.container.id, Duration::ZERO)),
            None if self.is_done() => self.flushed = Some(Deadline::after(FLUSH)),
            _ => {}
        }
    }

    fn is_done(&self) -> bool {
        if self.buffers_audit {
            return cri::log_tail(&self.container.log_path, usize::MAX).iter().flatten().any(|it| it.contains(AUDITED));
        }
        self.to_etcd.difference(&sockets::inodes(&[self.process])).count() >= HEALTH_CLIENTS
            && sockets::listeners_besides(&[]).iter().all(|it| it.port() != self.port)
    }
}
