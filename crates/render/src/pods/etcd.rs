//! Local etcd's addresses and flags.

use kubewright_catalog::Version;
use kubewright_config::net::join_host_port;
use kubewright_config::{Arg, DEFAULT_ETCD_DATA_DIR};

use super::flags::args;
use crate::{Quirk, Renderer};

pub(super) const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
pub(super) const METRICS_PORT: u16 = 2381;

/// An entry of `--initial-cluster`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EtcdMember {
    pub name: String,
    pub peer_url: String,
}

impl EtcdMember {
    /// The flag's value.
    pub fn list(members: &[Self]) -> String {
        Vec::from_iter(members.iter().map(|it| format!("{}={}", it.name, it.peer_url))).join(",")
    }
}

impl Renderer<'_> {
    /// Where other nodes reach this member as clients.
    pub(super) fn etcd_client_url(&self) -> String {
        format!("https://{}", join_host_port(&self.node.endpoint.advertise_address, CLIENT_PORT))
    }

    /// Where the other members reach this one.
    pub fn etcd_peer_url(&self) -> String {
        format!("https://{}", join_host_port(&self.node.endpoint.advertise_address, PEER_PORT))
    }

    /// The folder of local etcd's data.
    pub fn etcd_data_dir(&self) -> &str {
        self.cluster.etcd.local.as_ref().map_or(DEFAULT_ETCD_DATA_DIR, |etcd| &etcd.data_dir)
    }

    pub(super) fn etcd_flags(&self) -> Vec<Arg> {
        let (name, client_url, peer_url) = (&self.node.registration.name, self.etcd_client_url(), self.etcd_peer_url());
        let mut flags = args(&[
            ("advertise-client-urls", &client_url),
            ("client-cert-auth", "true"),
            ("data-dir", self.etcd_data_dir()),
            ("initial-advertise-peer-urls", &peer_url),
            ("listen-client-urls", &format!("https://{},{client_url}", join_host_port(self.loopback(), CLIENT_PORT))),
            ("listen-metrics-urls", &format!("http://{}", join_host_port(self.loopback(), METRICS_PORT))),
            ("listen-peer-urls", &peer_url),
            ("name", name),
            ("peer-client-cert-auth", "true"),
            ("snapshot-count", "10000"),
        ]);
        flags.extend(self.pki_args(&[
            ("cert-file", "etcd/server.crt"),
            ("key-file", "etcd/server.key"),
            ("peer-cert-file", "etcd/peer.crt"),
            ("peer-key-file", "etcd/peer.key"),
            ("peer-trusted-ca-file", "etcd/ca.crt"),
            ("trusted-ca-file", "etcd/ca.crt"),
        ]));
        let is_3_6 = self.etcd_tag().parse::<Version>().is_ok_and(|tag| (tag.major, tag.minor) >= (3, 6));
        flags.extend(args(&if is_3_6 && self.has(Quirk::EtcdFlagsFollowTag) {
            [("feature-gates", "InitialCorruptCheck=true"), ("watch-progress-notify-interval", "5s")]
        } else {
            [("experimental-initial-corrupt-check", "true"), ("experimental-watch-progress-notify-interval", "5s")]
        }));
        let members = EtcdMember::list(&self.node.etcd_members);
        if members.is_empty() {
            flags.push(Arg::new("initial-cluster", format!("{name}={peer_url}")));
        } else {
            flags.extend(args(&[("initial-cluster", &members), ("initial-cluster-state", "existing")]));
        }
        flags
    }
}
