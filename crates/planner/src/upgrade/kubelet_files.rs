//! What an upgrade changes of the kubelet's beside its config: the phases `kubeconfig` and `post-upgrade`.

use kubewright_catalog::Version;
use kubewright_config::Arg;
use kubewright_model::journal::{FileChange, Step};
use kubewright_model::kubelet::PAUSE_FLAG;
use kubewright_model::observed::Observed;
use kubewright_model::{Context, Result};
use kubewright_pki::Kubeconfig;
use kubewright_render::{Quirk, Renderer, paths};

use super::{Options, Part};
use crate::plan::{FileEffect, Plan, ValueChange, flags_file};

/// Adds the steps of those phases to the planner's.
pub(super) fn add(seen: &Observed, target: &Version, options: &Options, plan: &mut Plan) -> Result<()> {
    let node = seen.expected()?.at_version(target);
    if options.has(Part::Kubeconfig) {
        use_own_api_server(seen, &node, plan)?;
    }
    // `kubelet-config` drops it too, but Kubespray and others skip that phase.
    let is_planned = plan.change.files().any(|file| file.path == paths::KUBELET_FLAGS);
    if let Some(flags) = without_pause_flag(&node, &seen.kubelet_flags)
        && options.has(Part::PostUpgrade)
        && !is_planned
    {
        let from = Arg::last_value(&seen.kubelet_flags, PAUSE_FLAG).map(str::to_owned);
        plan.files
            .push(rewritten(paths::KUBELET_FLAGS, ValueChange { setting: format!("--{PAUSE_FLAG}"), from, to: None }));
        insert(&mut plan.change.steps, Step::File(flags_file(seen.disk(), &flags)?));
    }
    Ok(())
}

fn use_own_api_server(seen: &Observed, node: &Renderer<'_>, plan: &mut Plan) -> Result<()> {
    let (path, doing) = (paths::KUBELET_KUBECONFIG, format!("cannot update {}", paths::KUBELET_KUBECONFIG));
    let mut kubeconfig = Kubeconfig::parse(seen.disk().bytes(path)?).context(&doing)?;
    let old = kubeconfig.server().to_owned();
    let Some(new) = own_server(node, &old) else { return Ok(()) };
    if seen.probes.server_version(&node.node.endpoint).is_none() {
        plan.warnings
            .push(format!("the kubelet stays with {old}, since this node's API server does not answer at {new}"));
        return Ok(());
    }
    kubeconfig.set_server(&new);
    let file = FileChange::replacing(seen.disk(), path, 0o600, kubeconfig.to_yaml().context(doing)?)?;
    plan.files.push(rewritten(path, ValueChange { setting: "server".to_owned(), from: Some(old), to: Some(new) }));
    insert(&mut plan.change.steps, Step::Kubelet(vec![file]));
    Ok(())
}

/// The URL for a kubelet that now talks to `server`. Any but the cluster's endpoint is the user's choice, and stays.
fn own_server(node: &Renderer<'_>, server: &str) -> Option<String> {
    let [shared, own] = [node.cluster_endpoint(), node.local_endpoint()].map(|endpoint| format!("https://{endpoint}"));
    (node.has_local_kubelet() && server == shared && own != shared).then_some(own)
}

/// The flags that are left, if the release's kubelet would exit on the pause image's.
fn without_pause_flag(node: &Renderer<'_>, flags: &[Arg]) -> Option<Vec<Arg>> {
    let kept: Vec<Arg> = flags.iter().filter(|flag| flag.name != PAUSE_FLAG).cloned().collect();
    (!node.has(Quirk::PauseImageFlag) && kept.len() < flags.len()).then_some(kept)
}

/// Puts `new` after the restarts that are planned. The kubelet restarts only once.
fn insert(steps: &mut Vec<Step>, new: Step) {
    let planned = steps.iter_mut().find_map(|step| if let Step::Kubelet(files) = step { Some(files) } else { None });
    match (planned, new) {
        (Some(files), Step::Kubelet(more)) => files.extend(more),
        (_, new) => {
            let last_restart = steps.iter().rposition(|step| matches!(step, Step::Pods(_) | Step::Kubelet(_)));
            steps.insert(last_restart.map_or(0, |last| last + 1), new);
        }
    }
}

fn rewritten(path: &str, change: ValueChange) -> FileEffect {
    FileEffect { path: path.to_owned(), effect: "is rewritten".to_owned(), changes: vec![change] }
}

#[cfg(test)]
mod tests {
    use kubewright_config::Documents;
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};

    use super::*;

    fn node(minor: u16) -> Renderer<'static> {
        let (documents, version) = (Documents::default(), Version::new(1, minor, 0));
        let host = HostFacts { default_address: "192.0.2.11".parse().ok(), ..HostFacts::default() };
        let mut node = Renderer::new(&documents, NodeSettings::of(&documents), &version, host, &UnknownDisk);
        node.cluster.value.control_plane_endpoint = "api.test:443".to_owned();
        node
    }

    #[test]
    fn only_a_control_planes_kubelet_at_the_shared_endpoint_is_moved() {
        const SHARED: &str = "https://api.test:443";
        assert_eq!(own_server(&node(33), SHARED).unwrap(), "https://192.0.2.11:6443");
        assert_eq!(own_server(&node(33), "https://127.0.0.1:8443"), None);
        assert_eq!(own_server(&node(32), SHARED), None);
        let (mut worker, mut opted_out) = (node(34), node(34));
        worker.node.is_control_plane = false;
        opted_out.cluster.value.feature_gates.insert("ControlPlaneKubeletLocalMode".to_owned(), false);
        assert_eq!([own_server(&worker, SHARED), own_server(&opted_out, SHARED)], [None, None]);
    }

    #[test]
    fn the_pause_flag_goes_at_1_35_and_the_others_stay() {
        let flags = [Arg::new(PAUSE_FLAG, "pause:3.10"), Arg::new("node-ip", "192.0.2.11")];
        assert_eq!(without_pause_flag(&node(35), &flags).unwrap(), flags[1..]);
        assert_eq!([without_pause_flag(&node(34), &flags), without_pause_flag(&node(35), &flags[1..])], [None, None]);
    }

    #[test]
    fn the_kubelet_restarts_once_and_after_the_pods() {
        let kubelet =
            |paths: &[&str]| Step::Kubelet(paths.iter().map(|path| FileChange::new(*path, 0, None, None)).collect());
        let (pods, last) = (Step::Pods(Vec::new()), Step::File(FileChange::new("last", 0, None, None)));
        let mut steps = vec![pods.clone(), last.clone()];
        insert(&mut steps, kubelet(&["a"]));
        insert(&mut steps, kubelet(&["b"]));
        assert_eq!(steps, [pods, kubelet(&["a", "b"]), last]);
    }
}
