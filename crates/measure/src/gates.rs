//! Feature gates. Help lists the alpha and beta ones; the rest are found in the binary and confirmed by setting them.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_catalog::Component;
use kubewright_catalog::table::Topic;

use crate::go::Binary;
use crate::program::{Program, names_after};
use crate::{Error, Facts};

/// What is known of one gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    stage: String,
    default: bool,
    locked: bool,
}

/// The gates of the components seen so far, and which of them accept each.
#[derive(Default)]
pub struct Survey {
    gates: BTreeMap<String, (Gate, BTreeSet<Component>)>,
}

impl Gate {
    pub fn value(&self) -> String {
        let lock = if self.locked { " locked" } else { "" };
        format!("{} {}{lock}", self.stage, if self.default { "on" } else { "off" })
    }
}

/// The gates in lines such as `kube:Name=true|false (BETA - default=true)`.
pub fn listed(help: &str) -> BTreeMap<String, Gate> {
    let gate = |line: &str| {
        let (name, rest) = line.trim().split_once("=true|false (")?;
        let (stage, default) = rest.split_once("default=")?;
        let stage = stage.trim_end_matches([' ', '-']).to_lowercase();
        let stage = if stage.is_empty() { "stable".into() } else { stage };
        let name = name.strip_prefix("kube:").unwrap_or(name);
        Some((name.to_owned(), Gate { stage, default: default.starts_with("true"), locked: false }))
    };
    help.lines().filter_map(gate).collect()
}

impl Survey {
    pub fn add(&mut self, program: &Program, binary: &Binary, help: &str, expected: &[&str]) -> Result<(), Error> {
        let mut accepted = listed(help);
        if accepted.is_empty() {
            return Err(program.unexpected("its feature gates", help));
        }
        let known = accepted.keys().map(String::as_str).collect();
        let camel_case = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_uppercase()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let found = binary.literals_among(&known, camel_case);
        let found = found.into_iter().chain(expected.iter().copied());
        // Setting a gate shows a lock only if it is the wrong way, so one not yet seen is tried both ways.
        let unseen = Gate { stage: "stable".into(), default: true, locked: false };
        let mut hidden: BTreeMap<_, _> = found.map(|name| (name.to_owned(), unseen.clone())).collect();
        hidden.extend(self.gates.iter().map(|(name, (gate, _))| (name.clone(), gate.clone())));
        hidden.retain(|name, _| !accepted.contains_key(name));
        settle(program, &mut hidden, |gate| gate.default)?;
        settle_new(program, &mut hidden, &self.gates)?;
        // Nothing shows the default of a hidden gate that is not locked: a stable one is on, a deprecated one mostly off.
        hidden.values_mut().filter(|gate| !gate.locked).for_each(|gate| gate.default = gate.stage == "stable");
        accepted.extend(hidden);
        for (name, gate) in accepted {
            self.gates.entry(name).or_insert_with(|| (gate, BTreeSet::new())).1.insert(program.component);
        }
        Ok(())
    }

    pub fn record(&self, facts: &mut Facts) {
        for (name, (gate, components)) in &self.gates {
            let lacking = Component::KUBERNETES.into_iter().filter(|component| !components.contains(component));
            let value = match lacking.map(Component::name).collect::<Vec<_>>().join(",") {
                lacking if lacking.is_empty() => gate.value(),
                lacking => format!("{} not={lacking}", gate.value()),
            };
            facts.insert(Topic::Gates, "kubernetes", name, value);
        }
    }
}

/// Switches off the gates that no earlier component had, to see which are locked on.
fn settle_new<T>(
    program: &Program,
    hidden: &mut BTreeMap<String, Gate>,
    seen: &BTreeMap<String, T>,
) -> Result<(), Error> {
    let mut new: BTreeMap<_, _> = hidden.extract_if(.., |name, _| !seen.contains_key(name)).collect();
    settle(program, &mut new, |gate| gate.locked && gate.default)?;
    hidden.extend(new);
    Ok(())
}

/// Sets the gates again and again, dropping the unknown and noting the locked, until the program objects to none.
fn settle(program: &Program, gates: &mut BTreeMap<String, Gate>, value: impl Fn(&Gate) -> bool) -> Result<(), Error> {
    while !gates.is_empty() {
        let before = gates.clone();
        let pairs: Vec<_> = gates.iter().map(|(name, gate)| format!("{name}={}", value(gate))).collect();
        let flag = format!("--feature-gates={}", pairs.join(","));
        let output = program.run(&[&[flag.as_str()], program.doomed()].concat())?;
        for name in names_after(&output, "unrecognized feature gate: ") {
            gates.remove(name);
        }
        for (name, gate) in gates.iter_mut() {
            if output.contains(&format!("cannot set feature gate {name} to ")) {
                (gate.default, gate.locked) = (!value(gate), true);
            }
            if output.contains(&format!("Setting deprecated feature gate {name}=")) {
                gate.stage = "deprecated".into();
            }
        }
        if *gates == before {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_lines_give_stage_and_default() {
        let help =
            "kube:A=true|false (BETA - default=true)\n B=true|false (default=false)\napi/all=true|false controls";
        let seen: Vec<_> = listed(help).iter().map(|(name, gate)| format!("{name} {}", gate.value())).collect();
        assert_eq!(seen, ["A beta on", "B stable off"]);
    }
}
