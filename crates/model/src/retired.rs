//! The keys that rotations have dropped, by digests alone. Older backups and older files still have them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::files::{Content, Files};
use crate::format::{from_versioned, versioned};
use crate::places::RETIRED;

const FORMAT: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retired {
    /// The pins of the cluster's former CAs.
    pub authorities: BTreeSet<String>,
    /// The fingerprints of former encryption keys.
    pub encryption_keys: BTreeSet<String>,
    /// The digests of the encryption configs that held them, which an Inventory may still send.
    pub files: BTreeSet<String>,
}

impl Retired {
    pub fn read(disk: &dyn Files) -> Result<Self> {
        disk.content(RETIRED)?.as_ref().map_or(Ok(Self::default()), Self::parse)
    }

    pub fn parse(text: &Content) -> Result<Self> {
        Ok(from_versioned(RETIRED, &text.0, FORMAT)?)
    }

    pub fn has_file(&self, content: &[u8]) -> bool {
        self.files.contains(&kubewright_pki::digest(content))
    }

    pub fn text(&self) -> String {
        versioned(self, FORMAT)
    }
}
