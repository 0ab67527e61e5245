//! `upgrade diff`.

use kubewright_model::files::Content;
use kubewright_model::observed::Observed;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::upgrade::{Options, plan_of};
use similar::TextDiff;

use super::target_of;

/// How each of this node's manifests would change, as unified diffs with `context` lines around each change.
pub fn diff(seen: &Observed, options: &Options, context: usize, reporter: &dyn Reporter) -> Result<String> {
    kubewright_planner::upgrade::require_control_plane(seen, "upgrade diff")?;
    let plan = plan_of(seen, &target_of(seen, options, reporter)?, options)?;
    plan.refusals.iter().for_each(|refusal| reporter.warn(refusal));
    let mut text = String::new();
    for pod in plan.change.pods() {
        let path = &pod.manifest.path;
        let shown = |content: &Option<Content>| {
            let pod = kubewright_mask::document(&content.as_ref().map(Content::yaml).unwrap_or_default());
            kubewright_yaml::to_yaml(&pod).context(format!("cannot show {path}"))
        };
        let (old, new) = (shown(&pod.manifest.before)?, shown(&pod.manifest.after)?);
        text += &TextDiff::from_lines(&old, &new)
            .unified_diff()
            .context_radius(context)
            .header(path, "new manifest")
            .to_string();
    }
    Ok(text)
}
