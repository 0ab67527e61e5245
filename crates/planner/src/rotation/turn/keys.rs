//! A host's files while a CA or the key of tokens is replaced.

use kubewright_catalog::Component;
use kubewright_model::component::path_of;
use kubewright_model::files::Content;
use kubewright_model::node::is_control_plane;
use kubewright_model::rotation::{Pair, Stage, Swap};
use kubewright_model::settings::pod_flags;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::{Certificate, Material, PrivateKey};
use kubewright_render::Ca;

use super::{SIGNING, Turn, named_by};
use crate::edits::rewrite;
use crate::restore::set_pod_flag;
use crate::rotation::{blocks, holds};

impl Turn<'_> {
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

    pub(super) fn authority(&mut self, ca: Ca, keys: &Swap<Pair>) -> Result<()> {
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

    pub(super) fn tokens(&mut self, keys: &Swap<Pair>) -> Result<()> {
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
}
