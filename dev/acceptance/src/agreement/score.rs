//! How far `check` agrees with the real components on a seed's mutations.

use std::collections::BTreeMap;
use std::{env, fmt};

use anyhow::{Result, ensure};
use kubewright_catalog::Component;
use kubewright_lab::{Machine, Release};

use super::{Dialect, Error, Mutator, Setting, Verdict, errors, verdicts};

const RELEASE: Release = Release::NEWEST;
/// The judge runs in no container, so it sees every file.
const UNJUDGED_RULE: &str = "path-not-mounted";

#[derive(Clone, Copy, Default)]
struct Counts {
    refused: usize,
    found: usize,
    /// Of those found, how many by an error that says that the program will not start.
    foreseen: usize,
    accepted: usize,
    called_fatal: usize,
    undecided: usize,
}

/// The counts for each component, and every disagreement.
#[derive(Default)]
pub struct Score {
    places: usize,
    counts: BTreeMap<Component, Counts>,
    /// Of the refusals that were found, how many were written in another dialect too, and found there.
    dialects: (usize, usize),
    remarks: Vec<String>,
}

impl Score {
    /// Has the real components and `check` judge the first `count` mutations of `seed`. `$AGREEMENT_ONLY` keeps those
    /// that hold one of its lines.
    pub fn measure(mutator: &Mutator, seed: u64, count: usize) -> Result<Self> {
        let (bases, mut drawn) = (mutator.bases(), mutator.draw(seed, count));
        if let Ok(only) = env::var("AGREEMENT_ONLY") {
            drawn.retain(|(change, it)| only.lines().any(|text| format!("{} {change}", it.component).contains(text)));
        }
        let machine = crate::sandbox(RELEASE)?;
        let mut faults = Vec::new();
        for (base, verdict) in bases.iter().zip(verdicts::of(&machine, RELEASE, &bases)?) {
            let errors = errors(&machine, RELEASE, base, Dialect::Newest)?;
            if !matches!(verdict, Verdict::Accepted) || !errors.is_empty() {
                faults.push(format!("{base}\n    real: {verdict:?}\n    check: {errors:?}"));
            }
        }
        ensure!(faults.is_empty(), "these bases are not valid:\n{}", faults.join("\n"));
        let settings = Vec::from_iter(drawn.iter().map(|(_, setting)| setting.clone()));
        let mut score = Self { places: mutator.places(), ..Self::default() };
        for ((change, setting), verdict) in drawn.iter().zip(verdicts::of(&machine, RELEASE, &settings)?) {
            score.add(&machine, change, setting, verdict)?;
        }
        score.remarks.sort();
        Ok(score)
    }

    /// Whether it found 95% of what was refused, and called nothing fatal that was accepted.
    pub fn meets_the_target(&self) -> bool {
        let total = self.total();
        total.found * 100 >= total.refused * 95 && total.called_fatal == 0
    }

    fn add(&mut self, machine: &Machine, change: &str, setting: &Setting, verdict: Verdict) -> Result<()> {
        let component = setting.component;
        let found = judged_errors(machine, setting, Dialect::Newest)?;
        let counts = self.counts.entry(component).or_default();
        let mut remark = |what: &str, why: &str| self.remarks.push(format!("{what}: {component} {change}\n    {why}"));
        match verdict {
            Verdict::Refused(reason) if found.is_empty() => {
                counts.refused += 1;
                remark("missed", &reason);
            }
            Verdict::Refused(reason) => {
                counts.refused += 1;
                counts.found += 1;
                counts.foreseen += usize::from(found.iter().any(|error| is_fatal(error, setting)));
                for dialect in
                    [Dialect::V1Beta3, Dialect::ClusterApi].into_iter().filter(|_| !setting.has_own_document())
                {
                    self.dialects.0 += 1;
                    match judged_errors(machine, setting, dialect)?.is_empty() {
                        true => remark(&format!("missed in {dialect:?}"), &reason),
                        false => self.dialects.1 += 1,
                    }
                }
            }
            Verdict::Accepted => {
                counts.accepted += 1;
                let fatal = found.iter().find(|error| is_fatal(error, setting));
                counts.called_fatal += usize::from(fatal.is_some());
                if let Some(error) = fatal.or(found.first()) {
                    let why = format!("{}: {}: {}", error.rule, error.message, error.label);
                    remark(if fatal.is_some() { "called fatal" } else { "started, with another error" }, &why);
                }
            }
            Verdict::Undecided(reason) => {
                counts.undecided += 1;
                remark("undecided", &reason);
            }
        }
        Ok(())
    }

    fn total(&self) -> Counts {
        self.counts.values().fold(Counts::default(), |sum, counts| Counts {
            refused: sum.refused + counts.refused,
            found: sum.found + counts.found,
            foreseen: sum.foreseen + counts.foreseen,
            accepted: sum.accepted + counts.accepted,
            called_fatal: sum.called_fatal + counts.called_fatal,
            undecided: sum.undecided + counts.undecided,
        })
    }
}

fn judged_errors(machine: &Machine, setting: &Setting, dialect: Dialect) -> Result<Vec<Error>> {
    let mut found = errors(machine, RELEASE, setting, dialect)?;
    found.retain(|error| error.rule != UNJUDGED_RULE);
    Ok(found)
}

/// Whether an error says that what was run on the setting will not get started.
fn is_fatal(error: &Error, setting: &Setting) -> bool {
    let says = |words: &str| error.label.contains(words);
    let is_about_another =
        Component::ALL.iter().any(|it| *it != setting.component && error.label.starts_with(it.name()));
    says("kubeadm refuses")
        || says("kubeadm cannot read")
        || match setting.component {
            // Of kubeadm's commands, only `init` is run.
            Component::Kubeadm => says("the command will fail") && !setting.beside.is_null(),
            Component::ApiServer if says("the API server never starts") => true,
            _ => says("exit") && !is_about_another,
        }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        writeln!(
            f,
            "\n| Judge | Refused | Found | As fatal | Accepted | Called fatal | Undecided |\n|---|--:|--:|--:|--:|--:|--:|"
        )?;
        let rows = self.counts.iter().map(|(component, counts)| (component.name(), *counts));
        for (name, Counts { refused, found, foreseen, accepted, called_fatal, undecided }) in
            rows.chain([("All", self.total())])
        {
            let share = 100.0 * found as f64 / refused.max(1) as f64;
            writeln!(
                f,
                "| {name} | {refused} | {found} ({share:.1}%) | {foreseen} | {accepted} | {called_fatal} | {undecided} |"
            )?;
        }
        write!(f, "\n{} places. In other dialects, {} of {} found.", self.places, self.dialects.1, self.dialects.0)
    }
}
