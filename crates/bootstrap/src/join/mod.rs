//! `join`: a worker or another control plane for a cluster that runs.

mod admission;
mod control_plane;
mod discovery;
mod kubelet;
mod member;
mod order;
mod phases;
mod rules;
mod steps;
mod written;

use kubewright_agent::apply::{self, Attempt};
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::{Input, supported_release};
use kubewright_agent::node::certs::Keys;
use kubewright_agent::node::manifests::Manifests;
use kubewright_agent::node::preflight::Preflight;
use kubewright_agent::node::{Files, identity};
use kubewright_catalog::{Catalog, Minor, Version};
use kubewright_check::Policy;
use kubewright_config::{Doc, Documents, JoinConfiguration, Kind, Reading, WantedVersion};
use kubewright_finding::Severity;
use kubewright_host::cri::Runtime;
use kubewright_model::phase::{Chosen, Selection};
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::Algorithm;
use kubewright_planner::edits::read_patches;
use kubewright_planner::rules::weigh;
use kubewright_render::{NodeSettings, Renderer};

pub use phases::{PHASES, Step};
pub use written::Winner;

use self::discovery::Found;
use crate::reset::Witness;
use crate::tokens::{self, SharedFile};

/// For seven certificates and three kubeconfigs.
const KEYS_OF_A_CONTROL_PLANE: usize = 10;

/// The flags that no config holds.
pub struct Options {
    pub as_kubeadm: bool,
    pub ignored: Vec<String>,
    /// `--cluster-config`.
    pub winner: Option<Winner>,
    /// An API server to use in the place of the cluster's endpoint, which is down or is this very machine.
    pub detour: Option<String>,
}

/// One run, once the cluster is known.
struct Join<'a> {
    config: &'a Doc<JoinConfiguration>,
    chosen: &'a Chosen<Step>,
    is_whole: bool,
    policy: Policy<'a>,
    found: &'a Found,
    detour: Option<&'a str>,
    /// The join's own document, with the cluster's as this node takes them.
    documents: &'a Documents,
    renderer: &'a Renderer<'a>,
    /// `None` on a worker.
    manifests: Option<&'a Manifests>,
    /// Downloaded, and still to be written.
    shared_files: &'a [SharedFile],
    files: &'a Files,
    runtime: &'a Runtime,
    reporter: &'a dyn Reporter,
}

/// Runs the selected phases. The cluster is found and verified, and all that can be checked is checked, before the
/// first change. What fails after that is taken back.
pub fn run(input: &Input, selection: &Selection, mut options: Options, reporter: &dyn Reporter) -> Result<()> {
    let input = &input.with_absolute_patches();
    let installed = Input::default().version(reporter)?;
    let own = read(&input.only(Kind::Join), installed.minor())?;
    let config = own.documents.join.ok_or_else(|| {
        Error::with_help(
            "nothing says which cluster to join",
            "give an endpoint and a token, --discovery-file, or a --config with a JoinConfiguration",
        )
    })?;
    let chosen = selection.of(PHASES, &config.skip_phases)?;
    options.ignored.extend_from_slice(&config.node_registration.ignore_preflight_errors);
    let node = identity::settle(NodeSettings::of_join(&config))?;
    if !node.is_control_plane && !chosen.iter().any(|(_, step)| step.is_for_workers()) {
        reporter.warn("there is nothing to do: these phases need --control-plane, or `controlPlane` in the config");
        return Ok(());
    }
    // They are made while the cluster is found and checked, so its algorithm is a guess.
    let needs_keys = node.is_control_plane && chosen.has("control-plane-prepare/certs");
    let keys = Keys::start(Algorithm::Rsa2048, if needs_keys { KEYS_OF_A_CONTROL_PLANE } else { 0 });
    if chosen.has("preflight") {
        reporter.step("preflight", "Running pre-flight checks");
        Preflight::new(&options.ignored, reporter).root().finish()?;
    }
    let _lock = (!config.dry_run).then(apply::lock).transpose()?;
    let unfinished = if selection.is_whole() { Attempt::unfinished()? } else { None };
    if chosen.has("preflight") {
        let preflight = Preflight::new(&options.ignored, reporter).resuming(unfinished.is_some());
        admission::check_machine(preflight, &config, &node)?;
    }

    let found = discovery::discover(&config, &options, reporter)?;
    reporter.step("preflight", "Reading the cluster's configuration from the \"kubeadm-config\" ConfigMap");
    let stored = Stored::read(&found.api)?;
    let (disk, host) = (ThisDisk, identity::host_facts());
    let shared = Renderer::new(&stored.documents(), node.clone(), &stored.version, host.clone(), &disk);
    let winner = options.winner.or(options.as_kubeadm.then_some(Winner::Cluster));
    let (file, file_version) = read_cluster_documents(input, &stored.version, winner, reporter)?;
    let settled = written::settle(&file.documents, &file_version, stored.documents(), &shared, winner)?;
    reporter.findings(&settled.findings);
    let release = supported_release(&settled.version, reporter)?;

    let documents = Documents { join: Some(config.clone()), ..settled.documents };
    let mut renderer = Renderer::new(&documents, node, &settled.version, host, &disk);
    if renderer.node.is_control_plane {
        renderer.tokens =
            kubewright_model::state::History::read(&found.api, kubewright_model::stored::ConfigMapKey::CLUSTER)?.tokens;
    }
    let shared_files = download(&config, &chosen, &found, &renderer)?;
    let policy = Policy { as_kubeadm: options.as_kubeadm, ignored: &options.ignored };
    let from_reading = own.findings.into_iter().chain(file.findings).collect();
    weigh(rules::findings(&documents, from_reading, &renderer, &stored, &chosen, &shared_files), policy, reporter)?;
    let patches = config.patches.as_ref().map_or("", |patches| &patches.directory);
    renderer.patches = read_patches(&ThisDisk, patches, &config.span("patches.directory"), release)?;
    let mut manifests =
        renderer.node.is_control_plane.then(|| Manifests::render(&mut renderer, policy, reporter)).transpose()?;
    manifests
        .iter_mut()
        .filter(|_| selection.is_whole() && !options.as_kubeadm)
        .try_for_each(Manifests::delay_departure)?;
    // A patch that does not apply is found now, and not when its phase comes.
    renderer.kubelet_files()?;

    let socket = &renderer.node.registration.cri_socket;
    let join = Join {
        config: &config,
        chosen: &chosen,
        is_whole: selection.is_whole(),
        policy,
        found: &found,
        detour: options.detour.as_deref(),
        documents: &documents,
        renderer: &renderer,
        manifests: manifests.as_ref(),
        shared_files: &shared_files,
        files: &Files::new(config.dry_run),
        runtime: &Runtime::new(socket).context(format!("cannot use the CRI socket {socket}"))?,
        reporter,
    };
    let _witness =
        (!config.dry_run).then(|| Witness::begin(&renderer.cluster.certificates_dir, reporter)).transpose()?;
    join.carry_out(keys, unfinished)
}

/// The kubeadm of the next release may join a cluster too, so a file that only it can read is accepted.
fn read(input: &Input, minor: Minor) -> Result<Reading> {
    let [own, next] = Catalog::current().managers_of(minor);
    input.read(own).or_else(|refusal| input.read(next).map_err(|_| refusal))
}

/// The file's Cluster, Kubelet and KubeProxy documents, and the version that they are for.
fn read_cluster_documents(
    input: &Input,
    cluster: &Version,
    winner: Option<Winner>,
    reporter: &dyn Reporter,
) -> Result<(Reading, Version)> {
    let input = input.without(&[Kind::Join, Kind::Init, Kind::Reset, Kind::Upgrade]);
    let release = Catalog::current().release(cluster.minor());
    let wanted = input.read_all(release).documents.cluster.and_then(|doc| doc.kubernetes_version.parse().ok());
    let version = match wanted {
        Some(WantedVersion::Exact(version)) => version,
        // A label that fits the cluster is not worth asking the network about, nor is one that will be ignored.
        Some(label) if label.minor() != Some(cluster.minor()) && winner != Some(Winner::Cluster) => {
            input.version(reporter)?
        }
        _ => cluster.clone(),
    };
    let mut reading =
        if winner == Some(Winner::Cluster) { input.read_all(release) } else { read(&input, version.minor())? };
    if winner == Some(Winner::Cluster) {
        // As with kubeadm, nothing in these documents can stop the join.
        reading.findings.iter_mut().for_each(|it| it.severity = it.severity.min(Severity::Warning));
    }
    Ok((reading, version))
}

fn download(
    config: &JoinConfiguration,
    chosen: &Chosen<Step>,
    found: &Found,
    renderer: &Renderer<'_>,
) -> Result<Vec<SharedFile>> {
    match config.control_plane.as_ref().map(|own| own.certificate_key.expose()) {
        Some(key) if !key.is_empty() && chosen.has("control-plane-prepare/download-certs") => tokens::download_certs(
            &found.api,
            &renderer.cluster,
            &key.parse().context("cannot use the certificate key")?,
        ),
        _ => Ok(Vec::new()),
    }
}
