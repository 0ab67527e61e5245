//! What a patch file's name says: `target[suffix][+type].json` or `.yaml`.

use kubewright_catalog::Release;

/// How a patch is applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchType {
    /// Kubernetes' strategic merge, the default.
    Strategic,
    /// RFC 7386.
    Merge,
    /// RFC 6902.
    Json,
}

/// A file name that kubeadm takes as a patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PatchName {
    /// Such as `kube-apiserver` or `kubeletconfiguration`.
    pub target: &'static str,
    pub patch_type: PatchType,
}

/// Why kubeadm does not take a file as a patch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PatchNameError {
    /// kubeadm skips the file.
    #[error("its name must end in `.yaml` or `.json`")]
    Extension,
    /// kubeadm skips the file.
    #[error("its name must start with a target that this release can patch")]
    Target,
    /// kubeadm stops.
    #[error("`+` in its name must be followed by `strategic`, `merge` or `json`")]
    Type,
}

impl PatchName {
    /// Reads a file name as the kubeadm of `release` does.
    pub fn parse(name: &str, release: Release) -> Result<Self, PatchNameError> {
        if !name.ends_with(".yaml") && !name.ends_with(".json") {
            return Err(PatchNameError::Extension);
        }
        let target = release.patch_targets().find(|target| name.starts_with(target)).ok_or(PatchNameError::Target)?;
        let stem = name.split('.').next().unwrap_or_default();
        let patch_type = match stem.split_once('+').map(|(_, rest)| rest) {
            None => PatchType::Strategic,
            Some(rest) if rest.starts_with("strategic") => PatchType::Strategic,
            Some(rest) if rest.starts_with("merge") => PatchType::Merge,
            Some(rest) if rest.starts_with("json") => PatchType::Json,
            Some(_) => return Err(PatchNameError::Type),
        };
        Ok(Self { target, patch_type })
    }
}

#[cfg(test)]
mod tests {
    use kubewright_catalog::{Catalog, Minor};

    use super::*;

    #[test]
    fn names_are_read_as_kubeadm_reads_them() {
        let parse = |name, minor| PatchName::parse(name, Catalog::embedded().release(Minor(minor)));
        assert_eq!(parse("etcd0+json.yaml", 34), Ok(PatchName { target: "etcd", patch_type: PatchType::Json }));
        assert_eq!(parse("etcd.a+json.yaml", 34).map(|name| name.patch_type), Ok(PatchType::Strategic));
        assert_eq!(parse("etcd.yml", 34), Err(PatchNameError::Extension));
        assert_eq!(parse("etcd+smart.yaml", 34), Err(PatchNameError::Type));
        assert_eq!(parse("corednsdeployment.yaml", 30), Err(PatchNameError::Target));
    }
}
