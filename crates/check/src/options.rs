//! What the caller tells the rules about the world outside the input.

use kubewright_catalog::Version;
use kubewright_render::{Disk, UnknownDisk};

use crate::Command;

/// What the rules may look at besides the input. By default nothing is known.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub disk: &'a dyn Disk,
    pub images: Option<&'a dyn Images>,
}

impl Default for Surroundings<'_> {
    fn default() -> Self {
        Self { disk: &UnknownDisk, images: None }
    }
}

/// A look inside container images.
pub trait Images {
    /// Confirms that the image exists for the node's platform.
    fn confirm(&self, image: &str) -> Result<(), ImageFault>;

    /// Whether the image has `program`: a path, or a name on `PATH`. The Pod's own `PATH` replaces the image's.
    fn has_program(&self, image: &str, program: &str, pod_path: Option<&str>) -> Result<bool, ImageFault>;
}

/// Why an image cannot be had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageFault {
    /// The image is known not to be there, and was not merely out of reach.
    pub is_certain: bool,
    /// If it is certain, words that follow the image's name. Else a whole clause.
    pub cause: String,
    pub help: String,
}

/// The options of `check`.
#[derive(Clone, Default)]
pub struct Options<'a> {
    /// The command that the input is for. By default, those that its documents serve.
    pub command: Option<Command>,
    /// Overrides the input's own version.
    pub version: Option<Version>,
    pub surroundings: Surroundings<'a>,
}
