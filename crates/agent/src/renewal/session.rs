//! `certs renew`: writes what was renewed through the journal, and sees it in use.
//!
//! A working control plane restarts as in any change, and a failure undoes it all. One that is down or has run out
//! keeps the new files whatever follows: the old ones are no state to go back to, and a quorum may come only once the
//! other nodes have been renewed too.

use std::time::Duration;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::{ClusterConfiguration, Doc, Documents};
use kubewright_host::disk::{self, Lock};
use kubewright_host::{poll, system};
use kubewright_model::journal::{Action, Change, FileChange, PodChange};
use kubewright_model::{Context, Error, Reporter, Result, Silent};
use kubewright_planner::departure;
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::renewal;
use kubewright_render::{Credential, paths};

use super::kubelet_client;
use super::readers::{Reader, Readers};
use crate::access::{has_peers, reachable_api};
use crate::apply;
use crate::disk::ThisDisk;
use crate::lease::respect_rollout;
use crate::node::kubelet;

const PHASE: &str = "renew";
const TITLE: &str = "certs renew";
const SEEN_WITHIN: Duration = Duration::from_secs(60);
/// A server that cannot serve has no requests to finish.
const SHORT_GRACE: Duration = Duration::from_secs(5);

/// The right to renew on this machine, until it is dropped.
pub struct Session<'a> {
    _lock: Option<Lock>,
    has_journal: bool,
    reporter: &'a dyn Reporter,
}

/// How a renewal ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// No component goes on with an old certificate.
    Settled,
    /// The files are new, and restarting is left to the user.
    AwaitsRestart,
}

impl<'a> Session<'a> {
    /// Locks the node and deals with an unfinished change. Other users than root renew in folders of their own.
    pub fn begin(reporter: &'a dyn Reporter) -> Result<Self> {
        if system::uid() != 0 {
            return Ok(Self { _lock: None, has_journal: false, reporter });
        }
        drop(apply::lock()?);
        respect_rollout()?;
        match apply::begin(reporter) {
            Ok(lock) => Ok(Self { _lock: Some(lock), has_journal: true, reporter }),
            // Undoing it may need the very certificates that have run out.
            Err(error) => {
                let lock = apply::lock()?;
                reporter.warn(&format!("renewing beside an unfinished change: {}", error.full_message()));
                Ok(Self { _lock: Some(lock), has_journal: false, reporter })
            }
        }
    }

    /// Writes the files, and restarts nothing.
    pub fn write(&self, files: Vec<FileChange>) -> Result<Effect> {
        if self.has_journal {
            apply::execute(change(files, Vec::new()), &Documents::default(), Rehearsal::Never, &Silent)?;
        } else {
            for file in files {
                file.after.iter().try_for_each(|content| disk::write(&file.path, &content.0, file.mode))?;
            }
        }
        Ok(Effect::AwaitsRestart)
    }

    /// Writes the files, and brings the static Pods that read them to use them.
    pub fn put_in_use(&self, cluster: &Doc<ClusterConfiguration>, mut files: Vec<FileChange>) -> Result<Effect> {
        if system::uid() != 0 {
            return self.write(files);
        }
        let pods = Reader::all(&files)?;
        if pods.is_empty() {
            return self.write(files).map(|_| Effect::Settled);
        }
        let readers = match Readers::on_this_node(pods) {
            Ok(readers) => readers,
            Err(error) => return self.write_only(files, &error.full_message()),
        };
        let for_kubelet = kubelet_client::renewed_if_expired(cluster)?;
        if kubelet::is_stopped() && for_kubelet.is_empty() {
            return self.write_only(files, "the kubelet is not running");
        }
        if self.has_journal && for_kubelet.is_empty() && is_working(cluster, &readers) {
            return self.change_working_node(files, &readers);
        }
        if let Err(error) = apply::prove_restarts(&change(Vec::new(), restarts(&readers)?), self.reporter) {
            return self.write_only(files, &error.full_message());
        }
        if !for_kubelet.is_empty() {
            self.reporter.step(PHASE, "The kubelet's own certificate has run out, so it is renewed too");
        }
        files.extend(for_kubelet);
        self.write(files)?;
        self.revive(&readers)
    }

    fn write_only(&self, files: Vec<FileChange>, reason: &str) -> Result<Effect> {
        self.write(files)
            .inspect(|_| self.reporter.warn(&format!("the files are renewed, but nothing was restarted: {reason}")))
    }

    fn change_working_node(&self, files: Vec<FileChange>, readers: &Readers) -> Result<Effect> {
        let mut restarts = restarts(readers)?;
        has_peers().then(|| restarts.iter_mut().flatten().try_for_each(departure::delay)).transpose()?;
        let change = change(files, restarts);
        apply::execute(change.clone(), &Documents::default(), Rehearsal::Never, self.reporter)?;
        apply::await_mirrors(&change, self.reporter);
        match self.await_use(readers)?.as_slice() {
            [] => Ok(Effect::Settled),
            unseen => Err(Error::with_help(
                format!("the certificates are renewed, but were not seen in use: {}", unseen.join("; ")),
                "restart that component, or undo the renewal with `kubewright rollback`",
            )),
        }
    }

    fn revive(&self, readers: &Readers) -> Result<Effect> {
        self.reporter.step(PHASE, "The control plane is down or has run out, so it starts anew on the new files");
        for container in readers.pods.iter().filter(|it| it.must_restart()).filter_map(|it| readers.container(it)) {
            let doing = format!("the certificates are renewed, but {} cannot be stopped", container.name);
            readers.runtime.stop_container(&container.id, SHORT_GRACE).context(doing)?;
        }
        // A new kubelet has forgotten how long it meant to hold back a Pod that kept failing.
        if kubelet::is_managed() && !kubelet_client::has_expired() {
            kubelet::start(self.reporter)?;
        }
        let unseen = self.await_use(readers)?;
        if !unseen.is_empty() {
            self.reporter.warn(&format!(
                "the control plane is not up yet ({}); if etcd's other members have run out too, renew on their nodes",
                unseen.join("; ")
            ));
        }
        Ok(Effect::Settled)
    }

    /// Says which Pods use the new files, and gives what is still missing of the others.
    fn await_use(&self, readers: &Readers) -> Result<Vec<String>> {
        let (mut waiting, mut missing) = (Vec::from_iter(&readers.pods), Vec::new());
        poll::every(Duration::from_millis(500), SEEN_WITHIN, || {
            missing.clear();
            waiting.retain(|reader| {
                let (answer, component) = (readers.uses_the_new_files(reader), reader.component);
                match &answer {
                    Ok(()) => self.reporter.step(PHASE, &format!("{component} runs on its new certificates")),
                    Err(reason) => missing.push(format!("{component}: {reason}")),
                }
                answer.is_err()
            });
            missing.first().inspect(|first| self.reporter.progress(&format!("waiting for {first}")));
            Ok::<_, Error>(waiting.is_empty().then_some(()))
        })?;
        Ok(missing)
    }
}

fn is_working(cluster: &ClusterConfiguration, readers: &Readers) -> bool {
    let present =
        Credential::renewable(cluster).into_iter().filter_map(|it| renewal::read(&ThisDisk, cluster, it).ok()?);
    present.into_iter().all(|certificate| certificate.is_valid_at(Timestamp::now()))
        && readers.pods.iter().all(|reader| readers.container(reader).is_some() && reader.is_healthy())
        && reachable_api(Duration::ZERO).is_ok()
}

fn change(files: Vec<FileChange>, restarts: Vec<Vec<PodChange>>) -> Change {
    let restarts = restarts.into_iter().filter(|pods| !pods.is_empty()).map(Action::Pods);
    Change::new(TITLE, files.into_iter().map(Action::File).chain(restarts), &[])
}

/// The API server goes first, since the others need it.
fn restarts(readers: &Readers) -> Result<Vec<Vec<PodChange>>> {
    let restarting = readers.pods.iter().filter(|reader| reader.must_restart());
    let pods: Vec<_> = restarting.map(|reader| restart(reader.component)).collect::<Result<_>>()?;
    let (api_server, others) = pods.into_iter().partition(|pod| pod.name == Component::ApiServer.name());
    Ok(vec![api_server, others])
}

/// The manifest stays as it is, hand edits and all.
fn restart(component: Component) -> Result<PodChange> {
    let path = paths::manifest(component.name());
    let manifest =
        FileChange::replacing(&ThisDisk, &path, 0o600, kubewright_model::files::Content(disk::read(&path)?))?;
    Ok(PodChange { name: component.name().to_owned(), manifest, limit: None })
}
