//! Programs and images from the operator's folder, for hosts with no other source.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kubewright_catalog::Version;
use kubewright_model::{Activity, Result};
use kubewright_planner::cluster::{Preview, Request, Supply};
use kubewright_planner::procedure::Fault;
use kubewright_planner::versions::is_same;
use kubewright_planner::words::listed;

use super::Proposal;
use crate::sources;

pub(super) type Digests = BTreeMap<PathBuf, String>;

impl Proposal<'_> {
    /// What a new host lacks of the folder.
    pub(super) fn supplies_of_newcomer(&self, place: usize) -> Vec<&Supply> {
        let (facts, version) = (&self.facts[place], &self.agenda.version);
        let kubelet = self.wanted.kubelet_order(&self.wanted.inventory.hosts[place], version).version;
        let mut all = self.wanted.supplies(version, &facts.architecture);
        all.retain(|it| it.name != "kubelet" && (!facts.has_runtime || is_images(it) || it.name.starts_with("cni/")));
        let has_kubelet = facts.kubelet.as_ref().is_some_and(|own| is_same(own, &kubelet));
        all.extend(self.kubelet_supply(place, &kubelet).filter(|_| !has_kubelet));
        all
    }

    pub(super) fn kubelet_supply(&self, place: usize, version: &Version) -> Option<&Supply> {
        self.wanted.supplies(version, &self.facts[place].architecture).into_iter().find(|it| it.name == "kubelet")
    }

    pub(super) fn image_supplies(&self, place: usize, version: &Version) -> impl Iterator<Item = &Supply> {
        self.wanted.supplies(version, &self.facts[place].architecture).into_iter().filter(|it| is_images(it))
    }

    /// Holds each file that will be sent against its checksum.
    pub(super) fn verify_supplies(&mut self, preview: &mut Preview) -> Result<()> {
        let new = self.agenda.first.iter().chain(&self.agenda.newcomers).flat_map(|at| self.supplies_of_newcomer(*at));
        let mut needed: BTreeMap<_, _> = new.map(|supply| (&supply.path, supply)).collect();
        for upgrade in &self.agenda.upgrades {
            let images = self.agenda.members.iter().flat_map(|at| self.image_supplies(*at, &upgrade.version));
            let kubelets = upgrade.kubelets.iter().filter_map(|it| self.kubelet_supply(it.host, &it.to));
            needed.extend(images.chain(kubelets).map(|supply| (&supply.path, supply)));
        }
        let (mut digests, mut unlisted) = (Digests::new(), Vec::new());
        for (path, supply) in needed {
            self.operator.reporter.progress(&format!("reading {}", path.display()));
            let (digest, has_checksum) = sources::verified(supply)?;
            unlisted.extend((!has_checksum).then(|| path.display().to_string()));
            digests.insert(path.clone(), digest);
        }
        preview
            .notes
            .extend((!unlisted.is_empty()).then(|| format!("no checksum file vouches for {}", listed(&unlisted))));
        self.digests = digests;
        Ok(())
    }

    /// The host keeps each only if it arrives with the digest that was verified here.
    pub(super) fn send<'s>(&self, place: usize, supplies: impl IntoIterator<Item = &'s Supply>) -> Result<(), Fault> {
        supplies.into_iter().try_for_each(|Supply { version, name, path, .. }| {
            self.operator.tell(place, Activity::Did(&format!("Sending {}", path.display())));
            let digest = self.digests.get(path).cloned().unwrap_or_default();
            let request = Request::Receive { version: version.clone(), name: name.clone(), digest };
            self.operator.ask_with(place, request, Some(path), &|activity| self.operator.tell(place, activity))
        })
    }
}

fn is_images(supply: &Supply) -> bool {
    supply.name.ends_with(".tar")
}
