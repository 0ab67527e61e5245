//! A host's files in a move of the endpoint.

use kubewright_catalog::Component;
use kubewright_config::net::parse_ip;
use kubewright_model::component::path_of;
use kubewright_model::node::endpoint_of;
use kubewright_model::rotation::{Stage, Swap};
use kubewright_model::{Error, Result};
use kubewright_render::{CREDENTIALS, KUBELET_CREDENTIAL, paths};

use super::Turn;
use crate::renewal::{self, Outcome};
use crate::rotation::begin::host_of;

impl Turn<'_> {
    pub(super) fn endpoint(&mut self, urls: &Swap<String>, keeps_old_name: bool) -> Result<()> {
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
