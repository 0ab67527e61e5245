//! Drift in the user's own files: patches, and what the control plane's flags name.

use kubewright_pki::digest;
use kubewright_render::Renderer;

use super::{Report, differs};
use crate::edits::{current_patches, patch_changes};
use crate::observed::{Observed, Reload};
use crate::state::inputs;
use crate::stored::own_api;
use crate::{Error, Result};

impl Report {
    pub(super) fn patches(&mut self, seen: &Observed, expected: &Renderer<'_>) -> Result<()> {
        let (node, applied) = (&seen.node.name, &expected.patches);
        match current_patches(applied, expected.release) {
            Ok(current) => {
                for (path, fate) in patch_changes(applied, &current) {
                    self.add(node, &path, [differs("patch", "as it was last applied", fate)]);
                }
            }
            Err(Error::Findings { findings, .. }) => {
                for finding in findings {
                    self.add(node, &applied.folder, [differs("patch", "as it was last applied", &finding.message)]);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) fn referenced_files(&mut self, seen: &Observed, expected: &Renderer<'_>) {
        let (node, recorded) = (&seen.node.name, seen.record(&seen.node.name).files);
        for input in inputs::of_node(expected, |component| seen.file(component).clone()) {
            let what = format!("content, for {} --{}", input.component, input.flag);
            let now = input.content.as_ref().map_or("missing".to_owned(), |content| digest(&content.0));
            let at_start = || format!("what {} read at its start", input.component);
            let reload = || Reload::ask(&own_api().ok()?, &input.flag, &input.path).ok()?;
            if input.reloaded && reload() == Some(Reload::Refused) {
                self.add(
                    node,
                    &input.path,
                    [differs(&what, "what it can start with", "what it has refused to reload")],
                );
            } else if seen.has_changed(&input) {
                self.add(
                    node,
                    &input.path,
                    [differs(&what, &recorded.get(&input.path).cloned().unwrap_or_else(at_start), &now)],
                );
            }
            // Records hold what each control plane runs on.
            let own = recorded.get(&input.path).unwrap_or(&now);
            for other in seen.mirrors.keys().filter(|other| *other != node && input.is_shared) {
                let theirs = seen.record(other).files.remove(&input.path).filter(|theirs| theirs != own);
                self.add(
                    other,
                    &input.path,
                    theirs.map(|theirs| differs(&what, &format!("{own}, as on {node}"), &theirs)),
                );
            }
        }
    }
}
