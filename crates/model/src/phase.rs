//! A command's phases as rows of data. They give its subcommands, its help and what `--skip-phases` takes.

use crate::{Error, Result};

/// One phase, or a group of them. A group's row stands before its members', and rows run in order.
#[derive(Debug, Clone, Copy)]
pub struct Phase<S> {
    /// kubeadm's name, such as `certs` or `certs/ca`.
    pub path: &'static str,
    pub about: &'static str,
    /// What it does. A group has nothing of its own.
    pub step: Option<S>,
    /// The path under which another release of kubeadm knows it.
    pub alias: Option<&'static str>,
}

impl<S: Copy> Phase<S> {
    /// A phase that does `step`.
    pub const fn new(path: &'static str, about: &'static str, step: S) -> Self {
        Self { path, about, step: Some(step), alias: None }
    }

    /// A group. `phase NAME all` runs its members.
    pub const fn group(path: &'static str, about: &'static str) -> Self {
        Self { path, about, step: None, alias: None }
    }

    /// Adds another release's path for it, within the same group.
    #[must_use]
    pub const fn also(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    /// Whether `name` is this phase or its group.
    fn answers_to(&self, name: &str) -> bool {
        let name = name.strip_suffix("/all").unwrap_or(name);
        self.path == name || self.alias == Some(name) || self.path.split('/').next() == Some(name)
    }
}

/// Which phases the command line asks for.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The path after `phase`, such as `certs/all`. With none, the whole command runs.
    pub only: Option<String>,
    /// `--skip-phases`, if it was given. It replaces the config's list, even when it is empty.
    pub skip: Option<Vec<String>>,
}

impl Selection {
    /// Whether the whole command runs, rather than one phase or group.
    pub fn is_whole(&self) -> bool {
        self.only.is_none()
    }

    /// The phases to run, in order. `skip_in_config` is the config's `skipPhases`, which a single phase disregards.
    pub fn of<S: Copy>(&self, phases: &[Phase<S>], skip_in_config: &[String]) -> Result<Chosen<S>> {
        let skip = self.skip.as_deref().unwrap_or(if self.is_whole() { skip_in_config } else { &[] });
        let skip: Vec<&str> = skip.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
        if let Some(unknown) = skip.iter().find(|name| !phases.iter().any(|phase| phase.answers_to(name))) {
            let names = || phases.iter().map(|phase| phase.path);
            let help = match kubewright_finding::nearest(unknown, names()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("the phases are {}", names().collect::<Vec<_>>().join(", ")),
            };
            return Err(Error::with_help(format!("invalid phase name: {unknown}"), help));
        }
        let wanted = |phase: &&Phase<S>| {
            self.only.as_deref().is_none_or(|only| phase.answers_to(only))
                && !skip.iter().any(|name| phase.answers_to(name))
        };
        Ok(Chosen(phases.iter().filter(wanted).filter_map(|phase| Some((phase.path, phase.step?))).collect()))
    }
}

/// The phases that will run.
#[derive(Debug, Clone)]
pub struct Chosen<S>(Vec<(&'static str, S)>);

impl<S: Copy> Chosen<S> {
    /// Each phase's path and step, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, S)> + '_ {
        self.0.iter().copied()
    }

    /// Whether this phase runs or, for a group, any of its members.
    pub fn has(&self, path: &str) -> bool {
        self.0.iter().any(|(chosen, _)| *chosen == path || chosen.split('/').next() == Some(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PHASES: &[Phase<()>] = &[
        Phase::new("preflight", "", ()),
        Phase::group("addon", ""),
        Phase::new("addon/coredns", "", ()).also("addon/dns"),
        Phase::new("addon/kube-proxy", "", ()),
    ];

    fn run(only: Option<&str>, flag: Option<&[&str]>, config: &[&str]) -> Result<Vec<&'static str>> {
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        let selection = Selection { only: only.map(str::to_owned), skip: flag.map(owned) };
        Ok(selection.of(PHASES, &owned(config))?.iter().map(|(path, ())| path).collect())
    }

    #[test]
    fn skipping_takes_phases_groups_and_aliases() {
        assert_eq!(run(None, None, &["addon"]).unwrap(), ["preflight"]);
        assert_eq!(run(None, None, &["addon/dns", "preflight"]).unwrap(), ["addon/kube-proxy"]);
    }

    #[test]
    fn the_flag_replaces_the_config_even_when_empty() {
        assert_eq!(run(None, Some(&[""]), &["addon"]).unwrap().len(), 3);
    }

    #[test]
    fn a_single_phase_runs_though_the_config_skips_it() {
        assert_eq!(run(Some("addon/all"), None, &["addon"]).unwrap(), ["addon/coredns", "addon/kube-proxy"]);
    }

    #[test]
    fn an_unknown_name_is_refused() {
        assert_eq!(run(None, None, &["coredns"]).unwrap_err().to_string(), "invalid phase name: coredns");
    }
}
