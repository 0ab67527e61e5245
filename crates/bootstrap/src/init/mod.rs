//! `init`: the first node of a new cluster.

mod dry_run;
mod in_cluster;
mod on_node;
mod order;
mod phases;
mod summary;
mod unfinished;

use std::cell::OnceCell;

use kubewright_agent::apply;
use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::{Input, installed_kubelet, supported_release};
use kubewright_agent::node::certs::{Issuer, Keys};
use kubewright_agent::node::manifests::Manifests;
use kubewright_agent::node::watch::Watch;
use kubewright_agent::node::{Files, identity, kubelet};
use kubewright_agent::records::record_node;
use kubewright_check::{Command, Policy};
use kubewright_config::{Doc, Documents, InitConfiguration, Kind};
use kubewright_host::cri::Runtime;
use kubewright_host::kube::Api;
use kubewright_host::poll;
use kubewright_model::phase::{Chosen, Selection};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::{CertificateKey, TokenSpec};
use kubewright_planner::addons::Addon;
use kubewright_planner::edits::read_patches;
use kubewright_planner::rules;
use kubewright_render::{NodeSettings, Renderer};

pub use phases::{PHASES, Step};
pub use unfinished::is_marked as is_unfinished;

use crate::reset::Witness;
use crate::tokens;

/// The phases that act on the components' settings. The others run whatever the rules say of those.
const JUDGED_PHASES: [&str; 6] = ["preflight", "etcd", "control-plane", "kubelet-start", "upload-config", "addon"];

/// The flags that no config holds.
pub struct Options {
    /// The word with which the join command starts.
    pub program: &'static str,
    pub as_kubeadm: bool,
    pub ignored: Vec<String>,
    pub upload_certs: bool,
    /// Other control planes are about to join.
    pub expects_peers: bool,
    pub hide_token: bool,
    pub hide_certificate_key: bool,
    pub kubeconfig: Option<String>,
    pub kubeconfig_dir: Option<String>,
    pub print_manifest: bool,
}

/// One run.
struct Init<'a> {
    options: &'a Options,
    config: &'a InitConfiguration,
    chosen: &'a Chosen<Step>,
    is_whole: bool,
    /// An earlier `init` on this node did not finish.
    resuming: bool,
    renderer: &'a Renderer<'a>,
    manifests: &'a Manifests,
    files: &'a Files,
    issuer: Issuer<'a>,
    runtime: &'a Runtime,
    watch: Watch<'a>,
    tokens: Vec<TokenSpec>,
    certificate_key: Option<CertificateKey>,
    api: OnceCell<Api>,
    reporter: &'a dyn Reporter,
}

/// Runs the selected phases. All that can be checked is checked before the first change.
pub fn run(input: &Input, selection: &Selection, mut options: Options, reporter: &dyn Reporter) -> Result<()> {
    if selection.is_whole() {
        // Preflight needs the answer, and the kubelet is slow to give it.
        std::thread::spawn(installed_kubelet);
    }
    let version = input.version(reporter)?;
    let reading = as_the_rules_need(input, selection).read(supported_release(&version, reporter)?)?;
    let documents = Documents { join: None, reset: None, upgrade: None, ..reading.documents };
    let config = documents.init.clone().unwrap_or_default();
    let chosen = selection.of(PHASES, &config.skip_phases)?;
    if options.print_manifest && !chosen.iter().all(|(_, step)| matches!(step, Step::Addon(_))) {
        return Err(Error::new("--print-manifest is only for `init phase addon`"));
    }
    options.ignored.extend_from_slice(&config.node_registration.ignore_preflight_errors);
    let everything = ["all".to_owned()];
    let ignored = if JUDGED_PHASES.iter().any(|phase| chosen.has(phase)) { &options.ignored[..] } else { &everything };
    let policy = Policy { as_kubeadm: options.as_kubeadm, ignored };
    rules::enforce(&ThisDisk, &documents, reading.findings, Command::Init, &version, policy, reporter)?;

    let disk = ThisDisk;
    let node = identity::settle(NodeSettings::of_init(&config))?;
    let mut renderer = Renderer::new(&documents, node, &version, identity::host_facts(), &disk);
    record_skipped_addons(&mut renderer, selection, &config)?;
    let patches = config.patches.as_ref().map_or("", |patches| &patches.directory);
    renderer.patches = read_patches(&ThisDisk, patches, &config.span("patches.directory"), renderer.release)?;
    let mut manifests = Manifests::render(&mut renderer, policy, reporter)?;
    options.expects_peers.then(|| manifests.delay_departure()).transpose()?;
    // A patch that does not apply is found now, and not when its phase comes.
    renderer.kubelet_files()?;

    let files = Files::new(config.dry_run);
    let resuming = unfinished::is_marked();
    let node = &renderer.node.registration;
    let runtime = Runtime::new(&node.cri_socket).context(format!("cannot use the CRI socket {}", node.cri_socket))?;
    let keys = Keys::start(renderer.key_algorithm(), keys_needed(&renderer, &chosen));
    let mut init = Init {
        options: &options,
        config: &config,
        chosen: &chosen,
        is_whole: selection.is_whole(),
        resuming,
        renderer: &renderer,
        manifests: &manifests,
        files: &files,
        issuer: Issuer::new(&renderer, &files, keys, reporter).resuming(resuming),
        runtime: &runtime,
        watch: Watch::new(&runtime, &node.name, &documents, reporter),
        tokens: tokens::specs(&config.bootstrap_tokens)?,
        certificate_key: options.upload_certs.then(|| certificate_key(&config)).transpose()?,
        api: OnceCell::new(),
        reporter,
    };
    let result = init.run_phases();
    if result.is_err() && !files.is_dry_run() && init.is_whole && unfinished::is_marked() {
        reporter.warn("init did not finish. It can be run again: no reset is needed");
    }
    result
}

impl Init<'_> {
    fn run_phases(&mut self) -> Result<()> {
        if self.is_whole {
            self.reporter
                .step("init", &format!("Using Kubernetes version: {}", self.renderer.cluster.kubernetes_version));
        }
        if self.is_whole && self.resuming {
            self.reporter.step("init", "Going on from an unfinished init: its keys and etcd's data are kept");
        }
        self.require_externally_signed_files()?;
        if self.chosen.has("preflight") {
            self.preflight()?;
        }
        let changes_node = self.is_whole && !self.files.is_dry_run();
        let locks = changes_node || self.phase_changes_node();
        let _lock = locks.then(apply::lock).transpose()?;
        let _witness =
            locks.then(|| Witness::begin(&self.renderer.cluster.certificates_dir, self.reporter)).transpose()?;
        if changes_node {
            unfinished::mark()?;
        }
        let head_start = changes_node && self.allows_head_start()?;
        if head_start {
            kubelet::read_unit()?;
        }
        for (path, step) in order::of(self.chosen, head_start) {
            poll::stop_if_interrupted()?;
            if head_start && let Step::StaticPod(component) = step {
                self.await_turn_of(component)?;
            }
            self.run_phase(path, step)?;
        }
        if self.files.is_dry_run() {
            return self.end_dry_run();
        }
        if self.chosen.has("upload-config/kubeadm") {
            record_node(self.api()?, self.renderer)?;
        }
        if self.chosen.has("wait-control-plane") {
            self.await_control_plane()?;
        }
        if self.is_whole || self.chosen.has("addon") {
            unfinished::clear()?;
        }
        if self.chosen.has("show-join-command") { self.show_join_command() } else { Ok(()) }
    }

    /// Other users than root run phases for folders of their own.
    fn phase_changes_node(&self) -> bool {
        let only_asks = |step| {
            matches!(
                step,
                Step::Preflight
                    | Step::AwaitControlPlane
                    | Step::UploadCertificates
                    | Step::BootstrapTokens
                    | Step::ShowJoinCommand
            )
        };
        let is_real = !self.files.is_dry_run() && !self.options.print_manifest;
        is_real && kubewright_host::system::uid() == 0 && !self.chosen.iter().all(|(_, step)| only_asks(step))
    }

    fn run_phase(&mut self, path: &str, step: Step) -> Result<()> {
        let name = path.rsplit('/').next().unwrap_or(path);
        match step {
            // These come before the node is locked and marked, and after it is known to be healthy.
            Step::Preflight | Step::ShowJoinCommand => Ok(()),
            Step::Authority(ca) if self.renderer.authorities().contains(&ca) => self.issuer.authority(ca),
            Step::Authority(_) => self.skip_for_external_etcd(name),
            Step::Certificate => self.certificate(name),
            Step::ServiceAccountKey => self.issuer.service_account_key(),
            Step::Kubeconfig => self.kubeconfig(name),
            Step::StaticPod(component) => self.manifests.write(component, self.files, self.reporter),
            Step::StartKubelet => self.start_kubelet(),
            Step::Addon(addon) if addon.is_disabled(&self.renderer.cluster) && !self.options.print_manifest => {
                self.reporter.step("addons", &format!("Skipping {addon}, since {} is set", addon.switch()));
                Ok(())
            }
            _ if self.files.is_dry_run() || self.options.print_manifest => self.preview(path, step),
            Step::AwaitControlPlane => self.await_serving(),
            Step::UploadClusterConfig => self.upload_cluster_config(),
            Step::UploadKubeletConfig => self.upload_kubelet_config(),
            Step::UploadCertificates => self.upload_certificates(),
            Step::MarkControlPlane => self.mark_control_plane(),
            Step::BootstrapTokens => self.bootstrap_tokens(),
            Step::FinalizeKubelet => self.finalize_kubelet(),
            Step::Addon(addon) => kubewright_agent::addons::install(self.api()?, addon, self.renderer, self.reporter),
        }
    }
}

/// `--skip-phases` takes the place of `skipPhases`, from which the rules learn what addons there will be.
fn as_the_rules_need(input: &Input, selection: &Selection) -> Input {
    let mut input = input.with_absolute_patches();
    let addons = selection.skip.as_ref().map(|names| {
        let names = names.iter().map(|name| name.trim().trim_end_matches("/all"));
        names.filter(|name| name.starts_with("addon")).collect::<Vec<_>>()
    });
    input.set("skip-phases", Kind::Init, "skipPhases", addons);
    input
}

/// A skipped addon is stored as disabled, so that no upgrade brings it back.
fn record_skipped_addons(
    renderer: &mut Renderer<'_>,
    selection: &Selection,
    config: &Doc<InitConfiguration>,
) -> Result<()> {
    let in_whole_run = Selection { only: None, ..selection.clone() }.of(PHASES, &config.skip_phases)?;
    let is_skipped =
        |phase| !in_whole_run.has(phase) && !selection.only.as_ref().is_some_and(|only| only.starts_with("addon"));
    renderer.cluster.value.dns.disabled |= is_skipped(Addon::CoreDns.phase());
    renderer.cluster.value.proxy.disabled |= is_skipped(Addon::KubeProxy.phase());
    Ok(())
}

/// How many keys the phases will ask for, if the node has no PKI yet.
fn keys_needed(renderer: &Renderer<'_>, chosen: &Chosen<Step>) -> usize {
    let needs_key = |(path, _): &(&str, Step)| path.starts_with("certs/") || path.starts_with("kubeconfig/");
    let has_pki = kubewright_host::disk::exists(renderer.pki_path("apiserver.key"));
    if has_pki { 0 } else { chosen.iter().filter(needs_key).count() }
}

fn certificate_key(config: &InitConfiguration) -> Result<CertificateKey> {
    let written = &config.certificate_key;
    let key = if written.is_empty() { CertificateKey::generate() } else { written.expose().parse() };
    key.context("cannot use the certificate key")
}
