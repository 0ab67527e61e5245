//! The fields of etcd's `etcdserverpb` messages that are used, under their numbers on the wire.

use prost::Message;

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
    pub members: Vec<ListedMember>,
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
    pub member: ListedMember,
}

#[derive(Clone, Message)]
pub struct RangeRequest {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = 3)]
    pub limit: i64,
    #[prost(bool, tag = 7)]
    pub serializable: bool,
    #[prost(bool, tag = 8)]
    pub keys_only: bool,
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
    #[prost(int64, tag = 2)]
    pub created: i64,
    #[prost(int64, tag = 3)]
    pub modified: i64,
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
    #[prost(message, required, tag = 1)]
    pub header: Header,
    #[prost(string, tag = 2)]
    pub version: String,
    /// Of its database's file, in bytes.
    #[prost(int64, tag = 3)]
    pub size: i64,
    /// Of that, what is not free.
    #[prost(int64, tag = 9)]
    pub size_in_use: i64,
    /// The id of the member that it follows, or zero.
    #[prost(uint64, tag = 4)]
    pub leader: u64,
    /// Each alarm is among them, as in `memberID:1 alarm:NOSPACE`.
    #[prost(string, repeated, tag = 8)]
    pub errors: Vec<String>,
}

#[derive(Clone, Message)]
pub struct SnapshotResponse {
    /// After this part, without the checksum.
    #[prost(uint64, tag = 2)]
    pub remaining: u64,
    #[prost(bytes, tag = 3)]
    pub blob: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct ListedMember {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, repeated, tag = 3)]
    pub peer_urls: Vec<String>,
    #[prost(string, repeated, tag = 4)]
    pub client_urls: Vec<String>,
    #[prost(bool, tag = 5)]
    pub is_learner: bool,
}

#[derive(Clone, Message)]
pub struct Header {
    #[prost(int64, tag = 3)]
    pub revision: i64,
}

#[derive(Clone, Message)]
pub struct CompactionRequest {
    #[prost(int64, tag = 1)]
    pub revision: i64,
    #[prost(bool, tag = 2)]
    pub physical: bool,
}

#[derive(Clone, Message)]
pub struct AlarmRequest {
    #[prost(int32, tag = 1)]
    pub action: i32,
    #[prost(uint64, tag = 2)]
    pub member: u64,
    #[prost(int32, tag = 3)]
    pub alarm: i32,
}

#[derive(Clone, Message)]
pub struct AlarmResponse {
    #[prost(message, repeated, tag = 2)]
    pub alarms: Vec<Alarm>,
}

#[derive(Clone, Message)]
pub struct Alarm {
    #[prost(uint64, tag = 1)]
    pub member: u64,
    #[prost(int32, tag = 2)]
    pub alarm: i32,
}

impl From<ListedMember> for super::Member {
    fn from(ListedMember { id, name, peer_urls, client_urls, is_learner }: ListedMember) -> Self {
        Self { id, name, peer_urls, client_urls, is_learner }
    }
}
