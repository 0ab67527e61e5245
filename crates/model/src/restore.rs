//! A restore or a recovery in progress, as each control plane keeps it on its disk.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files::{Content, Files};
use crate::format::{FormatError, from_versioned, versioned};
use crate::places::RESTORE;

const FORMAT: u64 = 1;

/// What all of its control planes have agreed on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    /// Above that of every earlier one. With `begun` it names the folders that are set aside.
    pub serial: u64,
    pub begun: Timestamp,
    /// The backup's name. With none, the data is that of the most advanced seat.
    pub backup: Option<String>,
    /// What is added to the backup's revision, so that every client's is out of date.
    pub bump: i64,
    /// The data is its owner's to restore.
    pub has_external_etcd: bool,
    /// The control planes keep keys that are newer than the data.
    pub has_other_keys: bool,
    pub seats: Vec<Seat>,
}

/// One control plane, and its member of etcd.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seat {
    pub node: String,
    pub address: String,
    pub member: String,
    pub peer_url: String,
    /// It has nothing of the cluster's, and gets every file from the backup.
    pub is_bare: bool,
}

/// Every seat has done one before any begins the next. So no old etcd runs by the time that a new one starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Makes the new data and files, beside the present ones.
    Stage,
    /// Takes the manifests out of the kubelet's sight, so that not even a boot starts anything.
    Stop,
    /// Sets the present data and files aside, and puts the new in their place.
    Swap,
    StartEtcd,
    Start,
    Finish,
}

/// How far one control plane has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub intent: Intent,
    pub done: Vec<Step>,
    pub staged: Staged,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Staged {
    /// etcd's data folder. Empty with an external etcd.
    pub data_dir: String,
    /// That of the new data. `None` if this seat has none.
    pub revision: Option<i64>,
    /// Each waits in the restore's folder.
    pub files: Vec<StagedFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StagedFile {
    pub path: String,
    /// `None` for one that is only set aside.
    pub mode: Option<u32>,
    pub owner: [u32; 2],
}

impl Intent {
    /// A survivor's data can be copied only once its etcd has stopped.
    pub fn steps(&self) -> [Step; 6] {
        let [first, second] = if self.backup.is_some() { [Step::Stage, Step::Stop] } else { [Step::Stop, Step::Stage] };
        [first, second, Step::Swap, Step::StartEtcd, Step::Start, Step::Finish]
    }

    pub fn id(&self) -> String {
        format!("{}-{}", self.begun.strftime("%Y%m%dT%H%M%SZ"), self.serial)
    }

    /// The command that resumes it.
    pub fn command(&self) -> String {
        self.backup.as_ref().map_or("etcd recover".to_owned(), |name| format!("backup restore {name}"))
    }
}

impl Progress {
    pub fn parse(text: &Content) -> Result<Self, FormatError> {
        from_versioned(RESTORE, &text.0, FORMAT)
    }

    pub fn read(disk: &dyn Files) -> crate::Result<Option<Self>> {
        Ok(disk.content(RESTORE)?.as_ref().map(Self::parse).transpose()?)
    }

    pub fn text(&self) -> Content {
        versioned(self, FORMAT).into()
    }

    pub fn has(&self, step: Step) -> bool {
        self.done.contains(&step)
    }

    /// It has stopped this control plane, and has not ended.
    pub fn is_under_way(&self) -> bool {
        self.has(Step::Stop) && !self.has(Step::Finish)
    }
}
