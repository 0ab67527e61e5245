//! This node's Pods that were started with what a rotation replaces.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use kubewright_host::cri::{self, Container, State};
use kubewright_host::{disk, poll};
use kubewright_model::parallel::at_once;
use kubewright_model::places::ROTATED;
use kubewright_model::rotation::Rotation;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::rotation::dependents::{Holding, StalePod, holding};
use kubewright_planner::words::listed;
use kubewright_render::paths;

use crate::local;
use crate::node::kubelet;

const VOLUME_KINDS: [&str; 2] = ["kubernetes.io~projected", "kubernetes.io~configmap"];
const REFRESH_LIMIT: Duration = Duration::from_mins(4);

/// Sees that every Pod's volumes have the new, and gives the Pods with a container that started before they all had.
pub fn stale_pods(rotation: &Rotation, reporter: &dyn Reporter) -> Result<Vec<StalePod>> {
    let marked = disk::read_text(ROTATED)
        .ok()
        .and_then(|text| text.strip_prefix(&format!("{} ", rotation.id()))?.parse::<Timestamp>().ok());
    let refreshed = marked.map_or_else(|| refresh(rotation, reporter), Ok)?;
    let (node, mut stale) = (local::name()?, BTreeMap::new());
    for container in
        running(&[])?.iter().filter(|it| it.started.is_some_and(|started| started < SystemTime::from(refreshed)))
    {
        let [namespace, name, uid] =
            [cri::POD_NAMESPACE, cri::POD_NAME, cri::POD_UID].map(|label| label_of(container, label));
        if holdings(rotation, &uid).contains(&Holding::New) {
            stale.insert(uid.clone(), StalePod { node: node.clone(), namespace, name, uid });
        }
    }
    Ok(stale.into_values().collect())
}

/// A kubelet that starts anew asks for every token and ConfigMap again.
fn refresh(rotation: &Rotation, reporter: &dyn Reporter) -> Result<Timestamp> {
    let late = || -> Result<Vec<String>> {
        let late = running(&[])?
            .into_iter()
            .filter(|it| holdings(rotation, &label_of(it, cri::POD_UID)).contains(&Holding::OnlyOld));
        Ok(late.map(|it| label_of(&it, cri::POD_NAME)).collect())
    };
    (!late()?.is_empty()).then(|| kubelet::start(reporter)).transpose()?;
    let look = || match late()? {
        pods if pods.is_empty() => Ok(()),
        pods => Err(Error::new(format!("the kubelet has yet to renew the volumes of {}", listed(pods)))),
    };
    poll::retry(REFRESH_LIMIT, |_| true, || look().inspect_err(|fault| reporter.progress(&fault.to_string())))?;
    let now = Timestamp::now();
    Ok(disk::write(ROTATED, format!("{} {now}", rotation.id()), 0o600).map(|()| now)?)
}

fn holdings(rotation: &Rotation, uid: &str) -> Vec<Holding> {
    let volumes = VOLUME_KINDS
        .iter()
        .flat_map(|kind| disk::list(format!("{}/pods/{uid}/volumes/{kind}", paths::KUBELET_DIR)).unwrap_or_default());
    let files = volumes.flat_map(|volume| disk::list(volume).unwrap_or_default());
    files
        .filter_map(|path| Some(holding(rotation, path.file_name()?.to_str()?, &disk::read_text(&path).ok()?)))
        .collect()
}

/// Stops a Pod's containers, which the kubelet starts again on the same volumes.
pub fn restart_in_place(uid: &str, grace: Duration) -> Result<()> {
    let runtime = local::runtime()?;
    let stopped = at_once(&running(&[(cri::POD_UID, uid)])?, |container| runtime.stop_container(&container.id, grace));
    stopped.into_iter().collect::<cri::Result<()>>().context("cannot restart a Pod's containers")
}

fn running(labels: &[(&str, &str)]) -> Result<Vec<Container>> {
    let all = local::runtime()?.containers(labels).context("cannot list the containers")?;
    Ok(all.into_iter().filter(|it| it.state == State::Running && it.labels.contains_key(cri::POD_UID)).collect())
}

fn label_of(container: &Container, label: &str) -> String {
    container.labels.get(label).cloned().unwrap_or_default()
}
