//! Certificates that are renewed, and those whose names change.

use std::collections::BTreeSet;

use kubewright_check::change::{CA_REPLACED, NEEDS_SIGNING};
use kubewright_config::net::parse_ip;
use kubewright_model::journal::{Action, FileChange};
use kubewright_model::settings::{Difference, Setting};
use kubewright_model::{Context, Result};
use kubewright_pki::{CertSpec, Certificate, PrivateKey, Usage};
use kubewright_render::{Ca, Leaf};

use super::{FileEffect, Planner};
use crate::desired::Part;
use crate::renewal::{self, Outcome, load_authority};

impl Planner<'_> {
    /// They are renewed only beside a restart, which brings them into use.
    pub(super) fn renewals(&mut self) -> Result<()> {
        if !self.terms.has(Part::Renewal) || self.actions.pods().next().is_none() || !self.plan.refusals.is_empty() {
            return Ok(());
        }
        let (mut renewed, mut external) = (Vec::new(), Vec::new());
        for (credential, outcome) in renewal::renew_all(self.seen.disk(), &self.target.expected.cluster)? {
            match outcome {
                _ if credential.name.starts_with("etcd") && !self.terms.has(Part::Etcd) => {}
                Outcome::Renewed { files, .. } => renewed.extend(files.into_iter().map(Action::File)),
                Outcome::External => external.push(credential.name),
                Outcome::Missing => {}
            }
        }
        if !external.is_empty() {
            self.plan.notes.push(format!("These have an external CA, and are not renewed: {}", external.join(", ")));
        }
        renewed.append(&mut self.actions.inputs);
        self.actions.inputs = renewed;
        Ok(())
    }

    /// Each keeps its key, so a server never sees a pair that does not match. It says whether the API server's is
    /// among them; etcd reads its own at each handshake.
    pub(super) fn certificate_names(&mut self) -> Result<bool> {
        let node = &self.target.node;
        if !node.node.is_control_plane || !self.terms.has(Part::CertificateNames) || !self.plan.refusals.is_empty() {
            return Ok(false);
        }
        let mut for_api_server = false;
        for leaf in node.certificates().iter().filter(|leaf| leaf.spec.usages.contains(&Usage::Server)) {
            for_api_server |= self.certificate(leaf)? && leaf.signer == Ca::Kubernetes;
        }
        Ok(for_api_server)
    }

    fn certificate(&mut self, leaf: &Leaf) -> Result<bool> {
        let (node, disk) = (&self.target.node, self.seen.disk());
        let [path, key, ca] = [(leaf.stem, "crt"), (leaf.stem, "key"), (leaf.signer.stem(), "crt")]
            .map(|(stem, ending)| node.pki_path(&format!("{stem}.{ending}")));
        let Some(text) = disk.content(&path)? else { return Ok(false) };
        let chain = Certificate::bundle_from_pem(text.0).context(format!("cannot read {path}"))?;
        let Some((old, intermediates)) = chain.split_first() else { return Ok(false) };
        let authorities = Certificate::bundle_from_pem(disk.bytes(&ca)?).context(format!("cannot read {ca}"))?;
        if !old.chains_to(&authorities, intermediates) {
            self.plan.refuse(
                &CA_REPLACED,
                format!(
                    "the CA in {ca} did not sign {path}; put the old one back, and have `kubewright rotate ca` replace it"
                ),
            );
            return Ok(false);
        }

        // A name that no config ever gave was added by hand, and stays.
        let origins = self.target.origins.all().flat_map(|origin| origin.certificates());
        let configured: BTreeSet<_> =
            origins.filter(|other| other.name == leaf.name).flat_map(|other| names(&other.spec)).collect();
        let (held, wanted) = (names(&old.to_spec(leaf.spec.validity)), names(&leaf.spec));
        let dropped: BTreeSet<_> =
            held.iter().filter(|name| configured.contains(*name) && !wanted.contains(*name)).cloned().collect();
        let mut new_names: BTreeSet<_> = held.difference(&dropped).cloned().collect();
        let missing = old.missing_names(&leaf.spec);
        if missing.is_empty() && dropped.is_empty() {
            return Ok(false);
        }
        if node.is_external(leaf.signer) {
            let advice = format!(
                "the key of {ca} is not here, so have its owner sign {path} for: {}",
                Vec::from_iter(wanted).join(", ")
            );
            if missing.iter().all(|name| configured.contains(name)) {
                self.plan.warnings.push(advice);
            } else {
                self.plan.refuse(&NEEDS_SIGNING, advice);
            }
            return Ok(false);
        }
        new_names.extend(wanted);
        let mut spec = old.to_spec(leaf.spec.validity);
        spec.ips = new_names.iter().filter_map(|name| parse_ip(name)).collect();
        spec.dns_names = new_names.iter().filter(|name| parse_ip(name).is_none()).cloned().collect();
        let key = PrivateKey::from_pem(disk.bytes(&key)?).context(format!("cannot read {key}"))?;
        let new = load_authority(disk, &node.cluster, leaf.signer)?
            .issue(&spec, &key)
            .context(format!("cannot sign {path}"))?;
        let text: String = std::iter::once(&new).chain(intermediates).map(Certificate::to_pem).collect();
        self.actions.inputs.push(Action::File(FileChange::replacing(disk, &path, 0o644, text)?));

        let name = |from: Option<&String>, to: Option<&String>| Difference {
            setting: Setting::named("name"),
            from: from.map(|name| name.as_str().into()),
            to: to.map(|name| name.as_str().into()),
        };
        let changes: Vec<_> = new_names
            .difference(&held)
            .map(|added| name(None, Some(added)))
            .chain(dropped.iter().map(|gone| name(Some(gone), None)))
            .collect();
        self.plan.files.push(FileEffect::new(&path, "is a certificate that is issued again", &changes));
        Ok(true)
    }
}

fn names(spec: &CertSpec) -> BTreeSet<String> {
    spec.dns_names.iter().cloned().chain(spec.ips.iter().map(ToString::to_string)).collect()
}
