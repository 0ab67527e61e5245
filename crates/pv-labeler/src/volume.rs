//! What a PersistentVolume says about its disk.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::gce::{Place, is_name, region_of};
use crate::labels::{self, Topology};

/// The CSI driver for GCE persistent disks.
pub const CSI_DRIVER: &str = "pd.csi.storage.gke.io";
/// What the in-tree provisioner names a disk that it has not made yet.
const PLACEHOLDER_DISK: &str = "placeholder-for-provisioning";
/// What a CSI volume handle holds in place of a project or a place that it does not know.
const UNSPECIFIED: &str = "UNSPECIFIED";
/// The zone of a CSI volume handle that stands for copies of a disk in several zones.
const MULTI_ZONE: &str = "multi-zone";

/// What must be done to learn a volume's zones.
#[derive(Debug, PartialEq)]
pub enum Need {
    /// It is not a GCE disk, or not one disk that exists yet.
    Nothing,
    /// A provisioner has just made the disk and says where.
    Trust(Topology),
    LookUp(DiskRef),
}

/// A disk as a volume names it.
#[derive(Debug, PartialEq)]
pub struct DiskRef {
    pub name: String,
    pub project: Option<String>,
    pub place: Option<Place>,
}

/// A volume that cannot name any disk.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("the volume handle {0:?} is not projects/PROJECT/(zones|regions)/PLACE/disks/NAME")]
    Handle(String),
    #[error("{1:?} cannot be the name of a GCE {0}")]
    Name(&'static str, String),
}

/// Decides from the object alone.
pub fn need(volume: &Value) -> Result<Need, Malformed> {
    let spec = &volume["spec"];
    let mut disk = if let Some(name) = spec["gcePersistentDisk"]["pdName"].as_str() {
        DiskRef { name: name.into(), project: None, place: None }
    } else if spec["csi"]["driver"] == CSI_DRIVER {
        parse_handle(spec["csi"]["volumeHandle"].as_str().unwrap_or_default())?
    } else {
        return Ok(Need::Nothing);
    };
    if disk.name == PLACEHOLDER_DISK || matches!(&disk.place, Some(Place::Zone(zone)) if zone == MULTI_ZONE) {
        return Ok(Need::Nothing);
    }
    if let Some(topology) = provisioned_topology(volume, &disk) {
        return Ok(Need::Trust(topology));
    }
    if disk.place.is_none() {
        disk.place = labelled_place(volume)?;
    }
    let place = disk.place.as_ref().map(|place| match place {
        Place::Zone(zone) => ("zone", zone),
        Place::Region(region) => ("region", region),
    });
    let names = [Some(("disk", &disk.name)), disk.project.as_ref().map(|project| ("project", project)), place];
    if let Some((what, name)) = names.into_iter().flatten().find(|(_, name)| !is_name(name)) {
        return Err(Malformed::Name(what, name.clone()));
    }
    Ok(Need::LookUp(disk))
}

fn parse_handle(handle: &str) -> Result<DiskRef, Malformed> {
    let specified = |text: &str| (text != UNSPECIFIED).then(|| text.to_owned());
    let (project, place, name) = match handle.splitn(7, '/').collect::<Vec<_>>()[..] {
        ["projects", project, "zones", zone, "disks", name] => (project, specified(zone).map(Place::Zone), name),
        ["projects", project, "regions", region, "disks", name] => {
            (project, specified(region).map(Place::Region), name)
        }
        _ => return Err(Malformed::Handle(handle.into())),
    };
    Ok(DiskRef { name: name.into(), project: specified(project), place })
}

/// Trusting a provisioner keeps an outage of the API from stranding the disk that it has just made.
fn provisioned_topology(volume: &Value, disk: &DiskRef) -> Option<Topology> {
    volume["metadata"]["annotations"].get("pv.kubernetes.io/provisioned-by")?;
    let by_labels = [labels::STABLE, labels::BETA].into_iter().find_map(|keys| {
        let zones = labels::split_zones(label(volume, keys.zone)?);
        let topology = Topology { keys, zones, region: label(volume, keys.region)?.into() };
        Some(topology).filter(|topology| !topology.zones.is_empty())
    });
    by_labels.or_else(|| match disk.place.as_ref()? {
        Place::Zone(zone) => Topology::of(BTreeSet::from([zone.clone()])),
        Place::Region(_) => Topology::of(labels::affinity_zones(volume)),
    })
}

fn labelled_place(volume: &Value) -> Result<Option<Place>, Malformed> {
    let Some(text) = label(volume, labels::STABLE.zone).or_else(|| label(volume, labels::BETA.zone)) else {
        return Ok(None);
    };
    let zones = labels::split_zones(text);
    match zones.first().and_then(|zone| Some((zone, region_of(zone)?))) {
        Some((zone, _)) if zones.len() == 1 => Ok(Some(Place::Zone(zone.clone()))),
        Some((_, region)) => Ok(Some(Place::Region(region.into()))),
        None => Err(Malformed::Name("zone", text.into())),
    }
}

fn label<'a>(volume: &'a Value, key: &str) -> Option<&'a str> {
    volume["metadata"]["labels"][key].as_str().filter(|value| !value.is_empty())
}
