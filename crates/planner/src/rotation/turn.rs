//! What one stage changes on one host. It is read off the host's files, so a turn that is repeated changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_config::net::parse_ip;
use kubewright_config::{ClusterConfiguration, Doc};
use kubewright_model::component::path_of;
use kubewright_model::files::{Content, Files};
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::{Action, Change, Clients, FileChange, Outcome as ReadBack, PodChange};
use kubewright_model::node::{endpoint_of, is_control_plane};
use kubewright_model::rotation::{Pair, Rotation, Stage, Subject, Swap};
use kubewright_model::settings::pod_flags;
use kubewright_model::state::inputs;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Certificate, Kubeconfig, Material, PrivateKey};
use kubewright_render::{CREDENTIALS, Ca, Credential, KUBELET_CREDENTIAL, Location, POD_COMPONENTS, paths, resolve};
use serde_json::Value;

use super::begin::host_of;
use super::kubelet::SERVING;
use super::{blocks, holds};
use crate::edits::rewrite;
use crate::host::SentFile;
use crate::renewal::{self, Outcome};
use crate::restore::set_pod_flag;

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
    pub fn change(&self) -> Result<Change> {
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
                restarts.insert(component, PodChange { name: component.to_string(), manifest, limit: None });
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

    /// The one that signs comes first, since kubeadm signs with that. What else the file holds stays.
    fn bundle(&self, present: &str, keys: &Swap<Pair>) -> String {
        let (issuing, other) = keys.at(self.rotation.stage);
        let is_foreign = |(block, _): &(&str, String)| !holds(block, &keys.old) && !holds(block, &keys.new);
        let foreign = blocks(present).filter(is_foreign).map(|(block, _)| format!("{block}\n"));
        [issuing].into_iter().chain(other).map(|pair| pair.public.clone()).chain(foreign).collect()
    }

    fn accept_in(&mut self, path: &str, keys: &Swap<Pair>) -> Result<()> {
        let present = self.text(path)?;
        if !holds(&present, &keys.old) && !holds(&present, &keys.new) {
            return Err(Error::new(format!("{path} has neither the old {} nor the new", self.rotation.subject.noun())));
        }
        self.put(path, 0o644, self.bundle(&present, keys))
    }

    fn issue_with(&mut self, path: &str, keys: &Swap<Pair>) -> Result<()> {
        match keys.at(self.rotation.stage).0.private.clone() {
            Some(key) => self.put(path, 0o600, key),
            None => self.remove(path),
        }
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

    fn authority(&mut self, ca: Ca, keys: &Swap<Pair>) -> Result<()> {
        if ca == Ca::Kubernetes {
            // One that is named by its path is among the files below.
            self.edit_kubeconfigs(|turn, _, kubeconfig| {
                if let Some(Material::Embedded(present)) = kubeconfig.authority() {
                    kubeconfig.set_authority(Material::Embedded(
                        turn.bundle(&String::from_utf8_lossy(&present), keys).into(),
                    ));
                }
            })?;
            let own = [self.kubelet_authority(), self.pki("ca.crt")]
                .into_iter()
                .filter(|path| self.text(path).is_ok_and(|it| holds(&it, &keys.old)));
            Vec::from_iter(own).iter().try_for_each(|path| self.accept_in(path, keys))?;
        }
        if !is_control_plane(&*self.disk) {
            return Ok(());
        }
        let [certificate, key] = ca.keys().files().map(|name| self.pki(name));
        self.accept_in(&certificate, keys).and_then(|()| self.issue_with(&key, keys))?;
        if ca == Ca::Kubernetes {
            self.keep_signer_alone(&certificate, keys)?;
        }
        let issuer = Certificate::from_pem(&keys.at(self.rotation.stage).0.public).context("cannot read the CA")?;
        self.renew(|credential, old| credential.signer == ca && !old.is_signed_by(&issuer))
    }

    fn keep_signer_alone(&mut self, bundle: &str, keys: &Swap<Pair>) -> Result<()> {
        let (path, alone, is_last) =
            (path_of(Component::ControllerManager), self.pki(SIGNING), self.rotation.stage >= Stage::Drop);
        let (text, [from, to]) = (self.disk.content(&path)?, if is_last { [&alone, bundle] } else { [bundle, &alone] });
        let mut pod = text.as_ref().map(Content::yaml).unwrap_or_default();
        let signing = pod_flags(&pod).filter(|(name, value)| {
            name.starts_with("cluster-signing-") && name.ends_with("cert-file") && *value == from
        });
        let flags = Vec::from_iter(signing.map(|(name, _)| name.to_owned()));
        flags.iter().for_each(|name| set_pod_flag(&mut pod, name, to));
        (!flags.is_empty()).then(|| self.put(&path, 0o600, rewrite(text.as_ref(), &pod)?)).transpose()?;
        if is_last {
            self.remove(&alone)
        } else {
            self.put(&alone, 0o644, keys.at(self.rotation.stage).0.public.clone())
        }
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

    fn tokens(&mut self, keys: &Swap<Pair>) -> Result<()> {
        let named = |component, flag| {
            Ok::<_, Error>(named_by(&*self.disk, component, &self.disk.yaml_or_null(&path_of(component))?, &[flag]))
        };
        let signers = [
            named(Component::ApiServer, "service-account-signing-key-file")?,
            named(Component::ControllerManager, "service-account-private-key-file")?,
        ];
        let has_one =
            |path: &String| self.text(path).is_ok_and(|text| holds(&text, &keys.old) || holds(&text, &keys.new));
        let public = named(Component::ApiServer, "service-account-key-file")?.into_iter().find(has_one);
        self.accept_in(
            &public
                .context("no --service-account-key-file of its API server has the public key in a file of its own")?,
            keys,
        )?;
        // A file that has the right key already keeps its own text.
        let wanted = &keys.at(self.rotation.stage).0.public;
        let is_other = |path: &String| {
            self.text(path)
                .ok()
                .and_then(|it| PrivateKey::from_pem(it).ok())
                .is_none_or(|it| it.public_pem() != *wanted)
        };
        Vec::from_iter(signers.concat().into_iter().filter(is_other))
            .iter()
            .try_for_each(|path| self.issue_with(path, keys))
    }

    fn endpoint(&mut self, urls: &Swap<String>, keeps_old_name: bool) -> Result<()> {
        let own = endpoint_of(&self.disk.yaml_or_null(&path_of(Component::ApiServer))?);
        let is_local = |url: &str| {
            own.as_ref().is_some_and(|own| {
                own.advertise_address == host_of(url) && url.ends_with(&format!(":{}", own.bind_port))
            })
        };
        if self.rotation.stage > Stage::Accept {
            // A control plane's own components stay with the API server beside them.
            self.edit_kubeconfigs(|_, path, kubeconfig| {
                let is_shared =
                    own.is_none() || [paths::ADMIN_KUBECONFIG, paths::SUPER_ADMIN_KUBECONFIG].contains(&path);
                if kubeconfig.server() == urls.old && (is_shared || !is_local(&urls.old)) {
                    kubeconfig.set_server(&urls.new);
                }
            })?;
        }
        let Some((own, credential)) = own.zip(CREDENTIALS.iter().find(|it| it.name == "apiserver")) else {
            return Ok(());
        };
        let Some(present) = renewal::read(&*self.disk, &self.cluster, credential)? else { return Ok(()) };
        let ((old, new), mut spec) = (
            (host_of(&urls.old), host_of(&urls.new)),
            present.to_spec(self.cluster.certificate_validity_period.to_std()),
        );
        let before = spec.clone();
        if !present.covers(new) {
            spec.ips.extend(parse_ip(new));
            spec.dns_names.extend(parse_ip(new).is_none().then(|| new.to_owned()));
        }
        let node = renewal::read(&*self.disk, &self.cluster, &KUBELET_CREDENTIAL)?.map(|it| it.common_name());
        let is_needed =
            keeps_old_name || old == new || old == own.advertise_address || node == Some(format!("system:node:{old}"));
        if self.rotation.stage >= Stage::Drop
            && !is_needed
            && !self.cluster.api_server.cert_sans.iter().any(|it| it == old)
        {
            spec.ips.retain(|address| Some(*address) != parse_ip(old));
            spec.dns_names.retain(|name| name != old);
        }
        match (spec != before).then(|| renewal::renew_as(&*self.disk, &self.cluster, credential, spec)).transpose()? {
            Some(Outcome::External) if present.covers(new) => Ok(()),
            Some(Outcome::External) => Err(Error::new(format!(
                "its CA is external: have apiserver.crt signed for {new} too, and run this again"
            ))),
            outcome => outcome.map_or(Ok(()), |outcome| self.take(credential, &outcome)),
        }
    }
}
