//! What the real components make of settings, kept in `$AGREEMENT_CACHE` so that work on a rule does not wait for them.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;
use kubewright_lab::{Machine, Release};

use super::Setting;
use super::real::{Components, ORDER};

/// What a component made of a setting.
#[derive(Clone, Debug)]
pub(super) enum Verdict {
    Accepted,
    /// With its last words.
    Refused(String),
    /// It neither got there nor ended, or it failed for want of the rights that it has on a node.
    Undecided(String),
}

/// The verdict on each setting. The machine is left with the files that settings name.
pub(super) fn of(machine: &Machine, release: Release, settings: &[Setting]) -> Result<Vec<Verdict>> {
    let cache = env::var_os("AGREEMENT_CACHE").map(|folder| PathBuf::from(folder).join(format!("{release}.tsv")));
    let text = cache.as_ref().and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    let mut known: HashMap<_, _> = text.lines().filter_map(read).collect();
    let key = |setting: &Setting| format!("{:?} {setting}", setting.depth);
    let mut components = Components::prepare(machine, release)?;
    for setting in ORDER.iter().flat_map(|component| settings.iter().filter(|it| it.component == *component)) {
        if known.contains_key(&key(setting)) {
            continue;
        }
        let verdict = components.try_out(setting)?;
        if let Some(path) = &cache {
            let line = line(&key(setting), &verdict);
            fs::OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())?;
        }
        known.insert(key(setting), verdict);
    }
    components.stop()?;
    Ok(settings.iter().map(|setting| known[&key(setting)].clone()).collect())
}

fn line(key: &str, verdict: &Verdict) -> String {
    match verdict {
        Verdict::Accepted => format!("{key}\taccepted\t\n"),
        Verdict::Refused(reason) => format!("{key}\trefused\t{reason}\n"),
        Verdict::Undecided(reason) => format!("{key}\tundecided\t{reason}\n"),
    }
}

fn read(line: &str) -> Option<(String, Verdict)> {
    let (key, rest) = line.split_once('\t')?;
    let verdict = match rest.split_once('\t')? {
        ("accepted", _) => Verdict::Accepted,
        ("refused", reason) => Verdict::Refused(reason.into()),
        (_, reason) => Verdict::Undecided(reason.into()),
    };
    Some((key.to_owned(), verdict))
}
