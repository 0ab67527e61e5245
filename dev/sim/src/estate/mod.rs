//! Any number of hosts behind an operator's connections. Each is only a few facts, so this shows the order and the
//! cost of what `apply` asks with an Inventory.

mod world;

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use kubewright_catalog::Catalog;
use kubewright_config::inventory::{self, Host};
use kubewright_finding::Source;
use kubewright_fleet::converge::{Options, Proposal};
use kubewright_fleet::wire::Envelope;
use kubewright_fleet::{Connect, Listener, Operator, Session, sources};
use kubewright_model::Silent;
use kubewright_planner::cluster::{Preview, Wanted};
use kubewright_planner::desired::Terms;
use kubewright_planner::procedure::Fault;
use serde_json::{Value, json};

use self::world::World;

const BATCH_SIZE: NonZeroUsize = NonZeroUsize::MIN.saturating_add(4);

/// Every name that is asked for is a machine, and is bare at first.
#[derive(Default)]
pub struct Estate(Arc<Mutex<State>>);

/// What has gone over the connections.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    pub calls: usize,
    pub bytes: usize,
    pub most_connections: usize,
}

#[derive(Default)]
struct State {
    world: World,
    traffic: Traffic,
    connections: usize,
    /// The operator is killed after so many calls. The last of them is carried out, and gets no answer.
    calls_left: Option<usize>,
}

struct Connection(Estate);

/// A file with an Inventory as `plan` reads it, with its sources in `folder`.
pub fn wanted(text: &str, folder: &Path) -> Result<Wanted> {
    let (source, mut findings) = (Source::new("cluster.yaml", text), Vec::new());
    let inventory = inventory::read(&kubewright_yaml::parse(&source).documents, false, &mut findings);
    ensure!(findings.is_empty(), "{findings:?}");
    let inventory = inventory.context("there is no Inventory")?;
    let documents = kubewright_config::read(&source, Catalog::embedded().release(Catalog::NEWEST)).documents;
    let contents = sources::load(&inventory, folder)?;
    Ok(Wanted::new(&source, inventory.value, documents, contents, &Terms::of_apply()))
}

impl Estate {
    /// A file for three control planes and as many workers as make `hosts`.
    pub fn file(hosts: usize, version: &str, max_pods: u32) -> Result<Wanted> {
        let host = |n| {
            let role = if n < 3 { "control-plane" } else { "worker" };
            format!("- {{name: host{n}, address: host{n}.test, role: {role}, labels: {{rack: r{}}}}}\n", n % 7)
        };
        let text = format!(
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: {version}\n\
             controlPlaneEndpoint: api.test\n---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n\
             maxPods: {max_pods}\n---\napiVersion: {}\nkind: Inventory\nhosts:\n{}",
            inventory::API_VERSION,
            (0..hosts).map(host).collect::<String>()
        );
        wanted(&text, Path::new(""))
    }

    /// Builds a cluster of so many hosts, changes a setting and upgrades it.
    pub fn whole_life(hosts: usize) -> Result<Traffic> {
        let estate = Self::default();
        for (version, max_pods) in [("v1.33.4", 110), ("v1.33.4", 77), ("v1.34.3", 77)] {
            estate.apply(&Self::file(hosts, version, max_pods)?, None)?;
        }
        Ok(estate.traffic())
    }

    pub fn plan(&self, wanted: &Wanted) -> Result<Preview> {
        Ok(Proposal::new(&Operator::new(wanted.inventory.hosts.clone(), self, &|| false, &Silent), wanted, false)?
            .preview)
    }

    /// With `calls`, its operator is killed after so many.
    pub fn apply(&self, wanted: &Wanted, calls: Option<usize>) -> Result<()> {
        self.state().calls_left = calls;
        let operator = Operator::new(wanted.inventory.hosts.clone(), self, &|| false, &Silent);
        let run = || {
            operator.lock_all()?;
            let proposal = Proposal::new(&operator, wanted, true)?;
            proposal.preview.require_safe()?;
            proposal.carry_out(Options { batch_size: BATCH_SIZE, confirmed: true })
        };
        let end = run();
        let state = &mut *self.state();
        state.calls_left = None;
        ensure!(state.world.harms.is_empty(), "harm was done: {:?}", state.world.harms);
        Ok(end.map(drop)?)
    }

    /// An independent one in the same state.
    #[must_use]
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(State { world: self.state().world.clone(), ..State::default() })))
    }

    /// As somebody else would.
    pub fn cordon(&self, name: &str) {
        self.state().world.cordon(name);
    }

    /// All that its hosts run, and its Nodes.
    pub fn outcome(&self) -> String {
        format!("{:#?}", self.state().world)
    }

    pub fn traffic(&self) -> Traffic {
        self.state().traffic
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connect for Estate {
    fn connect(&self, _: &Host) -> kubewright_model::Result<Box<dyn Session>> {
        let state = &mut *self.state();
        state.connections += 1;
        state.traffic.most_connections = state.traffic.most_connections.max(state.connections);
        Ok(Box::new(Connection(Self(Arc::clone(&self.0)))))
    }
}

impl Session for Connection {
    fn call(&mut self, envelope: &Envelope, _: Option<File>, _: Listener<'_>) -> Result<Value, Fault> {
        let (asked, killed) = (json!(envelope).to_string().len(), || Fault::Lost("killed".to_owned()));
        let state = &mut *self.0.state();
        state.calls_left = state.calls_left.map(|left| left.checked_sub(1).ok_or_else(killed)).transpose()?;
        let answer = state.world.answer(&envelope.host, &envelope.request);
        state.traffic.calls += 1;
        state.traffic.bytes += asked + answer.to_string().len();
        if state.calls_left == Some(0) { Err(killed()) } else { Ok(answer) }
    }

    fn is_open(&mut self) -> bool {
        true
    }

    fn lacking(&self) -> Option<String> {
        None
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.state().connections -= 1;
    }
}
