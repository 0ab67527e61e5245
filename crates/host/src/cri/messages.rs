//! The fields of the CRI's `runtime.v1` messages that are used, under their numbers on the wire.

use std::collections::BTreeMap;

use prost::Message;

/// Any request or `ImageSpec` whose first field is the id or name of its subject.
#[derive(Clone, Message)]
pub struct Named {
    #[prost(string, tag = 1)]
    pub name: String,
}

/// `ImageStatusRequest`, `ImageStatusResponse` and `PullImageRequest`.
#[derive(Clone, Message)]
pub struct WithImage {
    #[prost(message, optional, tag = 1)]
    pub image: Option<Named>,
}

#[derive(Clone, Message)]
pub struct StatusRequest {
    #[prost(bool, tag = 1)]
    pub verbose: bool,
}

#[derive(Clone, Message)]
pub struct StatusResponse {
    #[prost(message, optional, tag = 1)]
    pub status: Option<RuntimeStatus>,
    #[prost(btree_map = "string, string", tag = 2)]
    pub info: BTreeMap<String, String>,
}

#[derive(Clone, Message)]
pub struct RuntimeStatus {
    #[prost(message, repeated, tag = 1)]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Message)]
pub struct Condition {
    #[prost(string, tag = 1)]
    pub kind: String,
    #[prost(bool, tag = 2)]
    pub holds: bool,
    #[prost(string, tag = 3)]
    pub reason: String,
    #[prost(string, tag = 4)]
    pub message: String,
}

#[derive(Clone, Message)]
pub struct RuntimeConfigResponse {
    #[prost(message, optional, tag = 1)]
    pub linux: Option<LinuxConfiguration>,
}

#[derive(Clone, Message)]
pub struct LinuxConfiguration {
    #[prost(int32, tag = 1)]
    pub cgroup_driver: i32,
}

#[derive(Clone, Message)]
pub struct ListSandboxesResponse {
    #[prost(message, repeated, tag = 1)]
    pub items: Vec<PodSandbox>,
}

#[derive(Clone, Message)]
pub struct PodSandbox {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(message, optional, tag = 2)]
    pub metadata: Option<SandboxMetadata>,
    #[prost(int64, tag = 4)]
    pub created_at: i64,
}

#[derive(Clone, Message)]
pub struct SandboxMetadata {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub uid: String,
    #[prost(string, tag = 3)]
    pub namespace: String,
}

#[derive(Clone, Message)]
pub struct ListContainersRequest {
    #[prost(message, optional, tag = 1)]
    pub filter: Option<ContainerFilter>,
}

#[derive(Clone, Message)]
pub struct ContainerFilter {
    #[prost(btree_map = "string, string", tag = 4)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Message)]
pub struct ListContainersResponse {
    #[prost(message, repeated, tag = 1)]
    pub containers: Vec<ListedContainer>,
}

#[derive(Clone, Message)]
pub struct ListedContainer {
    #[prost(string, tag = 1)]
    pub id: String,
}

#[derive(Clone, Message)]
pub struct ContainerStatusResponse {
    #[prost(message, optional, tag = 1)]
    pub status: Option<ContainerStatus>,
}

#[derive(Clone, Message)]
pub struct ContainerStatus {
    #[prost(message, optional, tag = 2)]
    pub metadata: Option<ContainerMetadata>,
    #[prost(int32, tag = 3)]
    pub state: i32,
    #[prost(int64, tag = 4)]
    pub created_at: i64,
    #[prost(int64, tag = 5)]
    pub started_at: i64,
    #[prost(int64, tag = 6)]
    pub finished_at: i64,
    #[prost(int32, tag = 7)]
    pub exit_code: i32,
    #[prost(string, tag = 9)]
    pub image_ref: String,
    #[prost(string, tag = 10)]
    pub reason: String,
    #[prost(string, tag = 11)]
    pub message: String,
    #[prost(btree_map = "string, string", tag = 12)]
    pub labels: BTreeMap<String, String>,
    #[prost(string, tag = 15)]
    pub log_path: String,
}

#[derive(Clone, Message)]
pub struct ContainerMetadata {
    #[prost(string, tag = 1)]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct StopContainerRequest {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(int64, tag = 2)]
    pub seconds: i64,
}
