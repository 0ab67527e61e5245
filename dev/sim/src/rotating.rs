//! A cluster in memory as `rotate` acts on it, with real keys. After each change, everyone must still be let in.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::inventory::Role;
use kubewright_fleet::rotation::{self, Options};
use kubewright_model::backup::Record;
use kubewright_model::component::path_of;
use kubewright_model::encryption::Keys;
use kubewright_model::files::Files;
use kubewright_model::node::config_of;
use kubewright_model::places::ROTATION;
use kubewright_model::rotation::{Rotation, Subject};
use kubewright_pki::{Certificate, PrivateKey};
use kubewright_planner::cluster::{Admin, ClusterFacts, Request, Rotating};
use kubewright_planner::plan::Plan;
use kubewright_planner::renewal::read_kubeconfig;
use kubewright_planner::rotation::dependents::Round;
use kubewright_planner::rotation::{self as planner, Turn, Wish};
use kubewright_render::paths;
use serde_json::{Value, json};

use crate::wire::{Hosts, member_facts, operate};
use crate::{Cluster, MemoryDisk};

/// Where the API servers' encryption config is.
pub const KEYS: &str = "/etc/kubernetes/pki/keys.yaml";

/// What befalls a rotation at one of its changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blow {
    /// The change is made, and its operator is killed.
    Kill,
    /// The host loses its power after so many effects.
    PowerCut(usize),
    /// The host does not answer from then on, and the operator lives.
    Off,
}

#[derive(Clone)]
pub struct Rotated {
    pub cluster: Cluster,
    /// So many changes pass before it.
    pub blow: Option<(usize, Blow)>,
    /// The encryption configs that have written what etcd holds.
    written_by: Vec<Keys>,
    is_killed: bool,
    off: Option<String>,
    harm: Option<String>,
}

impl Rotated {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, blow: None, written_by: Vec::new(), is_killed: false, off: None, harm: None }
    }

    /// Gives whether it came to its end, and fails if anyone was locked out. Every host is on again afterwards.
    pub fn rotate(&mut self, wish: &Wish, abandons: bool) -> Result<bool> {
        let options = Options {
            confirmed: true,
            abandons,
            forces: false,
            skips_rehearsal: true,
            batch_size: NonZeroUsize::MIN,
            now: Timestamp::now(),
        };
        let counts = [self.cluster.control_planes().count(), self.cluster.nodes.len()];
        let end = operate(self, counts, |operator| rotation::rotate(operator, wish, None, options));
        let was_struck = std::mem::take(&mut self.is_killed) | self.off.take().is_some();
        self.harm.take().map_or(Ok(()), |harm| bail!(harm))?;
        if was_struck { Ok(end.is_ok()) } else { Ok(end.map(|_| true)?) }
    }

    pub fn disk(&self, node: &str) -> &MemoryDisk {
        &self.cluster.nodes[node].disk
    }

    fn perform(&mut self, host: &str, request: Rotating, effects: usize) -> Result<Value> {
        let (disk, now) = (self.disk(host).clone(), Timestamp::now());
        let config = || anyhow::Ok(config_of(&disk, &disk.yaml_or_null(&path_of(Component::ApiServer))?));
        Ok(match request {
            Rotating::Read => json!(Rotation::read(&disk)?),
            Rotating::Begin(wish) => json!(planner::subject(&wish, &disk, &config()?, now)?),
            Rotating::Note(it) => json!(self.cluster.write(host, ROTATION, &it.text())?),
            Rotating::Show(it) => json!(planner::kubelet_certificates(&it, &disk)?),
            Rotating::Sign { rotation, node, shown } => {
                json!(planner::sign_for_kubelet(&rotation, &disk, &config()?, &node, &shown)?)
            }
            Rotating::Turn { rotation: Rotation { subject: Subject::Encryption(configs), stage, .. }, .. } => self
                .cluster
                .write(host, KEYS, &String::from_utf8(planner::config_at(&configs, stage)?.0)?)
                .map(|()| Value::Null)?,
            Rotating::Turn { rotation, signed, .. } => {
                let is_worker = !self.cluster.nodes[host].local.is_control_plane();
                ensure!(!is_worker || rotation == rotation.without_keys(), "a worker was sent a key");
                let change =
                    Turn::new(&rotation, Arc::new(disk.clone()), config()?, &signed, now)?.change(!is_worker)?;
                if self
                    .cluster
                    .carry_out_until_power_cut(&Plan { node: host.to_owned(), change, ..Plan::default() }, effects)
                    .is_err()
                {
                    self.cluster.boot(host).and_then(|()| self.cluster.recover(host))?;
                }
                Value::Null
            }
            Rotating::Rewrite(_) => json!(self.written_by.clear()),
            Rotating::StalePods(_) | Rotating::Dependents(_) => json!([]),
            Rotating::BeginRestarts(_) => json!(Round::default()),
            _ => Value::Null,
        })
    }

    fn require_everyone_let_in(&mut self) -> Result<()> {
        let servers = Vec::from_iter(self.cluster.control_planes().map(|node| &node.disk));
        let pki = |disk: &MemoryDisk, name: &str| disk.text(&format!("/etc/kubernetes/pki/{name}"));
        let trusts = |bundle: Vec<Certificate>, leaf: &Certificate| bundle.iter().any(|ca| leaf.is_signed_by(ca));
        let clients = [paths::KUBELET_KUBECONFIG, paths::ADMIN_KUBECONFIG, paths::CONTROLLER_MANAGER_KUBECONFIG];
        for (server, (name, node)) in
            servers.iter().flat_map(|server| self.cluster.nodes.iter().map(move |node| (*server, node)))
        {
            let served = Certificate::from_pem(pki(server, "apiserver.crt"))?;
            for path in clients.into_iter().filter(|path| node.disk.exists(path)) {
                let client = read_kubeconfig(&node.disk, path.as_ref())?;
                ensure!(trusts(client.authority_certificates()?, &served), "{path} of {name} does not trust a server");
                ensure!(
                    trusts(Certificate::bundle_from_pem(pki(server, "ca.crt"))?, &client.client_certificate()?),
                    "{path} of {name} is refused"
                );
                let host =
                    client.server().trim_start_matches("https://").split(':').next().context("it has no server")?;
                ensure!(host.starts_with("192.") || served.covers(host), "a server does not answer to {host}");
            }
            let pairs = [
                ("ca", "apiserver-kubelet-client"),
                ("etcd/ca", "etcd/peer"),
                ("etcd/ca", "apiserver-etcd-client"),
                ("front-proxy-ca", "front-proxy-client"),
            ];
            for (ca, leaf) in pairs.into_iter().take(if node.local.is_control_plane() { pairs.len() } else { 1 }) {
                let (bundle, own) = (pki(&node.disk, &format!("{ca}.crt")), pki(server, &format!("{leaf}.crt")));
                ensure!(
                    trusts(Certificate::bundle_from_pem(bundle)?, &Certificate::from_pem(own)?),
                    "{name} refuses a {leaf}"
                );
            }
            let signer = PrivateKey::from_pem(pki(server, "sa.key"))?.public_pem();
            ensure!(
                !node.local.is_control_plane() || pki(&node.disk, "sa.pub").contains(&signer),
                "{name} refuses a token"
            );
        }
        let configs = Vec::from_iter(servers.iter().map(|disk| Keys::parse(disk.text(KEYS).as_bytes())));
        self.written_by.extend(configs.iter().cloned());
        let is_readable = |writer: &Keys| configs.iter().all(|reader| writer.unreadable_by(reader).is_empty());
        ensure!(self.written_by.iter().all(is_readable), "data is unreadable");
        ensure!(!self.cluster.has_lost_quorum, "etcd has lost its quorum");
        Ok(())
    }
}

impl Hosts for Rotated {
    fn answer(&mut self, host: &str, request: Request) -> Result<Value> {
        ensure!(!self.is_killed && self.off.as_deref() != Some(host), "it does not answer");
        let role = if self.cluster.nodes[host].local.is_control_plane() { Role::ControlPlane } else { Role::Worker };
        let request = match request {
            Request::Survey { .. } => return Ok(json!(member_facts(host, role))),
            Request::Admin(Admin::Cluster) => return Ok(json!(ClusterFacts::default())),
            Request::Backups(_) => return Ok(json!(Record::default())),
            Request::Rotating(request @ (Rotating::Note(_) | Rotating::Turn { .. } | Rotating::Rewrite(_))) => request,
            Request::Rotating(question) => return self.perform(host, question, 0),
            _ => return Ok(Value::Null),
        };
        let blow = self.blow.take_if(|(left, _)| *left == 0).map(|(_, blow)| blow);
        self.blow.iter_mut().for_each(|(left, _)| *left -= 1);
        if blow == Some(Blow::Off) {
            self.off = Some(host.to_owned());
            bail!("it is off");
        }
        let answer =
            self.perform(host, request, if let Some(Blow::PowerCut(effects)) = blow { effects } else { usize::MAX })?;
        self.harm = self.harm.take().or(self.require_everyone_let_in().err().map(|harm| harm.to_string()));
        self.is_killed = blow.is_some();
        ensure!(!self.is_killed, "killed");
        Ok(answer)
    }
}
