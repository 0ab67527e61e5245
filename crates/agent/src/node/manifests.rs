//! The static Pods of a control plane, with every path that they name mounted.

use kubewright_catalog::Component;
use kubewright_check::Policy;
use kubewright_finding::Severity;
use kubewright_model::json::{items, text};
use kubewright_model::{Reporter, Result};
use kubewright_planner::addons::Addon;
use kubewright_planner::{departure, rules};
use kubewright_render::{EtcdMember, File, Mounts, Renderer, paths};

use super::Files;

/// Rendered ahead, so that a fault in any of them is found before the first is written.
#[derive(Clone)]
pub struct Manifests {
    files: Vec<(Component, File)>,
    mounts: Mounts,
    etcd_data_dir: String,
    /// The images to pull ahead. One that a patch names is left to the kubelet, which may have credentials for it.
    pub images: Vec<String>,
}

impl Manifests {
    /// Adds the missing mounts to `renderer`, whose patches must have been read, and renders its Pods.
    pub fn render(renderer: &mut Renderer<'_>, policy: Policy<'_>, reporter: &dyn Reporter) -> Result<Self> {
        let mut mounts = renderer.add_mounts()?;
        let mut refusals = std::mem::take(&mut mounts.findings);
        if policy.as_kubeadm {
            refusals.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
        }
        rules::weigh(refusals, policy, reporter)?;
        let (mut files, mut used) = (Vec::new(), vec![renderer.pause_image()]);
        for component in renderer.pod_components() {
            files.push((component, renderer.manifest(component)?));
            used.push(renderer.view(component)?.image);
        }
        for addon in Addon::ALL {
            let objects = addon.objects(renderer)?;
            let containers = objects.iter().flat_map(|object| items(object, "/spec/template/spec/containers"));
            used.extend(containers.map(|container| text(container, "/image").to_owned()));
        }
        let images = renderer.images().into_iter().filter(|image| used.contains(image)).collect();
        let etcd_data_dir = renderer.etcd_data_dir().to_owned();
        Ok(Self { files, mounts, etcd_data_dir, images })
    }

    /// Has the API server leave its balancer before it stops, as one of several should.
    pub fn delay_departure(&mut self) -> Result<()> {
        for (_, file) in self.files.iter_mut().filter(|(component, _)| *component == Component::ApiServer) {
            if let Some(text) = departure::delayed(&file.text.clone().into())? {
                file.text = String::from_utf8_lossy(&text.0).into_owned();
            }
        }
        Ok(())
    }

    /// The same, with etcd's Pod naming the members of the cluster that it joins.
    pub fn joining(&self, renderer: &Renderer<'_>, members: Vec<EtcdMember>) -> Result<Self> {
        let mut renderer = renderer.clone();
        renderer.node.etcd_members = members;
        Ok(Self { files: vec![(Component::Etcd, renderer.manifest(Component::Etcd)?)], ..self.clone() })
    }

    /// The path of every file that it may write.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|(_, file)| file).chain(&self.mounts.etcd_patch).map(|file| file.path.clone())
    }

    /// Writes a component's manifest and announces its added mounts. With an external etcd there is none for etcd.
    pub fn write(&self, component: Component, files: &Files, reporter: &dyn Reporter) -> Result<()> {
        let phase = if component == Component::Etcd { "etcd" } else { "control-plane" };
        let Some((_, manifest)) = self.files.iter().find(|(own, _)| *own == component) else {
            reporter.step(phase, "External etcd mode: Skipping the creation of a manifest for local etcd");
            return Ok(());
        };
        for added in self.mounts.added.iter().filter(|added| added.need.component == component) {
            reporter.step(phase, &added.to_string());
        }
        if component == Component::Etcd {
            files.create_folder(&self.etcd_data_dir, 0o700)?;
        }
        if let Some(patch) = self.mounts.etcd_patch.as_ref().filter(|_| component == Component::Etcd) {
            files.put(patch)?;
            let (path, folder) = (&patch.path, paths::parent(&patch.path));
            reporter.step(
                phase,
                &format!("Writing {path}: stock kubeadm keeps these mounts only if {folder} is its patches folder"),
            );
        }
        files.create_folder(paths::MANIFESTS_DIR, 0o700)?;
        files.put(manifest)?;
        reporter.step(phase, &format!("Creating static Pod manifest for \"{component}\""));
        Ok(())
    }
}
