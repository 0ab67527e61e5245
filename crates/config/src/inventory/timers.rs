//! What an Inventory can have its control planes do by themselves.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Duration;
use crate::model::unset;

const HOUR: i64 = 3600;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackupSchedule {
    pub every: Duration,
    pub keep: usize,
    /// A folder of the control planes, or `s3://BUCKET/PREFIX`. By default, each one's own folder.
    #[serde(skip_serializing_if = "unset")]
    pub to: String,
    #[serde(skip_serializing_if = "unset")]
    pub recipients: Vec<String>,
    /// A file on the control planes, with the variables for a bucket.
    #[serde(skip_serializing_if = "unset")]
    pub credentials_file: String,
}

/// Of the control planes' certificates. Kubelets renew their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Renewal {
    pub renew_before: Duration,
}

impl Default for BackupSchedule {
    fn default() -> Self {
        let (to, recipients, credentials_file) = Default::default();
        Self { every: Duration::from_secs(6 * HOUR), keep: 28, to, recipients, credentials_file }
    }
}

impl Default for Renewal {
    fn default() -> Self {
        Self { renew_before: Duration::from_secs(90 * 24 * HOUR) }
    }
}

impl BackupSchedule {
    /// A field that cannot work, and what is wrong with it.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        let is_bucket = self.to.starts_with("s3://");
        let faults = [
            (self.every < Duration::from_secs(60), "every", "must be a minute or more"),
            (self.keep == 0, "keep", "must be 1 or more"),
            (
                !is_bucket && !self.to.is_empty() && !self.to.starts_with('/'),
                "to",
                "must be an absolute path, or s3://BUCKET/PREFIX",
            ),
            (is_bucket && self.recipients.is_empty(), "to", "leaves the node, so it needs recipients to encrypt to"),
            (
                is_bucket && !self.credentials_file.starts_with('/'),
                "to",
                "is a bucket, so it needs the absolute path of a credentials file",
            ),
            (
                self.recipients.iter().any(|it| !it.trim().starts_with("age1") && !it.trim().starts_with("ssh-")),
                "recipients",
                "must be public keys of age's or ssh's",
            ),
        ];
        faults.into_iter().find(|(holds, ..)| *holds).map(|(_, field, fault)| (field, fault))
    }
}

impl fmt::Display for BackupSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let to = if self.to.is_empty() { "its own folder" } else { &self.to };
        let manner = if self.recipients.is_empty() { "" } else { ", encrypted" };
        write!(f, "back up every {} to {to}{manner}, and keep {}", self.every, self.keep)
    }
}
