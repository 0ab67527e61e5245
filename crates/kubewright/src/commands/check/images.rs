//! `--images`: where the rules look for images, and what to say when one cannot be had.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kubewright_check::{ImageFault, Images};
use kubewright_images::{Access, Error, Inspector, Platform};
use kubewright_model::Reporter;

const REGISTRY: &str = "registry";

#[derive(clap::Args)]
pub struct ImageFlags {
    /// Confirm the images and look inside them: in a docker or OCI archive, or in the registries that they name
    #[arg(long, value_name = "ARCHIVE|registry")]
    images: Option<PathBuf>,
    /// The nodes' platform, such as linux/arm64 [default: Linux on this machine's processor]
    #[arg(long, value_name = "OS/ARCH", requires = "images")]
    platform: Option<Platform>,
    /// A private CA to trust for registries, besides the system's and those in Docker's certs.d
    #[arg(long, value_name = "FILE", requires = "images")]
    registry_ca: Vec<PathBuf>,
}

/// An archive or the registries, as the rules ask them.
pub struct ImageSource {
    inspector: Inspector,
    /// Such as "its registry".
    place: String,
}

impl ImageFlags {
    pub fn open(&self, reporter: &dyn Reporter) -> Result<Option<ImageSource>> {
        let Some(path) = &self.images else { return Ok(None) };
        let platform = self.platform.clone().unwrap_or_else(Platform::of_this_machine);
        let (inspector, place) = if path.as_os_str() == REGISTRY {
            let access = Access { ca_files: self.registry_ca.clone(), ..Access::of_this_user() };
            (Inspector::of_registries(access, platform), "its registry".to_owned())
        } else {
            if !self.registry_ca.is_empty() {
                reporter.warn("--registry-ca does nothing with an archive: only `--images registry` asks a registry");
            }
            (Inspector::of_archive(path, platform), path.display().to_string())
        };
        let inspector = inspector.with_context(|| format!("cannot use --images {}", path.display()))?;
        Ok(Some(ImageSource { inspector, place }))
    }
}

impl ImageSource {
    fn fault(&self, error: Error) -> ImageFault {
        let certain = |cause, help: &str| ImageFault { is_certain: true, cause, help: help.into() };
        let unknown = |help: &str| ImageFault { is_certain: false, cause: error.to_string(), help: help.into() };
        match &error {
            Error::BadName(why) => {
                certain(format!("is not a valid image name: {why}"), "correct imageRepository or the tag")
            }
            Error::Absent => certain(
                format!("is not found in {}", self.place),
                "copy it there, or correct imageRepository or the tag",
            ),
            Error::OtherPlatforms(others) => certain(
                format!("is not built for the platform {}, only for {}", self.inspector.platform(), others.join(", ")),
                "copy it with all of its platforms, or name the nodes' platform with --platform",
            ),
            Error::Denied(_) => {
                unknown("check the user name and password with `docker login`, and that the repository exists")
            }
            Error::Untrusted(_) => unknown("name the registry's CA with --registry-ca"),
            Error::Limit(_) | Error::Unreadable(_) => unknown("pull the image by hand to confirm it"),
        }
    }
}

impl Images for ImageSource {
    fn confirm(&self, image: &str) -> Result<(), ImageFault> {
        self.inspector.confirm(image).map_err(|error| self.fault(error))
    }

    fn has_program(&self, image: &str, program: &str, pod_path: Option<&str>) -> Result<bool, ImageFault> {
        self.inspector.has_program(image, program, pod_path).map_err(|error| self.fault(error))
    }
}
