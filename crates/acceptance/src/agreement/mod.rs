//! Holds `kubewright check` against the real components: for each setting, both must refuse it or both accept it.
//!
//! `docs/catalog.md` lists the variables that choose the settings.

mod real;
mod sample;
mod setting;
mod validation;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use kubewright_catalog::{Catalog, Component, Minor};
use kubewright_lab::{Machine, Release};

use self::real::{Components, Verdict};
pub use self::sample::Sampler;
pub use self::setting::{Depth, Setting};
pub use self::validation::assert_same_validation;
use crate::{CONFIG, Tool, findings};

/// The rules whose errors say that a component cannot parse its command line.
const PARSING_RULES: [&str; 3] = ["unknown-flag", "removed-flag", "flag-type"];
/// The other rules whose errors say that a component exits. An error of any other rule may mean "does nothing".
const REFUSING_RULES: [&str; 20] = [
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
pub fn assert_agreement(machine: &Machine, release: Release, mut settings: Vec<Setting>) -> Result<()> {
    // A component is tried before the standing one of its kind takes its ports.
    settings.sort_by_key(|setting| (setting.component != Component::Etcd, setting.component != Component::ApiServer));
    let mut components = Components::prepare(machine, release)?;
    let (mut disagreements, mut refused) = (Vec::new(), 0);
    for setting in &settings {
        setting.write(machine, release)?;
        let verdict = remembered(release, setting, || components.try_out(setting))?;
        let errors = errors(machine, setting)?;
        let predicts_exit = |(rule, _): &(String, String)| {
            PARSING_RULES.contains(&rule.as_str())
                || (setting.depth != Depth::Parsing && REFUSING_RULES.contains(&rule.as_str()))
        };
        let agrees = match verdict {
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

/// The rule and message of each error.
fn errors(machine: &Machine, setting: &Setting) -> Result<Vec<(String, String)>> {
    let output = Tool::Kubewright.run(machine, &format!("check --root / --output json {CONFIG}"))?;
    let findings = findings(&output).with_context(|| format!("check gave no report on {setting}"))?;
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let errors = findings.iter().filter(|finding| finding["severity"] == "error");
    Ok(errors.map(|finding| (text(&finding["rule"]), text(&finding["message"]))).collect())
}

/// Keeps the real verdicts in `$AGREEMENT_CACHE`, if set, so that work on a rule does not wait for the components.
fn remembered(release: Release, setting: &Setting, ask: impl FnOnce() -> Result<Verdict>) -> Result<Verdict> {
    let Some(folder) = env::var_os("AGREEMENT_CACHE").map(PathBuf::from) else { return ask() };
    let (path, key) = (folder.join(format!("{release}.tsv")), format!("{setting}\t"));
    let known = fs::read_to_string(&path).unwrap_or_default();
    let verdict = match known.lines().find_map(|line| line.strip_prefix(&key)) {
        Some("") => return Ok(Verdict::Accepted),
        Some(reason) => return Ok(Verdict::Refused(reason.into())),
        None => ask()?,
    };
    let reason = if let Verdict::Refused(reason) = &verdict { reason.as_str() } else { "" };
    fs::write(path, format!("{known}{key}{reason}\n"))?;
    Ok(verdict)
}
