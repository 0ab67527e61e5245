//! The image tags that kubeadm chooses by default.

use crate::table::{Table, Topic};
use crate::{Basis, Release, Version};

/// Rows of `image, first patch, release, tag`; each holds until a later patch's row.
const BY_PATCH: Table = Table(include_str!("../data/curated/images.tsv"));

/// The tags of the images that do not carry the Kubernetes version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Images {
    /// Such as `3.6.5-0`.
    pub etcd: &'static str,
    /// Such as `v1.12.1`.
    pub coredns: &'static str,
    /// Such as `3.10.1`.
    pub pause: &'static str,
}

impl Release {
    /// The defaults of the kubeadm that was measured, or else of the newest known patch release.
    pub fn images(&self) -> Images {
        self.each_image(|image| self.default_tag(image))
    }

    pub(crate) fn default_tag(&self, image: &str) -> Option<&'static str> {
        self.measured_tag(image).or_else(|| self.published_tag(image, u16::MAX))
    }

    /// The defaults of the kubeadm of exactly this version: patch releases move them.
    pub fn images_at(&self, version: &Version) -> Images {
        if !matches!(self.basis(), Basis::Measured | Basis::Inferred) {
            return self.images();
        }
        self.each_image(|image| self.published_tag(image, version.patch).or_else(|| self.measured_tag(image)))
    }

    fn each_image(&self, tag: impl Fn(&str) -> Option<&'static str>) -> Images {
        let tag = |image| tag(image).unwrap_or_default();
        Images { etcd: tag("etcd"), coredns: tag("coredns"), pause: tag("pause") }
    }

    fn measured_tag(&self, image: &str) -> Option<&'static str> {
        self.row(Topic::Names, "image", image).filter(|_| self.basis() != Basis::Inferred).map(|row| row.value)
    }

    fn published_tag(&self, image: &str, patch: u16) -> Option<&'static str> {
        let rows = BY_PATCH.scope(image).filter(|row| row.covers(self.answered_from()));
        let from_patch = rows.filter_map(|row| Some((row.name.parse::<u16>().ok()?, row.value)));
        from_patch.filter(|&(first, _)| first <= patch).max().map(|(_, tag)| tag)
    }
}
