//! `upgrade diff`.

use kubewright_model::files::Content;
use kubewright_model::{Context, Reporter, Result};
use kubewright_planner::refusal;
use kubewright_planner::upgrade::{Options, wanted_version};
use similar::TextDiff;

use super::desired;
use crate::input::supported_release;
use crate::probes::Connected;

/// How each of this node's manifests would change, as unified diffs with `context` lines around each change.
pub fn diff(seen: &Connected, options: &Options, context: usize, reporter: &dyn Reporter) -> Result<String> {
    kubewright_planner::upgrade::require_control_plane(seen, "upgrade diff")?;
    supported_release(&wanted_version(seen, &options.terms), reporter)?;
    let plan = seen.plan(&desired(seen, options, reporter)?)?;
    plan.refusals.iter().for_each(|it| reporter.warn(&refusal::line(it)));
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
