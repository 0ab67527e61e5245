//! The container runtime, over the CRI.

mod containerd;
mod holder;
mod log;
mod messages;
mod pods;

use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::Value;
use tonic::Code;
use tonic::transport::Endpoint;

pub use log::log_tail;
pub use pods::{Container, POD_NAME, POD_NAMESPACE, POD_UID, Sandbox, State};

use crate::grpc::{Connection, Empty};
pub use crate::grpc::{Error, Result};
use messages::{Named, RuntimeConfigResponse, StatusRequest, StatusResponse, WithImage};

/// Where containerd, CRI-O and cri-dockerd listen. The first is the default.
pub const KNOWN_SOCKETS: [&str; 3] = [
    "unix:///var/run/containerd/containerd.sock",
    "unix:///var/run/crio/crio.sock",
    "unix:///var/run/cri-dockerd.sock",
];

const QUESTION_TIMEOUT: Duration = Duration::from_secs(10);
/// As long as the kubelet gives the runtime for a change.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(120);
const PULL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Those of [`KNOWN_SOCKETS`] at which something listens.
pub fn live_sockets() -> Vec<&'static str> {
    KNOWN_SOCKETS.into_iter().filter(|socket| UnixStream::connect(socket_path(socket)).is_ok()).collect()
}

fn socket_path(socket: &str) -> &str {
    socket.strip_prefix("unix://").unwrap_or(socket)
}

/// How the runtime is.
#[derive(Debug, Clone)]
pub struct Status {
    /// Why it cannot run containers, if it cannot. A missing Pod network does not count.
    pub not_ready: Option<String>,
    /// Its settings, in a form of its own, or null.
    config: Value,
}

/// How a runtime manages cgroups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cgroups {
    /// `systemd` or `cgroupfs`, if that can be found out.
    pub driver: Option<&'static str>,
    /// It answers `RuntimeConfig`, by which a kubelet learns the driver. containerd 1 does not.
    pub tells_kubelet: bool,
}

/// A container runtime.
#[derive(Debug, Clone)]
pub struct Runtime(Connection);

impl Runtime {
    /// The runtime at `unix:///path` or `/path`. Nothing is asked of it yet.
    pub fn new(socket: &str) -> Result<Self> {
        let endpoint = Endpoint::from_shared(format!("unix://{}", socket_path(socket)));
        Connection::new(socket, endpoint.map_err(|error| Error::unreachable(socket, &error))?).map(Self)
    }

    /// Its state.
    pub fn status(&self) -> Result<Status> {
        let answer: StatusResponse =
            self.0.call("/runtime.v1.RuntimeService/Status", StatusRequest { verbose: true }, QUESTION_TIMEOUT)?;
        let mut conditions = answer.status.unwrap_or_default().conditions.into_iter();
        let fault = conditions.find(|condition| condition.kind == "RuntimeReady" && !condition.holds);
        let config = answer.info.get("config").and_then(|text| serde_json::from_str(text).ok());
        Ok(Status {
            not_ready: fault.map(|fault| format!("{}: {}", fault.reason, fault.message)),
            config: config.unwrap_or_default(),
        })
    }

    /// The pause image, if it can be found out.
    pub fn sandbox_image(&self) -> Result<Option<String>> {
        let config = self.status()?.config;
        let reported = config.get("sandboxImage").and_then(Value::as_str).filter(|image| !image.is_empty());
        let dumped = || config.get("containerd").and_then(|_| containerd::sandbox_image(socket_path(self.0.name())));
        Ok(reported.map(str::to_owned).or_else(dumped))
    }

    /// Its cgroup driver.
    pub fn cgroups(&self) -> Result<Cgroups> {
        let (systemd, tells_kubelet) =
            match self.0.call("/runtime.v1.RuntimeService/RuntimeConfig", Empty {}, QUESTION_TIMEOUT) {
                Ok(RuntimeConfigResponse { linux }) => (linux.map(|linux| linux.cgroup_driver == 0), true),
                Err(Error::Refused { code: Code::Unimplemented, .. }) => {
                    (containerd::uses_systemd_cgroups(&self.status()?.config), false)
                }
                Err(error) => return Err(error),
            };
        Ok(Cgroups { driver: systemd.map(|systemd| if systemd { "systemd" } else { "cgroupfs" }), tells_kubelet })
    }

    /// Whether an image is on the node.
    pub fn has_image(&self, image: &str) -> Result<bool> {
        Ok(self.image_id(image)?.is_some())
    }

    /// What tells an image from another of the same name, if the node has it.
    pub fn image_id(&self, image: &str) -> Result<Option<String>> {
        let answer: WithImage = self.0.call("/runtime.v1.ImageService/ImageStatus", about(image), QUESTION_TIMEOUT)?;
        Ok(answer.image.map(|image| image.name))
    }

    /// Pulls an image, in one attempt.
    pub fn pull_image(&self, image: &str) -> Result<()> {
        self.0.call("/runtime.v1.ImageService/PullImage", about(image), PULL_TIMEOUT).map(|Empty {}| ())
    }
}

fn about(image: &str) -> WithImage {
    WithImage { image: Some(Named { name: image.to_owned() }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_socket_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let socket = format!("unix://{}/cri.sock", folder.path().display());
        let error = Runtime::new(&socket).unwrap().status().unwrap_err();
        assert!(error.is_transient());
        assert_eq!(error.to_string(), format!("cannot reach {socket}: No such file or directory (os error 2)"));
    }
}
