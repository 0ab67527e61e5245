//! The parts of an image's name.

use crate::Version;

/// An image's name, cut as container runtimes cut it. Nothing is validated or completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageName<'a> {
    /// With its registry, if it names one.
    pub repository: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> ImageName<'a> {
    pub fn split(image: &'a str) -> Self {
        let (tagged, digest) = image.split_once('@').map_or((image, None), |(tagged, digest)| (tagged, Some(digest)));
        // A registry's port has a colon too.
        let parts = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        Self { repository: parts.map_or(tagged, |(repository, _)| repository), tag: parts.map(|(_, tag)| tag), digest }
    }

    /// The Kubernetes in an image of kind's, such as `kindest/node:v1.33.4`.
    pub fn kind_version(self) -> Option<Version> {
        self.tag?.parse().ok().filter(|_| self.repository.ends_with("/node"))
    }
}
