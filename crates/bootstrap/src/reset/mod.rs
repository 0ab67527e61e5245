//! `reset`: takes the node out of etcd, and removes what kubewright or kubeadm made.

mod containers;
mod etcd;
mod evidence;
mod inventory;
mod origins;

use std::time::Duration;

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::Input;
use kubewright_agent::lease::respect_rollout;
use kubewright_agent::node::kubelet;
use kubewright_agent::node::preflight::Preflight;
use kubewright_agent::records::{forget_files, forget_node};
use kubewright_agent::{access, apply, local};
use kubewright_catalog::Catalog;
use kubewright_config::{ClusterConfiguration, Doc, Kind, ResetConfiguration, rule};
use kubewright_host::kube::Api;
use kubewright_host::{disk, system};
use kubewright_model::phase::{Phase, Selection};
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_render::paths;

pub(crate) use origins::Witness;

use self::evidence::Stage;
use self::inventory::Inventory;
use self::origins::Origins;

const PHASE: &str = "reset";
const KUBEADM_TMP: &str = "/etc/kubernetes/tmp";

/// kubeadm's phases of `reset`.
pub const PHASES: &[Phase<()>] = &[
    Phase::new("preflight", "Ask first, and check for root", ()),
    Phase::new("remove-etcd-member", "Take the node out of etcd, and remove its data", ()),
    Phase::new("cleanup-node", "Stop the kubelet and its containers, and remove the node's files", ()),
];

/// The flags that no config holds.
pub struct Options {
    pub as_kubeadm: bool,
    pub ignored: Vec<String>,
    pub kubeconfig: String,
}

struct Reset<'a> {
    config: Doc<ResetConfiguration>,
    options: &'a Options,
    ignored: Vec<String>,
    /// The cluster and its config, if it still answers.
    cluster: Option<(Api, ClusterConfiguration)>,
    certificates_dir: String,
    /// The files under kubeadm's names that are the user's.
    supplied: Vec<String>,
    reporter: &'a dyn Reporter,
}

/// Runs the selected phases.
pub fn run(input: &Input, selection: &Selection, options: &Options, reporter: &dyn Reporter) -> Result<()> {
    let config = read_config(input, reporter)?;
    let chosen = selection.of(PHASES, &config.skip_phases)?;
    let cluster = find_cluster(&options.kubeconfig, reporter);
    let certificates_dir = match &cluster {
        Some((_, cluster)) if !config.is_written("certificatesDir") => cluster.certificates_dir.clone(),
        _ => config.certificates_dir.clone(),
    };
    let ignored = [options.ignored.as_slice(), &config.ignore_preflight_errors].concat();
    let mut reset = Reset { config, options, ignored, cluster, certificates_dir, supplied: Vec::new(), reporter };
    if !reset.config.dry_run && system::uid() == 0 {
        respect_rollout()?;
    }
    if chosen.has("preflight") {
        reset.preflight()?;
    }
    let _lock = (!reset.config.dry_run).then(apply::lock).transpose()?;
    reset.supplied = reset.find_supplied()?;
    let etcd_data = if chosen.has("remove-etcd-member") { reset.leave_etcd()? } else { Inventory::default() };
    if chosen.has("cleanup-node") {
        reset.clean_up(&etcd_data)?
    } else {
        reset.remove(&etcd_data)?
    }
    if selection.is_whole() {
        reporter
            .output("\nNot touched: the CNI's configuration, packet filter rules, and kubeconfigs in home folders.\n");
    }
    Ok(())
}

fn read_config(input: &Input, reporter: &dyn Reporter) -> Result<Doc<ResetConfiguration>> {
    // ResetConfiguration is the same in every release that has it, and the file's other documents are not reset's.
    let reading = input.only(Kind::Reset).read(Catalog::current().release(Catalog::NEWEST))?;
    // A misspelt `dryRun` must not wipe a node.
    if reading.findings.iter().any(|finding| finding.is_error() && finding.rule == rule::UNKNOWN_FIELD) {
        return Err(Error::refused(reading.findings));
    }
    reporter.findings(&reading.findings);
    Ok(reading.documents.reset.unwrap_or_default())
}

fn find_cluster(kubeconfig: &str, reporter: &dyn Reporter) -> Option<(Api, ClusterConfiguration)> {
    let read = || {
        let api = Api::from_file(kubeconfig)
            .and_then(|api| access::detour().map_or(Ok(api.clone()), |server| api.at(server)));
        let api = api.context(format!("cannot use {kubeconfig}"))?;
        let without_retries = api.without_retries(Duration::from_secs(5));
        Ok((api, Stored::read(&without_retries)?.cluster.value))
    };
    let warn =
        |error: &Error| reporter.warn(&format!("going on without the cluster's config: {}", error.full_message()));
    disk::exists(kubeconfig).then(read)?.inspect_err(warn).ok()
}

impl Reset<'_> {
    fn preflight(&self) -> Result<()> {
        let question = "This takes the node out of its cluster and deletes its keys and its etcd data. Go on?";
        if !self.config.force && !self.config.dry_run && !self.reporter.confirm(question) {
            return Err(Error::with_help("aborted reset operation", "`--force` does not ask"));
        }
        self.reporter.step("preflight", "Running pre-flight checks");
        Preflight::new(&self.ignored, self.reporter).root().finish()
    }

    /// kubeadm's callers put a CA in place for each `init`, and count on `reset` to clear it.
    fn find_supplied(&self) -> Result<Vec<String>> {
        // What cannot be listed would pass for empty.
        self.emptied_by_kubeadm().iter().try_for_each(|folder| disk::list(folder).map(drop))?;
        if self.options.as_kubeadm {
            return Ok(Vec::new());
        }
        let named = Inventory::of_node(&ThisDisk, &self.certificates_dir).ours;
        Origins::read()?.supplied_among(&named, &self.certificates_dir, Stage::of_machine())
    }

    fn emptied_by_kubeadm(&self) -> [&str; 4] {
        [paths::MANIFESTS_DIR, paths::PKI_DIR, &self.certificates_dir, paths::KUBELET_DIR]
    }

    fn clean_up(&self, etcd_data: &Inventory) -> Result<()> {
        if self.announce("stop the kubelet, remove its containers and unmount their volumes") {
            if !disk::exists(paths::manifest("etcd")) {
                self.forget_node();
            }
            Origins::restart_with(&self.supplied)?;
            kubewright_agent::apply::disarm()
                .and_then(|()| kubewright_agent::upkeep::remove())
                .and_then(|()| forget_files())?;
            kubelet::stop()?;
            containers::remove_all(&self.config.cri_socket, self.reporter)?;
            for mount in system::mounts_under(paths::KUBELET_DIR).context("cannot list the mounts")? {
                system::unmount(&mount, &self.config.unmount_flags).context("cannot unmount a Pod's volume")?;
            }
        }
        // etcd's data goes once etcd has stopped, and before the manifest that says where it is.
        self.remove(etcd_data)?;
        let mut inventory = Inventory::of_node(&ThisDisk, &self.certificates_dir);
        let backups = disk::list(KUBEADM_TMP)?.into_iter().map(|path| path.display().to_string());
        if self.config.cleanup_tmp_dir { &mut inventory.ours } else { &mut inventory.users }.extend(backups);
        inventory.ours.retain(|path| !self.supplied.contains(path));
        if self.options.as_kubeadm {
            inventory.claim_all_in(&self.emptied_by_kubeadm());
        }
        self.remove(&inventory)?;
        if !self.supplied.is_empty() {
            let effect = "A new init or join uses them, so delete them if it should not";
            let message =
                format!("Keeping these, which were there before init or join. {effect}:{}", listed(&self.supplied));
            self.reporter.step(PHASE, &message);
        }
        Ok(())
    }

    /// Drops the node's record, while its own API server still has an etcd behind it.
    fn forget_node(&self) {
        if let (Some((api, _)), Ok(name), false) = (&self.cluster, local::name(), self.config.dry_run)
            && let Err(error) = forget_node(api, &name)
        {
            self.reporter.detail(&error.full_message());
        }
    }

    fn remove(&self, inventory: &Inventory) -> Result<()> {
        if !inventory.ours.is_empty() && self.announce(&format!("delete:{}", listed(&inventory.ours))) {
            inventory.ours.iter().try_for_each(|path| disk::remove_tree(path).map(drop))?;
            disk::remove_empty_folder(paths::join(&self.certificates_dir, "etcd"))?;
            disk::remove_empty_folder(paths::join(paths::KUBELET_DIR, "pki"))?;
        }
        if !inventory.users.is_empty() {
            self.reporter.step(PHASE, &format!("Keeping these, which may be yours:{}", listed(&inventory.users)));
        }
        Ok(())
    }

    /// Says what comes next, and whether it is really to be done.
    fn announce(&self, action: &str) -> bool {
        let is_real = !self.config.dry_run;
        self.reporter.step(PHASE, &format!("{} {action}", if is_real { "Going to" } else { "Would" }));
        is_real
    }
}

fn listed(paths: &[String]) -> String {
    paths.iter().map(|path| format!("\n\t{path}")).collect()
}
