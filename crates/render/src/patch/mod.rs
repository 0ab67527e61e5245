//! The patches folder of a node, read and applied as kubeadm does.

mod canonical;
mod name;
mod operations;
mod strategic;
mod trace;
mod typed;

use std::sync::Arc;

use kubewright_catalog::Release;
use kubewright_finding::{Finding, Source, Span};
use kubewright_yaml::Node;
use serde_json::Value;

pub(crate) use self::canonical::{canonical_quantity, is_zero};
pub use self::name::{PatchName, PatchNameError, PatchType};
use self::operations::Operations;
pub use self::strategic::{StrategicError, strategic_merge};
pub use self::typed::unknown_fields;
use crate::paths::file_name;
use crate::{Disk, Entry, Result, paths, resolve};

/// The rule of a patch that cannot be read or applied. It stops stock kubeadm too.
pub const BAD_PATCH: &str = "bad-patch";

/// One file of patches.
#[derive(Debug, Clone)]
pub struct PatchFile {
    pub name: PatchName,
    /// Named by its path on the node.
    pub source: Arc<Source>,
    documents: Vec<Node>,
}

/// A node's patches, in the order in which they apply.
#[derive(Debug, Clone, Default)]
pub struct Patches {
    /// Where they were read; empty if the node has no such folder.
    pub folder: String,
    pub files: Vec<PatchFile>,
    /// The paths of the files that kubeadm passes over, and why.
    pub skipped: Vec<(String, PatchNameError)>,
}

impl Patches {
    /// Reads a folder and those below it. `named_at` is where the user named it. The path must be absolute; an empty
    /// one, or a folder that the disk knows nothing of, has no patches.
    pub fn read(disk: &dyn Disk, folder: &str, named_at: &Span, release: Release) -> Result<Self> {
        let mut patches = Self { folder: folder.to_owned(), ..Self::default() };
        if folder.is_empty() {
            return Ok(patches);
        }
        let refuse =
            |message: String, help: &str| Box::new(Finding::error(BAD_PATCH, named_at.clone(), message).help(help));
        let (real, entry) = resolve(disk, folder);
        if !matches!(entry, Entry::Directory | Entry::Unknown) {
            return Err(refuse(format!("there is no patches folder {folder}"), "create it, or take the setting out"));
        }
        if let Some(why) = disk.obstacle(&real) {
            return Err(refuse(format!("cannot list the patches folder {folder}: {why}"), "mend it"));
        }
        for path in files_below(disk, &real) {
            let shown = paths::join(folder, paths::strip(&path, &real).unwrap_or(&path));
            let (target, entry) = resolve(disk, &path);
            if let Some(text) = disk.read(&target) {
                patches.add(&shown, &text, release)?;
                continue;
            }
            let obstacle = match entry {
                Entry::Missing => Some("it is a link to nothing, or its name is not UTF-8".to_owned()),
                Entry::Directory => Some("it is a link to a folder".to_owned()),
                _ => disk.obstacle(&target),
            };
            // Text that is only unknown, such as that of a Secret, is no fault.
            let Some(why) = obstacle else { continue };
            if PatchName::parse(file_name(&path), release).is_ok() {
                return Err(refuse(format!("cannot read the patch {shown}: {why}"), "mend or remove it"));
            }
            patches.add(&shown, "", release)?;
        }
        Ok(patches)
    }

    /// Adds a file after the others, in place of one at the same path.
    pub fn add(&mut self, path: &str, text: &str, release: Release) -> Result<()> {
        let source = Source::new(path, text);
        let name = match PatchName::parse(file_name(path), release) {
            Ok(name) => name,
            Err(error @ PatchNameError::Type) => return Err(fault(&source.span(0..0), &error.to_string())),
            Err(error) => {
                self.skipped.push((path.to_owned(), error));
                return Ok(());
            }
        };
        let parsed = kubewright_yaml::parse(&source);
        if let Some(error) = parsed.errors.first() {
            return Err(fault(&error.span, &error.message));
        }
        let documents = parsed.documents.into_iter().map(|document| document.root).collect();
        self.files.retain(|file| file.source.name() != path);
        self.files.push(PatchFile { name, source, documents });
        Ok(())
    }

    /// The files that change `target`.
    pub fn of<'a>(&'a self, target: &'a str) -> impl Iterator<Item = &'a PatchFile> {
        self.files.iter().filter(move |file| file.name.target == target)
    }

    /// Applies every patch of `target` to an object, which keeps its outline: a map whose `metadata` is a map.
    pub fn apply(&self, target: &str, object: &mut Value) -> Result<()> {
        let workload = object.get("spec").and(object["kind"].as_str()).map(str::to_owned);
        let mut operations = Operations::default();
        let mut last = None;
        for file in self.of(target) {
            for patch in &file.documents {
                apply_one(file.name.patch_type, object, patch.to_json(), &mut operations)
                    .map_err(|why| fault(&patch.span, &why))?;
                let has_outline = ["metadata", "spec"].iter().all(|key| object[key].is_object());
                if !object.is_object() || workload.is_some() && !has_outline {
                    return Err(fault(&patch.span, "it leaves no object with `metadata` and `spec`"));
                }
                last = Some(patch);
            }
        }
        let Some((kind, last)) = workload.zip(last) else { return Ok(()) };
        canonical::respell(object, "");
        match typed::mistyped_field(object, &kind) {
            Some(field) => Err(fault(
                self.place_of(target, &field).unwrap_or(&last.span),
                &format!("`{field}` has the wrong type"),
            )),
            None => Ok(()),
        }
    }

    /// The last patch of `target` that mentions the last key of a path such as `spec.containers[0].env`.
    pub fn place_of<'a>(&'a self, target: &'a str, field: &str) -> Option<&'a Span> {
        let key = field.rsplit('.').next()?.split('[').next()?;
        let patches = self.of(target).flat_map(|file| &file.documents);
        patches.map(|patch| &patch.span).filter(|span| span.text().contains(key)).last()
    }
}

impl PatchFile {
    /// Its patches, each placed in the file.
    pub fn documents(&self) -> &[Node] {
        &self.documents
    }
}

fn apply_one(
    patch_type: PatchType,
    object: &mut Value,
    patch: Value,
    operations: &mut Operations,
) -> std::result::Result<(), String> {
    match patch_type {
        PatchType::Strategic => strategic_merge(object, &patch).map_err(|error| error.to_string()),
        PatchType::Merge => {
            json_patch::merge(object, &patch);
            Ok(())
        }
        PatchType::Json => operations.apply(object, patch),
    }
}

fn fault(span: &Span, why: &str) -> Box<Finding> {
    let message = format!("the patch {} cannot be applied: {why}", span.file());
    Box::new(Finding::error(BAD_PATCH, span.clone(), message).help("mend the file, or move it out of the folder"))
}

/// Depth first and by name, without entering linked folders.
fn files_below(disk: &dyn Disk, folder: &str) -> Vec<String> {
    let (mut files, mut pending) = (Vec::new(), vec![(folder.to_owned(), true)]);
    while let Some((path, is_folder)) = pending.pop() {
        if !is_folder {
            files.push(path);
            continue;
        }
        let mut names = disk.list(&path).unwrap_or_default();
        names.sort();
        pending.extend(names.iter().rev().map(|name| paths::join(&path, name)).map(|inner| {
            let is_folder = disk.entry(&inner) == Entry::Directory;
            (inner, is_folder)
        }));
    }
    files
}
