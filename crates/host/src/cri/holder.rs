//! A container that is run only so that the runtime mounts its image. The CRI has no call for that alone.

use prost::Message;

use super::messages::{Named, SandboxMetadata};
use super::{CHANGE_TIMEOUT, QUESTION_TIMEOUT, Result, Runtime};
use crate::grpc::Empty;

const NODE_NETWORK: i32 = 2;

#[derive(Clone, Message)]
struct RunRequest {
    #[prost(message, required, tag = 1)]
    config: SandboxConfig,
}

#[derive(Clone, Message)]
struct SandboxConfig {
    #[prost(message, required, tag = 1)]
    metadata: SandboxMetadata,
    #[prost(string, tag = 3)]
    log_directory: String,
    #[prost(message, required, tag = 8)]
    linux: LinuxSandbox,
}

#[derive(Clone, Message)]
struct LinuxSandbox {
    #[prost(string, tag = 1)]
    cgroup_parent: String,
    #[prost(message, required, tag = 2)]
    security: SandboxSecurity,
}

#[derive(Clone, Message)]
struct SandboxSecurity {
    #[prost(message, required, tag = 1)]
    namespaces: Namespaces,
}

#[derive(Clone, Message)]
struct Namespaces {
    #[prost(int32, tag = 1)]
    network: i32,
}

#[derive(Clone, Message)]
struct CreateRequest {
    #[prost(string, tag = 1)]
    sandbox: String,
    #[prost(message, required, tag = 2)]
    config: ContainerConfig,
    #[prost(message, required, tag = 3)]
    sandbox_config: SandboxConfig,
}

#[derive(Clone, Message)]
struct ContainerConfig {
    #[prost(message, required, tag = 1)]
    metadata: Named,
    #[prost(message, required, tag = 2)]
    image: Named,
    #[prost(string, repeated, tag = 3)]
    command: Vec<String>,
    #[prost(message, repeated, tag = 7)]
    mounts: Vec<Mount>,
    /// It must never be empty. A kubelet that collects a container removes all whose path starts with that of its
    /// log, and would then go through `/`.
    #[prost(string, tag = 11)]
    log_path: String,
}

#[derive(Clone, Message)]
struct Mount {
    #[prost(string, tag = 1)]
    container_path: String,
    #[prost(string, tag = 2)]
    host_path: String,
    #[prost(bool, tag = 3)]
    read_only: bool,
}

#[derive(Clone, Message)]
struct Images {
    #[prost(message, repeated, tag = 1)]
    images: Vec<Image>,
}

#[derive(Clone, Message)]
struct Image {
    #[prost(string, repeated, tag = 2)]
    tags: Vec<String>,
}

/// A sandbox that no kubelet knows, and which one therefore soon stops and removes.
pub struct Holder {
    pub id: String,
    config: SandboxConfig,
}

impl Runtime {
    /// It has the node's network, so it needs no plugin. `logs` is a folder that holds nothing else.
    pub fn start_holder(&self, name: &str, uid: &str, logs: &str) -> Result<Holder> {
        let parent = if self.cgroups()?.driver == Some("systemd") { "system.slice" } else { "" };
        let config = SandboxConfig {
            metadata: SandboxMetadata { name: name.to_owned(), uid: uid.to_owned(), namespace: name.to_owned() },
            log_directory: logs.to_owned(),
            linux: LinuxSandbox {
                cgroup_parent: parent.to_owned(),
                security: SandboxSecurity { namespaces: Namespaces { network: NODE_NETWORK } },
            },
        };
        let request = RunRequest { config: config.clone() };
        let Named { name: id } = self.0.call("/runtime.v1.RuntimeService/RunPodSandbox", request, CHANGE_TIMEOUT)?;
        Ok(Holder { id, config })
    }

    /// Runs a static program of the node in a container of `image`, and gives the container's id.
    pub fn hold(&self, holder: &Holder, name: &str, image: &str, program: &str, words: &[&str]) -> Result<String> {
        let config = ContainerConfig {
            metadata: Named { name: name.to_owned() },
            image: Named { name: image.to_owned() },
            command: ["/.holder"].iter().chain(words).map(|word| (*word).to_owned()).collect(),
            mounts: vec![Mount {
                container_path: "/.holder".to_owned(),
                host_path: program.to_owned(),
                read_only: true,
            }],
            log_path: format!("{name}.log"),
        };
        let request = CreateRequest { sandbox: holder.id.clone(), config, sandbox_config: holder.config.clone() };
        let id: Named = self.0.call("/runtime.v1.RuntimeService/CreateContainer", request, CHANGE_TIMEOUT)?;
        self.0.call("/runtime.v1.RuntimeService/StartContainer", id.clone(), CHANGE_TIMEOUT).map(|Empty {}| id.name)
    }

    /// The tags of every image on the node.
    pub fn image_tags(&self) -> Result<Vec<String>> {
        let Images { images } = self.0.call("/runtime.v1.ImageService/ListImages", Empty {}, QUESTION_TIMEOUT)?;
        Ok(images.into_iter().flat_map(|image| image.tags).collect())
    }
}
