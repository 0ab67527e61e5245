//! Feature gates.

use crate::table::{Row, Table, Topic};
use crate::{Component, Release, boolean};

/// Rows of `gate, the gate that it needs, releases`. A need of a gate that is locked on is left out.
const DEPENDENCIES: Table = Table(include_str!("../data/curated/gate-dependencies.tsv"));

/// A feature gate that a component accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    pub name: &'static str,
    pub stage: Stage,
    /// Only assumed for a deprecated gate of Kubernetes that is not locked.
    pub default: bool,
    /// Any value but the default is refused.
    pub locked: bool,
    /// Neither measured nor published for this release, but carried over from a neighbour.
    pub guessed: bool,
}

/// How mature a feature is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alpha,
    Beta,
    Stable,
    Deprecated,
}

impl Release {
    /// The component's gate of this name. kubeadm's own `featureGates` are those of [`Component::Kubeadm`].
    pub fn gate(&self, component: Component, name: &str) -> Option<Gate> {
        self.row(Topic::Gates, scope(component), name).and_then(|row| Gate::of(*self, component, row))
    }

    /// Each gate that the component refuses to have on, with the gate that must then be on too.
    pub fn gate_dependencies(&self, component: Component) -> impl Iterator<Item = (Gate, Gate)> + use<> {
        let release = *self;
        let rows = DEPENDENCIES.rows().filter(move |row| row.covers(release.answered_from()));
        rows.filter_map(move |row| release.gate(component, row.scope).zip(release.gate(component, row.name)))
    }

    /// Every gate of the component, in alphabetical order.
    pub fn gates(&self, component: Component) -> impl Iterator<Item = Gate> + use<> {
        let release = *self;
        self.rows(Topic::Gates, scope(component)).filter_map(move |row| Gate::of(release, component, row))
    }
}

/// Kubernetes' components share nearly all gates, so they share rows, and a row lists those that lack it.
fn scope(component: Component) -> &'static str {
    if Component::KUBERNETES.contains(&component) { "kubernetes" } else { component.name() }
}

impl Gate {
    fn of(release: Release, component: Component, row: Row<'static>) -> Option<Self> {
        if row.setting("not").is_some_and(|names| names.split(',').any(|name| name == component.name())) {
            return None;
        }
        let stage = match row.first_word() {
            "alpha" => Stage::Alpha,
            "beta" => Stage::Beta,
            "deprecated" => Stage::Deprecated,
            _ => Stage::Stable,
        };
        Some(Self {
            name: row.name,
            stage,
            default: row.has("on"),
            locked: row.has("locked"),
            guessed: release.guesses(row),
        })
    }
}

/// What the values of a component's `--feature-gates` flags say about one gate. The last word counts.
pub fn gate_setting<'a>(flag_values: impl IntoIterator<Item = &'a str>, gate: &str) -> Option<bool> {
    let entries = flag_values.into_iter().flat_map(|value| value.split(',')).filter_map(gate_entry);
    entries.filter(|(name, _)| *name == gate).last()?.1
}

/// The gate that one entry of `--feature-gates` names, and its value if that is a boolean.
pub fn gate_entry(text: &str) -> Option<(&str, Option<bool>)> {
    let (name, value) = text.split_once('=')?;
    Some((name.trim().trim_start_matches("kube:"), boolean(value.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dependency_names_real_gates_that_agree_by_default() {
        let mut seen = std::collections::BTreeSet::new();
        for release in crate::Catalog::embedded().releases() {
            for (gate, needed) in release.gate_dependencies(Component::Kubelet) {
                assert!(!gate.default || needed.default, "{release:?}: {} needs {}", gate.name, needed.name);
                seen.insert((gate.name, needed.name));
            }
        }
        assert_eq!(seen.len(), DEPENDENCIES.rows().count());
    }

    #[test]
    fn the_last_word_on_a_gate_counts_in_any_spelling() {
        assert_eq!(gate_setting(["A=true,B=true", " kube:A = F"], "A"), Some(false));
        assert_eq!(gate_setting(["A=typo"], "A"), None);
    }
}
