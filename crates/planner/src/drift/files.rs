//! Drift in the user's own files: patches, and what the control plane's flags name.

use kubewright_model::observed::Observed;
use kubewright_model::probes::Probes;
use kubewright_model::reload::Reload;
use kubewright_model::state::inputs;
use kubewright_model::{Error, Result};
use kubewright_pki::digest;
use kubewright_render::Renderer;

use super::{Report, differs};
use crate::edits::{current_patches, patch_changes};

impl Report {
    pub(super) fn patches(&mut self, seen: &Observed, expected: &Renderer<'_>) -> Result<()> {
        let (node, applied) = (&seen.node.name, &expected.patches);
        match current_patches(seen.disk(), applied, expected.release) {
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

    pub(super) fn referenced_files(&mut self, seen: &Observed, probes: &dyn Probes, expected: &Renderer<'_>) {
        let (node, recorded) = (&seen.node.name, seen.record(&seen.node.name).files);
        for input in inputs::of_node(seen.disk(), expected, |component| seen.local.file(component).clone()) {
            let what = format!("content, for {} --{}", input.component, input.flag);
            let now = input.content.as_ref().map_or("missing".to_owned(), |content| digest(&content.0));
            let at_start = || format!("what {} read at its start", input.component);
            if input.reloaded && probes.reload(&input.flag, &input.path) == Some(Reload::Refused) {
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
