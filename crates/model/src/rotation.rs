//! A rotation in progress, as each control plane keeps it on its disk. It holds private keys, so nothing has a `Debug`.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files::{Content, Files};
use crate::format::{from_versioned, versioned};
use crate::places::ROTATION;
use crate::{Error, Result};

const FORMAT: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// It rises with each stage, and from one rotation to the next. Of two control planes, the higher one is right.
    pub serial: u64,
    pub begun: Timestamp,
    pub subject: Subject,
    /// The one that is being made. Every host has finished the one before.
    pub stage: Stage,
    /// Old and new have changed places, so it leads back to where it began.
    pub is_abandoned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Accept,
    Use,
    Drop,
    Done,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    /// The leaves alone.
    Certificates,
    /// By the CA's name in `init phase certs`.
    Authorities(BTreeMap<String, Swap<Pair>>),
    Tokens(Swap<Pair>),
    /// The text of the whole config. It is empty on a worker.
    Encryption(Swap<Content>),
    /// The URLs of the API, and `controlPlaneEndpoint` as it is written.
    Endpoint {
        urls: Swap<String>,
        settings: Swap<String>,
        keeps_old_name: bool,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Swap<T> {
    pub old: T,
    pub new: T,
}

/// In PEM. A worker gets no private key, and an external CA has none.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub public: String,
    pub private: Option<Content>,
}

impl<T> Swap<T> {
    /// The one that signs or writes at a stage, and the one that is only accepted.
    pub fn at(&self, stage: Stage) -> (&T, Option<&T>) {
        match stage {
            Stage::Accept => (&self.old, Some(&self.new)),
            Stage::Use => (&self.new, Some(&self.old)),
            Stage::Drop | Stage::Done => (&self.new, None),
        }
    }

    fn reverse(&mut self) {
        std::mem::swap(&mut self.old, &mut self.new);
    }
}

impl Rotation {
    /// `serial` is that of the last one, or zero.
    pub fn begin(subject: Subject, serial: u64, begun: Timestamp) -> Self {
        let stage = if subject == Subject::Certificates { Stage::Use } else { Stage::Accept };
        Self { serial: serial.saturating_add(1), begun, subject, stage, is_abandoned: false }
    }

    pub fn read(disk: &dyn Files) -> Result<Option<Self>> {
        Ok(disk.content(ROTATION)?.map(|text| from_versioned(ROTATION, &text.0, FORMAT)).transpose()?)
    }

    /// The one that this control plane has begun, and has not seen end.
    pub fn under_way(disk: &dyn Files) -> Result<Option<Self>> {
        Ok(Self::read(disk)?.filter(|it| it.stage != Stage::Done))
    }

    pub fn moves_endpoint(disk: &dyn Files) -> Result<bool> {
        Ok(Self::under_way(disk)?.is_some_and(|it| matches!(it.subject, Subject::Endpoint { .. })))
    }

    /// Fails while one is under way on this control plane.
    pub fn require_none(disk: &dyn Files, doing: &str) -> Result<()> {
        match Self::under_way(disk)? {
            Some(it) => Err(Error::with_help(format!("{it}, so {doing} must wait"), it.remedy())),
            None => Ok(()),
        }
    }

    pub fn text(&self) -> String {
        versioned(self, FORMAT)
    }

    /// At its end it holds no private key.
    #[must_use]
    pub fn advanced(&self) -> Self {
        let stage = match self.stage {
            Stage::Accept => Stage::Use,
            Stage::Use if self.subject != Subject::Certificates => Stage::Drop,
            _ => Stage::Done,
        };
        let next = Self { serial: self.serial.saturating_add(1), stage, ..self.clone() };
        if stage == Stage::Done { next.without_keys() } else { next }
    }

    /// `None` once the old is being dropped. If nothing has used the new, only dropping that is left.
    pub fn abandoned(&self) -> Option<Self> {
        let mut back = Self { serial: self.serial.saturating_add(1), is_abandoned: true, ..self.clone() };
        match &mut back.subject {
            _ if self.is_abandoned => return Some(self.clone()),
            _ if self.stage >= Stage::Drop => return None,
            Subject::Certificates => back.stage = Stage::Done,
            Subject::Authorities(all) => all.values_mut().for_each(Swap::reverse),
            Subject::Tokens(keys) => keys.reverse(),
            Subject::Encryption(configs) => configs.reverse(),
            Subject::Endpoint { urls, settings, keeps_old_name } => {
                [urls, settings].into_iter().for_each(Swap::reverse);
                *keeps_old_name = false;
            }
        }
        Some(Self { stage: if self.stage == Stage::Accept { Stage::Drop } else { back.stage }, ..back })
    }

    /// As a worker may know it.
    #[must_use]
    pub fn without_keys(&self) -> Self {
        let (mut public, strip) =
            (self.clone(), |keys: &mut Swap<Pair>| (keys.old.private, keys.new.private) = (None, None));
        match &mut public.subject {
            Subject::Authorities(all) => all.values_mut().for_each(strip),
            Subject::Tokens(keys) => strip(keys),
            Subject::Encryption(configs) => *configs = Swap { old: Content(Vec::new()), new: Content(Vec::new()) },
            Subject::Certificates | Subject::Endpoint { .. } => {}
        }
        public
    }

    /// Tells this stage from every other of any rotation.
    pub fn id(&self) -> String {
        format!("{}-{:?}-{}", self.begun.as_millisecond(), self.stage, self.is_abandoned)
    }

    pub fn remedy(&self) -> String {
        match self.subject {
            Subject::Endpoint { .. } => {
                "`kubewright apply` resumes it or, with the old endpoint in its file, goes back".to_owned()
            }
            _ => format!("`kubewright {}` resumes it, and with --abandon goes back", self.subject.command()),
        }
    }
}

impl Subject {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Certificates => "rotate certs",
            Self::Authorities(_) => "rotate ca",
            Self::Tokens(_) => "rotate service-account-key",
            Self::Encryption(_) => "rotate encryption-key",
            Self::Endpoint { .. } => "apply",
        }
    }

    /// What is replaced.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Certificates => "certificates",
            Self::Authorities(_) => "CA",
            Self::Tokens(_) => "service account key",
            Self::Encryption(_) => "encryption key",
            Self::Endpoint { .. } => "endpoint",
        }
    }

    /// Whether a worker has files of its own to change.
    pub fn concerns_workers(&self) -> bool {
        match self {
            Self::Authorities(all) => all.contains_key(kubewright_render::Ca::Kubernetes.name()),
            Self::Certificates | Self::Endpoint { .. } => true,
            Self::Tokens(_) | Self::Encryption(_) => false,
        }
    }
}

impl Rotation {
    /// Such as "accept the new CA".
    pub fn stage_in_words(&self) -> String {
        let [new, old] = if self.is_abandoned { ["former", "abandoned"] } else { ["new", "old"] };
        match self.stage {
            Stage::Accept => format!("accept the {new} {}", self.subject.noun()),
            Stage::Use => format!("use the {new} {}", self.subject.noun()),
            Stage::Drop | Stage::Done => format!("drop the {old} {}", self.subject.noun()),
        }
    }
}

impl fmt::Display for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a rotation is under way, at the stage in which hosts {}", self.stage_in_words())
    }
}
