//! A file of the journal. It names the contents of files by their digests, so it is small enough to write at each step.

use kubewright_pki::digest;
use serde::{Deserialize, Serialize};

use super::{Change, Step, format_1};
use crate::files::Content;
use crate::format::{FormatError, format_of, from_versioned, versioned};
use crate::places;

const FORMAT: u64 = 2;

/// A change, and how far it has got.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    /// How many steps may have had an effect.
    pub begun: usize,
    pub change: Change,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    title: String,
    begun: usize,
    only_records: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rollout: Option<String>,
    steps: Vec<StoredStep>,
}

#[derive(Serialize, Deserialize)]
struct StoredStep {
    #[serde(flatten)]
    step: Step,
    /// The digests of each of its files, before and after.
    contents: Vec<[Option<String>; 2]>,
}

impl Entry {
    /// Reads the file at `path`, and the contents that it names. `None` if there is no such file.
    pub fn load<E: From<FormatError>>(
        path: &str,
        read: impl Fn(&str) -> Result<Option<Content>, E>,
    ) -> Result<Option<Self>, E> {
        let Some(Content(text)) = read(path)? else { return Ok(None) };
        if format_of(path, &text)? == 1 {
            return Ok(Some(format_1::entry(path, &text)?));
        }
        let content = |wanted: String| -> Result<Content, E> {
            let place = content_path(&wanted);
            Ok(read(&place)?
                .filter(|it| digest(&it.0) == wanted)
                .ok_or(FormatError::Lost { place, of: path.into() })?)
        };
        let Stored { title, begun, only_records, rollout, steps: stored } = from_versioned(path, &text, FORMAT)?;
        let mut steps = Vec::new();
        for StoredStep { mut step, contents } in stored {
            for (file, [before, after]) in step.action.files_mut().into_iter().zip(contents) {
                (file.before, file.after) = (before.map(content).transpose()?, after.map(content).transpose()?);
            }
            steps.push(step);
        }
        Ok(Some(Self { begun, change: Change { title, steps, only_records, rollout } }))
    }

    /// Its file. Each of [`Entry::contents`] must be in place before that is.
    pub fn text(&self) -> Content {
        let stored = |step: &Step| {
            let digests = step.action.files().map(|it| [&it.before, &it.after].map(|it| Some(digest(&it.as_ref()?.0))));
            StoredStep { step: step.clone(), contents: digests.collect() }
        };
        let Change { title, only_records, rollout, .. } = self.change.begun(0);
        let steps = self.change.steps.iter().map(stored).collect();
        versioned(&Stored { title, begun: self.begun, only_records, rollout, steps }, FORMAT).into()
    }

    /// Each content that it names, with the path at which that is kept.
    pub fn contents(&self) -> impl Iterator<Item = (String, &Content)> {
        let all = self.change.files().flat_map(|file| file.before.iter().chain(&file.after));
        all.map(|content| (content_path(&digest(&content.0)), content))
    }
}

fn content_path(digest: &str) -> String {
    format!("{}/{}", places::CONTENTS, digest.replace(|it: char| !it.is_ascii_alphanumeric(), "-"))
}
