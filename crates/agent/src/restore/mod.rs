//! This control plane in a restore or a recovery.

mod look;
mod rejoin;
mod stage;

use std::ops::ControlFlow;
use std::os::unix::fs::{chown, symlink};
use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::Documents;
use kubewright_executor::restore::{self, Site};
use kubewright_host::cri::State;
use kubewright_host::etcd;
use kubewright_host::{disk, poll};
use kubewright_model::files::Content;
use kubewright_model::node::static_pod_name;
use kubewright_model::objects::NAMESPACE;
use kubewright_model::restore::{Intent, Progress, Staged, Step};
use kubewright_model::settings::pod_flag;
use kubewright_model::{Context, Error, Reporter, Result, lease, places};
use kubewright_render::{POD_COMPONENTS, paths};

pub use look::{answering, changes_since, standing};
pub use rejoin::{is_stray, lacks_members, members_without_this_node, rejoin};

use crate::apply::{self, ThisNode};
use crate::disk::ThisDisk;
use crate::etcd::Cluster;
use crate::local::manifest;
use crate::node::kubelet;
use crate::node::watch::Probe;
use crate::rotation::{AUTHENTICATION, ROOT_CA};

const PHASE: &str = "restore";
/// What is in flight is about to be lost anyway. With any time, an API server would withdraw its address, and a
/// kube-proxy that the restored data replaces would [never take it back](crate::addons::proxy).
const SERVER_GRACE: Duration = Duration::ZERO;
const ETCD_GRACE: Duration = Duration::from_secs(15);
const START_LIMIT: Duration = Duration::from_mins(8);

/// Does this node's part of a step. `own` is its name, which a bare host does not know.
pub fn advance(
    intent: &Intent,
    step: Step,
    own: &str,
    seed: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<Progress> {
    let (_lock, documents) = (apply::lock()?, Documents::default());
    if Progress::read(&ThisDisk)?.is_some_and(|kept| kept.intent.serial > intent.serial) {
        return Err(Error::new("a later restore has begun here, so this one is over"));
    }
    let node = ThisNode::new(&documents, reporter).named(own);
    restore::advance(&node, intent, step, own, seed)
        .inspect(|_| drop((step == Step::Finish).then(crate::backup::clear)))
}

impl Site for ThisNode<'_> {
    type Error = Error;

    fn read(&self, path: &str) -> Result<Option<Content>> {
        kubewright_executor::Machine::read(self, path)
    }

    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<()> {
        kubewright_executor::Machine::write(self, path, content, mode)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        Ok(disk::rename(from, to)?)
    }

    fn exists(&self, path: &str) -> bool {
        disk::exists(path)
    }

    fn remove_folder(&self, path: &str) -> Result<()> {
        Ok(disk::remove_tree(path).map(drop)?)
    }

    fn write_owned(&self, path: &str, content: &Content, mode: u32, [user, group]: [u32; 2]) -> Result<()> {
        // The kubelet renews its certificate only if this is a link.
        if path == paths::KUBELET_CLIENT_CURRENT && !disk::exists(path) {
            disk::create_folder(paths::parent(path), 0o755)?;
            symlink(path.replace("current", "restored"), path).context(format!("cannot make the link {path}"))?;
        }
        disk::write(path, &content.0, mode)?;
        chown(path, Some(user), Some(group)).context(format!("cannot give {path} its owner"))
    }

    fn stage(&self, intent: &Intent) -> Result<Staged> {
        stage::stage(intent, self.identity()?.0, self.reporter)
    }

    /// The kubelet goes first, since it would start what is stopped. Other Pods run on.
    fn stop_control_plane(&self) -> Result<()> {
        kubelet::stop()?;
        let (name, runtime) = self.identity()?;
        let doing = "cannot stop the control plane";
        for component in [Component::ApiServer, Component::ControllerManager, Component::Scheduler, Component::Etcd] {
            let containers = crate::node::static_pod::containers(runtime, name, component).context(doing)?;
            for container in containers.iter().filter(|it| it.state != State::Exited) {
                runtime
                    .stop_container(&container.id, if component == Component::Etcd { ETCD_GRACE } else { SERVER_GRACE })
                    .context(doing)?;
            }
        }
        let names = POD_COMPONENTS.map(|component| static_pod_name(component, name));
        let sandboxes = runtime
            .sandboxes()
            .context(doing)?
            .into_iter()
            .filter(|it| it.namespace == NAMESPACE && names.contains(&it.name));
        sandboxes.into_iter().try_for_each(|it| runtime.stop_sandbox(&it.id).context(doing))?;
        // A change that was cut short is about files and data that are no longer there.
        let pending = disk::read_optional(places::PENDING)?;
        pending.map_or(Ok(()), |_| disk::rename(places::PENDING, format!("{}.before-restore", places::PENDING)))?;
        apply::disarm()
    }

    fn await_etcd(&self, intent: &Intent) -> Result<()> {
        let server = manifest(Component::ApiServer)?;
        let mut watch = self.watch(vec![Component::Etcd])?;
        start_kubelet(self.reporter)?;
        let (cluster, mut client) = (Cluster::of_this_node()?.with_patience(Duration::ZERO), None);
        watch.until("etcd", START_LIMIT, || {
            cluster.client().map(|it| client = Some(it)).map_err(|error| error.full_message())
        })?;
        let Some(client) = client.filter(|_| !intent.has_external_etcd) else { return Ok(()) };
        // No API server runs yet. These name processes that are gone, and would only be waited out.
        let prefix = pod_flag(&server, "etcd-prefix").unwrap_or("registry").trim_matches('/');
        let leases = [Component::ControllerManager.name(), Component::Scheduler.name(), lease::NAME]
            .map(|it| format!("leases/{NAMESPACE}/{it}"));
        let tidy = || {
            client.clear_no_space()?;
            leases.iter().map(String::as_str).try_for_each(|key| client.delete(&format!("/{prefix}/{key}")))?;
            intent.has_other_keys.then(|| forget_authorities(&client, prefix)).transpose()?;
            client.delete_under(&format!("/{prefix}/masterleases/"))
        };
        poll::retry(ETCD_GRACE, |error| error.is_transient(), tidy)
            .context("cannot remove the leases of the old control plane")
    }

    fn await_control_plane(&self) -> Result<()> {
        let mut watch = self.watch(POD_COMPONENTS.into())?;
        start_kubelet(self.reporter)?;
        for component in POD_COMPONENTS {
            Probe::of_pod(component, &manifest(component)?)?
                .map_or(Ok(()), |probe| watch.healthy(&probe, START_LIMIT))?;
        }
        self.reporter.step(PHASE, "The control plane serves");
        disk::remove_empty_folder(places::HELD)?;
        // The backup may be from the moment of a restart.
        apply::held_address::release();
        crate::rotation::publish_authority(&crate::access::own_api()?)
    }

    fn join_etcd(&self, intent: &Intent, seed: &str) -> Result<()> {
        let seed = intent.seats.iter().find(|seat| seat.node == seed).context("the recovery has no such node")?;
        rejoin::join(
            self,
            vec![format!(
                "https://{}",
                kubewright_config::net::join_host_port(&seed.address, crate::etcd::CLIENT_PORT)
            )],
        )
    }
}

fn start_kubelet(reporter: &dyn Reporter) -> Result<()> {
    if kubelet::is_stopped() { kubelet::start(reporter) } else { Ok(()) }
}

/// The control plane publishes its CAs anew. Until then a Pod waits for them, and does not start with the old ones.
fn forget_authorities(client: &etcd::Client, prefix: &str) -> etcd::Result<()> {
    let mut copies = vec![format!("/{prefix}/configmaps/{NAMESPACE}/{AUTHENTICATION}")];
    client.keys(&format!("/{prefix}/configmaps/"), |pair| {
        copies.extend(String::from_utf8(pair.key).ok().filter(|key| paths::file_name(key) == ROOT_CA));
        ControlFlow::<()>::Continue(())
    })?;
    copies.iter().try_for_each(|key| client.delete(key))
}
