//! `InitConfiguration`: what only the first node needs.

use serde::{Deserialize, Serialize};

use super::{ApiEndpoint, NodeRegistration, Patches, Secret, Timeouts, unset};
use crate::Duration;

/// The group that lets a token join nodes.
pub const DEFAULT_TOKEN_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// The settings of the node that runs `init`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InitConfiguration {
    #[serde(skip_serializing_if = "unset")]
    pub bootstrap_tokens: Vec<BootstrapToken>,
    #[serde(skip_serializing_if = "unset")]
    pub dry_run: bool,
    pub node_registration: NodeRegistration,
    #[serde(rename = "localAPIEndpoint")]
    pub local_api_endpoint: ApiEndpoint,
    #[serde(skip_serializing_if = "unset")]
    pub certificate_key: Secret,
    #[serde(skip_serializing_if = "unset")]
    pub skip_phases: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub patches: Option<Patches>,
    pub timeouts: Timeouts,
}

impl Default for InitConfiguration {
    fn default() -> Self {
        Self {
            bootstrap_tokens: vec![BootstrapToken::default()],
            dry_run: false,
            node_registration: NodeRegistration::default(),
            local_api_endpoint: ApiEndpoint::default(),
            certificate_key: Secret::default(),
            skip_phases: Vec::new(),
            patches: None,
            timeouts: Timeouts::default(),
        }
    }
}

/// A token that nodes join with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BootstrapToken {
    /// Empty until one is generated.
    #[serde(skip_serializing_if = "unset")]
    pub token: Secret,
    #[serde(skip_serializing_if = "unset")]
    pub description: String,
    /// Zero means that it never expires.
    #[serde(skip_serializing_if = "unset")]
    pub ttl: Option<Duration>,
    #[serde(skip_serializing_if = "unset")]
    pub expires: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub usages: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub groups: Vec<String>,
}

impl Default for BootstrapToken {
    fn default() -> Self {
        Self {
            token: Secret::default(),
            description: String::new(),
            ttl: Some(Duration::from_hours(24)),
            expires: None,
            usages: vec!["signing".to_owned(), "authentication".to_owned()],
            groups: vec![DEFAULT_TOKEN_GROUP.to_owned()],
        }
    }
}
