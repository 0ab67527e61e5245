//! A node's files, for those who only read them.

use std::fmt;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kubewright_render::Disk;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Context, Result};

/// A node's whole disk. Unlike to a plain [`Disk`], nothing is unknown to it: a failure is an error, and no absence.
pub trait Files: Disk + Send + Sync {
    /// `None` if the file does not exist.
    fn content(&self, path: &str) -> Result<Option<Content>>;
    /// That of what `path` leads to, or `None` if it leads to nothing.
    fn status(&self, path: &str) -> Result<Option<Status>>;
    /// Whether anything is at `path`, be it a broken link or something that cannot be looked at.
    fn exists(&self, path: &str) -> bool;
    /// The full paths of what a folder holds, sorted. A missing folder holds nothing.
    fn children(&self, folder: &str) -> Result<Vec<String>>;
    /// When a file, or a link that leads to it, was last written. Unlike [`Status::modified`], no copy can keep it.
    fn change_time(&self, path: &str) -> Option<SystemTime>;
    /// `path`, which may be relative to the working directory.
    fn absolute(&self, path: &str) -> String;

    /// The content of a file that must exist.
    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.content(path)?.context(format!("cannot read {path}: No such file or directory"))?.0)
    }

    /// A YAML file as JSON, with null for one that is missing or damaged, for a command that reports or mends that.
    fn yaml_or_null(&self, path: &str) -> Result<Value> {
        Ok(self.content(path)?.as_ref().map(Content::yaml).unwrap_or_default())
    }

    /// A file's permission bits, or `None` if it does not exist.
    fn mode(&self, path: &str) -> Result<Option<u32>> {
        Ok(self.status(path)?.map(|status| status.mode))
    }

    /// Whether [`Files::change_time`] is after this moment.
    fn changed_since(&self, path: &str, moment: SystemTime) -> bool {
        self.change_time(path).is_some_and(|changed| changed > moment)
    }
}

/// What the file system says of a file or folder.
#[derive(Debug, Clone, Copy)]
pub struct Status {
    /// The permission bits.
    pub mode: u32,
    pub is_folder: bool,
    /// It belongs to root, and so does the link at its path, if there is one.
    pub is_roots: bool,
    pub modified: SystemTime,
}

/// A file's bytes, which may be a key: debug output leaves them out.
#[derive(Clone, PartialEq, Eq)]
pub struct Content(pub Vec<u8>);

impl Content {
    /// The YAML that it holds, or null if it is damaged.
    pub fn yaml(&self) -> Value {
        kubewright_yaml::parse_json_value("", &String::from_utf8_lossy(&self.0)).unwrap_or_default()
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}
