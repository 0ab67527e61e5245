//! What is known of a backup without its keys, and which backups may go.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files::Content;

/// Of the archive, and of the record beside it.
pub const FORMAT: u64 = 1;
pub const ENDING: &str = ".tar.zst";
pub const ENCRYPTED_ENDING: &str = ".tar.zst.age";
/// How much of an archive travels in one message.
pub const PART_BYTES: u64 = 4 << 20;
/// How many are kept of those that upgrades make, and of those that rotations make.
pub const KEPT_BEFORE_CHANGES: usize = 3;

/// The first entry of an archive. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub created: Timestamp,
    pub reason: Reason,
    /// The pins of the cluster's CAs, by which it is known.
    pub authorities: Vec<String>,
    /// A digest of the public keys that all control planes share, or empty if they are not known.
    pub trust: String,
    /// The control plane whose files it holds.
    pub node: String,
    pub address: String,
    pub kubernetes: String,
    pub kubewright: String,
    pub has_external_etcd: bool,
    /// `None` if an external etcd gave none.
    pub snapshot: Option<SnapshotFacts>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotFacts {
    pub etcd: String,
    pub revision: i64,
    /// In bytes.
    pub size: u64,
    /// The peer URL of each member, by its name.
    pub members: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    #[default]
    Manual,
    Schedule,
    Upgrade,
    Rotation,
}

/// Stands beside an archive, as `NAME.json`, so that listing needs no key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub name: String,
    /// In bytes.
    pub size: u64,
    pub is_encrypted: bool,
    pub proof: Proof,
    /// `None` for an archive that has lost its record, and for what the first release's upgrades left.
    pub header: Option<Header>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "result")]
pub enum Proof {
    #[default]
    Untried,
    /// An API server read so many objects from it.
    Passed {
        at: Timestamp,
        objects: usize,
    },
    Failed {
        at: Timestamp,
        reason: String,
    },
}

/// What a control plane is asked to make.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Order {
    pub reason: Reason,
    pub recipients: Vec<String>,
    pub skips_proof: bool,
}

/// An archive without its snapshot. The files hold keys.
#[derive(Clone, Default)]
pub struct Contents {
    pub header: Header,
    /// By their path on the node.
    pub files: BTreeMap<String, KeptFile>,
    /// The stored documents, by their file names, for people to read. The snapshot has them too.
    pub configs: BTreeMap<String, Content>,
}

#[derive(Clone, PartialEq)]
pub struct KeptFile {
    pub content: Content,
    pub mode: u32,
    /// Its user and its group.
    pub owner: [u32; 2],
}

pub fn name(node: &str, created: Timestamp, is_encrypted: bool) -> String {
    format!("{}-{node}{}", created.strftime("%Y%m%dT%H%M%SZ"), if is_encrypted { ENCRYPTED_ENDING } else { ENDING })
}

impl Header {
    pub fn is_of_cluster(&self, authorities: &[String]) -> bool {
        self.authorities.iter().any(|pin| authorities.contains(pin))
    }
}

impl Record {
    /// With no header, the time in its name.
    pub fn created(&self) -> Option<Timestamp> {
        let named = || {
            let stamp = self.name.split(['-', '.']).find(|part| part.len() == 16 && part.ends_with('Z'))?;
            jiff::fmt::strtime::parse("%Y%m%dT%H%M%S%z", stamp.replace('Z', "+0000")).ok()?.to_timestamp().ok()
        };
        self.header.as_ref().map(|header| header.created).or_else(named)
    }

    pub fn is_proven(&self) -> bool {
        matches!(self.proof, Proof::Passed { .. })
    }
}

/// Those of `records` that may go now that `newest` is there: of its cluster and its reason, all but the last `keep`.
/// The newest that is proven stays, and so does whatever somebody asked for by hand, or has no record.
pub fn expired<'a>(records: &'a [Record], newest: &Header, keep: usize) -> Vec<&'a Record> {
    let is_alike = |own: &Header| own.reason == newest.reason && own.is_of_cluster(&newest.authorities);
    let mut alike = Vec::from_iter(records.iter().filter(|record| record.header.as_ref().is_some_and(is_alike)));
    alike.sort_by_key(|record| std::cmp::Reverse(record.created()));
    let proven = alike.iter().position(|record| record.is_proven());
    let may_go = |place: usize| newest.reason != Reason::Manual && place >= keep.max(1) && Some(place) != proven;
    alike.into_iter().enumerate().filter(|(place, _)| may_go(*place)).map(|(_, record)| record).collect()
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untried => f.write_str("not proven"),
            Self::Passed { objects, .. } => write!(f, "proven with {objects} objects"),
            Self::Failed { .. } => f.write_str("FAILED its proof"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(second: i64, reason: Reason, cluster: &str, is_proven: bool) -> Record {
        let created = Timestamp::from_second(second).unwrap();
        let header = Header { created, reason, authorities: vec![cluster.to_owned()], ..Header::default() };
        let proof = if is_proven { Proof::Passed { at: created, objects: 1 } } else { Proof::Untried };
        Record { name: second.to_string(), header: Some(header), proof, ..Record::default() }
    }

    #[test]
    fn retention_spares_the_newest_proven_and_all_that_is_not_its_own() {
        let own = |second, is_proven| record(second, Reason::Schedule, "ours", is_proven);
        let all = [
            own(3, true),
            own(9, false),
            own(4, true),
            own(8, false),
            own(7, false),
            record(1, Reason::Manual, "ours", true),
            record(2, Reason::Schedule, "theirs", true),
            Record { name: "20200101T000000Z-v1.33.4".to_owned(), ..Record::default() },
        ];
        let gone = |newest: &Record| {
            Vec::from_iter(expired(&all, newest.header.as_ref().unwrap(), 2).iter().map(|it| it.name.clone()))
        };
        assert_eq!(gone(&all[1]), ["7", "3"]);
        assert!(gone(&all[5]).is_empty());
        assert_eq!(all[7].created().unwrap().to_string(), "2020-01-01T00:00:00Z");
    }
}
