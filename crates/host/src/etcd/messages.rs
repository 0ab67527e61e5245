//! The fields of etcd's `etcdserverpb` messages that are used, under their numbers on the wire.

use prost::Message;

/// A member of the cluster.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Member {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    /// Empty until the member has started for the first time, and so are its client URLs.
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, repeated, tag = 3)]
    pub peer_urls: Vec<String>,
    #[prost(string, repeated, tag = 4)]
    pub client_urls: Vec<String>,
    /// A learner copies the data but has no vote, so it does not count towards quorum.
    #[prost(bool, tag = 5)]
    pub is_learner: bool,
}

#[derive(Clone, Message)]
pub struct MemberId {
    #[prost(uint64, tag = 1)]
    pub id: u64,
}

#[derive(Clone, Message)]
pub struct MemberListRequest {
    #[prost(bool, tag = 1)]
    pub linearizable: bool,
}

#[derive(Clone, Message)]
pub struct MemberListResponse {
    #[prost(message, repeated, tag = 2)]
    pub members: Vec<Member>,
}

#[derive(Clone, Message)]
pub struct MemberAddRequest {
    #[prost(string, repeated, tag = 1)]
    pub peer_urls: Vec<String>,
    #[prost(bool, tag = 2)]
    pub is_learner: bool,
}

#[derive(Clone, Message)]
pub struct MemberAddResponse {
    #[prost(message, required, tag = 2)]
    pub member: Member,
}

#[derive(Clone, Message)]
pub struct RangeRequest {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = 3)]
    pub limit: i64,
}

#[derive(Clone, Message)]
pub struct RangeResponse {
    #[prost(message, repeated, tag = 2)]
    pub pairs: Vec<KeyValue>,
    #[prost(bool, tag = 3)]
    pub more: bool,
}

/// A key and its value, which may be a secret.
#[derive(Clone, Message)]
#[prost(skip_debug)]
pub struct KeyValue {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 5)]
    pub value: Vec<u8>,
}

impl std::fmt::Debug for KeyValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.key.escape_ascii().to_string().fmt(formatter)
    }
}

#[derive(Clone, Message)]
pub struct StatusResponse {
    #[prost(string, tag = 2)]
    pub version: String,
}

#[derive(Clone, Message)]
pub struct SnapshotResponse {
    #[prost(bytes, tag = 3)]
    pub blob: Vec<u8>,
}
