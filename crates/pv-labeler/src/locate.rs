//! Finds the zones of a disk, among those that gce.conf says to manage.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::future::{join_all, try_join};
use kubewright_gce_conf::GceConf;
use tokio::time::Instant;

use crate::gce::{CallError, Compute, Metadata, Place, is_name, region_of};
use crate::labels::{STABLE, Topology};
use crate::metrics::Metrics;
use crate::volume::DiskRef;

/// Why a disk has no one place. Each text follows the disk's name.
#[derive(Debug, thiserror::Error)]
pub enum NotLocated {
    #[error(
        "was found in no managed zone, and `multizone` is off, so only {zone} and the regional disks of {region} were \
         searched. Set `multizone = true` in gce.conf, or give the volume the label {}",
        STABLE.zone
    )]
    OutsideLocalZone { zone: String, region: String },
    #[error(
        "was found in no managed zone ({zones}) of project {project}, nor among the regional disks of {region}. Check \
         its name, or for another region give the volume the label {}",
        STABLE.zone
    )]
    OutsideRegion { zones: String, project: String, region: String },
    #[error("was not found in {place} of project {project}, where the volume says that it is. Check its name and zone")]
    NotWhereNamed { place: Place, project: String },
    #[error("exists in more than one zone ({zones}). Choose one with the label {}", STABLE.zone)]
    Ambiguous { zones: String },
    #[error("could not be looked up in {place}: {cause}")]
    Api { place: Place, cause: CallError },
}

/// The Compute API and the zones to search in it.
pub struct Locator {
    compute: Compute,
    project: String,
    region: String,
    zones: BTreeSet<String>,
    /// The key that widened the search to the whole region.
    widened_by: Option<&'static str>,
}

impl Locator {
    /// Settles the project and the managed zones, asking the metadata server only for what gce.conf leaves out.
    pub async fn start(conf: &GceConf, metrics: Arc<Metrics>, deadline: Instant) -> anyhow::Result<Self> {
        let metadata = Metadata::from_environment()?;
        let project = match conf.project_id.clone() {
            Some(project) => project,
            None => metadata.project(deadline).await.context("gce.conf sets no `project-id`")?,
        };
        let zone = match conf.local_zone.clone() {
            Some(zone) => zone,
            None => metadata.zone(deadline).await.context("gce.conf sets no `local-zone`")?,
        };
        ensure!(is_name(&project), "{project:?} cannot be a project: check `project-id` in gce.conf");
        let region = region_of(&zone).filter(|_| is_name(&zone)).map(String::from);
        let region = region.with_context(|| format!("{zone:?} cannot be a zone: check `local-zone` in gce.conf"))?;
        let compute = Compute::new(conf, metadata, metrics.clone())?;
        let widened_by = conf.manages_whole_region().then_some(if conf.multizone { "multizone" } else { "regional" });
        let zones = match widened_by {
            None => BTreeSet::from([zone]),
            Some(_) => {
                let zones = compute.zones(&project, &region, deadline).await;
                zones.with_context(|| format!("cannot list the zones of {region} in project {project}"))?
            }
        };
        ensure!(!zones.is_empty(), "the Compute API lists no zone in {region}: check `local-zone` in gce.conf");
        metrics.set_managed_zones(zones.len());
        Ok(Self { compute, project, region, zones, widened_by })
    }

    /// One call if the volume names a place, else one for the region and one for each managed zone, all at once.
    pub async fn locate(&self, disk: &DiskRef, deadline: Instant) -> Result<Topology, NotLocated> {
        if let Some(place) = &disk.place {
            let missing = || NotLocated::NotWhereNamed { place: place.clone(), project: self.project_of(disk).into() };
            return self.look_in(place.clone(), disk, deadline).await?.ok_or_else(missing);
        }
        // A regional disk wins over zonal ones, so any answer but "absent" ends the search at once.
        let regional = async {
            let answer = self.look_in(Place::Region(self.region.clone()), disk, deadline).await;
            answer.transpose().map_or(Ok(()), Err)
        };
        let zonal = join_all(self.zones.iter().map(|zone| self.look_in(Place::Zone(zone.clone()), disk, deadline)));
        let answers = match try_join(regional, async { Ok(zonal.await) }).await {
            Ok(((), answers)) => answers,
            Err(regional_answer) => return regional_answer,
        };
        // A zone that did not answer may hold a disk of the same name, so one hit is not enough.
        let mut found = answers.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        if found.len() > 1 {
            return Err(NotLocated::Ambiguous { zones: list(found.iter().flat_map(|topology| &topology.zones)) });
        }
        found.pop().ok_or_else(|| self.nowhere(disk))
    }

    async fn look_in(&self, place: Place, disk: &DiskRef, deadline: Instant) -> Result<Option<Topology>, NotLocated> {
        let zones = self.compute.disk_zones(self.project_of(disk), &place, &disk.name, deadline).await;
        let topology = |zones| Topology::of(zones).ok_or_else(|| CallError::permanent("its zone names no region"));
        zones.and_then(|zones| zones.map(topology).transpose()).map_err(|cause| NotLocated::Api { place, cause })
    }

    fn project_of<'a>(&'a self, disk: &'a DiskRef) -> &'a str {
        disk.project.as_deref().unwrap_or(&self.project)
    }

    fn nowhere(&self, disk: &DiskRef) -> NotLocated {
        let (zones, region) = (list(&self.zones), self.region.clone());
        match self.widened_by {
            None => NotLocated::OutsideLocalZone { zone: zones, region },
            Some(_) => NotLocated::OutsideRegion { zones, project: self.project_of(disk).into(), region },
        }
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = self.widened_by.map_or("`multizone` is off".into(), |key| format!("`{key}` is on"));
        let (zones, project, tokens) = (list(&self.zones), &self.project, self.compute.token_source());
        write!(out, "managing zones {zones} of project {project} ({why}), with tokens from {tokens}")
    }
}

fn list<'a>(zones: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(zones.into_iter().map(String::as_str)).join(", ")
}
