//! `upgrade diff`.

use serde_json::Value;
use similar::TextDiff;

use super::{Options, plan_of, target_of};
use crate::journal::Content;
use crate::observed::Observed;
use crate::settings::Setting;
use crate::{Context, Reporter, Result};

/// How each of this node's manifests would change, as unified diffs with `context` lines around each change.
pub fn diff(seen: &Observed, options: &Options, context: usize, reporter: &dyn Reporter) -> Result<String> {
    super::require_control_plane(seen, "upgrade diff")?;
    let plan = plan_of(seen, &target_of(seen, options, reporter)?, options)?;
    plan.refusals.iter().for_each(|refusal| reporter.warn(refusal));
    let mut text = String::new();
    for pod in plan.change.pods() {
        let path = &pod.manifest.path;
        let shown = |content: &Option<Content>| {
            let mut pod = content.as_ref().map(Content::yaml).unwrap_or_default();
            mask(&mut pod);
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

/// Masks environment values and flags wherever they stand, by the rules that plans use.
fn mask(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let variables = fields.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten();
            variables
                .filter_map(|variable| variable.get_mut("value"))
                .for_each(|value| *value = Setting::named("env").show(value).into());
            fields.values_mut().for_each(mask);
        }
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::String(word) => {
            if let Some((name, text)) =
                word.split_once('=').filter(|(name, text)| name.starts_with("--") && !text.is_empty())
            {
                *word = format!("{name}={}", Setting::named(name).show(&text.into()));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_masked() {
        let container = |secret| json!([{"command": ["etcd", "--v=2", format!("--initial-cluster-token={secret}")], "env": [{"name": "A", "value": secret}]}]);
        let mut masked = container("hunter2");
        mask(&mut masked);
        assert_eq!(masked, container("<masked>"));
    }
}
