//! One etcd endpoint. Which one to ask, and what to do when it fails, is the caller's choice.

mod data;
mod messages;

use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

pub use data::Snapshot;
pub use kubewright_model::etcd::Member;
pub use messages::{KeyValue, StatusResponse as Status};

use crate::grpc::{Connection, Empty};
pub use crate::grpc::{Error, Result};
use messages::{MemberAddRequest, MemberAddResponse, MemberId, MemberListRequest, MemberListResponse, RangeRequest};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than etcd's own limit for a change, so that its verdict is heard.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(15);

/// The PEM files with which to reach etcd. Neither is used for an `http://` endpoint.
#[derive(Clone, Default)]
pub struct Tls {
    pub authority: Vec<u8>,
    /// A client certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// A client of one member.
#[derive(Debug, Clone)]
pub struct Client(Connection);

impl Client {
    /// The member at a client URL. Nothing is asked of it yet.
    pub fn new(url: &str, tls: &Tls) -> Result<Self> {
        let endpoint = Endpoint::from_shared(url.to_owned()).and_then(|endpoint| {
            let Some(host) = endpoint.uri().host().filter(|_| url.starts_with("https:")) else { return Ok(endpoint) };
            let mut config = ClientTlsConfig::new()
                .domain_name(host.trim_matches(['[', ']']))
                .ca_certificate(Certificate::from_pem(&tls.authority))
                .assume_http2(true);
            if let Some((certificate, key)) = &tls.identity {
                config = config.identity(Identity::from_pem(certificate, key));
            }
            endpoint.tls_config(config)
        });
        let endpoint = endpoint.map_err(|error| Error::unreachable(url, &error))?;
        Connection::new(url, endpoint.connect_timeout(CONNECT_TIMEOUT)).map(Self)
    }

    /// Succeeds if the member serves a read that a quorum has confirmed.
    pub fn health(&self) -> Result<()> {
        let question = RangeRequest { key: b"health".to_vec(), ..RangeRequest::default() };
        match self.0.call("/etcdserverpb.KV/Range", question, QUESTION_TIMEOUT) {
            // Permission is tested after the quorum has answered.
            Ok(Empty {}) | Err(Error::Refused { code: tonic::Code::PermissionDenied, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The members, as a quorum confirms them.
    pub fn members(&self) -> Result<Vec<Member>> {
        self.list_members(true)
    }

    /// The members as this one last knew them. It needs no quorum.
    pub fn members_as_known(&self) -> Result<Vec<Member>> {
        self.list_members(false)
    }

    fn list_members(&self, linearizable: bool) -> Result<Vec<Member>> {
        let question = MemberListRequest { linearizable };
        let answer: MemberListResponse = self.0.call("/etcdserverpb.Cluster/MemberList", question, QUESTION_TIMEOUT)?;
        Ok(answer.members.into_iter().map(Member::from).collect())
    }

    /// How this member is. It needs no quorum.
    pub fn status(&self) -> Result<Status> {
        self.0.call("/etcdserverpb.Maintenance/Status", Empty {}, QUESTION_TIMEOUT)
    }

    /// The release that this member runs, such as `3.5.16`.
    pub fn version(&self) -> Result<String> {
        self.status().map(|status| status.version)
    }

    /// Adds a member with no vote.
    pub fn add_learner(&self, peer_url: &str) -> Result<Member> {
        let question = MemberAddRequest { peer_urls: vec![peer_url.to_owned()], is_learner: true };
        let answer: MemberAddResponse = self.0.call("/etcdserverpb.Cluster/MemberAdd", question, CHANGE_TIMEOUT)?;
        Ok(answer.member.into())
    }

    /// Gives a learner its vote. etcd refuses until the learner has caught up.
    pub fn promote(&self, id: u64) -> Result<()> {
        self.change("/etcdserverpb.Cluster/MemberPromote", id)
    }

    /// Removes a member.
    pub fn remove(&self, id: u64) -> Result<()> {
        self.change("/etcdserverpb.Cluster/MemberRemove", id)
    }

    /// Makes another member the leader. Only the leader takes this call.
    pub fn move_leader(&self, to: u64) -> Result<()> {
        self.change("/etcdserverpb.Maintenance/MoveLeader", to)
    }

    fn change(&self, method: &'static str, id: u64) -> Result<()> {
        self.0.call(method, MemberId { id }, CHANGE_TIMEOUT).map(|Empty {}| ())
    }
}
