//! The images that a node runs.

use kubewright_catalog::Component;
use kubewright_config::DEFAULT_IMAGE_REPOSITORY;

use crate::Renderer;

impl Renderer<'_> {
    /// Every image of a control plane before patches, in the order of `config images list`.
    pub fn images(&self) -> Vec<String> {
        let core = [Component::ApiServer, Component::ControllerManager, Component::Scheduler];
        let mut images: Vec<_> = core.into_iter().map(|component| self.image(component)).collect();
        images.extend((!self.cluster.proxy.disabled).then(|| self.image(Component::KubeProxy)));
        images.extend((!self.cluster.dns.disabled).then(|| self.coredns_image()));
        images.push(self.pause_image());
        images.extend(self.cluster.etcd.external.is_none().then(|| self.image(Component::Etcd)));
        images
    }

    /// The image of a static Pod or of kube-proxy, before patches.
    pub fn image(&self, component: Component) -> String {
        if component == Component::Etcd {
            let own = self.cluster.etcd.local.as_ref().map_or("", |etcd| &etcd.image_repository);
            return format!("{}/etcd:{}", or(own, &self.cluster.image_repository), self.etcd_tag());
        }
        // A tag cannot hold the `+` of a vendor's version.
        let tag = self.cluster.kubernetes_version.replace('+', "_");
        format!("{}/{component}:{tag}", self.cluster.image_repository)
    }

    /// The tag of local etcd's image, such as `3.6.5-0`.
    pub fn etcd_tag(&self) -> &str {
        let own = self.cluster.etcd.local.as_ref().map_or("", |etcd| &etcd.image_tag);
        or(own, self.release.images_at(&self.version).etcd)
    }

    /// The image of CoreDNS. Only the default registry keeps it in a folder of its own.
    pub fn coredns_image(&self) -> String {
        let dns = &self.cluster.dns;
        let repository = or(&dns.image_repository, &self.cluster.image_repository);
        let folder = if repository == DEFAULT_IMAGE_REPOSITORY { "/coredns" } else { "" };
        format!("{repository}{folder}/coredns:{}", or(&dns.image_tag, self.release.images_at(&self.version).coredns))
    }

    /// The image of a pod's sandbox.
    pub fn pause_image(&self) -> String {
        format!("{}/pause:{}", self.cluster.image_repository, self.release.images_at(&self.version).pause)
    }
}

fn or<'a>(set: &'a str, default: &'a str) -> &'a str {
    if set.is_empty() { default } else { set }
}
