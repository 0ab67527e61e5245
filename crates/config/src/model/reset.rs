//! `ResetConfiguration`.

use serde::{Deserialize, Serialize};

use super::{DEFAULT_CERTIFICATES_DIR, Timeouts, unset};

/// The settings of `reset`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResetConfiguration {
    #[serde(skip_serializing_if = "unset")]
    pub cleanup_tmp_dir: bool,
    #[serde(skip_serializing_if = "unset")]
    pub certificates_dir: String,
    #[serde(skip_serializing_if = "unset")]
    pub cri_socket: String,
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "unset")]
    pub force: bool,
    #[serde(skip_serializing_if = "unset")]
    pub ignore_preflight_errors: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub skip_phases: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub unmount_flags: Vec<String>,
    pub timeouts: Timeouts,
}

impl Default for ResetConfiguration {
    fn default() -> Self {
        Self {
            cleanup_tmp_dir: false,
            certificates_dir: DEFAULT_CERTIFICATES_DIR.to_owned(),
            cri_socket: String::new(),
            dry_run: false,
            force: false,
            ignore_preflight_errors: Vec::new(),
            skip_phases: Vec::new(),
            unmount_flags: Vec::new(),
            timeouts: Timeouts::default(),
        }
    }
}
