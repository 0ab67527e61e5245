//! This host's part in a rotation.

mod cluster;
mod pods;
mod restarts;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::{ClusterConfiguration, Documents};
use kubewright_host::cri::{self, State};
use kubewright_host::kube::Kind;
use kubewright_host::{disk, http, poll};
use kubewright_model::component::path_of;
use kubewright_model::encryption::Keys;
use kubewright_model::files::Content;
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::{Change, FileChange};
use kubewright_model::json::{items, text};
use kubewright_model::places::{LAST, RETIRED, ROTATED, ROTATION};
use kubewright_model::retired::Retired;
use kubewright_model::rotation::{Rotation, Stage, Subject, Swap};
use kubewright_model::state::inputs;
use kubewright_model::stored::Stored;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::Certificate;
use kubewright_planner::cluster::Manner;
use kubewright_planner::departure;
use kubewright_planner::desired::{Desired, Part, Scope, Terms};
use kubewright_planner::host::SentFile;
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::renewal::read_kubeconfig;
use kubewright_planner::rotation::{self, Turn, Wish};
use kubewright_planner::words::listed;
use kubewright_render::{POD_COMPONENTS, paths, resolve};

pub(crate) use cluster::{AUTHENTICATION, ROOT_CA};
pub use cluster::{dependents, publish, publish_authority, rewrite};
pub use pods::{restart_in_place, stale_pods};
pub use restarts::{await_restarts, begin_restarts};

use crate::access::{has_peers, node_api, reachable_api};
use crate::disk::ThisDisk;
use crate::node::kubelet;
use crate::node::static_pod::running_container;
use crate::node::watch::Probe;
use crate::probes::Connected;
use crate::{apply, local};

const PHASE: &str = "rotate";
const HEALTH_LIMIT: Duration = Duration::from_mins(5);
const REACH_LIMIT: Duration = Duration::from_secs(20);
/// A server whose certificates have run out has no requests to finish.
const SHORT_GRACE: Duration = Duration::from_secs(2);

/// The stored config if it can be read, and else what this node's files tell of it.
fn config() -> Result<ClusterConfiguration> {
    let stored = reachable_api(Duration::ZERO).and_then(|api| Stored::read(&api));
    stored.map(|stored| stored.cluster.value).or_else(|_| local::config())
}

/// Makes the new keys, and keeps them nowhere.
pub fn subject(wish: &Wish) -> Result<Subject> {
    rotation::subject(wish, &ThisDisk, &config()?, Timestamp::now())
}

pub fn sign(rotation: &Rotation, node: &str, shown: &[SentFile]) -> Result<Vec<SentFile>> {
    rotation::sign_for_kubelet(rotation, &ThisDisk, &config()?, node, shown)
}

/// Keeps the stage that every host is now to reach.
pub fn note(rotation: &Rotation) -> Result<()> {
    require_current(rotation)?;
    let mut retired = Retired::read(&ThisDisk)?;
    match &rotation.subject {
        _ if rotation.stage != Stage::Drop => {}
        Subject::Authorities(all) => {
            let old = all.values().filter_map(|keys| Certificate::from_pem(&keys.old.public).ok());
            retired.authorities.extend(old.map(|it| it.pin().to_string()));
        }
        Subject::Encryption(Swap { old, new }) => {
            retired.encryption_keys.extend(&Keys::parse(&old.0).fingerprints() - &Keys::parse(&new.0).fingerprints());
            retired.files.insert(kubewright_pki::digest(&old.0));
            crate::backup::give_keys_to_loose_snapshots(old)?;
        }
        _ => {}
    }
    (retired != Retired::default()).then(|| disk::write(RETIRED, retired.text(), 0o600)).transpose()?;
    Ok(disk::write(ROTATION, rotation.text(), 0o600)?)
}

fn require_current(rotation: &Rotation) -> Result<()> {
    let is_past = Rotation::read(&ThisDisk)?.is_some_and(|own| own.serial > rotation.serial);
    if is_past {
        Err(Error::new("the rotation has gone further here than this command knows; run it again"))
    } else {
        Ok(())
    }
}

/// Whether this host has renewed its certificates for this rotation.
pub fn has_renewed(rotation: &Rotation) -> bool {
    rotation.subject == Subject::Certificates && disk::read_text(ROTATED).is_ok_and(|id| id == rotation.id())
}

/// Brings this host's files to the rotation's stage.
pub fn turn(rotation: &Rotation, signed: &[SentFile], manner: Manner, reporter: &dyn Reporter) -> Result<()> {
    require_current(rotation)?;
    let _lock = if manner == Manner::Revive { apply::lock() } else { apply::begin(reporter) }?;
    if has_renewed(rotation) {
        return Ok(());
    }
    if let Subject::Encryption(configs) = &rotation.subject {
        encryption(&rotation::config_at(configs, rotation.stage)?, manner, reporter)?;
    } else {
        let turn = Turn::new(rotation, Arc::new(ThisDisk), config()?, signed, Timestamp::now())?;
        if !turn.unsigned.is_empty() && manner != Manner::Rehearse {
            reporter.warn(&format!(
                "an external CA must sign these, for which `certs generate-csr` writes requests: {}",
                listed(&turn.unsigned)
            ));
        }
        let change = turn.change(manner != Manner::Revive && has_peers())?;
        match manner {
            Manner::Rehearse => apply::rehearse(&change, &Documents::default(), Rehearsal::BeforeChange, reporter)?,
            Manner::Change => {
                apply::execute(change.clone(), &Documents::default(), Rehearsal::Never, &Brief(reporter))?
            }
            Manner::Revive => revive(&change, reporter)?,
        }
        (manner != Manner::Rehearse).then(|| restart_other_readers(&change, reporter)).transpose()?;
    }
    if manner != Manner::Rehearse {
        // One host that went back alone would be locked out.
        disk::remove(LAST)?;
        (rotation.subject == Subject::Certificates).then(|| disk::write(ROTATED, rotation.id(), 0o600)).transpose()?;
    }
    Ok(())
}

/// The planner of `apply` holds the new file to the data and to the other API servers, and records it.
fn encryption(wanted: &Content, manner: Manner, reporter: &dyn Reporter) -> Result<()> {
    let mut seen = Connected::observe()?;
    let all =
        inputs::of_pod(seen.disk(), &seen.expected()?, Component::ApiServer, seen.local.file(Component::ApiServer));
    let path = &inputs::encryption_config(&all).context("its API server has no encryption config")?.path;
    let file = FileChange::replacing(&ThisDisk, &resolve(&ThisDisk, path).0, 0o600, wanted.clone())?;
    if file.before == file.after {
        return Ok(());
    }
    seen.local.expect(Incoming { files: vec![file], ..Incoming::default() });
    let terms = Terms {
        parts: vec![Part::ControlPlane],
        scope: Scope::ThisNode,
        rehearsal: Rehearsal::Never,
        ..Terms::default()
    };
    let mut plan = seen.plan(&Desired { terms, ..Desired::default() })?;
    plan.among_peers(false);
    plan.require_safe()?;
    if plan.change.pods().any(departure::changes_settings) {
        return Err(Error::with_help(
            "it has other changes waiting, which would be made too",
            "`apply` its config first",
        ));
    }
    let documents = Documents::default();
    if manner == Manner::Rehearse {
        apply::rehearse(&plan.change, &documents, Rehearsal::BeforeChange, reporter)
    } else {
        apply::execute(plan.change, &documents, Rehearsal::Never, &Brief(reporter))
    }
}

/// With the cluster down, the old files are no state to go back to, and nothing is healthy until most hosts have new ones.
fn revive(change: &Change, reporter: &dyn Reporter) -> Result<()> {
    for file in change.actions().flat_map(kubewright_model::journal::Action::plain_files) {
        file.after.as_ref().map_or_else(
            || disk::remove(&file.path).map(drop),
            |content| disk::write(&file.path, &content.0, file.mode),
        )?;
    }
    let (name, runtime) = (local::name()?, local::runtime()?);
    for container in POD_COMPONENTS.into_iter().filter_map(|component| running_container(&runtime, &name, component)) {
        runtime.stop_container(&container.id, SHORT_GRACE).context(format!("cannot stop {}", container.name))?;
    }
    kubelet::start(reporter).inspect(|()| reporter.step(PHASE, "Its certificates are renewed, and it starts anew"))
}

/// A static Pod of the user's that mounts a changed file, as kube-vip does `admin.conf`, has read it once.
fn restart_other_readers(change: &Change, reporter: &dyn Reporter) -> Result<()> {
    let is_own = |path: &std::path::PathBuf| {
        POD_COMPONENTS.iter().any(|it| path.ends_with(path_of(*it))) || path.to_string_lossy().contains("/.")
    };
    for manifest in disk::list(paths::MANIFESTS_DIR)?.iter().filter(|path| !is_own(path) && path.is_file()) {
        let pod = local::read_repairable(&manifest.to_string_lossy())?;
        let mut mounted = items(&pod, "/spec/volumes").iter().map(|it| paths::clean(text(it, "/hostPath/path")));
        if mounted.any(|path| change.files().any(|file| paths::strip(&file.path, &path).is_some())) {
            let (name, runtime) = (format!("{}-{}", text(&pod, "/metadata/name"), local::name()?), local::runtime()?);
            reporter.step(PHASE, &format!("restart {name}, which mounts a file that has changed"));
            let containers = runtime.containers(&[(cri::POD_NAME, &name)]).context("cannot list the containers")?;
            let mut running = containers.iter().filter(|it| it.state == State::Running);
            running
                .try_for_each(|it| runtime.stop_container(&it.id, Duration::from_secs(30)))
                .context(format!("cannot restart {name}"))?;
        }
    }
    Ok(())
}

/// Fails unless this host's components are healthy, and each of its kubeconfigs is let in.
pub fn confirm(reporter: &dyn Reporter) -> Result<()> {
    let name = local::name()?;
    let look = || {
        for component in POD_COMPONENTS.into_iter().filter(|it| disk::exists(path_of(*it))) {
            let probe = Probe::of_pod(component, &local::read_yaml(&path_of(component))?)?;
            probe
                .map_or(Ok(()), |probe| probe.ask())
                .map_err(|fault| Error::new(format!("{component} is not healthy: {fault}")))?;
        }
        for path in [paths::KUBELET_KUBECONFIG, paths::ADMIN_KUBECONFIG]
            .into_iter()
            .filter(|path| *path == paths::KUBELET_KUBECONFIG || local::is_control_plane())
        {
            let node = kubewright_host::kube::Api::from_file(path)
                .and_then(|api| api.without_retries(REACH_LIMIT).get(Kind::NODE, "", &name));
            node.context(format!("{path} does not work"))?;
        }
        Ok(())
    };
    poll::retry(HEALTH_LIMIT, |_| true, || look().inspect_err(|fault: &Error| reporter.progress(&fault.full_message())))
}

/// Fails unless an API server of this cluster answers at `url`. Unless `is_named`, its certificate may lack that name.
pub fn reach(url: &str, is_named: bool) -> Result<()> {
    if is_named {
        let ask = || {
            node_api()?
                .at(url)
                .and_then(|api| api.without_retries(REACH_LIMIT).version())
                .context(format!("{url} does not serve"))
        };
        return poll::retry(3 * REACH_LIMIT, |_| true, ask).map(drop);
    }
    let served = http::served_certificate(&format!("{url}/version"), None, REACH_LIMIT / 4)
        .context(format!("{url} does not answer"))?;
    let trusted = read_kubeconfig(&ThisDisk, paths::KUBELET_KUBECONFIG.as_ref())?
        .authority_certificates()
        .context("cannot read the CA")?;
    let is_ours = Certificate::from_der(served).is_ok_and(|served| trusted.iter().any(|ca| served.is_signed_by(ca)));
    is_ours.then_some(()).context(format!("what answers at {url} is no API server of this cluster"))
}

/// Passes on all but the steps that only write a file, of which a rotation has dozens.
struct Brief<'a>(&'a dyn Reporter);

impl Reporter for Brief<'_> {
    fn step(&self, phase: &str, message: &str) {
        if message.starts_with("restart") || phase == "undo" {
            self.0.step(phase, message)
        } else {
            self.0.detail(message)
        }
    }

    fn output(&self, text: &str) {
        self.0.output(text);
    }

    fn warn(&self, message: &str) {
        self.0.warn(message);
    }

    fn detail(&self, message: &str) {
        self.0.detail(message);
    }

    fn findings(&self, findings: &[kubewright_finding::Finding]) {
        self.0.findings(findings);
    }

    fn progress(&self, status: &str) {
        self.0.progress(status);
    }

    fn confirm(&self, question: &str) -> bool {
        self.0.confirm(question)
    }
}
