//! Which part of which patch gave an object some property.

use kubewright_yaml::Node;
use serde_json::{Value, json};

use super::operations::Operations;
use super::{PatchFile, PatchType, Patches, apply_one};

/// The object is looked at after each step, so without a bound the search would take quadratic time.
const MOST_STEPS: usize = 1000;

impl Patches {
    /// The steps that change `target`, in order: each merge patch, and each operation of a `+json` one.
    pub fn steps<'a>(&'a self, target: &'a str) -> impl Iterator<Item = (&'a PatchFile, &'a Node)> {
        self.of(target).flat_map(|file| {
            let steps = file.documents.iter().flat_map(|patch| match file.name.patch_type {
                PatchType::Json => patch.items(),
                PatchType::Strategic | PatchType::Merge => std::slice::from_ref(patch),
            });
            steps.map(move |step| (file, step))
        })
    }

    /// The last step that made `holds` true of `object`, which is the target before any patch.
    pub fn cause<'a>(
        &'a self,
        target: &'a str,
        mut object: Value,
        holds: impl Fn(&Value) -> bool,
    ) -> Option<(&'a PatchFile, &'a Node)> {
        let (mut operations, mut held, mut cause) = (Operations::default(), holds(&object), None);
        for (file, step) in self.steps(target).take(MOST_STEPS) {
            let patch_type = file.name.patch_type;
            let patch = if patch_type == PatchType::Json { json!([step.to_json()]) } else { step.to_json() };
            apply_one(patch_type, &mut object, patch, &mut operations).ok()?;
            let held_before = std::mem::replace(&mut held, holds(&object));
            if held && !held_before {
                cause = Some((file, step));
            }
        }
        cause
    }
}
