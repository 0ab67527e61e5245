//! A setting that the config changes must not lose to a patch, a flag or a file that is read later.

use kubewright_catalog::{Component, FlagType};
use kubewright_check::change::SETTING_OVERRIDDEN;
use kubewright_check::kubelet_field;
use kubewright_config::Arg;
use kubewright_model::Result;
use kubewright_model::component::{path_of, render, settings_of};
use kubewright_model::settings::{Setting, UNSET, differences, pod_image};
use kubewright_render::{Patches, Renderer, paths};
use serde_json::Value;

use super::Planner;

/// What is laid over these is no override.
const TOKEN_FLAGS: [&str; 2] = ["--service-account-issuer", "--api-audiences"];

impl Planner<'_> {
    /// `kubelet_flags` are those of the kubelet's file, as it is to be.
    pub(super) fn refuse_overridden_settings(&mut self, kubelet_flags: &[Arg]) -> Result<()> {
        let unpatched = |node: &Renderer<'_>, component| -> Result<_> {
            Ok(settings_of(component, &render(&Renderer { patches: Patches::default(), ..node.clone() }, component)?))
        };
        for component in self.files.keys().copied().collect::<Vec<_>>() {
            if self.terms.version.is_some() {
                self.refuse_pinned_image(component);
                continue;
            }
            let (old, new) = (unpatched(&self.target.expected, component)?, unpatched(&self.target.node, component)?);
            for change in differences(&old, &new) {
                let Some(value) = change.to.filter(|_| is_configured(component, &change.setting)) else { continue };
                let Some((winner, actual)) = self.winner(component, &change.setting, &value, kubelet_flags) else {
                    continue;
                };
                let (setting, node) = (&change.setting, &self.plan.node);
                let actual = actual.map_or(UNSET.to_owned(), |actual| setting.show(&actual));
                let message = format!(
                    "{component} would not run with {setting}: {} on {node}, where {winner} makes it {actual}; take the setting out of that",
                    setting.show(&value)
                );
                self.refuse_unless_ignored(&SETTING_OVERRIDDEN, message);
            }
        }
        Ok(())
    }

    fn refuse_pinned_image(&mut self, component: Component) {
        let (live, content) = (self.seen.local.file(component), self.content(component));
        let is_new_version = self.target.origins.stored.version != self.target.node.version;
        if matches!(component, Component::ApiServer | Component::ControllerManager | Component::Scheduler) {
            let (tag, wanted) = (pod_image(content).1, self.target.node.image(component));
            if is_new_version && tag == pod_image(live).1 && !wanted.ends_with(&format!(":{tag}")) {
                let message = format!(
                    "{} holds {component} at {tag}; give it the new release's image",
                    self.patch_of(component, "image")
                );
                self.refuse_unless_ignored(&SETTING_OVERRIDDEN, message);
            }
        }
    }

    /// What takes the place of a value of the config, if anything does, and with which value.
    fn winner(
        &self,
        component: Component,
        setting: &Setting,
        value: &Value,
        flags: &[Arg],
    ) -> Option<(String, Option<Value>)> {
        let actual = settings_of(component, self.content(component)).remove(setting);
        let name = setting.0.last().map_or("", |name| name.trim_start_matches('-'));
        let adds_up = self
            .target
            .node
            .release
            .flag(component, name)
            .is_some_and(|flag| matches!(flag.value_type, FlagType::List | FlagType::Map | FlagType::Other));
        let holds = match &actual {
            Some(Value::Array(all)) if value.is_string() => all.last() == Some(value) || adds_up && all.contains(value),
            actual => actual.as_ref() == Some(value),
        };
        if !holds {
            let last = actual.as_ref().and_then(|all| all.as_array()?.last().filter(|_| value.is_string()).cloned());
            return Some((self.patch_of(component, name), last.or(actual)));
        }
        (component == Component::Kubelet).then(|| self.kubelet_winner(setting, value, flags))?
    }

    fn patch_of(&self, component: Component, word: &str) -> String {
        let target = super::rules::patch_target(component);
        let patches = || self.target.node.patches.of(target).map(|file| &file.source);
        match patches().filter(|source| source.text().contains(word)).last() {
            Some(source) => format!("the patch {}", source.name()),
            None if component == Component::Kubelet
                && self.target.node.host.kubelet_instance_config.get(word).is_some() =>
            {
                paths::KUBELET_INSTANCE_CONFIG.to_owned()
            }
            None => patches()
                .last()
                .map_or(format!("a hand edit of {}", path_of(component)), |it| format!("the patch {}", it.name())),
        }
    }

    /// Flags win over the drop-in files, and those over `config.yaml`.
    pub(super) fn kubelet_winner(
        &self,
        setting: &Setting,
        value: &Value,
        flags: &[Arg],
    ) -> Option<(String, Option<Value>)> {
        let (release, from_unit) = (self.target.node.release, self.seen.local.kubelet_flags_from_unit());
        let placed = flags
            .iter()
            .map(|flag| (flag, paths::KUBELET_FLAGS))
            .chain(from_unit.iter().map(|flag| (flag, "its unit")));
        let of_flag = |(flag, place): (&Arg, &str)| {
            let actual = match (flag.name.as_str(), setting.0.as_slice()) {
                ("config", _) if flag.value != paths::KUBELET_CONFIG => None,
                ("feature-gates", [field, gate]) if field == "featureGates" => Some(entry(&flag.value, gate)?),
                (name, keys) => {
                    let (field, _) = kubelet_field(release, name).filter(|(field, _)| setting.is_under(field))?;
                    keys.get(field.split('.').count()).map_or(Some(flag.value.clone()), |key| entry(&flag.value, key))
                }
            };
            Some((format!("the kubelet's flag --{} in {place}", flag.name), actual.map(Value::from)))
        };
        let drop_ins = self.seen.local.processes.kubelet.iter().flat_map(|kubelet| kubelet.drop_ins(self.seen.disk()));
        let drop_ins = drop_ins.filter_map(|(path, mut settings)| Some((path, Some(settings.remove(setting)?))));
        let last = drop_ins.chain(placed.filter_map(of_flag)).last();
        last.filter(|(_, actual)| actual.as_ref().map(as_flag) != Some(as_flag(value)))
    }
}

/// Whether a document can give the setting. The rest of a Pod is kubeadm's, and there for patches to change.
fn is_configured(component: Component, setting: &Setting) -> bool {
    let first = setting.0.first().map_or("", String::as_str);
    component == Component::Kubelet
        || first.starts_with('-') && !TOKEN_FLAGS.contains(&first)
        || ["env", "image"].contains(&first)
}

/// The value of `key` in a flag such as `a=1,b<2`.
fn entry(pairs: &str, key: &str) -> Option<String> {
    let mut pairs = pairs.split(',').filter_map(|pair| pair.split_once(['=', '<']));
    pairs.rfind(|(own, _)| own.trim() == key).map(|(_, value)| value.trim().to_owned())
}

fn as_flag(value: &Value) -> String {
    match value {
        Value::String(text) => {
            text.parse::<kubewright_config::Duration>().ok().filter(|_| text != "0").map_or(text.clone(), String::from)
        }
        Value::Array(items) => items.iter().map(as_flag).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
