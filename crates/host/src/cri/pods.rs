//! Sandboxes and containers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::messages::{
    ContainerFilter, ContainerStatus, ContainerStatusResponse, ListContainersRequest, ListContainersResponse,
    ListSandboxesResponse, ListedContainer, Named, StopContainerRequest,
};
use super::{CHANGE_TIMEOUT, Error, QUESTION_TIMEOUT, Result, Runtime};
use crate::grpc::Empty;

/// The label under which the kubelet records a container's Pod.
pub const POD_NAME: &str = "io.kubernetes.pod.name";
/// The label for that Pod's namespace.
pub const POD_NAMESPACE: &str = "io.kubernetes.pod.namespace";
/// The label for that Pod's uid. A static Pod's changes with its manifest.
pub const POD_UID: &str = "io.kubernetes.pod.uid";

/// A Pod's sandbox.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub id: String,
    /// The Pod's name, namespace and uid.
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub created: SystemTime,
}

/// Where a container is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Created,
    Running,
    Exited,
    Unknown,
}

/// One run of a container.
#[derive(Debug, Clone)]
pub struct Container {
    pub id: String,
    /// Its name in the Pod, such as `etcd`.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// A name of the very image that it runs.
    pub image: String,
    pub state: State,
    pub created: SystemTime,
    pub started: Option<SystemTime>,
    pub finished: Option<SystemTime>,
    /// Meaningful once it has exited.
    pub exit_code: i32,
    /// The runtime's word for how it ended, such as `OOMKilled` or `StartError`, and its explanation.
    pub reason: String,
    pub message: String,
    /// For [`log_tail`](super::log_tail).
    pub log_path: PathBuf,
}

impl Runtime {
    /// Every sandbox, newest first.
    pub fn sandboxes(&self) -> Result<Vec<Sandbox>> {
        let ListSandboxesResponse { mut items } =
            self.0.call("/runtime.v1.RuntimeService/ListPodSandbox", Empty {}, QUESTION_TIMEOUT)?;
        items.sort_by_key(|item| std::cmp::Reverse(item.created_at));
        let sandboxes = items.into_iter().map(|item| {
            let pod = item.metadata.unwrap_or_default();
            Sandbox {
                id: item.id,
                name: pod.name,
                namespace: pod.namespace,
                uid: pod.uid,
                created: moment(item.created_at).unwrap_or(SystemTime::UNIX_EPOCH),
            }
        });
        Ok(sandboxes.collect())
    }

    /// The containers that have all of these labels, newest first. Each costs a call, so narrow a poll by [`POD_NAME`].
    pub fn containers(&self, labels: &[(&str, &str)]) -> Result<Vec<Container>> {
        let labels = labels.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let question = ListContainersRequest { filter: Some(ContainerFilter { labels }) };
        let listed: ListContainersResponse =
            self.0.call("/runtime.v1.RuntimeService/ListContainers", question, QUESTION_TIMEOUT)?;
        let mut containers = Vec::new();
        for entry in listed.containers {
            let question = Named { name: entry.id.clone() };
            match self.0.call("/runtime.v1.RuntimeService/ContainerStatus", question, QUESTION_TIMEOUT) {
                Ok(ContainerStatusResponse { status }) => containers.extend(status.map(|it| container(entry, it))),
                Err(error) if is_gone(&error) => {}
                Err(error) => return Err(error),
            }
        }
        containers.sort_by_key(|container| std::cmp::Reverse(container.created));
        Ok(containers)
    }

    /// Asks a container to end, kills it after `grace`, and returns when it has gone.
    /// Like every change here, it succeeds if its subject is gone already.
    pub fn stop_container(&self, id: &str, grace: Duration) -> Result<()> {
        let question =
            StopContainerRequest { id: id.to_owned(), seconds: grace.as_secs().try_into().unwrap_or(i64::MAX) };
        done(self.0.call("/runtime.v1.RuntimeService/StopContainer", question, CHANGE_TIMEOUT.saturating_add(grace)))
    }

    /// Kills a sandbox's containers and takes its network down.
    pub fn stop_sandbox(&self, id: &str) -> Result<()> {
        self.change("/runtime.v1.RuntimeService/StopPodSandbox", id)
    }

    /// Removes a stopped sandbox and its containers.
    pub fn remove_sandbox(&self, id: &str) -> Result<()> {
        self.change("/runtime.v1.RuntimeService/RemovePodSandbox", id)
    }

    fn change(&self, method: &'static str, id: &str) -> Result<()> {
        done(self.0.call(method, Named { name: id.to_owned() }, CHANGE_TIMEOUT))
    }
}

fn done(answer: Result<Empty>) -> Result<()> {
    answer.map(drop).or_else(|error| if is_gone(&error) { Ok(()) } else { Err(error) })
}

/// cri-dockerd passes Docker's words on, under the code `Unknown`.
fn is_gone(error: &Error) -> bool {
    error.is_not_found() || error.says("No such container")
}

fn container(entry: ListedContainer, status: ContainerStatus) -> Container {
    let metadata = status.metadata.unwrap_or_default();
    Container {
        id: entry.id,
        name: metadata.name,
        labels: status.labels,
        image: status.image_ref,
        state: match status.state {
            0 => State::Created,
            1 => State::Running,
            2 => State::Exited,
            _ => State::Unknown,
        },
        created: moment(status.created_at).unwrap_or(SystemTime::UNIX_EPOCH),
        started: moment(status.started_at),
        finished: moment(status.finished_at),
        exit_code: status.exit_code,
        reason: status.reason,
        message: status.message,
        log_path: status.log_path.into(),
    }
}

fn moment(nanoseconds: i64) -> Option<SystemTime> {
    let nanoseconds = u64::try_from(nanoseconds).ok().filter(|count| *count > 0)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(nanoseconds))
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    #[test]
    fn a_container_that_has_gone_is_no_failure_in_either_runtimes_words() {
        let refused = |code, message: &str| Error::Refused { code, message: message.to_owned() };
        assert!(is_gone(&refused(Code::NotFound, "an error occurred when try to find container")));
        assert!(is_gone(&refused(Code::Unknown, "Error response from daemon: No such container: 4f2a")));
        assert!(!is_gone(&refused(Code::Unknown, "Cannot connect to the Docker daemon")));
    }
}
