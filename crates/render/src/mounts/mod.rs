//! Mounts by construction: whatever a static Pod will open is made visible to it.

mod choice;
mod needs;
mod references;
mod view;

use std::fmt;

use kubewright_catalog::{Component, PathRole};
use kubewright_config::HostPathMount;
use kubewright_finding::Finding;
use serde_json::json;

pub use self::choice::{folder_advice, volume_name};
pub use self::needs::{Need, Referrer};
pub use self::references::exec_command;
pub use self::view::{Mount, PodView, Sight};
use crate::paths::file_name;
use crate::pods::{same_path, volume_json};
use crate::renderer::to_yaml;
use crate::{BAD_PATCH, File, Renderer, Result, paths};

/// The rule of a path that could be mounted only with a shared folder.
pub const PATH_NEEDS_FOLDER: &str = "path-needs-folder";
/// The name of the patch file that holds etcd's added mounts. It sorts after the usual names.
pub const ETCD_MOUNTS_PATCH: &str = "etcd_kubewright-mounts.yaml";
const VOLUME_PREFIX: &str = "kubewright-";
/// A bound on the work that a hostile file can cause, far above what a real Pod needs.
const MOST_ADDED: usize = 100;

/// What [`Renderer::add_mounts`] did.
#[derive(Debug, Clone, Default)]
pub struct Mounts {
    pub added: Vec<AddedMount>,
    /// What could not be mounted.
    pub findings: Vec<Finding>,
    /// To be written, so that stock kubeadm keeps etcd's mounts when it is given the folder as `--patches`.
    pub etcd_patch: Option<File>,
}

/// A volume that kubewright added. It displays as the sentence that announces it.
#[derive(Debug, Clone)]
pub struct AddedMount {
    pub volume: HostPathMount,
    pub need: Need,
}

impl fmt::Display for AddedMount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { volume, need } = self;
        let access = if volume.read_only { "read-only" } else { "writable" };
        write!(f, "Mounting {} into {}, {access}, for {}", volume.host_path, need.component, need.named_by())?;
        if !volume.path_type.starts_with("Directory") {
            write!(f, "; it is mounted alone, so replacing it needs a restart of {}", need.component)?;
        }
        Ok(())
    }
}

/// Whether a volume of this name was added by kubewright and not by the user.
pub fn is_added_volume(name: &str) -> bool {
    name.starts_with(VOLUME_PREFIX)
}

impl Renderer<'_> {
    /// The main container of a component's patched Pod.
    pub fn view(&self, component: Component) -> Result<PodView> {
        Ok(PodView::new(component, &self.pod(component)?))
    }

    /// Mounts whatever the static Pods could not see, so that [`Self::pod`] and `kubeadm-config` hold it from now on.
    /// Call it once the patches are read. Whether an input exists is for the rules to say.
    pub fn add_mounts(&mut self) -> Result<Mounts> {
        self.patches.files.retain(|file| file_name(file.source.name()) != ETCD_MOUNTS_PATCH);
        let mut mounts = Mounts::default();
        for component in self.pod_components() {
            let first = mounts.added.len();
            // One at a time, since a volume may meet later needs, or show a link that leads to another.
            while let Some(added) = self.next_mount(component, &mounts.added[first..])? {
                if let Some(volumes) = self.extra_volumes_mut(component) {
                    volumes.push(added.volume.clone());
                }
                mounts.added.push(added);
                if component == Component::Etcd {
                    mounts.etcd_patch = Some(self.patch_etcd(&mounts.added[first..])?);
                }
            }
            let view = self.view(component)?;
            let unmet = self.needs(component, &view).into_iter().filter(is_unmet);
            mounts.findings.extend(unmet.map(|need| self.refusal(&need, &view)));
        }
        Ok(mounts)
    }

    fn next_mount(&self, component: Component, added: &[AddedMount]) -> Result<Option<AddedMount>> {
        let view = self.view(component)?;
        let mut needs = self.needs(component, &view);
        // Outputs go first, lest an input's read-only folder hide them; outer folders go before inner ones.
        needs.sort_by_key(|need| (!need.role.is_output(), need.path.matches('/').count()));
        let wanted = needs.into_iter().filter_map(|need| {
            let volume = match &need.sight {
                // An input stays read-only even in an output's folder.
                Sight::Mounted { mount, .. } if need.role == PathRole::InputFile => {
                    (is_added_volume(&mount.name) && !mount.read_only).then(|| same_path(&need.path, "File", true))?
                }
                _ => self.volume_for(&need, &view).filter(|_| is_unmet(&need))?,
            };
            Some(AddedMount { volume, need })
        });
        let is_new = |next: &AddedMount| added.iter().all(|old| old.volume.mount_path != next.volume.mount_path);
        Ok(wanted.filter(is_new).find(|_| added.len() < MOST_ADDED).map(|mut next| {
            let is_taken = |name: &str| view.mounts.iter().any(|mount| mount.name == name);
            next.volume.name = volume_name(VOLUME_PREFIX, &next.volume.mount_path, is_taken);
            next
        }))
    }

    fn extra_volumes_mut(&mut self, component: Component) -> Option<&mut Vec<HostPathMount>> {
        let cluster = &mut self.cluster.value;
        match component {
            Component::ApiServer => Some(&mut cluster.api_server.component.extra_volumes),
            Component::ControllerManager => Some(&mut cluster.controller_manager.extra_volumes),
            Component::Scheduler => Some(&mut cluster.scheduler.extra_volumes),
            _ => None,
        }
    }

    /// etcd has no `extraVolumes`, so its mounts are a patch.
    fn patch_etcd(&mut self, added: &[AddedMount]) -> Result<File> {
        let (volumes, mounts): (Vec<_>, Vec<_>) = added.iter().map(|added| volume_json(&added.volume)).unzip();
        let patch = json!({"spec": {"containers": [{"name": "etcd", "volumeMounts": mounts}], "volumes": volumes}});
        let text = format!("# Written by kubewright, which rewrites it from etcd's flags.\n{}", to_yaml(&patch)?);
        let folder = if self.patches.folder.is_empty() { paths::PATCHES_DIR } else { &self.patches.folder };
        let path = paths::join(folder, ETCD_MOUNTS_PATCH);
        self.patches.add(&path, &text, self.release)?;
        Ok(File { path, text, mode: 0o600 })
    }

    fn refusal(&self, need: &Need, view: &PodView) -> Finding {
        let Need { component, path, .. } = need;
        let span = need.span.clone().unwrap_or_else(|| self.cluster.span("kind"));
        let message = format!("{path}, named by {}, cannot be mounted into {component}", need.named_by());
        if self.volume_for(need, view).is_some() {
            let found = Finding::warning(BAD_PATCH, span, message).label("a patch takes the volume away again");
            return found.help("add the volume in that patch");
        }
        let found = Finding::error(PATH_NEEDS_FOLDER, span, message).label("its folder is shared with other programs");
        found.help(folder_advice(need))
    }
}

/// One of kubeadm's own paths is out of sight only if the user took its volume away, which the rules report.
fn is_unmet(need: &Need) -> bool {
    matches!(need.sight, Sight::Unmounted { .. }) && need.is_users()
}
