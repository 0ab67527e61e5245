//! One control plane's part in a restore or a recovery. Each step is safe to repeat from any point at which the power
//! went, and nothing that was there is ever deleted.

use kubewright_model::files::Content;
use kubewright_model::format::FormatError;
use kubewright_model::places::{HELD, RESTORE, RESTORING, SET_ASIDE};
use kubewright_model::restore::{Intent, Progress, Staged, StagedFile, Step};

/// How the name of data that is set aside starts.
pub const ASIDE: &str = "set-aside-";
const PRIVATE: u32 = 0o600;
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const ETCD: &str = "etcd.yaml";
const OTHERS: [&str; 3] = ["kube-apiserver.yaml", "kube-controller-manager.yaml", "kube-scheduler.yaml"];

/// What a restore needs of a control plane. Each write and each rename is whole and synced, or not made at all.
pub trait Site {
    type Error: From<FormatError>;

    fn read(&self, path: &str) -> Result<Option<Content>, Self::Error>;
    /// Replaces or removes a file.
    fn write(&self, path: &str, content: Option<&Content>, mode: u32) -> Result<(), Self::Error>;
    fn rename(&self, from: &str, to: &str) -> Result<(), Self::Error>;
    fn exists(&self, path: &str) -> bool;
    /// Only ever for what a restore has staged itself.
    fn remove_folder(&self, path: &str) -> Result<(), Self::Error>;
    fn write_owned(&self, path: &str, content: &Content, mode: u32, owner: [u32; 2]) -> Result<(), Self::Error>;
    /// Makes the new data in [`staged_data`], and the new files in [`staged_file`].
    fn stage(&self, intent: &Intent) -> Result<Staged, Self::Error>;
    /// Ends the control plane's processes, whose manifests are gone.
    fn stop_control_plane(&self) -> Result<(), Self::Error>;
    /// Has the kubelet start etcd, and waits for a quorum.
    fn await_etcd(&self, intent: &Intent) -> Result<(), Self::Error>;
    fn await_control_plane(&self) -> Result<(), Self::Error>;
    /// Makes this node, which has no data, a member of the etcd on the node called `seed`.
    fn join_etcd(&self, intent: &Intent, seed: &str) -> Result<(), Self::Error>;
}

/// Inside the data folder, which is often a disk of its own, so that a rename puts it in place.
pub fn staged_data(data_dir: &str) -> String {
    format!("{data_dir}/kubewright-staged")
}

pub fn staged_file(path: &str) -> String {
    format!("{RESTORING}{path}")
}

/// Where a manifest waits while its control plane is stopped.
pub fn held(name: &str) -> String {
    format!("{HELD}/{name}")
}

/// Does one step, unless it is done. In a recovery, `seed` is the seat whose data is kept, and `own` is this one.
pub fn advance<S: Site>(
    site: &S,
    intent: &Intent,
    step: Step,
    own: &str,
    seed: Option<&str>,
) -> Result<Progress, S::Error> {
    let kept = site.read(RESTORE)?.as_ref().map(Progress::parse).transpose()?.filter(|it| it.intent == *intent);
    let mut progress = kept.unwrap_or_else(|| Progress { intent: intent.clone(), ..Progress::default() });
    if progress.has(step) {
        return Ok(progress);
    }
    let follows = seed.filter(|seed| *seed != own);
    match step {
        Step::Stage => progress.staged = site.stage(intent)?,
        Step::Stop => stop(site)?,
        Step::Swap => swap(site, &progress, follows.is_none())?,
        Step::StartEtcd if follows.is_some() => {}
        Step::StartEtcd => release(site, &[ETCD]).and_then(|()| site.await_etcd(intent))?,
        Step::Start => {
            follows.map_or(Ok(()), |seed| site.join_etcd(intent, seed))?;
            start(site)?;
        }
        Step::Finish => site.remove_folder(RESTORING)?,
    }
    progress.done.push(step);
    site.write(RESTORE, Some(&progress.text()), PRIVATE).map(|()| progress)
}

/// Stops the control plane, so that a boot does not start it either.
pub fn stop<S: Site>(site: &S) -> Result<(), S::Error> {
    // A kubelet that saw the manifests go would stop the Pods in its own way.
    site.stop_control_plane()?;
    for name in OTHERS.into_iter().chain([ETCD]) {
        let path = format!("{MANIFESTS}/{name}");
        if let Some(manifest) = site.read(&path)? {
            site.write(&held(name), Some(&manifest), PRIVATE).and_then(|()| site.write(&path, None, PRIVATE))?;
        }
    }
    Ok(())
}

pub fn start<S: Site>(site: &S) -> Result<(), S::Error> {
    release(site, &[ETCD]).and_then(|()| release(site, &OTHERS)).and_then(|()| site.await_control_plane())
}

/// Gives manifests back to the kubelet.
pub fn release<S: Site>(site: &S, names: &[&str]) -> Result<(), S::Error> {
    for name in names {
        if let Some(manifest) = site.read(&held(name))? {
            site.write(&format!("{MANIFESTS}/{name}"), Some(&manifest), PRIVATE)?;
            site.write(&held(name), None, PRIVATE)?;
        }
    }
    Ok(())
}

/// Moves a member's data out of etcd's way, under a name with `id` in it.
pub fn set_data_aside<S: Site>(site: &S, data_dir: &str, id: &str) -> Result<(), S::Error> {
    let member = format!("{data_dir}/member");
    if site.exists(&member) { site.rename(&member, &format!("{data_dir}/{ASIDE}{id}")) } else { Ok(()) }
}

fn swap<S: Site>(site: &S, Progress { intent, staged, .. }: &Progress, keeps_data: bool) -> Result<(), S::Error> {
    for StagedFile { path, mode, owner } in &staged.files {
        let name = path
            .strip_prefix(MANIFESTS)
            .map(|it| it.trim_start_matches('/'))
            .filter(|it| *it == ETCD || OTHERS.contains(it));
        let (target, new) = (name.map_or(path.clone(), held), site.read(&staged_file(path))?);
        let (present, copy) = (site.read(&target)?, format!("{SET_ASIDE}/{}{path}", intent.id()));
        if present.is_some() && present != new && !site.exists(&copy) {
            site.write(&copy, present.as_ref(), PRIVATE)?;
        }
        match new.zip(*mode) {
            Some((content, mode)) => site.write_owned(&target, &content, mode, *owner)?,
            None => site.write(&target, None, PRIVATE)?,
        }
    }
    if staged.data_dir.is_empty() {
        return Ok(());
    }
    let folder = staged_data(&staged.data_dir);
    // Once the staged data has moved, what is in its place is the new data.
    if site.exists(&format!("{folder}/member")) || !keeps_data {
        set_data_aside(site, &staged.data_dir, &intent.id())?;
        keeps_data
            .then(|| site.rename(&format!("{folder}/member"), &format!("{}/member", staged.data_dir)))
            .transpose()?;
    }
    site.remove_folder(&folder)
}
