//! A change of many hosts, as its user reads it. Hosts that do the same are shown once.

use crate::words::listed;
use std::collections::HashMap;
use std::fmt;

use kubewright_check::Rule;
use kubewright_model::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Stands for each host's own name in what several share.
const OWN_NAME: &str = "HOST";

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub changes: bool,
    pub stages: Vec<Section>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub refusals: Vec<Refusal>,
}

/// One stage of the work.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Section {
    pub title: String,
    pub groups: Vec<Group>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Group {
    pub hosts: Vec<String>,
    pub text: String,
    /// What `plan -o json` would give on the first of them.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub plan: Value,
}

/// Why a change is refused. Unlike a finding, it can travel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// `None` where a host gave its own words, which name their rules.
    pub rule: Option<String>,
    pub message: String,
}

impl Refusal {
    pub fn new(rule: &Rule, message: impl Into<String>) -> Self {
        Self { rule: Some(rule.name.to_owned()), message: message.into() }
    }

    /// Fails with all of them, if there is one.
    pub fn require_none(refusals: &[Self]) -> Result<()> {
        let lines: String = refusals.iter().map(|it| format!("\n  {}", it.to_string().replace('\n', "\n  "))).collect();
        if lines.is_empty() {
            Ok(())
        } else {
            Err(Error::new(format!("this is refused, so nothing was changed:{lines}")))
        }
    }
}

impl Section {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Adds a host to the group that has this text, but for the host's own name.
    pub fn add(&mut self, host: &str, text: &str, plan: &Value) {
        let shared = without_name(text.trim_end(), host);
        match self.places.get(&shared).and_then(|place| self.groups.get_mut(*place)) {
            Some(group) => {
                group.hosts.push(host.to_owned());
                group.text = shared;
            }
            None => {
                self.places.insert(shared, self.groups.len());
                self.groups.push(Group {
                    hosts: vec![host.to_owned()],
                    text: text.trim_end().to_owned(),
                    plan: plan.clone(),
                });
            }
        }
    }

    /// Each group on a line, such as `a, b: TEXT`.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.groups.iter().map(|group| format!("{}: {}", listed(&group.hosts), group.text))
    }
}

impl Preview {
    /// Adds a stage, unless no host has a part in it.
    pub fn add(&mut self, section: Section) {
        self.changes |= !section.groups.is_empty();
        self.stages.extend((!section.groups.is_empty()).then_some(section));
    }

    pub fn require_safe(&self) -> Result<()> {
        Refusal::require_none(&self.refusals)
    }
}

fn without_name(text: &str, name: &str) -> String {
    let is_of_word = |it: char| it.is_alphanumeric() || "-_./=".contains(it);
    let swap = |piece: &str| {
        let word = piece.trim_end_matches(|it| !is_of_word(it)).trim_end_matches('.');
        piece.strip_prefix(name).filter(|_| word == name).map_or(piece.to_owned(), |rest| format!("{OWN_NAME}{rest}"))
    };
    text.split_inclusive(|it| !is_of_word(it)).map(swap).collect()
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.rule.iter().try_for_each(|rule| write!(f, " [{rule}]"))
    }
}

/// Refusals are left to the command's error.
impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, section) in (1..).zip(&self.stages) {
            writeln!(f, "{number}. {}", section.title)?;
            for group in &section.groups {
                writeln!(f, "   {}{}", listed(&group.hosts), if group.text.is_empty() { "" } else { ":" })?;
                group.text.lines().filter(|line| !line.is_empty()).try_for_each(|line| writeln!(f, "     {line}"))?;
            }
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        if !self.changes && self.refusals.is_empty() {
            writeln!(f, "No changes: every host already runs this configuration.")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_differ_only_in_their_names_are_one_group() {
        let mut section = Section::new("");
        for (host, flag) in [("a", "--a=a"), ("kube", "--a=a"), ("c", "--a=c")] {
            section.add(host, &format!("On {host}: restart kube-apiserver, {flag}, and mark {host}."), &Value::Null);
        }
        let expected = [
            "a, kube: On HOST: restart kube-apiserver, --a=a, and mark HOST.",
            "c: On c: restart kube-apiserver, --a=c, and mark c.",
        ];
        assert_eq!(Vec::from_iter(section.lines()), expected);
    }
}
