//! Mutations of one flag.

use kubewright_catalog::{Component, Flag, FlagType, NameList, Release};

use super::super::dice::Dice;
use super::{Base, values};

/// The list of the catalogue that a flag's entries come from.
pub(super) fn names(release: Release, component: Component, flag: &str) -> Vec<&'static str> {
    let list = match flag {
        "feature-gates" => return release.gates(component).map(|gate| gate.name).collect(),
        "enable-admission-plugins" | "disable-admission-plugins" | "admission-control" => NameList::AdmissionPlugins,
        "controllers" => NameList::Controllers,
        "runtime-config" => NameList::ApiVersions,
        "tls-cipher-suites" | "cipher-suites" => NameList::CipherSuites,
        _ => return Vec::new(),
    };
    release.names(list).map(|name| name.name).collect()
}

/// One of the component's `bases` with the flag set, changed or taken out.
pub(super) fn mutate(dice: &mut Dice, release: Release, bases: &[&Base], flag: Flag) -> Base {
    // Most flags are validated only beside others of their family.
    let family = |name: &str| name.split('-').next().map(str::to_owned);
    let is_related = |base: &&&Base| base.flags.keys().any(|name| family(name) == family(flag.name));
    let related = Vec::from_iter(bases.iter().filter(is_related).copied());
    let mut base = if related.is_empty() || dice.chance(25) { bases[0] } else { dice.pick(&related) }.clone();
    let is_written = base.flags.remove(flag.name).is_some();
    if is_written && dice.chance(10) {
        return base;
    }
    let valid = bases.iter().filter_map(|base| base.flags.get(flag.name)).filter(|value| *value != "@");
    let value = value(dice, flag, &names(release, base.component, flag.name), &Vec::from_iter(valid.cloned()));
    let name = if dice.chance(2) { values::slip(dice, flag.name) } else { flag.name.to_owned() };
    base.flags.insert(name, value);
    base
}

fn value(dice: &mut Dice, flag: Flag, names: &[&str], valid: &[String]) -> String {
    match flag.value_type {
        _ if dice.chance(8) => values::text(dice),
        _ if !names.is_empty() => {
            let list = Vec::from_iter((0..=dice.below(2)).map(|_| entry(dice, flag.name, names))).join(",");
            if dice.chance(20) { values::slip(dice, &list) } else { list }
        }
        _ if flag.path.is_some() && dice.chance(75) => values::path(dice),
        FlagType::Bool => dice.chance(50).to_string(),
        FlagType::Int { .. } | FlagType::Uint { .. } => values::integer(dice).to_string(),
        FlagType::Float => values::fraction(dice).to_string(),
        FlagType::Duration => values::duration(dice),
        FlagType::Ip => values::address(dice),
        _ => values::text_like(dice, valid),
    }
}

fn entry(dice: &mut Dice, flag: &str, names: &[&str]) -> String {
    let name = dice.pick(names);
    match flag {
        "feature-gates" | "runtime-config" => format!("{name}={}", dice.chance(50)),
        "controllers" => format!("*,{}{name}", dice.pick(&["", "-"])),
        _ => name.to_owned(),
    }
}
