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
    /// Whether the image has `program` on its `PATH`, or `None` if the image cannot be had.
    fn has_program(&self, image: &str, program: &str) -> Option<bool>;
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
