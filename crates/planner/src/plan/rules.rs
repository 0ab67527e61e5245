//! The rules of `check`, on what patches and kept hand edits make of the config.

use kubewright_catalog::Component;
use kubewright_check::{Command, Verdict, check_rendered_node};
use kubewright_config::Documents;
use kubewright_finding::Finding;
use kubewright_model::component::{components, path_of, render};
use kubewright_model::journal::ObjectChange;
use kubewright_model::state::inputs;
use kubewright_model::{Context, Result};
use kubewright_render::{Patches, Renderer, paths};
use serde_json::Value;

use super::Planner;
use crate::checklist::is_ignored;

const EDITS: &str = "hand edits";

impl Planner<'_> {
    /// A fault that a component already runs with is no reason to stop another change, and is only told.
    pub(super) fn judge_patches_and_edits(&mut self) -> Result<()> {
        let (seen, node) = (self.seen, &self.target.installed);
        if node.patches.files.is_empty() && self.plan.hand_edits.is_empty() {
            return Ok(());
        }
        // The file's own faults, and those of the folder that it names, have been shown with their lines.
        let patches = if self.target.document_names_patches { node.patches.clone() } else { Patches::default() };
        let shown = self.findings(&Renderer { patches, ..node.clone() });
        let present =
            self.findings(&with_content(&self.target.origins.stored, |component| seen.local.file(component))?);
        let is_among =
            |all: &[Finding], one: &Finding| all.iter().any(|it| (it.rule, &it.message) == (one.rule, &one.message));
        let read = components(node).into_iter().flat_map(|it| inputs::of_pod(seen.disk(), node, it, self.content(it)));
        let rewritten: Vec<_> = read.filter(|input| seen.has_changed(input)).map(|input| input.path).collect();

        for finding in self.findings(&with_content(node, |component| self.content(component))?) {
            let (file, verdict) = (finding.span.file(), self.terms.policy().verdict(&finding));
            let component = component_of(file);
            let is_edit = paths::strip(file, EDITS).is_some();
            // Mounts are added for the config and the patches, and never for a hand edit.
            let is_unmended = verdict == Verdict::Repair && is_edit && !is_ignored(&self.terms.ignored, finding.rule);
            let stops = (verdict == Verdict::Stop || is_unmended && finding.is_error()) && !self.is_waived(&finding);
            if is_among(&shown, &finding) || !(stops || verdict == Verdict::Show || verdict == Verdict::Stop) {
                continue;
            }
            let is_borne = is_among(&present, &finding)
                && component.is_none_or(|component| seen.local.runs_its_file(component))
                && !rewritten.iter().any(|path| path == file || finding.message.contains(path));
            let (place, way_out) = match component.filter(|_| is_edit) {
                Some(component) => (
                    format!("a hand edit of {}", path_of(component)),
                    "mend the file, or pass --drop-hand-edits".to_owned(),
                ),
                None => (finding.span.to_string(), finding.help.clone().unwrap_or_else(|| "mend it".to_owned())),
            };
            let said = format!("{place}: {}", finding.message);
            if stops && !is_borne {
                self.plan.refusals.push(Finding { message: format!("{said}; {way_out}"), ..finding });
            } else if finding.severity > kubewright_finding::Severity::Note {
                self.plan.warnings.push(format!("{said} [{}]", finding.rule));
            }
        }
        Ok(())
    }

    /// An upgrade has a name of its own for all that the new release has removed.
    fn is_waived(&self, finding: &Finding) -> bool {
        ["removed-flag", "unknown-flag", "unknown-gate"].contains(&finding.rule)
            && self.terms.version.is_some()
            && is_ignored(&self.terms.ignored, "RemovedByRelease")
    }

    fn findings(&self, node: &Renderer<'_>) -> Vec<Finding> {
        let mut documents = Documents { kube_proxy: None, ..self.seen.documents_with(self.documents) };
        documents.cluster = node.node.is_control_plane.then(|| node.cluster.clone());
        if let Some((document, own)) = documents.kubelet.as_mut().zip(node.kubelet.clone()) {
            document.value = own;
        }
        check_rendered_node(&documents, Vec::new(), Command::Init, node)
    }
}

/// `node`, with one more patch for each file that is to hold something else than it renders.
fn with_content<'a, 'b>(node: &Renderer<'a>, content: impl Fn(Component) -> &'b Value) -> Result<Renderer<'a>> {
    let mut edited = node.clone();
    for component in components(node).into_iter().filter(|component| content(*component).is_object()) {
        let patch = ObjectChange::new(Some(render(node, component)?), Some(content(component).clone())).patch();
        let text = kubewright_yaml::to_yaml(&patch).context("cannot judge the hand edits")?;
        edited.patches.add(&format!("{EDITS}/{}+merge.yaml", patch_target(component)), &text, node.release)?;
        // Only the kubelet can tell whether it takes a file that no rule can read.
        if render(&edited, component).is_err() {
            edited.patches.files.pop();
        }
    }
    Ok(edited)
}

pub(crate) fn patch_target(component: Component) -> &'static str {
    if component == Component::Kubelet { "kubeletconfiguration" } else { component.name() }
}

/// The component that a patch file is aimed at.
fn component_of(file: &str) -> Option<Component> {
    let all = kubewright_render::POD_COMPONENTS.into_iter().chain([Component::Kubelet]);
    all.into_iter().find(|component| paths::file_name(file).starts_with(patch_target(*component)))
}
