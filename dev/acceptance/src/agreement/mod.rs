//! Holds `kubewright check` against the real components: for each setting, both must refuse it or both accept it.
//!
//! `docs/agreement.md` lists the variables that choose the settings.

mod dice;
mod mutate;
mod real;
mod sample;
mod score;
mod setting;
mod validation;
mod verdicts;

use anyhow::{Result, ensure};
use kubewright_catalog::{Catalog, Minor};
use kubewright_lab::{Machine, Release};

pub use self::mutate::Mutator;
pub use self::sample::Sampler;
pub use self::score::Score;
use self::setting::Dialect;
pub use self::setting::{Depth, Setting};
pub use self::validation::assert_same_validation;
use self::verdicts::Verdict;
use crate::{CONFIG, Tool};

/// The rules whose errors say that a component cannot parse its command line.
const PARSING_RULES: [&str; 3] = ["unknown-flag", "removed-flag", "flag-type"];
/// The other rules whose errors say that a component exits. An error of any other rule may mean "does nothing".
const REFUSING_RULES: [&str; 23] = [
    "credential-provider-config",
    "leader-migration-config",
    "unusable-file",
    "flag-syntax",
    "flag-value",
    "flag-conflict",
    "flag-needs-partner",
    "unknown-gate",
    "locked-gate",
    "unknown-list-entry",
    "runtime-config",
    "node-label",
    "kubelet-setting",
    "kube-proxy-setting",
    "admission-config",
    "audit-policy",
    "authentication-config",
    "authorization-config",
    "egress-selector-config",
    "encryption-config",
    "scheduler-config",
    "tracing-config",
    "webhook-kubeconfig",
];

/// Every release that the catalogue was measured from, oldest first.
pub fn measured_releases() -> Vec<Release> {
    let versions = Catalog::embedded().measured_versions();
    versions.map(|version| Release { minor: version.minor.into(), patch: version.patch.into() }).collect()
}

/// What the catalogue holds of a release.
fn facts(release: Release) -> kubewright_catalog::Release {
    Catalog::embedded().release(Minor(release.minor.try_into().unwrap_or(u16::MAX)))
}

/// Fails, listing each, if `check` and the release's components disagree on any of the settings.
#[expect(clippy::print_stderr, reason = "the test runner shows this on failure, or on request")]
pub fn assert_agreement(machine: &Machine, release: Release, settings: Vec<Setting>) -> Result<()> {
    let verdicts = verdicts::of(machine, release, &settings)?;
    let (mut disagreements, mut refused) = (Vec::new(), 0);
    for (setting, verdict) in settings.iter().zip(verdicts) {
        let errors = errors(machine, release, setting, Dialect::Newest)?;
        let predicts_exit = |error: &Error| {
            let rule = &error.rule.as_str();
            PARSING_RULES.contains(rule) || (setting.depth != Depth::Parsing && REFUSING_RULES.contains(rule))
        };
        let agrees = match verdict {
            Verdict::Undecided(_) => false,
            Verdict::Refused(_) if setting.depth != Depth::Parsing => !errors.is_empty(),
            _ => errors.iter().any(predicts_exit) == matches!(verdict, Verdict::Refused(_)),
        };
        refused += usize::from(matches!(verdict, Verdict::Refused(_)));
        if !agrees {
            disagreements.push(format!("{setting}\n    real: {verdict:?}\n    check: {errors:?}"));
        }
    }
    eprintln!("{release}: {} settings, {refused} refused, {} disagreements", settings.len(), disagreements.len());
    ensure!(disagreements.is_empty(), "at {release}, check is wrong about:\n{}", disagreements.join("\n"));
    Ok(())
}

/// An error that `check` reports.
#[derive(Debug)]
struct Error {
    rule: String,
    message: String,
    /// What will happen, as the words beside the marked text say it.
    label: String,
}

/// The errors that `check` finds in a setting. They are read from the text, since the JSON has no labels.
fn errors(machine: &Machine, release: Release, setting: &Setting, dialect: Dialect) -> Result<Vec<Error>> {
    setting.write(machine, release, dialect)?;
    let output = Tool::Kubewright.run(machine, &format!("check --root / {CONFIG}"))?;
    let read = |block: &str| {
        let (rule, rest) = block.split_once("]: ")?;
        let marks = rest.split("\n\n").next()?.lines().rfind(|line| line.contains("^ "));
        let label = marks.and_then(|line| line.rsplit_once("^ ")).map_or("", |(_, label)| label);
        Some(Error { rule: rule.into(), message: rest.lines().next()?.into(), label: label.into() })
    };
    let errors = Vec::from_iter(format!("\n{}", output.stdout).split("\nerror[").skip(1).filter_map(read));
    ensure!(output.code == i32::from(!errors.is_empty()), "check gave no report on {setting}: {output}");
    Ok(errors)
}
