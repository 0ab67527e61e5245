//! What one stage changes on one host. It is read off the host's files, so a turn that is repeated changes nothing.

mod endpoint;
mod keys;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_model::component::path_of;
use kubewright_model::files::{Content, Files};
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::{Action, Change, Clients, FileChange, Outcome as ReadBack, PodChange};
use kubewright_model::node::is_control_plane;
use kubewright_model::rotation::{Rotation, Stage, Subject};
use kubewright_model::state::inputs;
use kubewright_model::{Context, Result};
use kubewright_pki::{Certificate, Kubeconfig, PrivateKey};
use kubewright_render::{CREDENTIALS, Ca, Credential, KUBELET_CREDENTIAL, Location, POD_COMPONENTS, paths, resolve};
use serde_json::Value;

use super::kubelet::SERVING;
use crate::departure;
use crate::host::SentFile;
use crate::renewal::{self, Outcome};

/// Beside `ca.crt`, for the controller manager, which dies of a bundle once it leads.
const SIGNING: &str = "ca-signing.crt";
const SELF_SIGNED: [&str; 2] = ["/var/lib/kubelet/pki/kubelet.crt", "/var/lib/kubelet/pki/kubelet.key"];

/// One host, and the files that it is to change so far.
pub struct Turn<'a> {
    rotation: &'a Rotation,
    disk: Arc<dyn Files>,
    cluster: Doc<ClusterConfiguration>,
    now: Timestamp,
    files: BTreeMap<String, FileChange>,
    /// The certificates that it cannot sign.
    pub unsigned: Vec<&'static str>,
}

/// The paths of the node that these flags of a Pod name.
pub(super) fn named_by(disk: &dyn Files, component: Component, pod: &Value, flags: &[&str]) -> Vec<String> {
    let needs = inputs::needs(disk, component, pod)
        .into_iter()
        .filter(|need| need.via.is_empty() && flags.contains(&need.flag.as_str()));
    needs.filter_map(|need| need.sight.host_path().map(str::to_owned)).collect()
}

impl<'a> Turn<'a> {
    /// `signed` is what [`super::sign_for_kubelet`] gave for this host.
    pub fn new(
        rotation: &'a Rotation,
        disk: Arc<dyn Files>,
        cluster: ClusterConfiguration,
        signed: &[SentFile],
        now: Timestamp,
    ) -> Result<Self> {
        // With nothing written, a new key is of its CA's kind.
        let mut turn = Self {
            rotation,
            disk,
            cluster: Doc::unwritten(cluster, "the cluster"),
            now,
            files: BTreeMap::new(),
            unsigned: Vec::new(),
        };
        match &rotation.subject {
            Subject::Certificates => turn.renew_everything()?,
            Subject::Authorities(all) => Ca::ALL
                .into_iter()
                .filter_map(|ca| Some((ca, all.get(ca.name())?)))
                .try_for_each(|(ca, keys)| turn.authority(ca, keys))?,
            Subject::Tokens(keys) => turn.tokens(keys)?,
            Subject::Endpoint { urls, keeps_old_name, .. } => turn.endpoint(urls, *keeps_old_name)?,
            // It is a file of the user's, which the planner of `apply` changes and records.
            Subject::Encryption(_) => {}
        }
        signed.iter().try_for_each(|file| turn.take_signed(file))?;
        turn.files.retain(|_, file| file.before != file.after);
        Ok(turn)
    }

    /// The files, and then the restart of whatever reads one only at its start.
    pub fn change(&self, has_peers: bool) -> Result<Change> {
        let future = self.future();
        let mut restarts = BTreeMap::new();
        for component in POD_COMPONENTS.into_iter().filter(|it| self.disk.exists(&path_of(*it))) {
            let path = path_of(component);
            let needs = inputs::needs(&*future, component, &future.yaml_or_null(&path)?);
            let mut changed =
                needs.iter().filter(|it| it.sight.host_path().is_some_and(|path| self.files.contains_key(path)));
            let must = match (component, &self.rotation.subject) {
                (Component::Etcd, _) => {
                    changed.any(|need| need.flag.ends_with("trusted-ca-file")) && self.rotation.stage != Stage::Use
                }
                // It reloads its own certificate.
                (Component::ApiServer, Subject::Endpoint { .. }) => false,
                (Component::ApiServer, _) => changed.next().is_some() || restarts.contains_key(&Component::Etcd),
                // Its controllers hold tokens of their own.
                (Component::ControllerManager, Subject::Tokens(_)) => {
                    self.rotation.stage > Stage::Accept && !self.files.is_empty()
                }
                _ => changed.next().is_some(),
            };
            if must || self.files.contains_key(&path) {
                let manifest = FileChange::replacing(&*self.disk, &path, 0o600, Content(future.bytes(&path)?))?;
                let mut pod = PodChange { name: component.to_string(), manifest, limit: None };
                has_peers.then(|| departure::delay(&mut pod)).transpose()?;
                restarts.insert(component, pod);
            }
        }
        let keeps_tokens =
            restarts.contains_key(&Component::ApiServer).then_some(Action::ReadBack(ReadBack::Served(Clients::Tokens)));
        let (storage, controllers): (Vec<_>, Vec<_>) =
            restarts.into_iter().partition(|(it, _)| matches!(it, Component::Etcd | Component::ApiServer));
        let pods = [storage, controllers]
            .into_iter()
            .filter(|it| !it.is_empty())
            .map(|it| Action::Pods(it.into_iter().map(|(_, pod)| pod).collect()));
        let is_kubelets = |path: &String| {
            path == paths::KUBELET_KUBECONFIG
                || path.starts_with(paths::KUBELET_DIR)
                || *path == self.kubelet_authority()
        };
        let kubelet = self.files.keys().any(is_kubelets).then_some(Action::Kubelet(Vec::new()));

        // What goes is needed until its reader has restarted.
        let plain = self.files.values().filter(|file| !file.path.starts_with(paths::MANIFESTS_DIR)).cloned();
        let (late, early): (Vec<_>, Vec<_>) =
            plain.partition(|file| file.after.is_none() && file.path.ends_with(SIGNING));
        let actions = early
            .into_iter()
            .map(Action::File)
            .chain(pods)
            .chain(kubelet)
            .chain(keeps_tokens)
            .chain(late.into_iter().map(Action::File));
        Ok(Change::new(self.rotation.subject.command(), actions, &[]))
    }

    fn future(&self) -> Arc<dyn Files> {
        let real = |file: &FileChange| {
            FileChange::new(resolve(&*self.disk, &file.path).0, file.mode, None, file.after.clone())
        };
        Incoming { files: self.files.values().map(real).collect(), ..Incoming::default() }
            .over(Arc::clone(&self.disk), self.now.into())
    }

    fn put(&mut self, path: &str, mode: u32, content: impl Into<Content>) -> Result<()> {
        FileChange::replacing(&*self.disk, path, mode, content)
            .map(|file| drop(self.files.insert(path.to_owned(), file)))
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        let file = FileChange::new(path, self.disk.mode(path)?.unwrap_or(0o600), self.disk.content(path)?, None);
        drop(self.files.insert(path.to_owned(), file));
        Ok(())
    }

    fn text(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.future().bytes(path)?).into_owned())
    }

    fn pki(&self, name: &str) -> String {
        paths::join(&self.cluster.certificates_dir, name)
    }

    fn kubelet_authority(&self) -> String {
        let config = self.disk.yaml_or_null(paths::KUBELET_CONFIG).unwrap_or_default();
        config["authentication"]["x509"]["clientCAFile"].as_str().map_or(self.pki("ca.crt"), str::to_owned)
    }

    fn edit_kubeconfigs(&mut self, edit: impl Fn(&Self, &str, &mut Kubeconfig)) -> Result<()> {
        for location in CREDENTIALS.iter().map(|it| it.location) {
            let Location::Kubeconfig(path) = location else { continue };
            let Some(text) = self.future().content(path)? else { continue };
            let mut kubeconfig = Kubeconfig::parse(text.0).context(format!("cannot read {path}"))?;
            let before = kubeconfig.to_yaml().ok();
            edit(self, path, &mut kubeconfig);
            let after = kubeconfig.to_yaml().context(format!("cannot write {path}"))?;
            (Some(&after) != before.as_ref()).then(|| self.put(path, 0o600, after)).transpose()?;
        }
        Ok(())
    }

    /// The kubelet's own come from [`super::sign_for_kubelet`], as a worker's do.
    fn renew(&mut self, is_due: impl Fn(&Credential, &Certificate) -> bool) -> Result<()> {
        let (future, mut due) = (self.future(), Vec::new());
        for credential in Credential::renewable(&self.cluster) {
            due.extend(
                renewal::read(&*future, &self.cluster, credential)?
                    .filter(|old| is_due(credential, old))
                    .map(|_| credential),
            );
        }
        let outcomes =
            kubewright_model::parallel::at_once(&due, |credential| renewal::renew(&*future, &self.cluster, credential));
        due.iter().zip(outcomes).try_for_each(|(credential, outcome)| self.take(credential, &outcome?))
    }

    fn take(&mut self, credential: &'static Credential, outcome: &Outcome) -> Result<()> {
        self.unsigned.extend(matches!(outcome, Outcome::External).then_some(credential.name));
        outcome
            .files()
            .iter()
            .try_for_each(|file| file.after.iter().try_for_each(|it| self.put(&file.path, file.mode, it.clone())))
    }

    fn renew_everything(&mut self) -> Result<()> {
        if is_control_plane(&*self.disk) {
            self.renew(|_, _| true)?;
        }
        // The kubelet makes these anew as it starts. It signs them with a CA that it puts behind them, and forgets.
        let own = self
            .disk
            .content(SELF_SIGNED[0])?
            .and_then(|text| Certificate::bundle_from_pem(text.0).ok())
            .unwrap_or_default();
        let is_its_own = own.last().is_some_and(|issuer| issuer.common_name().contains("-ca@"));
        SELF_SIGNED.iter().filter(|_| is_its_own).try_for_each(|path| self.remove(path))
    }

    fn take_signed(&mut self, SentFile { path, content, .. }: &SentFile) -> Result<()> {
        let doing = "cannot read the kubelet's new certificate";
        let (certificate, key) =
            (Certificate::from_pem(&content.0).context(doing)?, PrivateKey::from_pem(&content.0).context(doing)?);
        if path == SERVING {
            return self.put(SERVING, 0o600, content.clone());
        }
        let files = renewal::files_with(&*self.future(), &self.cluster, &KUBELET_CREDENTIAL, &certificate, &key)?;
        self.take(&KUBELET_CREDENTIAL, &Outcome::Renewed { files, added_names: Vec::new() })
    }
}
