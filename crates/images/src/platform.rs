//! The operating system and processor that an image is built for.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

/// Such as `linux/amd64` or `linux/arm/v7`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    /// Linux on this machine's processor.
    pub fn of_this_machine() -> Self {
        Self { os: "linux".into(), architecture: go_name(std::env::consts::ARCH).into(), variant: None }
    }

    /// Whether a node of this platform runs an image built for `image`. What either leaves unsaid fits.
    pub(crate) fn runs(&self, image: &Self) -> bool {
        let fits = |own: &str, other: &str| other.is_empty() || own == other;
        let variant_fits = self.variant.as_ref().zip(image.variant.as_ref()).is_none_or(|(own, other)| other <= own);
        fits(&self.os, &image.os) && fits(&self.architecture, go_name(&image.architecture)) && variant_fits
    }

    /// Build attestations stand in an index under this platform.
    pub(crate) fn is_attestation(&self) -> bool {
        self.os == "unknown"
    }
}

fn go_name(architecture: &str) -> &str {
    match architecture {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

impl FromStr for Platform {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (os, architecture, variant) = match text.split('/').collect::<Vec<_>>()[..] {
            [os, architecture] => (os, architecture, None),
            [os, architecture, variant] => (os, architecture, Some(variant.into())),
            _ => ("", "", None),
        };
        if os.is_empty() || architecture.is_empty() {
            return Err("expected OS/ARCHITECTURE[/VARIANT], such as linux/arm64");
        }
        Ok(Self { os: os.into(), architecture: go_name(architecture).into(), variant })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(out, "/{variant}"))
    }
}
