//! What an upgrade needs of this machine.

use kubewright_catalog::Version;
use kubewright_host::cri::Runtime;
use kubewright_model::etcd::patch_before;
use kubewright_model::files::Content;
use kubewright_model::journal::{Change, PodChange};
use kubewright_model::observed::Observed;
use kubewright_model::settings::pod_images;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::desired::{Part, Terms};
use kubewright_render::paths;

use crate::input::installed_kubelet;
use crate::node::images::Pull;
use crate::node::preflight::{Kubelet, Preflight};

/// The kernel, the runtime and an external etcd, for the kubelet that the user is about to install.
pub(super) fn check(seen: &Observed, target: &Version, terms: &Terms, change: &Change, preflight: &mut Preflight<'_>) {
    // kubeadm judges by the kubelet that is still installed, so its callers are stopped by no other.
    let version = installed_kubelet().filter(|installed| terms.as_kubeadm || installed > target);
    let written = change.files().find(|file| file.path == paths::KUBELET_CONFIG).and_then(|file| file.after.as_ref());
    let kubelet = Kubelet {
        minor: version.as_ref().unwrap_or(target).minor(),
        config: written.map_or_else(|| seen.local.kubelet_config.clone(), Content::yaml),
        flags: [seen.local.kubelet_flags.clone(), seen.local.kubelet_flags_from_unit()].concat(),
    };
    preflight.kernel().cgroup_version(&kubelet);
    if let Ok(runtime) = Runtime::new(&seen.node.cri_socket) {
        preflight.runtime_cgroups(&runtime, &kubelet, target.minor());
    }
    if let Some(etcd) = seen.stored.cluster.etcd.external.as_ref().filter(|_| terms.has(Part::ClusterChecks)) {
        preflight.advise_on_external_etcd(etcd, target);
    }
}

/// Pulls the images that `change` starts, so that none turns out to be missing while its component is down.
pub(super) fn pull_images(seen: &Observed, change: &Change, terms: &Terms, reporter: &dyn Reporter) -> Result<()> {
    let templates = change.objects().filter_map(|change| change.object().pointer("/spec/template").cloned());
    let pods: Vec<_> = change.pods().map(PodChange::wanted).chain(templates).collect();
    let images: Vec<_> = pods.iter().flat_map(pod_images).map(str::to_owned).collect();
    if images.is_empty() {
        return Ok(());
    }
    let runtime = Runtime::new(&seen.node.cri_socket).context("cannot use the container runtime")?;
    let pull = Pull { policy: &terms.pull_policy, serial: terms.pull_serial, phase: "upgrade/preflight" };
    let mut preflight = Preflight::new(&terms.ignored, reporter);
    for failure in pull.images(&runtime, &images, reporter)? {
        preflight.error("ImagePull", explain_pull(seen, terms, failure));
    }
    preflight.finish()
}

/// A mirror that was filled from `config images list` lacks the patch release through which etcd may have to go.
fn explain_pull(seen: &Observed, terms: &Terms, failure: String) -> String {
    let wanted =
        seen.shared().at_version(&kubewright_planner::upgrade::wanted_version(seen, terms)).etcd_tag().parse().ok();
    match wanted.as_ref().and_then(patch_before) {
        Some(patch) if failure.contains(&format!("etcd:{}-", patch.to_string().trim_start_matches('v'))) => {
            format!(
                "{failure} (etcd must run {patch} before its next minor release; --etcd-upgrade=false leaves it as it is)"
            )
        }
        _ => failure,
    }
}
