//! The cloud providers and volume plugins that were once built into Kubernetes, and what became of each.

use crate::{Component, Minor, Release};

/// A value of `--cloud-provider` that named code inside Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CloudProvider {
    pub name: &'static str,
    /// The first release without it.
    pub removed: Minor,
    /// The project whose cloud-controller-manager does its work now.
    pub successor: &'static str,
}

const PROVIDERS: &[CloudProvider] = &[
    CloudProvider { name: "aws", removed: Minor(27), successor: "cloud-provider-aws" },
    CloudProvider { name: "azure", removed: Minor(30), successor: "cloud-provider-azure" },
    CloudProvider { name: "cloudstack", removed: Minor(16), successor: "cloudstack-kubernetes-provider" },
    CloudProvider { name: "gce", removed: Minor(31), successor: "cloud-provider-gcp" },
    CloudProvider { name: "openstack", removed: Minor(26), successor: "cloud-provider-openstack" },
    CloudProvider { name: "vsphere", removed: Minor(30), successor: "cloud-provider-vsphere" },
];

impl CloudProvider {
    /// The provider of this name. `external` is none.
    pub fn named(name: &str) -> Option<Self> {
        PROVIDERS.iter().find(|provider| provider.name == name).copied()
    }
}

/// A volume plugin that has left Kubernetes, or is leaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VolumePlugin {
    /// As a StorageClass names it, such as `kubernetes.io/rbd`.
    pub name: &'static str,
    /// Its key in a PersistentVolume's `spec`.
    pub field: &'static str,
    /// The CSI driver that does its work now.
    pub driver: Option<&'static str>,
    /// The cloud provider that its built-in code needs.
    pub provider: Option<&'static str>,
    /// The program that its built-in code runs in the controller manager.
    pub program: Option<&'static str>,
    /// The feature gate that hands its objects to the driver.
    gate: Option<&'static str>,
    /// The first release in which its objects go to the driver unasked.
    redirected: Option<Minor>,
    /// The first release in which nothing serves its objects.
    dead: Option<Minor>,
}

/// What serves a plugin's StorageClasses and volumes at one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServedBy {
    /// Kubernetes' own code.
    BuiltIn,
    /// This CSI driver, which must be installed.
    Redirected(&'static str),
    /// Nothing, since this release.
    Dead(Minor),
}

const PLUGINS: &[VolumePlugin] = &[
    redirected("kubernetes.io/aws-ebs", "awsElasticBlockStore", "ebs.csi.aws.com", "CSIMigrationAWS", 23).on("aws"),
    redirected("kubernetes.io/azure-disk", "azureDisk", "disk.csi.azure.com", "CSIMigrationAzureDisk", 23).on("azure"),
    redirected("kubernetes.io/azure-file", "azureFile", "file.csi.azure.com", "CSIMigrationAzureFile", 24).on("azure"),
    redirected("kubernetes.io/cinder", "cinder", "cinder.csi.openstack.org", "CSIMigrationOpenStack", 21)
        .on("openstack"),
    redirected("kubernetes.io/gce-pd", "gcePersistentDisk", "pd.csi.storage.gke.io", "CSIMigrationGCE", 23).on("gce"),
    redirected("kubernetes.io/portworx-volume", "portworxVolume", "pxd.portworx.com", "CSIMigrationPortworx", 31),
    redirected("kubernetes.io/vsphere-volume", "vsphereVolume", "csi.vsphere.vmware.com", "CSIMigrationvSphere", 25)
        .on("vsphere"),
    dead("kubernetes.io/cephfs", "cephfs", Some("cephfs.csi.ceph.com"), 31),
    dead("kubernetes.io/flocker", "flocker", None, 25),
    dead("kubernetes.io/glusterfs", "glusterfs", None, 26),
    dead("kubernetes.io/photon-pd", "photonPersistentDisk", None, 16),
    dead("kubernetes.io/quobyte", "quobyte", Some("csi.quobyte.com"), 25),
    VolumePlugin {
        program: Some("rbd"),
        gate: Some("CSIMigrationRBD"),
        ..dead("kubernetes.io/rbd", "rbd", Some("rbd.csi.ceph.com"), 31)
    },
    dead("kubernetes.io/scaleio", "scaleIO", Some("csi-vxflexos.dellemc.com"), 22),
    dead("kubernetes.io/storageos", "storageos", None, 25),
];

type Text = &'static str;

const fn dead(name: Text, field: Text, driver: Option<Text>, since: u16) -> VolumePlugin {
    let dead = Some(Minor(since));
    VolumePlugin { name, field, driver, provider: None, program: None, gate: None, redirected: None, dead }
}

const fn redirected(name: Text, field: Text, driver: Text, gate: Text, since: u16) -> VolumePlugin {
    VolumePlugin { gate: Some(gate), redirected: Some(Minor(since)), dead: None, ..dead(name, field, Some(driver), 0) }
}

impl VolumePlugin {
    const fn on(self, provider: Text) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Every such plugin.
    pub fn all() -> impl Iterator<Item = Self> {
        PLUGINS.iter().copied()
    }

    /// The plugin that a StorageClass's `provisioner` names.
    pub fn named(provisioner: &str) -> Option<Self> {
        Self::all().find(|plugin| plugin.name == provisioner)
    }

    /// What serves it at `release`. `setting` gives what the controller manager is told about a feature gate.
    pub fn served_by(&self, release: Release, setting: impl Fn(&str) -> Option<bool>) -> ServedBy {
        if let Some(since) = self.dead.filter(|&since| release.minor() >= since) {
            return ServedBy::Dead(since);
        }
        let gate = self.gate.and_then(|gate| release.gate(Component::ControllerManager, gate));
        let chosen = gate.filter(|gate| !gate.locked).and_then(|gate| setting(gate.name));
        let is_redirected = chosen.unwrap_or(self.redirected.is_some_and(|since| release.minor() >= since));
        self.driver.filter(|_| is_redirected).map_or(ServedBy::BuiltIn, ServedBy::Redirected)
    }

    /// What to use in its place, such as "the CSI driver rbd.csi.ceph.com".
    pub fn successor(&self) -> String {
        self.driver.map_or("storage that has a CSI driver".into(), |driver| format!("the CSI driver {driver}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalog;

    #[test]
    fn redirection_follows_the_gates_of_the_real_binaries() {
        for (plugin, name) in VolumePlugin::all().filter_map(|plugin| Some((plugin, plugin.gate?))) {
            let with_gate = |release: Release| Some((release, release.gate(Component::ControllerManager, name)?));
            let measured: Vec<_> =
                Catalog::embedded().releases().filter(Release::is_measured).filter_map(with_gate).collect();
            assert!(!measured.is_empty(), "no measured release has {name}");
            for (release, gate) in measured {
                let is_redirected = |choice| matches!(plugin.served_by(release, |_| choice), ServedBy::Redirected(_));
                assert_eq!(is_redirected(None), gate.default, "{} at {release:?}", plugin.name);
                assert_eq!(is_redirected(Some(!gate.default)) == gate.default, gate.locked);
            }
        }
    }
}
