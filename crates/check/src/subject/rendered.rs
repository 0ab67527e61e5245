//! What stock kubeadm would make of the documents.

use kubewright_catalog::{Component, Version};
use kubewright_config::Doc;
use kubewright_finding::{Finding, Span};
use kubewright_render::{
    Entry, HostFacts, Need, NodeSettings, Patches, PodView, Renderer, paths, resolve, volume_name,
};

use super::{Command, Subject, UserFlag};

/// A static Pod, with the patches that could be seen.
#[derive(Debug, Clone)]
pub struct StaticPod {
    pub component: Component,
    pub view: PodView,
    /// Every path that it will open. None are listed where all is kubeadm's own and no disk is known.
    pub needs: Vec<Need>,
}

impl StaticPod {
    /// A valid volume name, made from `text`, that the Pod does not have yet.
    pub fn fresh_volume_name(&self, text: &str) -> String {
        volume_name("", text, |name| self.view.mounts.iter().any(|mount| mount.name == name))
    }
}

impl Subject<'_> {
    /// A renderer of the first node, or of the joining one if `init` is not served. No patches are read.
    ///
    /// What only the machine knows, such as a name or an address that is not written, is empty.
    pub fn renderer(&self) -> Renderer<'_> {
        let node = match (&self.documents.init, &self.documents.join) {
            (_, Some(join)) if !self.serves(Command::Init) => NodeSettings::of_join(join),
            (Some(init), _) => NodeSettings::of_init(init),
            (None, _) => NodeSettings::of_init(&Doc::default()),
        };
        let minor = self.release.minor();
        let written = self.context.version.clone().filter(|version| version.minor() == minor);
        let version = written.unwrap_or_else(|| Version::new(1, minor.0, 0));
        Renderer::new(self.unpatched, node, &version, HostFacts::default(), self.disk())
    }

    /// As [`Self::renderer`], with the node's patches as far as the disk knows them.
    pub fn patched_renderer(&self) -> Result<Renderer<'_>, Box<Finding>> {
        if let Some(renderer) = self.node_renderer {
            return Ok(renderer.clone());
        }
        let mut renderer = self.renderer();
        if let Some((folder, span)) = self.patches_folder() {
            renderer.patches = Patches::read(self.disk(), folder, &span, self.release)?;
        }
        Ok(renderer)
    }

    /// The static Pods. There are none on a worker, without a ClusterConfiguration, or where a patch is broken.
    pub fn static_pods(&self) -> &[StaticPod] {
        self.static_pods.get_or_init(|| {
            let renderer = self.documents.cluster.as_ref().and_then(|_| self.patched_renderer().ok());
            let Some(renderer) = renderer.filter(|renderer| renderer.node.is_control_plane) else { return Vec::new() };
            let pod = |component| {
                let view = renderer.view(component).ok()?;
                let needs = if self.has_stock_paths(component) { Vec::new() } else { renderer.needs(component, &view) };
                Some(StaticPod { component, needs, view })
            };
            renderer.pod_components().into_iter().filter_map(pod).collect()
        })
    }

    /// Whether nothing that the user wrote bears on a component's paths. Listing kubeadm's own would be a fifth of
    /// the work of `check`.
    fn has_stock_paths(&self, component: Component) -> bool {
        let Some(cluster) = self.documents.cluster.as_ref() else { return false };
        let pods = [&cluster.api_server.component, &cluster.controller_manager, &cluster.scheduler];
        let names_path = |flag: &UserFlag<'_>| {
            flag.component == component && component.path_use(&flag.name.replace('_', "-")).is_some()
        };
        !self.context.on_node
            && !self.has_patches()
            && self.disk().entry("/") == Entry::Unknown
            && cluster.etcd.external.is_none()
            && pods.iter().all(|pod| pod.extra_volumes.is_empty())
            && !self.flags().any(names_path)
    }

    /// A component's container, if it is among [`Self::static_pods`].
    pub fn view_of(&self, component: Component) -> Option<&PodView> {
        self.static_pods().iter().find(|pod| pod.component == component).map(|pod| &pod.view)
    }

    /// Whether the node is known to lack a path that neither the command nor the kubelet will make.
    pub fn stays_missing(&self, path: &str) -> bool {
        resolve(self.disk(), path).1 == Entry::Missing && !self.renderer().will_be_made(path)
    }

    /// The node's patches folder, if it is known. A relative one depends on where the command is run.
    pub fn patches_folder(&self) -> Option<(&str, Span)> {
        self.written_patches_folder().filter(|(folder, _)| self.is_known_folder(folder))
    }

    /// Whether the node has a patches folder, known or not.
    pub fn has_patches(&self) -> bool {
        self.patched.is_some() || self.written_patches_folder().is_some_and(|(folder, _)| !folder.is_empty())
    }

    /// Whether the config names a patches folder whose files are not all known.
    pub fn has_unseen_patches(&self) -> bool {
        let of_init = self.documents.init.as_ref().and_then(|init| init.patches.as_ref());
        let of_join = self.documents.join.as_ref().and_then(|join| join.patches.as_ref());
        let folders = of_init.into_iter().chain(of_join).map(|patches| patches.directory.as_str());
        let given = self.context.files.iter().filter_map(|file| file.get("path")?.as_str());
        let is_given = |folder| given.clone().any(|path| paths::strip(path, &paths::clean(folder)).is_some());
        let is_unseen = |folder| {
            !self.is_known_folder(folder)
                || resolve(self.surroundings.disk, folder).1 == Entry::Unknown && !is_given(folder)
        };
        self.node_renderer.is_none() && folders.filter(|folder| !folder.is_empty()).any(is_unseen)
    }

    /// A finding about the flag at `flag`, in the user's own file: at `patches.directory`, if a patch sets the flag.
    pub fn at_flag(&self, flag: &Span, finding: impl FnOnce(Span) -> Finding) -> Finding {
        let holds_flag = |(folder, _): &(&str, Span)| {
            flag.file() != self.start().file() && paths::strip(flag.file(), &paths::clean(folder)).is_some()
        };
        match self.patches_folder().filter(holds_flag) {
            Some((_, named_at)) => finding(named_at).related(flag.clone(), "this patch sets the flag"),
            None => finding(flag.clone()),
        }
    }

    /// The place that stands for the whole cluster.
    pub fn start(&self) -> Span {
        self.documents.cluster.as_ref().map_or_else(|| Span::unwritten("defaults"), |cluster| cluster.span("kind"))
    }

    fn is_known_folder(&self, folder: &str) -> bool {
        folder.starts_with('/') && !self.is_unknown(folder)
    }

    fn written_patches_folder(&self) -> Option<(&str, Span)> {
        const FIELD: &str = "patches.directory";
        let (patches, span) = match (&self.documents.init, &self.documents.join) {
            (_, Some(join)) if !self.serves(Command::Init) => (join.patches.as_ref()?, join.span(FIELD)),
            (init, _) => (init.as_ref()?.patches.as_ref()?, init.as_ref()?.span(FIELD)),
        };
        Some((&patches.directory, span))
    }
}
