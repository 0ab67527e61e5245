//! Which of the files under kubeadm's names were there before `init` or `join`, and which those made.
//!
//! Each is known by its digest, so a record that another tool has overtaken misleads nobody.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::node::Files;
use kubewright_host::disk;
use kubewright_model::format::from_versioned;
use kubewright_model::{Context, Reporter, Result};
use kubewright_pki::digest;
use kubewright_render::paths;
use serde::{Deserialize, Serialize};

use super::evidence::{self, Stage};
use super::inventory::Inventory;

const RECORD: &str = "/var/lib/kubewright/origins.json";
const FORMAT: u64 = 1;

/// The digest of each file, by its real path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Origins {
    supplied: BTreeMap<String, String>,
    made: BTreeMap<String, String>,
}

/// A file's digest, and when it was written.
type Snapshot = BTreeMap<String, (String, Option<SystemTime>)>;

/// Notes what is there before `init` or `join`, whole or in part, and when dropped what that has made.
pub(crate) struct Witness<'a> {
    certificates_dir: String,
    origins: Origins,
    before: Snapshot,
    stage: Stage,
    reporter: &'a dyn Reporter,
}

impl<'a> Witness<'a> {
    /// The caller holds the node's lock for longer.
    pub fn begin(certificates_dir: &str, reporter: &'a dyn Reporter) -> Result<Self> {
        let (recorded, present) = (Origins::read()?, Inventory::of_node(&ThisDisk, certificates_dir).ours);
        let (mut origins, before, stage) = (recorded.clone(), snapshot(&present)?, Stage::of_machine());
        // What a node or an unfinished run already has may be any tool's.
        if stage == Stage::Unused && !present.iter().any(|path| path.ends_with("-unfinished")) {
            origins.note_supplied(&before);
        }
        // The run may be killed, and nothing can make a CA's key again.
        if origins != recorded && origins.supplied.keys().any(|path| path.ends_with("ca.key")) {
            origins.save()?;
        }
        Ok(Self { certificates_dir: certificates_dir.to_owned(), origins, before, stage, reporter })
    }

    /// A phase that has made nothing leaves no record either.
    fn end(&self) -> Result<()> {
        let mut origins = self.origins.clone();
        origins.note_made(&self.before, snapshot(&Inventory::of_node(&ThisDisk, &self.certificates_dir).ours)?);
        if origins == self.origins && Stage::of_machine() == self.stage { Ok(()) } else { origins.save() }
    }
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            self.reporter.warn(&format!("{}; `reset` may take some of the new files for yours", error.full_message()));
        }
    }
}

impl Origins {
    pub fn read() -> Result<Self> {
        let text = disk::read_optional(RECORD)?;
        Ok(text.map(|text| from_versioned(RECORD, &text, FORMAT)).transpose()?.unwrap_or_default())
    }

    /// Those of `paths` that are the user's: by the record, or else by what the files themselves show.
    pub fn supplied_among(&self, paths: &[String], certificates_dir: &str, stage: Stage) -> Result<Vec<String>> {
        let mut likely = Vec::new();
        for folder in [paths::PKI_DIR, certificates_dir] {
            likely.extend(evidence::supplied(folder, stage)?.iter().map(|path| real(path)));
        }
        let present = snapshot(paths)?;
        let is_supplied = |path: &String| {
            let holds = |list: &BTreeMap<String, String>| list.get(path) == present.get(path).map(|(digest, _)| digest);
            present.contains_key(path) && (holds(&self.supplied) || (!holds(&self.made) && likely.contains(path)))
        };
        Ok(paths.iter().filter(|path| is_supplied(&real(path))).cloned().collect())
    }

    /// Starts the record afresh with what a reset has kept, so that a second one keeps it too.
    pub fn restart_with(kept: &[String]) -> Result<()> {
        let mut origins = Self::default();
        origins.note_supplied(&snapshot(kept)?);
        origins.save()
    }

    fn note_supplied(&mut self, present: &Snapshot) {
        let unknown = present.iter().filter(|(path, (digest, _))| self.made.get(*path) != Some(digest));
        self.supplied.extend(unknown.map(|(path, (digest, _))| (path.clone(), digest.clone())));
    }

    fn note_made(&mut self, before: &Snapshot, after: Snapshot) {
        self.made.retain(|path, _| after.contains_key(path));
        for (path, (digest, _)) in after.into_iter().filter(|(path, file)| before.get(path) != Some(file)) {
            // A join downloads the very keys that the user may have copied here. A manifest is the run's once it writes it.
            if self.supplied.get(&path) != Some(&digest) || path.ends_with(".yaml") {
                self.supplied.remove(&path);
                self.made.insert(path, digest);
            }
        }
    }

    fn save(&self) -> Result<()> {
        if *self == Self::default() {
            return Ok(disk::remove(RECORD).map(drop)?);
        }
        let text = serde_json::json!({"format": FORMAT, "supplied": self.supplied, "made": self.made}).to_string();
        disk::write(RECORD, text, Files::PRIVATE).context("cannot note which files were there before")
    }
}

/// Of the kubelet's files, only its serving certificate can be supplied.
fn snapshot(paths: &[String]) -> Result<Snapshot> {
    let can_be_supplied = |path: &&String| {
        let in_kubelet = paths::strip(path, paths::KUBELET_DIR);
        in_kubelet.is_none_or(|name| name.starts_with("pki/kubelet.")) && !disk::is_temporary(paths::file_name(path))
    };
    let files = paths.iter().filter(can_be_supplied).filter(|path| Path::new(path).is_file());
    let written = |path: &str| std::fs::metadata(path).and_then(|file| file.modified()).ok();
    files.map(|path| Ok((real(path), (digest(&disk::read(path)?), written(path))))).collect()
}

/// One name for a file whose folder has several, as when `pki` is a link to `ssl`.
fn real(path: &str) -> String {
    let folder = std::fs::canonicalize(paths::parent(path));
    folder.map_or_else(|_| path.to_owned(), |folder| paths::join(&folder.to_string_lossy(), paths::file_name(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_there_before_stays_the_users_over_several_runs_and_under_any_name() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name).display().to_string();
        let write = |name: &str, text: &str| disk::write(at(name), text, 0o600).unwrap();
        let all = ["pki/sa.key", "ssl/sa.key", "ssl/sa.pub", "ssl/apiserver.key", "ssl/front-proxy-client.key"].map(at);
        let mut origins = Origins::default();
        let mut run = |work: &dyn Fn()| {
            let before = snapshot(&all).unwrap();
            origins.note_supplied(&before);
            work();
            origins.note_made(&before, snapshot(&all).unwrap());
        };
        write("ssl/sa.key", "the user's");
        std::os::unix::fs::symlink("ssl", at("pki")).unwrap();
        run(&|| ["ssl/sa.pub", "ssl/apiserver.key"].iter().for_each(|name| write(name, "made")));
        write("ssl/apiserver.key", "replaced by the user");
        run(&|| {
            [("ssl/front-proxy-client.key", "made"), ("ssl/sa.key", "the user's")]
                .iter()
                .for_each(|(name, text)| write(name, text))
        });

        let supplied = origins.supplied_among(&all, &at("ssl"), Stage::First).unwrap();
        assert_eq!(supplied, ["pki/sa.key", "ssl/sa.key", "ssl/apiserver.key"].map(at));
    }
}
