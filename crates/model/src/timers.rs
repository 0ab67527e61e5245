//! The work that control planes do by themselves, and how it went.

use jiff::Timestamp;
use kubewright_config::inventory::{BackupSchedule, Renewal};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::files::Files;
use crate::format::{from_versioned, versioned};
use crate::places::TIMERS;

const FORMAT: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timers {
    pub backup: Option<BackupSchedule>,
    /// An Inventory without the section then ends the schedule.
    pub is_backup_from_inventory: bool,
    pub renewal: Option<Renewal>,
}

/// What one control plane keeps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Upkeep {
    pub timers: Timers,
    /// When they were set.
    pub since: Timestamp,
    /// The newest scheduled backup that this node knows of, whichever made it.
    pub last_backup: Option<Timestamp>,
    pub backup_failure: Option<(Timestamp, String)>,
    pub renewal_failure: Option<String>,
}

impl Upkeep {
    pub fn read(disk: &dyn Files) -> Result<Self> {
        Ok(disk.content(TIMERS)?.map(|text| from_versioned(TIMERS, &text.0, FORMAT)).transpose()?.unwrap_or_default())
    }

    pub fn text(&self) -> String {
        versioned(self, FORMAT)
    }
}
